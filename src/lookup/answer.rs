//! What a statement gave for one call.

use smallvec::SmallVec;

use super::key;
use crate::data::{Arena, Names, Value};
use crate::{Result, sqlite};

/// The rows that a call asked for: the first, or all.
#[derive(Debug, Clone, Copy, Default)]
pub struct Found<'a> {
    /// Row after row; empty for a miss.
    pub values: &'a [Value<'a>],
    /// Whether more than one row is known to match.
    pub several: bool,
}

/// A row as a script sees it.
#[inline(always)]
pub fn shaped<'a>(names: &'a Names, values: &'a [Value<'a>], arena: &'a Arena) -> Value<'a> {
    match values {
        [value] => *value,
        _ => Value::row(names, values, arena),
    }
}

/// Rows in a form that can be kept. An ordinary one needs no allocation.
#[derive(Debug, Default)]
pub struct Answer<Bytes = SmallVec<[u8; 40]>> {
    pub bytes: Bytes,
    pub rows: u32,
    pub several: bool,
}

impl Answer {
    /// Adds a row of a result, with null for the columns that are not `used`.
    #[inline]
    pub fn add_row(&mut self, row: &rusqlite::Row, used: &[bool]) -> Result<()> {
        for (column, &used) in used.iter().enumerate() {
            self.push(if used { sqlite::value(row, column)? } else { Value::Null });
        }
        self.rows += 1;
        self.several = self.rows > 1;
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        key::encode(value, |part| self.bytes.extend_from_slice(part));
    }
}

impl<Bytes: AsRef<[u8]>> Answer<Bytes> {
    pub fn to_owned(&self) -> Answer {
        Answer { bytes: self.bytes.as_ref().into(), rows: self.rows, several: self.several }
    }

    /// Whether it holds what a call needs. One made for `lookup` may lack rows for `lookup_all`.
    #[inline]
    pub fn serves(&self, all: bool) -> bool {
        !all || !self.several || self.rows > 1
    }

    #[inline]
    pub fn found<'a>(&self, width: usize, all: bool, arena: &'a Arena) -> Found<'a> {
        let rows = if all { self.rows } else { self.rows.min(1) };
        let values = arena.alloc_slice_fill_with(rows as usize * width, |_| Value::Null);
        self.read(values, arena);
        Found { values, several: self.several }
    }

    #[inline(always)]
    pub fn is_one_row(&self) -> bool {
        self.rows == 1 && !self.several
    }

    /// Puts its first row in `value`, as a script sees it.
    #[inline(always)]
    pub fn read_row<'a>(&self, names: &'a Names, arena: &'a Arena, value: &mut Value<'a>) {
        match names.len() {
            1 => self.read(std::slice::from_mut(value), arena),
            width => *value = Value::row(names, self.found(width, false, arena).values, arena),
        }
    }

    /// Fills `values` with its first values, which outlive it in the arena.
    #[inline(always)]
    fn read<'a>(&self, values: &mut [Value<'a>], arena: &'a Arena) {
        let mut decoded = key::decode(self.bytes.as_ref());
        for place in values {
            match decoded.next() {
                Some(Value::Int(number)) => *place = Value::Int(number),
                Some(Value::Float(number)) => *place = Value::Float(number),
                Some(Value::Text(text)) => *place = Value::Text(arena.alloc_str(text)),
                Some(Value::Blob(bytes)) => *place = Value::Blob(arena.alloc_slice_copy(bytes)),
                _ => *place = Value::Null,
            }
        }
    }
}
