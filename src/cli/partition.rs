//! `rowpump partition`.

use std::io::BufWriter;
use std::sync::Arc;

use clap::Args;
use rowpump::Options;
use rowpump::partition::Partition;

use super::{Exit, JobArgs, assignment, print, say};

/// Run a job on one partition of a DataFrame; the PySpark helper calls this
#[derive(Args)]
#[command(mut_arg("source", |source| source.hide(true).conflicts_with("job")))]
pub struct RunPartition {
    #[command(flatten)]
    job: JobArgs,
    /// A column of the JSON Lines on standard input
    #[arg(long = "column", value_name = "TYPE=NAME", value_parser = assignment, required = true)]
    columns: Vec<(String, String)>,
    /// What now() gives
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,
    /// Run no rows, but describe the job's files and outputs as JSON
    #[arg(long)]
    describe: bool,
}

impl RunPartition {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        let (job, options) = self.job.load()?;
        let columns: Vec<_> = self.columns.iter().map(|(kind, name)| (name.clone(), kind.clone())).collect();
        let partition = Partition::new(job, &columns)?;
        let on_print: rowpump::Printer = Arc::new(|text| say(text.trim_end()));
        let options = Options { now: self.now, on_print: Some(on_print), ..options };
        if self.describe {
            print(format_args!("{:#}\n", partition.describe(&options)?))?;
        } else {
            partition.run(&options, BufWriter::new(std::io::stdout()))?;
        }
        Ok(Exit::Done)
    }
}
