//! A table's rows in memory, by key, so that an unchanged row costs no query.
//!
//! Nothing here is ever updated. A key is marked when its rows are written, and SQLite answers for
//! it from then on. So the snapshot stays true whenever it is loaded, and whatever is rolled back.

use std::hash::{BuildHasher, Hasher};

use rusqlite::types::ValueRef;

use super::field::Field;
use super::record::{decode, encode};
use crate::data::{Arena, RowBuffer};

/// How many keys are sought in memory at a time.
pub(super) const AHEAD: usize = 64;

/// In place of a record's position: only SQLite knows this key.
const ASK: usize = usize::MAX;
/// In place of a record's position: the key has no further row.
const END: usize = usize::MAX - 1;

pub(super) struct Snapshot {
    keys: Vec<Field>,
    /// The column by whose text the first row of a key is the greatest, if the order matters.
    rank: Option<usize>,
    budget: usize,
    loaded: bool,
    /// The first record for each hash of a key. Keys that share a hash are left to SQLite.
    heads: foldhash::HashMap<u64, usize>,
    /// Each record is the position of its key's next one, its length, and its values.
    records: Vec<u8>,
}

impl Snapshot {
    pub fn new(keys: &[Field], rank: Option<usize>, budget: usize) -> Self {
        Self {
            keys: keys.into(),
            rank,
            budget,
            loaded: false,
            heads: Default::default(),
            records: Vec::new(),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded
    }

    /// Whether the snapshot is within its budget, with room for the hash table to double.
    pub fn fits(&self) -> bool {
        self.records.len() + self.heads.capacity() * 3 * size_of::<(u64, usize)>() <= self.budget
    }

    #[inline]
    fn hash<'a>(&self, key: impl IntoIterator<Item = ValueRef<'a>>) -> u64 {
        let mut hasher = self.heads.hasher().build_hasher();
        self.keys.iter().zip(key).for_each(|(field, value)| field.hash(value, &mut hasher));
        hasher.finish()
    }

    /// Draws the records of the next rows' keys into the CPU's cache. In short loops like these, the
    /// waits for memory overlap; one key after another, they were most of the work.
    pub fn anticipate(&self, rows: &RowBuffer, first: usize, arena: &Arena) {
        const CACHE_LINE: usize = 64;
        let mut slots = [0; AHEAD];
        for (slot, row) in slots.iter_mut().zip(first..rows.len()) {
            *slot = self.hash(self.keys.iter().filter_map(|key| key.cell(rows, row, arena).ok().flatten()));
        }
        let records = slots.map(|hash| self.heads.get(&hash).copied().unwrap_or(END));
        let byte = |position: usize| self.records.get(position).copied().unwrap_or_default();
        let touch = |sum, record: usize| sum ^ byte(record) ^ byte(record.saturating_add(CACHE_LINE));
        std::hint::black_box(records.into_iter().fold(0, touch));
    }

    /// Says that the rows of a key, which `row` starts with, are about to change.
    pub fn mark(&mut self, row: &[ValueRef]) {
        self.heads.insert(self.hash(row.iter().copied()), ASK);
    }

    /// Takes in all `count` rows of the table, or stops once they do not fit.
    pub fn load(&mut self, mut rows: rusqlite::Rows, width: usize, count: usize) -> rusqlite::Result<()> {
        self.heads.reserve(count.min(self.budget / (8 * size_of::<(u64, usize)>())));
        // Linking many records in one short loop overlaps the waits for memory.
        let mut unlinked = Vec::new();
        while !self.loaded && self.fits() {
            while unlinked.len() < AHEAD && !self.loaded {
                match rows.next()? {
                    Some(row) => unlinked.push(self.append(row, width)?),
                    None => self.loaded = true,
                }
            }
            unlinked.drain(..).for_each(|(hash, record)| self.link(hash, record));
        }
        Ok(())
    }

    /// Adds a record. Gives the hash of its key, and its position.
    fn append(&mut self, row: &rusqlite::Row, width: usize) -> rusqlite::Result<(u64, usize)> {
        let start = self.records.len();
        let mut hasher = self.heads.hasher().build_hasher();
        self.records.extend_from_slice(&[0; HEADER]);
        for column in 0..width {
            let value = row.get_ref(column)?;
            if let Some(key) = self.keys.get(column) {
                key.hash(value, &mut hasher);
            }
            encode(value, &mut self.records);
        }
        let length = self.records.len() - start - HEADER;
        set_word(&mut self.records, start, END);
        set_word(&mut self.records, start + WORD, length);
        Ok((hasher.finish(), start))
    }

    #[inline]
    fn link(&mut self, hash: u64, new: usize) {
        let head = self.heads.entry(hash).or_insert(new);
        if *head != new && *head != ASK {
            *head = Self::chain(&mut self.records, &self.keys, self.rank, *head, new);
        }
    }

    /// Joins a record to those that have its hash, and gives the first of them.
    fn chain(records: &mut [u8], keys: &[Field], rank: Option<usize>, head: usize, new: usize) -> usize {
        let values = |record| decode(body(records, record));
        let rank = |record| Some(values(record).nth(rank?)?.as_bytes().unwrap_or_default());
        let same_key = keys.iter().zip(values(head).zip(values(new))).all(|(key, (a, b))| key.matches(a, b));
        if !same_key || rank(new) == rank(head) {
            ASK
        } else if rank(new) > rank(head) {
            set_word(records, new, head);
            new
        } else {
            set_word(records, new, word(records, head));
            set_word(records, head, new);
            head
        }
    }

    /// Adds to `found` the first row of a key, or all its rows. False if SQLite must be asked instead.
    pub fn find<'a>(
        &self,
        key: &[ValueRef],
        all: bool,
        arena: &'a Arena,
        found: &mut Vec<ValueRef<'a>>,
    ) -> bool {
        let mut record = self.heads.get(&self.hash(key.iter().copied())).copied().unwrap_or(END);
        if !self.loaded || record == ASK {
            return false;
        }
        while record != END {
            found.extend(decode(arena.alloc_slice_copy(body(&self.records, record))));
            record = if all { word(&self.records, record) } else { END };
        }
        if !self.keys.iter().zip(key.iter().zip(&*found)).all(|(field, (a, b))| field.matches(*a, *b)) {
            found.clear();
        }
        true
    }
}

const WORD: usize = size_of::<usize>();
const HEADER: usize = 2 * WORD;

fn word(bytes: &[u8], position: usize) -> usize {
    usize::from_ne_bytes(*bytes[position..].first_chunk().expect("a record has a whole header"))
}

fn set_word(bytes: &mut [u8], position: usize, word: usize) {
    bytes[position..][..WORD].copy_from_slice(&word.to_ne_bytes());
}

fn body(records: &[u8], record: usize) -> &[u8] {
    &records[record + HEADER..][..word(records, record + WORD)]
}
