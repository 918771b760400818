//! Lookup calls whose arguments can be worked out from the source row alone, before the script runs.
//! The pump then finds the answers for a whole chunk together.

use std::collections::HashMap;

use super::ir::{Code, Expr, Node, Op, Phase, Span, Var};
use crate::data::Owned;

/// A larger formula would cost more to work out twice than it saves.
const MOST_NODES: usize = 24;

#[derive(Debug)]
pub(crate) struct Foreseen {
    pub lookup: usize,
    pub args: Arguments,
}

#[derive(Debug)]
pub(crate) enum Arguments {
    /// Source columns as they are, by the numbers of their names.
    Columns(Vec<usize>),
    /// What the call at this place is likely to pass. The call itself checks that it does.
    Guessed(Span, Vec<Formula>),
}

#[derive(Debug)]
pub(crate) enum Formula {
    Column(usize),
    Const(Owned),
    /// An op that depends on its operands alone.
    Op(Op, Vec<Formula>),
    /// A condition, and the values for when it holds and when it does not.
    If(Box<[Formula; 3]>),
    Coalesce(Vec<Formula>),
}

/// The lookup and the arguments of a call that can be foreseen.
fn call_of(expr: &Expr) -> Option<(usize, &[Expr])> {
    match &expr.node {
        Node::Op(Op::Lookup { id, all: false, named: true }, args) if !args.is_empty() => Some((*id, args)),
        _ => None,
    }
}

fn columns(args: &[Expr]) -> Option<Vec<usize>> {
    args.iter()
        .map(|arg| if let Node::Op(Op::Source(name), _) = arg.node { Some(name) } else { None })
        .collect()
}

/// The position among `calls` of the one that `expr` makes.
pub(crate) fn position(calls: &[Foreseen], expr: &Expr) -> Option<usize> {
    let (id, args) = call_of(expr)?;
    let columns = columns(args);
    calls.iter().position(|call| {
        call.lookup == id
            && match &call.args {
                Arguments::Columns(names) => columns.as_ref() == Some(names),
                Arguments::Guessed(span, _) => columns.is_none() && *span == expr.span,
            }
    })
}

pub(super) fn foreseen(code: &Code) -> Vec<Foreseen> {
    let (mut values, mut calls) = (Values::new(), Vec::new());
    code.visit(&[Phase::Row], &mut |expr| {
        if let Node::Let(var, value) = &expr.node {
            values.entry(*var).or_insert(Some(value));
        }
        values.extend(expr.changed_variable().map(|var| (var, None)));
    });
    code.visit(&[Phase::Row], &mut |expr| {
        let Some((lookup, args)) = call_of(expr).filter(|_| position(&calls, expr).is_none()) else { return };
        let mut reader = Reader { values: &values, nodes_left: MOST_NODES };
        let args = columns(args)
            .map(Arguments::Columns)
            .or_else(|| Some(Arguments::Guessed(expr.span, reader.all(args)?)));
        calls.extend(args.map(|args| Foreseen { lookup, args }));
    });
    calls
}

/// The value of each variable, unless it ever gets another.
type Values<'e> = HashMap<Var, Option<&'e Expr>>;

struct Reader<'e> {
    values: &'e Values<'e>,
    nodes_left: usize,
}

impl Reader<'_> {
    fn all(&mut self, exprs: &[Expr]) -> Option<Vec<Formula>> {
        exprs.iter().map(|expr| self.formula(expr)).collect()
    }

    fn formula(&mut self, expr: &Expr) -> Option<Formula> {
        self.nodes_left = self.nodes_left.checked_sub(1)?;
        match &expr.node {
            Node::Const(value) => Some(Formula::Const(value.clone())),
            Node::Var(var) => self.formula((*self.values.get(var)?)?),
            Node::Op(Op::Source(name), _) => Some(Formula::Column(*name)),
            Node::Op(
                op @ (Op::Function(_) | Op::Interpolate | Op::Slice { .. } | Op::Is(_) | Op::Expect(..)),
                args,
            ) => Some(Formula::Op(op.clone(), self.all(args)?)),
            Node::Block(statements) => self.formula(statements.last()?),
            Node::Scope(_, body) => self.formula(body),
            Node::Coalesce(choices) => Some(Formula::Coalesce(self.all(choices)?)),
            Node::If(arms, otherwise) => {
                arms.iter().try_rfold(self.formula(otherwise)?, |rest, (test, then)| {
                    Some(Formula::If(Box::new([self.formula(test)?, self.formula(then)?, rest])))
                })
            }
            _ => None,
        }
    }
}
