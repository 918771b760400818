//! The jobs that cannot commit as they go: all that a load changes must share one transaction.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Result;
use crate::job::{Job, Key};
use crate::sqlite::{Database, Databases, Footprint, changes_rows, quote};

pub(super) fn database_of(job: &Job, databases: &Databases, own: &Option<PathBuf>) -> Option<Arc<Database>> {
    job.database_of(own).map(|path| databases.get(path))
}

/// The database that holds the checkpoint, if nothing that the job writes is outside it.
pub(super) fn restartable(job: &Job, databases: &Databases) -> Result<Arc<Database>> {
    let of = |own| database_of(job, databases, own);
    let database =
        job.destination.commit_every.and_then(|_| of(&job.destination.database)).ok_or_else(|| {
            job.mistake(&["destination"], "only a load into a table with `commit_every` can be resumed")
        })?;
    let outputs =
        job.destinations().map(|(key, spec)| (key, spec.table.as_ref().and_then(|_| of(&spec.database))));
    let writers = job.lookups.iter().filter(|(_, spec)| spec.create.is_some() || changes_rows(&spec.sql));
    let writers = writers.map(|(name, spec)| (vec!["lookups", name.as_str()], of(&spec.database)));
    for (key, written) in outputs.chain(writers) {
        if !written.is_some_and(|written| Arc::ptr_eq(&written, &database)) {
            let path = database.path().display();
            return Err(job
                .mistake(&key, format!("`{}` writes outside {path}, so it cannot share its commits", key[1]))
                .remedy(format!("write to a table in {path}, or remove `commit_every`")));
        }
    }
    Ok(database)
}

/// Refuses a source query that would give other rows once part of the load is committed.
pub(super) fn repeatable(job: &Job, key: Key, databases: &Databases, source: &Footprint) -> Result<()> {
    let of = |own| database_of(job, databases, own);
    let mut writes = Vec::new();
    for (_, spec) in job.destinations() {
        let delete = spec.table.as_ref().map(|table| format!("DELETE FROM {}", quote(table)));
        writes.extend(delete.zip(of(&spec.database)));
    }
    for spec in job.lookups.values() {
        let statements = std::iter::once(&spec.sql).chain(&spec.create).filter(|sql| changes_rows(sql));
        writes.extend(statements.filter_map(|sql| Some((sql.clone(), of(&spec.database)?))));
    }
    for (sql, database) in writes {
        // A statement on a table that is yet to be created cannot be traced, and cannot touch the source.
        let written = database.footprint(&database.connect()?.lock(), &sql).unwrap_or_default().writes;
        if let Some((_, table)) = written.intersection(&source.reads).next() {
            return Err(job
                .mistake(
                    key,
                    format!("the load changes table `{table}`, so it could not read the same source again"),
                )
                .remedy("remove `commit_every`, or read from a copy of the table"));
        }
    }
    if !source.deterministic {
        return Err(job
            .mistake(key, "this query depends on the clock or on chance, so it could not be read again")
            .remedy("pass the value as a parameter, or remove `commit_every`"));
    }
    Ok(())
}
