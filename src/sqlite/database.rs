//! One database: its connections, its transaction or snapshot, and the meaning of its errors.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use super::stamp;
use super::statement::describe;
use crate::error::{Document, Place};
use crate::job::Job;
use crate::{Error, ErrorKind, Result};

/// Connections beyond one for each thread: for sources, planning and staged SQL.
const SPARE_CONNECTIONS: usize = 6;

/// One database file. If the job writes to it, it has a single connection, inside the run's transaction.
pub(crate) struct Database {
    path: PathBuf,
    pub(super) file: PathBuf,
    lock_wait: Duration,
    access: Access,
    /// Set once SQLite has rolled the run's transaction back by itself.
    lost: Arc<AtomicBool>,
    why_lost: OnceLock<String>,
    /// The database that a file of SQL text was loaded into.
    loaded: Option<TempPath>,
    stamp: Option<String>,
}

enum Access {
    /// No file at all: each connection gets an empty database.
    Empty,
    Written {
        writer: Handle,
        created: bool,
    },
    /// With a rollback journal, this connection's lock keeps the file as it is for all later ones.
    Locked {
        _guard: Handle,
    },
    /// Writers go on beside a write-ahead log, so all connections began together.
    Pooled(Mutex<Vec<Handle>>),
}

/// A connection that may be shared between threads.
#[derive(Clone)]
pub(crate) struct Handle(Arc<Mutex<Connection>>);

impl Handle {
    fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(connection)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_sql_text(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
}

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

    pub(super) fn write(job: &Job, path: &Path, file: PathBuf, rehearsal: bool) -> Result<Self> {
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

    pub(super) fn read(job: &Job, path: &Path, file: PathBuf, threads: usize) -> Result<Self> {
        if !file.is_file() {
            return Err(Error::mistake(format!("the database {} does not exist", path.display())).remedy(
                "paths are relative to the job file; a database that is only read is never created",
            ));
        }
        let mut database = Self::new(job, path, file);
        let wanted = job.lookups.values().any(|lookup| lookup.cache_file.is_some());
        let before = wanted.then(|| stamp::settled(&database.file)).flatten();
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

    fn open(&self, file: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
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

    fn reader(&self) -> rusqlite::Result<Connection> {
        let connection =
            self.open(self.loaded.as_deref().unwrap_or(&self.file), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        begin_reading(&connection)?;
        Ok(connection)
    }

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

    /// The path as the job gives it, for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Lets `connection`, which is to another database, read this one as `schema`.
    pub fn attach_to(&self, connection: &Connection, schema: &str) -> Result<()> {
        attach(connection, self.loaded.as_deref().unwrap_or(&self.file), "mode=ro", schema)
            .map_err(|cause| self.failure(cause))
    }

    /// Text that differs whenever the snapshot's content does. Only taken for a job with a `cache_file`.
    pub fn stamp(&self) -> Option<&str> {
        self.stamp.as_deref()
    }

    pub fn is_written(&self) -> bool {
        matches!(self.access, Access::Written { .. })
    }

    /// Whether the file alone holds the run's snapshot, and will stay as it is while the run reads.
    pub(super) fn is_all_in_its_file(&self) -> bool {
        match self.access {
            Access::Locked { .. } => true,
            // A checkpoint copies nothing into the file that a reader's snapshot lacks.
            Access::Pooled(_) => stamp::has_empty_log(self.loaded.as_deref().unwrap_or(&self.file)),
            Access::Empty | Access::Written { .. } => false,
        }
    }

    /// The writer's connection if the job writes here; otherwise a read-only one on the run's snapshot.
    pub fn connect(&self) -> Result<Handle> {
        let opened = match &self.access {
            Access::Empty => self.open(Path::new(""), OpenFlags::SQLITE_OPEN_READ_WRITE),
            Access::Locked { .. } => self.reader(),
            Access::Written { writer, .. } => return Ok(writer.clone()),
            Access::Pooled(pool) => {
                let pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
                let free = pool.iter().find(|handle| Arc::strong_count(&handle.0) == 1);
                return Ok(free.unwrap_or(&pool[pool.len() - 1]).clone());
            }
        };
        opened.map(Handle::new).map_err(|cause| self.failure(cause))
    }

    /// Runs `work`, which reads each page once, with so few page buffers that they stay in the CPU's cache.
    pub fn in_one_pass<T>(&self, connection: &Connection, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_written() {
            return work();
        }
        let resize = |kibibytes: i32| {
            connection.pragma_update(None, "cache_size", -kibibytes).map_err(|cause| self.failure(cause))
        };
        resize(400)?;
        let done = work();
        resize(2000).and(done)
    }

    /// A row error for a violated constraint or a value that SQL refuses; otherwise a failure.
    pub fn error(&self, cause: rusqlite::Error) -> Error {
        let (message, _) = describe(&cause, "");
        if self.lost.load(Relaxed) {
            self.why_lost.get_or_init(|| message);
            return self.lost();
        }
        let of_schema = ["no such ", "foreign key mismatch"].iter().any(|start| message.starts_with(start));
        let error = Error::failure(format!("{}: {message}", self.path.display()));
        match cause.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
                Error::row(message)
            }
            Some(ErrorCode::Unknown) if !of_schema => Error::row(message),
            Some(ErrorCode::DatabaseBusy) => error.remedy(format!(
                "another program was using it for {} s; `limits.lock_wait` sets how long to wait",
                self.lock_wait.as_secs_f64()
            )),
            Some(ErrorCode::ReadOnly) if !self.is_written() => error.remedy(
                "a write to it was interrupted: open it once with write access, so that SQLite recovers it",
            ),
            _ => error,
        }
    }

    /// The error of a statement that no row is to blame for.
    pub fn failure(&self, cause: rusqlite::Error) -> Error {
        let error = self.error(cause);
        match error.kind() {
            ErrorKind::Row => error.during(self.path.display()).into_kind(ErrorKind::Failure),
            _ => error,
        }
    }

    fn lost(&self) -> Error {
        let why = self.why_lost.get().map(|why| format!(": {why}")).unwrap_or_default();
        Error::failure(format!("SQLite rolled back the run's transaction on {}{why}", self.path.display()))
    }

    /// Runs one of our own statements that begin or end a transaction or savepoint.
    pub(super) fn control(&self, sql: &str) -> Result<()> {
        if self.lost.load(Relaxed) {
            return Err(self.lost());
        }
        let handle = self.connect()?;
        let done = handle.lock().prepare_cached(sql).and_then(|mut statement| statement.raw_execute());
        done.map(drop).map_err(|cause| self.failure(cause))
    }

    /// Names a row that breaks a deferred foreign key, which SQLite reports only at the commit.
    pub(super) fn broken_key(&self) -> Option<Error> {
        let handle = self.connect().ok()?;
        let connection = handle.lock();

        let first = connection.query_row("PRAGMA main.foreign_key_check", [], |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2)?))
        });
        let (table, rowid, parent): (String, Option<i64>, String) = first.ok()?;
        let row = rowid.map_or("a row".into(), |rowid| format!("the row with rowid {rowid}"));
        let error = Error::failure(format!(
            "{}: {row} of table {table} has no parent in table {parent}",
            self.path().display()
        ));
        Some(error.remedy("a deferred foreign key is checked only at the commit: look the parent up with on_miss = \"reject\" to set such rows aside"))
    }

    /// Writes the changed pages out, taking the lock that a commit needs.
    pub(super) fn flush(&self) -> Result<()> {
        self.connect()?.lock().cache_flush().map_err(|cause| self.failure(cause))
    }

    /// Undoes what is not committed. It runs on the way out, where an error has no one to go to.
    pub(super) fn abandon(&self) {
        if let Access::Written { writer, created } = &self.access {
            let _ = writer.lock().execute_batch("ROLLBACK");
            self.lost.store(true, Relaxed);
            if *created && self.file.metadata().is_ok_and(|file| file.len() == 0) {
                let _ = std::fs::remove_file(&self.file);
            }
        }
    }
}

/// Attaches a file with these URI options, unless the connection has that schema already.
pub(crate) fn attach(
    connection: &Connection,
    file: &Path,
    options: &str,
    schema: &str,
) -> rusqlite::Result<()> {
    if connection.is_readonly(schema).is_err() {
        let path = file.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        connection.execute(&format!("ATTACH ? AS {schema}"), [format!("file:{path}?{options}")])?;
    }
    Ok(())
}

/// `BEGIN` alone takes no snapshot; the first read does.
fn begin_reading(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch("BEGIN")?;
    connection.query_row("PRAGMA schema_version", [], |_| Ok(()))
}
