//! How rows of the table are written: the `group!` macro, and the Rust types that their bodies see.

use jiff::civil::{Date, DateTime};
use rust_decimal::Decimal;

use super::Builtin;
use crate::data::Value;

/// The built-ins of one topic: a section of the reference page.
#[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference page"))]
pub(super) struct Group {
    pub title: &'static str,
    pub introduction: &'static str,
    pub rows: &'static [Builtin],
}

/// Defines a file's `GROUP`: an introduction, a title, a name for the `Context`, then the functions.
///
/// A function has two comment lines, its summary and `example => result`, then its name and overloads.
/// A body sees its arguments as `argument!` says, may use `?`, and gives anything that is `IntoValue`.
macro_rules! group {
    (
        $(#[doc = $introduction:literal])*
        $title:literal, $context:ident;
        $(
            #[doc = $summary:literal]
            #[doc = $example:literal]
            $name:literal $(
                ($($param:ident: $($kind:ident)|+),*) -> $($returns:ident)|+ = $body:expr
            ),+;
        )+
    ) => {
        #[allow(unused_variables, reason = "the reference names parameters that a body may not need")]
        pub(super) static GROUP: super::Group = super::Group {
            title: $title,
            introduction: concat!($($introduction, "\n"),*),
            rows: &[$($(super::Builtin {
                name: $name,
                params: &[$((stringify!($param), kinds!($($kind)+))),*],
                returns: kinds!($($returns)+),
                summary: $summary.trim_ascii(),
                example: super::table::split_example($example),
                run: |$context, args, result| {
                    let [$($param),*] = args else { super::table::not_admitted() };
                    $(let $param = argument!($context, $param, $($kind)+);)*
                    *result = super::table::IntoValue::into_value($body);
                    Ok(())
                },
            }),+),+],
        };
    };
}

macro_rules! kinds {
    ($($kind:ident)+) => { crate::data::Kinds::NONE$(.or(crate::data::Kinds::$kind))+ };
}

/// Unwraps an argument whose kinds have one Rust type. Any other stays a `Value`.
macro_rules! argument {
    ($context:ident, $value:ident, BOOL) => {
        argument!($value as Bool)
    };
    ($context:ident, $value:ident, INT) => {
        argument!($value as Int)
    };
    ($context:ident, $value:ident, FLOAT) => {
        argument!($value as Float)
    };
    ($context:ident, $value:ident, DECIMAL) => {
        argument!($value as Decimal)
    };
    ($context:ident, $value:ident, CHAR) => {
        argument!($value as Char)
    };
    ($context:ident, $value:ident, TEXT) => {
        argument!($value as Text)
    };
    ($context:ident, $value:ident, BLOB) => {
        argument!($value as Blob)
    };
    ($context:ident, $value:ident, DATE) => {
        argument!($value as Date)
    };
    ($context:ident, $value:ident, DATETIME) => {
        argument!($value as DateTime)
    };
    ($context:ident, $value:ident, ARRAY) => {
        argument!($value as Array)
    };
    ($context:ident, $value:ident, ROW) => {
        argument!($value as Row)
    };
    ($context:ident, $value:ident, INT FLOAT) => {
        super::convert::float(*$value)
    };
    ($context:ident, $value:ident, NUMBER) => {
        super::table::number($value)
    };
    ($context:ident, $value:ident, TEXT CHAR) => {
        $context.text_of(*$value)?
    };
    ($context:ident, $value:ident, DATE DATETIME) => {
        super::convert::moment(*$value)
    };
    ($context:ident, $value:ident, $($other:ident)+) => {
        *$value
    };
    ($value:ident as $variant:ident) => {
        match *$value {
            crate::data::Value::$variant(inner) => inner,
            _ => super::table::not_admitted(),
        }
    };
}

/// The same number, read field by field. Copying it whole, just after it was written, stalls the processor.
#[inline(always)]
pub(super) fn number<'a>(value: &Value<'a>) -> Value<'a> {
    match *value {
        Value::Int(number) => Value::Int(number),
        Value::Float(number) => Value::Float(number),
        Value::Decimal(number) => Value::Decimal(number),
        _ => not_admitted(),
    }
}

#[cold]
pub(super) fn not_admitted() -> ! {
    unreachable!("a built-in was called with arguments that its parameters do not admit")
}

/// Splits `example => result`. Without the arrow, the build fails.
pub(super) const fn split_example(line: &str) -> (&str, &str) {
    let mut at = 0;
    while !matches!(line.as_bytes().split_at(at).1, [b' ', b'=', b'>', b' ', ..]) {
        at += 1;
    }
    (line.split_at(at).0.trim_ascii(), line.split_at(at + " => ".len()).1)
}

pub(super) trait IntoValue<'a> {
    fn into_value(self) -> Value<'a>;
}

macro_rules! into_value {
    ($($rust:ty => $wrap:expr,)+) => {$(
        impl<'a> IntoValue<'a> for $rust {
            #[inline]
            fn into_value(self) -> Value<'a> {
                $wrap(self)
            }
        }
    )+};
}

into_value! {
    Value<'a> => std::convert::identity,
    bool => Value::Bool,
    i64 => Value::Int,
    usize => |count| Value::Int(count as i64),
    f64 => Value::Float,
    Decimal => Value::Decimal,
    char => Value::Char,
    &'a str => Value::Text,
    &'a [u8] => Value::Blob,
    Date => Value::Date,
    DateTime => Value::DateTime,
    &'a [Value<'a>] => Value::Array,
}

impl<'a, T: IntoValue<'a>> IntoValue<'a> for Option<T> {
    #[inline]
    fn into_value(self) -> Value<'a> {
        self.map_or(Value::Null, T::into_value)
    }
}
