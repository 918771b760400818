//! A value that owns its contents, for what outlives a row: parameters, state and constants.

use std::collections::BTreeMap;

use jiff::civil::{Date, DateTime};
use rust_decimal::Decimal;

use super::{Arena, Names, Value};

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Owned {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal(Decimal),
    Char(char),
    Text(String),
    Blob(Vec<u8>),
    Date(Date),
    DateTime(DateTime),
    Array(Vec<Owned>),
    Map(BTreeMap<String, Owned>),
    Row(Names, Box<[Owned]>),
}

impl Owned {
    /// About how much memory the value points to.
    pub fn heap_bytes(&self) -> usize {
        let inner = |value: &Owned| size_of::<Owned>() + value.heap_bytes();
        match self {
            Owned::Text(text) => text.len(),
            Owned::Blob(bytes) => bytes.len(),
            Owned::Array(items) => items.iter().map(inner).sum(),
            Owned::Row(_, values) => values.iter().map(inner).sum(),
            Owned::Map(entries) => {
                entries.iter().map(|(key, value)| size_of::<String>() + key.len() + inner(value)).sum()
            }
            _ => 0,
        }
    }

    /// Borrows the value. Only containers use the arena.
    #[inline]
    pub fn view<'a>(&'a self, arena: &'a Arena) -> Value<'a> {
        let all =
            |items: &'a [Owned]| &*arena.alloc_slice_fill_iter(items.iter().map(|item| item.view(arena)));
        match self {
            Owned::Null => Value::Null,
            Owned::Bool(flag) => Value::Bool(*flag),
            Owned::Int(number) => Value::Int(*number),
            Owned::Float(number) => Value::Float(*number),
            Owned::Decimal(number) => Value::Decimal(*number),
            Owned::Char(letter) => Value::Char(*letter),
            Owned::Text(text) => Value::Text(text),
            Owned::Blob(bytes) => Value::Blob(bytes),
            Owned::Date(date) => Value::Date(*date),
            Owned::DateTime(time) => Value::DateTime(*time),
            Owned::Array(items) => Value::Array(all(items)),
            Owned::Map(entries) => {
                Value::Map(arena.alloc_slice_fill_iter(
                    entries.iter().map(|(key, value)| (key.as_str(), value.view(arena))),
                ))
            }
            Owned::Row(names, values) => Value::row(names, all(values), arena),
        }
    }
}

impl From<Value<'_>> for Owned {
    #[inline]
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null | Value::Unassigned => Owned::Null,
            Value::Bool(flag) => Owned::Bool(flag),
            Value::Int(number) => Owned::Int(number),
            Value::Float(number) => Owned::Float(number),
            Value::Decimal(number) => Owned::Decimal(number),
            Value::Char(letter) => Owned::Char(letter),
            Value::Text(text) => Owned::Text(text.into()),
            Value::Blob(bytes) => Owned::Blob(bytes.into()),
            Value::Date(date) => Owned::Date(date),
            Value::DateTime(time) => Owned::DateTime(time),
            Value::Array(items) => Owned::Array(items.iter().map(|item| (*item).into()).collect()),
            Value::Map(entries) => {
                Owned::Map(entries.iter().map(|&(key, value)| (key.into(), value.into())).collect())
            }
            Value::Row(row) => {
                Owned::Row(row.names.clone(), row.values.iter().map(|value| (*value).into()).collect())
            }
        }
    }
}
