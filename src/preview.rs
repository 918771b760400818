//! The first rows of a job, in and out, with each lookup's arguments and result.

use std::fmt;

use crate::compile::ir::Phase;
use crate::data::Value;
use crate::plan::{Plan, Purpose};
use crate::pump::{Ending, Runner};
use crate::stepwise::{self, Step};
use crate::write::Held;
use crate::{Cache, Job, Options, Result};

/// What the script did with one source row, or in `start()` or `finish()`.
#[derive(Debug, Clone)]
pub struct Trace {
    /// Where the row is in the source, or the name of the function.
    pub origin: String,
    /// Each line has a label: `src`, `lookup`, `print`, `dst`, the name of an output, or how the row ended.
    pub lines: Vec<(String, String)>,
}

impl Job {
    /// Shows the first `rows` rows to `show`, changes nothing, and tells whether the source has more.
    /// `finish()` runs only if it has not.
    pub fn preview(&self, options: &Options, rows: u64, mut show: impl FnMut(Trace) + Send) -> Result<bool> {
        // A few queries take less time than any preload, and give the same answers.
        let options = Options { cache: Some(Cache::None), ..options.clone() };
        self.with_plan(&options, Purpose::Preview, |mut plan, source| {
            // The whole answer is shown, and not just the columns that the script reads.
            plan.program.effects.lookups.iter_mut().for_each(|usage| usage.columns.fill(true));
            let outputs = plan.open_outputs()?;
            let mut runner = Runner::new(&plan, None);
            runner.trace = Some(Vec::new());
            stepwise::run(&plan, source, outputs, runner, rows, |step| {
                show(trace(&plan, step));
                Ok(())
            })
        })
    }
}

fn trace(Plan { job, program, .. }: &Plan, step: Step) -> Trace {
    let mut lines = Vec::new();
    let mut add = |label: &str, text: &str| lines.push((label.into(), job.params.redact(text)));
    if let Some(values) = step.source {
        add("src", &fields(&program.row_names[0], values.iter().copied()));
    }
    step.trace.iter().for_each(|call| add("lookup", call));
    job.params.redact(&step.batch.printed).lines().for_each(|line| add("print", line));
    let labels = std::iter::once("dst").chain(job.outputs.keys().map(String::as_str));
    for ((label, sink), output) in labels.zip(&step.batch.sinks).zip(&program.outputs) {
        match &sink.held {
            Held::Rows(rows) => {
                (0..rows.len()).for_each(|row| add(label, &fields(&output.names, rows.row(row))))
            }
            Held::Bytes(_, bytes) => String::from_utf8_lossy(bytes).lines().for_each(|row| add(label, row)),
        }
    }
    match step.ending {
        Some(Ending::Skipped) if step.phase == Phase::Row => add("skipped", ""),
        Some(Ending::Rejected(error)) => {
            add("rejected", &error.brief());
            if job.errors.is_none() {
                add("", "a run would fail here, because the job has no [errors]");
            }
        }
        _ => {}
    }
    if step.stopped {
        add("stopped", "");
    }
    Trace { origin: job.params.redact(&step.origin), lines }
}

fn fields<'a>(names: &[String], values: impl Iterator<Item = Value<'a>>) -> String {
    let field = |(name, value): (&String, Value)| {
        let name: String =
            if name.contains(char::is_control) { name.escape_debug().collect() } else { name.clone() };
        format!("{name} = {}", value.quoted())
    };
    names.iter().zip(values).map(field).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        self.lines
            .iter()
            .try_for_each(|(label, text)| write!(f, "\n  {}", format!("{label:8} {text}").trim_end()))
    }
}
