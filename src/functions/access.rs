//! Reading and replacing the parts of a value: `x[key]`, `x.name`, and their kin.

use super::{Context, all, equal, named, select, text};
use crate::data::{Kinds, Row, Value};
use crate::{Error, Result};

group! {
    /// Positions count from 0, and negative ones from the end. Text counts characters, not bytes. A row is
    /// what a lookup of several columns gives, or `src` or `dst` as a whole.
    "Parts of a value", cx;

    /// The item, character, byte or bit at a position. Outside the value, it rejects the row.
    /// ["a", "b"][-1] => "b"
    "[]" (array: ARRAY, at: INT) -> ANY = array[position(Value::Array(array), at, array.len())?],
        (text: TEXT, at: INT) -> CHAR = text::char_at(text, at).ok_or_else(|| outside_text(text, at))?,
        (blob: BLOB, at: INT) -> INT = i64::from(blob[position(Value::Blob(blob), at, blob.len())?]),
        (bits: INT, at: INT) -> BOOL = bits >> position(Value::Int(bits), at, 64)? & 1 == 1,
        (row: ROW, at: INT) -> ANY = row.values[position(Value::Row(row), at, row.values.len())?];
    /// A field, also written `x.name`. A map gives null for a key that it lacks; a row gives an error.
    /// #{ a: 1 }["b"] => ()
    "[]" (map: MAP, key: TEXT) -> ANY = field(map, key),
        (row: ROW, name: TEXT) -> ANY = row.get(name).ok_or_else(|| unknown_column(row, name))?,
        (nothing: NULL, key: ANY) -> NONE = part_of_null(key)?;
    /// On any other value, `x.name` calls `name(x)`.
    /// "abc".len => 3
    "[]" (value: BOOL | NUMBER | CHAR | TEXT | BLOB | DATE | DATETIME | ARRAY, name: TEXT) -> ANY =
        property(cx, value, name)?;
    /// Replaces a part. A row becomes a map.
    /// { let a = [1, 2]; a[0] = 5; a } => [5, 2]
    "[]=" (array: ARRAY, at: INT, item: ANY) -> ARRAY = {
            let copy = cx.arena.alloc_slice_copy(array);
            copy[position(Value::Array(array), at, array.len())?] = item;
            cx.admit_items(array.len() - 1, &[item])?;
            &*copy
        },
        (fields: MAP, key: TEXT, item: ANY) -> MAP = with_entry(cx, fields, key, item)?,
        (row: ROW, key: TEXT, item: ANY) -> MAP = map(cx, entries(Value::Row(row)).chain([(key, item)]))?,
        (row: ROW, at: INT, item: ANY) -> MAP = {
            let key = &row.names[position(Value::Row(row), at, row.values.len())?];
            map(cx, row.entries().chain([(key.as_str(), item)]))?
        },
        (text: TEXT, at: INT, letter: CHAR) -> TEXT =
            text::set(cx, text, at, letter)?.ok_or_else(|| outside_text(text, at))?;
    /// Like `x[key]`, but gives null for a part that is not there.
    /// ["a"].get(3) => ()
    "get" (array: ARRAY, at: INT) -> ANY = index(at, array.len()).map(|at| array[at]),
        (text: TEXT, at: INT) -> CHAR | NULL = text::char_at(text, at),
        (row: ROW, at: INT) -> ANY = index(at, row.values.len()).map(|at| row.values[at]),
        (fields: MAP | ROW, key: TEXT) -> ANY = field(fields, key);
    /// The number of characters, bytes, items or fields.
    /// "café".len() => 4
    "len" (text: TEXT) -> INT = text::length(text), (value: BLOB | CONTAINER) -> INT = size(value);
    /// Whether the length is 0.
    /// " ".is_empty() => false
    "is_empty" (value: TEXT | BLOB | CONTAINER) -> BOOL = size(value) == 0;
    /// Whether it holds a text, an item (by `==`) or a key. `x in y` is `y.contains(x)`.
    /// 2 in [1, 2.0] => true
    "contains" (text: TEXT, part: TEXT | CHAR) -> BOOL = text::find(text, part).is_some(),
        (array: ARRAY, item: ANY) -> BOOL = find_item(array, item)?.is_some(),
        (blob: BLOB, byte: INT) -> BOOL = u8::try_from(byte).is_ok_and(|byte| blob.contains(&byte)),
        (fields: MAP | ROW, key: TEXT) -> BOOL = field(fields, key).is_some();
    /// The keys of a map, sorted, or the names of a row in column order.
    /// #{ b: 1, a: 2 }.keys() => ["a", "b"]
    "keys" (fields: MAP | ROW) -> ARRAY = cx.array(entries(fields).map(|(key, _)| key))?;
    /// The values, in the order of `keys`.
    /// #{ b: 1, a: 2 }.values() => [2, 1]
    "values" (fields: MAP | ROW) -> ARRAY = cx.array(entries(fields).map(|(_, value)| value))?;
}

/// The fields of a map or row.
pub(super) fn entries(fields: Value<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    let (map, row) = match fields {
        Value::Map(entries) => (entries, None),
        Value::Row(row) => (&[][..], Some(row)),
        _ => super::table::not_admitted(),
    };
    map.iter().copied().chain(row.into_iter().flat_map(Row::entries))
}

pub(super) fn entries_by_key(fields: Value<'_>) -> Vec<(&str, Value<'_>)> {
    let mut entries: Vec<_> = entries(fields).collect();
    entries.sort_by_key(|(key, _)| *key);
    entries
}

/// A map that is within the limits.
pub(super) fn map<'a>(
    cx: &'a Context,
    entries: impl Iterator<Item = (&'a str, Value<'a>)>,
) -> Result<Value<'a>> {
    let map = Value::map(entries, &cx.arena);
    cx.admit_items(0, cx.array(self::entries(map).map(|(_, value)| value))?)?;
    Ok(map)
}

fn field<'a>(fields: Value<'a>, key: &str) -> Option<Value<'a>> {
    match fields {
        Value::Map(entries) => {
            entries.binary_search_by_key(&key, |entry| entry.0).ok().map(|at| entries[at].1)
        }
        Value::Row(row) => row.get(key),
        _ => super::table::not_admitted(),
    }
}

fn size(value: Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Blob(bytes) => bytes.len(),
        Value::Array(items) => items.len(),
        Value::Map(entries) => entries.len(),
        Value::Row(row) => row.values.len(),
        _ => super::table::not_admitted(),
    }
}

pub(super) fn find_item(array: &[Value], wanted: Value) -> Result<Option<usize>> {
    for (at, item) in array.iter().enumerate() {
        if equal(wanted, *item)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// The place of `at` among `len` items, if there is one.
#[inline]
pub(crate) fn index(at: i64, len: usize) -> Option<usize> {
    usize::try_from(if at < 0 { at + len as i64 } else { at }).ok().filter(|at| *at < len)
}

/// Where a stretch that begins at `at` starts among `len` items: the nearest end, if it is outside.
#[inline]
pub(crate) fn start(at: i64, len: usize) -> usize {
    (if at < 0 { at + len as i64 } else { at }).clamp(0, len as i64) as usize
}

#[inline]
pub(super) fn position(value: Value, at: i64, len: usize) -> Result<usize> {
    index(at, len).ok_or_else(|| outside(value, at, len))
}

#[cold]
fn outside(value: Value, at: i64, len: usize) -> Error {
    let (kind, value) = (value.kind().name(), value.quoted());
    Error::row(format!("index {at} is out of range for the {kind} {value}, whose length is {len}"))
        .remedy(format!("positions count from 0; get({at}) gives null where there is nothing"))
}

fn outside_text(text: &str, at: i64) -> Error {
    outside(Value::Text(text), at, text::length(text))
}

fn unknown_column(row: &Row, name: &str) -> Error {
    Error::row(format!("the row has no column `{name}`")).suggest(name, row.names.iter())
}

fn part_of_null(key: Value) -> Result<Value> {
    Err(Error::row(format!("cannot read {} of null", key.quoted())).remedy(
        "a lookup that finds no row gives null: write `x?.name` or `x?[0]`, and add a default with `??`",
    ))
}

fn property<'a>(cx: &'a Context, value: Value<'a>, name: &str) -> Result<Value<'a>> {
    if let Some(builtin) = select(named(name), &[value]) {
        // Compiled code assumes that a field is not the array itself, which it may go on to change in place.
        return builtin.call(cx, &[value]).map(|part| match part {
            Value::Array(items) => Value::Array(cx.arena.alloc_slice_copy(items)),
            other => other,
        });
    }
    let kind = value.kind();
    let known = all().filter(|builtin| matches!(builtin.params, [(_, kinds)] if kinds.has(kind)));
    let error = Error::row(format!("the {} {} has no field `{name}`", kind.name(), value.quoted()))
        .suggest(name, known.map(|builtin| builtin.name));
    Err(if Kinds::SQL.has(kind) {
        error.remedy("a lookup of one column gives the value itself")
    } else {
        error
    })
}

fn with_entry<'a>(cx: &'a Context, map: Value<'a>, key: &'a str, item: Value<'a>) -> Result<Value<'a>> {
    let Value::Map(old) = map else { super::table::not_admitted() };
    let (before, after) =
        (old.partition_point(|(known, _)| *known < key), old.partition_point(|(known, _)| *known <= key));
    let kept = old.len() - (after - before);
    cx.admit_items(kept, &[item])?;
    let mut entries = old[..before].iter().copied().chain([(key, item)]).chain(old[after..].iter().copied());
    Ok(Value::Map(cx.arena.alloc_slice_fill_with(kept + 1, |_| entries.next().unwrap_or((key, item)))))
}
