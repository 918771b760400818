//! SQLite tables and queries as sources.

use std::sync::Arc;

use super::Source;
use super::packed::{self, BATCH, Batches, Producer};
use super::spool::Spool;
use crate::job::{Job, Key, SourceSpec};
use crate::sqlite::{self, Database, Databases, Handle};
use crate::{Error, Result};

/// A statement, and all that is needed to run it on another thread.
#[derive(Clone)]
struct Query {
    job: Arc<Job>,
    key: Vec<String>,
    sql: String,
    database: Arc<Database>,
    handle: Handle,
}

pub(super) fn open(
    job: &Job,
    key: Key,
    spec: &SourceSpec,
    rows: bool,
    databases: &Databases,
) -> Result<Source> {
    let (name, label, sql) = match (&spec.table, &spec.query) {
        (Some(table), _) => ("table", table.clone(), format!("SELECT * FROM {}", sqlite::quote(table))),
        (_, Some(query)) => ("query", "query".into(), query.clone()),
        _ => return Err(job.mistake(key, "a source needs a `path`, or a `table` or `query` of a database")),
    };
    let key = &[key, &[name]].concat();
    let path = spec.database.as_ref().or(job.database.as_ref());
    let database =
        databases.get(path.ok_or_else(|| job.mistake(key, format!("a `{name}` needs a `database`")))?);
    let handle = database.connect()?;
    let columns = {
        let connection = handle.lock();
        let statement = sqlite::prepare(&connection, job, key, &sql)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(job.mistake(key, "a source's query must be a SELECT"));
        }
        let is_job_parameter =
            |index| statement.parameter_name(index).is_some_and(|name| name.starts_with('$'));
        if !(1..=statement.parameter_count()).all(is_job_parameter) {
            return Err(job
                .mistake(key, "nothing gives this query its arguments")
                .remedy("use `$name`, from [params]"));
        }
        sqlite::columns(&statement)
    };
    let key = key.iter().map(|name| name.to_string()).collect();
    let query = Query { job: Arc::new(job.clone()), key, sql, database, handle };
    let feed = if rows && query.database.is_written() {
        // The run is about to change the database, and needs its only connection to do so.
        let (mut spool, mut written) = (Spool::new()?, Ok(()));
        query.run(&mut |batch| {
            written = spool.push(&batch);
            written.is_ok()
        })?;
        written?;
        Batches::new(&label, spool.into_batches()?)
    } else {
        Batches::new(&label, Producer::new(move |deliver| query.run(deliver)))
    };
    Ok(Source::new(label, columns, Box::new(feed)))
}

impl Query {
    fn run(&self, deliver: &mut dyn FnMut(Vec<u8>) -> bool) -> Result<()> {
        let key: Vec<&str> = self.key.iter().map(String::as_str).collect();
        let connection = self.handle.lock();
        let mut statement = sqlite::prepare(&connection, &self.job, &key, &self.sql)?;
        let width = statement.column_count();
        let mut rows = statement.raw_query();
        let (mut batch, mut number) = (Vec::new(), 0);
        let outcome = loop {
            match rows.next() {
                Ok(Some(row)) => {
                    number += 1;
                    packed::put_row(number, (0..width).map(|column| sqlite::value(row, column)), &mut batch);
                }
                outcome => break outcome.map(|_| ()),
            }
            if batch.len() >= BATCH && !deliver(std::mem::replace(&mut batch, Vec::with_capacity(2 * BATCH)))
            {
                return Ok(());
            }
        };
        deliver(batch);
        // A statement cannot go on after an error, so even a bad value ends the run.
        outcome.map_err(|cause| {
            self.database.error(cause).into_kind(crate::ErrorKind::Failure).at(self.job.place(&key))
        })
    }
}
