//! The one value type that readers, scripts, lookups and writers exchange.

use std::sync::Arc;

use bumpalo::collections::Vec as ArenaVec;
use jiff::civil::{Date, DateTime};
use rust_decimal::Decimal;

use super::{Arena, Kind};

/// Column names, shared between all rows that have them.
pub(crate) type Names = Arc<[String]>;

/// A value that borrows its text from the input, a cache or an arena.
///
/// Generated code reads and writes it as three words: the `Kind`, then the payload.
/// The derived `PartialEq` compares structure; a script's `==` is in `functions`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C, u64)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal(Decimal),
    Char(char),
    Text(&'a str),
    Blob(&'a [u8]),
    Date(Date),
    DateTime(DateTime),
    Array(&'a [Value<'a>]),
    /// Entries sorted by key, as Rhai keeps them.
    Map(&'a [(&'a str, Value<'a>)]),
    Row(&'a Row<'a>),
    /// A column of an output row that the script did not assign. Scripts never see it.
    Unassigned,
}

/// Values in column order: a lookup's result, or `src` or `dst` as a whole.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) struct Row<'a> {
    pub values: &'a [Value<'a>],
    pub names: &'a Names,
}

impl<'a> Row<'a> {
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        self.entries().find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&'a str, Value<'a>)> + use<'a> {
        self.names.iter().map(String::as_str).zip(self.values.iter().copied())
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Value::Null => Kind::Null,
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::Int,
            Value::Float(_) => Kind::Float,
            Value::Decimal(_) => Kind::Decimal,
            Value::Char(_) => Kind::Char,
            Value::Text(_) => Kind::Text,
            Value::Blob(_) => Kind::Blob,
            Value::Date(_) => Kind::Date,
            Value::DateTime(_) => Kind::DateTime,
            Value::Array(_) => Kind::Array,
            Value::Map(_) => Kind::Map,
            Value::Row(_) => Kind::Row,
            Value::Unassigned => Kind::Unassigned,
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null | Value::Unassigned)
    }

    #[inline]
    pub fn row(names: &'a Names, values: &'a [Value<'a>], arena: &'a Arena) -> Self {
        Value::Row(arena.alloc(Row { values, names }))
    }

    /// A map of entries in any order. Of entries with one key, the last counts.
    pub fn map(entries: impl IntoIterator<Item = (&'a str, Value<'a>)>, arena: &'a Arena) -> Self {
        Self::sorted_map(ArenaVec::from_iter_in(entries, arena))
    }

    /// As `map`, but in the entries' own room.
    pub fn sorted_map(mut entries: ArenaVec<'a, (&'a str, Value<'a>)>) -> Self {
        entries.reverse();
        entries.sort_by_key(|(key, _)| *key);
        entries.dedup_by_key(|(key, _)| *key);
        Value::Map(entries.into_bump_slice())
    }

    /// The value itself, if it borrows nothing.
    #[inline]
    pub fn plain(self) -> Option<Value<'static>> {
        Some(match self {
            Value::Null => Value::Null,
            Value::Bool(flag) => Value::Bool(flag),
            Value::Int(number) => Value::Int(number),
            Value::Float(number) => Value::Float(number),
            Value::Decimal(number) => Value::Decimal(number),
            Value::Char(letter) => Value::Char(letter),
            Value::Date(date) => Value::Date(date),
            Value::DateTime(time) => Value::DateTime(time),
            Value::Unassigned => Value::Unassigned,
            Value::Text(_) | Value::Blob(_) | Value::Array(_) | Value::Map(_) | Value::Row(_) => return None,
        })
    }

    /// A copy of a single value that borrows from `arena` alone. Arrays, maps and rows give `None`.
    #[inline]
    pub fn copy_into<'b>(self, arena: &'b Arena) -> Option<Value<'b>> {
        match self {
            Value::Text(text) => Some(Value::Text(arena.alloc_str(text))),
            Value::Blob(bytes) => Some(Value::Blob(arena.alloc_slice_copy(bytes))),
            other => other.plain(),
        }
    }
}
