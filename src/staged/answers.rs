//! SQL whose rows are tied to source rows: it stands in for the script, and the pump does the rest.
//!
//! So rejects, refusals by a table, commits and resuming are those of a row-wise run.

use std::sync::{Mutex, MutexGuard};
use std::thread::Scope;

use rusqlite::types::ValueRef;

use super::Query;
use super::layout::{Layout, holds};
use super::results::{Batches, take, unpack};
use crate::data::Arena;
use crate::pump::{Ending, StandIn};
use crate::read::packed;
use crate::report::grouped;
use crate::runtime::State;
use crate::sync::lock;
use crate::write::Batch;
use crate::{ErrorKind, Report, Result};

pub(super) struct Answers<'s, 'e> {
    query: &'s Query<'s>,
    scope: &'s Scope<'s, 'e>,
    cursor: Mutex<Option<Cursor>>,
}

struct Cursor {
    layout: Layout,
    batches: Batches,
    /// The result rows from the start of the current chunk on, and how far they are used.
    held: Vec<u8>,
    used: usize,
    /// The source row that was asked for last, and the furthest so far.
    latest: u64,
    furthest: u64,
    left_to_script: u64,
    /// Why derived SQL ended early, which leaves the rest of the rows to the script.
    broke_off: Option<String>,
    arena: Arena,
}

impl<'s, 'e> Answers<'s, 'e> {
    pub fn new(query: &'s Query<'s>, scope: &'s Scope<'s, 'e>) -> Self {
        Self { query, scope, cursor: Mutex::new(None) }
    }

    fn cursor(&self) -> MutexGuard<'_, Option<Cursor>> {
        lock(&self.cursor)
    }

    /// Tells the report of the rows that SQL did not answer.
    pub fn report(self, report: &mut Report) {
        let Some(Cursor { left_to_script, broke_off, .. }) = self.cursor().take() else { return };
        let why = match broke_off {
            Some(error) => format!("after an error in it: {error}"),
            None => "because they fail, or take a path that it cannot follow".into(),
        };
        report.left_to_script = Some(left_to_script);
        report.notes.extend(
            (left_to_script > 0)
                .then(|| format!("the SQL left {} rows to the script, {why}", grouped(left_to_script))),
        );
    }
}

impl StandIn for Answers<'_, '_> {
    fn begin(&self, state: &State) -> Result<()> {
        let (layout, batches) = self.query.start(self.scope, state)?;
        let (held, arena) = (Vec::new(), Arena::new());
        *self.cursor() = Some(Cursor {
            layout,
            batches,
            held,
            used: 0,
            latest: 0,
            furthest: 0,
            left_to_script: 0,
            broke_off: None,
            arena,
        });
        Ok(())
    }

    fn next_chunk(&self) {
        if let Some(cursor) = &mut *self.cursor() {
            cursor.held.drain(..std::mem::take(&mut cursor.used));
        }
    }

    fn answer(&self, number: u64, batch: &mut Batch) -> Result<Option<Ending>> {
        let Some(cursor) = &mut *self.cursor() else { return Ok(None) };
        // The pump goes back when a table refuses one row of many.
        if number <= std::mem::replace(&mut cursor.latest, number) {
            cursor.used = 0;
        }
        let is_new = number > cursor.furthest;
        cursor.furthest = cursor.furthest.max(number);
        let ending = match cursor.write(self.query, number, batch) {
            Ok(true) => return Ok(Some(if batch.row_wrote() { Ending::Passed } else { Ending::Skipped })),
            Err(error) if error.kind() != ErrorKind::Row => return Err(error),
            Err(error) if !cursor.layout.has_script => Some(Ending::Rejected(error)),
            Ok(false) | Err(_) => None,
        };
        batch.undo_row();
        cursor.left_to_script += u64::from(is_new && ending.is_none());
        Ok(ending)
    }
}

impl Cursor {
    /// Writes the result rows of one source row. Having none means that it is skipped. False leaves it to the script.
    fn write(&mut self, query: &Query, number: u64, batch: &mut Batch) -> Result<bool> {
        loop {
            let mut rest = &self.held[self.used..];
            let Some(row) = packed::take_framed(&mut rest) else {
                match self.batches.next() {
                    Some(Ok(more)) => self.held.extend(more),
                    Some(Err(error)) if error.kind() != ErrorKind::Row => return Err(error),
                    Some(Err(error)) if query.is_derived() => self.broke_off = Some(error.message().into()),
                    Some(Err(error)) => return Err(error.into_kind(ErrorKind::Failure)),
                    None => return Ok(self.broke_off.is_none()),
                }
                continue;
            };
            self.arena.reset();
            let ValueRef::Integer(owner) = take(&mut { row }) else {
                unreachable!("`step` has checked the first column")
            };
            if owner as u64 > number {
                return Ok(true);
            }
            self.used = self.held.len() - rest.len();
            if owner as u64 == number {
                let values = unpack(row, &self.layout, &self.arena);
                if self.layout.has_script && holds(values[1]) {
                    return Ok(false);
                }
                self.layout.write(values, &self.arena, batch)?;
                // Derived SQL has one row for each, so there is no need to wait for the next.
                if query.is_derived() {
                    return Ok(true);
                }
            }
        }
    }
}
