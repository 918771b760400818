//! Control flow: branches become CASE, `skip()` becomes WHERE, and an error becomes a flag.
//!
//! Where a function here gives `None`, no unflagged row gets past that point.

use super::term::{FALSE, Form, TRUE, Term, all, any, call, not, operand};
use super::{Deriver, Slot, Slots};
use crate::compile::ir::{Expr, Label, Node, Op, Var};
use crate::data::Kinds;

/// An expression that is longer than this, and may be repeated, gets a column.
const SHORT: usize = 60;
/// The same for lists of conditions.
const MOST_CONDITIONS: usize = 8;
const MOST_FLAGS: usize = 40;

/// A way out of a function or, with no label, out of the row.
pub struct Exit {
    label: Option<Label>,
    taken: String,
    slots: Slots,
    value: Term,
}

/// The end of a path: what the variables hold there, and its value.
type Outcome = Option<(Slots, Term)>;

pub fn has_failed(sql: &str) -> String {
    call("rhai_failed", [sql])
}

impl Deriver<'_> {
    /// The row body, which is no function that could be run whole.
    pub(super) fn body(&mut self, body: &Expr) -> Option<Term> {
        match &body.node {
            Node::Scope(label, body) => self.scope(*label, body),
            _ => self.value(body),
        }
    }

    /// The value of `expr`, which may be unchecked.
    pub(super) fn expr(&mut self, expr: &Expr) -> Option<Term> {
        match &expr.node {
            Node::Const(value) => Some(self.constant(value)),
            Node::Var(var) => self.read(*var),
            Node::Let(var, value) | Node::Set(var, value) => {
                let value = self.expr(value)?;
                self.assign(*var, value)
            }
            Node::Op(op, args) => self.op(op, args, expr),
            Node::Mutate(var, op, args) => self.mutate(*var, op, args, expr),
            Node::Block(statements) => {
                let Some((last, earlier)) = statements.split_last() else { return Some(Term::null()) };
                earlier.iter().try_for_each(|statement| self.value(statement).map(drop))?;
                self.expr(last)
            }
            Node::If(arms, otherwise) => {
                self.optional_field(arms, otherwise).or_else(|| self.arms(arms, otherwise))
            }
            Node::And(parts) => self.connective(parts, false),
            Node::Or(parts) => self.connective(parts, true),
            Node::Coalesce(parts) => self.coalesce(parts),
            Node::Scope(label, body) if is_left_from_loop(*label, body) => self.piece(expr),
            Node::Scope(label, body) => self.scope(*label, body),
            Node::Leave(label, value) => {
                let value = self.value(value)?;
                self.exit(Some(*label), value)
            }
            // A row that would reach the handler has been flagged.
            Node::Try { body, .. } => self.expr(body),
            Node::Loop(..) | Node::For { .. } | Node::Call(..) => self.piece(expr),
            Node::Continue(_) | Node::Closure(..) | Node::Invoke(..) => self.give_up(),
        }
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Option<Term> {
        let term = self.expr(expr)?;
        Some(self.checked(term, "value"))
    }

    /// Flags the rows for which `term` has failed. It then has a column, called `name` if that is free.
    pub(super) fn checked(&mut self, term: Term, name: &str) -> Term {
        if !matches!(term.form, Form::Call | Form::Arithmetic) {
            return term;
        }
        let sql = self.steps.bind(name, &term.sql);
        self.flag(&if term.form == Form::Call {
            has_failed(&sql)
        } else {
            format!("typeof({sql}) <> 'integer'")
        });
        Term { sql, form: Form::Exact, ..term }
    }

    pub(super) fn short(&mut self, sql: String, name: &str) -> String {
        if sql.len() > SHORT { self.steps.bind(name, &sql) } else { sql }
    }

    fn name(&self, slot: Slot) -> String {
        match slot {
            Slot::Var(var) => self.program.script.symbols.variables[var].clone().unwrap_or("value".into()),
            Slot::Dst(column) => self.program.outputs[0].columns[column].name.clone(),
        }
    }

    pub(super) fn read(&mut self, var: Var) -> Option<Term> {
        let slot = Slot::Var(var.0);
        let Some(term) = self.slots.get(&slot).cloned() else { return self.give_up() };
        let sql = match (&term.form, &self.program.script.symbols.variables[var.0]) {
            (Form::Fields(..), _) => return Some(term),
            (_, Some(name)) => self.steps.bind(name, &term.sql),
            (_, None) => self.short(term.sql, "value"),
        };
        Some(Term { sql, ..term })
    }

    pub(super) fn assign(&mut self, var: Var, value: Term) -> Option<Term> {
        self.store(Slot::Var(var.0), value)
    }

    pub(super) fn store(&mut self, slot: Slot, value: Term) -> Option<Term> {
        let value = self.checked(value, &self.name(slot));
        self.slots.insert(slot, value);
        Some(Term::null())
    }

    /// Whether a row is here, and `test` holds for it.
    pub(super) fn reached(&self, test: &str) -> String {
        let stayed = self.exits.iter().map(|exit| not(&exit.taken));
        all(stayed.chain(self.path.iter().cloned()).chain([test.into()]))
    }

    /// Hands the rows that are here, and for which `test` holds, to the script.
    pub(super) fn flag(&mut self, test: &str) {
        let flag = self.reached(test);
        if flag != FALSE && !self.flags.contains(&flag) {
            self.flags.push(flag);
        }
        if self.flags.len() > MOST_FLAGS {
            self.flagged();
        }
    }

    /// Whether a row has been flagged so far.
    pub(super) fn flagged(&mut self) -> String {
        let flagged = any(&self.flags);
        let flagged = self.short(flagged, "flagged");
        self.flags = Vec::from_iter((flagged != FALSE).then(|| flagged.clone()));
        flagged
    }

    pub(super) fn give_up(&mut self) -> Option<Term> {
        self.flag(TRUE);
        None
    }

    /// Ends the rows that are here. What they have emitted is still written.
    pub(super) fn skip(&mut self) -> Option<Term> {
        if !self.writes.is_empty() {
            return self.exit(None, Term::null());
        }
        let flagged = self.flagged();
        self.steps.keep(any([not(&self.reached(TRUE)), flagged]));
        None
    }

    fn exit(&mut self, label: Option<Label>, value: Term) -> Option<Term> {
        let taken = self.short(self.reached(TRUE), if label.is_some() { "returned" } else { "skipped" });
        self.exits.push(Exit { label, taken, slots: self.slots.clone(), value });
        None
    }

    fn scope(&mut self, label: Label, body: &Expr) -> Option<Term> {
        let mut outcome = self.value(body).map(|value| (self.slots.clone(), value));
        let own: Vec<Exit> = self.exits.extract_if(.., |exit| exit.label == Some(label)).collect();
        for Exit { taken, slots, value, .. } in own.into_iter().rev() {
            outcome = self.merge(&taken, Some((slots, value)), outcome);
        }
        self.resume(outcome)
    }

    fn resume(&mut self, outcome: Outcome) -> Option<Term> {
        let value;
        (self.slots, value) = outcome?;
        Some(value)
    }

    fn merge(&mut self, test: &str, then: Outcome, otherwise: Outcome) -> Outcome {
        let ((ours, value), (mut theirs, other)) = match (then, otherwise) {
            (Some(then), Some(otherwise)) => (then, otherwise),
            (only, None) | (None, only) => return only,
        };
        let mut slots = Slots::new();
        for (slot, ours) in ours {
            let Some(theirs) = theirs.remove(&slot) else { continue };
            let mut merged = ours.or_else(test, theirs);
            // Both sides can hold the old expression, so it would double with each branch.
            if merged.sql.len() > 5 * SHORT {
                merged.sql = self.steps.bind(&self.name(slot), &merged.sql);
            }
            slots.insert(slot, merged);
        }
        Some((slots, value.or_else(test, other)))
    }

    /// Follows `then` for the rows where `test` holds, and `otherwise` for the rest.
    pub(super) fn branch(
        &mut self,
        test: String,
        then: impl FnOnce(&mut Self) -> Option<Term>,
        otherwise: impl FnOnce(&mut Self) -> Option<Term>,
    ) -> Option<Term> {
        match &*test {
            TRUE => then(self),
            FALSE => otherwise(self),
            _ => {
                let test = self.short(test, "test");
                let (then, otherwise) = (self.follow(test.clone(), then), self.follow(not(&test), otherwise));
                let outcome = self.merge(&test, then, otherwise);
                self.resume(outcome)
            }
        }
    }

    fn follow(&mut self, test: String, work: impl FnOnce(&mut Self) -> Option<Term>) -> Outcome {
        let (path, slots) = (self.path.clone(), self.slots.clone());
        if path.len() >= MOST_CONDITIONS {
            self.path = vec![self.steps.bind("reached", &all(&path))];
        }
        self.path.push(test);
        let value = work(self).map(|value| self.checked(value, "value"));
        self.path = path;
        Some(std::mem::replace(&mut self.slots, slots)).zip(value)
    }

    /// A condition, as 1 or 0.
    fn test(&mut self, expr: &Expr) -> Option<String> {
        let term = self.value(expr)?;
        Some(truth(&term))
    }

    fn arms(&mut self, arms: &[(Expr, Expr)], otherwise: &Expr) -> Option<Term> {
        let Some(((test, then), rest)) = arms.split_first() else { return self.expr(otherwise) };
        let test = self.test(test)?;
        self.branch(test, |this| this.expr(then), |this| this.arms(rest, otherwise))
    }

    /// `&&` stops at the first part that is false, and `||` at the first that is true.
    fn connective(&mut self, parts: &[Expr], stops_at: bool) -> Option<Term> {
        let literal = |flag: bool| Some(Term::test(if flag { TRUE } else { FALSE }));
        let Some((first, rest)) = parts.split_first() else { return literal(!stops_at) };
        let test = self.test(first)?;
        match stops_at {
            _ if rest.is_empty() => Some(Term::test(test)),
            true => self.branch(test, |_| literal(true), |this| this.connective(rest, stops_at)),
            false => self.branch(test, |this| this.connective(rest, stops_at), |_| literal(false)),
        }
    }

    fn coalesce(&mut self, parts: &[Expr]) -> Option<Term> {
        let [first, rest @ ..] = parts else { return Some(Term::null()) };
        let mut first = self.value(first)?;
        if rest.is_empty() {
            return Some(first);
        }
        first.sql = self.short(first.sql, "value");
        self.branch(
            first.exists(),
            |_| Some(first.only(Kinds::ANY.without(Kinds::NULL))),
            |this| this.coalesce(rest),
        )
    }

    /// `row?.name` is the field itself, which is null where the row is.
    fn optional_field(&self, arms: &[(Expr, Expr)], otherwise: &Expr) -> Option<Term> {
        let ([(test, then)], Node::Op(Op::Function(function), args)) = (arms, &otherwise.node) else {
            return None;
        };
        let (Node::Op(Op::Is(crate::data::Kind::Null), tested), [row, key]) = (&test.node, &args[..]) else {
            return None;
        };
        let (Node::Var(tested), Node::Var(var)) = (&tested[0].node, &row.node) else { return None };
        let is_optional = function.name == "[]" && tested == var && then.constant()? == Default::default();
        super::ops::field(self.slots.get(&Slot::Var(var.0)).filter(|_| is_optional)?, &key.constant()?)
    }
}

/// A bool as 1 or 0.
pub fn truth(term: &Term) -> String {
    match (&term.form, term.sql.strip_prefix("rhai_bool(")) {
        (Form::Test, _) => term.sql.clone(),
        (_, Some(test)) if operand(&term.sql) == term.sql => test[..test.len() - 1].into(),
        _ => call("rhai_is_true", [term.exact()]),
    }
}

/// Whether a loop returns from this function. The function as a whole then becomes the piece.
fn is_left_from_loop(label: Label, body: &Expr) -> bool {
    let (mut found, mut emits) = (false, false);
    body.visit(&mut |expr| {
        emits |= matches!(expr.op(), Some(Op::Emit | Op::EmitTo(_)));
        if matches!(expr.node, Node::Loop(..) | Node::For { .. }) {
            expr.visit(&mut |inner| found |= matches!(inner.node, Node::Leave(target, _) if target == label));
        }
    });
    found && !emits
}
