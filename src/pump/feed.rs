//! Hands the source's chunks to the threads, each with a ticket that gives its place in the order.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use crate::job::is_not_a_file;
use crate::plan::Plan;
use crate::read::{Chunk, Reader};
use crate::sync::lock;
use crate::{Monitor, Result};

pub(crate) struct Feed {
    /// The origin, until it ends or fails, and the next ticket.
    state: Mutex<(Option<Origin>, u64)>,
    monitor: Monitor,
}

enum Origin {
    Direct(Reader),
    /// A pipe can stay silent for ever, so a thread that nobody waits for reads it.
    Stream(Receiver<Result<Chunk>>),
}

impl Feed {
    pub fn new(reader: Reader, plan: &Plan) -> Self {
        let is_stream = plan.job.source.path.as_deref().is_some_and(is_not_a_file);
        let origin =
            if is_stream { Origin::Stream(read_in_background(reader)) } else { Origin::Direct(reader) };
        Self { state: Mutex::new((Some(origin), 0)), monitor: plan.options.monitor.clone() }
    }

    /// Fills `chunk`, or gives the failure that stands in its place. `None` at the end.
    pub fn next(&self, chunk: &mut Chunk, is_over: impl Fn() -> bool) -> Option<(u64, Result<()>)> {
        let (origin, ticket) = &mut *lock(&self.state);
        let read = match origin.as_mut().filter(|_| !is_over())? {
            Origin::Direct(reader) => reader
                .read(chunk)
                .inspect(|_| self.monitor.update(|progress| progress.fraction = reader.progress())),
            Origin::Stream(receiver) => loop {
                match (receiver.recv_timeout(Duration::from_millis(20)), self.monitor.check()) {
                    (Ok(next), _) => break next.map(|next| *chunk = next).map(|()| true),
                    (Err(RecvTimeoutError::Timeout), Ok(())) if !is_over() => {}
                    (Err(_), cancelled) => break cancelled.map(|()| false),
                }
            },
        };
        if !matches!(read, Ok(true)) {
            *origin = None;
        }
        *ticket += 1;
        read.map(|more| more.then_some(())).transpose().map(|read| (*ticket - 1, read))
    }
}

/// The chunks, up to the first failure.
fn read_in_background(mut reader: Reader) -> Receiver<Result<Chunk>> {
    let (sender, receiver) = sync_channel(2);
    std::thread::spawn(move || {
        let mut chunk = Chunk::default();
        while let Some(next) =
            reader.read(&mut chunk).map(|more| more.then(|| std::mem::take(&mut chunk))).transpose()
        {
            let has_failed = next.is_err();
            if sender.send(next).is_err() || has_failed {
                break;
            }
        }
    });
    receiver
}
