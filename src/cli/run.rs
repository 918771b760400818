//! `rowpump run`.

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use rowpump::{Cache, Engine, Job, Mode, Options};

use super::watch::watch;
use super::{Exit, JobArgs};

/// Run a job
#[derive(Args)]
#[command(after_help = "Examples:
  rowpump run orders.toml
  rowpump run orders.toml --param min_qty=2 --report report.json
  zcat today.csv.gz | rowpump run orders.toml --source - --destination out.csv
  rowpump run orders.toml --mode staged")]
pub struct Run {
    #[command(flatten)]
    job: JobArgs,
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Go on from the checkpoint of a load that has commit_every
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    how: RunArgs,
}

/// The options of any command that runs a job once.
#[derive(Args)]
pub struct RunArgs {
    /// Write this file in place of the job's destination; - is standard output
    #[arg(long, value_name = "FILE")]
    pub destination: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    /// Use this cache for every lookup
    #[arg(long, value_enum, value_name = "MODE")]
    cache: Option<Cache>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How many bytes of the source a thread takes at a time
    #[arg(long, value_name = "BYTES", hide = true)]
    chunk_size: Option<NonZeroUsize>,
    /// What now() gives, such as 2024-03-01T09:30:00Z [default: the start of the run]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    now: Option<jiff::Timestamp>,
    /// Write the run's counts to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Show no progress and no summary
    #[arg(long, short)]
    pub quiet: bool,
}

impl Run {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        let (job, options) = self.job.load()?;
        self.how.run(&job, Options { mode: self.mode, resume: self.resume, ..options })
    }
}

impl RunArgs {
    pub fn run(&self, job: &Job, options: Options) -> anyhow::Result<Exit> {
        let Self { engine, cache, threads, chunk_size, now, .. } = *self;
        let options = Options {
            engine,
            cache,
            threads,
            chunk_size,
            now,
            destination: self.destination.clone(),
            report: self.report.clone(),
            ..options
        };
        let unwritable = |path: &Path| format!("cannot write the report {}", path.display());
        // Found after the commit, this would make a run that is done look as if it had failed.
        self.report.iter().try_for_each(|path| try_writing(path).with_context(|| unwritable(path)))?;
        let monitor = options.monitor.clone();
        let ended = watch(options, !self.quiet, |options| job.run(options))?;
        let refused = ended.as_ref().is_err_and(|error| error.kind() == rowpump::ErrorKind::Mistake);
        if let Some(path) = self.report.as_ref().filter(|_| !refused) {
            let json = match &ended {
                Ok(report) => serde_json::to_string_pretty(report)?,
                Err(error) => format!(
                    "{:#}",
                    serde_json::json!({ "error": error.message(), "rows": monitor.progress().rows })
                ),
            };
            std::fs::write(path, json + "\n").with_context(|| unwritable(path))?;
        }
        let report = ended?;
        if !self.quiet && !report.pipe_closed {
            super::say(&report);
        }
        Ok(if report.rows.rejected > 0 && !report.pipe_closed { Exit::DoneWithRejects } else { Exit::Done })
    }
}

/// Finds out whether a file can be written, and leaves it as it is.
fn try_writing(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Err(_) => File::create_new(path).and_then(|_| std::fs::remove_file(path)),
        Ok(found) if found.is_file() || found.is_dir() => File::options().append(true).open(path).map(drop),
        // Opening a pipe would end it for its reader.
        Ok(_) => Ok(()),
    }
}

/// A time without an offset is in UTC, never in the machine's zone.
fn instant(text: &str) -> Result<jiff::Timestamp, jiff::Error> {
    text.parse().or_else(|_| jiff::tz::TimeZone::UTC.to_timestamp(text.parse()?))
}
