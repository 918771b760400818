//! The operators that calculate and join.

use rust_decimal::Decimal;

use super::decimal::Short;
use super::table::IntoValue;
use super::{Context, access, decimal};
use crate::data::Value;
use crate::{Error, Result};

group! {
    /// Two ints give an int. A decimal with any number gives a decimal, and a float is then taken by its
    /// shortest text, so `price * 0.1` is exact. Other pairs give a float, which follows IEEE 754. For
    /// ints and decimals, overflow and division by zero reject the row.
    ///
    /// A decimal holds 28 digits. A quotient is rounded to fit. So is a sum or product that keeps at least
    /// ten places and ten digits, as `total / 3 * 1.19` does; any other that does not fit rejects the row.
    "Arithmetic", cx;

    /// Adds numbers.
    /// to_decimal("1.10") + 0.2 => 1.30
    "+" (a: INT, b: INT) -> INT = ints(a, "+", b, i64::checked_add)?,
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = a + b,
        (a: INT, b: FLOAT) -> FLOAT = a as f64 + b,
        (a: DECIMAL, b: NUMBER) -> DECIMAL = add(a.into_value(), b)?,
        (a: NUMBER, b: DECIMAL) -> DECIMAL = add(a, b.into_value())?;
    /// Joins text and chars, or two arrays, blobs or maps. Of two maps with the same key, the right one wins.
    /// "ab" + 'c' => "abc"
    "+" (a: TEXT, b: CHAR) -> TEXT = cx.concat(&[a, b.encode_utf8(&mut [0; 4])])?,
        (a: TEXT | CHAR, b: TEXT | CHAR) -> TEXT = cx.concat(&[a, b])?,
        (a: BLOB, b: BLOB) -> BLOB = {
            cx.admit_text(a.len() + b.len())?;
            &*cx.arena.alloc_slice_copy(&[a, b].concat())
        },
        (a: ARRAY, b: ARRAY) -> ARRAY = join_arrays(cx, a, b)?,
        (a: MAP | ROW, b: MAP | ROW) -> MAP = access::map(cx, access::entries(a).chain(access::entries(b)))?;
    /// Subtracts.
    /// 5 - 7 => -2
    "-" (a: INT, b: INT) -> INT = ints(a, "-", b, i64::checked_sub)?,
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = a - b,
        (a: INT, b: FLOAT) -> FLOAT = a as f64 - b,
        (a: DECIMAL, b: NUMBER) -> DECIMAL = subtract(a.into_value(), b)?,
        (a: NUMBER, b: DECIMAL) -> DECIMAL = subtract(a, b.into_value())?;
    /// Multiplies.
    /// to_decimal("19.99") * 3 => 59.97
    "*" (a: INT, b: INT) -> INT = ints(a, "*", b, i64::checked_mul)?,
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = a * b,
        (a: INT, b: FLOAT) -> FLOAT = a as f64 * b,
        (a: DECIMAL, b: NUMBER) -> DECIMAL = multiply(a.into_value(), b)?,
        (a: NUMBER, b: DECIMAL) -> DECIMAL = multiply(a, b.into_value())?;
    /// Divides. Two ints drop the remainder.
    /// [7 / 2, 7 / 2.0] => [3, 3.5]
    "/" (a: INT, b: INT) -> INT = ints(a, "/", b, i64::checked_div)?,
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = a / b,
        (a: INT, b: FLOAT) -> FLOAT = a as f64 / b,
        (a: DECIMAL, b: NUMBER) -> DECIMAL = decimals(a.into_value(), "/", b, Decimal::checked_div)?,
        (a: NUMBER, b: DECIMAL) -> DECIMAL = decimals(a, "/", b.into_value(), Decimal::checked_div)?;
    /// The remainder, with the sign of `a`.
    /// -7 % 3 => -1
    "%" (a: INT, b: INT) -> INT = ints(a, "%", b, i64::checked_rem)?,
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = a % b,
        (a: INT, b: FLOAT) -> FLOAT = a as f64 % b,
        (a: DECIMAL, b: NUMBER) -> DECIMAL = decimals(a.into_value(), "%", b, Decimal::checked_rem)?,
        (a: NUMBER, b: DECIMAL) -> DECIMAL = decimals(a, "%", b.into_value(), Decimal::checked_rem)?;
    /// Raises to a power.
    /// 2 ** 10 => 1024
    "**" (a: INT, b: INT) -> INT = ints(a, "**", b, |a, b| a.checked_pow(b.try_into().ok()?))?,
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = a.powf(b),
        (a: INT, b: FLOAT) -> FLOAT = (a as f64).powf(b),
        (a: DECIMAL, b: NUMBER) -> DECIMAL = decimals(a.into_value(), "**", b, decimal::power)?,
        (a: NUMBER, b: DECIMAL) -> DECIMAL = decimals(a, "**", b.into_value(), decimal::power)?;
    /// Changes the sign.
    /// -(2 - 5) => 3
    "-" (a: INT) -> INT = ints(0, "-", a, i64::checked_sub)?,
        (a: FLOAT) -> FLOAT = -a,
        (a: DECIMAL) -> DECIMAL = -a;
    /// The number itself.
    /// +(2 - 5) => -3
    "+" (a: INT) -> INT = a, (a: FLOAT) -> FLOAT = a, (a: DECIMAL) -> DECIMAL = a;
    /// Not.
    /// !true => false
    "!" (a: BOOL) -> BOOL = !a;
    /// And, bit by bit. Unlike `&&`, it evaluates both sides.
    /// 6 & 3 => 2
    "&" (a: INT, b: INT) -> INT = a & b, (a: BOOL, b: BOOL) -> BOOL = a & b;
    /// Or, bit by bit.
    /// 6 | 3 => 7
    "|" (a: INT, b: INT) -> INT = a | b, (a: BOOL, b: BOOL) -> BOOL = a | b;
    /// Exclusive or, bit by bit.
    /// 6 ^ 3 => 5
    "^" (a: INT, b: INT) -> INT = a ^ b, (a: BOOL, b: BOOL) -> BOOL = a ^ b;
    /// Shifts the bits left.
    /// 1 << 4 => 16
    "<<" (a: INT, b: INT) -> INT = shift_left(a, b);
    /// Shifts the bits right, keeping the sign.
    /// -16 >> 2 => -4
    ">>" (a: INT, b: INT) -> INT = shift_left(a, b.saturating_neg());
}

#[inline]
pub(super) fn ints(a: i64, symbol: &str, b: i64, operate: impl Fn(i64, i64) -> Option<i64>) -> Result<i64> {
    operate(a, b).ok_or_else(|| match (symbol, b) {
        ("/" | "%", 0) => division_by_zero(Value::Int(a), symbol),
        ("**", ..0) => Error::row(format!("an int cannot have a negative power: {a} ** {b}"))
            .remedy("convert it with to_float() or to_decimal()"),
        _ => Error::row(format!("integer overflow: {a} {symbol} {b}"))
            .remedy("convert with to_decimal(), which holds 28 digits"),
    })
}

#[inline(always)]
fn add(a: Value, b: Value) -> Result<Decimal> {
    Ok(match short(a, b, Short::add) {
        Some(sum) => sum,
        None => decimals(a, "+", b, decimal::add)?,
    })
}

#[inline(always)]
fn subtract(a: Value, b: Value) -> Result<Decimal> {
    Ok(match short(a, b, Short::subtract) {
        Some(difference) => difference,
        None => decimals(a, "-", b, decimal::subtract)?,
    })
}

#[inline(always)]
fn multiply(a: Value, b: Value) -> Result<Decimal> {
    Ok(match short(a, b, Short::multiply) {
        Some(product) => product,
        None => decimals(a, "*", b, decimal::multiply)?,
    })
}

/// Callers unwrap the general result themselves. If they passed it on, this one too would go through memory.
#[inline(always)]
fn short(a: Value, b: Value, operate: impl Fn(Short, Short) -> Option<Short>) -> Option<Decimal> {
    operate(Short::of(a)?, Short::of(b)?).map(Short::decimal)
}

fn decimals(
    a: Value,
    symbol: &str,
    b: Value,
    operate: fn(Decimal, Decimal) -> Option<Decimal>,
) -> Result<Decimal> {
    let (a, b) = (decimal::of(a)?, decimal::of(b)?);
    operate(a, b).ok_or_else(|| match symbol {
        "/" | "%" if b.is_zero() => division_by_zero(Value::Decimal(a), symbol),
        _ => Error::row(format!("decimal overflow: {a} {symbol} {b} has no result within 28 digits"))
            .remedy("round the operands first, or work in floats with to_float()"),
    })
}

fn division_by_zero(dividend: Value, symbol: &str) -> Error {
    Error::row(format!("division by zero: {dividend} {symbol} 0")).remedy("test the divisor with `if` first")
}

/// A negative count shifts right.
fn shift_left(bits: i64, count: i64) -> i64 {
    let distance = count.unsigned_abs().min(64) as u32;
    if count < 0 { bits.unbounded_shr(distance) } else { bits.unbounded_shl(distance) }
}

fn join_arrays<'a>(cx: &'a Context, a: &[Value<'a>], b: &[Value<'a>]) -> Result<&'a [Value<'a>]> {
    let joined = cx.array(a.iter().chain(b).copied())?;
    cx.admit_items(0, joined)?;
    Ok(joined)
}
