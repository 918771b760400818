//! Between Rhai's values and ours.

use std::rc::Rc;

use jiff::civil::{Date, DateTime};
use rhai::{Array, Blob, Dynamic, ImmutableString, Map};
use rust_decimal::Decimal;

use crate::data::{Arena, Names, Owned, Value};
use crate::runtime::rehome;
use crate::{Error, Result};

/// A row, to which Rhai can do nothing but pass it on.
#[derive(Clone)]
struct Record(Rc<Owned>);

pub(super) fn to_dynamic(value: Value) -> Dynamic {
    match value {
        Value::Null | Value::Unassigned => Dynamic::UNIT,
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Char(letter) => letter.into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => Dynamic::from_blob(bytes.into()),
        Value::Decimal(number) => Dynamic::from(number),
        Value::Date(date) => Dynamic::from(date),
        Value::DateTime(time) => Dynamic::from(time),
        Value::Array(items) => Dynamic::from_array(items.iter().copied().map(to_dynamic).collect()),
        Value::Map(entries) => {
            Dynamic::from_map(entries.iter().map(|&(key, value)| (key.into(), to_dynamic(value))).collect())
        }
        Value::Row(_) => Dynamic::from(Record(Rc::new(value.into()))),
    }
}

/// A copy of `value` in the arena. `row_names` are the names that its rows can have.
pub(super) fn to_value<'a>(value: &Dynamic, arena: &'a Arena, row_names: &'a [Names]) -> Result<Value<'a>> {
    let plain = None
        .or_else(|| value.as_int().ok().map(Value::Int))
        .or_else(|| value.read_lock::<ImmutableString>().map(|text| Value::Text(arena.alloc_str(&text))))
        .or_else(|| value.as_unit().ok().map(|()| Value::Null))
        .or_else(|| value.as_bool().ok().map(Value::Bool))
        .or_else(|| value.as_float().ok().map(Value::Float))
        .or_else(|| value.as_char().ok().map(Value::Char))
        .or_else(|| value.read_lock::<Record>().map(|row| rehome(row.0.view(arena), arena, row_names)))
        .or_else(|| value.read_lock::<Decimal>().map(|number| Value::Decimal(*number)))
        .or_else(|| value.read_lock::<Date>().map(|date| Value::Date(*date)))
        .or_else(|| value.read_lock::<DateTime>().map(|time| Value::DateTime(*time)))
        .or_else(|| value.read_lock::<Blob>().map(|bytes| Value::Blob(arena.alloc_slice_copy(&bytes))));
    if let Some(plain) = plain {
        Ok(plain)
    } else if let Some(items) = value.read_lock::<Array>() {
        Ok(Value::Array(
            arena.alloc_slice_try_fill_iter(items.iter().map(|item| to_value(item, arena, row_names)))?,
        ))
    } else if let Some(entries) = value.read_lock::<Map>() {
        let entries = entries
            .iter()
            .map(|(key, value)| Ok::<_, Error>((&*arena.alloc_str(key), to_value(value, arena, row_names)?)));
        Ok(Value::Map(arena.alloc_slice_try_fill_iter(entries)?))
    } else {
        Err(no_value(if value.is_fnptr() { "a function" } else { "a range" }))
    }
}

pub(super) fn no_value(what: &str) -> Error {
    Error::row(format!("{what} cannot be used as a value here"))
}

/// A constant of Rhai's syntax tree.
pub(crate) fn to_owned(value: &Dynamic) -> Result<Owned> {
    Ok(to_value(value, &Arena::new(), &[])?.into())
}
