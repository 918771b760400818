//! How a job would run, and what forces any slower choice. It reads no row and changes nothing.

use std::fmt;

use indexmap::IndexMap;

use crate::compile::ir::Span;
use crate::data::Column;
use crate::native::Native;
use crate::plan::Plan;
use crate::pump::Schedule;
use crate::{Engine, Job, LookupPlan, Options, Result, staged};

/// The plan of a job, as headings with their lines. `Display` gives what `rowpump explain` prints.
#[derive(Debug, Clone, Default)]
pub struct Explanation {
    pub sections: IndexMap<String, Vec<String>>,
}

impl Job {
    /// Says how the job would run with these options, or finds its mistakes as `check` does.
    pub fn explain(&self, options: &Options) -> Result<Explanation> {
        self.with_checked_plan(options, |plan, outputs| {
            let mut explanation = Explanation::default();
            let mut add = |heading: &str, lines: Vec<String>| {
                let lines: Vec<String> = lines.iter().map(|line| self.params.redact(line)).collect();
                if !lines.is_empty() {
                    explanation.sections.insert(self.params.redact(heading), lines);
                }
            };
            add("Engine", engine(plan));
            add("Threads", threads(plan, &Schedule::choose(plan, &outputs)));
            add("Source", source(plan));
            for (id, (name, described)) in plan.catalog.describe().iter().enumerate() {
                add(&format!("Lookup {name}"), lookup(plan, id, described));
            }
            for (report, output) in outputs.report(&plan.job).values().zip(&plan.program.outputs) {
                add(
                    &format!("Output to {}", report.target),
                    Vec::from_iter(listed("columns", &output.columns, |_| true)),
                );
            }
            add("Advice", plan.catalog.advice());
            let sql = staged::sql(plan).unwrap_or_else(|error| format!("none: {}", error.brief()));
            add("Staged SQL", self.params.redact(sql.trim()).lines().map(String::from).collect());
            Ok(explanation)
        })
    }
}

fn engine(plan: &Plan) -> Vec<String> {
    if plan.options.engine == Engine::Interpreter {
        return vec!["interpreted, as asked".into()];
    }
    match Native::compile(&plan.program) {
        Err(why) => vec![format!("interpreted, because compiling failed: {why}")],
        Ok(_) => vec!["compiled to machine code".into()],
    }
}

fn threads(plan: &Plan, schedule: &Schedule) -> Vec<String> {
    let effects = &plan.program.effects;
    let cause = effects.writes.or(effects.changes_state).filter(|_| matches!(schedule, Schedule::InOrder(_)));
    let summary = format!("up to {}; {schedule}", plan.options.thread_count());
    std::iter::once(summary).chain(cause.map(|span| quoted(plan, span))).collect()
}

fn source(plan: &Plan) -> Vec<String> {
    let columns = &plan.program.inputs.columns;
    let is_used = |position| plan.program.used_columns.binary_search(&position).is_ok();
    let used = listed("columns used", columns, is_used);
    used.into_iter().chain(listed("columns never used", columns, |position| !is_used(position))).collect()
}

fn lookup(plan: &Plan, id: usize, described: &LookupPlan) -> Vec<String> {
    let (signature, usage) = (&plan.catalog.signatures()[id], &plan.program.effects.lookups[id]);
    let mut lines: Vec<String> =
        format!("cache {described}").lines().map(|line| line.trim().into()).collect();
    // A fallback's columns are also read under the name of the lookup that falls back on it.
    let is_fallback = plan.job.lookups.values().any(|other| other.fallback.as_ref() == Some(&signature.name));
    if usage.called && !is_fallback {
        lines.extend(listed("columns never used", &signature.columns, |position| !usage.columns[position]));
    }
    lines
}

/// A line with the columns at the `chosen` positions, unless there are none.
fn listed(what: &str, columns: &[Column], chosen: impl Fn(usize) -> bool) -> Option<String> {
    let names = columns.iter().enumerate().filter(|(position, _)| chosen(*position));
    let names: Vec<&str> = names.map(|(_, column)| column.name.as_str()).collect();
    (!names.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
}

/// The line of the script that holds `span`.
fn quoted(plan: &Plan, span: Span) -> String {
    let place = plan.program.script.place(span);
    format!("{place} | {}", place.document.text.lines().nth(place.line() - 1).unwrap_or_default().trim())
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (heading, lines)) in self.sections.iter().enumerate() {
            write!(f, "{}{heading}", if position == 0 { "" } else { "\n\n" })?;
            lines.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}
