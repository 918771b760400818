//! rowpump runs a Rhai script once for every source row, with named, cached SQL lookups.
//!
//! ```
//! # fn main() -> rowpump::Result<()> {
//! let mut job = rowpump::Job::load("samples/orders/job.toml")?;
//! job.set_param("min_qty", "2")?;
//! let report = job.run(&rowpump::Options::default())?;
//! assert_eq!(report.rows.read, report.rows.passed + report.rows.skipped);
//! # Ok(())
//! # }
//! ```
#![deny(unsafe_code)]

pub mod compare;
mod compile;
mod data;
mod error;
pub mod explain;
mod functions;
pub mod init;
mod job;
mod lookup;
mod monitor;
mod native;
mod options;
pub mod partition;
mod plan;
pub mod preview;
mod pump;
mod read;
mod report;
mod restart;
mod runtime;
mod script;
mod sqlite;
mod staged;
mod stepwise;
mod sync;
mod write;

pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use functions::examples;
pub use job::{Cache, Job};
pub use lookup::{LookupPlan, LookupReport, MissingKey};
pub use monitor::{Monitor, Progress};
pub use options::{Engine, Mode, Options, Printer};
use plan::{Plan, Purpose};
pub use report::{OutputReport, Report, RowCounts};
pub use write::table::TableReport;

impl Job {
    /// Runs the job. After an error, its outputs are as they were, or at their last commit.
    pub fn run(&self, options: &Options) -> Result<Report> {
        let run = if options.mode == Mode::Staged { staged::run } else { pump::run };
        Ok(self.with_plan(options, Purpose::Run, run)?.map_text(|text| self.params.redact(text)))
    }

    /// Finds every mistake that needs no data, and changes nothing. Gives advice, such as an index to add.
    pub fn check(&self, options: &Options) -> Result<Vec<String>> {
        self.with_checked_plan(options, |plan, _| Ok(plan.catalog.advice()))
    }

    /// Hands `work` a plan, with its outputs, in which no mistake was found. It cannot read rows.
    fn with_checked_plan<T: Send>(
        &self,
        options: &Options,
        work: impl FnOnce(&Plan, write::Outputs) -> Result<T> + Send,
    ) -> Result<T> {
        self.with_plan(options, Purpose::Check, |mut plan, _| {
            let outputs = plan.open_outputs()?;
            staged::check(&plan)?;
            work(&plan, outputs)
        })
    }

    /// Plans the job and hands the plan to `work`. No error that leaves here shows a secret parameter.
    fn with_plan<T: Send>(
        &self,
        options: &Options,
        purpose: Purpose,
        work: impl FnOnce(Plan, read::Source) -> Result<T> + Send,
    ) -> Result<T> {
        let done = pump::with_large_stack(|| {
            Plan::new(self, options, purpose).and_then(|(plan, source)| work(plan, source))
        });
        done.map_err(|error| error.map_text(|text| self.params.redact(text)))
    }
}
