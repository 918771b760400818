//! A job made ready to run: databases open, source found, script checked. Nothing is committed yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use crate::compile::{Program, Script};
use crate::data::Column;
use crate::job::{Job, TableMode, is_not_a_file, is_standard_stream};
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
        let restart = job.destination.commit_every.is_some() || options.resume;
        // A rehearsal shows what would keep a load from being resumed.
        let resume = options.resume || purpose != Purpose::Run;
        let restart =
            restart.then(|| Restart::open(&job, &databases, &texts, &source.files(), resume)).transpose()?;
        let resumed = restart.as_ref().and_then(Restart::resumed);
        let resuming = resumed.is_some();
        let position = resumed.filter(|_| purpose == Purpose::Run).unwrap_or_else(|| Position {
            now: options.now.unwrap_or_else(jiff::Timestamp::now),
            state: job.state.by_name.values().cloned().collect(),
            ..Position::default()
        });
        if !resuming {
            run_sql(&job, &databases, "before")?;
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

    /// Opens the outputs for the script's columns.
    pub fn open_outputs(&mut self) -> Result<Outputs> {
        let columns: Vec<Vec<Column>> =
            self.program.outputs.iter().map(|output| output.columns.clone()).collect();
        self.open_outputs_with(&columns)
    }

    /// Opens the outputs, given the columns of each, and tells the lookups which tables will change.
    pub fn open_outputs_with(&mut self, columns: &[Vec<Column>]) -> Result<Outputs> {
        let outputs = Outputs::open(&self.job, columns, &self.databases, &self.position, self.resuming)?;
        // The first run of a load has checked it, and a finished one has run it.
        if !self.resuming {
            check_after_sql(&self.job, &self.databases)?;
        }
        self.catalog.plan(&self.program.effects.lookups, &outputs.written_tables())?;
        Ok(outputs)
    }

    /// Corrected rejects are a few late rows, and must not take the place of all that were loaded.
    fn refuse_replacing_with_rejects(&self, source: &Source) -> Result<()> {
        let is_rerun = source.is_rejects() && self.options.source.is_some();
        let replaced = self.job.destinations().find(|(_, spec)| spec.mode == Some(TableMode::Replace));
        replaced.filter(|_| is_rerun).map_or(Ok(()), |(key, _)| {
            Err(self
                .job
                .mistake_in(
                    &key,
                    "mode",
                    "the source is a reject file, whose rows would replace the whole table",
                )
                .remedy("run it with `mode = \"append\"`, or correct the original source and run that again"))
        })
    }

    fn refuse_overwriting(&self, source: &Source) -> Result<()> {
        let job = &self.job;
        let documents = self
            .program
            .script
            .documents
            .iter()
            .chain([&job.document])
            .map(|document| document.path.as_path());
        let sources = source.files();
        let inputs = sources
            .iter()
            .chain(self.catalog.files())
            .map(PathBuf::as_path)
            .chain(self.databases.files())
            .chain(documents);
        let mut taken: Vec<(PathBuf, &str)> =
            inputs.filter_map(identity).map(|path| (path, "an input")).collect();
        let files = job
            .destinations()
            .filter(|(_, spec)| spec.table.is_none())
            .map(|(key, spec)| (key, spec.path.as_deref().unwrap_or(Path::new("-"))));
        let used = files.filter(|(key, _)| key.len() > 1 || !self.program.outputs[0].columns.is_empty());
        let rejects = job.errors.iter().filter_map(|errors| Some((vec!["errors"], errors.path.as_deref()?)));
        for (key, path) in
            used.chain(rejects).chain(self.options.report.as_deref().map(|path| (vec!["--report"], path)))
        {
            let Some(file) = identity(path).or_else(|| is_standard_stream(path).then(|| path.into())) else {
                continue;
            };
            if let Some((_, role)) = taken.iter().find(|(known, _)| *known == file) {
                let name = if is_standard_stream(path) {
                    "standard output".into()
                } else {
                    path.display().to_string()
                };
                let error = job
                    .mistake(&[&key[..], &["path"]].concat(), format!("{name} is also {role} of this job"));
                return Err(error.remedy("write to another file, or read from a copy"));
            }
            taken.push((file, "another output"));
        }
        Ok(())
    }
}

/// One spelling for a regular file, whether or not it exists yet.
pub(crate) fn identity(path: &Path) -> Option<PathBuf> {
    if is_not_a_file(path) {
        return None;
    }
    let path = std::path::absolute(path).ok()?;
    path.ancestors().find_map(|folder| {
        Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?).components().collect())
    })
}

/// Runs the `before` or `after` SQL of each table, in the order of the job file.
pub(crate) fn run_sql(job: &Job, databases: &Databases, when: &str) -> Result<()> {
    for (key, spec) in job.destinations() {
        let sql = if when == "before" { &spec.before } else { &spec.after };
        if let (Some(sql), Some(path)) = (sql, spec.database.as_ref().or(job.database.as_ref())) {
            databases.get(path).run_script(job, &[&key[..], &[when]].concat(), sql)?;
        }
    }
    Ok(())
}

/// Finds mistakes in `after` SQL before the rows are loaded, as far as that is possible without running it.
fn check_after_sql(job: &Job, databases: &Databases) -> Result<()> {
    for (key, spec) in job.destinations() {
        if let (Some(sql), Some(path)) = (&spec.after, spec.database.as_ref().or(job.database.as_ref()))
            && !databases.get(path).check_script(job, &[&key[..], &["after"]].concat(), sql)?
        {
            break;
        }
    }
    Ok(())
}
