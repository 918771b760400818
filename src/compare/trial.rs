//! One measured run. In a process of its own, its peak memory owes nothing to the runs before it.

use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Variant;
use super::scratch::Scratch;
use crate::data::Owned;
use crate::{Error, Job, Monitor, Options, Result};

/// All that another process needs to repeat a run. It goes through a pipe, as parameters may be secret.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    pub variant: Variant,
    /// Overrides the `cache_rows` of every lookup.
    pub cache_rows: Option<NonZeroUsize>,
    job_path: PathBuf,
    job_text: String,
    script_text: Option<String>,
    params: IndexMap<String, Owned>,
    paths: Vec<Option<PathBuf>>,
    last_row: Option<u64>,
    source: Option<PathBuf>,
    threads: Option<NonZeroUsize>,
    chunk_size: Option<NonZeroUsize>,
    now: jiff::Timestamp,
}

/// What one run did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Run {
    pub seconds: f64,
    pub load_seconds: Option<f64>,
    pub peak_bytes: Option<u64>,
    pub threads: usize,
    pub read: u64,
    pub rejected: u64,
    pub interpreted: u64,
    pub lookups: IndexMap<String, LookupCounts>,
}

/// What one lookup did in a run.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LookupCounts {
    pub calls: u64,
    pub cache_hits: u64,
    pub queries: u64,
}

impl Trial {
    pub fn new(scratch: &Scratch, options: &Options, limit: Option<u64>) -> Self {
        let mut job = scratch.job.clone();
        let before = job.source.first_row.unwrap_or(1) - 1;
        Self {
            variant: Variant::Compiled,
            cache_rows: None,
            paths: job.paths_mut().into_iter().map(Option::take).collect(),
            job_path: job.document.path.clone(),
            job_text: job.document.text.clone(),
            script_text: job.script_text,
            params: job.params.by_name,
            last_row: limit
                .map(|limit| before.saturating_add(limit))
                .into_iter()
                .chain(job.source.last_row)
                .min(),
            source: scratch.source.clone(),
            threads: options.threads,
            chunk_size: options.chunk_size,
            now: options.now.unwrap_or_else(jiff::Timestamp::now),
        }
    }

    pub fn run_here(self, monitor: &Monitor) -> Result<Run> {
        let mut job = Job::parse(&self.job_text, &self.job_path)?;
        (job.script_text, job.params.by_name, job.source.last_row) =
            (self.script_text, self.params, self.last_row);
        job.paths_mut().into_iter().zip(self.paths).for_each(|(path, scratch)| *path = scratch);
        for lookup in job.lookups.values_mut() {
            lookup.cache_rows = self.cache_rows.or(lookup.cache_rows);
        }
        let Self { source, threads, chunk_size, now, variant, .. } = self;
        let monitor = monitor.clone();
        let report =
            job.run(&Options { source, threads, chunk_size, now: Some(now), monitor, ..variant.options() })?;
        let lookups = report.lookups.into_iter().map(|(name, lookup)| {
            (
                name,
                LookupCounts { calls: lookup.calls, cache_hits: lookup.cache_hits, queries: lookup.queries },
            )
        });
        Ok(Run {
            seconds: report.seconds,
            load_seconds: report.load_seconds,
            peak_bytes: None,
            threads: report.threads,
            read: report.rows.read,
            rejected: report.rows.rejected,
            interpreted: report.rows.interpreted,
            lookups: lookups.collect(),
        })
    }

    /// Has `worker` do the run. The inner error is the job's own.
    pub fn run_apart(&self, mut worker: Command, folder: &Path, monitor: &Monitor) -> Result<Result<Run>> {
        let failed = |cause: &dyn std::fmt::Display| Error::failure(format!("its process failed: {cause}"));
        let request = postcard::to_stdvec(self).map_err(|cause| failed(&cause))?;
        worker.env("TMPDIR", folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = worker.spawn().map_err(|cause| failed(&cause))?;
        let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (sender, answer) = channel();
        std::thread::spawn(move || {
            let (sent, mut bytes) = (input.write_all(&request), Vec::new());
            drop(input);
            sender.send(sent.and_then(|()| output.read_to_end(&mut bytes)).map(|_| bytes))
        });
        let answer = loop {
            match answer.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) if monitor.check().is_err() => drop(child.kill()),
                Err(RecvTimeoutError::Timeout) => {}
                ended => break ended.ok().and_then(Result::ok),
            }
        };
        let status = child.wait().map_err(|cause| failed(&cause))?;
        monitor.check()?;
        answer.and_then(|bytes| postcard::from_bytes(&bytes).ok()).ok_or_else(|| failed(&status))
    }
}

/// The work of a process that `Settings::worker` starts: reads a run from `input`, and answers on `output`.
pub fn serve(mut input: impl Read, mut output: impl Write) -> std::io::Result<()> {
    let mut request = Vec::new();
    input.read_to_end(&mut request)?;
    let trial: Trial = postcard::from_bytes(&request).map_err(std::io::Error::other)?;
    let ended = trial.run_here(&Monitor::default()).map(|run| Run { peak_bytes: peak_bytes(), ..run });
    output.write_all(&postcard::to_stdvec(&ended).map_err(std::io::Error::other)?)?;
    output.flush()
}

/// The most memory that this process has had resident. Only Linux tells.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
