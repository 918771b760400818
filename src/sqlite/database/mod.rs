//! One database: its connections, and its transaction or snapshot.

mod errors;
mod opening;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use tempfile::TempPath;

use super::stamp;
use crate::Result;
use crate::sync::lock;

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
        lock(&self.0)
    }
}

impl Database {
    /// The path as the job gives it, for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file that SQLite reads.
    fn stored_file(&self) -> &Path {
        self.loaded.as_deref().unwrap_or(&self.file)
    }

    /// Lets `connection`, which is to another database, read this one as `schema`.
    pub fn attach_to(&self, connection: &Connection, schema: &str) -> Result<()> {
        attach(connection, self.stored_file(), "mode=ro", schema).map_err(|cause| self.failure(cause))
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
            Access::Pooled(_) => stamp::has_empty_log(self.stored_file()),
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
                let pool = lock(pool);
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

    /// Runs one of our own statements that begin or end a transaction or savepoint.
    pub(super) fn control(&self, sql: &str) -> Result<()> {
        if self.lost.load(Relaxed) {
            return Err(self.lost());
        }
        let handle = self.connect()?;
        let done = handle.lock().prepare_cached(sql).and_then(|mut statement| statement.raw_execute());
        done.map(drop).map_err(|cause| self.failure(cause))
    }

    pub(super) fn commit(&self) -> Result<()> {
        self.control("COMMIT").map_err(|error| match error.message().contains("FOREIGN KEY") {
            true => self.broken_key().unwrap_or(error),
            false => error,
        })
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
