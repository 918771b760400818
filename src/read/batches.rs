//! Batches of packed records, on their way from the thread that makes them to the chunks that are asked for.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use super::chunk::{Chunk, Feed};
use super::packed;
use crate::Result;

/// How many bytes a batch gathers before it is handed over.
const BATCH: usize = 96 << 10;

/// Gathers records, and hands them over a batch at a time.
pub(super) struct Outbox<'d> {
    pub batch: Vec<u8>,
    deliver: &'d mut dyn FnMut(Vec<u8>) -> Result<()>,
}

impl Outbox<'_> {
    /// Runs `produce`, and hands over all that it has gathered even if it fails.
    pub fn run(
        deliver: &mut dyn FnMut(Vec<u8>) -> Result<()>,
        produce: impl FnOnce(&mut Outbox) -> Result<()>,
    ) -> Result<()> {
        let mut outbox = Outbox { batch: Vec::new(), deliver };
        let outcome = produce(&mut outbox);
        outcome.and(if outbox.batch.is_empty() { Ok(()) } else { (outbox.deliver)(outbox.batch) })
    }

    /// To be called after each record.
    #[inline]
    pub fn send_if_full(&mut self) -> Result<()> {
        if self.batch.len() < BATCH {
            return Ok(());
        }
        (self.deliver)(std::mem::replace(&mut self.batch, Vec::with_capacity(BATCH + BATCH / 8)))
    }
}

/// The batches that a thread produces, a little ahead of their reader.
pub(super) struct Producer {
    waiting: Option<Box<dyn FnOnce() -> Result<()> + Send>>,
    thread: Option<JoinHandle<Result<()>>>,
    batches: Receiver<Vec<u8>>,
}

impl Producer {
    /// The thread starts when the first batch is asked for, and ends once this is dropped.
    pub fn new(produce: impl FnOnce(&mut Outbox) -> Result<()> + Send + 'static) -> Self {
        let (sender, batches) = sync_channel(4);
        let mut deliver =
            move |batch| sender.send(batch).map_err(|_| crate::Error::failure("the reader has gone"));
        Self { waiting: Some(Box::new(move || Outbox::run(&mut deliver, produce))), thread: None, batches }
    }

    pub fn start(&mut self) {
        if let Some(work) = self.waiting.take() {
            self.thread = Some(std::thread::spawn(work));
        }
    }
}

impl Iterator for Producer {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.start();
        self.batches.recv().ok().map(Ok).or_else(|| {
            let outcome = self.thread.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.err().map(Err)
        })
    }
}

/// The framed records of some batches, one at a time.
pub(super) struct Frames {
    batches: Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>,
    batch: Vec<u8>,
    taken: usize,
}

impl Frames {
    pub fn new(batches: impl Iterator<Item = Result<Vec<u8>>> + Send + 'static) -> Self {
        Self { batches: Box::new(batches.fuse()), batch: Vec::new(), taken: 0 }
    }

    /// The records that are at hand, with their frames. There are none only at the end.
    #[inline]
    fn at_hand(&mut self) -> Result<&[u8]> {
        while self.taken == self.batch.len()
            && let Some(batch) = self.batches.next()
        {
            (self.batch, self.taken) = (batch?, 0);
        }
        Ok(&self.batch[self.taken..])
    }

    #[inline]
    pub fn peek(&mut self) -> Result<Option<&[u8]>> {
        Ok(packed::take_framed(&mut self.at_hand()?))
    }

    /// Passes over the record that `peek` showed.
    #[inline]
    pub fn advance(&mut self) {
        let mut rest = &self.batch[self.taken..];
        packed::take_framed(&mut rest);
        self.taken = self.batch.len() - rest.len();
    }
}

/// Packed records as chunks.
pub(super) struct Batches {
    frames: Frames,
    file: Arc<str>,
    /// Whether a chunk must keep to the records of one file.
    pub by_file: bool,
}

impl Batches {
    pub fn new(file: &str, batches: impl Iterator<Item = Result<Vec<u8>>> + Send + 'static) -> Self {
        Self { frames: Frames::new(batches), file: file.into(), by_file: false }
    }
}

impl Feed for Batches {
    fn read(&mut self, chunk: &mut Chunk, bytes: usize) -> Result<bool> {
        let all = self.frames.at_hand()?;
        let mut rest = all;
        let Some(first) = packed::take_framed(&mut rest) else { return Ok(false) };
        let file = if self.by_file { packed::file_of(first) } else { "" };
        if all.len() <= bytes && !self.by_file {
            rest = &[];
        }
        let mut ahead = rest;
        while all.len() - rest.len() < bytes
            && packed::take_framed(&mut ahead)
                .is_some_and(|next| !self.by_file || packed::file_of(next) == file)
        {
            rest = ahead;
        }
        chunk.bytes.clear();
        chunk.bytes.extend_from_slice(&all[..all.len() - rest.len()]);
        chunk.file = if file.is_empty() { self.file.clone() } else { file.into() };
        chunk.layout = Arc::default();
        self.frames.taken += chunk.bytes.len();
        Ok(true)
    }
}
