//! `rowpump compare`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use indicatif::ProgressBar;
use rowpump::Options;
use rowpump::compare::{Settings, Variant};

use super::document::Document;
use super::watch::watch;
use super::{Exit, JobArgs, print, say};

/// Run a job in every way on scratch copies, check that the results agree, and time each way
#[derive(Args)]
#[command(after_help = "Examples:
  rowpump compare orders.toml
  rowpump compare orders.toml --limit 100000 --html comparison.html")]
pub struct Compare {
    #[command(flatten)]
    job: JobArgs,
    /// Run only these variants [default: all that apply]
    #[arg(long, alias = "variant", value_enum, value_delimiter = ',', value_name = "LIST")]
    variants: Vec<Variant>,
    /// Run each variant this many times [default: 5, and fewer if it is slow]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Read only the first N source rows
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// Also measure growing cache sizes, and write a page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Do one run for the `compare` that started this process
    #[arg(long, hide = true)]
    worker: bool,
}

impl Compare {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        if self.worker {
            rowpump::compare::serve(std::io::stdin(), std::io::stdout())?;
            return Ok(Exit::Done);
        }
        let (job, options) = self.job.load()?;
        let options = Options { threads: self.threads, report: self.html.clone(), ..options };
        let page = self.html.as_deref().map(|path| Document::new("the page", path)).transpose()?;
        let program = std::env::current_exe().context("cannot find the rowpump program")?;
        let worker = || {
            let mut command = Command::new(&program);
            command.args(["compare", "--worker", "-"]);
            command
        };
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(200));
        let settings = Settings {
            variants: &self.variants,
            runs: self.runs,
            limit: self.limit,
            cache_sizes: self.html.is_some(),
            worker: Some(&worker),
            on_run: Some(&|run| spinner.set_message(run.to_owned())),
        };
        let compared = watch(options, false, |options| job.compare(options, &settings));
        spinner.finish_and_clear();
        let comparison = compared??;

        if !comparison.equal {
            say(format_args!("{}\n", comparison.differences().to_string().trim_end()));
        }
        let text =
            if self.json { serde_json::to_string_pretty(&comparison)? } else { comparison.to_string() };
        print(format_args!("{text}\n"))?;
        page.map_or(Ok(()), |page| page.write(&comparison.page().to_string()))?;
        Ok(if comparison.equal { Exit::Done } else { Exit::Different })
    }
}
