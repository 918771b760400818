//! The databases of a run: connections, transactions, quoting and the SQLite form of values.

mod btree;
mod convert;
mod database;
mod footprint;
mod stamp;
mod statement;
#[cfg(test)]
mod tests;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use btree::Projection;
pub(crate) use convert::{Affinity, bind, column_type, columns, quote, stored, value};
pub(crate) use database::{Database, Handle, attach};
pub(crate) use footprint::{Footprint, Tables};
pub(crate) use rusqlite::Connection;
pub(crate) use statement::{changes_rows, prepare, require_filled, texts};
pub(crate) use tokens::{mentions, rewrite, tokens, unquote, words};

use crate::job::Job;
use crate::{Error, Result};

/// The schema of a job's `[tables]`, whose file never changes once it is attached.
pub(crate) const FILE_TABLES: &str = "job_tables";

/// Every database that a job names, each opened once however its path is spelt.
pub(crate) struct Databases {
    /// The written ones are in the order of their commits.
    all: Vec<Arc<Database>>,
    spellings: Vec<(PathBuf, usize)>,
    rehearsal: bool,
}

/// A place where a job uses a database.
struct Use<'j> {
    key: Vec<&'j str>,
    path: Option<&'j Path>,
    writes: bool,
}

/// A job's uses of databases. A database commits at its last use, so keys that lookups create are
/// committed before the rows that refer to them, and the destination comes last.
fn uses(job: &Job) -> Vec<Use<'_>> {
    let mut uses = Vec::new();
    let mut add = |key, own, writes| {
        uses.push(Use { key, path: Option::or(own, job.database.as_deref()), writes });
    };
    let tables = job.tables.iter().map(|(name, spec)| (vec!["tables", name], spec));
    for (key, spec) in std::iter::once((vec!["source"], &job.source)).chain(tables) {
        let joined = spec.join.as_deref().map(|join| ([&key[..], &["join"]].concat(), join));
        for (key, spec) in std::iter::once((key, spec)).chain(joined) {
            if spec.database.is_some() || spec.table.is_some() || spec.query.is_some() {
                add(key, spec.database.as_deref(), false);
            }
        }
    }
    if job.staged.is_some() {
        add(vec!["staged"], None, false);
    }
    for (name, spec) in &job.lookups {
        add(
            vec!["lookups", name],
            spec.database.as_deref(),
            spec.create.is_some() || changes_rows(&spec.sql),
        );
    }
    let mut destinations: Vec<_> = job.destinations().collect();
    destinations.rotate_left(1);
    for (key, spec) in destinations {
        if spec.database.is_some() || spec.table.is_some() {
            add(key, spec.database.as_deref(), true);
        }
    }
    uses
}

/// The databases that a job writes to, as it spells them. One may occur more than once.
pub(crate) fn written_paths(job: &Job) -> Vec<&Path> {
    uses(job).iter().filter(|used| used.writes).filter_map(|used| used.path).collect()
}

/// The absolute path of a file that need not exist, with links followed.
fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let absolute = std::path::absolute(path).unwrap_or_default();
        let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok());
        folder.zip(path.file_name()).map(|(folder, name)| folder.join(name)).ok_or_else(|| {
            Error::mistake(format!("the folder of the database {} does not exist", path.display()))
        })
    })
}

impl Databases {
    /// Opens the job's databases and begins a transaction on each. Dropping them undoes all that is
    /// not committed, and removes a file that this run created. A rehearsal creates no file.
    pub fn open(job: &Job, threads: usize, rehearsal: bool) -> Result<Self> {
        let uses = uses(job);
        let place = |used: &Use| match used.path == job.database.as_deref() {
            true => job.place(&["database"]),
            false => job.place(&[&used.key[..], &["database"]].concat()),
        };
        let mut files: Vec<(PathBuf, Vec<(&Path, &Use)>)> = Vec::new();
        for (path, used) in uses.iter().filter_map(|used| Some((used.path?, used))) {
            let file = canonical(path).map_err(|error| error.at(place(used)))?;
            let same = |known: &Path| known == file || same_file::is_same_file(known, &file).unwrap_or(false);
            let known = files.iter().position(|(known, _)| same(known));
            let mut entry = known.map_or((file, Vec::new()), |position| files.remove(position));
            entry.1.push((path, used));
            files.push(entry);
        }
        let mut databases = Databases { all: Vec::new(), spellings: Vec::new(), rehearsal };
        for (file, users) in files {
            let (path, used) = *users.iter().find(|(_, used)| used.writes).unwrap_or(&users[0]);
            let opened = match used.writes {
                true => Database::write(job, path, file, rehearsal),
                false => Database::read(job, path, file, threads),
            };
            databases.spellings.extend(users.iter().map(|(path, _)| (path.into(), databases.all.len())));
            databases.all.push(Arc::new(opened.map_err(|error| error.at(place(used)))?));
        }
        Ok(databases)
    }

    /// The database at a path that the job uses.
    pub fn get(&self, path: &Path) -> Arc<Database> {
        let found = self.spellings.iter().find(|(spelling, _)| spelling == path);
        self.all[found.expect("every database in use was opened").1].clone()
    }

    /// The files of all the databases, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.all.iter().map(|database| database.path())
    }

    pub fn is_rehearsal(&self) -> bool {
        self.rehearsal
    }

    pub fn any_written(&self) -> bool {
        self.written().next().is_some()
    }

    fn written(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.all.iter().filter(|database| database.is_written())
    }

    /// Opens a savepoint on every written database. Savepoints nest.
    pub fn savepoint(&self) -> Result<()> {
        self.written().try_for_each(|database| database.control("SAVEPOINT rowpump"))
    }

    /// Ends the innermost savepoint, keeping or undoing its changes.
    pub fn release(&self, keep: bool) -> Result<()> {
        self.written().try_for_each(|database| {
            if !keep {
                database.control("ROLLBACK TO rowpump")?;
            }
            database.control("RELEASE rowpump")
        })
    }

    /// Commits every written database. With `go_on`, a new transaction begins at once.
    pub fn commit(&self, go_on: bool) -> Result<()> {
        // A lock or a full disk should stop the first commit, and not one in the middle.
        self.written().skip(1).try_for_each(|database| database.flush())?;
        self.written().try_for_each(|database| database.commit())?;
        self.written().filter(|_| go_on).try_for_each(|database| database.control("BEGIN IMMEDIATE"))
    }
}

impl Drop for Databases {
    fn drop(&mut self) {
        self.written().for_each(|database| database.abandon());
    }
}
