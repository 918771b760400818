//! A method call on a place: which function it means, and whether that changes the place.

use super::Lowerer;
use super::functions::Argument;
use super::places::{Place, Root};
use crate::Result;
use crate::compile::check::RETURN_THEIR_TEXT;
use crate::compile::ir::{Access, Expr, Invocation, Node, Op, Span};
use crate::data::Kinds;
use crate::script::stock;

impl<'s> Lowerer<'s> {
    pub(super) fn method(
        &mut self,
        place: Place,
        name: &str,
        args: Vec<Argument<'s>>,
        span: Span,
    ) -> Result<Expr> {
        if let Some(function) = self.script_function(self.frame.file, name, Some(args.len())) {
            let changes_receiver = self.in_callback() || self.changes_this(&function)?;
            let place = self.receiver(place, changes_receiver, name, span)?;
            let place = if args.is_empty() { place } else { self.apart_from_closures(place) };
            return self.mutate(place, span, |this, var| this.invoke(&function, Some(var), args, span));
        }
        if let Some(expansion) = self.expand_callback(&place, name, &args, span)? {
            return Ok(expansion);
        }
        if name == "call" {
            return self.call_value(place, args, span);
        }
        let args = self.values(args, span)?;
        match (name, args.len(), &place.root) {
            ("curry", ..) => Ok(span.invoke(Invocation::Curry, with_receiver(place, args))),
            ("order" | "order_desc", 0, _) => self.sorted(place.read(), name, span),
            ("sort" | "sort_desc", 0, _) => {
                self.mutate(self.receiver(place, true, name, span)?, span, |this, var| {
                    Ok(span.set(var, this.sorted(span.var(var), name, span)?))
                })
            }
            ("contains", 1, Root::DstRow) => Ok(span.op(Op::DstHas, args)),
            ("remove", _, Root::DstRow) => Err(self
                .mistake(span, "a column cannot be removed from `dst`")
                .remedy("list the ones to keep under [destination]: columns = [\"…\"]")),
            _ => self.built_in_method(place, name, args, span),
        }
    }

    fn built_in_method(&mut self, place: Place, name: &str, args: Vec<Expr>, span: Span) -> Result<Expr> {
        let mut function = self.function(name, args.len() + 1, span)?;
        let access = match (name, args.len()) {
            ("push", 1) => Some(Access::Push),
            ("len" | "is_empty" | "pop", 0) | ("contains" | "get" | "remove", 1) | ("set", 2) => {
                Some(Access::Call(function.clone(), args.len()))
            }
            _ => None,
        };
        if let Some(in_state) = access.and_then(|access| place.in_state(access, &args, span)) {
            return Ok(in_state);
        }
        // Arrays have methods of the same names as text. On these places, those of text are meant.
        let is_column = matches!(place.root, Root::Dst(_)) && place.keys.is_empty();
        let is_on_text =
            RETURN_THEIR_TEXT.contains(&name) && (is_column || matches!(place.root, Root::Value(_)));
        if is_on_text && is_column {
            function.stock = Kinds::NONE;
        }
        if is_on_text || !stock::changes_receiver(name) {
            return Ok(span.op(Op::Function(function), with_receiver(place, args)));
        }
        let op = if (name, args.len()) == ("push", 1) { Op::Push } else { Op::Function(function) };
        let place = self.receiver(place, true, name, span)?;
        self.mutate(place, span, |_, var| Ok(span.expr(Node::Mutate(var, op, args))))
    }

    /// Rhai's own sorting knows neither decimals nor dates, so all its forms build on `sorted`.
    fn sorted(&mut self, items: Expr, method: &str, span: Span) -> Result<Expr> {
        let rising = span.call("sorted", [items]);
        if !method.ends_with("_desc") {
            return Ok(rising);
        }
        let mut prelude = Vec::new();
        let (var, reverse) = (self.store(rising, &mut prelude), self.function("reverse", 1, span)?);
        prelude.push(span.expr(Node::Mutate(var, Op::Function(reverse), Vec::new())));
        Ok(span.after(prelude, span.var(var)))
    }

    /// The place for a method to work on: a copy, unless the method `changes` it. A constant, a
    /// parameter and the source cannot be changed.
    pub(super) fn receiver(&self, place: Place, changes: bool, method: &str, span: Span) -> Result<Place> {
        if !changes {
            return Ok(Place::value(place.read()));
        }
        let is_fixed = |value: &Expr| {
            value.is_trivial() || value.constant().is_some() || matches!(value.op(), Some(Op::SourceRow))
        };
        // `for_each` is mostly called for what its closure does.
        if method != "for_each" && matches!(&place.root, Root::Value(value) if is_fixed(value)) {
            let error = self
                .mistake(span, format!("`{method}` changes its receiver, and this one cannot be changed"));
            return Err(error.remedy("copy it into a variable with `let` first"));
        }
        Ok(place)
    }
}

fn with_receiver(place: Place, mut args: Vec<Expr>) -> Vec<Expr> {
    args.insert(0, place.read());
    args
}
