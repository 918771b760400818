//! The ways of running a job that `compare` sets against each other.

use serde::{Deserialize, Serialize};

use crate::{Cache, Engine, Job, Mode, Options};

/// One way to run a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Variant {
    /// Interpreted, with a query for every lookup call, as in DTS
    Classic,
    /// Interpreted, with auto caches
    Interpreted,
    /// Compiled, with no cache
    None,
    /// Compiled, with partial caches
    Partial,
    /// Compiled, with full caches
    Full,
    /// Compiled, with auto caches
    Auto,
    /// Compiled, with the job's own caches
    Compiled,
    /// Loaded into a table, then set-based SQL
    Staged,
}

impl Variant {
    /// The variants that can behave differently for this job.
    pub(super) fn all_for(job: &Job) -> Vec<Self> {
        let worthwhile = |variant: &Self| match variant {
            Self::Classic | Self::None | Self::Partial | Self::Full | Self::Auto => !job.lookups.is_empty(),
            Self::Compiled => Self::as_written(job) == Self::Compiled,
            Self::Interpreted | Self::Staged => true,
        };
        <Self as clap::ValueEnum>::value_variants().iter().copied().filter(worthwhile).collect()
    }

    /// The variant that does what a plain `run` does.
    pub(super) fn as_written(job: &Job) -> Self {
        let is_shared =
            |variant: &Self| job.lookups.values().all(|lookup| Some(lookup.cache) == variant.cache());
        let mut uniform = [Self::None, Self::Partial, Self::Full, Self::Auto].into_iter();
        uniform.find(is_shared).filter(|_| !job.lookups.is_empty()).unwrap_or(Self::Compiled)
    }

    fn cache(self) -> Option<Cache> {
        match self {
            Self::Classic | Self::None => Some(Cache::None),
            Self::Partial => Some(Cache::Partial),
            Self::Full => Some(Cache::Full),
            Self::Interpreted | Self::Auto => Some(Cache::Auto),
            Self::Compiled | Self::Staged => None,
        }
    }

    pub(super) fn is_interpreted(self) -> bool {
        matches!(self, Self::Classic | Self::Interpreted)
    }

    pub(super) fn options(self) -> Options {
        Options {
            mode: if self == Self::Staged { Mode::Staged } else { Mode::Rows },
            engine: if self.is_interpreted() { Engine::Interpreter } else { Engine::Compiled },
            cache: self.cache(),
            ..Options::default()
        }
    }

    pub(super) fn label(self, job: &Job) -> String {
        let engine = if self.is_interpreted() { "interpreted" } else { "compiled" };
        let cache = match self.cache() {
            _ if self == Self::Staged => return "staged".into(),
            _ if job.lookups.is_empty() => return engine.into(),
            Some(Cache::None) => "no cache",
            Some(Cache::Partial) => "partial cache",
            Some(Cache::Full) => "full cache",
            Some(Cache::Auto) => "auto cache",
            None => "job's caches",
        };
        format!("{engine}, {cache}")
    }
}
