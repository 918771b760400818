//! Calls of lookups, each by the route that its statement allows.

use super::Deriver;
use super::creation::Creation;
use super::flow::has_failed;
use super::route::{Join, Route, over};
use super::term::{Form, TRUE, Term, Whole, all, any, as_parameter, call, not, operand, text, when};
use crate::compile::Ty;
use crate::compile::ir::Expr;
use crate::data::Kinds;
use crate::job::{OnMany, OnMiss};
use crate::lookup::Definition;
use crate::sqlite::{rewrite, tokens};
use crate::staged::functions::exact_name;
use crate::staged::statements;

impl Deriver<'_> {
    /// Whether a piece can call the lookup as a script does, while the statement runs.
    pub(super) fn can_call(&self, id: usize) -> bool {
        self.plan.catalog.chain(id).all(|(id, lookup)| {
            let route = &self.routes[id];
            route.creation == Creation::None
                && !(route.is_here && self.holds_writer && lookup.statement.database.is_written())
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
            && lookup.picks.len() == args.len()
            && (lookup.fallback.is_none() && lookup.create.is_none());
        if !is_lazy {
            args = args.into_iter().map(|arg| self.checked(arg, "key")).collect();
        }
        let keys: Vec<Term> =
            lookup.picks.iter().map(|pick| self.in_sql_form(args[*pick].clone(), is_lazy)).collect();
        if route.creation == Creation::Together {
            self.insert_missing(id, &args, &keys);
        }
        let (mut found, mut fields) = match &route.join {
            Some(join) => self.joined(id, join, &keys),
            None => self.queried(id, &keys),
        };
        for key in keys.iter().filter(|key| key.form == Form::Call) {
            self.flag(&all([not(&found), has_failed(&key.sql)]));
        }
        if let Some(fallback) = &lookup.fallback {
            let passed = fallback.picks.iter().map(|pick| args[*pick].clone()).collect();
            self.path.push(not(&found));
            let other = self.first_row(fallback.lookup, passed);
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
            self.routes[id].subquery.as_ref().unwrap_or(&self.plan.catalog.definition(id).statement.sql);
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
            lookup.picks.iter().map(|pick| self.in_sql_form(args[*pick].clone(), false)).collect();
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
