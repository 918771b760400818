//! The calls that a chunk is expected to make, and the answers that were fetched for them.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use crate::lookup::answer::Answer;
use crate::lookup::key;

/// A longer key or answer is not worth the room.
const LONGEST: usize = 1024;

/// One distinct set of arguments. The ranges are in the lists of `Ahead`.
struct Hint {
    args: Range<u32>,
    answer: Range<u32>,
    rows: u16,
    several: bool,
    state: State,
    announced: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Announced,
    /// Called for before the fetch.
    Seen,
    Fetched,
    Used,
}

#[derive(Default)]
pub struct Ahead {
    /// In the order of their first calls.
    hints: Vec<Hint>,
    by_args: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    args: Vec<u8>,
    answers: Vec<u8>,
    /// The calls since the hints were given.
    pub calls: usize,
    /// How many hints were called for before the fetch.
    seen: usize,
    /// The hint after the furthest that has been called for.
    next: usize,
}

fn slice<'b>(bytes: &'b [u8], range: &Range<u32>) -> &'b [u8] {
    &bytes[range.start as usize..range.end as usize]
}

fn append(bytes: &mut Vec<u8>, more: &[u8]) -> Option<Range<u32>> {
    let end = u32::try_from(bytes.len() + more.len()).ok().filter(|_| more.len() <= LONGEST)?;
    bytes.extend_from_slice(more);
    Some(end - more.len() as u32..end)
}

impl Ahead {
    pub fn len(&self) -> usize {
        self.hints.len()
    }

    /// Makes room for hints. Those of several calls in the script add up, until the chunk's rows run.
    pub fn expect(&mut self, more: usize) {
        let Self { hints, by_args, hasher, args: all, .. } = self;
        if std::mem::take(&mut self.calls) > 0 {
            hints.clear();
            by_args.clear();
            all.clear();
            self.answers.clear();
            (self.seen, self.next) = (0, 0);
        }
        hints.reserve(more);
        by_args.reserve(more, |index| hasher.hash_one(slice(all, &hints[*index as usize].args)));
    }

    pub fn announce(&mut self, args: &[u8]) {
        if let Some(index) = self.position(args) {
            self.hints[index].announced = self.hints[index].announced.saturating_add(1);
        } else if let Some(range) = append(&mut self.args, args) {
            let Self { hints, by_args, hasher, args: all, .. } = self;
            let hash = |index: &u32| hasher.hash_one(slice(all, &hints[*index as usize].args));
            by_args.insert_unique(hasher.hash_one(args), hints.len() as u32, hash);
            let state = State::Announced;
            hints.push(Hint { args: range, answer: 0..0, rows: 0, several: false, state, announced: 1 });
        }
    }

    #[inline]
    fn position(&self, args: &[u8]) -> Option<usize> {
        let is_it = |index: &u32| slice(&self.args, &self.hints[*index as usize].args) == args;
        self.by_args.find(self.hasher.hash_one(args), is_it).map(|index| *index as usize)
    }

    /// The answer for a call if it has been fetched, and whether this is its first use.
    #[inline]
    pub fn take(&mut self, args: &[u8]) -> Option<(Answer<&[u8]>, bool)> {
        self.calls += 1;
        // Calls mostly come in the order of their hints, and then need no search.
        let is_next = self.hints.get(self.next).is_some_and(|hint| slice(&self.args, &hint.args) == args);
        let index = if is_next { self.next } else { self.position(args)? };
        self.next = self.next.max(index + 1);
        let hint = &mut self.hints[index];
        match hint.state {
            State::Announced => {
                hint.state = State::Seen;
                self.seen += 1;
                None
            }
            State::Seen => None,
            State::Fetched | State::Used => {
                let answer = Answer {
                    bytes: slice(&self.answers, &hint.answer),
                    rows: hint.rows.into(),
                    several: hint.several,
                };
                Some((answer, std::mem::replace(&mut hint.state, State::Used) == State::Fetched))
            }
        }
    }

    /// The usual case of `take`: the first use of the next hint, whose answer is one row.
    #[inline(always)]
    pub fn take_next(&mut self, args: &[u8]) -> Option<Answer<&[u8]>> {
        let hint = self.hints.get_mut(self.next).filter(|hint| hint.state == State::Fetched)?;
        let answer = Answer {
            bytes: slice(&self.answers, &hint.answer),
            rows: hint.rows.into(),
            several: hint.several,
        };
        (answer.is_one_row() && slice(&self.args, &hint.args) == args).then_some(())?;
        hint.state = State::Used;
        self.calls += 1;
        self.next += 1;
        Some(answer)
    }

    /// Whether the calls so far have kept to the hints, with few left out.
    pub fn is_followed(&self) -> bool {
        self.seen > 0 && 4 * self.seen >= 3 * self.next
    }

    /// How many calls each hint that is still to come stands for.
    pub fn pending(&self) -> impl Iterator<Item = u8> {
        self.hints.iter().filter(|hint| hint.state == State::Announced).map(|hint| hint.announced)
    }

    /// The numbers of the hints that are still to come, each with its arguments.
    pub fn unanswered(&self) -> impl Iterator<Item = (u32, key::Values<'_>)> {
        let announced = (0..).zip(&self.hints).filter(|(_, hint)| hint.state == State::Announced);
        announced.map(|(number, _)| (number, self.args_of(number)))
    }

    pub fn args_of(&self, number: u32) -> key::Values<'_> {
        key::decode(slice(&self.args, &self.hints[number as usize].args))
    }

    #[inline]
    pub fn answer(&mut self, number: u32, answer: &Answer) {
        if let Some(range) = append(&mut self.answers, &answer.bytes) {
            let hint = &mut self.hints[number as usize];
            (hint.answer, hint.rows, hint.several) = (range, answer.rows as u16, answer.several);
            hint.state = State::Fetched;
        }
    }
}
