//! The kinds of value, and sets of them: the types that the compiler reasons with.

use std::fmt;
use std::ops::{BitAnd, BitOr};

/// Which variant a `Value` is. The two are declared in the same order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Null,
    Bool,
    Int,
    Float,
    Decimal,
    Char,
    Text,
    Blob,
    Date,
    DateTime,
    Array,
    Map,
    Row,
    Unassigned,
}

impl Kind {
    /// Every kind that a script can meet.
    const ALL: [Kind; 13] = {
        use Kind::*;
        [Null, Bool, Int, Float, Decimal, Char, Text, Blob, Date, DateTime, Array, Map, Row]
    };

    pub fn name(self) -> &'static str {
        match self {
            Kind::Null | Kind::Unassigned => "null",
            Kind::Bool => "bool",
            Kind::Int => "int",
            Kind::Float => "float",
            Kind::Decimal => "decimal",
            Kind::Char => "char",
            Kind::Text => "text",
            Kind::Blob => "blob",
            Kind::Date => "date",
            Kind::DateTime => "datetime",
            Kind::Array => "array",
            Kind::Map => "map",
            Kind::Row => "row",
        }
    }
}

/// A set of kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Kinds(u16);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self::of(Kind::Null);
    pub const BOOL: Self = Self::of(Kind::Bool);
    pub const INT: Self = Self::of(Kind::Int);
    pub const FLOAT: Self = Self::of(Kind::Float);
    pub const DECIMAL: Self = Self::of(Kind::Decimal);
    pub const CHAR: Self = Self::of(Kind::Char);
    pub const TEXT: Self = Self::of(Kind::Text);
    pub const BLOB: Self = Self::of(Kind::Blob);
    pub const DATE: Self = Self::of(Kind::Date);
    pub const DATETIME: Self = Self::of(Kind::DateTime);
    pub const ARRAY: Self = Self::of(Kind::Array);
    pub const MAP: Self = Self::of(Kind::Map);
    pub const ROW: Self = Self::of(Kind::Row);

    pub const NUMBER: Self = Self::INT.or(Self::FLOAT).or(Self::DECIMAL);
    pub const CONTAINER: Self = Self::ARRAY.or(Self::MAP).or(Self::ROW);
    /// What SQLite can return from any column, whatever its declared type.
    pub const SQL: Self = Self::NULL.or(Self::INT).or(Self::FLOAT).or(Self::TEXT).or(Self::BLOB);
    pub const ANY: Self = Self((1 << Kind::ALL.len()) - 1);

    pub const fn of(kind: Kind) -> Self {
        Self(1 << kind as u16)
    }

    pub const fn bits(self) -> u16 {
        self.0
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub const fn has(self, kind: Kind) -> bool {
        self.overlaps(Self::of(kind))
    }

    #[inline]
    pub const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn within(self, other: Self) -> bool {
        self.without(other).is_empty()
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The kind, if there is exactly one.
    pub fn single(self) -> Option<Kind> {
        self.iter().next().filter(|_| self.0.is_power_of_two())
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> + Clone {
        Kind::ALL.into_iter().filter(move |kind| self.has(*kind))
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => f.write_str("any"),
            Self::NUMBER => f.write_str("number"),
            _ => f.write_str(&self.iter().map(Kind::name).collect::<Vec<_>>().join(" or ")),
        }
    }
}
