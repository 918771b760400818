//! The command line: arguments, what is printed, and exit codes. Data goes to stdout, all else to stderr.

mod compare;
mod explain;
mod init;
mod map;
mod preview;
mod run;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use rowpump::{ErrorKind, Job};

/// Runs a Rhai script for every row, with cached SQL lookups, at set-based speed.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    /// Find every mistake in a job that needs no data
    Check(JobArgs),
    Compare(compare::Compare),
    Explain(explain::Explain),
    Preview(preview::Preview),
    Init(init::Init),
    Map(map::Map),
}

/// The job that a command works on.
#[derive(Args)]
struct JobArgs {
    /// The job file
    job: PathBuf,
    /// Override one of the job's [params]
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,
    /// Read this file in place of the job's source; - is standard input
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
}

/// How a command ended, as its exit code.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    Mistake = 2,
    DoneWithRejects = 3,
    Different = 4,
}

pub fn main() -> ExitCode {
    let ended = match Cli::parse().command {
        Command::Run(run) => run.execute(),
        Command::Check(job) => check(&job),
        Command::Compare(compare) => compare.execute(),
        Command::Explain(explain) => explain.execute(),
        Command::Preview(preview) => preview.execute(),
        Command::Init(init) => init.execute(),
        Command::Map(map) => map.execute(),
    };
    ExitCode::from(ended.unwrap_or_else(|error| show(&error)) as u8)
}

fn show(error: &anyhow::Error) -> Exit {
    match error.downcast_ref::<rowpump::Error>() {
        Some(error) => {
            eprintln!("{error}");
            if error.kind() == ErrorKind::Mistake { Exit::Mistake } else { Exit::Failed }
        }
        None => {
            eprintln!("error: {error:#}");
            Exit::Failed
        }
    }
}

fn check(args: &JobArgs) -> anyhow::Result<Exit> {
    let (job, options) = args.load()?;
    for advice in job.check(&options)? {
        eprintln!("advice: {advice}");
    }
    eprintln!("{}: no mistakes found", args.job.display());
    Ok(Exit::Done)
}

impl JobArgs {
    fn load(&self) -> rowpump::Result<(Job, rowpump::Options)> {
        let mut job = Job::load(&self.job)?;
        self.params.iter().try_for_each(|(name, value)| job.set_param(name, value))?;
        Ok((job, rowpump::Options { source: self.source.clone(), ..Default::default() }))
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}
