//! Null, blank text, and conversions between kinds.

use jiff::civil::DateTime;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::table::not_admitted;
use super::{decimal, equal};
use crate::data::{Kind, Value};
use crate::{Error, Result};

group! {
    /// Null is written `()`. `a ?? b` gives `b` when `a` is null, and `a?.trim()` gives null when `a` is.
    ///
    /// A conversion ignores white space around a text, and rejects the row unless all the rest is valid.
    /// Its `try_` form gives null instead, for null too.
    "Null and conversion", cx;

    /// Whether the value is null.
    /// is_null("") => false
    "is_null" (value: ANY) -> BOOL = value.is_null();
    /// Whether the value is null, or text with nothing but white space.
    /// is_blank("  ") => true
    "is_blank" (value: ANY) -> BOOL = is_blank(value);
    /// Null for a blank value, and otherwise the value.
    /// " ".null_if_blank() ?? "none" => "none"
    "null_if_blank" (text: TEXT | NULL) -> TEXT | NULL = (!is_blank(text)).then_some(text),
        (value: BOOL | NUMBER | CHAR | BLOB | DATE | DATETIME | CONTAINER) -> ANY = value;
    /// Null if the value equals the marker, and otherwise the value.
    /// "N/A".null_if("N/A") => ()
    "null_if" (value: ANY, marker: ANY) -> ANY = (!equal(value, marker)?).then_some(value);
    /// The error itself. `catch` gives text here and a map in stock Rhai, so `error.message` works in both.
    /// "no such code".message() => "no such code"
    "message" (error: TEXT) -> TEXT = error;
    /// The name of the kind, as Rhai spells it.
    /// [type_of(1), type_of(1.5), type_of(""), type_of(())] => ["i64", "f64", "string", "()"]
    "type_of" (value: ANY) -> TEXT = match value.kind() {
        Kind::Null => "()",
        Kind::Int => "i64",
        Kind::Float => "f64",
        Kind::Text => "string",
        other => other.name(),
    };
    /// The text that a CSV file would hold. Null is empty.
    /// 1.5.to_string() => "1.5"
    "to_string" (value: ANY) -> TEXT = cx.text_of(value)?;
    /// The value as a script would write it.
    /// to_debug(()) => "()"
    "to_debug" (value: ANY) -> TEXT = cx.display(value.literal())?;
    /// An int. A number loses its fraction, a bool gives 1 or 0, and a char gives its code point.
    /// " 007 ".to_int() => 7
    "to_int" (value: CHAR) -> INT = i64::from(u32::from(value)),
        (value: BOOL | NUMBER | TEXT) -> INT = strict(value, "int", to_int(value))?;
    /// An int, or null.
    /// "12abc".try_to_int() => ()
    "try_to_int" (value: NULL | BOOL | NUMBER | TEXT) -> INT | NULL = to_int(value);
    /// A float. Text must spell a finite number.
    /// "1e3".to_float() => 1000.0
    "to_float" (value: NUMBER | TEXT) -> FLOAT = strict(value, "float", to_float(value))?;
    /// A float, or null.
    /// "NaN".try_to_float() => ()
    "try_to_float" (value: NULL | NUMBER | TEXT) -> FLOAT | NULL = to_float(value);
    /// A decimal with every digit of the value.
    /// "1.50".to_decimal() => 1.50
    "to_decimal" (value: NUMBER | TEXT) -> DECIMAL = strict(value, "decimal", to_decimal(value))?;
    /// A decimal, or null.
    /// "".try_to_decimal() => ()
    "try_to_decimal" (value: NULL | NUMBER | TEXT) -> DECIMAL | NULL = to_decimal(value);
    /// A bool from true, yes, on, t, y or 1, or from false, no, off, f, n or 0, in any case.
    /// "Y".to_bool() => true
    "to_bool" (value: BOOL | INT | TEXT) -> BOOL = strict(value, "bool", to_bool(value))?;
    /// A bool, or null.
    /// "maybe".try_to_bool() => ()
    "try_to_bool" (value: NULL | BOOL | INT | TEXT) -> BOOL | NULL = to_bool(value);
    /// Reads an int, in a base from 2 to 36 if one is given.
    /// parse_int("ff", 16) => 255
    "parse_int" (text: TEXT) -> INT = strict(Value::Text(text), "int", to_int(Value::Text(text)))?,
        (text: TEXT, base: INT) -> INT = parse_in_base(text, base)?;
    /// The same as `to_float`.
    /// parse_float("2.5") => 2.5
    "parse_float" (text: TEXT) -> FLOAT = strict(Value::Text(text), "float", to_float(Value::Text(text)))?;
    /// The same as `to_decimal`.
    /// parse_decimal("2.50") => 2.50
    "parse_decimal" (text: TEXT) -> DECIMAL =
        strict(Value::Text(text), "decimal", decimal::parse(text.trim()))?;
    /// The digits in base 16, or two for each byte.
    /// 255.to_hex() => "ff"
    "to_hex" (number: INT) -> TEXT = cx.display(format_args!("{number:x}"))?,
        (blob: BLOB) -> TEXT = cx.text_of(Value::Blob(blob))?;
    /// The digits in base 8.
    /// 8.to_octal() => "10"
    "to_octal" (number: INT) -> TEXT = cx.display(format_args!("{number:o}"))?;
    /// The digits in base 2.
    /// 5.to_binary() => "101"
    "to_binary" (number: INT) -> TEXT = cx.display(format_args!("{number:b}"))?;
    /// The bytes of the text in UTF-8.
    /// "é".to_blob().to_hex() => "c3a9"
    "to_blob" (text: TEXT) -> BLOB = text.as_bytes();
}

/// A number as the nearest float.
#[inline]
pub(super) fn float(number: Value) -> f64 {
    match number {
        Value::Float(number) => number,
        Value::Int(number) => number as f64,
        Value::Decimal(number) => decimal::to_float(number),
        _ => not_admitted(),
    }
}

/// A datetime, or the midnight that starts a date.
#[inline(always)]
pub(super) fn moment(value: Value) -> DateTime {
    match value {
        Value::Date(date) => date.into(),
        Value::DateTime(time) => time,
        _ => not_admitted(),
    }
}

fn is_blank(value: Value) -> bool {
    value.is_null() || matches!(value, Value::Text(text) if text.trim_start().is_empty())
}

/// Turns a failed conversion to `kind` into an error.
#[inline]
pub(super) fn strict<T>(value: Value, kind: &str, converted: Option<T>) -> Result<T> {
    converted.ok_or_else(|| {
        Error::row(format!("cannot convert the {} {} to {kind}", value.kind().name(), value.quoted()))
            .remedy(format!("try_to_{kind}() gives null for such a value"))
    })
}

fn to_int(value: Value) -> Option<i64> {
    match value {
        Value::Bool(flag) => Some(flag.into()),
        Value::Int(number) => Some(number),
        Value::Float(number) => number.to_i64(),
        Value::Decimal(number) => number.to_i64(),
        Value::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

fn parse_in_base(text: &str, base: i64) -> Result<i64> {
    if !(2..=36).contains(&base) {
        return Err(Error::row(format!("there is no base {base}")).remedy("give a base from 2 to 36"));
    }
    i64::from_str_radix(text.trim(), base as u32).map_err(|cause| {
        Error::row(format!("cannot read {} as an int in base {base}: {cause}", Value::Text(text).quoted()))
    })
}

fn to_float(value: Value) -> Option<f64> {
    match value {
        Value::Null => None,
        Value::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        number => Some(float(number)),
    }
}

fn to_decimal(value: Value) -> Option<Decimal> {
    match value {
        Value::Null => None,
        Value::Text(text) => decimal::parse(text.trim()),
        number => decimal::of(number).ok(),
    }
}

fn to_bool(value: Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(flag),
        Value::Int(number @ 0..=1) => Some(number == 1),
        Value::Text(text) => crate::data::spelt_bool(text.trim()),
        _ => None,
    }
}
