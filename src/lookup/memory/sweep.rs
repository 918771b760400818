//! Lets the threads that want rows of one table by rowid read its pages together.
//!
//! Each thread's rowids are scattered over the whole table, so alone each would read most of the same
//! pages. Here they pool them, and each takes the lowest stretch that is left. One that comes late is
//! helped until it has caught up.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, TryRecvError, channel};

use crate::lookup::answer::Answer;
use crate::sync::lock;

/// The most rowids that a stretch takes from one request.
const STRETCH: usize = 1024;

/// Answers, each with the number that its request gave to the rowid.
type Reply = Vec<(u32, Answer)>;

#[derive(Default)]
pub struct Sweep(Mutex<Vec<Request>>);

struct Request {
    /// The rowids that nobody has taken yet, ascending. Never empty.
    left: VecDeque<(i64, u32)>,
    owner: Sender<Reply>,
}

struct Stretch {
    /// Ascending rowids, each with its number and its place in `owners`.
    wanted: Vec<(i64, u32, usize)>,
    owners: Vec<Sender<Reply>>,
}

impl Sweep {
    /// Gives `keep` the answer for each of the numbered rowids. `seek` passes on the answers for
    /// ascending rowids, which may be another thread's. Those that it leaves out stay unanswered.
    pub fn fetch(
        &self,
        mut rowids: Vec<(i64, u32)>,
        seek: impl Fn(&[i64], &mut dyn FnMut(Answer)),
        mut keep: impl FnMut(u32, &Answer),
    ) {
        rowids.sort_unstable_by_key(|(rowid, _)| *rowid);
        let (owner, replies) = channel();
        let request = Some(Request { left: rowids.into(), owner }).filter(|request| !request.left.is_empty());
        lock(&self.0).extend(request);
        // The channel closes once all of the request is taken and served, or its taker has panicked.
        loop {
            let reply = match replies.try_recv() {
                Err(TryRecvError::Empty) if let Some(stretch) = self.take() => {
                    stretch.serve(&seek);
                    continue;
                }
                reply => reply.or_else(|_| replies.recv()),
            };
            let Ok(reply) = reply else { return };
            reply.iter().for_each(|(number, answer)| keep(*number, answer));
        }
    }

    fn take(&self) -> Option<Stretch> {
        let mut requests = lock(&self.0);
        let last = requests.iter().map(|Request { left, .. }| left[left.len().min(STRETCH) - 1].0).min()?;
        let (mut wanted, mut owners) = (Vec::new(), Vec::new());
        requests.retain_mut(|Request { left, owner }| {
            let count = left.partition_point(|(rowid, _)| *rowid <= last);
            if count > 0 {
                wanted.extend(left.drain(..count).map(|(rowid, number)| (rowid, number, owners.len())));
                owners.push(owner.clone());
            }
            !left.is_empty()
        });
        Some(Stretch { wanted, owners })
    }
}

impl Stretch {
    fn serve(mut self, seek: impl Fn(&[i64], &mut dyn FnMut(Answer))) {
        // The stable sort merges runs that are in order already.
        self.wanted.sort_by_key(|(rowid, ..)| *rowid);
        let mut replies = Vec::from_iter(self.owners.iter().map(|_| Reply::with_capacity(STRETCH)));
        let mut wanted = self.wanted.iter();
        seek(&Vec::from_iter(wanted.clone().map(|(rowid, ..)| *rowid)), &mut |answer| {
            let (_, number, owner) = wanted.next().expect("each rowid has at most one answer");
            replies[*owner].push((*number, answer));
        });
        for (owner, reply) in self.owners.iter().zip(replies) {
            // Only an owner that has panicked is gone.
            let _ = owner.send(reply);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::data::{Arena, Value};

    /// The answers that a request gets, if the answer for a rowid is that rowid, up to `readable`.
    fn fetched(sweep: &Sweep, rowids: &[i64], readable: i64, on_seek: impl Fn()) -> Vec<Option<i64>> {
        let seek = |rowids: &[i64], give: &mut dyn FnMut(Answer)| {
            on_seek();
            assert!(rowids.is_sorted());
            for rowid in rowids.iter().take_while(|rowid| **rowid <= readable) {
                let mut answer = Answer { rows: 1, ..Answer::default() };
                answer.push(Value::Int(*rowid));
                give(answer);
            }
        };
        let mut answers = vec![None; rowids.len()];
        sweep.fetch(rowids.iter().copied().zip(0..).collect(), seek, |number, answer| {
            let arena = Arena::new();
            let [Value::Int(rowid)] = *answer.found(1, false, &arena).values else { panic!() };
            assert_eq!(answers[number as usize].replace(rowid), None);
        });
        answers
    }

    #[test]
    fn each_thread_gets_its_own_answers_but_for_rows_that_cannot_be_read() {
        let (sweep, start) = (&Sweep::default(), &Barrier::new(4));
        std::thread::scope(|scope| {
            for seed in 0..4 {
                scope.spawn(move || {
                    let mut rng = fastrand::Rng::with_seed(seed);
                    start.wait();
                    for count in [5 * STRETCH, 0, 1, STRETCH, 3 * STRETCH + 1] {
                        let rowids = Vec::from_iter((0..count).map(|_| rng.i64(-500..5000)));
                        let expected = rowids.iter().map(|rowid| Some(*rowid).filter(|rowid| *rowid <= 4500));
                        let found = fetched(sweep, &rowids, 4500, std::thread::yield_now);
                        assert_eq!(found, Vec::from_iter(expected));
                    }
                });
            }
        });
    }

    #[test]
    fn a_latecomer_reads_for_the_request_that_is_under_way() {
        let sweep = Sweep::default();
        let rowids = Vec::from_iter(0..4 * STRETCH as i64);
        let (expected, own_seeks) =
            (Vec::from_iter(rowids.iter().copied().map(Some)), std::cell::Cell::new(0));
        let found = fetched(&sweep, &rowids, i64::MAX, || {
            own_seeks.set(own_seeks.get() + 1);
            if own_seeks.get() == 1 {
                assert_eq!(fetched(&sweep, &rowids, i64::MAX, || ()), expected);
            }
        });
        assert_eq!((found, own_seeks.get()), (expected, 1));
    }
}
