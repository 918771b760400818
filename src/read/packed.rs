//! Rows as compact bytes, for sources that are not text: queries, sheets and joins.

use bumpalo::collections::Vec as ArenaVec;
use serde::{Deserialize, Serialize};

use super::chunk::{Chunk, Origin};
use crate::data::{Arena, Owned, Value};
use crate::{Error, Result};

/// What a record starts with, after its length. Its cells follow.
#[derive(Serialize, Deserialize)]
struct Head<'a> {
    /// Empty if it is the chunk's.
    file: &'a str,
    is_line: bool,
    number: u64,
    /// The error and the bytes of a broken record.
    #[serde(borrow)]
    fault: Option<(&'a str, &'a [u8])>,
}

#[derive(Serialize, Deserialize)]
enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
    Blob(&'a [u8]),
    Other(Box<Owned>),
}

fn put(item: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(item, out).expect("a Vec takes any number of bytes");
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> T {
    let (item, rest) = postcard::take_from_bytes(bytes).expect("this module packed the bytes");
    *bytes = rest;
    item
}

#[inline]
pub(super) fn put_cell(value: Value, out: &mut Vec<u8>) {
    let cell = match value {
        Value::Null => Cell::Null,
        Value::Int(number) => Cell::Int(number),
        Value::Float(number) => Cell::Float(number),
        Value::Text(text) => Cell::Text(text),
        Value::Blob(bytes) => Cell::Blob(bytes),
        other => Cell::Other(Box::new(other.into())),
    };
    put(&cell, out);
}

#[inline]
pub(super) fn take_cell<'a>(bytes: &mut &'a [u8], arena: &'a Arena) -> Value<'a> {
    match take(bytes) {
        Cell::Null => Value::Null,
        Cell::Int(number) => Value::Int(number),
        Cell::Float(number) => Value::Float(number),
        Cell::Text(text) => Value::Text(text),
        Cell::Blob(bytes) => Value::Blob(bytes),
        Cell::Other(owned) => copy(owned.view(arena), arena),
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
pub(super) fn put_framed<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let result = fill(out);
    let length = (out.len() - start - 4) as u32;
    out[start..][..4].copy_from_slice(&length.to_le_bytes());
    result
}

/// Takes what `put_framed` appended.
#[inline]
pub(super) fn take_framed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(frame)
}

/// Appends the start of a record. A broken one has a `fault`, with its bytes, and no cells.
pub(super) fn put_head(origin: Origin, fault: Option<(&Error, &[u8])>, out: &mut Vec<u8>) {
    let fault = fault.map(|(error, raw)| (error.message(), raw));
    put(&Head { file: origin.file, is_line: origin.unit == "line", number: origin.number, fault }, out);
}

/// Appends the whole record of row `number` of the chunk's own table or sheet.
#[inline]
pub(super) fn put_row<'v>(
    number: u64,
    cells: impl Iterator<Item = Result<Value<'v>>> + Clone,
    out: &mut Vec<u8>,
) {
    let (start, origin) = (out.len(), Origin { file: "", unit: "row", number });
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
    take::<Head>(&mut record).file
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
        if let Some((message, _)) = take::<Head>(&mut bytes).fault {
            return Err(Error::row(message));
        }
        while !bytes.is_empty() {
            cells.push(take_cell(&mut bytes, self.arena));
        }
        Ok(())
    }

    pub fn raw(&self, index: usize) -> &'a [u8] {
        take::<Head>(&mut { self.records[index] }).fault.map_or(self.records[index], |(_, raw)| raw)
    }

    pub fn origin(&self, index: usize) -> Origin<'a> {
        let Head { file, is_line, number, .. } = take(&mut { self.records[index] });
        let file = if file.is_empty() { &self.chunk.file } else { file };
        Origin { file, unit: if is_line { "line" } else { "row" }, number }
    }
}
