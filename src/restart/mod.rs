//! The checkpoint of a load with `commit_every`. It is kept in the destination's database and saved
//! in the same transaction as the rows, so the two always agree.

mod fingerprint;
mod refusals;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use self::fingerprint::Fingerprint;
use crate::data::Owned;
use crate::job::Job;
use crate::sqlite::{Connection, Database, Databases, Handle};
use crate::write::table::TableReport;
use crate::{Error, Result};

/// Must change with the tables below, `Position` and what it holds, or the way of fingerprinting.
const FORMAT: i64 = 1;

/// A row for each load of a table. Finished ones stay, so that no input is resumed into it twice.
const TABLES: &str = "
CREATE TABLE IF NOT EXISTS main.rowpump_checkpoint (
  destination TEXT COLLATE NOCASE, format INTEGER, finished INTEGER, rows_read INTEGER,
  source TEXT, job TEXT, script TEXT, params TEXT, run INTEGER, position BLOB,
  PRIMARY KEY (destination, source)
);
CREATE TABLE IF NOT EXISTS main.rowpump_rejects (destination TEXT COLLATE NOCASE, source TEXT, lines BLOB)";

/// How far a load has come: all that a run needs to go on as if it had never stopped.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub read: u64,
    pub passed: u64,
    pub written: u64,
    pub skipped: u64,
    pub rejected: u64,
    pub interpreted: u64,
    /// The rows sent to each output and what became of them, the destination's first.
    pub outputs: Vec<(u64, TableReport)>,
    /// The instant at which the load first began.
    pub now: jiff::Timestamp,
    pub finished: bool,
    pub state: Vec<Owned>,
}

pub(crate) struct Restart {
    database: Arc<Database>,
    handle: Handle,
    destination: String,
    source: String,
    /// Tells this run from another that takes the load over between two commits.
    run: i64,
    resumed: Option<Position>,
}

impl Restart {
    /// Finds the checkpoint to go on from, or begins a new one. Refuses a load that could not be resumed.
    pub fn open(
        job: &Job,
        databases: &Databases,
        script_texts: &[&str],
        source_files: &[PathBuf],
        resume: bool,
    ) -> Result<Self> {
        let database = refusals::restartable(job, databases)?;
        let fingerprint = Fingerprint::new(job, databases, script_texts, source_files)?;
        let mut restart = Self {
            handle: database.connect()?,
            database,
            destination: job.destination.table.clone().unwrap_or_default(),
            source: fingerprint.source.clone(),
            run: fastrand::i64(..),
            resumed: None,
        };
        if resume {
            restart.resumed = restart.find(&fingerprint, !databases.is_rehearsal())?;
        } else {
            refuse_unfinished(&restart.database, &restart.handle.lock(), &restart.destination)?;
        }
        restart.claim(&fingerprint).map_err(|cause| restart.database.failure(cause))?;
        Ok(restart)
    }

    /// The position of the table's unfinished load, or else maybe of a finished load of this source.
    fn find(&self, current: &Fingerprint, or_finished: bool) -> Result<Option<Position>> {
        let (connection, table) = (self.handle.lock(), &self.destination);
        let failed = |cause| self.database.failure(cause);
        connection.execute_batch(TABLES).map_err(failed)?;
        // The format is read first and by itself, since it decides what the other columns are.
        const CHOSEN: &str = "WHERE destination = ? AND (NOT finished OR source = ?) ORDER BY finished";
        let chosen = |columns| format!("SELECT {columns} FROM rowpump_checkpoint {CHOSEN}");
        let found =
            connection.query_row(&chosen("format, finished"), [table, &self.source], |row| row.try_into());
        let found =
            found.optional().map_err(failed)?.filter(|&(_, finished): &(i64, bool)| or_finished || !finished);
        let Some((format, finished)) = found else {
            return Ok(None);
        };
        let way_out = |error: Error| match finished {
            true => error.remedy("that load is finished; run without --resume to load the source again"),
            false => error.remedy(abandon(&self.database, table)),
        };
        if format != FORMAT {
            let message = format!(
                "the checkpoint of table `{table}` has format {format}, and this rowpump reads {FORMAT}"
            );
            return Err(way_out(
                Error::mistake(message).remedy("resume with the version that began the load"),
            ));
        }
        let saved = connection.query_row(
            &chosen("source, job, script, params, position"),
            [table, &self.source],
            |row| {
                let (source, job, script, params, position) = row.try_into()?;
                Ok((Fingerprint { source, job, script, params }, position))
            },
        );
        let (saved, position): (_, Vec<u8>) = saved.map_err(failed)?;
        if let Some(part) = current.difference(&saved) {
            let error = Error::mistake(format!("{part} has changed since the load of table `{table}` began"));
            return Err(way_out(error.remedy("to resume, put it back as it was")));
        }
        let damaged =
            |cause| Error::failure(format!("the checkpoint of table `{table}` is damaged: {cause}"));
        postcard::from_bytes(&position).map(Some).map_err(|cause| way_out(damaged(cause)))
    }

    /// Makes the checkpoint this run's. A new one gets its position before it is first committed.
    fn claim(&self, Fingerprint { source, job, script, params }: &Fingerprint) -> rusqlite::Result<usize> {
        let (connection, table) = (self.handle.lock(), &self.destination);
        if self.resumed.is_some() {
            let sql = "UPDATE rowpump_checkpoint SET run = ? WHERE destination = ? AND source = ?";
            return connection.execute(sql, params![self.run, table, source]);
        }
        connection.execute_batch(TABLES)?;
        connection.execute("DELETE FROM rowpump_rejects WHERE destination = ?", [table])?;
        connection.execute(
            "REPLACE INTO rowpump_checkpoint VALUES (?, ?, 0, 0, ?, ?, ?, ?, ?, NULL)",
            params![table, FORMAT, source, job, script, params, self.run],
        )
    }

    /// Where to go on from, if this run resumes a load.
    pub fn resumed(&self) -> Option<Position> {
        self.resumed.clone()
    }

    /// Hands over the lines of the reject file that were committed so far, in order.
    pub fn rejects(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let connection = self.handle.lock();
        let failed = |cause| self.database.failure(cause);
        let sql = "SELECT lines FROM rowpump_rejects WHERE destination = ? AND source = ? ORDER BY rowid";
        let mut query = connection.prepare(sql).map_err(failed)?;
        for lines in query.query_map([&self.destination, &self.source], |row| row.get(0)).map_err(failed)? {
            let lines: Vec<u8> = lines.map_err(failed)?;
            take(&lines)?;
        }
        Ok(())
    }

    /// Records the position, and the reject file's lines since the last call. A commit must follow.
    pub fn save(&self, position: &Position, new_reject_lines: &[u8]) -> Result<()> {
        /// Well below SQLite's longest blob.
        const PIECE: usize = 1 << 20;
        let (connection, table) = (self.handle.lock(), &self.destination);
        let failed = |cause| self.database.failure(cause);
        let encoded = postcard::to_stdvec(position)
            .map_err(|cause| Error::failure(format!("cannot save the checkpoint: {cause}")))?;
        let saved = connection.execute(
            "UPDATE rowpump_checkpoint SET finished = ?, rows_read = ?, position = ?
             WHERE destination = ? AND source = ? AND run = ?",
            params![position.finished, position.read as i64, encoded, table, self.source, self.run],
        );
        if saved.map_err(failed)? == 0 {
            return Err(Error::failure(format!("another run has taken over the load of table `{table}`"))
                .remedy("this run's rows since its last commit are undone; start one run at a time"));
        }
        for lines in new_reject_lines.chunks(PIECE) {
            let sql = "INSERT INTO rowpump_rejects VALUES (?, ?, ?)";
            connection.execute(sql, params![table, self.source, lines]).map_err(failed)?;
        }
        Ok(())
    }
}

/// Refuses to begin writing to a table that holds part of another load.
pub(crate) fn refuse_unfinished(database: &Database, connection: &Connection, table: &str) -> Result<()> {
    let find = || {
        if !connection.table_exists(Some("main"), "rowpump_checkpoint")? {
            return Ok(None);
        }
        let sql = "SELECT rows_read FROM rowpump_checkpoint WHERE destination = ? AND NOT finished";
        connection.query_row(sql, [table], |row| row.get::<_, i64>(0)).optional()
    };
    find().map_err(|cause| database.failure(cause))?.map_or(Ok(()), |rows| {
        Err(Error::mistake(format!("a load of table `{table}` is unfinished, after {rows} source rows"))
            .remedy("if it is no longer running, run its job with --resume")
            .remedy(abandon(database, table)))
    })
}

fn abandon(database: &Database, table: &str) -> String {
    format!(
        "to give the load up, remove the rows that it wrote, and run this in {}: \
         DELETE FROM rowpump_checkpoint WHERE destination = '{}' AND NOT finished",
        database.path().display(),
        table.replace('\'', "''")
    )
}
