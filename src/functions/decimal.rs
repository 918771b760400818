//! Decimal arithmetic that says so when digits do not fit, where `rust_decimal` would drop them.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::data::Value;
use crate::{Error, Result};

/// A result too long to be exact, such as a third of a price, is rounded only if it keeps this
/// many decimal places and this many significant digits.
const KEPT_DIGITS: u32 = 10;

/// A number of up to 18 digits. Most are, and their arithmetic needs no more than an `i64`.
#[derive(Clone, Copy)]
pub(super) struct Short {
    digits: i64,
    scale: u32,
}

impl Short {
    #[inline(always)]
    pub fn of(number: Value) -> Option<Self> {
        match number {
            Value::Int(digits) => Some(Self { digits, scale: 0 }),
            Value::Decimal(number) => {
                Some(Self { digits: number.mantissa().try_into().ok()?, scale: number.scale() })
            }
            // No two numbers of up to 15 digits give the same float, so the first that does is the shortest.
            Value::Float(float) if float.abs() < 1e9 => (0..=6).find_map(|scale| {
                let power = POWERS_OF_TEN[scale as usize] as f64;
                let digits = (float * power + 0.5_f64.copysign(float)) as i64;
                (digits as f64 / power == float).then_some(Self { digits, scale })
            }),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn decimal(self) -> Decimal {
        let size = self.digits.unsigned_abs();
        Decimal::from_parts(size as u32, (size >> 32) as u32, 0, self.digits < 0, self.scale)
    }

    /// The digits at a scale that is no smaller.
    #[inline(always)]
    fn digits_at(self, scale: u32) -> Option<i64> {
        self.digits.checked_mul(*POWERS_OF_TEN.get((scale - self.scale) as usize)?)
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Some(Self { digits: self.digits_at(scale)?.checked_add(other.digits_at(scale)?)?, scale })
    }

    #[inline(always)]
    pub fn subtract(self, other: Self) -> Option<Self> {
        self.add(Self { digits: other.digits.checked_neg()?, ..other })
    }

    #[inline(always)]
    pub fn multiply(self, other: Self) -> Option<Self> {
        let scale = Some(self.scale + other.scale).filter(|scale| *scale <= Decimal::MAX_SCALE)?;
        Some(Self { digits: self.digits.checked_mul(other.digits)?, scale })
    }

    /// Halves go away from zero.
    #[inline(always)]
    fn round(self, scale: u32) -> Option<Self> {
        let Some(dropped @ 1..) = self.scale.checked_sub(scale) else {
            return Some(Self { digits: self.digits_at(scale)?, scale });
        };
        let unit = *POWERS_OF_TEN.get(dropped as usize)?;
        Some(Self { digits: self.digits.checked_add(unit / 2 * self.digits.signum())? / unit, scale })
    }
}

pub(crate) const POWERS_OF_TEN: [i64; 19] = {
    let (mut powers, mut at) = ([1; 19], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// The digits and scale that a float has where it meets a decimal, if they are few.
pub(crate) fn short_form(float: f64) -> Option<(i64, u32)> {
    Short::of(Value::Float(float)).map(|short| (short.digits, short.scale))
}

/// A number as a decimal. A float is converted by its shortest text.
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

pub(super) fn from_float(float: f64) -> Option<Decimal> {
    let by_text = || parse(zmij::Buffer::new().format(float)).map(|number| number.normalize());
    Short::of(Value::Float(float)).map(Short::decimal).or_else(by_text)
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
pub(crate) fn parse(text: &str) -> Option<Decimal> {
    let (base, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let base = Decimal::from_str_exact(base).ok().filter(|_| !base.contains('_'))?;
    let scale = i64::from(base.scale()) - i64::from(exponent.parse::<i32>().ok()?);
    match u32::try_from(scale) {
        Ok(scale) => exact(base.mantissa(), scale),
        Err(_) => exact(shifted(base, scale.unsigned_abs().try_into().ok()?)?, 0),
    }
}

fn exact(digits: i128, scale: u32) -> Option<Decimal> {
    Decimal::try_from_i128_with_scale(digits, scale).ok()
}

/// The digits of `number`, followed by `zeros` zeros.
fn shifted(number: Decimal, zeros: u32) -> Option<i128> {
    number.mantissa().checked_mul(10_i128.checked_pow(zeros)?)
}

/// Whether a result that needs `places` to be exact has them, or was rounded harmlessly.
fn is_faithful(result: &Decimal, places: u32) -> bool {
    let is_long = result.mantissa().unsigned_abs() >= 10_u128.pow(KEPT_DIGITS - 1);
    result.scale() >= places || (result.scale() >= KEPT_DIGITS && is_long)
}

pub(super) fn add(a: Decimal, b: Decimal) -> Option<Decimal> {
    let scale = a.scale().max(b.scale());
    let sum = || shifted(a, scale - a.scale())?.checked_add(shifted(b, scale - b.scale())?);
    sum().and_then(|digits| exact(digits, scale)).or_else(|| {
        let (a, b) = (a.normalize(), b.normalize());
        a.checked_add(b).filter(|sum| is_faithful(sum, a.scale().max(b.scale())))
    })
}

pub(super) fn subtract(a: Decimal, b: Decimal) -> Option<Decimal> {
    add(a, -b)
}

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
#[inline(always)]
pub(super) fn round(number: Value, places: i64, strategy: RoundingStrategy) -> Result<Decimal> {
    if let (0..=28, RoundingStrategy::MidpointAwayFromZero) = (places, strategy)
        && let Some(rounded) = Short::of(number).and_then(|number| number.round(places as u32))
    {
        return Ok(rounded.decimal());
    }
    // Passed on as it is, this result would take the one above through memory too.
    let rounded = round_any(number, places, strategy)?;
    Ok(rounded)
}

pub(super) fn round_any(number: Value, places: i64, strategy: RoundingStrategy) -> Result<Decimal> {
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
