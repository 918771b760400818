//! Values, their kinds and declared types, and rows of them.

mod buffer;
pub(crate) mod digit_format;
mod kind;
mod owned;
pub(crate) mod short_text;
mod text;
mod types;
mod value;

pub(crate) use buffer::RowBuffer;
pub(crate) use kind::{Kind, Kinds};
pub(crate) use owned::Owned;
pub(crate) use text::spelt_bool;
pub use types::Type;
pub(crate) use value::{Names, Row, Value};

/// Holds the text and arrays that values borrow, and frees them all at once.
pub(crate) type Arena = bumpalo::Bump;

/// A column of a source, a lookup or an output.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    /// Every kind that a value of this column can have. Compiled code relies on it.
    pub kinds: Kinds,
    /// The kinds that its declared type leads one to expect. SQLite does not promise them.
    pub likely: Kinds,
}
