//! Loops. Each pass starts with `Op::Step`, so that no loop runs for ever.

use rhai::FlowControl;

use super::{Binding, Lowerer};
use crate::Result;
use crate::compile::ir::{Expr, Label, Node, Op, Span, Var};
use crate::data::{Kinds, Owned};

const ZERO_STEP: &str = "the step of a range cannot be 0";

/// `start..end` or `start..=end`. A range is syntax here, and never a value.
pub(super) struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
}

impl<'s> Lowerer<'s> {
    pub(super) fn range(&mut self, expr: &'s rhai::Expr) -> Result<Option<Range>> {
        let rhai::Expr::FnCall(call, _) = expr else { return Ok(None) };
        let (".." | "..=", [start, end]) = (call.name.as_str(), call.args.as_slice()) else {
            return Ok(None);
        };
        let span = self.span(expr.position());
        let mut bound = |bound, open| match bound {
            &rhai::Expr::Unit(_) => Ok(span.int(open)),
            _ => self.expr(bound),
        };
        Ok(Some(Range { start: bound(start, 0)?, end: bound(end, i64::MAX)?, inclusive: call.name == "..=" }))
    }

    pub(super) fn while_loop(&mut self, flow: &'s FlowControl, span: Span) -> Result<Expr> {
        self.looping(|this, label| {
            let test = match flow.expr {
                rhai::Expr::Unit(_) => span.constant(Owned::Bool(true)),
                _ => this.condition(&flow.expr)?,
            };
            Ok(repeat(
                label,
                [leave_unless(label, test), this.step(span), this.block(&flow.body, false)?],
                span,
            ))
        })
    }

    /// As in Rhai, `continue` starts the next pass without testing the condition.
    pub(super) fn do_loop(&mut self, flow: &'s FlowControl, until: bool, span: Span) -> Result<Expr> {
        self.looping(|this, label| {
            let body = this.block(&flow.body, false)?;
            let test = this.condition(&flow.expr)?;
            Ok(repeat(
                label,
                [
                    this.step(span),
                    body,
                    leave_unless(label, if until { span.call("!", [test]) } else { test }),
                ],
                span,
            ))
        })
    }

    pub(super) fn for_loop(
        &mut self,
        item: &'s str,
        counter: Option<&'s str>,
        flow: &'s FlowControl,
        span: Span,
    ) -> Result<Expr> {
        let mut prelude = Vec::new();
        let numbers = self.numbers(&flow.expr, &mut prelude)?;
        let items = if numbers.is_none() { Some(self.expr(without_chars(&flow.expr))?) } else { None };
        let passes = counter.map(|_| self.store(span.int(-1), &mut prelude));
        let whole = self.looping(|this, label| {
            let mut body = vec![this.step(span)];
            if let (Some(counter), Some(passes)) = (counter, passes) {
                body.extend([
                    advance(passes, span.int(1)),
                    span.define(this.declare(counter, Binding::Variable), span.var(passes)),
                ]);
            }
            let item = this.declare(item, Binding::Variable);
            body.push(this.block(&flow.body, false)?);
            let body = span.expr(Node::Block(body));
            Ok(match (numbers, items) {
                (Some(Numbers { next, test, step }), _) => repeat(
                    label,
                    [leave_unless(label, test), span.define(item, span.var(next)), advance(next, step), body],
                    span,
                ),
                (None, items) => {
                    let items = span.op(
                        Op::Expect(Kinds::ARRAY | Kinds::TEXT, "what `for` goes through"),
                        Vec::from_iter(items),
                    );
                    span.expr(Node::For { label, item, items: items.into(), body: body.into() })
                }
            })
        })?;
        Ok(span.after(prelude, whole))
    }

    /// The counting that `a..b`, `a..=b`, `range(a, b)` or `range(a, b, step)` asks for.
    fn numbers(&mut self, expr: &'s rhai::Expr, prelude: &mut Vec<Expr>) -> Result<Option<Numbers>> {
        let span = self.span(expr.position());
        let (Range { start, end, inclusive }, step) = match (self.range(expr)?, expr) {
            (Some(range), _) => (range, None),
            (None, rhai::Expr::FnCall(call, _))
                if call.name == "range" && matches!(call.args.len(), 2 | 3) =>
            {
                let (range, rest) = match self.range(&call.args[0])? {
                    Some(range) => (range, 1),
                    None => (
                        Range {
                            start: self.expr(&call.args[0])?,
                            end: self.expr(&call.args[1])?,
                            inclusive: false,
                        },
                        2,
                    ),
                };
                (range, call.args.get(rest).map(|step| self.expr(step)).transpose()?)
            }
            _ => return Ok(None),
        };
        let literal_step = step.as_ref().and_then(Expr::constant);
        if matches!(literal_step, Some(Owned::Int(0) | Owned::Float(0.0))) {
            return Err(self
                .mistake(span, ZERO_STEP)
                .remedy("count up with a positive step, or down with a negative one"));
        }
        let kinds = if step.is_some() { Kinds::NUMBER } else { Kinds::INT };
        let mut bound =
            |value| self.store(span.op(Op::Expect(kinds, "the bound of a range"), [value]), prelude);
        let (next, end) = (bound(start), bound(end));
        let compare = |operator| span.call(operator, [span.var(next), span.var(end)]);
        let rising = compare(if inclusive { "<=" } else { "<" });
        let Some(step) = step.map(bound).map(|step| span.var(step)) else {
            return Ok(Some(Numbers { next, test: rising, step: span.int(1) }));
        };
        if literal_step.is_none() {
            prelude.push(span.branch(
                span.call("==", [step.clone(), span.int(0)]),
                span.throw(ZERO_STEP),
                span.null(),
            ));
        }
        let falling = compare(if inclusive { ">=" } else { ">" });
        Ok(Some(Numbers {
            next,
            test: span.branch(span.call("<", [step.clone(), span.int(0)]), falling, rising),
            step,
        }))
    }

    fn looping(&mut self, lower: impl FnOnce(&mut Self, Label) -> Result<Expr>) -> Result<Expr> {
        self.scoped(|this| {
            let label = this.label();
            this.frame.innermost_loop = Some(label);
            lower(this, label)
        })
    }
}

struct Numbers {
    next: Var,
    /// Whether `next` is still within the range.
    test: Expr,
    step: Expr,
}

/// `text` for `text.chars()`: a loop needs no array of the characters.
fn without_chars(expr: &rhai::Expr) -> &rhai::Expr {
    match expr {
        rhai::Expr::Dot(chain, flags, _) if flags.is_empty() => match &chain.rhs {
            rhai::Expr::MethodCall(call, _) if call.name == "chars" && call.args.is_empty() => &chain.lhs,
            _ => expr,
        },
        _ => expr,
    }
}

fn advance(var: Var, by: Expr) -> Expr {
    let span = by.span;
    span.set(var, span.call("+", [span.var(var), by]))
}

fn repeat(label: Label, body: impl Into<Vec<Expr>>, span: Span) -> Expr {
    span.expr(Node::Loop(label, span.expr(Node::Block(body.into())).into()))
}

fn leave_unless(label: Label, test: Expr) -> Expr {
    let span = test.span;
    match test.node {
        Node::Const(Owned::Bool(true)) => span.null(),
        _ => span.branch(test, span.null(), span.leave(label, span.null())),
    }
}
