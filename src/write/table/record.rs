//! SQLite's values as bytes, one after another. An unfinished load may have some in its database.

use rusqlite::types::ValueRef;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const BLOB: u8 = 3;
const LONG_TEXT: u8 = 4;
/// Plus the length.
const TEXT: u8 = 5;

/// A tag, eight bytes with a number or a long value's length, then the text or blob.
#[inline]
pub(super) fn encode(value: ValueRef, out: &mut Vec<u8>) {
    let (tag, number, bytes): (_, _, &[u8]) = match value {
        ValueRef::Null => return out.push(NULL),
        ValueRef::Text(text) if text.len() <= usize::from(u8::MAX - TEXT) => {
            out.push(TEXT + text.len() as u8);
            return out.extend_from_slice(text);
        }
        ValueRef::Integer(number) => (INTEGER, number as u64, &[]),
        ValueRef::Real(number) => (REAL, number.to_bits(), &[]),
        ValueRef::Text(text) => (LONG_TEXT, text.len() as u64, text),
        ValueRef::Blob(blob) => (BLOB, blob.len() as u64, blob),
    };
    out.push(tag);
    out.extend_from_slice(&number.to_le_bytes());
    if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

#[inline]
pub(super) fn decode(mut rest: &[u8]) -> impl Iterator<Item = ValueRef<'_>> {
    std::iter::from_fn(move || {
        let tag = *rest.split_off_first()?;
        match tag {
            NULL => return Some(ValueRef::Null),
            TEXT.. => return rest.split_off(..usize::from(tag - TEXT)).map(ValueRef::Text),
            _ => {}
        }
        let number = u64::from_le_bytes(*rest.split_off(..8)?.first_chunk()?);
        Some(match tag {
            INTEGER => ValueRef::Integer(number as i64),
            REAL => ValueRef::Real(f64::from_bits(number)),
            BLOB => ValueRef::Blob(rest.split_off(..number as usize)?),
            _ => ValueRef::Text(rest.split_off(..number as usize)?),
        })
    })
}
