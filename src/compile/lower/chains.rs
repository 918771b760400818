//! Chains such as `a.b[c]?.d(e)`. As in Rhai, all keys and arguments are evaluated before the receiver.

use rhai::{ASTFlags, FnCallExpr};

use super::Lowerer;
use super::functions::Argument;
use super::loops::Range;
use super::places::{Place, Root};
use super::statements::within;
use crate::Result;
use crate::compile::ir::{Expr, Op, Span};
use crate::data::Kind;

pub(super) struct Link<'s> {
    pub step: Step<'s>,
    /// `?.` or `?[`: a null receiver ends the whole chain with null.
    pub optional: bool,
    pub span: Span,
}

pub(super) enum Step<'s> {
    Key(Expr),
    Slice(Range),
    Method(&'s str, Vec<Argument<'s>>),
}

impl<'s> Lowerer<'s> {
    pub(super) fn chain(&mut self, expr: &'s rhai::Expr) -> Result<Expr> {
        let mut prelude = Vec::new();
        let (root, links) = self.links(expr, &mut prelude)?;
        let value = self.follow_from(root, links)?;
        Ok(value.span.after(prelude, value))
    }

    /// Splits a chain into its root and links. What the links' arguments need goes into `prelude`.
    pub(super) fn links(
        &mut self,
        expr: &'s rhai::Expr,
        prelude: &mut Vec<Expr>,
    ) -> Result<(&'s rhai::Expr, Vec<Link<'s>>)> {
        let (rhai::Expr::Dot(first, ..) | rhai::Expr::Index(first, ..)) = expr else {
            return Ok((expr, Vec::new()));
        };
        let mut links = Vec::new();
        let mut next = Some((expr, &first.rhs));
        while let Some((parent @ (rhai::Expr::Dot(_, flags, _) | rhai::Expr::Index(_, flags, _)), rest)) =
            next.take()
        {
            // After this, a chain on the right is the key, and not the rest of this chain.
            let is_last_index = matches!(parent, rhai::Expr::Index(..)) && flags.contains(ASTFlags::BREAK);
            let part = match rest {
                rhai::Expr::Dot(inner, ..) | rhai::Expr::Index(inner, ..) if !is_last_index => {
                    next = Some((rest, &inner.rhs));
                    &inner.lhs
                }
                _ => rest,
            };
            let span = self.span(part.position());
            let step = match part {
                rhai::Expr::Property(property, _) => Step::Key(span.text(&property.2)),
                rhai::Expr::MethodCall(call, _) => self.method_step(call, &call.args, prelude)?,
                _ => match self.range(part)? {
                    Some(Range { start, end, inclusive }) => Step::Slice(Range {
                        start: self.hoist(start, prelude),
                        end: self.hoist(end, prelude),
                        inclusive,
                    }),
                    None => Step::Key(self.expr(part).map(|key| self.hoist(key, prelude))?),
                },
            };
            links.push(Link { step, optional: flags.contains(ASTFlags::NEGATED), span });
        }
        Ok((&first.lhs, links))
    }

    pub(super) fn method_step(
        &mut self,
        call: &'s FnCallExpr,
        args: &'s [rhai::Expr],
        prelude: &mut Vec<Expr>,
    ) -> Result<Step<'s>> {
        let mut lowered = Vec::new();
        for arg in args {
            match self.range(arg)? {
                Some(range) => lowered.extend(self.start_and_length(range, prelude).map(Argument::Value)),
                None => lowered.push(match self.argument(arg)? {
                    Argument::Value(value) => Argument::Value(self.hoist(value, prelude)),
                    function => function,
                }),
            }
        }
        Ok(Step::Method(&call.name, lowered))
    }

    /// Every method that takes a range also takes a start and a length. A negative start counts as 0.
    fn start_and_length(
        &mut self,
        Range { start, end, inclusive }: Range,
        prelude: &mut Vec<Expr>,
    ) -> [Expr; 2] {
        let span = start.span;
        let start = self.hoist(span.call("max", [start, span.int(0)]), prelude);
        let length = span.call("-", [end, start.clone()]);
        [start, self.hoist(if inclusive { span.call("+", [length, span.int(1)]) } else { length }, prelude)]
    }

    pub(super) fn follow_from(&mut self, root: &'s rhai::Expr, mut links: Vec<Link<'s>>) -> Result<Expr> {
        if let (Some(function), Some(Link { step: Step::Method("call", args), span, .. })) =
            (self.callable(root), links.first())
            && (function.arity() == args.len() || (function.arity() < args.len() && self.in_callback()))
        {
            // As values, so that a closure which is passed to itself is not expanded for ever.
            let args = self
                .values(args[..function.arity()].to_vec(), *span)?
                .into_iter()
                .map(Argument::Value)
                .collect();
            let result = self.invoke(&function, None, args, *span)?;
            return self.follow(Place::value(result), &mut links.into_iter().skip(1));
        }
        if let Some(Link { step: Step::Method("contains", args), .. }) = links.first()
            && let [Argument::Value(value)] = args.as_slice()
            && let Some(Range { start, end, inclusive }) = self.range(root)?
        {
            return self.follow(
                Place::value(within(value.clone(), start, end, inclusive)),
                &mut links.into_iter().skip(1),
            );
        }
        let place = self.root(root, &mut links)?;
        self.follow(place, &mut links.into_iter())
    }

    fn follow(&mut self, mut place: Place, links: &mut dyn Iterator<Item = Link<'s>>) -> Result<Expr> {
        let Some(Link { step, optional, span }) = links.next() else { return Ok(place.read()) };
        let mut prelude = Vec::new();
        if optional && matches!(place.root, Root::Value(_)) {
            place = Place::value(self.hoist(place.read(), &mut prelude));
        }
        let is_null = optional.then(|| span.op(Op::Is(Kind::Null), [place.clone().read()]));
        let next = match step {
            Step::Key(key) => {
                place.keys.push(key);
                place
            }
            Step::Slice(Range { start, end, inclusive }) => {
                Place::value(span.op(Op::Slice { inclusive }, [place.read(), start, end]))
            }
            Step::Method(name, args) => Place::value(self.method(place, name, args, span)?),
        };
        let rest = self.follow(next, links)?;
        Ok(match is_null {
            Some(is_null) => span.after(prelude, span.branch(is_null, span.null(), rest)),
            None => rest,
        })
    }
}
