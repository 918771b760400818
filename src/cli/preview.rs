//! `rowpump preview`.

use clap::Args;

use super::{Exit, JobArgs, print, say};

/// Show the first rows in and out, with each lookup, and change nothing
#[derive(Args)]
#[command(after_help = "Examples:
  rowpump preview orders.toml
  rowpump preview orders.toml --rows 20 --source rejects.csv")]
pub struct Preview {
    #[command(flatten)]
    job: JobArgs,
    /// How many source rows to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 5)]
    rows: u64,
}

impl Preview {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        let (job, options) = self.job.load()?;
        let mut printed = Ok(());
        let has_more = job.preview(&options, self.rows, |trace| {
            if printed.is_ok() {
                printed = print(format_args!("{trace}\n"));
            }
        })?;
        printed?;
        if has_more {
            say("the source has more rows; --rows N shows them");
        }
        Ok(Exit::Done)
    }
}
