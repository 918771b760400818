//! Lookups as joins or subqueries. Either gives one row at most, and the one that a call would.

use super::Deriver;
use super::creation::{self, Creation};
use super::flow::has_failed;
use super::term::{Form, TRUE, Term, Whole, all, any, as_parameter, call, list, not, operand, text, when};
use crate::compile::Ty;
use crate::compile::ir::{Expr, Op, Phase};
use crate::data::Kinds;
use crate::job::{OnMany, OnMiss};
use crate::lookup::{Definition, Relation, Shape, Statement};
use crate::plan::Plan;
use crate::sqlite::{Connection, mentions, quote, rewrite, tokens};
use crate::staged::functions::exact_name;
use crate::staged::site::Site;
use crate::staged::statements;

/// How one lookup's own statement can be answered.
#[derive(Clone, Default)]
pub struct Route {
    /// The statement, if it gives the same answer as a subquery.
    pub subquery: Option<String>,
    join: Option<Join>,
    /// Whether its database is the one that the staged SQL runs on.
    is_here: bool,
    pub creation: Creation,
}

/// A lookup by a unique key of one table.
#[derive(Clone)]
struct Join {
    table: String,
    /// Each column, and what it must equal.
    keys: Vec<(String, String)>,
    columns: Vec<String>,
}

impl Join {
    /// Whether the arguments are compared as they come.
    fn is_direct(&self) -> bool {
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
    let route = |(id, spec): (usize, &crate::job::LookupSpec)| {
        let statement = &plan.catalog.definition(id).statement.to;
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
fn over(sql: &str, width: usize, select: impl FnOnce(&[String]) -> String) -> String {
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
    let name =
        tokens(&shape.from).map(|(_, token)| token).find(|token| crate::sqlite::unquote(token) == *table)?;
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

impl Deriver<'_> {
    /// Whether a piece can call the lookup as a script does, while the statement runs.
    pub(super) fn can_call(&self, id: usize) -> bool {
        self.plan.catalog.chain(id).all(|(id, lookup)| {
            let route = &self.routes[id];
            route.creation == Creation::None
                && !(route.is_here && self.holds_writer && lookup.statement.to.database.is_written())
        })
    }

    pub(super) fn lookup(&mut self, id: usize, every_row: bool, args: &[Expr], expr: &Expr) -> Option<Term> {
        let (catalog, signature) = (&self.plan.catalog, &self.program.inputs.lookups[id]);
        let Definition { on_miss, fallback, create, .. } = catalog.definition(id);
        let is_embedded = |(id, _): (usize, _)| {
            let Route { subquery, join, creation, .. } = &self.routes[id];
            (subquery.is_some() || join.is_some() && !every_row) && *creation != Creation::Entangled
        };
        let is_plain = *on_miss == OnMiss::Null && fallback.is_none() && create.is_none();
        if args.len() != signature.arity {
            return self.give_up();
        } else if !catalog.chain(id).all(is_embedded) || every_row && !is_plain {
            return self.piece(expr);
        }
        let args = self.operands(args)?;
        if every_row {
            return Some(self.every_row(id, args));
        }
        let (found, fields) = self.first_row(id, args)?;
        let exists = match on_miss {
            OnMiss::Null => found,
            OnMiss::Skip | OnMiss::Reject => {
                let end =
                    |this: &mut Self| if *on_miss == OnMiss::Skip { this.skip() } else { this.give_up() };
                self.branch(found, |_| Some(Term::null()), end)?;
                TRUE.into()
            }
        };
        Some(match <[Term; 1]>::try_from(fields) {
            Ok([only]) => only,
            Err(fields) => Term::fields(
                &exists,
                Whole::Row,
                catalog.definition(id).names.iter().cloned().zip(fields).collect(),
            ),
        })
    }

    /// Whether there is a row, and its columns: from the lookup's own statement, or else its fallback.
    fn first_row(&mut self, id: usize, mut args: Vec<Term>) -> Option<(String, Vec<Term>)> {
        let (lookup, route) = (self.plan.catalog.definition(id), self.routes[id].clone());
        // A failure equals no key, so a plain join needs to look for it only after a miss.
        let is_lazy = route.join.as_ref().is_some_and(Join::is_direct)
            && lookup.statement.picks.len() == args.len()
            && (lookup.fallback.is_none() && lookup.create.is_none());
        if !is_lazy {
            args = args.into_iter().map(|arg| self.checked(arg, "key")).collect();
        }
        let keys: Vec<Term> = lookup
            .statement
            .picks
            .iter()
            .map(|pick| self.in_sql_form(args[*pick].clone(), is_lazy))
            .collect();
        if route.creation == Creation::Together {
            self.insert_missing(id, &args, &keys);
        }
        let (found, fields) = match &route.join {
            Some(join) => self.joined(id, join, &keys),
            None => self.queried(id, &keys),
        };
        for key in keys.iter().filter(|key| key.form == Form::Call) {
            self.flag(&all([not(&found), has_failed(&key.sql)]));
        }
        let (mut found, mut fields) = (found, fields);
        if let Some(fallback) = &lookup.fallback {
            let passed = fallback.picks.iter().map(|pick| args[*pick].clone()).collect();
            self.path.push(not(&found));
            let other = self.first_row(fallback.to, passed);
            self.path.pop();
            let (other_found, others) = other?;
            fields = fields.into_iter().zip(others).map(|(own, other)| own.or_else(&found, other)).collect();
            found = self.short(any([found, other_found]), "found");
        }
        if lookup.create.is_some() {
            // No row can be made for a null key, unless the SQL turns it into another.
            let known = keys.iter().filter(|_| route.join.as_ref().is_some_and(Join::is_direct));
            self.flag(&all([not(&found)].into_iter().chain(known.map(Term::exists))));
        }
        Some((found, fields))
    }

    /// An argument as it would be bound. With `is_lazy`, it may still be a failure.
    pub(super) fn in_sql_form(&mut self, arg: Term, is_lazy: bool) -> Term {
        let arg = self.argument(arg);
        let is_native = matches!(arg.form, Form::Stored | Form::Test)
            || arg.kinds.within(Kinds::SQL.without(Kinds::FLOAT));
        let kinds = Kinds::SQL.without(Kinds::NULL) | (arg.kinds & Kinds::NULL);
        let arg = if is_native { arg } else { Term::new(call("rhai_sql", [arg.exact()]), Form::Call, kinds) };
        if is_lazy { arg } else { self.checked(arg, "key") }
    }

    /// A statement of the lookup's, with these arguments and the job's parameters in its placeholders.
    /// `neutral` keeps a column's affinity and collation out of it.
    pub(super) fn filled(
        &self,
        sql: &str,
        written: &str,
        args: &[Term],
        neutral: fn(&str) -> String,
    ) -> String {
        let args = args.iter().map(|arg| {
            let sql = self.steps.qualified(&arg.sql);
            if sql.ends_with(')') { operand(&sql) } else { neutral(&sql) }
        });
        let params =
            tokens(written).filter(|(_, token)| token.starts_with('$')).map(|(_, token)| token.to_owned());
        let values: Vec<String> = args.chain(params).collect();
        let filled =
            rewrite(sql, |token, _| values.get(token.strip_prefix('?')?.parse::<usize>().ok()? - 1).cloned());
        filled.trim_end().into()
    }

    pub(super) fn own_query(&self, id: usize, keys: &[Term]) -> String {
        let sql =
            self.routes[id].subquery.as_ref().unwrap_or(&self.plan.catalog.definition(id).statement.to.sql);
        self.filled(&statements(sql).concat(), &self.plan.job.lookups[id].sql, keys, as_parameter)
    }

    fn joined(&mut self, id: usize, join: &Join, keys: &[Term]) -> (String, Vec<Term>) {
        let signature = &self.program.inputs.lookups[id];
        // A plus drops the affinity, and the collation is that of the column on the left.
        let plus = |sql: &str| format!("+{}", operand(sql));
        let fill = |(column, value): &(String, String)| {
            (column.clone(), self.filled(value, &self.plan.job.lookups[id].sql, keys, plus))
        };
        let conditions: Vec<_> = join.keys.iter().map(fill).collect();
        let names = signature.columns.iter().map(|column| column.name.clone());
        let found = ("found".into(), format!("{} IS NOT NULL", join.keys[0].0));
        let columns: Vec<_> = [found].into_iter().chain(names.zip(join.columns.clone())).collect();
        let mut names = self.steps.join(&join.table, &signature.name, &conditions, &columns);
        let fields = names
            .drain(1..)
            .zip(&signature.columns)
            .map(|(name, column)| Term::typed(name, Form::Stored, &Ty::column(column)));
        let fields = fields.collect();
        (names.remove(0), fields)
    }

    fn queried(&mut self, id: usize, keys: &[Term]) -> (String, Vec<Term>) {
        let (signature, lookup) = (&self.program.inputs.lookups[id], self.plan.catalog.definition(id));
        let (name, sql, reached) = (&signature.name, self.own_query(id, keys), self.reached(TRUE));
        let (found, fields) = if let [only] = &signature.columns[..] {
            let value = self.steps.bind(name, &when(&reached, &format!("({sql})")));
            let found = format!(
                "CASE WHEN {value} IS NULL THEN {} ELSE 1 END",
                when(&reached, &format!("EXISTS ({sql})"))
            );
            (
                self.steps.bind(&format!("{name}_found"), &found),
                vec![Term::typed(value, Form::Stored, &Ty::column(only))],
            )
        } else {
            let row = over(&sql, signature.columns.len(), |names| call("rhai_array", names));
            let row = self
                .checked(Term::new(when(&reached, &format!("({row})")), Form::Call, Kinds::ANY), name)
                .sql;
            let found = format!("{row} IS NOT NULL");
            let mut field = |(position, column): (usize, &crate::data::Column)| {
                let item = when(&found, &call(&exact_name("[]"), [&row, &position.to_string()]));
                Term::typed(
                    self.steps.bind(&format!("{name}_{}", column.name), &item),
                    Form::Stored,
                    &Ty::column(column),
                )
            };
            let fields = signature.columns.iter().enumerate().map(&mut field).collect();
            (found, fields)
        };
        // Keys that differ only to GROUP BY, as in case, have been created twice.
        if lookup.on_many == OnMany::Reject || self.routes[id].creation == Creation::Together {
            let several = when(&reached, &format!("EXISTS (SELECT 1 FROM ({sql}) LIMIT 1 OFFSET 1)"));
            let several = self.steps.bind(&format!("{name}_several"), &several);
            self.flag(&several);
        }
        (found, fields)
    }

    fn every_row(&mut self, id: usize, args: Vec<Term>) -> Term {
        let (signature, lookup) = (&self.program.inputs.lookups[id], self.plan.catalog.definition(id));
        let args: Vec<Term> = args.into_iter().map(|arg| self.checked(arg, "key")).collect();
        let keys: Vec<Term> =
            lookup.statement.picks.iter().map(|pick| self.in_sql_form(args[*pick].clone(), false)).collect();
        let rows = over(&self.own_query(id, &keys), lookup.names.len(), |columns| {
            let entries =
                lookup.names.iter().zip(columns).flat_map(|(name, column)| [text(name), column.clone()]);
            call(
                "rhai_collect",
                [if let [only] = columns { only.clone() } else { call("rhai_row", entries) }],
            )
        });
        self.checked(
            Term::new(when(&self.reached(TRUE), &format!("({rows})")), Form::Call, Kinds::ARRAY),
            &signature.name,
        )
    }
}
