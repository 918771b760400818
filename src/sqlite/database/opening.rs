//! Opening a database: in a transaction for writing, or on one snapshot for reading.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use super::{Access, Database, Handle};
use crate::error::{Document, Place};
use crate::job::Job;
use crate::sqlite::stamp;
use crate::sqlite::statement::describe;
use crate::{Error, Result};

/// Connections beyond one for each thread: for sources, planning and staged SQL.
const SPARE_CONNECTIONS: usize = 6;

impl Database {
    /// A database with no tables, for lookups that need none or only the job's `[tables]`.
    pub fn empty(job: &Job) -> Self {
        Self::new(job, Path::new("(no database)"), PathBuf::new())
    }

    fn new(job: &Job, path: &Path, file: PathBuf) -> Self {
        let longest = f64::from(i32::MAX / 1000);
        let lock_wait =
            Duration::try_from_secs_f64(job.limits.lock_wait.clamp(0.0, longest)).unwrap_or_default();
        Self {
            path: path.into(),
            file,
            lock_wait,
            access: Access::Empty,
            lost: Arc::default(),
            why_lost: OnceLock::new(),
            loaded: None,
            stamp: None,
        }
    }

    /// Opens or creates the file, and begins the run's transaction. A rehearsal creates no file.
    pub(in crate::sqlite) fn write(job: &Job, path: &Path, file: PathBuf, rehearsal: bool) -> Result<Self> {
        if is_sql_text(path) {
            return Err(Error::mistake(format!("{} is SQL text, and cannot be written to", path.display()))
                .remedy("write to a database file, such as \"out.db\"; `before` SQL can create its tables"));
        }
        let mut database = Self::new(job, path, file);
        let missing = !database.file.exists();
        // SQLite takes the empty name for a private, temporary database.
        let target = if missing && rehearsal { Path::new("") } else { &database.file };
        let begin = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
            let mut connection = database.open(target, flags)?;
            let (noticed, lost) = (database.lost.clone(), database.lost.clone());
            connection.rollback_hook(Some(move || noticed.store(true, Relaxed)))?;
            // Without the transaction each statement would commit by itself: refuse those commits.
            connection.commit_hook(Some(move || lost.load(Relaxed)))?;
            connection.execute_batch("BEGIN IMMEDIATE; PRAGMA cache_size = -16000")?;
            Ok(connection)
        };
        let writer = Handle::new(begin().map_err(|cause| database.failure(cause))?);
        database.access = Access::Written { writer, created: missing && !rehearsal };
        Ok(database)
    }

    /// Opens a file that the run only reads.
    pub(in crate::sqlite) fn read(job: &Job, path: &Path, file: PathBuf, threads: usize) -> Result<Self> {
        if !file.is_file() {
            return Err(Error::mistake(format!("the database {} does not exist", path.display())).remedy(
                "paths are relative to the job file; a database that is only read is never created",
            ));
        }
        let mut database = Self::new(job, path, file);
        let needs_stamp = job.lookups.values().any(|lookup| lookup.cache_file.is_some());
        let before = needs_stamp.then(|| stamp::settled(&database.file)).flatten();
        if is_sql_text(path) {
            database.loaded = Some(database.load_text()?);
        }
        database.access = database.snapshot(threads).map_err(|cause| database.failure(cause))?;
        database.stamp = before.filter(|before| stamp::of(&database.file).as_ref() == Some(before));
        Ok(database)
    }

    fn load_text(&self) -> Result<TempPath> {
        let text =
            std::fs::read_to_string(&self.file).map_err(|cause| Error::io("read", &self.path, cause))?;
        let target =
            NamedTempFile::new().map_err(|cause| Error::io("load", &self.path, cause))?.into_temp_path();
        let load = || {
            let connection = self.open(&target, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
            connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")?;
            connection.execute_batch(&text)?;
            if !connection.is_autocommit() {
                connection.execute_batch("COMMIT")?;
            }
            connection.execute_batch("PRAGMA journal_mode = MEMORY")
        };
        load().map_err(|cause| {
            let (message, offset) = describe(&cause, &text);
            let document = Arc::new(Document { path: self.path.clone(), text: text.clone() });
            Error::mistake(format!("{}: {message}", self.path.display()))
                .at(offset.map(|start| Place { document, range: start..start }))
        })?;
        Ok(target)
    }

    pub(super) fn open(&self, file: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
        let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(file, flags)?;
        connection.busy_timeout(self.lock_wait)?;
        connection.set_prepared_statement_cache_capacity(256);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
        // One plan for all arguments: the plan decides which of several matching rows comes first.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(connection)
    }

    /// A read-only connection that has taken its snapshot.
    pub(super) fn reader(&self) -> rusqlite::Result<Connection> {
        let connection = self.open(self.stored_file(), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        begin_reading(&connection)?;
        Ok(connection)
    }

    /// Makes sure that all readers of the run will see the same content.
    fn snapshot(&self, threads: usize) -> rusqlite::Result<Access> {
        let first = self.reader()?;
        if first.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))? != "wal" {
            return Ok(Access::Locked { _guard: Handle::new(first) });
        }
        first.execute_batch("COMMIT")?;
        let version = || first.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0));
        let pool: Vec<_> =
            (0..threads + SPARE_CONNECTIONS).map(|_| self.reader()).collect::<Result<_, _>>()?;
        let started = Instant::now();
        loop {
            let before = version()?;
            for connection in &pool {
                connection.execute_batch("COMMIT")?;
                begin_reading(connection)?;
            }
            if version()? == before {
                return Ok(Access::Pooled(Mutex::new(pool.into_iter().map(Handle::new).collect())));
            }
            if started.elapsed() > self.lock_wait {
                let busy = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY);
                return Err(rusqlite::Error::SqliteFailure(busy, Some("it never stops changing".into())));
            }
        }
    }
}

fn is_sql_text(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
}

/// `BEGIN` alone takes no snapshot; the first read does.
fn begin_reading(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch("BEGIN")?;
    connection.query_row("PRAGMA schema_version", [], |_| Ok(()))
}
