//! One thread's work: chunk after chunk, each in as few segments as memory and commits allow.

use super::crew::Shared;
use super::ledger::Ledger;
use super::lookahead::Lookahead;
use super::runner::{Ending, Runner};
use super::schedule::Schedule;
use super::segment::{Pending, Segment};
use super::turnstile::Turnstile;
use crate::compile::ir::Phase;
use crate::data::Arena;
use crate::functions::Context;
use crate::plan::Plan;
use crate::read::{self, Chunk, Rows};
use crate::runtime::{Session, SourceRow};
use crate::write::{Batch, Outputs};
use crate::{Error, ErrorKind, Result};

pub(super) struct Worker<'w, 'r> {
    pub shared: &'w Shared<'r>,
    pub runner: Runner<'r>,
    /// `None` if the threads share the ledger's.
    session: Option<Session>,
    pub batch: Batch,
    /// A table refused a row of the last chunk, so it may well refuse one of the next.
    expects_refusal: bool,
    /// For each of `Effects::foreseen`, whether many rows of the last segment called its lookup.
    pub is_usual: Vec<bool>,
}

/// What came of writing a segment's rows to the tables all at once.
enum Bulk {
    Written(Segment),
    /// A table refused one. With the error, the rows before it could not be taken out again.
    Refused(Option<Error>),
}

impl<'w, 'r> Worker<'w, 'r> {
    pub fn new(shared: &'w Shared<'r>, session: Option<Session>) -> Self {
        let mut runner = Runner::new(shared.plan, shared.native);
        runner.stand_in = shared.stand_in;
        Self {
            shared,
            runner,
            session,
            batch: shared.batch.clone(),
            expects_refusal: false,
            is_usual: vec![true; shared.plan.program.effects.foreseen.len()],
        }
    }

    /// Runs chunks until the source or the run ends. Gives the session back.
    pub fn work(mut self, number: usize) -> Option<Session> {
        let shared = self.shared;
        let (mut chunk, mut arena, mut context) = (Chunk::default(), Arena::new(), shared.plan.context());
        let spread = || shared.seats.iter().for_each(|seats| seats.spread(number));
        spread();
        while let Some((ticket, read)) = shared.feed.next(&mut chunk, || shared.ledger.is_closed()) {
            spread();
            arena.reset();
            context.arena.reset();
            match read {
                Ok(()) => self.chunk(ticket, &shared.decoder.decode(&chunk, &arena), &context),
                Err(error) => {
                    if let Some(mut ledger) = shared.ledger.enter(ticket) {
                        ledger.failure = Some(error);
                    }
                }
            }
        }
        self.session.take()
    }

    fn chunk(&mut self, ticket: u64, rows: &Rows, context: &Context) {
        let shared = self.shared;
        let count = rows.len() as u64;
        let before =
            shared.numbering.as_ref().and_then(|numbering| numbering.enter(ticket)).map_or(0, |mut total| {
                *total += count;
                *total - count
            });
        let lookahead = &Lookahead { plan: shared.plan, rows, context };
        let calls = shared.plan.program.effects.foreseen.iter().zip(&self.is_usual);
        let pick = |(call, is_usual): (_, &bool)| {
            (*is_usual && shared.native.is_some()).then(|| lookahead.pick(call))?
        };
        let picked = &Vec::from_iter(calls.map(pick));
        let mut pending =
            Pending { rows, lookahead, picked, before, range: read::within(&shared.window, before, count) };

        let mut own = self.session.take();
        let early = own.as_mut().filter(|_| !self.expects_refusal).map(|session| {
            self.anticipate(&pending, session);
            self.segment(&pending, session, Ledger::allowance(&shared.plan.job, 0), None)
        });
        if let Some(mut ledger) = shared.ledger.enter(ticket) {
            let mut common = ledger.session.take();
            let session =
                own.as_mut().or(common.as_mut()).expect("either the thread or the ledger has a session");
            ledger.failure = self.deliver(&mut pending, early, session, &mut ledger).err();
            ledger.session = common;
            if ledger.is_over() || before + count >= shared.window.end {
                shared.ledger.close();
            }
        }
        self.session = own;
    }

    /// In its turn: writes the segment that ran `early`, then runs and writes the rest of the chunk.
    fn deliver(
        &mut self,
        pending: &mut Pending,
        mut early: Option<Segment>,
        session: &mut Session,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let mut row_by_row = matches!(self.shared.schedule, Schedule::RowByRow(_))
            || std::mem::take(&mut self.expects_refusal);
        if early.is_none() {
            self.anticipate(pending, session);
        }
        let mut not_undone: Option<Error> = None;
        while !pending.range.is_empty() && !ledger.is_over() {
            let allowance = Ledger::allowance(&self.shared.plan.job, ledger.rows.rejected);
            let segment = if row_by_row {
                let mut segment = self.segment(pending, session, allowance, Some(&mut ledger.outputs));
                // A script that draws random values need not be refused again.
                let refusal = not_undone.take().map(|error| error.into_kind(ErrorKind::Failure));
                segment.failure = segment.failure.or(refusal);
                segment
            } else {
                match self.write_in_bulk(pending, early.take(), session, allowance, &mut ledger.outputs)? {
                    Bulk::Written(segment) => segment,
                    // Each row by itself shows which one is at fault.
                    Bulk::Refused(error) => {
                        (row_by_row, not_undone) = (true, error);
                        continue;
                    }
                }
            };
            pending.range.start += segment.rows.read as usize;
            session.state.keep();
            ledger.record(segment, &mut self.batch, &session.state.values)?;
        }
        Ok(())
    }

    /// Writes the next segment to the tables. It runs first, unless it has run `early`.
    fn write_in_bulk(
        &mut self,
        pending: &Pending,
        early: Option<Segment>,
        session: &mut Session,
        allowance: u64,
        outputs: &mut Outputs,
    ) -> Result<Bulk> {
        let plan = self.shared.plan;
        let must_undo = plan.job.errors.is_some()
            || plan.program.effects.writes.is_some()
            || !outputs.tables().all(|table| table.is_replayable());
        if must_undo {
            plan.databases.savepoint()?;
        }
        // A segment that ran early did not know how many rejects came before it.
        let segment = early.filter(|early| early.rows.rejected <= allowance).unwrap_or_else(|| {
            self.batch.clear();
            self.segment(pending, session, allowance, None)
        });
        let refusal = refusal(outputs.write_tables(&mut self.batch))?;
        if must_undo {
            plan.databases
                .release(refusal.is_none())
                .map_err(|error| segment.failure.clone().unwrap_or(error))?;
        }
        if refusal.is_none() {
            return Ok(Bulk::Written(segment));
        }
        roll_back(plan, session, outputs, 0);
        self.batch.clear();
        Ok(Bulk::Refused(refusal.filter(|_| !must_undo)))
    }

    /// Runs one row and writes it to the tables. If one of them refuses it, the row is rejected.
    pub(super) fn run_and_write(
        &mut self,
        row: SourceRow,
        session: &mut Session,
        tables: &mut Outputs,
    ) -> Result<Ending> {
        let plan = self.shared.plan;
        // Without `[errors]`, a refused row ends the run, which undoes everything.
        let survivable = plan.job.errors.is_some();
        let mark = session.state.mark();
        if survivable {
            plan.databases.savepoint()?;
        }
        let ending = self.runner.run(Phase::Row, row, session, &mut self.batch)?;
        let Some(refusal) = write_row(plan, session, tables, &mut self.batch, mark, survivable)? else {
            return Ok(ending);
        };
        self.batch.undo_row();
        self.expects_refusal = true;
        Ok(Ending::Rejected(refusal))
    }

    fn anticipate(&self, pending: &Pending, session: &mut Session) {
        match self.shared.stand_in {
            Some(stand_in) => stand_in.next_chunk(),
            None => pending.lookahead.announce(pending.range.clone(), &mut session.lookups),
        }
    }
}

/// Writes one source row's batch to the tables, and ends its savepoint. If a table refuses it, this gives
/// the error, and takes the state back to `mark`.
pub(crate) fn write_row(
    plan: &Plan,
    session: &mut Session,
    tables: &mut Outputs,
    batch: &mut Batch,
    mark: usize,
    has_savepoint: bool,
) -> Result<Option<Error>> {
    let refusal = refusal(tables.write_tables(batch))?;
    if has_savepoint {
        plan.databases.release(refusal.is_none())?;
    }
    session.lookups.destinations_changed(&plan.catalog);
    Ok(refusal.inspect(|_| roll_back(plan, session, tables, mark)))
}

/// Brings what the run remembers in line with databases that were rolled back.
fn roll_back(plan: &Plan, session: &mut Session, outputs: &mut Outputs, mark: usize) {
    outputs.rolled_back();
    session.lookups.rolled_back(&plan.catalog);
    session.state.undo_to(mark);
}

/// The error, if a table refused a row.
fn refusal(written: Result<()>) -> Result<Option<Error>> {
    match written {
        Err(error) if error.kind() == ErrorKind::Row => Ok(Some(error)),
        other => other.map(|()| None),
    }
}

impl Drop for Worker<'_, '_> {
    /// No thread may wait for the turn of one that has panicked.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.shared.ledger.close();
            self.shared.numbering.iter().for_each(Turnstile::close);
        }
    }
}
