//! `create`: one INSERT of the missing keys, in the order in which the rows first name them.

use super::Deriver;
use super::term::{Term, all, as_parameter, list, not, operand};
use crate::lookup::{Relation, Shape};
use crate::plan::Plan;
use crate::sqlite::{mentions, tokens, words};
use crate::staged::layout::ROW;
use crate::staged::statements;

/// What the `create`s of a job mean for one lookup.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Creation {
    /// They cannot change its answers.
    #[default]
    None,
    /// Its missing keys are inserted before the rows are selected.
    Together,
    /// A row that it finds stays the answer, and the script runs the rows that miss.
    OnMiss,
    /// Any answer may depend on earlier rows, so the script runs all that call it.
    Entangled,
}

/// `calls` are the places in the row body that can reach each lookup.
pub fn judge(plan: &Plan, id: usize, calls: &[usize]) -> Creation {
    let (job, lookup) = (&plan.job, plan.catalog.definition(id));
    let others = || {
        (0..calls.len())
            .filter(|other| calls[*other] > 0 && *other != id)
            .map(|other| plan.catalog.definition(other))
    };
    let statement = &lookup.statement;
    let mut other_creates =
        others().filter_map(|other| other.create.as_ref()).map(|create| &create.statement.footprint);
    if other_creates.clone().any(|create| !create.writes.is_disjoint(&statement.footprint.reads)) {
        return Creation::Entangled;
    }
    let Some(create) = lookup.create.as_ref().map(|create| &create.statement) else { return Creation::None };
    let is_by_key = |shape: &Shape| {
        shape.table.is_some() && shape.terms.iter().all(|term| term.relation == Relation::Equal)
    };
    let Some(shape) = Shape::of(&statement.sql, statement.arity)
        .ok()
        .filter(|shape| is_by_key(shape) && create.footprint.only_adds)
    else {
        return Creation::Entangled;
    };
    // A rejected row takes its keys back, and a commit must not hold those of later rows.
    let is_all_or_nothing = job.errors.is_none() && job.destination.commit_every.is_none();
    let is_alone = calls[id] == 1
        && lookup.fallback.is_none()
        && others().all(|other| other.statement.footprint.reads.is_disjoint(&create.footprint.writes))
        && other_creates.all(|other| {
            other.writes.is_disjoint(&create.footprint.writes)
                && other.reads.is_disjoint(&create.footprint.writes)
        });
    match is_all_or_nothing && is_alone && shape.limit.is_none() && split(&create.sql).is_some() {
        true => Creation::Together,
        false => Creation::OnMiss,
    }
}

/// `INSERT INTO t(a, b)` and the `x, y` of its `VALUES (x, y)`, if that is all there is.
fn split(insert: &str) -> Option<(&str, &str)> {
    let insert = *statements(insert).first()?;
    let words = words(insert);
    let is_plain = words.starts_with(&["INSERT".into(), "INTO".into()])
        && words.last()? == "VALUES"
        && !mentions(insert, "select");
    let (start, values) = tokens(insert).find(|(_, token)| token.eq_ignore_ascii_case("values"))?;
    let row = insert[start + values.len()..].trim();
    (is_plain && operand(row) == row)
        .then_some((insert[..start].trim_end(), row.strip_prefix('(')?.strip_suffix(')')?))
}

impl Deriver<'_> {
    /// `args` are those of the call, and `keys` those of the lookup's statement.
    pub(super) fn insert_missing(&mut self, id: usize, args: &[Term], keys: &[Term]) {
        let (lookup, spec) = (self.plan.catalog.definition(id), &self.plan.job.lookups[id]);
        let (Some(create), Some(written)) = (&lookup.create, &spec.create) else { return };
        let Some((head, values)) = split(&create.statement.sql) else { return };
        let mut in_column = |term: Term| {
            let term = self.in_sql_form(term, false);
            Term { sql: self.steps.bind("key", &term.sql), ..term }
        };
        let given: Vec<Term> = create.picks.iter().map(|pick| in_column(args[*pick].clone())).collect();
        let keys: Vec<Term> = keys.iter().cloned().map(in_column).collect();
        let flagged = self.flagged();
        let wanted = self.reached(&all([not(&flagged)].into_iter().chain(keys.iter().map(Term::exists))));
        let columns = std::collections::BTreeSet::from_iter(
            given.iter().chain(&keys).map(|term| &*term.sql).filter(|sql| *sql != ROW),
        );
        let (with, last) = self.steps.with_clause(&list(columns.iter().copied().chain([&*wanted]), ", "));
        // With min(), the other columns are those of the first row.
        let groups = list(keys.iter().map(|key| as_parameter(&key.sql)), ", ");
        let first = list(
            [format!("min({ROW}) AS {ROW}")].into_iter().chain(columns.into_iter().map(String::from)),
            ", ",
        );
        self.inserts.push(format!(
            "{with}\n{head}\nSELECT {}\nFROM (SELECT {first} FROM {last} WHERE {wanted} GROUP BY {groups}) AS {}\nWHERE NOT EXISTS ({})\nORDER BY {ROW}",
            self.filled(values, written, &given, as_parameter),
            self.steps.this,
            self.own_query(id, &keys),
        ));
    }
}
