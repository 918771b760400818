//! Which form a lookup can take in SQL and still give the row that a call would: a join, or a subquery.

use super::creation::{self, Creation};
use super::term::{as_parameter, call, list};
use crate::compile::ir::{Op, Phase};
use crate::job::LookupSpec;
use crate::lookup::{Relation, Shape, Statement};
use crate::plan::Plan;
use crate::sqlite::{Connection, mentions, quote, rewrite, tokens, unquote};
use crate::staged::site::Site;
use crate::staged::statements;

/// How one lookup's own statement can be answered.
#[derive(Clone, Default)]
pub struct Route {
    /// The statement, if it gives the same answer as a subquery.
    pub subquery: Option<String>,
    pub join: Option<Join>,
    /// Whether its database is the one that the staged SQL runs on.
    pub is_here: bool,
    pub creation: Creation,
}

/// A lookup by a unique key of one table.
#[derive(Clone)]
pub struct Join {
    pub table: String,
    /// Each column, and what it must equal.
    pub keys: Vec<(String, String)>,
    pub columns: Vec<String>,
}

impl Join {
    /// Whether the arguments are compared as they come.
    pub fn is_direct(&self) -> bool {
        self.keys.iter().all(|(_, value)| tokens(value).count() == 1)
    }
}

pub fn routes(plan: &Plan, site: &Site, connection: &Connection, this: &str) -> Vec<Route> {
    let mut calls = vec![0; plan.job.lookups.len()];
    plan.program.script.inlined.visit(&[Phase::Row], &mut |expr| {
        if let Some(Op::Lookup { id, .. }) = expr.op() {
            plan.catalog.chain(*id).for_each(|(reached, _)| calls[reached] += 1);
        }
    });
    let route = |(id, spec): (usize, &LookupSpec)| {
        let statement = &plan.catalog.definition(id).statement;
        let is_here = site.is(&statement.database) || plan.job.database_of(&spec.database).is_none();
        let mut route = Route { is_here, creation: creation::judge(plan, id, &calls), ..Route::default() };
        let is_hidden = ["stage", "found"].iter().any(|own_table| mentions(&spec.sql, own_table));
        if calls[id] > 0 && is_here && statement.footprint.deterministic && !is_hidden {
            let steps = statement.plan(connection, &statement.sql).unwrap_or_default();
            let shape = Shape::of(&statement.sql, statement.arity).ok();
            route.subquery = subquery(statement, shape.as_ref(), &steps, connection, this);
            route.join = shape.and_then(|shape| join(statement, &shape, &steps, connection));
        }
        route
    };
    plan.job.lookups.values().enumerate().map(route).collect()
}

/// The plan decides which of several rows is first, so it must be the same with a column for a parameter.
fn subquery(
    statement: &Statement,
    shape: Option<&Shape>,
    steps: &[String],
    connection: &Connection,
    this: &str,
) -> Option<String> {
    let reading = |steps: &[String]| -> Vec<String> {
        let is_reading =
            |step: &&String| ["SCAN ", "SEARCH ", "USE "].iter().any(|start| step.starts_with(start));
        steps.iter().filter(is_reading).filter(|step| **step != format!("SCAN {this}")).cloned().collect()
    };
    let inner_steps = |sql: &str| {
        let inner =
            rewrite(sql, |token, _| token.starts_with('?').then(|| as_parameter(&format!("{this}.name"))));
        let first_row = if statement.columns.len() == 1 {
            inner
        } else {
            over(&inner, statement.columns.len(), |names| call("printf", names))
        };
        // In WHERE, an aggregate of the arguments alone is refused, and not taken for the outer query's.
        statement.plan(connection, &format!("SELECT 1 FROM sqlite_schema AS {this} WHERE ({first_row})")).ok()
    };
    let sql = statements(&statement.sql).concat();
    let mut inner = reading(&inner_steps(&sql)?);
    inner.retain(|step| step != "SCAN found");
    if inner == reading(steps) {
        return Some(sql);
    }
    // SQLite indexes a table that the lookup scans. The scan's order is then said outright.
    let Shape { items, from, conditions, order_by, limit, .. } = shape.filter(|shape| {
        shape.table.is_some() && !shape.distinct && shape.items.iter().all(|item| item.is_column)
    })?;
    let is_scan = steps.first()?.starts_with("SCAN ")
        && !steps[0].contains(" USING ")
        && steps[1..].iter().all(|step| step.starts_with("USE "));
    let order_by = if order_by.is_empty() { "ORDER BY".into() } else { format!("{order_by},") };
    let limit = limit.map_or(String::new(), |rows| format!(" LIMIT {rows}"));
    let items = list(items.iter().map(|item| &item.sql), ", ");
    let sql = format!("SELECT {items} FROM {from} WHERE {conditions} {order_by} +_rowid_{limit}");
    // Alone, the statement cannot take the outer row's rowid for that of a view.
    (is_scan && connection.prepare(&sql).is_ok() && inner_steps(&sql).is_some()).then_some(sql)
}

/// A query of one value, which `select` makes of the columns of `sql`.
pub fn over(sql: &str, width: usize, select: impl FnOnce(&[String]) -> String) -> String {
    let names: Vec<String> = (1..=width).map(|position| format!("c{position}")).collect();
    format!("WITH {} AS ({sql}) SELECT {} FROM found", call("found", &names), select(&names))
}

fn join(statement: &Statement, shape: &Shape, steps: &[String], connection: &Connection) -> Option<Join> {
    let ([step], Some(table), []) = (steps, &shape.table, &shape.filters[..]) else { return None };
    let (index, terms) = step.strip_prefix("SEARCH ")?.split_once(" USING ")?.1.rsplit_once(" (")?;
    let unique = "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'table' AND (?2 = 'INTEGER PRIMARY KEY' OR EXISTS (
        SELECT 1 FROM pragma_index_list(?1) AS i
        WHERE \"unique\" AND (SELECT count(*) FROM pragma_index_info(i.name)) = ?3
        AND (?2 IN ('INDEX ' || i.name, 'COVERING INDEX ' || i.name) OR ?2 = 'PRIMARY KEY' AND origin = 'pk')))";
    let is_unique =
        connection.prepare(unique).ok()?.exists((table, index, terms.matches("=?").count() as i64)).ok()?;
    let column = |sql: &str| match tokens(sql).map(|(_, token)| token).collect::<Vec<_>>()[..] {
        [name] | [_, ".", name] | [name, "AS", _] | [_, ".", name, "AS", _] => Some(name.to_owned()),
        _ => None,
    };
    let key = |term: &crate::lookup::Term| {
        let argument = format!("?{}", term.arg + 1);
        let value = term.through.as_ref().map_or(argument.clone(), |call| {
            rewrite(call, |token, _| (token == "?1").then(|| argument.clone()))
        });
        (term.relation == Relation::Equal).then_some((column(&term.column)?, value + &*term.collate))
    };
    let columns = match &shape.items[..] {
        [only] if only.sql == "*" => statement.columns.iter().map(|column| quote(&column.name)).collect(),
        items => items.iter().map(|item| column(&item.sql)).collect::<Option<_>>()?,
    };
    let name = tokens(&shape.from).map(|(_, token)| token).find(|token| unquote(token) == *table)?;
    let join =
        Join { table: name.into(), keys: shape.terms.iter().map(key).collect::<Option<_>>()?, columns };
    let names = join
        .columns
        .iter()
        .chain(join.keys.iter().map(|(column, _)| column))
        .map(|column| format!("t.{column}"));
    let is_sound = is_unique && join.columns.len() == statement.columns.len();
    (is_sound && connection.prepare(&format!("SELECT {} FROM {name} AS t", list(names, ", "))).is_ok())
        .then_some(join)
}
