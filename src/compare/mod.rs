//! Runs a job in several ways on scratch copies, checks that the results agree, and measures each way.
//!
//! The first run is the reference, and every later one is checked against it. Variants take turns,
//! so that a busy moment on the machine does not count against just one of them.

mod chart;
mod comparison;
mod difference;
mod page;
mod records;
mod scratch;
mod text;
mod trial;
mod variant;

use std::num::{NonZeroU64, NonZeroUsize};
use std::process::Command;

pub use comparison::{CacheSize, Comparison, Figures, Outcome};
pub use difference::{Cell, Difference, DifferingRow};
pub use trial::{LookupCounts, serve};
pub use variant::Variant;

use self::difference::Differ;
use self::scratch::Scratch;
use self::trial::{Run, Trial};
use crate::{Error, ErrorKind, Job, Options, Result};

const USUAL_RUNS: usize = 5;
/// A variant is not run again if that would take it past this many seconds in all.
const VARIANT_SECONDS: f64 = 5.0;
const CACHE_SIZE_SECONDS: f64 = 1.0;

/// What to compare, and how thoroughly.
#[derive(Clone, Copy, Default)]
pub struct Settings<'s> {
    /// Left empty, it means all that can behave differently for the job.
    pub variants: &'s [Variant],
    /// How often to run each variant. The default is five times, and fewer for a slow one.
    pub runs: Option<NonZeroUsize>,
    /// Reads no more than this many source rows.
    pub limit: Option<NonZeroU64>,
    /// Also measures partial caches of growing size.
    pub cache_sizes: bool,
    /// Makes the command for a process that calls [`serve`]. Without it the runs are made in this
    /// process, and their memory is not measured.
    pub worker: Option<&'s dyn Fn() -> Command>,
    /// Is told the round and the variant of each run as it begins.
    pub on_run: Option<&'s dyn Fn(&str)>,
}

impl Job {
    /// Compares the ways of running the job, and changes nothing. A job that fails in every way
    /// gives that error. Of `options`, the mode, engine, cache and destination have no effect.
    pub fn compare(&self, options: &Options, settings: &Settings) -> Result<Comparison> {
        compare(self, options, settings).map_err(|error| error.map_text(|text| self.params.redact(text)))
    }
}

fn compare(job: &Job, options: &Options, settings: &Settings) -> Result<Comparison> {
    let scratch = Scratch::new(job, options)?;
    let trial = Trial::new(&scratch, options, settings.limit.map(u64::from));
    let differ = Differ { scratch: &scratch, left_out: Default::default() };
    let mut race = Race { options, settings, trial, differ, reference: None };

    let mut variants =
        if settings.variants.is_empty() { Variant::all_for(job) } else { settings.variants.to_vec() };
    variants.sort_unstable();
    variants.dedup();
    let mut entries: Vec<Entry> =
        variants.into_iter().map(|variant| Entry::new(job, variant, None)).collect();
    for round in 0..settings.runs.map_or(USUAL_RUNS, usize::from) {
        entries.iter_mut().try_for_each(|entry| race.run(entry, round, VARIANT_SECONDS))?;
    }
    let agreed = entries.iter().all(|entry| entry.differences.is_empty());
    if let Some(error) = entries[0].error.as_ref().filter(|_| agreed) {
        return Err(error.clone());
    }
    let sizes = if settings.cache_sizes && agreed && !job.lookups.is_empty() {
        race.cache_sizes()?
    } else {
        Vec::new()
    };
    Ok(Comparison::new(job, settings, entries, sizes, race.differ.left_out))
}

/// One way of running the job, and what has come of it so far.
struct Entry {
    variant: Variant,
    cache_rows: Option<NonZeroUsize>,
    label: String,
    runs: Vec<Run>,
    error: Option<Error>,
    /// Those of the first run that had any.
    differences: Vec<Difference>,
}

impl Entry {
    fn new(job: &Job, variant: Variant, cache_rows: Option<NonZeroUsize>) -> Self {
        let size = cache_rows.map_or(String::new(), |rows| format!(" of {rows} rows"));
        let label = variant.label(job) + size.as_str();
        Self { variant, cache_rows, label, runs: Vec::new(), error: None, differences: Vec::new() }
    }

    /// Whether the staged path said that it cannot run this job. The job itself has been checked.
    fn is_declined(&self) -> bool {
        self.variant == Variant::Staged
            && self.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Mistake)
    }
}

struct Race<'r> {
    options: &'r Options,
    settings: &'r Settings<'r>,
    trial: Trial,
    differ: Differ<'r>,
    /// How the first run ended.
    reference: Option<Result<()>>,
}

impl Race<'_> {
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
    fn cache_sizes(&mut self) -> Result<Vec<Entry>> {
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
        for round in 1..self.settings.runs.map_or(USUAL_RUNS, usize::from) {
            entries.iter_mut().try_for_each(|entry| self.run(entry, round, CACHE_SIZE_SECONDS))?;
        }
        Ok(entries)
    }
}
