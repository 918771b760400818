//! Rows of single values that own their text, with no allocation for each value.

use std::ops::Range;

use super::Value;
use crate::Result;

/// Rows of one width, stored one after another. It can be cleared and filled again.
#[derive(Debug, Default, Clone)]
pub(crate) struct RowBuffer {
    width: usize,
    cells: Vec<Cell>,
    text: String,
    blobs: Vec<u8>,
}

#[derive(Debug, Clone)]
enum Cell {
    Plain(Value<'static>),
    Text(Range<usize>),
    Blob(Range<usize>),
}

impl RowBuffer {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// The number of whole rows.
    pub fn len(&self) -> usize {
        self.cells.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.cells.as_slice()) + self.text.len() + self.blobs.len()
    }

    /// Adds the next value of the row that is being built.
    #[inline]
    pub fn push(&mut self, value: Value) -> Result<()> {
        let cell = match value {
            Value::Text(text) => {
                self.text.push_str(text);
                Cell::Text(self.text.len() - text.len()..self.text.len())
            }
            Value::Blob(bytes) => {
                self.blobs.extend_from_slice(bytes);
                Cell::Blob(self.blobs.len() - bytes.len()..self.blobs.len())
            }
            other => Cell::Plain(other.plain().ok_or_else(|| other.not_single())?),
        };
        self.cells.push(cell);
        Ok(())
    }

    #[inline]
    pub fn row(&self, index: usize) -> impl ExactSizeIterator<Item = Value<'_>> + Clone {
        self.cells[index * self.width..][..self.width].iter().map(|cell| self.value(cell))
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Value<'_> {
        self.value(&self.cells[row * self.width + column])
    }

    #[inline]
    fn value(&self, cell: &Cell) -> Value<'_> {
        match cell {
            Cell::Plain(value) => *value,
            Cell::Text(range) => Value::Text(&self.text[range.clone()]),
            Cell::Blob(range) => Value::Blob(&self.blobs[range.clone()]),
        }
    }

    /// Keeps the first `rows` rows. The text of the others is freed by `clear`.
    pub fn truncate(&mut self, rows: usize) {
        self.cells.truncate(rows * self.width);
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.text.clear();
        self.blobs.clear();
    }
}
