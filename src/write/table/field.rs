//! A column of a table: the form that a value takes in it, and when two of its values are equal.
//!
//! Values are converted here and not left to SQLite, so that a loss can be refused, and so that a row
//! can be compared with what the table holds without writing it.

use std::hash::Hasher;
use std::ops::Range;

use rusqlite::types::ValueRef;

use crate::data::{Arena, RowBuffer, Value};
use crate::sqlite::{Affinity, stored};
use crate::{Error, Result};

/// A value as its column would hold it. `None` is a column that the row did not assign.
pub(super) type Cell<'a> = Option<ValueRef<'a>>;

#[derive(Debug, Clone)]
pub(super) struct Field {
    pub name: String,
    pub affinity: Affinity,
    pub collation: Collation,
    pub required: bool,
    pub has_default: bool,
    pub generated: bool,
    /// The column of the output that fills it.
    pub output: Option<usize>,
    /// Whether the output is known to hold text, so that a numeric column is a request to convert it.
    pub expects_text: bool,
}

impl Field {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    #[inline(always)]
    pub fn cell<'a>(&self, rows: &'a RowBuffer, row: usize, arena: &'a Arena) -> Result<Cell<'a>> {
        let Some(output) = self.output else { return Ok(None) };
        Ok(Some(match (rows.get(row, output), self.affinity) {
            (Value::Int(number), Affinity::Integer) => ValueRef::Integer(number),
            (Value::Text(text), Affinity::Text) => text.into(),
            (Value::Unassigned, _) => return Ok(None),
            (value, _) => self.convert(value, arena)?,
        }))
    }

    pub fn convert<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Result<ValueRef<'a>> {
        self.form(value, arena).map_err(|error| error.during(format_args!("column `{}`", self.name)))
    }

    #[inline]
    fn form<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Result<ValueRef<'a>> {
        let text_of = |value: Value| bumpalo::format!(in arena, "{}", value).into_bump_str().into();
        if let (Value::Decimal(_), Affinity::Text) = (value, self.affinity) {
            return Ok(text_of(value));
        }
        Ok(match (stored(value, arena)?, self.affinity) {
            (number @ (Value::Int(_) | Value::Float(_)), Affinity::Text) => text_of(number),
            (Value::Int(number), _) => self.whole(number).ok_or_else(|| too_long(value))?,
            (Value::Float(number), _) => ValueRef::Real(number),
            (Value::Text(text), Affinity::Text | Affinity::None) => text.into(),
            (Value::Text(text), _) => self.number_in(text)?.unwrap_or(text.into()),
            (Value::Blob(bytes), _) => ValueRef::Blob(bytes),
            _ => ValueRef::Null,
        })
    }

    /// A whole number, unless the column would round it.
    fn whole(&self, number: i64) -> Option<ValueRef<'static>> {
        match self.affinity {
            Affinity::Real => (exact(number as f64) == Some(number)).then_some(ValueRef::Real(number as f64)),
            _ => Some(ValueRef::Integer(number)),
        }
    }

    /// The number that a numeric column makes of `text`, if it makes one.
    fn number_in(&self, text: &str) -> Result<Option<ValueRef<'static>>> {
        const FLOAT_DIGITS: usize = 17;
        let written = text.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
        if !written.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E')) {
            return Ok(None);
        }
        let (number, kept) = if let Ok(whole) = written.parse() {
            (Value::Int(whole), self.whole(whole))
        } else if let Ok(float) = written.parse::<f64>() {
            let mantissa = written.split(['e', 'E']).next().unwrap_or_default();
            let digits =
                mantissa.trim_matches(['+', '-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
            let fits = digits <= FLOAT_DIGITS
                && written.contains(['.', 'e', 'E'])
                && (float.is_normal() || digits == 0);
            (Value::Float(float), fits.then_some(ValueRef::Real(float)))
        } else {
            return Ok(None);
        };
        if !self.expects_text && number.to_string() != text {
            let text = Value::Text(text).quoted();
            return Err(Error::row(format!("it is numeric, and would turn the text {text} into {number}"))
                .remedy("convert the value in the script, or give the table a TEXT column"));
        }
        kept.map(Some).ok_or_else(|| too_long(Value::Text(text)))
    }

    /// Whether two keys are equal to SQLite.
    #[inline]
    pub fn matches(&self, one: ValueRef, other: ValueRef) -> bool {
        match (one, other, self.collation) {
            (ValueRef::Text(one), ValueRef::Text(other), Collation::NoCase | Collation::RTrim) => {
                self.collation.fold(one).eq(self.collation.fold(other))
            }
            _ => same(one, other),
        }
    }

    /// Keys that match give equal hashes.
    #[inline]
    pub fn hash(&self, key: ValueRef, hasher: &mut impl Hasher) {
        match key {
            ValueRef::Null => {}
            ValueRef::Integer(number) => hasher.write_i64(number),
            ValueRef::Real(number) => hasher.write_i64(exact(number).unwrap_or(number.to_bits() as i64)),
            ValueRef::Text(text) if self.collation != Collation::Binary => {
                self.collation.fold(text).for_each(|byte| hasher.write_u8(byte));
            }
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => hasher.write(bytes),
        }
    }
}

#[cold]
fn too_long(value: Value) -> Error {
    Error::row(format!("its numbers cannot keep all the digits of {}", value.quoted()))
        .remedy("round the value, or give the table a TEXT column")
}

/// The int that equals a float, if one does.
fn exact(number: f64) -> Option<i64> {
    let whole = number as i64;
    (whole as f64 == number && whole != i64::MAX).then_some(whole)
}

/// Whether writing one value over the other changes nothing. Null equals null, and case matters.
#[inline]
fn same(one: ValueRef, other: ValueRef) -> bool {
    match (one, other) {
        (ValueRef::Integer(whole), ValueRef::Real(float))
        | (ValueRef::Real(float), ValueRef::Integer(whole)) => exact(float) == Some(whole),
        _ => one == other,
    }
}

/// Whether the assigned cells of any of these fields differ from what a row holds.
#[inline]
pub(super) fn differs(held: &[ValueRef], cells: &[Cell], mut fields: Range<usize>) -> bool {
    fields.any(|field| cells[field].is_some_and(|value| !same(value, held[field])))
}

/// Gives a row the assigned cells of these fields, and says whether that changed it.
#[inline]
pub(super) fn assign<'a>(held: &mut [ValueRef<'a>], cells: &[Cell<'a>], fields: Range<usize>) -> bool {
    let changed = differs(held, cells, fields.clone());
    if changed {
        fields.for_each(|field| held[field] = cells[field].unwrap_or(held[field]));
    }
    changed
}

/// How a column compares text. SQLite refuses to search by any other than these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Collation {
    Binary,
    NoCase,
    RTrim,
}

impl Collation {
    pub fn named(name: &str) -> Self {
        let known = [Self::NoCase, Self::RTrim];
        known.into_iter().find(|known| known.name().eq_ignore_ascii_case(name)).unwrap_or(Self::Binary)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Binary => "BINARY",
            Self::NoCase => "NOCASE",
            Self::RTrim => "RTRIM",
        }
    }

    /// Bytes that are equal for texts that compare equal.
    fn fold(self, text: &[u8]) -> impl Iterator<Item = u8> {
        let spaces = text.iter().rev().take_while(|&&byte| self == Self::RTrim && byte == b' ').count();
        // After a NUL, NOCASE compares nothing but the length.
        let mut ended = false;
        text[..text.len() - spaces].iter().map(move |&byte| {
            ended |= byte == 0;
            match self {
                Self::NoCase if ended => 0,
                Self::NoCase => byte.to_ascii_lowercase(),
                _ => byte,
            }
        })
    }
}
