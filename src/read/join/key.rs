//! Join keys as bytes that compare as their values do: null first, then numbers, text and blobs, as in SQLite.

use crate::data::{Kinds, Value};

#[repr(u8)]
enum Class {
    Null = 1,
    MinusInfinity,
    Negative,
    NotNegative,
    Infinity,
    Text,
    Blob,
    Bool,
    Moment,
}

/// Every kind that a value of one of `kinds` can equal.
pub(super) fn comparable(kinds: Kinds) -> Kinds {
    let families = [Kinds::NUMBER, Kinds::DATE | Kinds::DATETIME];
    families.into_iter().filter(|family| family.overlaps(kinds)).fold(kinds.without(Kinds::NULL), Kinds::or)
}

/// Appends one part of a key. False if it can match nothing.
pub(super) fn put(value: Value, out: &mut Vec<u8>) -> bool {
    match value {
        Value::Int(number) => put_number(number < 0, number.unsigned_abs(), "", out),
        Value::Decimal(number) => put_written(&number.to_string(), out),
        Value::Float(f64::INFINITY) => out.push(Class::Infinity as u8),
        Value::Float(f64::NEG_INFINITY) => out.push(Class::MinusInfinity as u8),
        // A whole float is exact, to equal the right int; a fraction is its shortest text, as in scripts.
        Value::Float(number) if number.fract() == 0.0 => put_written(&format!("{number:.0}"), out),
        Value::Float(number) if !number.is_nan() => put_written(&number.to_string(), out),
        Value::Text(text) => put_bytes(Class::Text, text.as_bytes(), out),
        Value::Blob(bytes) => put_bytes(Class::Blob, bytes, out),
        Value::Bool(flag) => out.extend([Class::Bool as u8, flag.into()]),
        Value::Date(date) => return put(Value::DateTime(date.into()), out),
        Value::DateTime(time) => {
            out.push(Class::Moment as u8);
            out.extend(time.duration_since(jiff::civil::DateTime::MIN).as_nanos().to_be_bytes());
        }
        _ => {
            out.push(Class::Null as u8);
            return false;
        }
    }
    true
}

/// Ends in two zeros, and follows each zero of its own with a one, so that a prefix sorts first.
fn put_bytes(class: Class, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(class as u8);
    for part in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(part);
        out.extend(part.ends_with(&[0]).then_some(1));
    }
    out.extend([0, 0]);
}

/// A number that is written without an exponent.
fn put_written(text: &str, out: &mut Vec<u8>) {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (negative, fraction) = (unsigned.len() < text.len(), fraction.trim_end_matches('0'));
    match whole.parse() {
        Ok(whole) if whole < u64::MAX => put_number(negative, whole, fraction, out),
        // Such numbers sort by their length, then by their digits.
        _ => put_number(negative, u64::MAX, &format!("{:03}{whole}{fraction}", whole.len()), out),
    }
}

/// `digits` order the numbers that have the same whole part.
#[inline]
fn put_number(negative: bool, whole: u64, digits: &str, out: &mut Vec<u8>) {
    let negative = negative && (whole > 0 || !digits.is_empty());
    let flip = if negative { u64::MAX } else { 0 };
    out.push(if negative { Class::Negative } else { Class::NotNegative } as u8);
    out.extend_from_slice(&(whole ^ flip).to_be_bytes());
    out.extend(digits.bytes().map(|digit| digit ^ flip as u8));
    out.push(flip as u8);
}
