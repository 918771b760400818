//! What a statement touches, read from the program that SQLite compiles it to.
//!
//! The program holds views, triggers and foreign key actions too, and unlike the authorizer it
//! shows a table that is used only through `JOIN … USING`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rusqlite::Connection;

use super::{Database, mentions};
use crate::Result;

/// Tables, each as its database's canonical path and its name in lower case.
pub(crate) type Tables = BTreeSet<(PathBuf, String)>;

/// What a statement touches, through views, triggers and foreign keys too.
#[derive(Debug, Default, Clone)]
pub(crate) struct Footprint {
    pub reads: Tables,
    pub writes: Tables,
    pub deterministic: bool,
    /// Whether it changes or removes no row, and has one place that adds rows to each table.
    pub only_adds: bool,
}

const CHANGING: [&str; 8] = [
    "random",
    "randomblob",
    "changes",
    "total_changes",
    "last_insert_rowid",
    "current_date",
    "current_time",
    "current_timestamp",
];
/// These read the clock when they are given 'now', or no time at all.
const OF_TIME: [&str; 7] = ["date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"];

/// A table, index, view or trigger.
struct Object {
    schema: i64,
    page: i64,
    table: String,
    sql: String,
}

impl Database {
    pub fn footprint(&self, connection: &Connection, sql: &str) -> Result<Footprint> {
        self.trace(connection, sql).map_err(|cause| self.failure(cause))
    }

    fn trace(&self, connection: &Connection, sql: &str) -> rusqlite::Result<Footprint> {
        let objects = objects(connection)?;
        let tables = |chosen: &dyn Fn(&Object) -> bool| -> Tables {
            let chosen = objects.iter().filter(|object| chosen(object));
            chosen.map(|object| (self.file.clone(), object.table.clone())).collect()
        };
        let stored_at = |schema, page| tables(&|object| object.schema == schema && object.page == page);
        let is_virtual = |object: &Object| object.sql.starts_with("create virtual");

        let only_adds = !mentions(sql, "update") && !mentions(sql, "replace");
        let mut found = Footprint { deterministic: true, only_adds, ..Footprint::default() };
        let mut opened = BTreeSet::new();
        let (mut uses_time, mut says_now) = (false, false);
        let mut program = connection.prepare(&format!("EXPLAIN {}", sql.trim_start_matches([';', ' '])))?;
        let mut steps = program.raw_query();
        while let Some(step) = steps.next()? {
            let (p1, p2, p3): (i64, i64, i64) = (step.get(2)?, step.get(3)?, step.get(4)?);
            let p4 = step.get_ref(5)?.as_str().unwrap_or_default();
            match step.get_ref(1)?.as_str().unwrap_or_default() {
                "OpenRead" | "ReopenIdx" => found.reads.extend(stored_at(p3, p2)),
                "OpenWrite" => {
                    let written = stored_at(p3, p2);
                    let is_counter = written.iter().all(|(_, table)| table == "sqlite_sequence");
                    found.only_adds &= opened.insert((p3, p2)) || is_counter;
                    found.writes.extend(written);
                }
                "Delete" | "IdxDelete" => found.only_adds = false,
                "Clear" => {
                    found.only_adds = false;
                    found.writes.extend(stored_at(p2, p1));
                }
                // The program does not name a virtual table, and one may keep its rows in any other.
                "VOpen" if objects.iter().any(is_virtual) => found.reads.extend(tables(&|_| true)),
                "VUpdate" => found.writes.extend(tables(&is_virtual)),
                "String8" => says_now |= ["now", "subsec", "subsecond"].contains(&p4.to_lowercase().as_str()),
                "Function" | "PureFunc" => {
                    let name = p4.split('(').next().unwrap_or(p4);
                    uses_time |= OF_TIME.contains(&name);
                    says_now |= OF_TIME.contains(&name) && p2 == 0;
                    says_now |= name == "strftime"
                        && (formats_now(&sql.to_lowercase())
                            || objects.iter().any(|view| view.page == 0 && formats_now(&view.sql)));
                    found.deterministic &= !CHANGING.contains(&name);
                }
                _ => {}
            }
        }
        // REPLACE can overwrite a row with no step that deletes it.
        let is_written = |object: &&Object| found.writes.iter().any(|(_, table)| *table == object.table);
        found.only_adds &= !objects.iter().filter(is_written).any(|object| mentions(&object.sql, "replace"));
        found.deterministic &= !(uses_time && says_now);
        Ok(found)
    }
}

/// Whether `strftime` is called with a format alone. The program does not count arguments.
fn formats_now(sql: &str) -> bool {
    sql.split("strftime")
        .skip(1)
        .any(|call| call.split('\'').nth(2).is_some_and(|rest| rest.trim_start().starts_with(')')))
}

fn objects(connection: &Connection) -> rusqlite::Result<Vec<Object>> {
    let mut schema = connection.prepare_cached(
        "SELECT 0, rootpage, lower(tbl_name), lower(coalesce(sql, '')) FROM main.sqlite_schema UNION ALL
         SELECT 1, rootpage, lower(tbl_name), lower(coalesce(sql, '')) FROM temp.sqlite_schema",
    )?;
    let objects = schema.query_map([], |row| {
        Ok(Object { schema: row.get(0)?, page: row.get(1)?, table: row.get(2)?, sql: row.get(3)? })
    })?;
    objects.collect()
}
