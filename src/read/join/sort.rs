//! A stable sort of entries by key, which spills sorted runs to disk when its memory is full.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::side::Entry;
use crate::Result;
use crate::read::batches::{Frames, Outbox};
use crate::read::packed;
use crate::read::spool::Spool;

pub(super) struct Sorter {
    memory: usize,
    /// Framed entries.
    bytes: Vec<u8>,
    places: Vec<Place>,
    spool: Spool,
    runs: Vec<Frames>,
}

/// Where an entry is, and enough of its key to settle most comparisons without going there.
#[derive(Clone, Copy)]
struct Place {
    prefix: (u64, u64),
    offset: usize,
}

const PREFIX: usize = 16;

impl Sorter {
    pub fn new(memory: usize) -> Self {
        Self { memory, bytes: Vec::new(), places: Vec::new(), spool: Spool::default(), runs: Vec::new() }
    }

    /// Adds the entry that `put` appends.
    pub fn add(&mut self, put: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let offset = self.bytes.len();
        packed::put_framed(&mut self.bytes, put);
        let (key, mut prefix) = (Entry::new(entry_at(&self.bytes, offset)).key, [0; PREFIX]);
        prefix[..key.len().min(PREFIX)].copy_from_slice(&key[..key.len().min(PREFIX)]);
        let prefix = u128::from_be_bytes(prefix);
        self.places.push(Place { prefix: ((prefix >> 64) as u64, prefix as u64), offset });
        if self.bytes.len() + size_of_val(self.places.as_slice()) > self.memory {
            self.spill()
        } else {
            Ok(())
        }
    }

    fn spill(&mut self) -> Result<()> {
        let Self { bytes, places, spool, .. } = self;
        Outbox::run(&mut |batch| spool.push(&batch), |outbox| send_sorted(bytes, places, outbox))?;
        self.runs.push(Frames::new(self.spool.take()));
        self.bytes.clear();
        self.places.clear();
        Ok(())
    }

    /// Sends all the entries in order.
    pub fn finish(mut self, outbox: &mut Outbox) -> Result<()> {
        if self.runs.is_empty() {
            return send_sorted(&self.bytes, &mut self.places, outbox);
        }
        self.spill()?;
        drop((self.bytes, self.places));
        // Of equal keys, that of the earlier run comes first.
        let mut heads = BinaryHeap::new();
        for (index, run) in self.runs.iter_mut().enumerate() {
            heads.extend(run.peek()?.map(|entry| Reverse((Entry::new(entry).key.to_vec(), index))));
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((key, index)) = &mut *head;
            let run = &mut self.runs[*index];
            send(run.peek()?.unwrap_or_default(), outbox)?;
            run.advance();
            match run.peek()? {
                Some(entry) => Entry::new(entry).key.clone_into(key),
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(())
    }
}

fn entry_at(bytes: &[u8], offset: usize) -> &[u8] {
    packed::take_framed(&mut &bytes[offset..]).unwrap_or_default()
}

fn send_sorted(bytes: &[u8], places: &mut [Place], outbox: &mut Outbox) -> Result<()> {
    let key = |place: &Place| Entry::new(entry_at(bytes, place.offset)).key;
    places.sort_unstable_by_key(|place| (place.prefix, place.offset));
    for alike in places.chunk_by_mut(|a, b| a.prefix == b.prefix) {
        if alike.len() > 1 && key(&alike[0]).len() >= PREFIX {
            alike.sort_by_key(key);
        }
    }
    for group in places.chunks(32) {
        // Touching a group of entries first lets the waits for memory overlap.
        std::hint::black_box(
            group
                .iter()
                .fold(0, |sum, place| sum ^ bytes[place.offset] ^ bytes.get(place.offset + 63).unwrap_or(&0)),
        );
        group.iter().try_for_each(|place| send(entry_at(bytes, place.offset), outbox))?;
    }
    Ok(())
}

fn send(entry: &[u8], outbox: &mut Outbox) -> Result<()> {
    packed::put_bytes(entry, &mut outbox.batch);
    outbox.send_if_full()
}
