//! Runs a job in several ways on scratch copies, checks that the results agree, and measures each way.

mod chart;
mod comparison;
mod difference;
mod page;
mod race;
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

use self::race::Race;
use self::scratch::Scratch;
use crate::{Job, Options, Result};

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
    let mut race = Race::new(&scratch, options, settings);
    let mut variants =
        if settings.variants.is_empty() { Variant::all_for(job) } else { settings.variants.to_vec() };
    variants.sort_unstable();
    variants.dedup();
    let entries = race.variants(&variants)?;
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
