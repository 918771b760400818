//! Rows as compact bytes, for sources that are not text: queries, sheets and joins.

use bumpalo::collections::Vec as ArenaVec;

use super::chunk::{Chunk, Origin};
use crate::data::{Arena, Owned, Value};
use crate::{Error, Result};

/// What a record starts with, after its length. Its cells follow.
struct Head<'a> {
    /// The file is empty if it is the chunk's.
    origin: Origin<'a>,
    /// The error and the bytes of a broken record.
    fault: Option<(&'a str, &'a [u8])>,
}

/// The bits of a head's first byte.
const IS_LINE: u8 = 1;
const HAS_FILE: u8 = 2;
const HAS_FAULT: u8 = 4;

/// The first byte of a cell.
const NULL: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;
const OTHER: u8 = 5;

const OWN: &str = "this module packed the bytes";

#[inline]
fn put_tagged<const N: usize>(tag: u8, bytes: [u8; N], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&bytes);
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (taken, rest) = bytes.split_first_chunk().expect(OWN);
    *bytes = rest;
    *taken
}

#[inline]
fn take_text<'a>(bytes: &mut &'a [u8]) -> &'a str {
    take_framed(bytes).and_then(|text| str::from_utf8(text).ok()).expect(OWN)
}

#[inline]
pub(super) fn put_cell(value: Value, out: &mut Vec<u8>) {
    let mut put_counted = |tag, bytes: &[u8]| {
        out.push(tag);
        put_bytes(bytes, out);
    };
    match value {
        Value::Text(text) => put_counted(TEXT, text.as_bytes()),
        Value::Blob(bytes) => put_counted(BLOB, bytes),
        Value::Null => out.push(NULL),
        Value::Int(number) => put_tagged(INT, number.to_le_bytes(), out),
        Value::Float(number) => put_tagged(FLOAT, number.to_le_bytes(), out),
        other => put_counted(
            OTHER,
            &postcard::to_stdvec(&Owned::from(other)).expect("every value can be serialised"),
        ),
    }
}

#[inline]
pub(super) fn take_cell<'a>(bytes: &mut &'a [u8], arena: &'a Arena) -> Value<'a> {
    match take(bytes) {
        [NULL] => Value::Null,
        [INT] => Value::Int(i64::from_le_bytes(take(bytes))),
        [FLOAT] => Value::Float(f64::from_le_bytes(take(bytes))),
        [TEXT] => Value::Text(take_text(bytes)),
        [BLOB] => Value::Blob(take_framed(bytes).expect(OWN)),
        _ => {
            copy(postcard::from_bytes::<Owned>(take_framed(bytes).expect(OWN)).expect(OWN).view(arena), arena)
        }
    }
}

/// A copy that borrows from `arena` alone. Sources have no rows inside rows.
fn copy<'a>(value: Value, arena: &'a Arena) -> Value<'a> {
    match value {
        Value::Array(items) => {
            Value::Array(arena.alloc_slice_fill_iter(items.iter().map(|item| copy(*item, arena))))
        }
        Value::Map(entries) => Value::Map(arena.alloc_slice_fill_iter(
            entries.iter().map(|&(key, item)| (&*arena.alloc_str(key), copy(item, arena))),
        )),
        single => single.copy_into(arena).unwrap_or(Value::Null),
    }
}

/// Appends what `fill` appends, after its length.
#[inline]
pub(crate) fn put_framed<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let result = fill(out);
    let length = (out.len() - start - 4) as u32;
    out[start..][..4].copy_from_slice(&length.to_le_bytes());
    result
}

/// Appends bytes after their length.
#[inline]
pub(crate) fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Takes what `put_bytes` or `put_framed` appended.
#[inline]
pub(crate) fn take_framed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(frame)
}

/// Appends the start of a record. A broken one has a `fault`, with its bytes, and no cells.
#[inline]
pub(super) fn put_head(origin: Origin, fault: Option<(&Error, &[u8])>, out: &mut Vec<u8>) {
    let bit = |bit, is_set| if is_set { bit } else { 0 };
    let bits = bit(IS_LINE, origin.is_line)
        | bit(HAS_FILE, !origin.file.is_empty())
        | bit(HAS_FAULT, fault.is_some());
    put_tagged(bits, origin.number.to_le_bytes(), out);
    if !origin.file.is_empty() {
        put_bytes(origin.file.as_bytes(), out);
    }
    if let Some((error, raw)) = fault {
        put_bytes(error.message().as_bytes(), out);
        put_bytes(raw, out);
    }
}

#[inline]
fn take_head<'a>(bytes: &mut &'a [u8]) -> Head<'a> {
    let ([bits], number) = (take(bytes), u64::from_le_bytes(take(bytes)));
    let file = if bits & HAS_FILE != 0 { take_text(bytes) } else { "" };
    let fault = (bits & HAS_FAULT != 0).then(|| (take_text(bytes), take_framed(bytes).expect(OWN)));
    Head { origin: Origin { file, is_line: bits & IS_LINE != 0, number }, fault }
}

/// Appends the whole record of row `number` of the chunk's own table or sheet.
#[inline]
pub(super) fn put_row<'v>(
    number: u64,
    cells: impl Iterator<Item = Result<Value<'v>>> + Clone,
    out: &mut Vec<u8>,
) {
    let (start, origin) = (out.len(), Origin { file: "", is_line: false, number });
    let whole = put_framed(out, |out| {
        put_head(origin, None, out);
        cells.clone().try_for_each(|cell| cell.map(|value| put_cell(value, out)))
    });
    if let Err(error) = whole {
        let raw: Vec<String> = cells.map(|cell| cell.map_or("?".into(), |value| value.to_string())).collect();
        out.truncate(start);
        put_framed(out, |out| put_head(origin, Some((&error, raw.join(",").as_bytes())), out));
    }
}

/// The file that a record names, which is empty if it is the chunk's.
pub(super) fn file_of(mut record: &[u8]) -> &str {
    take_head(&mut record).origin.file
}

pub(super) struct Records<'a> {
    chunk: &'a Chunk,
    arena: &'a Arena,
    records: &'a [&'a [u8]],
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, arena: &'a Arena) -> Self {
        let mut bytes = &chunk.bytes[..];
        let records = ArenaVec::from_iter_in(std::iter::from_fn(|| take_framed(&mut bytes)), arena);
        Self { chunk, arena, records: chunk.windowed(records.into_bump_slice()) }
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn cells(&self, index: usize, cells: &mut Vec<Value<'a>>) -> Result<()> {
        let mut bytes = self.records[index];
        if let Some((message, _)) = take_head(&mut bytes).fault {
            return Err(Error::row(message));
        }
        while !bytes.is_empty() {
            cells.push(take_cell(&mut bytes, self.arena));
        }
        Ok(())
    }

    pub fn raw(&self, index: usize) -> &'a [u8] {
        take_head(&mut { self.records[index] }).fault.map_or(self.records[index], |(_, raw)| raw)
    }

    pub fn origin(&self, index: usize) -> Origin<'a> {
        let origin = take_head(&mut { self.records[index] }).origin;
        Origin { file: if origin.file.is_empty() { &self.chunk.file } else { origin.file }, ..origin }
    }
}
