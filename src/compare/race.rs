//! The runs of a comparison. The first is the reference, and every later one is checked against it.
//!
//! Variants take turns, so that a busy moment on the machine does not count against just one of them.

use std::num::NonZeroUsize;

use super::difference::{Differ, Difference};
use super::scratch::Scratch;
use super::trial::{Run, Trial};
use super::{Settings, Variant};
use crate::{Error, ErrorKind, Job, Options, Result};

const USUAL_RUNS: usize = 5;
/// A variant is not run again if that would take it past this many seconds in all.
const VARIANT_SECONDS: f64 = 5.0;
const CACHE_SIZE_SECONDS: f64 = 1.0;

/// One way of running the job, and what has come of it so far.
pub(super) struct Entry {
    pub variant: Variant,
    pub cache_rows: Option<NonZeroUsize>,
    pub label: String,
    pub runs: Vec<Run>,
    pub error: Option<Error>,
    /// Those of the first run that had any.
    pub differences: Vec<Difference>,
}

impl Entry {
    fn new(job: &Job, variant: Variant, cache_rows: Option<NonZeroUsize>) -> Self {
        let size = cache_rows.map_or(String::new(), |rows| format!(" of {rows} rows"));
        let label = variant.label(job) + size.as_str();
        Self { variant, cache_rows, label, runs: Vec::new(), error: None, differences: Vec::new() }
    }

    /// Whether the staged path said that it cannot run this job. The job itself has been checked.
    pub fn is_declined(&self) -> bool {
        self.variant == Variant::Staged
            && self.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Mistake)
    }
}

pub(super) struct Race<'r> {
    options: &'r Options,
    settings: &'r Settings<'r>,
    trial: Trial,
    pub differ: Differ<'r>,
    /// How the first run ended.
    reference: Option<Result<()>>,
}

impl<'r> Race<'r> {
    pub fn new(scratch: &'r Scratch, options: &'r Options, settings: &'r Settings) -> Self {
        let trial = Trial::new(scratch, options, settings.limit.map(u64::from));
        Self {
            options,
            settings,
            trial,
            differ: Differ { scratch, left_out: Default::default() },
            reference: None,
        }
    }

    pub fn variants(&mut self, variants: &[Variant]) -> Result<Vec<Entry>> {
        let job = &self.differ.scratch.job;
        let mut entries: Vec<Entry> =
            variants.iter().map(|variant| Entry::new(job, *variant, None)).collect();
        self.rounds(&mut entries, 0, VARIANT_SECONDS).map(|()| entries)
    }

    /// Runs the entries in turn, from the `first` round to the last.
    fn rounds(&mut self, entries: &mut [Entry], first: usize, seconds: f64) -> Result<()> {
        let mut rounds = first..self.settings.runs.map_or(USUAL_RUNS, usize::from);
        rounds.try_for_each(|round| entries.iter_mut().try_for_each(|entry| self.run(entry, round, seconds)))
    }

    /// Runs `entry` once more and checks the result, unless it has failed or has had its `seconds`.
    fn run(&mut self, entry: &mut Entry, round: usize, seconds: f64) -> Result<()> {
        let next = entry.runs.last().map_or(0.0, |run| run.seconds);
        let is_slow = entry.runs.iter().map(|run| run.seconds).sum::<f64>() + next > seconds;
        if entry.error.is_some() || (is_slow && self.settings.runs.is_none()) {
            return Ok(());
        }
        self.settings.on_run.inspect(|tell| tell(&format!("round {}: {}", round + 1, entry.label)));
        let (scratch, monitor) = (self.differ.scratch, &self.options.monitor);
        scratch.reset()?;
        (self.trial.variant, self.trial.cache_rows) = (entry.variant, entry.cache_rows);
        let ended = match self.settings.worker {
            Some(worker) => self
                .trial
                .run_apart(worker(), scratch.folder(), monitor)
                .map_err(|error| error.during(&entry.label))?,
            None => self.trial.clone().run_here(monitor),
        };
        monitor.check()?;
        match ended {
            Ok(run) => entry.runs.push(run),
            Err(error) => entry.error = Some(scratch.in_real_terms(error)),
        }
        if entry.differences.is_empty() && !entry.is_declined() {
            entry.differences = self.check(entry)?;
        }
        Ok(())
    }

    fn check(&mut self, entry: &Entry) -> Result<Vec<Difference>> {
        let summary = match (&self.reference, &entry.error) {
            (None, error) => {
                self.reference = Some(error.clone().map_or(Ok(()), Err));
                return self.differ.scratch.keep_as_reference().map(|()| Vec::new());
            }
            (Some(Ok(())), None) => return self.differ.differences(),
            (Some(Ok(())), Some(error)) => format!("it failed: {}", error.brief()),
            (Some(Err(expected)), None) => format!("it did not fail with: {}", expected.brief()),
            // SQL words a failure in its own way.
            (Some(Err(expected)), Some(error))
                if entry.variant == Variant::Staged || error.brief() == expected.brief() =>
            {
                return Ok(Vec::new());
            }
            (Some(Err(expected)), Some(error)) => {
                format!("it failed with: {}; not with: {}", error.brief(), expected.brief())
            }
        };
        Ok(vec![self.differ.difference("the outcome", &summary, Vec::new())])
    }

    /// Grows the partial caches until none of them has to forget an answer.
    pub fn cache_sizes(&mut self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for rows in (1..=7).map(|power| 10_usize.pow(power)) {
            let mut entry = Entry::new(&self.differ.scratch.job, Variant::Partial, NonZeroUsize::new(rows));
            self.run(&mut entry, 0, CACHE_SIZE_SECONDS)?;
            let mut lookups = entry.runs.iter().flat_map(|run| run.lookups.values());
            let is_enough = lookups.all(|lookup| lookup.calls - lookup.cache_hits <= rows as u64);
            entries.push(entry);
            if is_enough && entries.len() > 1 {
                break;
            }
        }
        self.rounds(&mut entries, 1, CACHE_SIZE_SECONDS).map(|()| entries)
    }
}
