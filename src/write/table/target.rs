//! The table that is written, and the statements that are run on it.

use std::fmt;
use std::sync::Arc;

use rusqlite::Statement;

use super::schema::Schema;
use crate::sqlite::{Connection, Database};
use crate::{Error, Result};

/// `Display` names it in a message.
pub(super) struct Target {
    pub database: Arc<Database>,
    pub schema: Schema,
    pub sql_name: String,
    /// The names of the output's columns.
    pub outputs: Vec<String>,
}

impl Target {
    /// What follows INSERT or UPDATE. `OR FAIL` needs no statement journal, and keeps a table's own
    /// ON CONFLICT from dropping a row in silence. It overrides the `OR …` inside triggers too,
    /// so a table with triggers gets it only if it has such a clause.
    pub fn on_conflict(&self) -> &'static str {
        if self.schema.has_triggers && !self.schema.has_conflict_clause { "" } else { " OR FAIL" }
    }

    /// Runs a bound statement that is meant to change rows.
    pub fn change(&self, connection: &Connection, statement: &mut Statement) -> Result<()> {
        let before = connection.total_changes();
        let changed = statement.raw_execute().map_err(|cause| self.database.error(cause))?;
        // A view has no changes of its own, only those of its trigger.
        if changed == 0 && (self.schema.kind != "view" || connection.total_changes() == before) {
            return Err(Error::row("a trigger ignored it"));
        }
        Ok(())
    }

    /// Runs SQL of our own that no row is to blame for.
    pub fn run(&self, connection: &Connection, sql: &str) -> Result<()> {
        connection.execute_batch(sql).map_err(|cause| self.database.failure(cause))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table `{}`", self.schema.name)
    }
}

/// Items of SQL with commas between them.
pub(super) fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<S> = items.into_iter().collect();
    items.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ")
}
