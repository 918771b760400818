//! Chains such as `a.b[c]?.d(e)`. As in Rhai, all keys and arguments are evaluated before the receiver.

use rhai::{ASTFlags, FnCallExpr};

use super::Lowerer;
use super::functions::Argument;
use super::loops::Range;
use super::places::{Place, Root};
use super::statements::within;
use crate::Result;
use crate::compile::discards::RETURN_THEIR_TEXT;
use crate::compile::ir::{Access, Expr, Function, Invocation, Node, Op, Span};
use crate::data::{Kind, Kinds};
use crate::script::stock;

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
        while let Some((parent, rest)) = next.take() {
            let is_last_index =
                matches!(parent, rhai::Expr::Index(_, flags, _) if flags.contains(ASTFlags::BREAK));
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
            let optional = matches!(parent, rhai::Expr::Dot(_, flags, _) | rhai::Expr::Index(_, flags, _) if flags.contains(ASTFlags::NEGATED));
            links.push(Link { step, optional, span });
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

    fn method(&mut self, place: Place, name: &str, args: Vec<Argument<'s>>, span: Span) -> Result<Expr> {
        if let Some(function) = self.script_function(self.frame.file, name, Some(args.len())) {
            let place = if self.in_callback() || self.changes_this(&function)? {
                self.changeable(place, name, span)?
            } else {
                Place::value(place.read())
            };
            return self.mutate(place, span, |this, var| this.invoke(&function, Some(var), args, span));
        }
        if let Some(expansion) = self.expand_callback(&place, name, &args, span)? {
            return Ok(expansion);
        }
        if name == "call" {
            return self.call_value(place, args, span);
        }
        let mut args = self.values(args, span)?;
        if name == "curry" {
            args.insert(0, place.read());
            return Ok(span.invoke(Invocation::Curry, args));
        }
        if let ("sort" | "sort_desc" | "order" | "order_desc", []) = (name, args.as_slice()) {
            return self.sort(place, name, span);
        }
        let function = self.function(name, args.len() + 1, span)?;
        let in_state = match (name, args.len()) {
            ("push", 1) => place.in_state(|| Access::Push, &args, span),
            ("len" | "is_empty" | "pop", 0) | ("contains" | "get" | "remove", 1) | ("set", 2) => {
                place.in_state(|| Access::Call(function.clone(), args.len()), &args, span)
            }
            _ => None,
        };
        if let Some(in_state) = in_state {
            return Ok(in_state);
        }
        if matches!(place.root, Root::DstRow) && (name, args.len()) == ("contains", 1) {
            return Ok(span.op(Op::DstHas, args));
        }
        if matches!(place.root, Root::DstRow) && name == "remove" {
            return Err(self
                .mistake(span, "a column cannot be removed from `dst`")
                .remedy("list the ones to keep under [destination]: columns = [\"…\"]"));
        }
        if matches!(place.root, Root::Dst(_)) && place.keys.is_empty() && RETURN_THEIR_TEXT.contains(&name) {
            args.insert(0, place.read());
            return Ok(span.op(Op::Function(Function { stock: Kinds::NONE, ..function }), args));
        }
        let is_fixed = matches!(place.root, Root::Value(_));
        if !stock::changes_receiver(name) || (is_fixed && RETURN_THEIR_TEXT.contains(&name)) {
            args.insert(0, place.read());
            return Ok(span.op(Op::Function(function), args));
        }
        let place = self.changeable(place, name, span)?;
        let op = if (name, args.len()) == ("push", 1) { Op::Push } else { Op::Function(function) };
        self.mutate(place, span, |_, var| Ok(span.expr(Node::Mutate(var, op, args))))
    }

    /// Rhai's own sorting knows neither decimals nor dates, so all four forms build on `sorted`.
    fn sort(&mut self, place: Place, name: &str, span: Span) -> Result<Expr> {
        let sorted = |this: &mut Self, items: Expr| {
            let rising = span.call("sorted", [items]);
            if !name.ends_with("_desc") {
                return Ok(rising);
            }
            let mut prelude = Vec::new();
            let var = this.store(rising, &mut prelude);
            prelude.push(span.expr(Node::Mutate(
                var,
                Op::Function(this.function("reverse", 1, span)?),
                Vec::new(),
            )));
            Ok(span.after(prelude, span.var(var)))
        };
        match name.starts_with("order") {
            true => sorted(self, place.read()),
            false => self.mutate(self.changeable(place, name, span)?, span, |this, var| {
                Ok(span.set(var, sorted(this, span.var(var))?))
            }),
        }
    }
}
