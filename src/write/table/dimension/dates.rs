//! A dimension's dates. They are ISO text and are compared as text, as a query on the table would.

use jiff::civil::DateTime;
use rusqlite::types::ValueRef;

use crate::data::{Arena, Value};
use crate::sqlite::stored;
use crate::{Error, Result};

pub(super) const DATE_LENGTH: usize = "2024-03-01".len();
const MIDNIGHT: &[u8] = b" 00:00:00.000000000";

/// When a version is in force. The end is exclusive.
#[derive(Clone, Copy)]
pub(super) struct Period<'a> {
    pub start: &'a [u8],
    pub end: &'a [u8],
}

/// The text of a row's effective date. Midnight is the date alone, so that each instant has one text.
pub(super) fn day_of<'a>(value: Value, arena: &'a Arena) -> Result<&'a str> {
    let time = match value {
        Value::Date(date) => Some(date.into()),
        Value::DateTime(time) => Some(time),
        // A parse would drop an offset in silence.
        Value::Text(text) if !text.contains(['+', '[']) && text.matches('-').count() == 2 => {
            text.parse().ok()
        }
        _ => None,
    };
    let time: DateTime = time.filter(|time| time.year() >= 0).ok_or_else(|| {
        Error::row(format!("its effective date is {}, which is not a date", value.quoted()))
            .remedy("declare the column as a date or datetime, with its format")
    })?;
    let is_midnight = time.time() == jiff::civil::Time::MIN;
    match stored(if is_midnight { Value::Date(time.date()) } else { Value::DateTime(time) }, arena)? {
        Value::Text(text) => Ok(text),
        _ => unreachable!("SQLite holds dates as text"),
    }
}

/// The start of a version, spelt as a row's date is. One with no start has always been in force.
#[inline]
pub(super) fn start(from: ValueRef<'_>) -> &[u8] {
    let text = if let ValueRef::Text(text) = from { text } else { &[] };
    match text.split_at_checked(DATE_LENGTH) {
        Some((date, time)) if MIDNIGHT.starts_with(time) => date,
        _ => text,
    }
}

/// The end of a version, likewise. One with no end is open, and `~` sorts after every date.
#[inline]
pub(super) fn end(to: ValueRef<'_>) -> &[u8] {
    Some(start(to)).filter(|text| !text.is_empty()).unwrap_or(b"~")
}

/// A row's date as a bound for `valid_from`, which may spell midnight out.
pub(super) fn padded<'a>(day: &[u8], arena: &'a Arena) -> ValueRef<'a> {
    let time = if day.len() == DATE_LENGTH { MIDNIGHT } else { &[] };
    ValueRef::Text(arena.alloc_slice_copy(&[day, time].concat()))
}
