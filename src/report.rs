//! What a run did. It serialises as the JSON report, and displays as the summary.

use std::fmt;
use std::ops::AddAssign;

use indexmap::IndexMap;
use serde::Serialize;

use crate::{Engine, LookupReport, Mode, TableReport};

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub rows: RowCounts,
    /// The destination, as `destination`, then the named outputs.
    pub outputs: IndexMap<String, OutputReport>,
    pub lookups: IndexMap<String, LookupReport>,
    pub mode: Mode,
    pub engine: Engine,
    pub threads: usize,
    pub seconds: f64,
    /// The part of `seconds` that a staged run took to load the stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_seconds: Option<f64>,
    /// The rows that staged SQL handed to the script, most often because they fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_to_script: Option<u64>,
    /// What made the run slower or its result unusual, such as the line that needed the interpreter.
    pub notes: Vec<String>,
    /// The reader of standard output went away, so the run ended early.
    pub pipe_closed: bool,
}

/// `read` is the sum of `passed`, `skipped` and `rejected`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    pub read: u64,
    /// Source rows that wrote to some output.
    pub passed: u64,
    pub skipped: u64,
    pub rejected: u64,
    /// Rows sent to the destination.
    pub written: u64,
    /// Source rows that ran on the interpreter.
    pub interpreted: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct OutputReport {
    /// The file or table.
    pub target: String,
    pub written: u64,
    #[serde(flatten)]
    pub table: Option<TableReport>,
}

impl Report {
    /// Rewrites each text that can hold a path or a value.
    pub(crate) fn map_text(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        let targets = self.outputs.values_mut().map(|output| &mut output.target);
        let keys = self.lookups.values_mut().flat_map(|lookup| {
            lookup.missing_keys.iter_mut().map(|missing| &mut missing.key).chain(&mut lookup.preload)
        });
        targets.chain(keys).chain(&mut self.notes).for_each(|text| *text = rewrite(text));
        self
    }
}

impl AddAssign for RowCounts {
    fn add_assign(&mut self, other: Self) {
        self.read += other.read;
        self.passed += other.passed;
        self.skipped += other.skipped;
        self.rejected += other.rejected;
        self.written += other.written;
        self.interpreted += other.interpreted;
    }
}

/// A number with commas between its thousands.
pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A number with its noun, as in `1 query` and `2,000 queries`.
pub(crate) fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(number), if number == 1 { one } else { many })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RowCounts { read, passed, skipped, rejected, .. } = self.rows;
        let how = match (self.mode, self.engine) {
            (Mode::Staged, _) => "staged",
            (Mode::Rows, Engine::Compiled) => "compiled",
            (Mode::Rows, Engine::Interpreter) => "interpreted",
        };
        let [read, passed, skipped, rejected] = [read, passed, skipped, rejected].map(grouped);
        write!(
            f,
            "{read} read: {passed} passed, {skipped} skipped, {rejected} rejected ({:.3} s, {how})",
            self.seconds
        )?;
        for output in self.outputs.values() {
            write!(f, "\n  {}: {} written", output.target, grouped(output.written))?;
            if let Some(table) = output.table {
                write!(f, " ({table})")?;
            }
        }
        for (name, lookup) in
            self.lookups.iter().filter(|(_, lookup)| self.mode == Mode::Rows || lookup.calls > 0)
        {
            write!(f, "\n  lookup {name}: {lookup}")?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))
    }
}
