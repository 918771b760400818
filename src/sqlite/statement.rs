//! The user's SQL: preparing it, refusing what would break the run, and pointing at its mistakes.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, ErrorCode, Params, Statement};

use super::tokens::{mentions, tokens, unquote, words};
use super::{Database, bind};
use crate::data::Arena;
use crate::job::{Job, Key};
use crate::{Error, ErrorKind, Result};

/// Whether a statement is an INSERT, UPDATE or DELETE. This is needed before any database is open.
pub(crate) fn changes_rows(sql: &str) -> bool {
    const VERBS: [&str; 6] = ["SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"];
    let words = words(sql);
    let verb = match words.first() {
        Some(first) if first == "WITH" => words.iter().find(|word| VERBS.contains(&word.as_str())),
        first => first,
    };
    verb.is_some_and(|verb| VERBS[2..].contains(&verb.as_str()))
}

/// Refuses a statement that would end the run's transaction, or reach a file outside it.
fn permit(statement: &Statement) -> Result<()> {
    let words = words(&statement.expanded_sql().unwrap_or_default());
    let (verb, remedy) = match words.first().map(String::as_str) {
        Some(verb @ ("BEGIN" | "COMMIT" | "END" | "ROLLBACK" | "SAVEPOINT" | "RELEASE" | "VACUUM")) => {
            (verb, "leave it out: the whole run is one transaction already")
        }
        Some(verb @ ("ATTACH" | "DETACH")) => (verb, "give each source, lookup or output its own `database`"),
        Some("PRAGMA") if words.iter().any(|word| word == "JOURNAL_MODE") => {
            ("PRAGMA journal_mode", "set it before the run: the journal is what undoes a failed run")
        }
        _ => return Ok(()),
    };
    Err(Error::mistake(format!("{verb} is not allowed in a job's SQL")).remedy(remedy))
}

/// Prepares one statement of the user's, the value of `key`, and binds its `$name` parameters.
/// A mistake in it points into the job file.
pub(crate) fn prepare<'c>(
    connection: &'c Connection,
    job: &Job,
    key: Key,
    sql: &str,
) -> Result<Statement<'c>> {
    let mut batch = Batch::new(connection, sql);
    let statement = next(&mut batch, connection, job, key, sql)?;
    let statement = statement.ok_or_else(|| job.mistake(key, "the SQL is empty"))?;
    match batch.next() {
        Ok(None) => Ok(statement),
        _ => Err(job.mistake(key, "there is more than one SQL statement here, and only one can run")),
    }
}

/// The next statement of `batch`, which is made of `sql`, with its parameters bound.
fn next<'c>(
    batch: &mut Batch<'c, '_>,
    connection: &Connection,
    job: &Job,
    key: Key,
    sql: &str,
) -> Result<Option<Statement<'c>>> {
    let Some(mut statement) = batch.next().map_err(|cause| explain(&cause, connection, job, key, sql))?
    else {
        return Ok(None);
    };
    permit(&statement).map_err(|error| error.at(job.place(key)))?;
    for index in 1..=statement.parameter_count() {
        let written = statement.parameter_name(index).unwrap_or_default();
        let Some(name) = written.strip_prefix('$') else { continue };
        let offset = sql.find(written).unwrap_or(0);
        let param = job.params.get(name).ok_or_else(|| job.params.unknown("parameter", name));
        let bound = param.and_then(|param| bind(&mut statement, index, param.view(&Arena::new())));
        bound.map_err(|error| error.into_kind(ErrorKind::Mistake).at(job.place_within(key, sql, offset)))?;
    }
    Ok(Some(statement))
}

/// Refuses a placeholder that is not a parameter of the job.
pub(crate) fn require_filled(statement: &Statement, job: &Job, key: Key) -> Result<()> {
    let is_param = |index| statement.parameter_name(index).is_some_and(|name| name.starts_with('$'));
    if !(1..=statement.parameter_count()).all(is_param) {
        return Err(job
            .mistake(key, "this SQL has a placeholder that nothing fills")
            .remedy("write $name for a parameter of the job"));
    }
    Ok(())
}

impl Database {
    /// Runs the statements of `sql`, the value of `key`, with `$name` bound to the job's parameters.
    pub fn run_script(&self, job: &Job, key: Key, sql: &str) -> Result<()> {
        let handle = self.connect()?;
        let connection = handle.lock();
        let mut batch = Batch::new(&connection, sql);
        while let Some(mut statement) = next(&mut batch, &connection, job, key, sql)? {
            require_filled(&statement, job, key)?;
            let mut rows = statement.raw_query();
            while rows.next().map_err(|cause| self.failure(cause).at(job.place(key)))?.is_some() {}
        }
        Ok(())
    }

    /// Prepares the statements of `sql` and runs none. It gives up, with false, after one that may
    /// change the schema, since those that follow may depend on it.
    pub fn check_script(&self, job: &Job, key: Key, sql: &str) -> Result<bool> {
        // Some pragmas take effect when they are prepared.
        if mentions(sql, "PRAGMA") {
            return Ok(false);
        }
        let handle = self.connect()?;
        let connection = handle.lock();
        let mut batch = Batch::new(&connection, sql);
        while let Some(statement) = next(&mut batch, &connection, job, key, sql)? {
            require_filled(&statement, job, key)?;
            if !statement.readonly() && !changes_rows(&statement.expanded_sql().unwrap_or_default()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The columns of a table. A missing table has none.
    pub fn column_names(&self, table: &str) -> Result<Vec<String>> {
        let handle = self.connect()?;
        let names = texts(&handle.lock(), "SELECT name FROM pragma_table_info(?, 'main')", [table]);
        names.map_err(|cause| self.failure(cause))
    }
}

/// The first column of a query's rows.
pub(crate) fn texts(
    connection: &Connection,
    sql: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<String>> {
    connection.prepare(sql)?.query_map(params, |row| row.get(0))?.collect()
}

/// SQLite's own message, and the byte of `sql` that it blames.
pub(super) fn describe(cause: &rusqlite::Error, sql: &str) -> (String, Option<usize>) {
    match cause {
        rusqlite::Error::SqlInputError { msg, sql: rest, offset, .. } => {
            let start = sql.len().checked_sub(rest.len()).zip(usize::try_from(*offset).ok());
            (msg.clone(), start.map(|(start, offset)| start + offset))
        }
        other => (other.to_string(), None),
    }
}

/// The mistake in SQL that cannot be prepared, with the nearest name if one is unknown.
fn explain(cause: &rusqlite::Error, connection: &Connection, job: &Job, key: Key, sql: &str) -> Error {
    let (message, offset) = describe(cause, sql);
    if cause.sqlite_error_code().is_some_and(|code| code != ErrorCode::Unknown) {
        return Error::failure(message).at(job.place(key));
    }
    let place =
        |offset: Option<usize>| offset.map_or_else(|| job.place(key), |at| job.place_within(key, sql, at));
    let tables = || {
        let query = "SELECT name FROM pragma_table_list WHERE name NOT LIKE 'sqlite%' ORDER BY 1";
        texts(connection, query, []).unwrap_or_default()
    };
    let columns = || {
        let lower = sql.to_ascii_lowercase();
        let named = tables().into_iter().filter(|table| lower.contains(&table.to_ascii_lowercase()));
        let of =
            |table| texts(connection, "SELECT name FROM pragma_table_info(?)", [table]).unwrap_or_default();
        named.flat_map(of).collect()
    };
    let (wrong, known) = if let Some(table) = message.strip_prefix("no such table: ") {
        (table, tables())
    } else if let Some((_, column)) =
        message.split_once("no such column: ").or(message.split_once(" column named "))
    {
        (column.split(" - ").next().unwrap_or(column).trim_matches('"'), columns())
    } else {
        return Error::mistake(format!("SQL: {message}")).at(place(offset));
    };
    let wrong = wrong.rsplit('.').next().unwrap_or(wrong);
    let offset = offset.or_else(|| {
        tokens(sql).find(|(_, token)| unquote(token).eq_ignore_ascii_case(wrong)).map(|(start, _)| start)
    });
    Error::mistake(&message).at(place(offset)).suggest(wrong, known)
}
