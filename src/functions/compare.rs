//! Equality and order. Values of different kinds do not compare, except with null.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use rust_decimal::Decimal;

use super::{access, convert, decimal, refuse};
use crate::Result;
use crate::data::Value;

/// Gives each operator the pairs of kinds that compare.
macro_rules! comparisons {
    (
        equalities { $(#[doc = $summary:tt] #[doc = $example:tt] $name:tt $when_equal:literal;)+ }
        orders { $(#[doc = $order_summary:tt] #[doc = $order_example:tt] $order_name:tt $holds:pat,)+ }
    ) => {
        group! {
            /// Numbers of any kinds compare exactly, text by its characters' code points, and a date as its
            /// midnight. Null equals only itself, and `<`, `<=`, `>` and `>=` against it are false. Any other
            /// pair of different kinds is an error, so `"150" > 100` never passes as false.
            "Comparison", cx;
            $(
                #[doc = $summary]
                #[doc = $example]
                $name (a: NUMBER, b: NUMBER) -> BOOL = (numbers(a, b) == Some(Equal)) == $when_equal,
                    (a: TEXT | CHAR, b: TEXT | CHAR) -> BOOL = (a == b) == $when_equal,
                    (a: DATE | DATETIME, b: DATE | DATETIME) -> BOOL = (a == b) == $when_equal,
                    (a: BOOL, b: BOOL) -> BOOL = (a == b) == $when_equal,
                    (a: BLOB, b: BLOB) -> BOOL = (a == b) == $when_equal,
                    (a: ARRAY, b: ARRAY) -> BOOL = equal(Value::Array(a), Value::Array(b))? == $when_equal,
                    (a: MAP | ROW, b: MAP | ROW) -> BOOL = equal(a, b)? == $when_equal,
                    (a: ANY, b: NULL) -> BOOL = a.is_null() == $when_equal,
                    (a: NULL, b: ANY) -> BOOL = b.is_null() == $when_equal;
            )+
            $(
                #[doc = $order_summary]
                #[doc = $order_example]
                $order_name (a: NUMBER, b: NUMBER) -> BOOL = matches!(numbers(a, b), Some($holds)),
                    (a: TEXT | CHAR, b: TEXT | CHAR) -> BOOL = matches!(a.cmp(b), $holds),
                    (a: DATE | DATETIME, b: DATE | DATETIME) -> BOOL = matches!(a.cmp(&b), $holds),
                    (a: BOOL, b: BOOL) -> BOOL = matches!(a.cmp(&b), $holds),
                    (a: ANY, b: NULL) -> BOOL = false,
                    (a: NULL, b: ANY) -> BOOL = false;
            )+
        }
    };
}

comparisons! {
    equalities {
        /// Equal. Arrays, maps and rows compare item by item.
        /// to_decimal("0.10") == 0.1 => true
        "==" true;
        /// Not equal.
        /// "" != () => true
        "!=" false;
    }
    orders {
        /// Less than.
        /// "Z" < "a" => true
        "<" Less,
        /// At most.
        /// () <= 1 => false
        "<=" Less | Equal,
        /// Greater than.
        /// 2.5 > 2 => true
        ">" Greater,
        /// At least.
        /// '7' >= '0' => true
        ">=" Greater | Equal,
    }
}

/// `a == b` in a script.
#[inline]
pub(crate) fn equal(a: Value, b: Value) -> Result<bool> {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => Ok(a == b),
        (Value::Blob(a), Value::Blob(b)) => Ok(a == b),
        _ if a.is_null() || b.is_null() => Ok(a.is_null() && b.is_null()),
        (Value::Array(a), Value::Array(b)) => {
            Ok(a.len() == b.len() && all_equal(a.iter().copied().zip(b.iter().copied()))?)
        }
        (Value::Map(_) | Value::Row(_), Value::Map(_) | Value::Row(_)) => {
            let (a, b) = (access::entries_by_key(a), access::entries_by_key(b));
            let same_keys = a.iter().map(|entry| entry.0).eq(b.iter().map(|entry| entry.0));
            Ok(same_keys && all_equal(a.iter().zip(&b).map(|(a, b)| (a.1, b.1)))?)
        }
        _ => Ok(order("==", a, b)? == Some(Equal)),
    }
}

fn all_equal<'a, 'b>(pairs: impl Iterator<Item = (Value<'a>, Value<'b>)>) -> Result<bool> {
    pairs.map(|(a, b)| equal(a, b)).find(|same| !matches!(same, Ok(true))).unwrap_or(Ok(true))
}

/// The order of two single values, or `None` if one is NaN. An error names `operator`.
pub(super) fn order(operator: &str, a: Value, b: Value) -> Result<Option<Ordering>> {
    use Value::{Bool, Char, Date, DateTime, Decimal, Float, Int, Text};
    Ok(Some(match (a, b) {
        (Int(_) | Float(_) | Decimal(_), Int(_) | Float(_) | Decimal(_)) => return Ok(numbers(a, b)),
        (Text(a), Text(b)) => a.cmp(b),
        (Char(a), Char(b)) => a.cmp(&b),
        (Text(a), Char(b)) => a.chars().cmp([b]),
        (Char(a), Text(b)) => b.chars().cmp([a]).reverse(),
        (Date(_) | DateTime(_), Date(_) | DateTime(_)) => convert::moment(a).cmp(&convert::moment(b)),
        (Bool(a), Bool(b)) => a.cmp(&b),
        _ => return Err(refuse(operator, &[a, b])),
    }))
}

fn numbers(a: Value, b: Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(&b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(&b),
        (Value::Decimal(a), Value::Decimal(b)) => Some(a.cmp(&b)),
        (Value::Decimal(a), Value::Int(b)) => Some(a.cmp(&Decimal::from(b))),
        // A large int can round to the float without being equal to it.
        (Value::Int(a), Value::Float(b)) => {
            Some((a as f64).partial_cmp(&b)?.then(i128::from(a).cmp(&(b as i128))))
        }
        (Value::Decimal(a), Value::Float(b)) => match decimal::from_float(b) {
            Some(b) => Some(a.cmp(&b)),
            // The two can tie as floats only just past the largest decimal.
            None => Some(decimal::to_float(a).partial_cmp(&b)?.then(0.0_f64.total_cmp(&b))),
        },
        (Value::Int(_) | Value::Float(_), _) => numbers(b, a).map(Ordering::reverse),
        _ => super::table::not_admitted(),
    }
}
