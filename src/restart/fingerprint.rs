//! Digests of all that decides a load's rows. They go by content: a copy or a later date is no change.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use sha2::{Digest, Sha256};

use super::refusals;
use crate::data::Arena;
use crate::job::{Job, Key, SourceSpec, is_not_a_file};
use crate::sqlite::{self, Databases};
use crate::{Error, Result};

pub(super) struct Fingerprint {
    pub source: String,
    pub job: String,
    pub script: String,
    pub params: String,
}

impl Fingerprint {
    pub fn new(job: &Job, databases: &Databases, scripts: &[&str], files: &[PathBuf]) -> Result<Self> {
        let mut source = Sha256::new();
        let joined = job.source.join.as_deref().map(|join| (&["source", "join"][..], join));
        for (key, spec) in std::iter::once((&["source"][..], &job.source)).chain(joined) {
            match &spec.path {
                Some(path) if is_not_a_file(path) => {
                    return Err(job
                        .mistake_in(
                            key,
                            "path",
                            "a stream cannot be read again, so its load could not be resumed",
                        )
                        .remedy("save it to a file first, or remove `commit_every`"));
                }
                Some(_) => {}
                None => add_rows(&mut source, job, key, spec, databases)?,
            }
        }
        // Closing a database file of our own would drop SQLite's locks on it.
        for file in files.iter().filter(|file| databases.files().all(|database| database != *file)) {
            source.update(file_digest(file).map_err(|cause| Error::io("read", file, cause))?);
        }
        let arena = Arena::new();
        let params = job.params.by_name.values().map(|value| value.view(&arena).literal().to_string());
        Ok(Self {
            source: hex::encode(source.finalize()),
            job: digest([settings(job)]),
            script: digest(scripts),
            params: digest(params),
        })
    }

    /// What differs, as the subject of a sentence.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let parts = [
            ("the job file", self.job == other.job),
            ("the script", self.script == other.script),
            ("a parameter", self.params == other.params),
            ("the source", self.source == other.source),
        ];
        parts.into_iter().find_map(|(part, same)| (!same).then_some(part))
    }
}

/// The job without its comments, its layout and the keys that decide how fast it runs or when it gives up.
fn settings(job: &Job) -> String {
    let mut root: toml::Table = job.document.text.parse().unwrap_or_default();
    root.retain(|key, _| key != "memory");
    for (section, ignored) in [("limits", "lock_wait"), ("destination", "commit_every"), ("errors", "max")] {
        if let Some(toml::Value::Table(keys)) = root.get_mut(section) {
            keys.retain(|key, _| key != ignored);
        }
    }
    root.retain(|_, value| value.as_table().is_none_or(|keys| !keys.is_empty()));
    serde_json::to_string(&root).expect("TOML's keys are text")
}

/// Each part comes after its length, so that no two lists give the same bytes.
fn add(hasher: &mut Sha256, part: &[u8]) {
    hasher.update((part.len() as u64).to_le_bytes());
    hasher.update(part);
}

fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    parts.into_iter().for_each(|part| add(&mut hasher, part.as_ref()));
    hex::encode(hasher.finalize())
}

fn file_digest(path: &Path) -> std::io::Result<impl AsRef<[u8]>> {
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 17, std::fs::File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hasher.finalize())
}

/// A database's file changes with any of its tables, the destination maybe, so the rows themselves count.
fn add_rows(
    hasher: &mut Sha256,
    job: &Job,
    key: Key,
    spec: &SourceSpec,
    databases: &Databases,
) -> Result<()> {
    let table = spec.table.as_ref().map(|table| format!("SELECT * FROM {}", sqlite::quote(table)));
    let database = refusals::database_of(job, databases, &spec.database);
    let Some((sql, database)) = table.or(spec.query.clone()).zip(database) else { return Ok(()) };
    let handle = database.connect()?;
    let footprint = database.footprint(&handle.lock(), &sql)?;
    refusals::repeatable(job, key, databases, &footprint)?;

    let connection = handle.lock();
    let mut statement = sqlite::prepare(&connection, job, key, &sql)?;
    statement.column_names().for_each(|name| add(hasher, name.as_bytes()));
    let columns = statement.column_count();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next().map_err(|cause| database.failure(cause))? {
        for column in 0..columns {
            let (tag, bytes): (_, &[u8]) = match row.get_ref_unwrap(column) {
                ValueRef::Null => (b'n', &[]),
                ValueRef::Integer(number) => (b'i', &number.to_le_bytes()),
                ValueRef::Real(number) => (b'r', &number.to_le_bytes()),
                ValueRef::Text(text) => (b't', text),
                ValueRef::Blob(blob) => (b'b', blob),
            };
            hasher.update([tag]);
            add(hasher, bytes);
        }
    }
    Ok(())
}
