//! `mode = "replace"`: emptying a table that others may refer to.

use std::sync::Arc;

use super::setup::Setup;
use super::target::Target;
use crate::sqlite::{Connection, quote};
use crate::{Error, Result};

pub(super) struct Replacement {
    target: Arc<Target>,
    delete: String,
    /// Other tables whose rows refer to this one. The new rows must leave none of them an orphan.
    children: Vec<String>,
}

impl Replacement {
    /// Refuses a replacement that would change the rows of other tables, or what they refer to.
    pub fn new(setup: &Setup, target: &Arc<Target>) -> Result<Self> {
        let mut children = Vec::new();
        for child in target.schema.children.iter().filter(|child| child.table != target.schema.name) {
            let (table, column) = (&child.table, &child.column);
            if !setup.ask(&format!("SELECT 1 FROM main.{} WHERE {} NOT NULL", quote(table), quote(column)))? {
                continue;
            }
            let parent_column = child.parent_column.as_deref().unwrap_or_default();
            let why = if !["NO ACTION", "RESTRICT"].contains(&child.on_delete.as_str()) {
                format!("its `{column}` is a foreign key with ON DELETE {}", child.on_delete)
            } else if setup.output("table", parent_column).is_err() {
                format!("its `{column}` refers to `{parent_column}`, which is not in the output")
            } else {
                children.push(table.clone());
                continue;
            };
            return Err(setup
                .mistake("mode", format!("replacing {target} would change table `{table}`: {why}"))
                .remedy("use `mode = \"upsert\"`, or empty that table in `before` SQL"));
        }
        children.dedup();
        Ok(Self { target: target.clone(), delete: format!("DELETE FROM {}", target.sql_name), children })
    }

    pub fn statement(&self) -> &str {
        &self.delete
    }

    pub fn start(&self, connection: &Connection) -> Result<()> {
        if self.children.is_empty() {
            return self.target.run(connection, &self.delete);
        }
        // Turning the deferral off forgets the orphans, and has each new row checked as it is written.
        let sql = format!("PRAGMA defer_foreign_keys = ON; {}; PRAGMA defer_foreign_keys = OFF", self.delete);
        self.target.run(connection, &sql)
    }

    pub fn finish(&self, connection: &Connection) -> Result<()> {
        const ORPHANS: &str =
            "SELECT count(*) FROM pragma_foreign_key_check(?, 'main') WHERE parent = ? COLLATE NOCASE";
        let target = &self.target;
        for child in &self.children {
            let orphans = connection.query_row(ORPHANS, [child, &target.schema.name], |row| row.get(0));
            let orphans: i64 = orphans.map_err(|cause| target.database.failure(cause))?;
            if orphans > 0 {
                let message =
                    format!("the new rows of {target} lack the foreign key of {orphans} in `{child}`");
                return Err(
                    Error::failure(message).remedy("use `mode = \"upsert\"` to keep the old rows too")
                );
            }
        }
        Ok(())
    }
}
