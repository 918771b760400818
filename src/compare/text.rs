//! A comparison as text, and the wording of its figures.

use std::fmt;

use super::{Comparison, Figures, Outcome};
use crate::report::grouped;

const BAR_CELLS: f64 = 20.0;
pub(super) const HEADINGS: [&str; 6] = ["time", "rows/s", "memory", "queries", "hit rate", "runs"];

impl Figures {
    /// The text under each of `HEADINGS`.
    pub(super) fn cells(&self) -> [String; 6] {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        [
            duration(self.seconds),
            grouped(self.rows_per_second as u64),
            or_dash(self.peak_bytes.map(megabytes)),
            or_dash(self.queries.map(grouped)),
            or_dash(self.hit_rate.map(percent)),
            self.runs.len().to_string(),
        ]
    }

    /// How a staged run's time divides.
    pub(super) fn split(&self) -> Option<String> {
        Some(format!(
            "{} to load, {} to query and write",
            duration(self.load_seconds?),
            duration(self.query_seconds?)
        ))
    }
}

impl Comparison {
    /// The size of the job, in a few words.
    pub(super) fn extent(&self) -> String {
        let counted =
            |count: u64, noun| format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" });
        let rejected =
            if self.rejected > 0 { format!(" ({} rejected)", grouped(self.rejected)) } else { String::new() };
        format!("{}{rejected}, {}", counted(self.rows, "row"), counted(self.threads as u64, "thread"))
    }

    /// The first differing rows, side by side. Empty if the results are equal.
    pub fn differences(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            let reference = &self.variants[0].label;
            for Outcome { label, differences, .. } in &self.variants {
                for difference in differences {
                    writeln!(f, "\"{label}\" differs in {}: {}", difference.target, difference.summary)?;
                    for row in &difference.rows {
                        let heading =
                            [format!("  row {}", grouped(row.number)), reference.clone(), label.clone()];
                        let cells = row.cells.iter().map(|cell| {
                            let name = format!("  {} {}", if cell.differs { '≠' } else { ' ' }, cell.column);
                            vec![name, shown(&cell.expected), shown(&cell.found)]
                        });
                        writeln!(f)?;
                        write_table(
                            f,
                            &std::iter::once(heading.into()).chain(cells).collect::<Vec<_>>(),
                            |_| true,
                        )?;
                    }
                    writeln!(f)?;
                }
            }
            Ok(())
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slowest = self.measured().map(|(_, figures)| figures.seconds).fold(0.0, f64::max);
        let line = |name: String, cells: [String; 6], bar: String| {
            let mut line = Vec::from(cells);
            line.insert(0, name);
            line.insert(2, bar);
            line
        };
        let mut lines = vec![line(String::new(), HEADINGS.map(String::from), String::new())];
        for (outcome, figures) in self.measured() {
            let marks = [(outcome.as_written, " *"), (!outcome.differences.is_empty(), " ≠")];
            let marks: String = marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect();
            lines.push(line(
                format!("{}{marks}", outcome.label),
                figures.cells(),
                bar(figures.seconds / slowest),
            ));
        }
        writeln!(f, "{}: {}\n", self.job, self.extent())?;
        write_table(f, &lines, |column| column == 0 || column == 2)?;
        writeln!(f)?;
        if self.measured().any(|(outcome, _)| outcome.as_written) {
            writeln!(f, "* is what `rowpump run` does.")?;
        }
        for outcome in &self.variants {
            if let Some(split) = outcome.figures.as_ref().and_then(Figures::split) {
                writeln!(f, "Staged took {split}.")?;
            }
            if let Some(reason) = &outcome.declined {
                writeln!(f, "Staged did not run: {reason}")?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}."))?;
        f.write_str(&self.verdict)
    }
}

fn write_table(f: &mut fmt::Formatter<'_>, lines: &[Vec<String>], is_left: fn(usize) -> bool) -> fmt::Result {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    for line in lines {
        let padded = line.iter().enumerate().map(|(column, cell)| match is_left(column) {
            true => format!("{cell:<0$}", width(column)),
            false => format!("{cell:>0$}", width(column)),
        });
        writeln!(f, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

fn bar(share: f64) -> String {
    let eighths = ((share * BAR_CELLS * 8.0).round() as usize).max(1);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Quotes show what would be invisible.
pub(super) fn shown(value: &Option<String>) -> String {
    match value {
        None => "(missing)".into(),
        Some(text) if text.is_empty() || text.trim() != text => format!("\"{text}\""),
        Some(text) => text.clone(),
    }
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

pub(super) fn megabytes(bytes: u64) -> String {
    format!("{} MB", grouped(bytes.div_ceil(1_000_000)))
}

/// Rounds down, so that 100% means every call.
pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1e3).floor() / 10.0)
}
