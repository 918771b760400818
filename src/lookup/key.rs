//! SQLite values as bytes: the keys of all caches, and remembered answers.
//!
//! A value is a tag, which gives its kind and length, and then its content. No tag is zero, so a
//! short key can be padded to two words and still be told from every other.

use crate::data::short_text::load;
use crate::data::{Arena, Value};

const NULL: u8 = 1;
const FLOAT: u8 = 2;
const BLOB: u8 = 3;
const LONG_TEXT: u8 = 4;
/// Plus the number of bytes, up to eight.
const INT: u8 = 5;
/// Plus the number of bytes.
const TEXT: u8 = 16;

/// An integer with its sign in the lowest bit, and the number of bytes that it needs.
#[inline(always)]
fn zigzag(number: i64) -> (u64, usize) {
    let bits = (number << 1 ^ number >> 63) as u64;
    (bits, 8 - bits.leading_zeros() as usize / 8)
}

/// The tag and content of a value that is short, and their length.
#[inline(always)]
fn short(value: &Value) -> Option<(u128, usize)> {
    if let Value::Text(text) = value {
        let length = Some(text.len()).filter(|length| *length < 16)?;
        return Some((load(text.as_bytes()) << 8 | u128::from(TEXT + length as u8), length + 1));
    }
    let (tag, content, length) = match *value {
        Value::Int(number) => {
            let (bits, length) = zigzag(number);
            (INT + length as u8, bits.into(), length)
        }
        Value::Float(number) => (FLOAT, number.to_bits().into(), 8),
        Value::Null => (NULL, 0, 0),
        _ => return None,
    };
    Some((content << 8 | u128::from(tag), length + 1))
}

/// The key of `values` as two words, if it is that short.
///
/// The fast paths take values by reference throughout. Copying one that was just written, in
/// wider pieces than it was written in, stalls the processor for longer than a whole probe takes.
#[inline(always)]
pub fn word<'v, 'a: 'v>(mut values: impl Iterator<Item = &'v Value<'a>>) -> Option<Word> {
    let (mut word, mut used) = match values.next() {
        Some(first) => short(first)?,
        None => (0, 0),
    };
    for value in values {
        let (bits, length) = short(value).filter(|(_, length)| used + length <= 16)?;
        word |= bits << (8 * used);
        used += length;
    }
    Some(Word::of(word))
}

/// A short key. Two words take less room in a hash table than a `u128`, which is aligned to 16 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word(pub u64, pub u64);

impl Word {
    #[inline(always)]
    pub fn of(bits: u128) -> Self {
        Self(bits as u64, (bits >> 64) as u64)
    }

    #[inline(always)]
    pub fn of_integer(number: i64) -> Self {
        let (bits, length) = zigzag(number);
        Self::of(u128::from(bits) << 8 | u128::from(INT + length as u8))
    }

    #[inline]
    pub fn bytes(self, arena: &Arena) -> &[u8] {
        arena.alloc([self.0.to_le_bytes(), self.1.to_le_bytes()]).as_flattened()
    }
}

/// The key of a preloaded table, in the form that is quickest to find.
#[derive(Debug, Clone, Copy)]
pub enum Key<'k> {
    Integer(i64),
    Short(Word),
    Long(&'k [u8]),
}

impl<'k> Key<'k> {
    #[inline(always)]
    pub fn of(parts: &[Value], arena: &'k Arena) -> Self {
        match parts {
            [Value::Int(number)] => Self::Integer(*number),
            _ if let Some(word) = word(parts.iter()) => Self::Short(word),
            _ => Self::Long(encoded(parts, arena)),
        }
    }
}

#[inline]
pub fn key<'a>(values: &[Value], arena: &'a Arena) -> &'a [u8] {
    word(values.iter()).map_or_else(|| encoded(values, arena), |word| word.bytes(arena))
}

fn encoded<'a>(values: &[Value], arena: &'a Arena) -> &'a [u8] {
    let mut bytes = bumpalo::collections::Vec::with_capacity_in(64, arena);
    values.iter().for_each(|value| encode(*value, |part| bytes.extend_from_slice_copy(part)));
    bytes.into_bump_slice()
}

#[inline(always)]
pub fn encode(value: Value, mut write: impl FnMut(&[u8])) {
    let mut counted = |tag, content: &[u8]| {
        write(&[tag]);
        write(&(content.len() as u64).to_le_bytes());
        write(content);
    };
    match value {
        Value::Blob(bytes) => counted(BLOB, bytes),
        Value::Text(text) if text.len() > usize::from(u8::MAX - TEXT) => counted(LONG_TEXT, text.as_bytes()),
        Value::Text(text) => {
            write(&[TEXT + text.len() as u8]);
            write(text.as_bytes());
        }
        _ => {
            let (bits, length) = short(&value).expect("the value is in its SQLite form");
            write(&bits.to_le_bytes()[..length]);
        }
    }
}

/// The values that `encode` or `key` wrote.
pub(crate) fn decode(bytes: &[u8]) -> Values<'_> {
    Values(bytes)
}

pub(crate) struct Values<'a>(&'a [u8]);

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        let tag = *self.0.split_off_first()?;
        let mut take = |length: usize| self.0.split_off(..length);
        Some(match tag {
            TEXT.. => Value::Text(str::from_utf8(take((tag - TEXT).into())?).ok()?),
            INT.. => {
                let bits = load(take((tag - INT).into())?) as u64;
                Value::Int((bits >> 1) as i64 ^ -((bits & 1) as i64))
            }
            NULL => Value::Null,
            FLOAT => Value::Float(f64::from_bits(load(take(8)?) as u64)),
            BLOB | LONG_TEXT => {
                let length = load(take(8)?) as usize;
                let content = take(length)?;
                if tag == BLOB { Value::Blob(content) } else { Value::Text(str::from_utf8(content).ok()?) }
            }
            0 => return None,
        })
    }
}
