//! Runs a job one row at a time, and hands over what each row did in place of writing files.

use std::ops::ControlFlow;

use crate::compile::ir::Phase;
use crate::data::{Arena, RowBuffer, Value};
use crate::lookup::Lookups;
use crate::plan::Plan;
use crate::pump::{self, Ending, Runner};
use crate::read::{Chunk, Source};
use crate::runtime::{Session, SourceRow, State};
use crate::write::{Batch, Held, Outputs};
use crate::{ErrorKind, Result};

/// One source row, or `start()` or `finish()`.
pub(crate) struct Step<'a> {
    pub phase: Phase,
    /// Where the row is in the source, or the name of the function.
    pub origin: String,
    /// Every source column, if there is a row and it could be read.
    pub source: Option<&'a [Value<'a>]>,
    /// The lookups that were called, if the runner traces them.
    pub trace: Vec<String>,
    pub batch: &'a Batch,
    /// `None` if the run fails here.
    pub ending: Option<&'a Ending>,
    pub stopped: bool,
}

struct Stepper<'r, V> {
    plan: &'r Plan,
    runner: Runner<'r>,
    outputs: Outputs,
    session: Session,
    batch: Batch,
    visit: V,
}

/// Shows `visit` the steps of the first `limit` rows, and tells whether the source has more.
/// The plan is a rehearsal: tables are written, so that they can refuse rows, but never committed.
pub(crate) fn run<'r>(
    plan: &'r Plan,
    source: Source,
    mut outputs: Outputs,
    runner: Runner<'r>,
    limit: u64,
    visit: impl FnMut(Step) -> Result<()>,
) -> Result<bool> {
    outputs.tables_mut().try_for_each(|table| table.start())?;
    plan.catalog.preload(source.estimated_rows())?;
    let session =
        Session { lookups: Lookups::new(&plan.catalog)?, state: State::new(plan.position.state.clone()) };
    let batch = batch_of_values(plan, &outputs);
    let mut stepper = Stepper { plan, runner, outputs, session, batch, visit };
    let is_stopped = stepper.function(Phase::Start, "start()", 0)?.is_break();
    match if is_stopped { Some(0) } else { stepper.rows(source, limit)? } {
        Some(read) => stepper.function(Phase::Finish, "finish()", read).map(|_| false),
        None => Ok(true),
    }
}

/// A batch that keeps values. A `RowBuffer` cannot hold nested ones, so a format that can keeps its bytes.
fn batch_of_values(plan: &Plan, outputs: &Outputs) -> Batch {
    let sinks = outputs.batch().sinks.into_iter().zip(&plan.program.outputs);
    Batch::new(sinks.map(|(sink, output)| match &sink.held {
        Held::Bytes(encoder, _) if encoder.row(&[Value::Array(&[])], &mut Vec::new()).is_ok() => sink.held,
        _ => Held::Rows(RowBuffer::new(output.columns.len())),
    }))
}

impl<V: FnMut(Step) -> Result<()>> Stepper<'_, V> {
    /// The number of rows, unless `limit` left some unread.
    fn rows(&mut self, source: Source, limit: u64) -> Result<Option<u64>> {
        let plan = self.plan;
        let window = pump::window(plan, &source);
        let columns: Vec<usize> = (0..source.columns().len()).collect();
        let (mut reader, decoder) = source.start(&columns, pump::chunk_size(plan, Some(0)))?;
        let (mut chunk, mut arena) = (Chunk::default(), Arena::new());
        let (mut number, mut read) = (0, 0);
        while number < window.end && reader.read(&mut chunk)? {
            arena.reset();
            let rows = decoder.decode(&chunk, &arena);
            for index in 0..rows.len() {
                number += 1;
                if !window.contains(&(number - 1)) {
                    continue;
                }
                if read == limit {
                    return Ok(None);
                }
                read += 1;
                let source = rows.get(index);
                let ending = source.map_err(Clone::clone).and_then(|all| {
                    let used = plan.program.used_columns.iter().map(|column| all[*column]);
                    let values = Some(&*arena.alloc_slice_fill_iter(used));
                    self.script(
                        Phase::Row,
                        SourceRow { values, number, file: rows.file(), ..SourceRow::default() },
                    )
                });
                if self.show(Phase::Row, rows.origin(index), source.ok(), ending)?.is_break() {
                    return Ok(Some(read));
                }
            }
        }
        Ok(Some(read))
    }

    fn function(&mut self, phase: Phase, name: &str, number: u64) -> Result<ControlFlow<()>> {
        if self.plan.program.script.plain.phase(phase).is_none() {
            return Ok(ControlFlow::Continue(()));
        }
        let ending = match self.script(phase, SourceRow { number, ..SourceRow::default() }) {
            // There is no row to reject.
            Ok(Ending::Rejected(error)) | Err(error) => Err(error.into_kind(ErrorKind::Failure)),
            ending => ending,
        };
        self.show(phase, name.into(), None, ending)
    }

    /// Runs the script, and writes its rows to the tables. A refusal undoes both.
    fn script(&mut self, phase: Phase, row: SourceRow) -> Result<Ending> {
        let Self { plan, runner, outputs, session, batch, .. } = self;
        plan.databases.savepoint()?;
        let ending = runner.run(phase, row, session, batch)?;
        if outputs.tables().next().is_none() {
            return plan.databases.release(true).map(|()| ending);
        }
        // Writing takes the rows out of a batch, and they are still to be shown.
        let refusal = pump::write_row(plan, session, outputs, &mut batch.clone(), 0, true)?;
        Ok(refusal.inspect(|_| batch.undo_row()).map_or(ending, Ending::Rejected))
    }

    /// Breaks after `stop()`.
    fn show(
        &mut self,
        phase: Phase,
        origin: String,
        source: Option<&[Value]>,
        ending: Result<Ending>,
    ) -> Result<ControlFlow<()>> {
        let ending = ending.or_else(|error| match error.kind() {
            ErrorKind::Row => Ok(Ending::Rejected(error)),
            _ if phase == Phase::Row && source.is_none() => Err(error),
            _ => Err(error.during(&origin)),
        });
        let trace = self.runner.trace.as_mut().map(std::mem::take).unwrap_or_default();
        let stopped = std::mem::take(&mut self.runner.stopped);
        let batch = &self.batch;
        (self.visit)(Step { phase, origin, source, trace, batch, ending: ending.as_ref().ok(), stopped })?;
        self.batch.clear();
        self.session.state.keep();
        ending.map(|_| if stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
