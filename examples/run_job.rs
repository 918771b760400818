//! Runs a job inside this program, and prints how many seconds that took.
//!
//! ```sh
//! cargo run --release --example run_job -- samples/orders/job.toml
//! ```

use std::process::ExitCode;
use std::time::Instant;

use rowpump::{Job, Options, Report};

fn run(path: &str) -> rowpump::Result<Report> {
    let job = Job::load(path)?;
    // The defaults are those of `rowpump run`: compiled, with one thread for each core.
    job.run(&Options::default())
}

fn main() -> ExitCode {
    let Some(path) = std::env::args().nth(1) else {
        eprintln!("usage: run_job JOB");
        return ExitCode::FAILURE;
    };
    let start = Instant::now();
    match run(&path) {
        Ok(report) => {
            println!("{:.6}", start.elapsed().as_secs_f64());
            // Rejected rows are no error: a caller finds them in the report.
            eprintln!("{} rows written, {} rejected", report.rows.written, report.rows.rejected);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
