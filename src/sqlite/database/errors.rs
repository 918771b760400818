//! What SQLite's errors mean for the run: a bad row, or a failure with its remedy.

use std::sync::atomic::Ordering::Relaxed;

use rusqlite::ErrorCode;

use super::Database;
use crate::sqlite::statement::describe;
use crate::{Error, ErrorKind};

impl Database {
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

    pub(super) fn lost(&self) -> Error {
        let why = self.why_lost.get().map(|why| format!(": {why}")).unwrap_or_default();
        Error::failure(format!("SQLite rolled back the run's transaction on {}{why}", self.path.display()))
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
}
