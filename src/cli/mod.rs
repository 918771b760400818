//! The command line: arguments, what is printed, and exit codes. Data goes to stdout, all else to stderr.

mod compare;
mod document;
mod explain;
mod init;
mod map;
mod partition;
mod preview;
mod run;
mod source;
mod watch;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, CommandFactory, Parser, Subcommand};
use rowpump::{ErrorKind, Job};

/// Runs a Rhai script for every row, with cached SQL lookups, at set-based speed.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  rowpump init orders.csv       write orders.toml and orders.rhai
  rowpump preview orders.toml   see the first rows go through
  rowpump run orders.toml       run the job
  rowpump map 'dst.id = src.order_id' orders.csv

Exit codes: 0 done, 1 the run failed, 2 the command, job or script is wrong,
3 done with rejects, 4 compare found a difference."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Preview(preview::Preview),
    Run(run::Run),
    Map(Box<map::Map>),
    /// Find every mistake in a job that needs no data
    #[command(after_help = "Examples:\n  rowpump check orders.toml")]
    Check(JobArgs),
    Explain(explain::Explain),
    Compare(compare::Compare),
    /// Print a script that completes rowpump's commands in a shell
    #[command(after_help = "Examples:
  source <(rowpump completions bash)
  rowpump completions fish > ~/.config/fish/completions/rowpump.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
    Partition(partition::RunPartition),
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
        Command::Completions { shell } => completions(shell),
        Command::Partition(partition) => partition.execute(),
    };
    ExitCode::from(ended.unwrap_or_else(|error| show(&error)) as u8)
}

/// Writes a line to stderr. If that is closed, there is nowhere left to complain.
fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Writes to stdout. A reader that has seen enough, as `head` has, is no failure.
fn print(text: impl Display) -> anyhow::Result<()> {
    match write!(io::stdout(), "{text}").and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write standard output"),
    }
}

fn show(error: &anyhow::Error) -> Exit {
    match error.downcast_ref::<rowpump::Error>() {
        Some(error) => {
            say(error);
            if error.kind() == ErrorKind::Mistake { Exit::Mistake } else { Exit::Failed }
        }
        None => {
            say(format_args!("error: {error:#}"));
            Exit::Failed
        }
    }
}

fn check(args: &JobArgs) -> anyhow::Result<Exit> {
    let (job, options) = args.load()?;
    for advice in job.check(&options)? {
        say(format_args!("advice: {advice}"));
    }
    say(format_args!("{}: no mistakes found", args.job.display()));
    Ok(Exit::Done)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rowpump", &mut script);
    print(String::from_utf8(script)?)?;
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
