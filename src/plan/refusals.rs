//! Runs that would destroy data: an output in the place of another file, or rejects in the place of a table.

use std::path::{Path, PathBuf};

use super::Plan;
use crate::Result;
use crate::job::{TableMode, is_not_a_file, is_standard_stream};
use crate::read::Source;

impl Plan {
    /// Corrected rejects are a few late rows, and must not take the place of all that were loaded.
    pub(super) fn refuse_replacing_with_rejects(&self, source: &Source) -> Result<()> {
        let is_rerun = source.is_rejects() && self.options.source.is_some();
        let replaced = self.job.destinations().find(|(_, spec)| spec.mode == Some(TableMode::Replace));
        let Some((key, _)) = replaced.filter(|_| is_rerun) else { return Ok(()) };
        let message = "the source is a reject file, whose rows would replace the whole table";
        let remedy = "run it with `mode = \"append\"`, or correct the original source and run that again";
        Err(self.job.mistake_in(&key, "mode", message).remedy(remedy))
    }

    pub(super) fn refuse_overwriting(&self, source: &Source) -> Result<()> {
        let sources = source.files();
        let inputs = sources.iter().map(PathBuf::as_path).chain(self.supporting_files());
        let mut taken: Vec<(PathBuf, &str)> =
            inputs.filter_map(identity).map(|path| (path, "an input")).collect();
        for (key, path) in self.output_files() {
            let is_stdout = is_standard_stream(path);
            let Some(file) = identity(path).or_else(|| is_stdout.then(|| path.into())) else { continue };
            if let Some((_, role)) = taken.iter().find(|(known, _)| *known == file) {
                let name = if is_stdout { Path::new("standard output") } else { path }.display();
                let error = self.job.mistake_in(&key, "path", format!("{name} is also {role} of this job"));
                return Err(error.remedy("write to another file, or read from a copy"));
            }
            taken.push((file, "another output"));
        }
        Ok(())
    }

    /// The files of the job apart from its source and its output files: itself, scripts, databases and tables.
    pub fn supporting_files(&self) -> impl Iterator<Item = &Path> {
        let job = &self.job;
        let has_script_file = job.script.is_some() && job.script_text.is_none();
        let scripts = self.program.script.documents.iter().skip(usize::from(!has_script_file));
        let documents = scripts.chain(Some(&job.document).filter(|_| !job.from_options));
        let documents = documents.map(|document| document.path.as_path());
        documents.chain(self.databases.files()).chain(self.catalog.files().iter().map(PathBuf::as_path))
    }

    /// Each file that the run writes, after the key that names it.
    fn output_files(&self) -> impl Iterator<Item = (Vec<&str>, &Path)> {
        let is_written = |key: &[&str]| key != ["destination"] || !self.program.outputs[0].columns.is_empty();
        let outputs =
            self.job.destinations().filter(move |(key, spec)| spec.table.is_none() && is_written(key));
        let outputs = outputs.map(|(key, spec)| (key, spec.path.as_deref().unwrap_or(Path::new("-"))));
        let rejects =
            self.job.errors.as_ref().and_then(|errors| Some((vec!["errors"], errors.path.as_deref()?)));
        outputs.chain(rejects).chain(self.options.report.as_deref().map(|path| (vec!["--report"], path)))
    }
}

/// One spelling for a regular file, whether or not it exists yet.
pub(crate) fn identity(path: &Path) -> Option<PathBuf> {
    if is_not_a_file(path) {
        return None;
    }
    let path = std::path::absolute(path).ok()?;
    path.ancestors().find_map(|folder| {
        Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?).components().collect())
    })
}
