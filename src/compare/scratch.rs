//! A temporary folder that stands in for everything that a job writes.
//!
//! Every run writes to the same paths, so that a message that names one reads alike in all of them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use crate::job::{DestinationSpec, ErrorsSpec, Job, OutputFormat, is_standard_stream};
use crate::plan::identity;
use crate::sqlite::written_paths;
use crate::{Error, Options, Result};

/// The written databases as they were, and the inputs that can be read only once.
const BEFORE: &str = "before";
/// What the latest run wrote.
const LATEST: &str = "latest";
/// What the first run wrote.
const REFERENCE: &str = "reference";

pub(super) struct Scratch {
    folder: TempDir,
    /// The job, with its paths pointing here.
    pub job: Job,
    /// What stands in for `Options::source`.
    pub source: Option<PathBuf>,
    pub products: Vec<Product>,
    /// The column names of the destination, then of each named output.
    columns: Vec<Vec<String>>,
}

/// A file that a run writes.
pub(super) struct Product {
    /// What the user calls it.
    pub label: String,
    pub form: Form,
    name: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Csv { delimiter: u8, has_header: bool },
    Jsonl,
    Database,
}

impl Scratch {
    /// Copies what has to be copied, and refuses a job that `run` would refuse.
    pub fn new(job: &Job, options: &Options) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("rowpump-compare-").tempdir();
        let folder = folder.map_err(|cause| Error::io("write", &std::env::temp_dir(), cause))?;
        let mut scratch =
            Self { folder, job: job.clone(), source: None, products: Vec::new(), columns: Vec::new() };
        fs::create_dir(scratch.path(BEFORE, "")).map_err(|cause| scratch.failure(cause))?;
        let mut real = job.settled()?;
        scratch.spool_streams(&mut real, options)?;
        scratch.copy_databases(&mut real)?;
        scratch.reset()?;
        // The output files are still the real ones, so that the check sees one that is also an input.
        let options =
            Options { source: scratch.source.clone(), report: options.report.clone(), ..Options::default() };
        let checked = scratch.job.with_checked_plan(&options, |plan, _| {
            Ok(plan.program.outputs.iter().map(|output| output.names.to_vec()).collect())
        });
        scratch.columns = checked.map_err(|error| scratch.in_real_terms(error))?;
        scratch.divert_files(&real);
        Ok(scratch)
    }

    /// Saves standard input and named pipes, under the names that rejects and scripts know them by.
    fn spool_streams(&mut self, real: &mut Job, options: &Options) -> Result<()> {
        let (folder, mut count) = (self.path(BEFORE, ""), 0);
        let mut spool = |path: &Path| {
            let is_stdin = is_standard_stream(path);
            if !is_stdin && !path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
                return Ok(None);
            }
            count += 1;
            let folder = folder.join(format!("stream-{count}"));
            let copy = folder.join(path.file_name().filter(|_| !is_stdin).unwrap_or("stdin".as_ref()));
            let saved = fs::create_dir(folder).and_then(|()| match is_stdin {
                true => io::copy(&mut io::stdin(), &mut File::create(&copy)?),
                false => io::copy(&mut File::open(path)?, &mut File::create(&copy)?),
            });
            saved.map(|_| Some(copy)).map_err(|cause| Error::io("copy", path, cause))
        };
        if let Some(path) = &options.source {
            self.source = Some(spool(path)?.unwrap_or_else(|| path.clone()));
            real.source.path = None;
        }
        let sources = std::iter::once((&mut self.job.source, &mut real.source));
        for (source, real) in sources.chain(self.job.tables.values_mut().zip(real.tables.values_mut())) {
            for (path, real) in source.paths_mut().into_iter().zip(real.paths_mut()) {
                if let Some(copy) = real.as_deref().map(&mut spool).transpose()?.flatten() {
                    *path = Some(copy);
                }
            }
        }
        Ok(())
    }

    /// Points every mention of a written database, however it is spelt, at one copy.
    fn copy_databases(&mut self, real: &mut Job) -> Result<()> {
        let same = |a: &Path, b: &Path| {
            same_file::is_same_file(a, b)
                .unwrap_or_else(|_| identity(a).is_some_and(|a| Some(a) == identity(b)))
        };
        let mut copied: Vec<PathBuf> = Vec::new();
        for database in Vec::from_iter(written_paths(real).into_iter().map(PathBuf::from)) {
            if is_refused(&database) || copied.iter().any(|known| same(known, &database)) {
                continue;
            }
            let name = self.add_product(&database, Form::Database);
            if database.exists() {
                snapshot(&database, &self.path(BEFORE, &name), real)?;
            }
            let copy = self.path(LATEST, &name);
            for (path, real) in self.job.paths_mut().into_iter().zip(real.paths_mut()) {
                if real.as_deref().is_some_and(|real| *real == database || same(real, &database)) {
                    *path = Some(copy.clone());
                }
            }
            copied.push(database);
        }
        Ok(())
    }

    fn divert_files(&mut self, real: &Job) {
        for (key, spec) in real.destinations().filter(|(_, spec)| spec.table.is_none()) {
            if key.len() > 1 || !self.columns[0].is_empty() {
                let path = spec.path.as_deref().filter(|path| !is_standard_stream(path));
                let name = self.add_product(path.unwrap_or("standard output".as_ref()), Form::of(spec));
                let copy = Some(self.path(LATEST, &name));
                key.get(1).map_or(&mut self.job.destination, |name| &mut self.job.outputs[*name]).path = copy;
            }
        }
        if let Some(errors) = &real.errors {
            let form = Form::Csv { delimiter: b',', has_header: true };
            let path = errors.path.as_deref().filter(|path| !is_standard_stream(path));
            let name = self.add_product(path.unwrap_or("rejects".as_ref()), form);
            let path = Some(self.path(LATEST, &name));
            self.job.errors = Some(ErrorsSpec { path, ..errors.clone() });
        }
        // A cache file would let later runs profit from earlier ones.
        self.job.lookups.values_mut().for_each(|lookup| lookup.cache_file = None);
    }

    /// The stand-in keeps the end of the real name, which decides its format.
    fn add_product(&mut self, real: &Path, form: Form) -> String {
        let name = format!("{}-{}", self.products.len(), real.file_name().unwrap_or_default().display());
        self.products.push(Product { label: real.display().to_string(), form, name: name.clone() });
        name
    }

    /// Clears the last run away, and lays out fresh databases.
    pub fn reset(&self) -> Result<()> {
        let reset = || {
            let latest = self.path(LATEST, "");
            if latest.exists() {
                fs::remove_dir_all(&latest)?;
            }
            fs::create_dir(latest)?;
            for Product { name, .. } in &self.products {
                if self.path(BEFORE, name).exists() {
                    fs::copy(self.path(BEFORE, name), self.path(LATEST, name))?;
                    // Or else the run's commit would wait for the copy to reach the disk.
                    File::open(self.path(LATEST, name))?.sync_all()?;
                }
            }
            Ok(())
        };
        reset().map_err(|cause| self.failure(cause))
    }

    /// Makes the latest run the one that all others must agree with.
    pub fn keep_as_reference(&self) -> Result<()> {
        fs::rename(self.path(LATEST, ""), self.path(REFERENCE, "")).map_err(|cause| self.failure(cause))
    }

    /// Where the reference run and the latest one left `product`.
    pub fn versions(&self, product: &Product) -> [PathBuf; 2] {
        [REFERENCE, LATEST].map(|folder| self.path(folder, &product.name))
    }

    /// The error, naming the user's files and not their stand-ins.
    pub fn in_real_terms(&self, error: Error) -> Error {
        error.map_text(|text| self.real_text(text))
    }

    pub fn real_text(&self, text: &str) -> String {
        let stand_in =
            |product: &Product| self.job.params.redact(&self.path(LATEST, &product.name).to_string_lossy());
        let text = self.job.params.redact(text);
        self.products.iter().fold(text, |text, product| {
            text.replace(&stand_in(product), &self.job.params.redact(&product.label))
        })
    }

    /// Whether the script gives values to this column of a table.
    pub fn assigns(&self, table: &str, column: &str) -> bool {
        self.job.destinations().zip(&self.columns).any(|((_, spec), columns)| {
            spec.table.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(table))
                && columns.iter().any(|name| name.eq_ignore_ascii_case(column))
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn path(&self, folder: &str, name: &str) -> PathBuf {
        self.folder().join(folder).join(name)
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::io("write to", self.folder(), cause).remedy("TMPDIR sets the folder for scratch copies")
    }
}

impl Form {
    fn of(spec: &DestinationSpec) -> Self {
        match spec.format() {
            OutputFormat::Jsonl => Self::Jsonl,
            OutputFormat::Csv => Self::Csv {
                delimiter: spec.delimiter().unwrap_or(b','),
                has_header: spec.header != Some(false),
            },
        }
    }
}

/// Whether no run may write this database. It keeps its real path, for the check to say why.
fn is_refused(database: &Path) -> bool {
    database.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
        || database.parent().is_some_and(|folder| !Path::new(".").join(folder).is_dir())
}

/// Copies a database in one read transaction, with what its write-ahead log holds.
fn snapshot(database: &Path, copy: &Path, job: &Job) -> Result<()> {
    // A read-only connection would leave a new, empty log behind; a writable one would empty an old log.
    let has_log =
        database.canonicalize().is_ok_and(|file| Path::new(&format!("{}-wal", file.display())).exists());
    let flags = if has_log { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::SQLITE_OPEN_READ_WRITE };
    let back_up = || {
        let from = Connection::open_with_flags(database, flags)?;
        from.busy_timeout(job.limits.lock_wait())?;
        Backup::new(&from, &mut Connection::open(copy)?)?.step(-1)
    };
    match back_up().map_err(|cause| Error::io("copy", database, cause))? {
        StepResult::Done => Ok(()),
        _ => Err(Error::io("copy", database, "another program has locked it")
            .remedy("`limits.lock_wait` sets how long to wait")),
    }
}
