//! One thread's work: chunk after chunk, each in as few segments as memory and commits allow.

use std::ops::Range;

use super::feed::Feed;
use super::ledger::{Ledger, Segment};
use super::lookahead::Lookahead;
use super::runner::{Ending, Runner, StandIn};
use super::schedule::Schedule;
use super::threads::Seats;
use super::turnstile::Turnstile;
use crate::compile::ir::Phase;
use crate::data::Arena;
use crate::functions::Context;
use crate::lookup::{BLOCK, Picked};
use crate::native::Native;
use crate::plan::Plan;
use crate::read::{Chunk, Decoder, Rows};
use crate::runtime::{Session, SourceRow, State};
use crate::write::{Batch, Outputs};
use crate::{Error, ErrorKind, Result};

/// A segment ends once it holds this much, so rows that emit many rows need no more memory.
const MAX_SEGMENT_BYTES: usize = 4 << 20;

/// The most rows that run straight on. It divides `BLOCK`, so no block's start is passed over.
const STRETCH: usize = BLOCK / 4;

/// What all the threads of a run use.
pub(crate) struct Shared<'r> {
    pub plan: &'r Plan,
    pub schedule: &'r Schedule,
    pub native: Option<&'r Native<'r>>,
    pub stand_in: Option<&'r dyn StandIn>,
    pub feed: Feed,
    pub decoder: Decoder,
    /// The records to run, counted from 0.
    pub window: Range<u64>,
    /// The number of records in the chunks so far, if anything depends on it.
    pub numbering: Option<Turnstile<u64>>,
    /// `None` if the source has a thread of its own, whose processor a worker would mistake for a free one.
    pub seats: Option<Seats>,
    /// An empty batch, for each thread to copy.
    pub batch: Batch,
    pub ledger: Turnstile<Ledger<'r>>,
}

pub(crate) struct Worker<'w, 'r> {
    shared: &'w Shared<'r>,
    runner: Runner<'r>,
    /// `None` if the threads share the ledger's.
    session: Option<Session>,
    batch: Batch,
    /// A table refused a row of the last chunk, so it may well refuse one of the next.
    expects_refusal: bool,
    /// For each of `Effects::foreseen`, whether many rows of the last segment called its lookup.
    is_usual: Vec<bool>,
}

/// The part of a decoded chunk that is still to run.
struct Pending<'p, 'a> {
    rows: &'p Rows<'a>,
    lookahead: &'p Lookahead<'p>,
    picked: &'p [Option<Picked<'p>>],
    /// How many records come before the chunk.
    before: u64,
    range: Range<usize>,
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
        let [start, end] = [shared.window.start, shared.window.end]
            .map(|bound| bound.saturating_sub(before).min(count) as usize);
        let lookahead = &Lookahead { plan: shared.plan, rows, context };
        let calls = shared.plan.program.effects.foreseen.iter().zip(&self.is_usual);
        let pick = |(call, is_usual): (_, &bool)| {
            (*is_usual && shared.native.is_some()).then(|| lookahead.pick(call))?
        };
        let picked = &Vec::from_iter(calls.map(pick));
        let mut pending = Pending { rows, lookahead, picked, before, range: start.min(end)..end };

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
        let plan = self.shared.plan;
        let row_by_row = matches!(self.shared.schedule, Schedule::RowByRow(_));
        let mut careful = row_by_row || std::mem::take(&mut self.expects_refusal);
        if early.is_none() {
            self.anticipate(pending, session);
        }
        let mut not_undone = None;
        while !pending.range.is_empty() && !ledger.is_over() {
            let allowance = Ledger::allowance(&plan.job, ledger.rows.rejected);
            let segment = if careful {
                let mut segment = self.segment(pending, session, allowance, Some(&mut ledger.outputs));
                // A script that draws random values need not be refused again.
                let refusal = not_undone.take().map(|error: Error| error.into_kind(ErrorKind::Failure));
                segment.failure = segment.failure.or(refusal);
                segment
            } else {
                // All rows at once. If that fails, each row by itself shows which one is at fault.
                let must_undo = plan.job.errors.is_some()
                    || plan.program.effects.writes.is_some()
                    || !ledger.outputs.tables().all(|table| table.is_replayable());
                if must_undo {
                    plan.databases.savepoint()?;
                }
                // A segment that ran early did not know how many rejects came before it.
                let early = early.take().filter(|early| early.rows.rejected <= allowance);
                let segment = early.unwrap_or_else(|| {
                    self.batch.clear();
                    self.segment(pending, session, allowance, None)
                });
                let refusal = refusal(ledger.outputs.write_tables(&mut self.batch))?;
                careful = refusal.is_some();
                if must_undo {
                    plan.databases
                        .release(!careful)
                        .map_err(|error| segment.failure.clone().unwrap_or(error))?;
                } else {
                    not_undone = refusal;
                }
                if careful {
                    roll_back(plan, session, &mut ledger.outputs, 0);
                    self.batch.clear();
                    continue;
                }
                segment
            };
            pending.range.start += segment.rows.read as usize;
            session.state.keep();
            ledger.record(segment, &mut self.batch, &session.state.values)?;
        }
        Ok(())
    }

    /// Runs rows from the start of `pending`. With `tables`, each row is written to them at once.
    fn segment(
        &mut self,
        pending: &Pending,
        session: &mut Session,
        allowance: u64,
        mut tables: Option<&mut Outputs>,
    ) -> Segment {
        let Pending { rows, picked, before, range, .. } = pending;
        let plan = self.shared.plan;
        let done =
            (before + range.start as u64).saturating_sub(self.shared.window.start) + plan.position.read;
        let until_commit =
            plan.job.destination.commit_every.map_or(u64::MAX, |every| every.get() - done % every);
        // With no table to refuse a row, no row runs again.
        let is_final = plan.program.effects.changes_state.is_some() && !plan.databases.any_written();
        let mut segment = Segment::default();
        let end = range.end.min(range.start.saturating_add(until_commit.try_into().unwrap_or(usize::MAX)));
        let (mut index, ledger) = (range.start, &self.shared.ledger);
        while index < end {
            if index % BLOCK == 0 {
                picked.iter().flatten().for_each(|picked| picked.warm(index..end.min(index + BLOCK)));
            }
            let room = MAX_SEGMENT_BYTES.saturating_sub(segment.reject_lines.len());
            let has_room = |batch: &Batch, state: &State| batch.bytes() + state.logged_bytes <= room;
            let ending = plan.options.monitor.check().and_then(|()| match rows.get(index) {
                Ok(values) => {
                    let row = SourceRow {
                        values: Some(values),
                        number: before + index as u64 + 1,
                        file: rows.file(),
                        picked: (picked, index),
                    };
                    let mut following = rows.good(index + 1..end.min((index + 1).next_multiple_of(STRETCH)));
                    let next = |batch: &mut Batch, state: &State, called_skip: bool| {
                        let goes_on = has_room(batch, state)
                            && !plan.options.monitor.is_cancelled()
                            && !ledger.is_closed();
                        let values = following.next().filter(|_| goes_on)?;
                        let has_passed = batch.keep_row() && !called_skip;
                        segment.rows.passed += u64::from(has_passed);
                        segment.rows.skipped += u64::from(!has_passed);
                        index += 1;
                        Some(values)
                    };
                    let ending = match &mut tables {
                        None => self.runner.run_on(Phase::Row, row, session, &mut self.batch, next),
                        Some(tables) => self.run_and_write(row, session, tables),
                    };
                    segment.rows.interpreted += u64::from(self.runner.interpreted);
                    segment.stopped = self.runner.stopped;
                    ending.map_err(|error| error.during(rows.origin(index)))
                }
                Err(error) if error.kind() == ErrorKind::Row => Ok(Ending::Rejected(error.clone())),
                Err(error) => Err(error.clone().during(rows.origin(index))),
            });
            match ending {
                Ok(Ending::Passed) => segment.rows.passed += 1,
                Ok(Ending::Skipped) => segment.rows.skipped += 1,
                Ok(Ending::Rejected(error)) => segment.reject(rows, index, error, &plan.job),
                Err(error) => segment.failure = Some(error),
            }
            self.batch.keep_row();
            if is_final {
                session.state.keep();
            }
            if segment.stopped
                || segment.failure.is_some()
                || segment.rows.rejected > allowance
                || !has_room(&self.batch, &session.state)
                || ledger.is_closed()
            {
                break;
            }
            index += 1;
        }
        segment.rows.read = segment.rows.passed + segment.rows.skipped + segment.rows.rejected;
        segment.tally = session.lookups.take_tally();
        for (call, is_usual) in plan.program.effects.foreseen.iter().zip(&mut self.is_usual) {
            *is_usual = 2 * segment.tally.calls(call.lookup) >= segment.rows.read;
        }
        segment.gave_up_at = self.runner.gave_up_at;
        self.batch.seal();
        segment
    }

    fn run_and_write(
        &mut self,
        row: SourceRow,
        session: &mut Session,
        tables: &mut Outputs,
    ) -> Result<Ending> {
        let plan = self.shared.plan;
        // Without `[errors]`, a refused row ends the run, which undoes everything.
        let survivable = plan.job.errors.is_some();
        let state = session.state.mark();
        if survivable {
            plan.databases.savepoint()?;
        }
        let ending = self.runner.run(Phase::Row, row, session, &mut self.batch)?;
        let Some(refusal) = write_row(plan, session, tables, &mut self.batch, state, survivable)? else {
            return Ok(ending);
        };
        self.batch.undo_row();
        self.expects_refusal = true;
        Ok(Ending::Rejected(refusal))
    }

    fn anticipate(&self, Pending { lookahead, range, .. }: &Pending, session: &mut Session) {
        match self.shared.stand_in {
            Some(stand_in) => stand_in.next_chunk(),
            None => lookahead.announce(range.clone(), &mut session.lookups),
        }
    }
}

/// Writes one source row's batch to the tables, and ends its savepoint. If a table refuses it, this gives
/// the error, and takes the state back to the mark `state`.
pub(crate) fn write_row(
    plan: &Plan,
    session: &mut Session,
    tables: &mut Outputs,
    batch: &mut Batch,
    state: usize,
    has_savepoint: bool,
) -> Result<Option<Error>> {
    let refusal = refusal(tables.write_tables(batch))?;
    if has_savepoint {
        plan.databases.release(refusal.is_none())?;
    }
    session.lookups.destinations_changed(&plan.catalog);
    Ok(refusal.inspect(|_| roll_back(plan, session, tables, state)))
}

/// Brings what the run remembers in line with databases that were rolled back.
fn roll_back(plan: &Plan, session: &mut Session, outputs: &mut Outputs, state: usize) {
    outputs.rolled_back();
    session.lookups.rolled_back(&plan.catalog);
    session.state.undo_to(state);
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
