//! What a run of rows has written and printed, held until it is that run's turn.

use std::sync::Arc;

use super::file::Encoder;
use crate::Result;
use crate::data::{RowBuffer, Value};

#[derive(Clone)]
pub(crate) struct Batch {
    /// One for the destination, then one for each named output.
    pub sinks: Vec<Sink>,
    /// The positions of the tables that have rows, in the order of their first.
    pub tables: Vec<usize>,
    pub printed: String,
}

#[derive(Clone)]
pub(crate) struct Sink {
    pub held: Held,
    pub rows: u64,
    /// `rows`, and the length of `held`, after the last source row that was kept.
    kept_rows: u64,
    kept_length: usize,
}

#[derive(Clone)]
pub(crate) enum Held {
    Bytes(Arc<Encoder>, Vec<u8>),
    Rows(RowBuffer),
}

impl Sink {
    #[inline]
    fn length(&self) -> usize {
        match &self.held {
            Held::Bytes(_, bytes) => bytes.len(),
            Held::Rows(_) => self.rows as usize,
        }
    }

    fn cut_to(&mut self, length: usize) {
        match &mut self.held {
            Held::Bytes(_, bytes) => bytes.truncate(length),
            Held::Rows(rows) => rows.truncate(length),
        }
    }

    pub fn clear(&mut self) {
        (self.rows, self.kept_rows, self.kept_length) = (0, 0, 0);
        match &mut self.held {
            Held::Bytes(_, bytes) => bytes.clear(),
            Held::Rows(rows) => rows.clear(),
        }
    }
}

impl Batch {
    pub fn new(held: impl IntoIterator<Item = Held>) -> Self {
        let sinks =
            held.into_iter().map(|held| Sink { held, rows: 0, kept_rows: 0, kept_length: 0 }).collect();
        Self { sinks, tables: Vec::new(), printed: String::new() }
    }

    /// Adds a row to the output at `position`. After an error, nothing of the row is left.
    #[inline(always)]
    pub fn push(&mut self, position: usize, row: &[Value]) -> Result<()> {
        let sink = &mut self.sinks[position];
        let length = sink.length();
        let pushed = match &mut sink.held {
            Held::Bytes(encoder, bytes) => encoder.row(row, bytes),
            Held::Rows(rows) => {
                if length == 0 && !self.tables.contains(&position) {
                    self.tables.push(position);
                }
                row.iter().try_for_each(|value| rows.push(*value))
            }
        };
        match pushed {
            Ok(()) => sink.rows += 1,
            Err(_) => sink.cut_to(length),
        }
        pushed
    }

    /// Whether the current source row has written anything.
    #[inline]
    pub fn row_wrote(&self) -> bool {
        self.sinks.iter().any(|sink| sink.rows > sink.kept_rows)
    }

    /// Makes what the current source row has written final, and gives whether there was anything.
    #[inline]
    pub fn keep_row(&mut self) -> bool {
        let mut wrote = false;
        for sink in &mut self.sinks {
            wrote |= sink.rows > sink.kept_rows;
            (sink.kept_rows, sink.kept_length) = (sink.rows, sink.length());
        }
        wrote
    }

    pub fn undo_row(&mut self) {
        for sink in &mut self.sinks {
            sink.rows = sink.kept_rows;
            sink.cut_to(sink.kept_length);
        }
        self.tables.retain(|position| self.sinks[*position].rows > 0);
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        let size = |sink: &Sink| match &sink.held {
            Held::Bytes(_, bytes) => bytes.len(),
            Held::Rows(rows) => rows.bytes(),
        };
        self.sinks.iter().map(size).sum::<usize>() + self.printed.len()
    }

    /// Makes the files' bytes ready to write. No row can be added or undone after this.
    pub fn seal(&mut self) {
        for sink in self.sinks.iter_mut().filter(|sink| sink.rows > 0) {
            if let Held::Bytes(encoder, bytes) = &mut sink.held {
                encoder.seal(bytes);
            }
        }
    }

    pub fn clear(&mut self) {
        self.sinks.iter_mut().for_each(Sink::clear);
        self.tables.clear();
        self.printed.clear();
    }
}
