//! A lookup's statement, checked and ready to run on any connection to its database.

use std::sync::Arc;

use super::answer::Answer;
use super::placeholders::Arguments;
use crate::data::{Arena, Column, Kinds, Owned, Value};
use crate::job::{Job, Key};
use crate::sqlite::{self, Connection, Database, Footprint, tokens, unquote};
use crate::{ErrorKind, Result};

#[derive(Clone)]
pub struct Statement {
    pub database: Arc<Database>,
    /// The text, with `?1` to `?arity` for the arguments and the job's parameters after them.
    pub sql: String,
    pub arity: usize,
    pub params: Vec<Owned>,
    pub columns: Vec<Column>,
    pub footprint: Footprint,
    pub writes: bool,
    /// Whether it gives the number of rows changed, for want of a RETURNING clause.
    pub counts: bool,
}

/// How much of a result is wanted.
#[derive(Clone, Copy)]
pub struct Wanted<'w> {
    /// The columns to read. The others are left null.
    pub columns: &'w [bool],
    pub rows: usize,
    /// Whether to find out if there is a second row, when only one is read.
    pub peek: bool,
}

impl Statement {
    /// Checks `sql`, the value of `key`. Also gives the arguments of a call that the statement takes.
    pub fn prepare(
        job: &Job,
        key: Key,
        sql: &str,
        database: &Arc<Database>,
        connection: &Connection,
        arguments: &mut Arguments,
    ) -> Result<(Self, Vec<usize>)> {
        let prepared = sqlite::prepare(connection, job, key, sql)?;
        let (writes, counts) = (sqlite::changes_rows(sql), prepared.column_count() == 0);
        if !writes && (counts || !prepared.readonly() || prepared.is_explain() != 0) {
            return Err(job
                .mistake(key, "a lookup must be a SELECT, INSERT, UPDATE or DELETE")
                .remedy("other statements belong in a destination's `before` or `after`"));
        }
        let numbered = arguments.number(sql);
        let count = Column { name: "changes".into(), kinds: Kinds::INT, likely: Kinds::INT };
        let statement = Self {
            database: database.clone(),
            arity: numbered.picks.len(),
            params: numbered.params.iter().filter_map(|name| job.params.get(name).cloned()).collect(),
            columns: if counts { vec![count] } else { sqlite::columns(&prepared) },
            footprint: database
                .footprint(connection, &numbered.sql)
                .map_err(|error| error.at(job.place(key)))?,
            sql: numbered.sql,
            writes,
            counts,
        };
        if writes && !database.is_written() {
            return Err(job
                .mistake(key, "this statement writes, and the lookup has no database")
                .remedy("set `database`; files under [tables] can only be read"));
        }
        if writes
            && statement.footprint.writes.is_empty()
            && job.tables.keys().any(|name| sqlite::mentions(sql, name))
        {
            return Err(job.mistake(key, "files under [tables] can only be read"));
        }
        Ok((statement, numbered.picks))
    }

    /// Prepares `sql`, this statement or one derived from it, with the job's parameters bound.
    pub fn ready<'c>(&self, connection: &'c Connection, sql: &str) -> Result<rusqlite::CachedStatement<'c>> {
        let mut prepared = connection.prepare_cached(sql).map_err(|cause| self.database.failure(cause))?;
        for (index, param) in (self.arity + 1..=prepared.parameter_count()).zip(&self.params) {
            sqlite::bind(&mut prepared, index, param.view(&Arena::new()))?;
        }
        Ok(prepared)
    }

    /// Runs what `ready` gave. `args` are in their SQLite form.
    pub fn run(&self, prepared: &mut rusqlite::Statement, args: &[Value], wanted: Wanted) -> Result<Answer> {
        args.iter().zip(1..).try_for_each(|(arg, index)| sqlite::bind(prepared, index, *arg))?;
        let mut rows = prepared.raw_query();
        let mut answer = Answer::default();
        let error = |cause| self.database.error(cause);
        while (answer.rows as usize) < wanted.rows {
            let Some(row) = rows.next().map_err(error)? else {
                return Ok(answer);
            };
            answer.add_row(row, wanted.columns)?;
        }
        if self.writes {
            // Constraints are checked at the end of the statement.
            while rows.next().map_err(error)?.is_some() {
                answer.several = true;
            }
        } else if wanted.peek {
            // A second row that cannot be computed is still a second row.
            let second = rows.next().map(|row| row.is_some()).map_err(error);
            answer.several |=
                second.or_else(|error| if error.kind() == ErrorKind::Row { Ok(true) } else { Err(error) })?;
        }
        Ok(answer)
    }

    /// Runs a statement that writes. One that only counts, and changed no row, gives a miss.
    pub fn write(&self, connection: &Connection, args: &[Value], wanted: Wanted) -> Result<Answer> {
        let mut answer = self.run(&mut *self.ready(connection, &self.sql)?, args, wanted)?;
        if self.counts && connection.changes() > 0 {
            answer.push(Value::Int(connection.changes() as i64));
            answer.rows = 1;
        }
        Ok(answer)
    }

    /// Whether the rows that it says it changed are new ones in `table`, and are all that it did there.
    pub fn only_inserts_into(&self, table: &str) -> bool {
        let mut names =
            tokens(&self.sql).map(|(_, token)| token).skip_while(|token| !token.eq_ignore_ascii_case("into"));
        self.footprint.only_adds && names.nth(1).is_some_and(|name| unquote(name).eq_ignore_ascii_case(table))
    }

    /// The steps of SQLite's plan for `sql`, this statement or one derived from it.
    pub fn plan(&self, connection: &Connection, sql: &str) -> Result<Vec<String>> {
        let steps = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"));
        let steps = steps.and_then(|mut steps| steps.raw_query().mapped(|step| step.get(3)).collect());
        steps.map_err(|cause| self.database.failure(cause))
    }
}

/// The arguments at `picks`, in their SQLite form.
#[inline]
pub fn sql_args<'a>(args: &[Value<'a>], picks: &[usize], arena: &'a Arena) -> Result<&'a [Value<'a>]> {
    Ok(arena.alloc_slice_try_fill_with(picks.len(), |index| sqlite::stored(args[picks[index]], arena))?)
}
