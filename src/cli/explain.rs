//! `rowpump explain`.

use std::num::NonZeroUsize;

use clap::Args;
use rowpump::{Cache, Options};

use super::{Exit, JobArgs, print};

/// Show how a job would run: engine, threads, caches, columns and staged SQL
#[derive(Args)]
#[command(after_help = "Examples:\n  rowpump explain orders.toml")]
pub struct Explain {
    #[command(flatten)]
    job: JobArgs,
    /// Use this cache for every lookup
    #[arg(long, value_enum, value_name = "MODE")]
    cache: Option<Cache>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Explain {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        let (job, options) = self.job.load()?;
        let explanation = job.explain(&Options { cache: self.cache, threads: self.threads, ..options })?;
        print(format_args!("{explanation}\n"))?;
        Ok(Exit::Done)
    }
}
