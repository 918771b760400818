//! Runs the script on one row, with whichever engine can, and undoes a row that is rejected.

use crate::compile::ir::{Phase, Span};
use crate::data::{Arena, Value};
use crate::functions::Context;
use crate::native::Native;
use crate::plan::Plan;
use crate::runtime::{Exit, Host, Session, SourceRow, State};
use crate::script::Interpreter;
use crate::write::Batch;
use crate::{Error, ErrorKind, Result};

/// Rows that run straight on share the arena, until it is this large.
const SHARED_ARENA_BYTES: usize = 1 << 20;

/// Knows what the script would write for most rows, as staged SQL does.
pub(crate) trait StandIn: Sync {
    /// `start()` has run, and no savepoint is open.
    fn begin(&self, state: &State) -> Result<()>;
    /// The rows so far will not be asked for again.
    fn next_chunk(&self);
    /// Writes what a row gives. `None`, with nothing written, if the script has to run it.
    fn answer(&self, number: u64, batch: &mut Batch) -> Result<Option<Ending>>;
}

/// One thread's engines.
pub(crate) struct Runner<'r> {
    plan: &'r Plan,
    native: Option<&'r Native<'r>>,
    pub stand_in: Option<&'r dyn StandIn>,
    /// Made when a row first needs it.
    interpreter: Option<Interpreter>,
    context: Context,
    /// Whether the last row called `stop()`.
    pub stopped: bool,
    /// Whether the last row ran on the interpreter.
    pub interpreted: bool,
    /// The first place at which compiled code gave a row up.
    pub gave_up_at: Option<Span>,
    /// If set, receives a line for each lookup that the interpreter calls.
    pub trace: Option<Vec<String>>,
}

/// The row that is running, and how long the state's log and the printed text were before it.
struct Start<'a> {
    row: SourceRow<'a>,
    state: usize,
    printed: usize,
}

/// How a row ended. What it wrote is in the batch, neither kept nor undone yet, unless it was rejected.
pub(crate) enum Ending {
    Passed,
    Skipped,
    Rejected(Error),
}

impl<'r> Runner<'r> {
    pub fn new(plan: &'r Plan, native: Option<&'r Native<'r>>) -> Self {
        let context = plan.context();
        Self {
            plan,
            native,
            stand_in: None,
            interpreter: None,
            context,
            stopped: false,
            interpreted: false,
            gave_up_at: None,
            trace: None,
        }
    }

    /// An error ends the run.
    pub fn run(
        &mut self,
        phase: Phase,
        row: SourceRow,
        session: &mut Session,
        batch: &mut Batch,
    ) -> Result<Ending> {
        self.run_on(phase, row, session, batch, |_, _, _| None)
    }

    /// Runs `row`, and goes straight on to the rows after it for as long as nothing unusual happens.
    /// That spares them all that is set up for a row. The ending is that of the last.
    ///
    /// `next` is told whether a row called `skip()`. If it gives the next row, it has kept this one.
    #[inline]
    pub fn run_on<'a>(
        &mut self,
        phase: Phase,
        row: SourceRow<'a>,
        session: &mut Session,
        batch: &mut Batch,
        mut next: impl FnMut(&mut Batch, &State, bool) -> Option<&'a [Value<'a>]>,
    ) -> Result<Ending> {
        if let Some(stand_in) = self.stand_in
            && let Some(ending) = stand_in.answer(row.number, batch)?
        {
            self.interpreted = false;
            return Ok(ending);
        }
        let mut start = Start { row, state: session.state.mark(), printed: batch.printed.len() };
        self.interpreted = self.native.is_none();
        loop {
            let exit = self.attempt(phase, &mut start, session, batch, &mut next)?;
            let keep = matches!(exit, None | Some(Exit::Skip));
            if let Err(later) = session.lookups.end_row(&self.plan.catalog, keep) {
                return Err(match exit {
                    Some(Exit::Error(cause, _)) if cause.kind() != ErrorKind::Row => cause,
                    _ => later,
                });
            }
            if !keep {
                session.state.undo_to(start.state);
                batch.undo_row();
            }
            return match exit {
                None if batch.row_wrote() => Ok(Ending::Passed),
                None | Some(Exit::Skip) => Ok(Ending::Skipped),
                Some(Exit::Reject(error) | Exit::Error(error, _)) if error.kind() == ErrorKind::Row => {
                    Ok(Ending::Rejected(error))
                }
                Some(Exit::Reject(error) | Exit::Error(error, _)) => Err(error),
                Some(Exit::Interpret(span)) => {
                    self.give_up(span);
                    batch.printed.truncate(start.printed);
                    continue;
                }
            };
        }
    }

    /// Runs rows on one engine until one ends unusually or `next` gives none. `start` follows along.
    #[inline]
    fn attempt<'a>(
        &mut self,
        phase: Phase,
        start: &mut Start<'a>,
        session: &mut Session,
        batch: &mut Batch,
        next: &mut impl FnMut(&mut Batch, &State, bool) -> Option<&'a [Value<'a>]>,
    ) -> Result<Option<Exit<'static>>> {
        let Plan { program, catalog, .. } = self.plan;
        self.context.arena.reset();
        let context = &self.context;
        let dst = context.arena.alloc_slice_fill_copy(program.outputs[0].columns.len(), Value::Unassigned);
        let steps_left = context.limits.operations.min(i64::MAX as u64) as i64;
        let mut host = Host {
            program,
            catalog,
            context,
            session,
            batch,
            row: start.row,
            dst,
            steps_left,
            stopped: false,
            exit: None,
            trace: self.trace.as_mut(),
        };
        let emits_at_end = phase == Phase::Row && program.effects.emits.is_none();

        match (self.native, &mut self.interpreter) {
            (Some(native), _) if !self.interpreted => {
                // A stand-in is asked before each row.
                let may_go_on = self.stand_in.is_none();
                loop {
                    native.run(phase, &mut host);
                    end(&mut host, emits_at_end);
                    let is_ordinary = may_go_on
                        && matches!(host.exit, None | Some(Exit::Skip))
                        && !host.stopped
                        && !host.session.lookups.has_written()
                        && context.arena.allocated_bytes() <= SHARED_ARENA_BYTES;
                    let following =
                        is_ordinary.then(|| next(host.batch, &host.session.state, host.exit.is_some()));
                    let Some(values) = following.flatten() else { break };
                    start.row.advance(values);
                    (start.state, start.printed) = (host.session.state.mark(), host.batch.printed.len());
                    host.row.advance(values);
                    host.dst.fill(Value::Unassigned);
                    host.steps_left = steps_left;
                    host.exit.take_if(|exit| matches!(exit, Exit::Skip));
                }
            }
            (_, interpreter) => {
                match interpreter {
                    Some(interpreter) => interpreter.run(phase, &mut host),
                    unmade => unmade.insert(Interpreter::new(program, context)?).run(phase, &mut host),
                }
                end(&mut host, emits_at_end);
            }
        }
        self.stopped = host.stopped;
        Ok(match host.exit.take() {
            None => None,
            Some(Exit::Skip) => Some(Exit::Skip),
            Some(Exit::Reject(error) | Exit::Error(error, _)) => Some(error.into()),
            Some(Exit::Interpret(span)) if !self.interpreted => Some(Exit::Interpret(span)),
            Some(Exit::Interpret(span)) => {
                Some(Error::failure("the interpreter cannot run this").at(program.script.place(span)).into())
            }
        })
    }

    #[cold]
    fn give_up(&mut self, span: Span) {
        self.interpreted = true;
        self.gave_up_at.get_or_insert(span);
        // The arena keeps its largest block, which may be what was too much.
        self.context.arena = Arena::new();
    }
}

/// Writes `dst` after a script that ran to its end, unless the script calls `emit()` itself.
#[inline(always)]
fn end(host: &mut Host, emits_at_end: bool) {
    if emits_at_end
        && host.exit.is_none()
        && let Err(error) = host.emit()
    {
        host.exit = Some(error.into());
    }
}
