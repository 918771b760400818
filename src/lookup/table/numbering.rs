//! Numbers the keys of a table while it loads. For a large table that is half of the work, so each
//! full batch of keys is numbered on another thread while the next is read.

use std::ops::Range;
use std::thread::JoinHandle;

use super::keys::Keys;
use crate::lookup::key::Key;

const BATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Numbering {
    batch: Batch,
    /// Empty while `busy` has it.
    done: Done,
    busy: Option<JoinHandle<Done>>,
    /// What `done` was last known to take, and whether it had seen a key twice.
    bytes: usize,
    has_duplicates: bool,
}

#[derive(Default)]
struct Done {
    keys: Keys,
    /// For each row, the number of its key.
    numbers: Vec<u32>,
}

#[derive(Default)]
struct Batch {
    keys: Vec<Key<'static>>,
    /// The positions of the long keys, which are empty in `keys`, and where their bytes are.
    long: Vec<(usize, Range<usize>)>,
    long_bytes: Vec<u8>,
}

impl Batch {
    fn bytes(&self) -> usize {
        size_of_val(&*self.keys) + size_of_val(&*self.long) + self.long_bytes.len()
    }
}

impl Done {
    fn with(mut self, batch: Batch) -> Self {
        let mut keys: Vec<Key> = batch.keys;
        batch
            .long
            .into_iter()
            .for_each(|(position, range)| keys[position] = Key::Long(&batch.long_bytes[range]));
        self.keys.number_all(&keys, &mut self.numbers);
        self
    }
}

impl Numbering {
    /// Takes the key of the next row.
    #[inline(always)]
    pub fn push(&mut self, key: Key) {
        let Batch { keys, long, long_bytes } = &mut self.batch;
        match key {
            Key::Integer(number) => keys.push(Key::Integer(number)),
            Key::Short(word) => keys.push(Key::Short(word)),
            Key::Long(bytes) => {
                long.push((keys.len(), long_bytes.len()..long_bytes.len() + bytes.len()));
                long_bytes.extend_from_slice(bytes);
                keys.push(Key::Long(&[]));
            }
        }
    }

    /// The memory of the keys, short of that for one batch.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_duplicates(&self) -> bool {
        self.has_duplicates
    }

    /// Hands the batch over if it is full.
    pub fn keep_up(&mut self) {
        if self.batch.bytes() < BATCH_BYTES {
            return;
        }
        let empty = Batch { keys: Vec::with_capacity(self.batch.keys.len()), ..Batch::default() };
        let (done, batch) = (self.wait(), std::mem::replace(&mut self.batch, empty));
        (self.bytes, self.has_duplicates) = (done.keys.bytes(), done.keys.len() < done.numbers.len());
        // Integers in sequence take less time to number than a thread takes to start.
        if done.keys.is_large() {
            self.busy = Some(std::thread::spawn(move || done.with(batch)));
        } else {
            self.done = done.with(batch);
        }
    }

    fn wait(&mut self) -> Done {
        match self.busy.take() {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => std::mem::take(&mut self.done),
        }
    }

    /// The keys, and the number of each row's.
    pub fn finish(mut self) -> (Keys, Vec<u32>) {
        let Done { keys, numbers } = self.wait().with(self.batch);
        (keys, numbers)
    }
}
