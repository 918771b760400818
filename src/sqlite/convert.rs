//! Values, types and names in SQLite's form.

use std::io::Write;

use rusqlite::Statement;
use rusqlite::types::ValueRef;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::data::{Arena, Column, Kinds, Value};
use crate::{Error, Result};

/// How a column converts what is stored in it or compared with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Affinity {
    Integer,
    Text,
    None,
    Real,
    Numeric,
}

impl Affinity {
    /// SQLite's rules, in its order: `FLOATING POINT` is an integer type, and `STRING` a numeric one.
    pub fn of(declared: &str) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        if has(&["INT"]) {
            Self::Integer
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has(&["BLOB"]) || declared.is_empty() {
            Self::None
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }
}

/// The columns of a query, with the kinds that their declared types suggest.
pub(crate) fn columns(statement: &Statement) -> Vec<Column> {
    let describe = |column: rusqlite::Column| {
        let declared = column.decl_type().unwrap_or_default().to_ascii_uppercase();
        let likely = match Affinity::of(&declared) {
            Affinity::Integer => Kinds::INT,
            Affinity::Text => Kinds::TEXT,
            Affinity::Real => Kinds::FLOAT,
            Affinity::Numeric if declared.starts_with("NUM") || declared.starts_with("DEC") => {
                Kinds::INT | Kinds::FLOAT
            }
            // DATE, STRING and the like are numeric to SQLite, and mostly hold text.
            Affinity::Numeric => Kinds::INT | Kinds::FLOAT | Kinds::TEXT,
            Affinity::None => Kinds::SQL,
        };
        Column { name: column.name().into(), kinds: Kinds::SQL, likely: likely | Kinds::NULL }
    };
    statement.columns().map(describe).collect()
}

/// Room for the text of a date, a datetime or a char.
type Scratch = [u8; 40];

/// The value as one of `Kinds::SQL`.
#[inline]
fn form<'a>(value: Value<'a>, scratch: &'a mut Scratch) -> Result<Value<'a>> {
    Ok(match value {
        Value::Float(number) if number.is_nan() => {
            return Err(Error::row("SQLite has no NaN, and would make it NULL"));
        }
        Value::Null | Value::Int(_) | Value::Float(_) | Value::Text(_) | Value::Blob(_) => value,
        Value::Unassigned => Value::Null,
        Value::Bool(flag) => Value::Int(flag.into()),
        Value::Decimal(decimal) => number(decimal)?,
        Value::Date(date) if date.year() >= 0 => {
            let (year, month, day) = (date.year(), i16::from(date.month()), i16::from(date.day()));
            let digits = [year / 1000, year / 100, year / 10, year, 0, month / 10, month, 0, day / 10, day];
            scratch[..10].copy_from_slice(&digits.map(|digit| b'0' + (digit % 10) as u8));
            (scratch[4], scratch[7]) = (b'-', b'-');
            Value::Text(str::from_utf8(&scratch[..10]).expect("digits are UTF-8"))
        }
        Value::Char(_) | Value::Date(_) | Value::DateTime(_) => {
            let mut free = &mut scratch[..];
            write!(free, "{value}").expect("the longest datetime fits");
            let length = size_of::<Scratch>() - free.len();
            Value::Text(str::from_utf8(&scratch[..length]).expect("formatting gives UTF-8"))
        }
        Value::Array(_) | Value::Map(_) | Value::Row(_) => return Err(value.not_single()),
    })
}

/// A decimal is a float to SQL even when it is whole, so that `? / 2` does not round.
fn number(decimal: Decimal) -> Result<Value<'static>> {
    if decimal.mantissa().abs() < 10_i128.pow(15) && decimal.scale() <= 18 {
        // Both operands are exact, so the quotient is the nearest float.
        return Ok(Value::Float(decimal.mantissa() as i64 as f64 / 10_i64.pow(decimal.scale()) as f64));
    }
    let text = decimal.normalize().to_string();
    let whole = decimal.to_i64().filter(|_| decimal.is_integer());
    match (whole, text.parse::<f64>()) {
        (Some(whole), _) if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => Ok(Value::Int(whole)),
        (_, Ok(float)) if float.to_string() == text => Ok(Value::Float(float)),
        _ => Err(Error::row(format!("the decimal {decimal} has more digits than an SQLite number keeps"))
            .remedy("round it, or keep it as text")),
    }
}

/// The value as SQLite receives it: null, an int, a float, text or a blob.
#[inline]
pub(crate) fn stored<'a>(value: Value<'a>, arena: &'a Arena) -> Result<Value<'a>> {
    match value {
        Value::Null | Value::Int(_) | Value::Text(_) | Value::Blob(_) => Ok(value),
        _ => form(value, arena.alloc([0; _])),
    }
}

/// Binds a value in its SQLite form; `index` counts from 1. A decimal that would lose digits is a row error.
#[inline]
pub(crate) fn bind(statement: &mut Statement, index: usize, value: Value) -> Result<()> {
    let mut scratch = [0; _];
    let bound = match form(value, &mut scratch)? {
        Value::Int(number) => ValueRef::Integer(number),
        Value::Float(number) => ValueRef::Real(number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
        _ => ValueRef::Null,
    };
    statement.raw_bind_parameter(index, bound).map_err(|cause| Error::row(cause.to_string()))
}

/// A value of a result row. Text that is not UTF-8 is a row error.
#[inline]
pub(crate) fn value<'r>(row: &'r rusqlite::Row, column: usize) -> Result<Value<'r>> {
    Ok(match row.get_ref(column).map_err(|cause| Error::failure(cause.to_string()))? {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::Float(number),
        ValueRef::Blob(bytes) => Value::Blob(bytes),
        ValueRef::Text(bytes) => {
            Value::Text(str::from_utf8(bytes).map_err(|_| not_text(row, column, bytes))?)
        }
    })
}

#[cold]
fn not_text(row: &rusqlite::Row, column: usize, bytes: &[u8]) -> Error {
    let name = row.as_ref().column_name(column).unwrap_or_default();
    let shown = Value::Text(&String::from_utf8_lossy(bytes)).quoted();
    Error::row(format!("column `{name}` holds text that is not UTF-8: {shown}"))
        .remedy(format!("select CAST({} AS BLOB) to get its bytes", quote(name)))
}

/// The declared type for a new column whose values have these kinds; empty if they are mixed.
pub(crate) fn column_type(kinds: Kinds) -> &'static str {
    let types = [
        (Kinds::NONE, ""),
        (Kinds::INT | Kinds::BOOL, "INTEGER"),
        (Kinds::FLOAT, "REAL"),
        (Kinds::NUMBER, "NUMERIC"),
        (Kinds::TEXT | Kinds::CHAR | Kinds::DATE | Kinds::DATETIME, "TEXT"),
        (Kinds::BLOB, "BLOB"),
    ];
    types.iter().find(|(held, _)| kinds.within(*held | Kinds::NULL)).map_or("", |(_, name)| name)
}

/// A name as an SQL identifier.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
