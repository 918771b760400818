//! CSV: where fields end, what they hold, and which dialect a file has.
//!
//! Records equal those of the csv crate, but for two things. Empty rows are passed over, and a quote
//! that is never properly closed breaks its own line, where the crate would swallow the lines after it.

mod dialect;
mod marks;
mod records;

pub(super) use dialect::{DELIMITERS, open};
pub(super) use marks::Marks;
pub(super) use records::Records;

use super::header::Shape;

pub(super) struct Layout {
    pub delimiter: u8,
    pub shape: Shape,
}

impl Layout {
    /// For looking at records before the header is known.
    pub fn unshaped(delimiter: u8) -> Self {
        Self { delimiter, shape: Shape::default() }
    }
}
