//! Finds a column whose every value is lost to a later `dst = …`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::compile::ir::{Expr, Label, Node, Op, Phase};
use crate::compile::{Script, Shape};
use crate::data::Owned;
use crate::{Error, Result};

/// The row that is sure to replace `dst` before anything reads it, if there is one.
type Replacement<'c> = Option<&'c Expr>;

/// Follows the script backwards.
struct Search<'c> {
    script: &'c Script,
    /// The replacement after each function and loop.
    after: HashMap<Label, Replacement<'c>>,
    /// Whether a `try` may be around this code. Any op can then end it, so nothing is sure to run.
    in_try: bool,
    /// An assignment of each column that is lost, with the row that it is lost to.
    lost: BTreeMap<usize, (&'c Expr, &'c Expr)>,
    /// The columns that have an assignment which may count.
    kept: BTreeSet<usize>,
}

pub(super) fn check(script: &Script) -> Result<()> {
    let code = &script.inlined;
    let mut search =
        Search { script, after: HashMap::new(), in_try: false, lost: BTreeMap::new(), kept: BTreeSet::new() };
    for (_, body) in &code.phases {
        search.before(body, None);
    }
    for function in &code.functions {
        search.before_tried(&function.body, None);
    }
    code.visit(&Phase::ALL, &mut |expr| {
        if let Some(Op::Dst(name)) = expr.op() {
            search.kept.insert(*name);
        }
    });
    let Some((name, (assignment, row))) = search.lost.iter().find(|(name, _)| !search.kept.contains(name))
    else {
        return Ok(());
    };
    let (name, place) = (script.symbols.output_name(*name), script.place(row.span));
    let error =
        Error::mistake(format!("the value of dst.{name} is lost, because {place} replaces the whole row"))
            .remedy("assign the whole row first, and single columns after it")
            .remedy("to put columns in order, list them under [destination]: columns = [\"…\"]");
    Err(script.mistake(assignment.span, error))
}

impl<'c> Search<'c> {
    /// The replacement before `expr`, given the one after it.
    fn before(&mut self, expr: &'c Expr, after: Replacement<'c>) -> Replacement<'c> {
        let after = match &expr.node {
            Node::Op(Op::SetDstRow, row) if !self.in_try => Some(&row[0]),
            Node::Op(Op::SetDst(name), value) => {
                match after.filter(|row| !self.only_places(*name, &value[0], row)) {
                    Some(row) => drop(self.lost.insert(*name, (expr, row))),
                    None => drop(self.kept.insert(*name)),
                }
                after
            }
            Node::Op(Op::Emit | Op::DstRow | Op::DstAssigned | Op::DstHas, _)
            | Node::Call(..)
            | Node::Invoke(..)
            | Node::Continue(_) => None,
            Node::Leave(label, _) => self.after[label],
            Node::Scope(label, _) => {
                self.after.insert(*label, after);
                after
            }
            Node::Loop(label, body) | Node::For { label, body, .. } => {
                self.after.insert(*label, after);
                // What one pass assigns, the next may read.
                let between_passes = after.and(self.before(body, after));
                if after.is_some() && between_passes.is_none() {
                    self.before(body, None);
                }
                let Node::For { items, .. } = &expr.node else { return between_passes };
                return self.before(items, between_passes);
            }
            Node::If(arms, otherwise) => {
                let otherwise = self.before(otherwise, after);
                return arms.iter().rfold(otherwise, |rest, (test, then)| {
                    let then = self.before(then, after);
                    self.before(test, rest.and(then))
                });
            }
            Node::And(parts) | Node::Or(parts) | Node::Coalesce(parts) => {
                return parts.iter().rfold(after, |rest, part| self.before(part, after.and(rest)));
            }
            Node::Try { body, handler } => {
                let after = after.and(self.before(handler, after));
                return after.and(self.before_tried(body, after));
            }
            Node::Closure(_, body) => {
                self.before_tried(body, None);
                return after;
            }
            _ => after,
        };
        expr.children().into_iter().rfold(after, |after, child| self.before(child, after))
    }

    fn before_tried(&mut self, expr: &'c Expr, after: Replacement<'c>) -> Replacement<'c> {
        let outer = std::mem::replace(&mut self.in_try, true);
        let before = self.before(expr, after);
        self.in_try = outer;
        before
    }

    /// Whether an assignment loses nothing to `row`, and so serves to give its column an early place.
    fn only_places(&self, name: usize, value: &Expr, row: &Expr) -> bool {
        let symbols = &self.script.symbols;
        match value.node {
            Node::Const(Owned::Null) => true,
            Node::Op(Op::Source(column), _) => {
                row.ty.shapes == [Shape::Source]
                    && symbols.source_names.get_index_of(symbols.output_name(name)) == Some(column)
            }
            _ => false,
        }
    }
}
