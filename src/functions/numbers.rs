//! Rounding, mathematics and bits.

use rust_decimal::RoundingStrategy::{
    AwayFromZero, MidpointAwayFromZero, MidpointNearestEven, MidpointTowardZero, ToZero,
};

use super::convert::float;
use super::{access, arithmetic, decimal};
use crate::Error;
use crate::data::Value;

group! {
    /// Rounding to a number of places gives a decimal with exactly that many. A float is rounded as its
    /// shortest text reads, so `2.675.round(2)` is 2.68. Roots, logarithms and angles give floats.
    "Numbers", cx;

    /// Rounds, with halves away from zero.
    /// 2.5.round(2) => 2.50
    "round" (x: NUMBER, places: INT) -> DECIMAL = decimal::round(x, places, MidpointAwayFromZero)?,
        (x: INT) -> INT = x,
        (x: FLOAT) -> FLOAT = x.round(),
        (x: DECIMAL) -> DECIMAL = x.round_dp_with_strategy(0, MidpointAwayFromZero);
    /// Rounds, with halves to the even digit, as bankers do.
    /// 0.125.round_even(2) => 0.12
    "round_even" (x: NUMBER, places: INT) -> DECIMAL = decimal::round(x, places, MidpointNearestEven)?,
        (x: INT) -> INT = x,
        (x: FLOAT) -> FLOAT = x.round_ties_even(),
        (x: DECIMAL) -> DECIMAL = x.round();
    /// The same as `round`.
    /// 0.125.round_half_up(2) => 0.13
    "round_half_up" (x: NUMBER, places: INT) -> DECIMAL = decimal::round(x, places, MidpointAwayFromZero)?;
    /// Rounds, with halves towards zero.
    /// 0.135.round_half_down(2) => 0.13
    "round_half_down" (x: NUMBER, places: INT) -> DECIMAL = decimal::round(x, places, MidpointTowardZero)?;
    /// Rounds away from zero.
    /// 0.121.round_up(2) => 0.13
    "round_up" (x: NUMBER, places: INT) -> DECIMAL = decimal::round(x, places, AwayFromZero)?;
    /// Rounds towards zero.
    /// 0.129.round_down(2) => 0.12
    "round_down" (x: NUMBER, places: INT) -> DECIMAL = decimal::round(x, places, ToZero)?;
    /// The nearest whole number that is not greater.
    /// floor(-1.5) => -2.0
    "floor" (x: INT) -> INT = x, (x: FLOAT) -> FLOAT = x.floor(), (x: DECIMAL) -> DECIMAL = x.floor();
    /// The nearest whole number that is not less.
    /// ceiling(1.2) => 2.0
    "ceiling" (x: INT) -> INT = x, (x: FLOAT) -> FLOAT = x.ceil(), (x: DECIMAL) -> DECIMAL = x.ceil();
    /// The part before the point.
    /// int(-1.5) => -1.0
    "int" (x: INT) -> INT = x, (x: FLOAT) -> FLOAT = x.trunc(), (x: DECIMAL) -> DECIMAL = x.trunc();
    /// The part after the point.
    /// fraction(1.25) => 0.25
    "fraction" (x: INT) -> INT = 0_i64, (x: FLOAT) -> FLOAT = x.fract(), (x: DECIMAL) -> DECIMAL = x.fract();
    /// The number without its sign.
    /// abs(-3) => 3
    "abs" (x: INT) -> INT = if x < 0 { arithmetic::ints(0, "-", x, i64::checked_sub)? } else { x },
        (x: FLOAT) -> FLOAT = x.abs(),
        (x: DECIMAL) -> DECIMAL = x.abs();
    /// -1, 0 or 1.
    /// sign(-2.5) => -1
    "sign" (x: NUMBER) -> INT =
        float(x).partial_cmp(&0.0).ok_or_else(|| Error::row("NaN has no sign"))? as i64;
    /// The lesser of two values. Numbers of two kinds give the kind that `+` would.
    /// min(2, 3.5) => 2.0
    "min" (a: INT, b: INT) -> INT = a.min(b),
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = if a <= b { a } else { b },
        (a: INT, b: FLOAT) -> FLOAT = if a as f64 <= b { a as f64 } else { b },
        (a: DECIMAL, b: NUMBER) -> DECIMAL = a.min(decimal::of(b)?),
        (a: NUMBER, b: DECIMAL) -> DECIMAL = decimal::of(a)?.min(b),
        (a: TEXT, b: TEXT) -> TEXT = a.min(b),
        (a: CHAR, b: CHAR) -> CHAR = a.min(b),
        (a: DATE, b: DATE) -> DATE = a.min(b),
        (a: DATETIME, b: DATE | DATETIME) -> DATETIME = a.min(b),
        (a: DATE, b: DATETIME) -> DATETIME = b.min(a.into());
    /// The greater of two values.
    /// max("a", "b") => "b"
    "max" (a: INT, b: INT) -> INT = a.max(b),
        (a: FLOAT, b: INT | FLOAT) -> FLOAT = if a >= b { a } else { b },
        (a: INT, b: FLOAT) -> FLOAT = if a as f64 >= b { a as f64 } else { b },
        (a: DECIMAL, b: NUMBER) -> DECIMAL = a.max(decimal::of(b)?),
        (a: NUMBER, b: DECIMAL) -> DECIMAL = decimal::of(a)?.max(b),
        (a: TEXT, b: TEXT) -> TEXT = a.max(b),
        (a: CHAR, b: CHAR) -> CHAR = a.max(b),
        (a: DATE, b: DATE) -> DATE = a.max(b),
        (a: DATETIME, b: DATE | DATETIME) -> DATETIME = a.max(b),
        (a: DATE, b: DATETIME) -> DATETIME = b.max(a.into());
    /// Whether it is 0.
    /// is_zero(0.0) => true
    "is_zero" (x: NUMBER) -> BOOL = float(x) == 0.0;
    /// Whether it is odd.
    /// is_odd(-3) => true
    "is_odd" (x: INT) -> BOOL = x % 2 != 0;
    /// Whether it is even.
    /// is_even(3) => false
    "is_even" (x: INT) -> BOOL = x % 2 == 0;
    /// Whether it is the float "not a number".
    /// is_nan(0.0 / 0.0) => true
    "is_nan" (x: NUMBER) -> BOOL = float(x).is_nan();
    /// Whether it is infinite.
    /// is_infinite(1.0 / 0.0) => true
    "is_infinite" (x: NUMBER) -> BOOL = float(x).is_infinite();
    /// Whether it is neither infinite nor NaN.
    /// is_finite(1.5) => true
    "is_finite" (x: NUMBER) -> BOOL = float(x).is_finite();
    /// The square root.
    /// sqrt(9) => 3.0
    "sqrt" (x: NUMBER) -> FLOAT = float(x).sqrt();
    /// e to the power `x`.
    /// exp(0) => 1.0
    "exp" (x: NUMBER) -> FLOAT = float(x).exp();
    /// The natural logarithm.
    /// ln(1) => 0.0
    "ln" (x: NUMBER) -> FLOAT = float(x).ln();
    /// The logarithm, to base 10 unless one is given.
    /// log(100) => 2.0
    "log" (x: NUMBER) -> FLOAT = float(x).log10(),
        (x: NUMBER, base: NUMBER) -> FLOAT = float(x).log(float(base));
    /// The number π.
    /// PI().round(4) => 3.1416
    "PI" () -> FLOAT = std::f64::consts::PI;
    /// The number e.
    /// E().round(4) => 2.7183
    "E" () -> FLOAT = std::f64::consts::E;
    /// Degrees as radians.
    /// to_radians(180).round(2) => 3.14
    "to_radians" (x: NUMBER) -> FLOAT = float(x).to_radians();
    /// Radians as degrees.
    /// to_degrees(PI()) => 180.0
    "to_degrees" (x: NUMBER) -> FLOAT = float(x).to_degrees();
    /// The length of the hypotenuse.
    /// hypot(3, 4) => 5.0
    "hypot" (x: NUMBER, y: NUMBER) -> FLOAT = float(x).hypot(float(y));
    /// The sine of an angle in radians.
    /// sin(1).round(3) => 0.841
    "sin" (x: NUMBER) -> FLOAT = float(x).sin();
    /// The cosine.
    /// cos(1).round(3) => 0.540
    "cos" (x: NUMBER) -> FLOAT = float(x).cos();
    /// The tangent.
    /// tan(1).round(3) => 1.557
    "tan" (x: NUMBER) -> FLOAT = float(x).tan();
    /// The inverse sine.
    /// asin(1).round(3) => 1.571
    "asin" (x: NUMBER) -> FLOAT = float(x).asin();
    /// The inverse cosine.
    /// acos(0.5).round(3) => 1.047
    "acos" (x: NUMBER) -> FLOAT = float(x).acos();
    /// The inverse tangent, or the angle of the point (x, y).
    /// atan(1, -1).round(3) => 2.356
    "atan" (x: NUMBER) -> FLOAT = float(x).atan(), (y: NUMBER, x: NUMBER) -> FLOAT = float(y).atan2(float(x));
    /// The hyperbolic sine.
    /// sinh(1).round(3) => 1.175
    "sinh" (x: NUMBER) -> FLOAT = float(x).sinh();
    /// The hyperbolic cosine.
    /// cosh(1).round(3) => 1.543
    "cosh" (x: NUMBER) -> FLOAT = float(x).cosh();
    /// The hyperbolic tangent.
    /// tanh(1).round(3) => 0.762
    "tanh" (x: NUMBER) -> FLOAT = float(x).tanh();
    /// The inverse hyperbolic sine.
    /// asinh(1).round(3) => 0.881
    "asinh" (x: NUMBER) -> FLOAT = float(x).asinh();
    /// The inverse hyperbolic cosine.
    /// acosh(2).round(3) => 1.317
    "acosh" (x: NUMBER) -> FLOAT = float(x).acosh();
    /// The inverse hyperbolic tangent.
    /// atanh(0.5).round(3) => 0.549
    "atanh" (x: NUMBER) -> FLOAT = float(x).atanh();
    /// Whether a bit is set. Bit 0 is the lowest.
    /// 5.get_bit(2) => true
    "get_bit" (bits: INT, at: INT) -> BOOL = bits >> access::position(Value::Int(bits), at, 64)? & 1 == 1;
    /// Some of the bits, as an int.
    /// 0xabc.get_bits(4, 4) => 11
    "get_bits" (bits: INT, start: INT, len: INT) -> INT = {
        let shifted = bits as u64 >> access::position(Value::Int(bits), start, 64)?;
        (shifted & !u64::MAX.unbounded_shl(len.clamp(0, 64) as u32)) as i64
    };
}
