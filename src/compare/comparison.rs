//! What `compare` found. It serialises as the JSON report.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Serialize;

use super::race::Entry;
use super::trial::{LookupCounts, Run};
use super::{Difference, Settings, Variant};
use crate::Job;
use crate::report::grouped;

/// `Display` gives the table and the verdict; `differences` and `page` give the rest.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    pub job: String,
    /// Whether every run gave the same results.
    pub equal: bool,
    pub verdict: String,
    /// The source rows that the first finished run read, and those that it rejected.
    pub rows: u64,
    pub rejected: u64,
    /// The most that any run used.
    pub threads: usize,
    /// The first is the reference.
    pub variants: Vec<Outcome>,
    pub cache_sizes: Vec<CacheSize>,
    pub notes: Vec<String>,
}

/// What came of one variant.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    pub variant: Variant,
    /// What the table calls it.
    pub label: String,
    /// Whether this is what a plain `run` does.
    pub as_written: bool,
    /// Why the staged path cannot run this job.
    pub declined: Option<String>,
    /// There are none if no run finished.
    #[serde(flatten)]
    pub figures: Option<Figures>,
    pub differences: Vec<Difference>,
}

/// The compiled job with every lookup on a partial cache of one size.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CacheSize {
    pub cache_rows: usize,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The measurements of a variant. All but `runs` and `peak_bytes` come from its median run.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Figures {
    pub seconds: f64,
    /// The seconds of each run, in the order of running.
    pub runs: Vec<f64>,
    pub rows_per_second: f64,
    /// The two parts of a staged run's `seconds`.
    pub load_seconds: Option<f64>,
    pub query_seconds: Option<f64>,
    /// The highest of any run, where the platform tells.
    pub peak_bytes: Option<u64>,
    /// The lookups' queries. A staged run has no count.
    pub queries: Option<u64>,
    /// The share of lookup calls that a cache answered, from 0 to 1.
    pub hit_rate: Option<f64>,
    pub lookups: IndexMap<String, LookupCounts>,
}

impl Figures {
    fn of(entry: &Entry) -> Option<Self> {
        let mut by_time: Vec<&Run> = entry.runs.iter().collect();
        by_time.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let median = by_time.get(by_time.len().checked_sub(1)? / 2)?;
        let total = |count: fn(&LookupCounts) -> u64| median.lookups.values().map(count).sum::<u64>();
        let (calls, is_row_wise) = (total(|lookup| lookup.calls), entry.variant != Variant::Staged);
        Some(Self {
            seconds: median.seconds,
            runs: entry.runs.iter().map(|run| run.seconds).collect(),
            rows_per_second: median.read as f64 / median.seconds,
            load_seconds: median.load_seconds,
            query_seconds: median.load_seconds.map(|load| median.seconds - load),
            peak_bytes: entry.runs.iter().filter_map(|run| run.peak_bytes).max(),
            queries: is_row_wise.then(|| total(|lookup| lookup.queries)),
            hit_rate: (is_row_wise && calls > 0)
                .then(|| total(|lookup| lookup.cache_hits) as f64 / calls as f64),
            lookups: median.lookups.clone(),
        })
    }
}

impl Comparison {
    pub(super) fn new(
        job: &Job,
        settings: &Settings,
        mut entries: Vec<Entry>,
        sizes: Vec<Entry>,
        left_out: BTreeSet<String>,
    ) -> Self {
        let measured = |entry: &Entry| {
            Some(CacheSize { cache_rows: entry.cache_rows?.get(), figures: Figures::of(entry)? })
        };
        let cache_sizes = sizes.iter().filter_map(measured).collect();
        // A cache size that changes the results is as much a difference as any other.
        entries.extend(sizes.into_iter().find(|entry| !entry.differences.is_empty()));
        let outcome = |entry: &Entry| Outcome {
            variant: entry.variant,
            label: entry.label.clone(),
            as_written: [Variant::as_written(job), Variant::Compiled].contains(&entry.variant),
            declined: entry.error.as_ref().filter(|_| entry.is_declined()).map(|error| error.brief()),
            figures: Figures::of(entry),
            differences: entry.differences.clone(),
        };
        let runs = || entries.iter().flat_map(|entry| &entry.runs);
        let mut comparison = Self {
            job: job.document.path.display().to_string(),
            equal: entries.iter().all(|entry| entry.differences.is_empty()),
            verdict: String::new(),
            rows: runs().next().map_or(0, |run| run.read),
            rejected: runs().next().map_or(0, |run| run.rejected),
            threads: runs().map(|run| run.threads).max().unwrap_or(1),
            variants: entries.iter().map(outcome).collect(),
            cache_sizes,
            notes: notes(settings, &entries, left_out).iter().map(|note| job.params.redact(note)).collect(),
        };
        comparison.verdict = comparison.judge();
        comparison
    }

    /// The variants that have figures.
    pub(super) fn measured(&self) -> impl Iterator<Item = (&Outcome, &Figures)> + Clone {
        self.variants.iter().filter_map(|outcome| Some((outcome, outcome.figures.as_ref()?)))
    }

    pub(super) fn fastest(&self) -> Option<(&Outcome, &Figures)> {
        self.measured().min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds))
    }

    fn judge(&self) -> String {
        let reference = &self.variants[0];
        let differing = self.variants.iter().filter(|outcome| !outcome.differences.is_empty());
        let differing: Vec<String> = differing.map(|outcome| format!("\"{}\"", outcome.label)).collect();
        if !reference.differences.is_empty() {
            return "The results differ from one run to the next: the job depends on chance, on SQLite's clock, or on an input that is changing.".into();
        }
        let Some((fastest, best)) = self.fastest().filter(|_| self.equal) else {
            return format!(
                "The results of {} differ from those of \"{}\".",
                differing.join(", "),
                reference.label
            );
        };
        let count = self.measured().count();
        if count == 1 {
            return format!("Only \"{}\" ran, so there is nothing to compare it with.", fastest.label);
        }
        // Staged is set against the best that row by row can do.
        let row_wise = self.measured().filter(|(outcome, _)| outcome.variant != Variant::Staged);
        let rival = match fastest.variant {
            Variant::Staged => row_wise.min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds)),
            _ => self.measured().find(|(outcome, _)| outcome.variant == Variant::Staged),
        };
        let mut others: Vec<_> = rival.into_iter().chain(self.measured().next()).collect();
        others.retain(|(outcome, _)| outcome.variant != fastest.variant);
        others.dedup_by_key(|(outcome, _)| outcome.variant);
        let ratio = |(outcome, figures): &(&Outcome, &Figures)| {
            format!("{:.1}× as fast as \"{}\"", figures.seconds / best.seconds, outcome.label)
        };
        let ratios: Vec<String> = others.iter().map(ratio).collect();
        let ratios = if ratios.is_empty() { "the fastest".into() } else { ratios.join(" and ") };
        format!("All {count} variants agree, and \"{}\" is {ratios}.", fastest.label)
    }
}

fn notes(settings: &Settings, entries: &[Entry], left_out: BTreeSet<String>) -> Vec<String> {
    const BRIEF_SECONDS: f64 = 0.02;
    let runs = || entries.iter().flat_map(|entry| &entry.runs);
    let mut notes = Vec::new();
    let mut compiled =
        entries.iter().filter(|entry| !entry.variant.is_interpreted() && entry.variant != Variant::Staged);
    if let Some(run) = compiled.find_map(|entry| entry.runs.first()).filter(|run| run.interpreted > 0) {
        notes.push(format!(
            "the compiled variants left {} rows to the interpreter; `explain` shows why",
            grouped(run.interpreted)
        ));
    }
    if !left_out.is_empty() {
        let columns = Vec::from_iter(left_out).join(", ");
        notes.push(format!("not compared, because its default is the clock or chance: {columns}"));
    }
    if settings.worker.is_some() && runs().any(|run| run.peak_bytes.is_none()) {
        notes.push("this platform does not tell a run's peak memory".into());
    }
    if runs().next().is_some() && runs().all(|run| run.seconds < BRIEF_SECONDS) {
        notes.push("runs this short mostly measure starting up; use more rows to compare speed".into());
    }
    notes
}
