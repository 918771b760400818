//! The job file: its keys, and the paths that they name.

mod destination;
mod lookup;
mod mistakes;
mod params;
mod settings;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use indexmap::IndexMap;
use serde::Deserialize;

pub use destination::*;
pub use lookup::*;
pub(crate) use params::Values;
pub use settings::*;
pub use source::*;

use crate::error::Document;
use crate::{Error, ErrorKind, Result};

/// A job, as its file describes it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub(crate) script: Option<PathBuf>,
    pub(crate) database: Option<PathBuf>,
    #[serde(default = "default_memory")]
    pub(crate) memory: ByteSize,
    #[serde(default)]
    pub(crate) params: Values,
    #[serde(default)]
    pub(crate) state: Values,
    pub(crate) source: SourceSpec,
    #[serde(default)]
    pub(crate) tables: IndexMap<String, SourceSpec>,
    #[serde(default)]
    pub(crate) lookups: IndexMap<String, LookupSpec>,
    #[serde(default)]
    pub(crate) destination: DestinationSpec,
    #[serde(default)]
    pub(crate) outputs: IndexMap<String, DestinationSpec>,
    pub(crate) errors: Option<ErrorsSpec>,
    pub(crate) staged: Option<StagedSpec>,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(skip)]
    pub(crate) document: Arc<Document>,
    /// A script given as text, in place of a file.
    #[serde(skip)]
    pub(crate) script_text: Option<String>,
    /// Whether the job stands for the options of `rowpump map`, and has no file that could be edited.
    #[serde(skip)]
    pub(crate) from_options: bool,
}

fn default_memory() -> ByteSize {
    ByteSize::gb(1)
}

/// The path of a key in the job file, such as `["lookups", "customer", "sql"]`.
pub(crate) type Key<'a> = &'a [&'a str];

impl Job {
    /// Reads a job file.
    pub fn load(path: impl AsRef<Path>) -> Result<Job> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path)
            .map_err(|cause| Error::io("read", path, cause).into_kind(ErrorKind::Mistake))?;
        Job::parse(&text, path)
    }

    /// Reads a job from text. Its paths are relative to the folder of `path`, which need not exist.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Job> {
        let document = Arc::new(Document { path: path.as_ref().into(), text: text.into() });
        let job: Job = toml::from_str(text).map_err(|error| mistakes::explain(&error, &document))?;
        Ok(Job { document, ..job })
    }

    /// Reads a job from text that a command made of its options. Remedies then name those options.
    pub fn from_options(text: &str) -> Result<Job> {
        Ok(Job { from_options: true, ..Job::parse(text, "options")? })
    }

    pub(crate) fn how_to_keep_rejects(&self) -> &'static str {
        match self.from_options {
            true => "add --rejects rejects.csv",
            false => "add to the job: [errors] path = \"rejects.csv\"",
        }
    }

    /// Runs `script` in place of the job's script file.
    pub fn set_script(&mut self, script: impl Into<String>) {
        self.script_text = Some(script.into());
    }

    /// The job with its parameters filled in, and every path usable from the working folder.
    pub(crate) fn settled(&self) -> Result<Job> {
        let mut job = self.clone();
        job.params.require_all(self)?;
        job.state.refuse_secrets(self, "state")?;
        let folder = self.document.path.parent().unwrap_or(Path::new(""));
        for path in job.paths_mut().into_iter().flatten().filter(|path| !is_standard_stream(path)) {
            *path = folder.join(self.params.fill(&path.to_string_lossy(), self)?);
        }
        Ok(job)
    }

    /// Every key that can name a file, always in the same order.
    pub(crate) fn paths_mut(&mut self) -> Vec<&mut Option<PathBuf>> {
        let mut paths: Vec<&mut Option<PathBuf>> = vec![&mut self.script, &mut self.database];
        for source in std::iter::once(&mut self.source).chain(self.tables.values_mut()) {
            paths.extend(source.paths_mut());
        }
        for lookup in self.lookups.values_mut() {
            paths.extend([&mut lookup.database, &mut lookup.cache_file]);
        }
        for output in std::iter::once(&mut self.destination).chain(self.outputs.values_mut()) {
            paths.extend([&mut output.path, &mut output.database]);
        }
        paths.extend(self.errors.as_mut().map(|errors| &mut errors.path));
        paths
    }

    /// The database of a section: its `own`, or else the job's.
    pub(crate) fn database_of<'j>(&'j self, own: &'j Option<PathBuf>) -> Option<&'j Path> {
        own.as_deref().or(self.database.as_deref())
    }

    /// The destination, then the named outputs, each with its key in the job file.
    pub(crate) fn destinations(&self) -> impl Iterator<Item = (Vec<&str>, &DestinationSpec)> {
        let named = self.outputs.iter().map(|(name, spec)| (vec!["outputs", name.as_str()], spec));
        std::iter::once((vec!["destination"], &self.destination)).chain(named)
    }
}

/// Whether a path is `-`, which means stdin or stdout.
pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether a path is `-`, or names something other than a regular file, such as a pipe.
pub(crate) fn is_not_a_file(path: &Path) -> bool {
    is_standard_stream(path) || path.metadata().is_ok_and(|found| !found.is_file())
}
