//! Where two runs disagree. Rows are compared in order, two at a time, so memory stays bounded.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use indexmap::IndexMap;
use rusqlite::Connection;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use super::records::{self, Records};
use super::scratch::{Form, Scratch};
use crate::report::grouped;
use crate::{Error, Result};

const SHOWN_ROWS: usize = 3;
const SHOWN_COLUMNS: usize = 12;
const SHOWN_LETTERS: usize = 48;

/// How one output of a run differs from that of the reference run.
#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    /// The file or table, or "the outcome" if a run failed.
    pub target: String,
    pub summary: String,
    /// The first few rows that differ.
    pub rows: Vec<DifferingRow>,
}

#[derive(Debug, Clone, Serialize)]
pub struct DifferingRow {
    /// Counts from 1.
    pub number: u64,
    pub cells: Vec<Cell>,
}

/// One column of a differing row. A side that lacks the row or the column has no value.
#[derive(Debug, Clone, Serialize)]
pub struct Cell {
    pub column: String,
    pub expected: Option<String>,
    pub found: Option<String>,
    pub differs: bool,
}

pub(super) struct Differ<'s> {
    pub scratch: &'s Scratch,
    /// The columns that cannot be compared, as `table.column`.
    pub left_out: BTreeSet<String>,
}

impl Differ<'_> {
    /// Compares all that the latest run wrote with what the reference run did.
    pub fn differences(&mut self) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        for product in &self.scratch.products {
            let (paths, label) = (self.scratch.versions(product), &product.label);
            let mut compare = || match product.form {
                _ if records::are_identical(&paths)? => Ok(Vec::new()),
                Form::Database => self.of_databases(label, &paths).map_err(io::Error::other),
                form => {
                    let sides = [Records::of_file(&paths[0], form)?, Records::of_file(&paths[1], form)?];
                    Ok(Vec::from_iter(self.of_rows(label, sides)?))
                }
            };
            found.extend(compare().map_err(|cause: io::Error| Error::io("compare", label.as_ref(), cause))?);
        }
        Ok(found)
    }

    fn of_databases(
        &mut self,
        label: &str,
        paths: &[PathBuf; 2],
    ) -> Result<Vec<Difference>, Box<dyn std::error::Error + Send + Sync>> {
        let (expected, found) = (Connection::open(&paths[0])?, Connection::open(&paths[1])?);
        let names = [records::tables(&expected)?, records::tables(&found)?].map(BTreeSet::from_iter);
        let mut differences = Vec::new();
        for table in names[0].union(&names[1]) {
            let target = format!("table {table} of {label}");
            if !names.iter().all(|names| names.contains(table)) {
                differences.push(self.difference(&target, "only one of the runs made it", Vec::new()));
                continue;
            }
            let scratch = self.scratch;
            let is_assigned = |column: &str| scratch.assigns(table, column);
            let (sql, changing) = records::scan(&expected, table, is_assigned)?;
            self.left_out.extend(changing.iter().map(|column| format!("{table}.{column}")));
            let (mut ours, mut theirs) =
                (expected.prepare(&sql)?, found.prepare(&records::scan(&found, table, is_assigned)?.0)?);
            differences.extend(
                self.of_rows(&target, [Records::of_query(&mut ours), Records::of_query(&mut theirs)])?,
            );
        }
        Ok(differences)
    }

    fn of_rows(&self, target: &str, mut sides: [Records; 2]) -> io::Result<Option<Difference>> {
        let (mut records, mut counts, mut differing, mut rows) =
            ([Vec::new(), Vec::new()], [0, 0], 0, Vec::new());
        // Sums of hashes do not depend on the order of the rows.
        let mut sums = [0_u128; 2];
        let mut values_differ = false;
        loop {
            for side in 0..2 {
                counts[side] += u64::from(sides[side].next(&mut records[side])?);
            }
            if records[0] != records[1] {
                differing += 1;
                for side in 0..2 {
                    sums[side] = sums[side].wrapping_add(xxh3_128(&records[side]));
                }
                if rows.len() < SHOWN_ROWS {
                    let fields = [0, 1]
                        .map(|side| (!records[side].is_empty()).then(|| sides[side].fields(&records[side])));
                    values_differ |= fields[0] != fields[1];
                    rows.push(DifferingRow { number: counts[0].max(counts[1]), cells: self.cells(fields) });
                }
            } else if records[0].is_empty() {
                break;
            }
        }
        let [expected, found] = counts.map(grouped);
        let summary = if sides[0].columns != sides[1].columns {
            format!("the columns are {}, not {}", sides[1].columns.join(", "), sides[0].columns.join(", "))
        } else if differing == 0 {
            return Ok(None);
        } else if expected != found {
            format!("the number of rows is {found}, not {expected}")
        } else if sums[0] == sums[1] {
            "the rows are the same, but in another order".into()
        } else if !values_differ {
            "the rows shown differ in their quotes: one run has text where the other does not".into()
        } else {
            format!(
                "{} of {expected} rows {}",
                grouped(differing),
                if differing == 1 { "differs" } else { "differ" }
            )
        };
        Ok(Some(self.difference(target, &summary, rows)))
    }

    /// Pairs the values of two rows by column. Of a wide row, the differing columns are kept first.
    fn cells(&self, fields: [Option<Vec<(String, String)>>; 2]) -> Vec<Cell> {
        let mut paired: IndexMap<String, [Option<String>; 2]> = IndexMap::new();
        for (side, fields) in fields.into_iter().enumerate() {
            for (column, value) in fields.into_iter().flatten() {
                paired.entry(column).or_default()[side] = Some(value);
            }
        }
        let mut spare = SHOWN_COLUMNS.saturating_sub(paired.values().filter(|[a, b]| a != b).count());
        paired.retain(|_, [a, b]| a != b || spare.checked_sub(1).map(|less| spare = less).is_some());
        let cell = |(column, values): (String, [Option<String>; 2])| {
            let differs = values[0] != values[1];
            let [expected, found] = values.map(|value| value.map(|value| self.scratch.real_text(&value)));
            let pairs = expected.iter().zip(&found).flat_map(|(a, b)| a.chars().zip(b.chars()));
            let alike = if differs { pairs.take_while(|(a, b)| a == b).count() } else { 0 };
            let [expected, found] = [expected, found].map(|value| value.map(|value| excerpt(&value, alike)));
            Cell { column: excerpt(&self.scratch.real_text(&column), 0), expected, found, differs }
        };
        paired.into_iter().take(SHOWN_COLUMNS).map(cell).collect()
    }

    pub fn difference(&self, target: &str, summary: &str, rows: Vec<DifferingRow>) -> Difference {
        let [target, summary] = [target, summary].map(|text| printable(self.scratch.real_text(text).chars()));
        Difference { target, summary, rows }
    }
}

/// A stretch of `text` that includes the letter at `position`.
fn excerpt(text: &str, position: usize) -> String {
    let start = if position < SHOWN_LETTERS { 0 } else { position - SHOWN_LETTERS / 2 };
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let shown = printable(text.chars().skip(start).take(SHOWN_LETTERS));
    format!("{}{shown}{}", dots(start > 0), dots(text.chars().count() > start + SHOWN_LETTERS))
}

/// Control characters are spelt out, so that data cannot steer the terminal.
fn printable(letters: impl Iterator<Item = char>) -> String {
    letters
        .map(|letter| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() })
        .collect()
}
