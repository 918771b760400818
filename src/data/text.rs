//! The text of a value: what files, interpolation and messages show.

use std::fmt::{self, Display, Write};

use super::Value;
use crate::Error;

impl Display for Value<'_> {
    /// Null is empty, as in a CSV field. Containers are written as a script would write them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Null | Value::Unassigned => Ok(()),
            Value::Bool(flag) => write!(f, "{flag}"),
            Value::Int(number) => f.write_str(itoa::Buffer::new().format(number)),
            Value::Float(number) => f.write_str(zmij::Buffer::new().format(number)),
            Value::Decimal(number) if number.is_zero() => write!(f, "{}", number.abs()),
            Value::Decimal(number) => write!(f, "{number}"),
            Value::Char(letter) => f.write_char(letter),
            Value::Text(text) => f.write_str(text),
            Value::Blob(bytes) => f.write_str(&hex::encode(bytes)),
            Value::Date(date) => write!(f, "{date}"),
            Value::DateTime(time) => write!(f, "{} {}", time.date(), time.time()),
            Value::Array(items) => write_list(f, ["[", "]"], items.iter().map(|item| (None, *item))),
            Value::Map(entries) => {
                write_list(f, ["#{", "}"], entries.iter().map(|(key, value)| (Some(*key), *value)))
            }
            Value::Row(row) => {
                write_list(f, ["#{", "}"], row.entries().map(|(key, value)| (Some(key), value)))
            }
        }
    }
}

fn write_list<'a>(
    f: &mut fmt::Formatter<'_>,
    [open, close]: [&str; 2],
    entries: impl Iterator<Item = (Option<&'a str>, Value<'a>)>,
) -> fmt::Result {
    f.write_str(open)?;
    for (position, (key, value)) in entries.enumerate() {
        if position > 0 {
            f.write_str(", ")?;
        }
        if let Some(key) = key {
            write!(f, "{key:?}: ")?;
        }
        write!(f, "{}", value.literal())?;
    }
    f.write_str(close)
}

impl<'a> Value<'a> {
    /// The value as a script would write it, so that spaces and null show.
    pub fn literal(self) -> impl Display + 'a {
        fmt::from_fn(move |f| match self {
            Value::Null | Value::Unassigned => f.write_str("()"),
            Value::Text(text) => write!(f, "{text:?}"),
            Value::Char(letter) => write!(f, "{letter:?}"),
            other => write!(f, "{other}"),
        })
    }

    /// The literal, cut to a length that suits a message.
    pub fn quoted(self) -> String {
        const SHOWN: usize = 80;
        let literal = self.literal().to_string();
        match literal.char_indices().nth(SHOWN) {
            Some((end, _)) => format!("{}…", &literal[..end]),
            None => literal,
        }
    }

    /// The error for a container where only a single value fits: a CSV field or an SQL value.
    pub fn not_single(self) -> Error {
        Error::row(format!("the {} {} is not a single value", self.kind().name(), self.quoted()))
            .remedy("pick one of its parts, or turn it into text with to_json()")
    }
}

/// The bool that a word stands for, in any case.
pub(crate) fn spelt_bool(word: &str) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let is_true = is_among(["true", "1", "yes", "t", "y", "on"]);
    (is_true || is_among(["false", "0", "no", "f", "n", "off"])).then_some(is_true)
}
