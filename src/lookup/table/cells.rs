//! The values of a preloaded table, at eight bytes each, so that much of it stays in the CPU's caches.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Range;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::region::Region;
use crate::data::Value;

/// So many bytes stay in the CPU's caches by themselves.
const CACHED: usize = 256 << 10;

/// The low bits of a cell say what the others are.
const TAG_BITS: u32 = 3;
const NULL: u64 = 0;
const INT: u64 = 1;
/// A length, then an offset into `text`.
const TEXT: u64 = 2;
const LENGTH_BITS: u32 = 21;
/// These hold an index into one of the other lists.
const FLOAT: u64 = 3;
const WIDE_INT: u64 = 4;
const LARGE_TEXT: u64 = 5;
const BLOB: u64 = 6;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cells {
    cells: Region<u64>,
    text: String,
    words: Region<u64>,
    large_texts: Vec<String>,
    blobs: Vec<Vec<u8>>,
    /// The memory of the large texts and the blobs.
    large_bytes: usize,
}

/// The texts of one column, stored once each for as long as enough of them come again.
#[derive(Default)]
pub struct Repeats {
    cells: HashTable<u64>,
    hasher: foldhash::fast::RandomState,
    found: usize,
}

impl Repeats {
    #[inline(always)]
    fn is_worthwhile(&self) -> bool {
        self.cells.len() < (2048 + 64 * self.found).min(1 << 16)
    }
}

fn span(cell: u64) -> Range<usize> {
    let start = (cell >> (TAG_BITS + LENGTH_BITS)) as usize;
    start..start + (cell >> TAG_BITS) as usize % (1 << LENGTH_BITS)
}

fn indexed<T>(list: &mut Vec<T>, item: T, tag: u64) -> u64 {
    list.push(item);
    (list.len() as u64 - 1) << TAG_BITS | tag
}

impl Cells {
    pub fn bytes(&self) -> usize {
        self.cells.bytes() + self.words.bytes() + self.text.len() + self.large_bytes
    }

    #[inline]
    pub fn push(&mut self, value: &Value, repeats: &mut Repeats) {
        let cell = match *value {
            Value::Int(number) if number << TAG_BITS >> TAG_BITS == number => {
                (number << TAG_BITS) as u64 | INT
            }
            Value::Int(number) => self.word_cell(number as u64, WIDE_INT),
            Value::Float(number) => self.word_cell(number.to_bits(), FLOAT),
            Value::Text(text) if text.len() < 1 << LENGTH_BITS => self.text_cell(text, repeats),
            Value::Text(text) => {
                self.large_bytes += text.len();
                indexed(&mut self.large_texts, text.into(), LARGE_TEXT)
            }
            Value::Blob(bytes) => {
                self.large_bytes += bytes.len() + 40;
                indexed(&mut self.blobs, bytes.into(), BLOB)
            }
            _ => NULL,
        };
        self.cells.push(cell);
    }

    #[inline]
    fn word_cell(&mut self, word: u64, tag: u64) -> u64 {
        self.words.push(word);
        (self.words.len() as u64 - 1) << TAG_BITS | tag
    }

    #[inline]
    fn text_cell(&mut self, text: &str, repeats: &mut Repeats) -> u64 {
        let new = ((self.text.len() as u64) << LENGTH_BITS | text.len() as u64) << TAG_BITS | TEXT;
        if repeats.is_worthwhile() {
            let Repeats { cells, hasher, found } = repeats;
            let bytes = |cell: &u64| &self.text.as_bytes()[span(*cell)];
            let hash = hasher.hash_one(text.as_bytes());
            if let Some(known) = cells.find(hash, |cell| bytes(cell) == text.as_bytes()) {
                *found += 1;
                return *known;
            }
            cells.insert_unique(hash, new, |cell| hasher.hash_one(bytes(cell)));
        }
        self.text.push_str(text);
        new
    }

    /// Reads these rows of `width` cells, and then their text, only to have them at hand.
    pub fn warm(&self, rows: impl Iterator<Item = usize> + Clone, width: usize) {
        let (cells, text) = (&*self.cells, self.text.as_bytes());
        if size_of_val(cells) > CACHED {
            let ends = rows.clone().map(|row| cells[row * width] ^ cells[row * width + width - 1]);
            black_box(ends.fold(0, |sum, ends| sum ^ ends));
        }
        if text.len() > CACHED {
            let cells = rows.flat_map(|row| &cells[row * width..][..width]);
            let texts = cells.filter(|cell| *cell % (1 << TAG_BITS) == TEXT);
            let ends = texts.map(|cell| span(*cell)).flat_map(|span| [span.start, span.end]);
            black_box(ends.fold(0, |sum, at| sum ^ text.get(at).unwrap_or(&0)));
        }
    }

    pub fn get(&self, index: usize) -> Value<'_> {
        let mut value = Value::Null;
        self.read(index, &mut value);
        value
    }

    /// Writing in place spares the usual kinds a copy of the value.
    #[inline(always)]
    pub fn read<'a>(&'a self, index: usize, value: &mut Value<'a>) {
        let cell = self.cells[index];
        let index = (cell >> TAG_BITS) as usize;
        match cell % (1 << TAG_BITS) {
            TEXT => *value = Value::Text(&self.text[span(cell)]),
            INT => *value = Value::Int(cell as i64 >> TAG_BITS),
            FLOAT => *value = Value::Float(f64::from_bits(self.words[index])),
            tag => *value = self.other(tag, index),
        }
    }

    #[inline(never)]
    fn other(&self, tag: u64, index: usize) -> Value<'_> {
        match tag {
            WIDE_INT => Value::Int(self.words[index] as i64),
            LARGE_TEXT => Value::Text(&self.large_texts[index]),
            BLOB => Value::Blob(&self.blobs[index]),
            _ => Value::Null,
        }
    }
}
