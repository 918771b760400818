//! What the steps of a query plan say of SQLite's way through a table.

use crate::sqlite::Connection;

/// Whether a step of a query plan reads a whole table, or builds an index just for one query.
pub fn is_scan(step: &str) -> bool {
    let of_table = !["CONSTANT ROW", "VIRTUAL TABLE", "(subquery"].iter().any(|other| step.contains(other));
    step.starts_with("SCAN ") && of_table || step.contains("AUTOMATIC")
}

/// The index that a step of a query plan goes through.
pub(super) fn index_of(step: &str) -> Option<&str> {
    let (_, name) = step.split_once(" USING INDEX ").or(step.split_once(" USING COVERING INDEX "))?;
    Some(name.rsplit_once(" (").map_or(name, |(name, _)| name))
}

/// Whether a step seeks one value in every column of an index, and so meets its rows in rowid order.
pub(super) fn fixes_whole_index(step: &str, table: &str, connection: &Connection) -> bool {
    let sql =
        "SELECT ' (' || group_concat(name || '=?', ' AND ' ORDER BY seqno) || ')' FROM pragma_index_info(?1)
               HAVING count(name) = count(*) AND NOT EXISTS (SELECT 1 FROM pragma_table_list(?2) WHERE wr)";
    let terms = |index| connection.query_row(sql, [index, table], |row| row.get::<_, String>(0)).ok();
    index_of(step).and_then(terms).is_some_and(|terms| step.ends_with(&terms))
}

/// Whether an index is unique, and has at most this many columns.
pub(super) fn is_unique(index: &str, columns: usize, connection: &Connection) -> bool {
    let sql =
        "SELECT 1 FROM pragma_table_list t, pragma_index_list(t.name) i WHERE i.name = ? AND i.\"unique\"";
    let further = format!("SELECT 1 FROM pragma_index_info(?) WHERE seqno >= {columns}");
    holds(connection, sql, index) && !holds(connection, &further, index)
}

/// Whether a query of the schema gives a row for `name`.
pub(super) fn holds(connection: &Connection, sql: &str, name: &str) -> bool {
    connection.prepare(sql).and_then(|mut test| test.exists([name])).unwrap_or(false)
}
