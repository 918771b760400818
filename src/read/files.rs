//! File sources: one file, standard input, or all the files that a pattern matches.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::chunk::{Chunk, Feed};
use super::part::Request;
use super::{Source, rejects};
use crate::job::{Job, Key, SourceSpec, is_standard_stream};
use crate::{Error, Result};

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
