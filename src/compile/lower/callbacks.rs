//! Array methods that take a function, written out as loops.

use super::loops::advance;
use super::{Callable, Lowerer};
use crate::Result;
use crate::compile::ir::{Expr, Node, Op, Span};
use crate::data::{Kind, Owned};

/// Whether `method`, with a function of `arity` parameters and `others` more arguments, becomes a loop.
/// A function can take the item's position as one more parameter.
pub(super) fn becomes_loop(method: &str, arity: usize, others: usize) -> bool {
    match method {
        "map" | "filter" | "some" | "all" | "find" | "find_map" | "index_of" => {
            matches!(arity, 1 | 2) && others == 0
        }
        "reduce" => matches!(arity, 2 | 3) && others <= 1,
        _ => false,
    }
}

impl<'s> Lowerer<'s> {
    pub(super) fn callback_loop(
        &mut self,
        method: &str,
        items: Expr,
        function: &Callable<'s>,
        initial: Option<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let flag = |value| span.constant(Owned::Bool(value));
        let mut prelude = Vec::new();
        let items = span.var(self.store(items, &mut prelude));
        prelude.push(span.branch(
            span.op(Op::Is(Kind::Array), [items.clone()]),
            span.null(),
            span.op(Op::Interpret, []),
        ));
        let first = match method {
            "map" | "filter" => span.op(Op::Array, []),
            "some" | "all" => flag(method == "all"),
            "index_of" => span.int(-1),
            _ => initial.unwrap_or(span.null()),
        };
        let result = self.store(first, &mut prelude);
        let position = self.store(span.int(-1), &mut prelude);
        let (label, item) = (self.label(), self.temporary());

        let args = (method == "reduce").then_some(result).into_iter().chain([item, position]);
        let call = self.invoke(
            function,
            None,
            args.take(function.arity()).map(|var| span.var(var)).collect(),
            span,
        )?;
        let mut body = vec![advance(position, span.int(1))];
        let answer = span.var(self.store(call, &mut body));
        // Rhai takes any answer but `true` as false.
        let holds = span.expr(Node::And(vec![span.op(Op::Is(Kind::Bool), [answer.clone()]), answer.clone()]));
        let push = |value| span.expr(Node::Mutate(result, Op::Push, vec![value]));
        let end_with = |value| span.after([span.set(result, value)], span.leave(label, span.null()));
        body.push(match method {
            "map" => push(answer),
            "filter" => span.branch(holds, push(span.var(item)), span.null()),
            "some" => span.branch(holds, end_with(flag(true)), span.null()),
            "all" => span.branch(holds, span.null(), end_with(flag(false))),
            "find" => span.branch(holds, end_with(span.var(item)), span.null()),
            "index_of" => span.branch(holds, end_with(span.var(position)), span.null()),
            "find_map" => {
                span.branch(span.op(Op::Is(Kind::Null), [answer.clone()]), span.null(), end_with(answer))
            }
            _ => span.set(result, answer),
        });
        let items = span.op(Op::Expect(crate::data::Kinds::ARRAY, "what this method goes through"), [items]);
        prelude.push(span.expr(Node::For {
            label,
            item,
            items: items.into(),
            body: span.expr(Node::Block(body)).into(),
        }));
        Ok(span.after(prelude, span.var(result)))
    }
}
