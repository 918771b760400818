//! File sources: one file, standard input, or all the files that a pattern matches.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::chunk::{Chunk, Feed};
use super::cut::Cutter;
use super::{Source, csv, jsonl, names, rejects, sheet, stream};
use crate::data::{Column, Kinds};
use crate::job::{Job, Key, Limits, SourceFormat, SourceSpec, is_standard_stream};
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
    takes_rejects: bool,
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

struct Files {
    request: Request,
    current: Box<dyn Feed>,
    waiting: std::vec::IntoIter<PathBuf>,
    /// The folder above any wildcard. Names are given from there.
    folder: PathBuf,
    bytes_read: Arc<AtomicU64>,
    bytes_in_all: Option<u64>,
    /// As in the first file's `Part`.
    point_presumed: bool,
}

pub(super) fn open(job: &Job, key: Key, spec: &SourceSpec, path: &Path, needed: &[String]) -> Result<Source> {
    let at_path = |error: Error| error.at(job.place(&[key, &["path"]].concat()));
    let (folder, paths) = expand(path).map_err(at_path)?;
    let needed: Vec<String> = needed.iter().chain(spec.types.keys()).cloned().collect();
    let takes_rejects = key == ["source"] && !needed.iter().any(|name| rejects::is_bookkeeping(name));
    let mut request =
        Request { spec: spec.clone(), needed, limits: job.limits, expected: None, takes_rejects };
    let bytes_read = Arc::default();
    let label = name(&paths[0], &folder);
    let part = request.open(&paths[0], &label, &bytes_read)?;
    request.expected = Some(part.columns.iter().map(|column| column.name.clone()).collect());

    let files: Vec<PathBuf> = paths.iter().filter(|path| !is_standard_stream(path)).cloned().collect();
    let size = |path: &PathBuf| path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    let bytes_in_all = files.iter().map(size).sum::<Option<u64>>().filter(|&bytes| bytes > 0);
    let mut waiting = paths.into_iter();
    waiting.next();
    let point_presumed = part.point_presumed;
    let feed =
        Files { request, current: part.feed, waiting, folder, bytes_read, bytes_in_all, point_presumed };
    let mut source = Source::new(label, part.columns, Box::new(feed));
    for field in &mut source.fields {
        field.point_presumed = point_presumed;
        field.has_types |= part.has_types;
    }
    let estimated_rows = bytes_in_all.zip(part.record_bytes).map(|(all, each)| all / each as u64);
    Ok(Source { files, estimated_rows, is_rejects: part.is_rejects, ..source })
}

/// The folder above any wildcard, and the files in order of name. A file that exists is no pattern.
fn expand(path: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
    let is_plain = |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[']) || path.exists();
    if is_plain(&path) {
        return Ok((path.parent().unwrap_or(path).into(), vec![path.into()]));
    }
    let folder = path.ancestors().find(is_plain).unwrap_or(Path::new(""));
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(name(path, folder));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&pattern.to_string_lossy(), options).map_err(|cause| {
        Error::mistake(format!("{} is not a valid pattern: {}", path.display(), cause.msg))
    })?;
    let mut paths = found.collect::<Result<Vec<_>, _>>().map_err(|cause| Error::io("read", path, cause))?;
    paths.retain(|path| !path.is_dir());
    if paths.is_empty() {
        return Err(Error::failure(format!("no file matches {}", path.display())));
    }
    // The glob crate leaves a leading `./` out of what it finds.
    Ok((folder.strip_prefix(".").unwrap_or(folder).into(), paths))
}

/// What scripts, messages and rejects call a file. It is the same wherever the job is run from.
fn name(path: &Path, folder: &Path) -> String {
    if is_standard_stream(path) {
        return "stdin".into();
    }
    path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into()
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
    fn open(&self, path: &Path, file: &str, bytes_read: &Arc<AtomicU64>) -> Result<Part> {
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

impl Feed for Files {
    fn read(&mut self, chunk: &mut Chunk, bytes: usize) -> Result<bool> {
        while !self.current.read(chunk, bytes)? {
            let Some(path) = self.waiting.next() else { return Ok(false) };
            let (file, spec) = (name(&path, &self.folder), &self.request.spec);
            let part = self.request.open(&path, &file, &self.bytes_read)?;
            // One file's decimal commas would turn another's `1.500` into 1500.
            if part.point_presumed != self.point_presumed && spec.has_fractions() && spec.decimal.is_none() {
                return Err(Error::failure(format!(
                    "of {file} and the first file, only one has semicolons, so their decimal marks may differ"
                ))
                .remedy("set `decimal` if they are the same, or else read the files in separate runs"));
            }
            self.current = part.feed;
        }
        Ok(true)
    }

    fn progress(&self) -> Option<f64> {
        Some((self.bytes_read.load(Ordering::Relaxed) as f64 / self.bytes_in_all? as f64).min(1.0))
    }
}
