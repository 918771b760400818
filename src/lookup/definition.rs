//! One `[lookups.NAME]`, checked: its statements, and what follows a miss.

use std::path::Path;
use std::sync::Arc;

use super::Signature;
use super::placeholders::Arguments;
use super::statement::Statement;
use crate::Result;
use crate::data::Names;
use crate::job::{Job, LookupSpec, OnMany, OnMiss};
use crate::sqlite::{Connection, Database, words};

/// The statement that adds a missing row.
pub struct Create {
    pub statement: Statement,
    /// Which arguments of the call it is given.
    pub picks: Vec<usize>,
}

/// The lookup that a miss passes to.
pub struct Fallback {
    pub lookup: usize,
    /// Which arguments of the call it is given.
    pub picks: Vec<usize>,
}

pub struct Definition {
    pub names: Names,
    arguments: Arguments,
    pub statement: Statement,
    /// Which arguments of the call the statement is given.
    pub picks: Vec<usize>,
    pub create: Option<Create>,
    pub fallback: Option<Fallback>,
    /// The statement that gives the hot keys.
    pub hot_keys: Option<Statement>,
    /// Its own, or else the first that is set among its fallbacks.
    pub on_miss: OnMiss,
    pub on_many: OnMany,
    pub is_ordered: bool,
    /// The position of its database among those of all lookups.
    pub site: usize,
    /// The position of the query that answers it, which other lookups may share.
    pub query: usize,
    /// Whether its statement takes the arguments of a call as they come.
    pub is_direct: bool,
}

impl Definition {
    /// `connection` is to `database`, which is the lookups' database number `site`.
    pub fn prepare(
        job: &Job,
        name: &str,
        spec: &LookupSpec,
        site: usize,
        database: &Arc<Database>,
        connection: &Connection,
    ) -> Result<Self> {
        let key = |key| ["lookups", name, key];
        let prepare = |field, sql: &str, arguments: &mut Arguments| {
            Statement::prepare(job, &key(field), sql, database, connection, arguments)
        };
        let mut arguments = Arguments::default();
        let (statement, picks) =
            prepare("sql", &spec.sql, &mut arguments).map_err(|error| hint_at_before(job, error))?;
        let create = spec.create.as_ref().map(|sql| prepare("create", sql, &mut arguments)).transpose()?;
        let create = create.map(|(statement, picks)| Create { statement, picks });
        if create.as_ref().is_some_and(|create| !create.statement.writes) {
            return Err(job.mistake(&key("create"), "`create` must add the missing row, with an INSERT"));
        }
        let only_for_reading = [
            ("create", create.is_some()),
            ("preload", spec.preload.is_some()),
            ("cache_file", spec.cache_file.is_some()),
        ];
        if let Some((field, _)) = only_for_reading.iter().find(|(_, is_set)| *is_set && statement.writes) {
            return Err(job
                .mistake(&key(field), format!("`{field}` is for a lookup that reads, and this one writes")));
        }

        let hot_keys = |sql: &String| {
            let (keys, picks) = prepare("preload", sql, &mut Arguments::default())?;
            let arity = statement.arity;
            if keys.writes || !picks.is_empty() || keys.columns.len() != arity {
                return Err(job
                    .mistake(
                        &key("preload"),
                        format!("`preload` must select {arity} column(s), and take no arguments"),
                    )
                    .remedy("each of its rows is the arguments of one call"));
            }
            Ok(keys)
        };
        Ok(Self {
            names: statement.columns.iter().map(|column| column.name.clone()).collect(),
            hot_keys: spec.preload.as_ref().map(hot_keys).transpose()?,
            arguments,
            statement,
            picks,
            create,
            fallback: None,
            on_miss: spec.on_miss,
            on_many: spec.on_many,
            is_ordered: words(&spec.sql).iter().any(|word| word == "ORDER"),
            site,
            query: 0,
            is_direct: false,
        })
    }

    /// Its statements that write.
    pub fn writers(&self) -> impl Iterator<Item = &Statement> {
        let create = self.create.iter().map(|create| &create.statement);
        std::iter::once(&self.statement).chain(create).filter(|statement| statement.writes)
    }
}

/// A destination table is created from the script's columns, and those depend on the lookups.
fn hint_at_before(job: &Job, error: crate::Error) -> crate::Error {
    let missing = error.message().strip_prefix("no such table: ").unwrap_or_default();
    let mut tables = job.destinations().filter_map(|(_, spec)| spec.table.as_ref());
    match tables.any(|table| table.eq_ignore_ascii_case(missing)) {
        true => error.remedy("a destination that a lookup reads must exist: create it in its `before` SQL"),
        false => error,
    }
}

/// A lookup, then each one that a miss passes to.
pub fn chain(definitions: &[Definition], id: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(id), |id| definitions[*id].fallback.as_ref().map(|fallback| fallback.lookup))
}

/// Resolves the fallbacks, and gives each lookup's signature with them taken into account.
pub fn link(job: &Job, definitions: &mut [Definition]) -> Result<Vec<Signature>> {
    resolve_fallbacks(job, definitions)?;
    let mut signatures = Vec::new();
    for (id, name) in job.lookups.keys().enumerate() {
        let links: Vec<&Definition> = chain(definitions, id).map(|id| &definitions[id]).collect();
        let mut columns = links[0].statement.columns.clone();
        for (column, other) in links.iter().flat_map(|link| link.statement.columns.iter().enumerate()) {
            columns[column].kinds = columns[column].kinds | other.kinds;
            columns[column].likely = columns[column].likely | other.likely;
        }
        let writes = links.iter().any(|link| link.writers().next().is_some());
        signatures.push(Signature { name: name.clone(), arity: links[0].arguments.len(), columns, writes });
        definitions[id].on_miss =
            links.iter().map(|link| link.on_miss).find(|set| *set != OnMiss::Null).unwrap_or_default();
    }
    Ok(signatures)
}

fn resolve_fallbacks(job: &Job, definitions: &mut [Definition]) -> Result<()> {
    for (id, (name, spec)) in job.lookups.iter().enumerate() {
        let Some(other) = &spec.fallback else { continue };
        let mistake = |message: String| job.mistake(&["lookups", name, "fallback"], message);
        let to = job.lookups.get_index_of(other).ok_or_else(|| {
            mistake(format!("the job has no lookup `{other}`")).suggest(other, job.lookups.keys())
        })?;
        if chain(definitions, to).any(|reached| reached == id) {
            return Err(mistake(format!("the fallbacks of `{name}` lead back to it, in a cycle")));
        }
        let (own, theirs) = (&definitions[id], &definitions[to]);
        let moved = |(place, name): (usize, &String)| own.names[place] != *name && own.names.contains(name);
        if own.names.len() != theirs.names.len() || theirs.names.iter().enumerate().any(moved) {
            let (own, theirs) = (own.names.join(", "), theirs.names.join(", "));
            return Err(mistake(format!(
                "`{name}` gives the columns ({own}), and its fallback `{other}` gives ({theirs})"
            ))
            .remedy("select as many columns in both, in the same order"));
        }
        let picks = own.arguments.passed_to(&theirs.arguments);
        let picks = picks
            .ok_or_else(|| mistake(format!("the fallback `{other}` takes more arguments than `{name}`")))?;
        definitions[id].fallback = Some(Fallback { lookup: to, picks });
    }
    Ok(())
}

/// Refuses a `cache_file` that would replace another of the job's files.
pub fn check_cache_files<'j>(job: &'j Job, read: impl Iterator<Item = &'j Path>) -> Result<()> {
    let outputs =
        job.destinations().map(|(_, spec)| &spec.path).chain(job.errors.iter().map(|errors| &errors.path));
    let named = [&job.script, &job.database, &job.source.path, &job.source.database].into_iter();
    let joined = job.source.join.iter().map(|join| &join.path);
    let others = named
        .chain(joined)
        .chain(outputs)
        .flatten()
        .map(|path| &**path)
        .chain(read)
        .chain([&*job.document.path]);
    let resolved = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let others: Vec<_> = others.map(resolved).collect();
    for (name, spec) in &job.lookups {
        let Some(file) = &spec.cache_file else { continue };
        let is_rival = |other: &LookupSpec| other.cache_file == spec.cache_file && other.sql != spec.sql;
        if others.contains(&resolved(file)) || job.lookups.values().any(is_rival) {
            return Err(job
                .mistake(
                    &["lookups", name, "cache_file"],
                    format!("the job has another use for {}", file.display()),
                )
                .remedy("give the cache a file of its own: it is overwritten"));
        }
    }
    Ok(())
}
