//! The ways in which a typed value can be written.

use std::fmt;

use super::{date, number};
use crate::data::{Kind, Value, spelt_bool};
use crate::job::DecimalMark;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Spelling {
    Mark(DecimalMark),
    /// A time of day may follow in any usual form.
    Day(Day),
    /// A format that the job states.
    Format(String),
}

/// An index into `date::DAYS`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Day(usize);

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(date::DAYS[self.0])
    }
}

impl Spelling {
    pub const POINT: Self = Self::Mark(DecimalMark::Point);
    pub const COMMA: Self = Self::Mark(DecimalMark::Comma);
    pub const ISO: Self = Self::Day(Day(0));

    /// How rowpump itself writes the kind.
    pub fn plain(kind: Kind) -> Self {
        if matches!(kind, Kind::Date | Kind::DateTime) { Self::ISO } else { Self::POINT }
    }

    /// The spellings that are recognised unasked, the plain one first.
    pub fn candidates(kind: Kind) -> Vec<Self> {
        match kind {
            Kind::Int | Kind::Float | Kind::Decimal => vec![Self::POINT, Self::COMMA],
            Kind::Date | Kind::DateTime => (0..date::DAYS.len()).map(|index| Self::Day(Day(index))).collect(),
            _ => vec![Self::plain(kind)],
        }
    }

    /// The strftime format of a date's spelling.
    pub(super) fn format(&self) -> Option<&str> {
        match self {
            Self::Mark(_) => None,
            Self::Day(day) => Some(date::DAYS[day.0]),
            Self::Format(format) => Some(format),
        }
    }

    /// The value of `text`, which has no spaces around it.
    pub fn parse(&self, kind: Kind, text: &str) -> Option<Value<'static>> {
        match (self, kind) {
            (_, Kind::Bool) => spelt_bool(text).map(Value::Bool),
            (Self::Mark(mark), _) => number::parse(kind, text, *mark),
            (Self::Day(day), _) => date::parse_usual(kind, text, date::DAYS[day.0]),
            (Self::Format(format), _) => date::parse_stated(kind, text, format),
        }
    }
}

impl fmt::Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mark(DecimalMark::Point) => f.write_str("."),
            Self::Mark(DecimalMark::Comma) => f.write_str(","),
            Self::Day(day) => day.fmt(f),
            Self::Format(format) => f.write_str(format),
        }
    }
}
