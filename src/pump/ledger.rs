//! What happens in source order: writing, counting, the limit on rejects, commits, and publishing.

use super::runner::{Ending, Runner};
use super::segment::Segment;
use crate::compile::ir::{Phase, Span};
use crate::data::Owned;
use crate::job::{Job, RejectLimit};
use crate::lookup::Tally;
use crate::plan::{Plan, When};
use crate::report::grouped;
use crate::restart::Position;
use crate::runtime::{Session, SourceRow};
use crate::write::{Batch, Outputs};
use crate::{Error, ErrorKind, Report, Result, RowCounts};

pub(crate) struct Ledger<'r> {
    plan: &'r Plan,
    pub outputs: Outputs,
    pub rows: RowCounts,
    /// The one session of a run whose rows depend on each other.
    pub session: Option<Session>,
    pub failure: Option<Error>,
    stopped: bool,
    tally: Tally,
    notes: Vec<String>,
    first_reject: Option<String>,
    gave_up_at: Option<Span>,
    /// The reject file's lines since the last commit.
    uncommitted_rejects: Vec<u8>,
}

impl<'r> Ledger<'r> {
    pub fn start(plan: &'r Plan, mut outputs: Outputs, reject_header: &[u8]) -> Result<Self> {
        outputs.start(&plan.job, reject_header)?;
        if let Some(restart) = &plan.restart {
            restart.rejects(|lines| outputs.write_rejects(lines))?;
        }
        let Position { read, passed, skipped, rejected, written, interpreted, .. } = plan.position;
        let mut ledger = Self {
            plan,
            outputs,
            rows: RowCounts { read, passed, skipped, rejected, written, interpreted },
            session: None,
            failure: None,
            stopped: false,
            tally: Tally::default(),
            notes: Vec::new(),
            first_reject: None,
            gave_up_at: None,
            uncommitted_rejects: Vec::new(),
        };
        match (plan.resuming, plan.position.finished) {
            (true, true) => ledger.note(
                "this source is loaded already, so nothing was written; the counts are those of that load"
                    .into(),
            ),
            (true, false) => {
                ledger.note(format!("resumed after {} rows; the counts of rows include them", grouped(read)))
            }
            (false, _) => {}
        }
        Ok(ledger)
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// How many more rows may be rejected, after `rejected`. A share is judged at the end.
    pub fn allowance(job: &Job, rejected: u64) -> u64 {
        match job.errors.as_ref().map(|errors| errors.max) {
            None => 0,
            Some(Some(RejectLimit::Rows(most))) => most.saturating_sub(rejected),
            Some(Some(RejectLimit::Percent(_)) | None) => u64::MAX,
        }
    }

    /// Whether no more rows are to be read.
    pub fn is_over(&self) -> bool {
        self.stopped || self.failure.is_some() || self.outputs.pipe_closed
    }

    /// Takes in a segment whose rows have reached the tables, and empties its sealed batch.
    pub fn record(&mut self, segment: Segment, batch: &mut Batch, state: &[Owned]) -> Result<()> {
        let Plan { job, options, restart, .. } = self.plan;
        if let Some(print) = options.on_print.as_ref().filter(|_| !batch.printed.is_empty()) {
            print(&job.params.redact(&batch.printed));
        }
        self.outputs.write_files(batch)?;
        self.outputs.write_rejects(&segment.reject_lines)?;
        batch.clear();
        let too_many = segment.rows.rejected > Self::allowance(job, self.rows.rejected);
        self.rows += segment.rows;
        self.rows.written = self.outputs.written_to_destination();
        self.tally.add(segment.tally);
        self.stopped |= segment.stopped;
        self.first_reject = self.first_reject.take().or(segment.first_reject);
        self.gave_up_at = self.gave_up_at.or(segment.gave_up_at);
        options.monitor.update(|progress| progress.rows = self.rows);
        if let Some(last) = segment.last_reject.filter(|_| too_many) {
            return Err(self.one_reject_too_many(last));
        }
        segment.failure.map_or(Ok(()), Err)?;
        if let (Some(restart), Some(every)) = (restart, job.destination.commit_every) {
            self.uncommitted_rejects.extend(segment.reject_lines);
            // After `stop()`, a checkpoint would let a resumed run read on.
            if segment.rows.read > 0 && self.rows.read % every == 0 && !self.stopped {
                restart.save(&self.position(state), &std::mem::take(&mut self.uncommitted_rejects))?;
                self.plan.databases.commit(true)?;
            }
        }
        Ok(())
    }

    /// Runs `start` or `finish`, if the script has it. There is no row to reject, so an error ends the run.
    pub fn run_phase(&mut self, phase: Phase, runner: &mut Runner, session: &mut Session) -> Result<()> {
        if self.plan.program.script.plain.phase(phase).is_none() {
            return Ok(());
        }
        let mut batch = self.outputs.batch();
        let row = SourceRow { number: self.rows.read, ..SourceRow::default() };
        session.lookups.destinations_changed(&self.plan.catalog);
        let ended = match runner.run(phase, row, session, &mut batch) {
            Ok(Ending::Passed | Ending::Skipped) => self.outputs.write_tables(&mut batch),
            Ok(Ending::Rejected(error)) | Err(error) => Err(error),
        };
        session.lookups.destinations_changed(&self.plan.catalog);
        session.state.keep();
        batch.seal();
        let name = if phase == Phase::Start { "start()" } else { "finish()" };
        let failure = ended.err().map(|error| error.during(name).into_kind(ErrorKind::Failure));
        let segment = Segment {
            tally: session.lookups.take_tally(),
            stopped: runner.stopped,
            failure,
            ..Segment::default()
        };
        self.record(segment, &mut batch, &session.state.values)
    }

    /// After the last row: fails if the run has failed. False if nobody reads the output any more.
    pub fn check(&mut self) -> Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        let RowCounts { read, rejected, .. } = self.rows;
        match self.plan.job.errors.as_ref().and_then(|errors| errors.max) {
            Some(RejectLimit::Percent(most))
                if !self.outputs.pipe_closed && rejected as f64 * 100.0 > most * read as f64 =>
            {
                Err(self.too_many_rejects(&format!(
                    "{} of {} rows were rejected, which is more than {most}%",
                    grouped(rejected),
                    grouped(read)
                )))
            }
            _ => Ok(!self.outputs.pipe_closed),
        }
    }

    /// Qualifies "the first reject", since a checkpoint keeps only the number of earlier ones.
    fn since_resume(&self) -> &'static str {
        if self.plan.position.rejected > 0 { " since the resume" } else { "" }
    }

    /// The failure of a run whose allowance of rejects did not cover `last`.
    fn one_reject_too_many(&mut self, last: Error) -> Error {
        let job = &self.plan.job;
        if job.errors.is_none() {
            let remedy = format!("to set such rows aside and go on, {}", job.how_to_keep_rejects());
            return last.into_kind(ErrorKind::Failure).remedy(remedy);
        }
        self.too_many_rejects(&format!("the rejects exceed the limit of {}", grouped(self.rows.rejected - 1)))
    }

    /// Publishes the reject file, and gives the failure that points to it.
    fn too_many_rejects(&mut self, message: &str) -> Error {
        let job = &self.plan.job;
        let since = self.since_resume();
        let first =
            self.first_reject.as_ref().map_or(String::new(), |first| format!("; the first{since}: {first}"));
        let mut error = Error::failure(format!("{message}{first}")).at(job.place(&["errors", "max"]));
        if let Some(path) = job.errors.as_ref().and_then(|errors| errors.path.as_ref()) {
            error = error.remedy(format!("{} has the rows and the reasons", path.display()));
        }
        self.outputs.publish_rejects().err().unwrap_or(error)
    }

    /// Commits the databases, then publishes the files.
    pub fn finish(mut self, state: &[Owned]) -> Result<Report> {
        let Plan { job, databases, restart, options, .. } = self.plan;
        if self.plan.position.finished {
            // The load may have been killed between its last commit and publishing its rejects.
            self.outputs.finish_files()?;
            options.monitor.publishing(|| self.outputs.publish_files())?;
        } else if !self.outputs.pipe_closed {
            self.outputs.finish_tables()?;
            When::After.run(job, databases).map_err(|error| error.into_kind(ErrorKind::Failure))?;
            if let Some(restart) = restart {
                restart
                    .save(&Position { finished: true, ..self.position(state) }, &self.uncommitted_rejects)?;
            }
            self.outputs.finish_files()?;
            options
                .monitor
                .publishing(|| databases.commit(false).and_then(|()| self.outputs.publish_files()))?;
        } else if databases.any_written() || !job.outputs.is_empty() {
            return Err(Error::failure(
                "the reader of the output went away before the last row, so the job's other outputs are as they were",
            ));
        }
        Ok(self.report())
    }

    fn report(mut self) -> Report {
        let Plan { job, program, catalog, started, .. } = self.plan;
        if let Some(span) = self.gave_up_at {
            self.note(format!(
                "{} rows ran on the slower interpreter, the first because of {}",
                grouped(self.rows.interpreted),
                program.script.place(span)
            ));
        }
        if let Some(first) = self.first_reject.take() {
            self.note(format!("the first reject{}: {first}", self.since_resume()));
        }
        let mut outputs = self.outputs.report(job);
        if program.outputs[0].columns.is_empty() && self.rows.written == 0 {
            outputs.shift_remove_index(0);
        }
        Report {
            rows: self.rows,
            outputs,
            lookups: catalog.report(&self.tally),
            seconds: started.elapsed().as_secs_f64(),
            notes: self.notes,
            pipe_closed: self.outputs.pipe_closed,
            ..Report::default()
        }
    }

    fn position(&self, state: &[Owned]) -> Position {
        let RowCounts { read, passed, skipped, rejected, written, interpreted } = self.rows;
        let (outputs, now) = (self.outputs.counts.clone(), self.plan.position.now);
        Position {
            read,
            passed,
            skipped,
            rejected,
            written,
            interpreted,
            outputs,
            now,
            finished: false,
            state: state.to_vec(),
        }
    }
}
