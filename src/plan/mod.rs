//! A job made ready to run: databases open, source found, script checked. Nothing is committed yet.

mod refusals;
mod table_sql;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::refusals::identity;
pub(crate) use self::table_sql::When;
use crate::compile::{Program, Script};
use crate::data::Column;
use crate::functions::Context;
use crate::job::Job;
use crate::lookup::Catalog;
use crate::read::{Needs, Source};
use crate::restart::{Position, Restart};
use crate::sqlite::Databases;
use crate::write::{self, Outputs};
use crate::{Options, Result};

pub(crate) struct Plan {
    pub job: Arc<Job>,
    pub options: Options,
    pub program: Program,
    pub catalog: Catalog,
    pub databases: Arc<Databases>,
    /// The checkpoint, if the destination has `commit_every`.
    pub restart: Option<Restart>,
    /// Where the run begins: at the top, unless it resumes a load.
    pub position: Position,
    pub resuming: bool,
    pub started: Instant,
}

/// What a plan is for. Only a run lasts: the others roll back, and create no file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Run,
    /// Reads rows, but changes nothing.
    Preview,
    Check,
}

impl Plan {
    pub fn new(job: &Job, options: &Options, purpose: Purpose) -> Result<(Plan, Source)> {
        let started = Instant::now();
        let job = Arc::new(options.apply_to(job)?);
        job.destinations().try_for_each(|(key, spec)| spec.check(&job, &key))?;
        let script = Script::load(&job)?;
        let databases = Arc::new(Databases::open(&job, options.thread_count(), purpose != Purpose::Run)?);
        let passed_on = write::passed_on(&job, &databases, &script.symbols.output_names)?;
        let needs = Needs {
            names: script.symbols.source_names.keys().cloned().chain(passed_on).collect(),
            rows: purpose != Purpose::Check,
        };
        let source = Source::open(&job, &["source"], &job.source, &needs, &databases)?;

        let texts: Vec<&str> = script.documents.iter().map(|document| document.text.as_str()).collect();
        let has_checkpoint = job.destination.commit_every.is_some() || options.resume;
        // A rehearsal shows what would keep a load from being resumed.
        let resume = options.resume || purpose != Purpose::Run;
        let restart = has_checkpoint
            .then(|| Restart::open(&job, &databases, &texts, source.files(), resume))
            .transpose()?;
        let resumed = restart.as_ref().and_then(Restart::resumed);
        let resuming = resumed.is_some();
        let position = resumed.filter(|_| purpose == Purpose::Run).unwrap_or_else(|| Position {
            now: options.now.unwrap_or_else(jiff::Timestamp::now),
            state: job.state.by_name.values().cloned().collect(),
            ..Position::default()
        });
        if !resuming {
            When::Before.run(&job, &databases)?;
        }
        let catalog = Catalog::prepare(&job, &databases)?;
        let program = script.bind(&job, &source, catalog.signatures())?;
        let plan = Plan {
            job,
            options: options.clone(),
            program,
            catalog,
            databases,
            restart,
            position,
            resuming,
            started,
        };
        plan.refuse_overwriting(&source)?;
        plan.refuse_replacing_with_rejects(&source)?;
        Ok((plan, source))
    }

    /// Opens the outputs for the script's columns, and tells the lookups which tables will change.
    pub fn open_outputs(&mut self) -> Result<Outputs> {
        let columns: Vec<Vec<Column>> =
            self.program.outputs.iter().map(|output| output.columns.clone()).collect();
        let outputs = Outputs::open(&self.job, &columns, &self.databases, &self.position, self.resuming)?;
        // The first run of a load has checked it, and a finished one has run it.
        if !self.resuming {
            When::After.check(&self.job, &self.databases)?;
        }
        self.catalog.plan(&self.program.effects.lookups, &outputs.written_tables())?;
        Ok(outputs)
    }

    /// What the built-ins need, for one thread.
    pub fn context(&self) -> Context {
        Context::new(self.job.limits, self.position.now)
    }
}
