//! Finds a text method whose result is thrown away, in the belief that it changes its text.

use crate::compile::Types;
use crate::compile::ir::{Access, Expr, Node, Op, Span};
use crate::data::{Kind, Kinds};

/// Methods that change their text in stock Rhai, and return the result here.
pub(crate) const RETURN_THEIR_TEXT: [&str; 11] = [
    "append",
    "clear",
    "crop",
    "make_lower",
    "make_upper",
    "pad",
    "remove",
    "replace",
    "set",
    "trim",
    "truncate",
];

/// What becomes of the value of an expression.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Used,
    /// Unused, but it may be there for another caller of the function, or to see whether it fails.
    Spare,
    Unused,
}

/// The first such call in the body of a phase or a function, with the method's name.
pub(super) fn find(body: &Expr, is_used: bool, types: &Types) -> Option<(Span, &'static str)> {
    let body = if let Node::Scope(_, inner) = &body.node { inner } else { body };
    search(body, if is_used { Fate::Used } else { Fate::Unused }, types)
}

fn search(expr: &Expr, fate: Fate, types: &Types) -> Option<(Span, &'static str)> {
    let used = |expr| search(expr, Fate::Used, types);
    let spare = if fate == Fate::Used { fate } else { Fate::Spare };
    let is_text = |kinds: Kinds| kinds.overlaps(Kinds::TEXT) && !kinds.overlaps(Kinds::ARRAY | Kinds::MAP);
    let (function, gives_text) = match &expr.node {
        Node::Block(statements) => {
            let (last, before) = statements.split_last()?;
            let in_statement = |statement: &Expr| match (&statement.node, &last.node) {
                // A method on an item keeps its result in a variable while the item is stored back.
                (Node::Let(var, value), Node::Var(result))
                    if var == result && matches!(value.node, Node::Mutate(..)) =>
                {
                    search(value, fate, types)
                }
                _ => search(statement, if fate == Fate::Spare { fate } else { Fate::Unused }, types),
            };
            return before.iter().find_map(in_statement).or_else(|| search(last, fate, types));
        }
        // On a map a closure gets keys, which are text, where it may be meant for an array's items.
        Node::If(_, otherwise) if matches!(expr.tested_kind(), Some((Kind::Map, _))) => {
            return search(otherwise, fate, types);
        }
        Node::If(arms, otherwise) => {
            return arms
                .iter()
                .find_map(|(test, then)| used(test).or_else(|| search(then, fate, types)))
                .or_else(|| search(otherwise, fate, types));
        }
        Node::Scope(_, body) => return search(body, spare, types),
        Node::Try { body, handler } => {
            return search(body, spare, types).or_else(|| search(handler, fate, types));
        }
        Node::Loop(_, body) => return search(body, Fate::Unused, types),
        Node::For { items, body, .. } => return used(items).or_else(|| search(body, Fate::Unused, types)),
        Node::Op(Op::Discard(_), args) => return search(&args[0], Fate::Unused, types),
        Node::Op(Op::Function(function), _) => (
            Some(function),
            expr.ty.not_null().kinds.without(Kinds::CHAR) == Kinds::TEXT && function.name != "[]",
        ),
        Node::Mutate(var, Op::Function(function), _) => {
            (Some(function), is_text(types.variables[var.0].kinds))
        }
        Node::Op(Op::State(position, Access::Call(function, operands)), args) => {
            (Some(function), args.len() == *operands && is_text(types.state[*position].kinds))
        }
        _ => (None, false),
    };
    let is_wasted = |name: &&str| match fate {
        Fate::Used => false,
        Fate::Spare => RETURN_THEIR_TEXT.contains(name),
        Fate::Unused => true,
    };
    let wasted = function.filter(|_| gives_text).map(|function| function.name).filter(is_wasted);
    wasted.map(|name| (expr.span, name)).or_else(|| expr.children().into_iter().find_map(used))
}
