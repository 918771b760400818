//! The types that a job can declare for a column.

use std::fmt;
use std::str::FromStr;

use super::Kind;
use crate::Error;

/// A declared column type. Dates may carry a `strftime` format.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub enum Type {
    Text,
    Int,
    Float,
    Decimal,
    Bool,
    Date(Option<String>),
    DateTime(Option<String>),
}

impl Type {
    const ALL: [Type; 7] = [
        Type::Text,
        Type::Int,
        Type::Float,
        Type::Decimal,
        Type::Bool,
        Type::Date(None),
        Type::DateTime(None),
    ];

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Type::Text => Kind::Text,
            Type::Int => Kind::Int,
            Type::Float => Kind::Float,
            Type::Decimal => Kind::Decimal,
            Type::Bool => Kind::Bool,
            Type::Date(_) => Kind::Date,
            Type::DateTime(_) => Kind::DateTime,
        }
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split_once(':') {
            Some(("date", format)) => Ok(Type::Date(Some(format.into()))),
            Some(("datetime", format)) => Ok(Type::DateTime(Some(format.into()))),
            _ => Self::ALL.into_iter().find(|known| known.kind().name() == text).ok_or_else(|| {
                let names = Self::ALL.map(|known| known.kind().name()).join("`, `");
                Error::mistake(format!("unknown type `{text}`, expected one of `{names}`"))
            }),
        }
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error: Error| error.message().into())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Date(Some(format)) | Type::DateTime(Some(format)) => {
                write!(f, "{}:{format}", self.kind().name())
            }
            _ => f.write_str(self.kind().name()),
        }
    }
}
