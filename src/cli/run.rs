//! `rowpump run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use rowpump::{Cache, Engine, Job, Mode, Options};

use super::document::Document;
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
    /// How to do the work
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
    /// What runs the script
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
    /// Write the run's counts to this file, as JSON; - is standard output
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
        // Found after the commit, this would make a run that is done look as if it had failed.
        let report_file = self.report.as_deref().map(|path| Document::new("the report", path)).transpose()?;
        let monitor = options.monitor.clone();
        let ended = watch(options, !self.quiet, |options| job.run(options))?;
        let refused = ended.as_ref().is_err_and(|error| error.kind() == rowpump::ErrorKind::Mistake);
        if let Some(file) = report_file.filter(|_| !refused) {
            let json = match &ended {
                Ok(report) => serde_json::to_string_pretty(report)?,
                Err(error) => format!(
                    "{:#}",
                    serde_json::json!({ "error": error.message(), "rows": monitor.progress().rows })
                ),
            };
            file.write(&(json + "\n"))?;
        }
        let report = ended?;
        if !self.quiet && !report.pipe_closed {
            super::say(&report);
        }
        Ok(if report.rows.rejected > 0 && !report.pipe_closed { Exit::DoneWithRejects } else { Exit::Done })
    }
}

/// A time without an offset is in UTC, never in the machine's zone.
fn instant(text: &str) -> Result<jiff::Timestamp, jiff::Error> {
    text.parse().or_else(|_| jiff::tz::TimeZone::UTC.to_timestamp(text.parse()?))
}
