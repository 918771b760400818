//! The loop over a chunk's rows. A segment is as many of them as run before anything is recorded.

use std::ops::Range;

use super::crew::Shared;
use super::lookahead::Lookahead;
use super::runner::Ending;
use super::worker::Worker;
use crate::compile::ir::{Phase, Span};
use crate::job::Job;
use crate::lookup::{BLOCK, Picked, Tally};
use crate::read::Rows;
use crate::runtime::{Session, SourceRow, State};
use crate::write::{Batch, Outputs};
use crate::{Error, ErrorKind, RowCounts};

/// A segment ends once it holds this much, so rows that emit many rows need no more memory.
const MAX_SEGMENT_BYTES: usize = 4 << 20;

/// The most rows that run straight on. It divides `BLOCK`, so no block's start is passed over.
const STRETCH: usize = BLOCK / 4;

/// The part of a decoded chunk that is still to run.
pub(super) struct Pending<'p, 'a> {
    pub rows: &'p Rows<'a>,
    pub lookahead: &'p Lookahead<'p>,
    pub picked: &'p [Option<Picked<'p>>],
    /// How many records come before the chunk.
    pub before: u64,
    pub range: Range<usize>,
}

/// What became of some consecutive source rows. What they wrote is in a `Batch`.
#[derive(Default)]
pub(crate) struct Segment {
    pub rows: RowCounts,
    pub tally: Tally,
    pub reject_lines: Vec<u8>,
    /// The first and the last reject, each with its place in the source.
    pub first_reject: Option<String>,
    pub last_reject: Option<Error>,
    /// The last row called `stop()`.
    pub stopped: bool,
    /// What ended the run, after the rows that are counted.
    pub failure: Option<Error>,
    pub gave_up_at: Option<Span>,
}

impl Segment {
    pub fn reject(&mut self, rows: &Rows, index: usize, error: Error, job: &Job) {
        let reason = job.params.redact(&error.brief());
        rows.write_reject(index, &reason, &mut self.reject_lines);
        let origin = rows.origin(index);
        self.rows.rejected += 1;
        self.first_reject.get_or_insert_with(|| format!("{origin}: {reason}"));
        self.last_reject = Some(error.during(origin));
    }
}

impl Worker<'_, '_> {
    /// Runs rows from the start of `pending`. With `tables`, each row is written to them at once.
    pub(super) fn segment(
        &mut self,
        pending: &Pending,
        session: &mut Session,
        allowance: u64,
        mut tables: Option<&mut Outputs>,
    ) -> Segment {
        let Pending { rows, picked, before, range, .. } = pending;
        let plan = self.shared.plan;
        // With no table to refuse a row, no row runs again.
        let is_final = plan.program.effects.changes_state.is_some() && !plan.databases.any_written();
        let mut segment = Segment::default();
        let end = self.next_commit(pending).min(range.end);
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
        self.close(segment, session)
    }

    /// The index in the chunk before which the next commit falls.
    #[inline(always)]
    fn next_commit(&self, pending: &Pending) -> usize {
        let Shared { plan, window, .. } = self.shared;
        let Some(every) = plan.job.destination.commit_every else { return usize::MAX };
        let start = pending.range.start;
        let done = (pending.before + start as u64).saturating_sub(window.start) + plan.position.read;
        start.saturating_add((every.get() - done % every).try_into().unwrap_or(usize::MAX))
    }

    /// Completes a segment's counts, and seals its batch.
    #[inline(always)]
    fn close(&mut self, mut segment: Segment, session: &mut Session) -> Segment {
        segment.rows.read = segment.rows.passed + segment.rows.skipped + segment.rows.rejected;
        segment.tally = session.lookups.take_tally();
        for (call, is_usual) in self.shared.plan.program.effects.foreseen.iter().zip(&mut self.is_usual) {
            *is_usual = 2 * segment.tally.calls(call.lookup) >= segment.rows.read;
        }
        segment.gave_up_at = self.runner.gave_up_at;
        self.batch.seal();
        segment
    }
}
