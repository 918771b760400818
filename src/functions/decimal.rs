//! Decimal arithmetic that says so when digits do not fit, where `rust_decimal` would drop them.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::data::Value;
use crate::{Error, Result};

/// A result too long to be exact, such as a third of a price, is rounded only if it keeps this
/// many decimal places and this many significant digits.
const KEPT_DIGITS: u32 = 10;

/// A number as a decimal. A float is converted by its shortest text.
#[inline]
pub(super) fn of(number: Value) -> Result<Decimal> {
    match number {
        Value::Decimal(number) => Ok(number),
        Value::Int(number) => Ok(number.into()),
        Value::Float(float) => from_float(float).ok_or_else(|| {
            Error::row(format!("the float {number} does not fit in a decimal of 28 digits"))
                .remedy("work in floats with to_float(); a tiny float can be rounded first")
        }),
        _ => super::table::not_admitted(),
    }
}

#[inline]
pub(super) fn from_float(float: f64) -> Option<Decimal> {
    // No two numbers of up to 15 digits give the same float, so the first that does is the shortest.
    if float.abs() < 1e9 {
        for (scale, power) in (0..).zip([1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6]) {
            let digits = (float * power + 0.5_f64.copysign(float)) as i64;
            if digits as f64 / power == float {
                return Some(Decimal::new(digits, scale));
            }
        }
    }
    parse(zmij::Buffer::new().format(float)).map(|number| number.normalize())
}

/// The nearest float, which `Decimal::to_f64` does not always give.
pub(super) fn to_float(number: Decimal) -> f64 {
    let (digits, scale) = (number.mantissa(), number.scale());
    if digits.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && scale <= 18 {
        return digits as i64 as f64 / 10_i64.pow(scale) as f64;
    }
    number.to_string().parse().unwrap_or(f64::NAN)
}

/// Reads digits with an optional sign, point and exponent, if all of them fit.
pub(super) fn parse(text: &str) -> Option<Decimal> {
    let (base, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let base = Decimal::from_str_exact(base).ok().filter(|_| !base.contains('_'))?;
    let scale = i64::from(base.scale()) - i64::from(exponent.parse::<i32>().ok()?);
    match u32::try_from(scale) {
        Ok(scale) => exact(base.mantissa(), scale),
        Err(_) => exact(shifted(base, scale.unsigned_abs().try_into().ok()?)?, 0),
    }
}

#[inline]
fn exact(digits: i128, scale: u32) -> Option<Decimal> {
    Decimal::try_from_i128_with_scale(digits, scale).ok()
}

/// The digits of `number`, followed by `zeros` zeros.
#[inline]
fn shifted(number: Decimal, zeros: u32) -> Option<i128> {
    if zeros == 0 {
        Some(number.mantissa())
    } else {
        number.mantissa().checked_mul(10_i128.checked_pow(zeros)?)
    }
}

/// Whether a result that needs `places` to be exact has them, or was rounded harmlessly.
fn is_faithful(result: &Decimal, places: u32) -> bool {
    let is_long = result.mantissa().unsigned_abs() >= 10_u128.pow(KEPT_DIGITS - 1);
    result.scale() >= places || (result.scale() >= KEPT_DIGITS && is_long)
}

#[inline]
pub(super) fn add(a: Decimal, b: Decimal) -> Option<Decimal> {
    let scale = a.scale().max(b.scale());
    let sum = || shifted(a, scale - a.scale())?.checked_add(shifted(b, scale - b.scale())?);
    sum().and_then(|digits| exact(digits, scale)).or_else(|| {
        let (a, b) = (a.normalize(), b.normalize());
        a.checked_add(b).filter(|sum| is_faithful(sum, a.scale().max(b.scale())))
    })
}

#[inline]
pub(super) fn subtract(a: Decimal, b: Decimal) -> Option<Decimal> {
    add(a, -b)
}

#[inline]
pub(super) fn multiply(a: Decimal, b: Decimal) -> Option<Decimal> {
    let product = a.mantissa().checked_mul(b.mantissa());
    product.and_then(|digits| exact(digits, a.scale() + b.scale())).or_else(|| {
        let (a, b) = (a.normalize(), b.normalize());
        let is_zero = a.is_zero() || b.is_zero();
        a.checked_mul(b).filter(|product| is_zero || is_faithful(product, a.scale() + b.scale()))
    })
}

/// A whole exponent multiplies; any other has the precision of a float.
pub(super) fn power(base: Decimal, exponent: Decimal) -> Option<Decimal> {
    if !exponent.is_integer() {
        return from_float(to_float(base).powf(to_float(exponent)));
    }
    let times = exponent.normalize().mantissa().unsigned_abs();
    let result = (0..u128::BITS - times.leading_zeros()).rev().try_fold(Decimal::ONE, |result, bit| {
        let square = multiply(result, result)?;
        if times >> bit & 1 == 1 { multiply(square, base) } else { Some(square) }
    })?;
    if exponent.is_sign_negative() { Decimal::ONE.checked_div(result) } else { Some(result) }
}

/// A decimal with exactly `places` places.
#[inline]
pub(super) fn round(number: Value, places: i64, strategy: RoundingStrategy) -> Result<Decimal> {
    let Some(scale) = u32::try_from(places).ok().filter(|scale| *scale <= Decimal::MAX_SCALE) else {
        return Err(Error::row(format!("cannot round to {places} places")).remedy("give 0 to 28 places"));
    };
    let unrounded = of(number).or_else(|error| match number {
        // Too small to convert exactly. It must not become zero yet, since it may round up.
        Value::Float(float) if float.abs() < 1.0 => {
            let size = parse(&format!("{:.28}", float.abs().max(1e-28))).ok_or(error)?;
            Ok(if float < 0.0 { -size } else { size })
        }
        _ => Err(error),
    })?;
    let rounded = unrounded.round_dp_with_strategy(scale, strategy);
    shifted(rounded, scale - rounded.scale()).and_then(|digits| exact(digits, scale)).ok_or_else(|| {
        Error::row(format!("{number} with {places} places does not fit in a decimal of 28 digits"))
    })
}
