//! How a job is run. No option changes the rows, except those that name other files or another `now`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use crate::job::{Cache, DestinationSpec, Job, SourceSpec};
use crate::{Monitor, Result};

#[derive(Clone, Default)]
pub struct Options {
    pub mode: Mode,
    pub engine: Engine,
    /// Overrides the cache of every lookup.
    pub cache: Option<Cache>,
    /// The default is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// How many bytes of the source a thread takes at a time.
    pub chunk_size: Option<NonZeroUsize>,
    /// A file to read in place of the job's source. `-` is standard input.
    pub source: Option<PathBuf>,
    /// A file to write in place of the job's destination. `-` is standard output.
    pub destination: Option<PathBuf>,
    /// Where the caller will write the report. The run only makes sure that this replaces none of its files.
    pub report: Option<PathBuf>,
    /// Goes on from the checkpoint of a load that has `commit_every`.
    pub resume: bool,
    /// What `now()` gives. The default is the start of the run.
    pub now: Option<jiff::Timestamp>,
    /// Watches the run, and can cancel it.
    pub monitor: Monitor,
    /// Receives what the script prints, in row order. Without it, that is dropped.
    pub on_print: Option<Printer>,
}

pub type Printer = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Run the script for each row
    #[default]
    Rows,
    /// Load the source into a table, then run set-based SQL
    Staged,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Compile the script to machine code
    #[default]
    Compiled,
    /// Run the script on Rhai's interpreter, the reference
    Interpreter,
}

impl Options {
    pub(crate) fn thread_count(&self) -> usize {
        const MOST: usize = 256;
        self.threads
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
            .min(MOST)
    }

    /// The job as it is to be run: settled, and with these options in place of its own keys.
    pub(crate) fn apply_to(&self, job: &Job) -> Result<Job> {
        let mut job = job.settled()?;
        for lookup in job.lookups.values_mut() {
            lookup.cache = self.cache.unwrap_or(lookup.cache);
        }
        if let Some(path) = &self.source {
            job.source = SourceSpec {
                path: Some(path.clone()),
                database: None,
                table: None,
                query: None,
                ..job.source
            };
        }
        if let Some(path) = &self.destination {
            if job.destination.table.is_some() {
                job.destination =
                    DestinationSpec { columns: job.destination.columns, ..DestinationSpec::default() };
            }
            job.destination.path = Some(path.clone());
        }
        Ok(job)
    }
}
