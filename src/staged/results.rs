//! Runs the statements on a thread of their own, and hands over the rows of the last one in batches.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::Scope;

use rusqlite::Statement;
use rusqlite::types::{Type, ValueRef};

use super::layout::{Layout, ROW, holds};
use super::{KEY, Query};
use crate::data::Arena;
use crate::read::{Spool, packed};
use crate::runtime::State;
use crate::{Error, ErrorKind, Result, pump};

const BATCH_BYTES: usize = 128 << 10;

/// SQLite's steps from one look for an interruption to the next.
const STEPS_PER_CHECK: i32 = 100_000;

/// Each batch holds whole rows, each framed. An error is the last item.
pub(super) type Batches = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

/// Appends a value as its storage class and its bytes. Checking a text is left to the thread that has time.
#[inline]
fn pack(value: ValueRef, batch: &mut Vec<u8>) {
    batch.push(value.data_type() as u8);
    match value {
        ValueRef::Null => {}
        ValueRef::Integer(number) => batch.extend_from_slice(&number.to_ne_bytes()),
        ValueRef::Real(number) => batch.extend_from_slice(&number.to_ne_bytes()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => packed::put_bytes(bytes, batch),
    }
}

/// Takes the first value off a row, which is out of its frame.
#[inline]
pub(super) fn take<'a>(row: &mut &'a [u8]) -> ValueRef<'a> {
    const PACKED: &str = "`pack` wrote these bytes";
    let class = *row.split_off_first().expect(PACKED);
    let mut word = || row.split_off(..8).and_then(|word| word.try_into().ok()).expect(PACKED);
    match class {
        _ if class == Type::Null as u8 => ValueRef::Null,
        _ if class == Type::Integer as u8 => ValueRef::Integer(i64::from_ne_bytes(word())),
        _ if class == Type::Real as u8 => ValueRef::Real(f64::from_ne_bytes(word())),
        _ if class == Type::Text as u8 => ValueRef::Text(packed::take_framed(row).expect(PACKED)),
        _ => ValueRef::Blob(packed::take_framed(row).expect(PACKED)),
    }
}

#[inline]
pub(super) fn unpack<'a>(mut row: &'a [u8], layout: &Layout, arena: &'a Arena) -> &'a [ValueRef<'a>] {
    arena.alloc_slice_fill_with(layout.width, |_| take(&mut row))
}

/// What came of running statements into a temporary file.
struct Attempt {
    /// `None` if the last statement was not reached.
    layout: Option<Layout>,
    rows: Spool,
    needs_script: bool,
    done: Result<()>,
}

impl Query<'_> {
    /// Starts the statements. `state` is what `start()` has left.
    pub fn start<'s>(&'s self, scope: &'s Scope<'s, '_>, state: &State) -> Result<(Layout, Batches)> {
        if self.site.database.is_written() {
            return self.spooled(state);
        }
        let ((to_layout, layout), (to_batches, batches)) = (sync_channel(1), sync_channel(4));
        let state = state.clone();
        let work = move || {
            let send = |to: &SyncSender<_>, batch| to.send(batch).is_ok();
            let done = self.run(
                &self.statements(),
                &state,
                &mut |layout| drop(to_layout.send(layout)),
                &mut |batch, _| Ok(send(&to_batches, Ok(batch))),
            );
            done.err().map(|error| send(&to_batches, Err(error)))
        };
        let thread = std::thread::Builder::new().stack_size(pump::STACK_SIZE).spawn_scoped(scope, work);
        thread.map_err(|cause| Error::failure(format!("cannot start a thread: {cause}")))?;
        match layout.recv() {
            Ok(layout) => Ok((layout, Box::new(batches.into_iter()))),
            Err(_) => Err(batches
                .recv()
                .ok()
                .and_then(Result::err)
                .unwrap_or_else(|| Error::failure("the SQL did not run"))),
        }
    }

    /// The run needs this connection for its outputs, so the rows wait in a temporary file.
    fn spooled(&self, state: &State) -> Result<(Layout, Batches)> {
        // Derived INSERTs give the script's keys only if no row fails. Otherwise the script creates them.
        let statements = self.statements();
        let is_trial = self.is_derived() && statements.len() > 1;
        self.plan.databases.savepoint()?;
        let mut attempt = self.spool(&statements, state, is_trial);
        let has_row_error = attempt.done.as_ref().is_err_and(|error| error.kind() == ErrorKind::Row);
        let is_undone = is_trial && (attempt.needs_script || has_row_error);
        if attempt.done.is_ok() || is_undone || attempt.layout.is_some() {
            self.plan.databases.release(!is_undone).or_else(|lost| attempt.done.clone().and(Err(lost)))?;
        }
        if is_undone {
            attempt = self.spool(&statements[statements.len() - 1..], state, false);
        }
        let Attempt { layout, mut rows, done, .. } = attempt;
        let layout = layout.ok_or_else(|| done.clone().expect_err("a run that ends well has a layout"))?;
        self.site.execute("DROP TABLE IF EXISTS temp.stage")?;
        Ok((layout, Box::new(rows.take().chain(done.err().map(Err)))))
    }

    /// A trial ends at the first batch that has a row for the script.
    fn spool(&self, statements: &[&str], state: &State, is_trial: bool) -> Attempt {
        let (mut layout, mut rows, mut needs_script) = (None, Spool::default(), false);
        let done = self.run(statements, state, &mut |found| layout = Some(found), &mut |batch, flagged| {
            needs_script |= flagged;
            rows.push(&batch).map(|()| !(is_trial && flagged))
        });
        Attempt { layout, rows, needs_script, done }
    }

    /// `deliver` is told whether a batch has a row for the script, and answers whether to go on.
    fn run(
        &self,
        statements: &[&str],
        state: &State,
        announce: &mut dyn FnMut(Layout),
        deliver: &mut dyn FnMut(Vec<u8>, bool) -> Result<bool>,
    ) -> Result<()> {
        self.pieces.serve(self.plan, state, || {
            let mut connection = self.site.handle.lock();
            let monitor = self.plan.options.monitor.clone();
            let watched =
                connection.progress_handler(STEPS_PER_CHECK, Some(move || monitor.check().is_err()));
            watched.map_err(|cause| self.error(cause))?;
            let mut run = || {
                let (last, earlier) = statements.split_last().expect("`Query::new` refuses empty SQL");
                for sql in earlier {
                    let mut statement = self.prepare(&connection, sql)?;
                    let mut rows = statement.raw_query();
                    while rows.next().map_err(|cause| self.error(cause))?.is_some() {}
                }
                let mut statement = self.prepare(&connection, last)?;
                let layout = Layout::of(self.plan, &statement, self.by_row)?;
                let has_script = layout.has_script;
                announce(layout);
                self.step(&mut statement, has_script, deliver)
            };
            let done = run();
            done.and(connection.progress_handler(0, None::<fn() -> bool>).map_err(|cause| self.error(cause)))
        })
    }

    fn step(
        &self,
        statement: &mut Statement,
        has_script: bool,
        deliver: &mut dyn FnMut(Vec<u8>, bool) -> Result<bool>,
    ) -> Result<()> {
        let width = statement.column_count();
        let new_batch = || Vec::with_capacity(BATCH_BYTES + BATCH_BYTES / 8);
        let (mut rows, mut batch, mut flagged, mut latest) = (statement.raw_query(), new_batch(), false, 1);
        let ended = loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                Ok(None) => break Ok(()),
                Err(cause) => break Err(self.error(cause)),
            };
            let mut in_order = true;
            packed::put_framed(&mut batch, |batch| {
                for column in 0..width {
                    let value = row.get_ref_unwrap(column);
                    match (column, value) {
                        (0, ValueRef::Integer(number)) if number >= latest => latest = number,
                        (0, _) => in_order = !self.by_row,
                        (1, flag) if has_script => flagged |= holds(flag),
                        _ => {}
                    }
                    pack(value, batch);
                }
            });
            if !in_order {
                let message = format!("`{ROW}` must be stage.rowid, and the rows must be in its order");
                return Err(self
                    .plan
                    .job
                    .mistake(KEY, message)
                    .remedy(format!("end the SQL with ORDER BY {ROW}")));
            }
            if batch.len() >= BATCH_BYTES && !deliver(std::mem::replace(&mut batch, new_batch()), flagged)? {
                return Ok(());
            }
        };
        deliver(batch, flagged).and(ended)
    }

    /// A row error if the data is to blame.
    fn error(&self, cause: rusqlite::Error) -> Error {
        let job = &self.plan.job;
        if cause.sqlite_error_code() == Some(rusqlite::ErrorCode::ReadOnly)
            && !self.site.database.is_written()
        {
            let message = format!(
                "this SQL would change {}, which the job only reads",
                self.site.database.path().display()
            );
            return job.mistake(KEY, message).remedy("keep working tables apart, with CREATE TEMP TABLE");
        }
        let error = || self.site.database.error(cause).at(job.place(KEY));
        self.plan.options.monitor.check().err().unwrap_or_else(error)
    }
}
