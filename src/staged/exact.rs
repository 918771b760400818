//! A script's values inside SQL. What SQLite has no type for travels as a marked blob.

use std::sync::LazyLock;

use rusqlite::types::{Assign, ToSql, ValueRef};
use rust_decimal::Decimal;
use smallvec::SmallVec;

use crate::data::{Arena, Names, Owned, Value};
use crate::runtime::rehome;
use crate::{Error, Result};

/// Starts every marked blob. It is new in each process, so no stored blob can imitate it.
static MARK: LazyLock<[u8; 8]> = LazyLock::new(|| fastrand::u64(..).to_le_bytes());

/// The byte after the mark.
const FAILED: u8 = 0;
const UNASSIGNED: u8 = 1;
const DECIMAL: u8 = 2;
const OTHER: u8 = 3;

type Bytes = SmallVec<[u8; 32]>;

/// An SQL value that owns its bytes.
pub(super) enum Cell {
    Number(ValueRef<'static>),
    Text(Bytes),
    Blob(Bytes),
}

impl Cell {
    #[inline]
    pub fn of(value: Value) -> Self {
        match value {
            Value::Null => Self::Number(ValueRef::Null),
            Value::Int(number) => Self::Number(ValueRef::Integer(number)),
            Value::Float(number) if !number.is_nan() => Self::Number(ValueRef::Real(number)),
            Value::Text(text) => Self::Text(Bytes::from_slice(text.as_bytes())),
            Value::Blob(bytes) => Self::Blob(Bytes::from_slice(bytes)),
            Value::Unassigned => Self::marked(UNASSIGNED, &[]),
            Value::Decimal(number) => Self::marked(DECIMAL, &number.serialize()),
            other => {
                let bytes = postcard::to_extend(&Owned::from(other), Bytes::new());
                Self::marked(OTHER, &bytes.expect("every value can be serialised"))
            }
        }
    }

    /// An error as a value. Raised, it would end the statement for all rows.
    pub fn failed(error: &Error) -> Self {
        Self::marked(FAILED, error.message().as_bytes())
    }

    fn marked(tag: u8, payload: &[u8]) -> Self {
        let mut bytes = Bytes::from_slice(&*MARK);
        bytes.push(tag);
        bytes.extend_from_slice(payload);
        Self::Blob(bytes)
    }

    pub fn raw(&self) -> Value<'_> {
        raw(self.as_ref()).expect("its text came from a `str`")
    }

    fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Number(number) => *number,
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

impl ToSql for Cell {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.as_ref().to_sql(assign)
    }
}

pub(super) fn is_failure(value: ValueRef) -> bool {
    matches!(value, ValueRef::Blob(bytes) if matches!(bytes.strip_prefix(&*MARK), Some([FAILED, ..])))
}

/// An SQL value as it is, with a marked blob still a blob.
#[inline]
fn raw(value: ValueRef<'_>) -> Result<Value<'_>> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::Float(number),
        ValueRef::Blob(bytes) => Value::Blob(bytes),
        ValueRef::Text(bytes) => {
            Value::Text(str::from_utf8(bytes).map_err(|_| Error::row("a text is not UTF-8"))?)
        }
    })
}

/// The script's value that an SQL value stands for, or the error that it carries.
#[inline]
pub(super) fn value<'a>(value: ValueRef<'a>, arena: &'a Arena, row_names: &'a [Names]) -> Result<Value<'a>> {
    let value = raw(value)?;
    let Value::Blob(bytes) = value else { return Ok(value) };
    let damaged = || Error::row("a value of the script was changed as if it were a blob");
    match bytes.strip_prefix(&*MARK) {
        None | Some([]) => Ok(value),
        Some([FAILED, message @ ..]) => Err(Error::row(String::from_utf8_lossy(message))),
        Some([UNASSIGNED]) => Ok(Value::Unassigned),
        Some([DECIMAL, digits @ ..]) => {
            Ok(Value::Decimal(Decimal::deserialize(digits.try_into().map_err(|_| damaged())?)))
        }
        Some([_, bytes @ ..]) => {
            let owned: Owned = postcard::from_bytes(bytes).map_err(|_| damaged())?;
            Ok(rehome(owned.view(arena), arena, row_names))
        }
    }
}
