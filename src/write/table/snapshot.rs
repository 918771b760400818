//! A table's rows in memory, by key, so that an unchanged row costs no query.
//!
//! Nothing here is ever updated. A key is marked when its rows are written, and SQLite answers for
//! it from then on. So the snapshot stays true whenever it is loaded, and whatever is rolled back.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hasher};

use rusqlite::types::ValueRef;

use super::field::Field;
use crate::data::Arena;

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

    fn hash(&self, key: &[ValueRef]) -> u64 {
        let mut hasher = self.heads.hasher().build_hasher();
        self.keys.iter().zip(key).for_each(|(field, value)| field.hash(*value, &mut hasher));
        hasher.finish()
    }

    /// Says that the rows of a key, which `row` starts with, are about to change.
    pub fn mark(&mut self, row: &[ValueRef]) {
        self.heads.insert(self.hash(row), ASK);
    }

    /// Takes in all `count` rows of the table, or stops once they do not fit.
    pub fn load(&mut self, mut rows: rusqlite::Rows, width: usize, count: usize) -> rusqlite::Result<()> {
        self.heads.reserve(count.min(self.budget / (8 * size_of::<(u64, usize)>())));
        while let Some(row) = rows.next()? {
            if !self.fits() {
                return Ok(());
            }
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
            set_word(&mut self.records, start + WORD, length);
            self.link(hasher.finish(), start);
        }
        self.loaded = true;
        Ok(())
    }

    fn link(&mut self, hash: u64, new: usize) {
        let records = &mut self.records;
        let head = match self.heads.entry(hash) {
            Entry::Occupied(head) if *head.get() == ASK => return,
            Entry::Occupied(head) => head.into_mut(),
            Entry::Vacant(head) => {
                head.insert(new);
                return set_word(records, new, END);
            }
        };
        let [old_values, new_values] = [*head, new].map(|record| decode(body(records, record)));
        let rank =
            |record| Some(decode(body(records, record)).nth(self.rank?)?.as_bytes().unwrap_or_default());
        let same_key =
            self.keys.iter().zip(old_values.zip(new_values)).all(|(key, (a, b))| key.matches(a, b));
        if !same_key || rank(new) == rank(*head) {
            *head = ASK;
        } else if rank(new) > rank(*head) {
            set_word(records, new, std::mem::replace(head, new));
        } else {
            let second = word(records, *head);
            set_word(records, new, second);
            set_word(records, *head, new);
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
        let mut record = self.heads.get(&self.hash(key)).copied().unwrap_or(END);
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

/// A tag, then a number's bytes, or a length and that many bytes. SQLite's longest value fits a `u32`.
#[inline]
fn encode(value: ValueRef, out: &mut Vec<u8>) {
    let mut sized = |tag, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(&(bytes.len() as u32).to_ne_bytes());
        out.extend_from_slice(bytes);
    };
    let (tag, bytes) = match value {
        ValueRef::Text(text) => return sized(b't', text),
        ValueRef::Blob(blob) => return sized(b'b', blob),
        ValueRef::Null => return out.push(b'n'),
        ValueRef::Integer(number) => (b'i', number.to_ne_bytes()),
        ValueRef::Real(number) => (b'r', number.to_ne_bytes()),
    };
    out.push(tag);
    out.extend_from_slice(&bytes);
}

#[inline]
fn decode(mut rest: &[u8]) -> impl Iterator<Item = ValueRef<'_>> {
    std::iter::from_fn(move || {
        let tag = *rest.split_off_first()?;
        let mut take = |length| rest.split_off(..length);
        Some(match tag {
            b'n' => ValueRef::Null,
            b'i' => ValueRef::Integer(i64::from_ne_bytes(*take(8)?.first_chunk()?)),
            b'r' => ValueRef::Real(f64::from_ne_bytes(*take(8)?.first_chunk()?)),
            _ => {
                let length = u32::from_ne_bytes(*take(4)?.first_chunk()?);
                let bytes = take(length as usize)?;
                if tag == b't' { ValueRef::Text(bytes) } else { ValueRef::Blob(bytes) }
            }
        })
    })
}
