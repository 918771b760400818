//! `stage` as a view of a source that is in the SQL's own database, which spares copying it.

use super::query::{Query, statements};
use super::stage::{Content, Stage};
use crate::Result;
use crate::job::SourceSpec;
use crate::sqlite::{self, Connection, quote, tokens};

/// Creates the view, if it gives the same rows as a copy would.
pub(super) fn try_create(stage: &Stage, query: &Query) -> Result<bool> {
    let (spec, site) = (&query.plan.job.source, &query.site);
    let Some(from) = from_clause(spec).filter(|_| is_read_as_stored(query) && suits_sql(stage, query)) else {
        return Ok(false);
    };
    let connection = site.handle.lock();
    let select = format!("SELECT * FROM {from}");
    if !site.database.footprint(&connection, &select).is_ok_and(|footprint| footprint.deterministic) {
        return Ok(false);
    }
    // With all its columns and no flattening, the source keeps the plan that orders its rows.
    let view = match stage.names_rowid {
        true if spec.table.is_some() && is_numbered(&connection, &from) => {
            format!("SELECT rowid AS rowid, * FROM {from}")
        }
        true => format!(
            "WITH source AS MATERIALIZED ({select}) SELECT row_number() OVER () AS rowid, * FROM source"
        ),
        false if spec.table.is_some() && is_outermost(&query.sql) => format!("{select} NOT INDEXED"),
        false => select,
    };
    Ok(connection.execute_batch(&format!("CREATE TEMP VIEW stage AS {view}")).is_ok())
}

/// The source in a form that a view can hold.
fn from_clause(spec: &SourceSpec) -> Option<String> {
    if let Some(table) = &spec.table {
        return Some(format!("main.{}", quote(table)));
    }
    let query = spec.query.as_deref()?;
    let has_parameters = tokens(query).any(|(_, token)| token.starts_with('$'));
    (!has_parameters && !sqlite::mentions(query, "stage"))
        .then(|| format!("({}\n)", statements(query).concat()))
}

/// Whether the job takes all of the source's rows, unchanged, from a database that stays as it is.
fn is_read_as_stored(Query { plan, site, .. }: &Query) -> bool {
    let spec = &plan.job.source;
    let is_here = plan.job.database_of(&spec.database).is_some_and(|path| site.is(&plan.databases.get(path)));
    let is_verbatim = spec.types.is_empty() && spec.nulls.is_empty() && spec.join.is_none();
    let is_whole = spec.first_row.is_none() && spec.last_row.is_none() && plan.position.read == 0;
    is_here && !site.database.is_written() && is_verbatim && is_whole
}

/// A view has only the source's own columns and no hidden rowid, and no statement can change or index it.
fn suits_sql(stage: &Stage, Query { plan, sql, .. }: &Query) -> bool {
    let is_in_source = |(name, content): &(String, Content)| match content {
        Content::Plain(position) => plan.program.inputs.columns[*position].name == *name,
        Content::Exact(_) | Content::File => false,
    };
    stage.columns.iter().all(is_in_source)
        && !(stage.names_rowid && (stage.takes_all || stage.rowid != "rowid"))
        && statements(sql).len() == 1
        && !["_rowid_", "oid"].iter().any(|alias| sqlite::mentions(sql, alias))
}

/// Whether a table is read in the order of its rowids, and these count from 1 without a gap.
fn is_numbered(connection: &Connection, table: &str) -> bool {
    let plan = format!("EXPLAIN QUERY PLAN SELECT * FROM {table}");
    let of = |aggregate: &str| format!("(SELECT {aggregate} FROM {table})");
    let has_no_gap = format!("SELECT {} = 1 AND {} = {}", of("min(rowid)"), of("max(rowid)"), of("count(*)"));
    connection
        .query_row(&plan, [], |step| step.get::<_, String>(3))
        .is_ok_and(|scan| !scan.contains(" INDEX "))
        && connection.query_row(&has_no_gap, [], |row| row.get(0)).unwrap_or(false)
}

/// Whether `sql` reads the stage once, from top to bottom, and so has no use for an index on it.
fn is_outermost(sql: &str) -> bool {
    let words: Vec<String> = tokens(sql).map(|(_, token)| token.to_lowercase()).collect();
    let uses = words
        .split(|word| word == "stage")
        .skip(1)
        .filter(|after| after.first().is_none_or(|next| next != "."));
    uses.count() == 1 && sqlite::words(sql).windows(2).any(|pair| pair == ["FROM", "STAGE"])
}
