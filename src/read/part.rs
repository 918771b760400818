//! One file of a source: opened in its format, with its columns matched to the job's and the first file's.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::chunk::Feed;
use super::cut::Cutter;
use super::{csv, jsonl, names, rejects, sheet, stream};
use crate::data::{Column, Kinds};
use crate::job::{Limits, SourceFormat, SourceSpec};
use crate::{Error, Result};

/// What is asked of each file.
pub(super) struct Request {
    pub spec: SourceSpec,
    /// The names that the job uses.
    pub needed: Vec<String>,
    pub limits: Limits,
    /// The first file's columns, which later files must have too.
    pub expected: Option<Vec<String>>,
    /// Whether a reject file is read as the rows that it holds.
    pub takes_rejects: bool,
}

/// An open file.
pub(super) struct Part {
    pub columns: Vec<Column>,
    pub feed: Box<dyn Feed>,
    /// The usual length of a record.
    pub record_bytes: Option<usize>,
    /// Whether `1.234` is a fraction unless the column shows otherwise.
    pub point_presumed: bool,
    /// Whether values can be more than text.
    pub has_types: bool,
    pub is_rejects: bool,
}

impl Part {
    pub fn of_text(names: Vec<String>, feed: impl Feed + 'static) -> Self {
        let column = |name| Column { name, kinds: Kinds::TEXT, likely: Kinds::TEXT };
        let (columns, feed) = (names.into_iter().map(column).collect(), Box::new(feed));
        Self { columns, feed, record_bytes: None, point_presumed: true, has_types: false, is_rejects: false }
    }
}

fn format_of(path: &Path) -> SourceFormat {
    let name = path.to_string_lossy().to_lowercase();
    match name.trim_end_matches(".gz").rsplit('.').next() {
        Some("jsonl" | "ndjson" | "json") => SourceFormat::Jsonl,
        Some("xlsx" | "xlsm") => SourceFormat::Xlsx,
        _ => SourceFormat::Csv,
    }
}

impl Request {
    pub fn open(&self, path: &Path, file: &str, bytes_read: &Arc<AtomicU64>) -> Result<Part> {
        let failed = |cause| Error::io("read", path, cause);
        let stream = stream::open(path, bytes_read).map_err(failed)?;
        let cutter = |stream, encoding| {
            Ok(Cutter::new(
                stream::decode(stream, encoding).map_err(failed)?,
                file.into(),
                self.limits.record_size,
            ))
        };
        let (start, stream) = stream::peek(stream, rejects::HEADER_BYTES).map_err(failed)?;
        if let Some(delimiter) = rejects::recognise(&start).filter(|_| self.takes_rejects) {
            return rejects::open(cutter(stream, None)?, delimiter, file, self);
        }
        let encoding = self.spec.encoding.map(|encoding| encoding.0);
        match self.spec.format.unwrap_or_else(|| format_of(path)) {
            SourceFormat::Csv if let Some((what, remedy)) = self.other_format(&start) => {
                Err(Error::failure(format!("{file} is {what}, not CSV")).remedy(remedy))
            }
            SourceFormat::Csv => csv::open(cutter(stream, encoding)?, file, self),
            SourceFormat::Jsonl => jsonl::open(cutter(stream, encoding)?, file, self),
            SourceFormat::Xlsx => {
                let mut bytes = Vec::new();
                { stream }.read_to_end(&mut bytes).map_err(failed)?;
                sheet::open(bytes, file, self)
            }
        }
    }

    /// What a file that starts like this is, if reading it as CSV would give nonsense, and the remedy.
    fn other_format(&self, start: &[u8]) -> Option<(&'static str, &'static str)> {
        if start.starts_with(b"PK\x03\x04") {
            Some(("a zip file", "if it is a workbook, set `format = \"xlsx\"`"))
        } else if start.starts_with(b"SQLite format 3\0") {
            Some(("an SQLite database", "name it in `database`, with a `table` or a `query`"))
        } else if start.starts_with(b"{\"") && self.spec.format.is_none() {
            Some(("JSON", "set `format = \"jsonl\"`, or `format = \"csv\"` to read it as CSV anyway"))
        } else {
            None
        }
    }

    pub fn admit_columns(&self, count: usize, file: &str) -> Result<()> {
        let limit = self.limits.columns;
        if count > limit {
            return Err(Error::failure(format!("{file} has more than {limit} columns"))
                .remedy("raise `limits.columns` if that is right"));
        }
        Ok(())
    }

    /// Turns a file's `names` into the source's, and gives for each of those its index among the file's.
    pub fn align(&self, names: &mut Vec<String>, file: &str) -> Result<Vec<usize>> {
        names::adopt(names, &self.needed);
        let Some(expected) = self.expected.as_ref().filter(|&expected| expected != names) else {
            return Ok((0..names.len()).collect());
        };
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            places.entry(names::loose(name)).or_default().push(index);
        }
        let differs = |what: String| {
            Error::failure(format!("{file} {what}"))
                .remedy("all the files of a pattern need the same columns, in any order")
        };
        let mut order = Vec::new();
        for name in expected {
            let place = places.get_mut(&names::loose(name)).filter(|place| !place.is_empty());
            let place = place.ok_or_else(|| differs(format!("lacks the first file's column `{name}`")))?;
            order.push(place.remove(place.iter().position(|&index| names[index] == *name).unwrap_or(0)));
        }
        if let Some(&extra) = places.values().flatten().min() {
            return Err(differs(format!("has a column `{}` that the first file lacks", names[extra])));
        }
        names.clone_from(expected);
        Ok(order)
    }
}
