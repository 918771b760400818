//! The methods of arrays and maps that take a function, expanded from `callbacks.rhai`.

use std::rc::Rc;

use super::closures::if_function;
use super::functions::Argument;
use super::places::Place;
use super::{Callable, Frame, Lowerer};
use crate::compile::ir::{Expr, Op, Span, Var};
use crate::data::{Kind, Kinds};
use crate::script::stock;
use crate::{Result, functions};

pub(crate) const CALLBACKS: &str = include_str!("callbacks.rhai");

impl<'s> Lowerer<'s> {
    /// Whether the code that is being lowered is that of `callbacks.rhai`.
    pub(super) fn in_callback(&self) -> bool {
        self.frame.called_at.is_some()
    }

    /// `place.name(args)` as a loop, if `callbacks.rhai` has such a method.
    pub(super) fn expand_callback(
        &mut self,
        place: &Place,
        name: &str,
        args: &[Argument<'s>],
        span: Span,
    ) -> Result<Option<Expr>> {
        let changes_receiver = stock::changes_receiver(name);
        let arity = args.len() + usize::from(!changes_receiver);
        let Some(of_array) = self.callback(name, arity, span).filter(|_| stock::has(name)) else {
            return Ok(None);
        };
        let of_map = self.callback(&format!("{name}_entries"), arity, span);
        // `index_of` also looks for a value, and only the run may show which a variable holds.
        let doubtful = match args.first() {
            Some(Argument::Value(value)) if !functions::overloads(name, args.len() + 1).is_empty() => {
                let Some(var) = value.variable() else { return Ok(None) };
                Some(var)
            }
            _ => None,
        };
        let place = self.receiver(place.clone(), changes_receiver, name, span)?;
        let expansion = self.mutate(place, span, |this, receiver| {
            let budget = this.inline_budget;
            let mut expansion = this.expand_for(Kinds::ARRAY, &of_array, receiver, args, span)?;
            if let Some(of_map) = of_map {
                // Mostly only one of the two is kept, so only one counts.
                this.inline_budget = budget;
                let for_map = this.expand_for(Kinds::MAP, &of_map, receiver, args, span)?;
                expansion = span.by_kind(span.var(receiver), Kind::Map, for_map, expansion);
            }
            if let Some(doubtful) = doubtful {
                let operands = [vec![span.var(receiver)], this.values(args.to_vec(), span)?].concat();
                let for_value = span.op(Op::Function(this.function(name, operands.len(), span)?), operands);
                expansion = if_function(span.var(doubtful), expansion, for_value);
            }
            Ok(expansion)
        })?;
        Ok(Some(expansion))
    }

    fn callback(&self, name: &str, arity: usize, called_at: Span) -> Option<Callable<'s>> {
        let file = self.files.len() - 1;
        let frame = Rc::new(Frame { called_at: Some(called_at), ..Frame::new(file) });
        Some(Callable { frame, ..self.script_function(file, name, Some(arity))? })
    }

    /// A method that changes its receiver has it as `this`, and any other as its first parameter.
    fn expand_for(
        &mut self,
        kinds: Kinds,
        method: &Callable<'s>,
        receiver: Var,
        args: &[Argument<'s>],
        span: Span,
    ) -> Result<Expr> {
        let checked = span.op(Op::Expect(kinds, "what this method goes through"), [span.var(receiver)]);
        if method.arity() == args.len() {
            Ok(span.after([checked], self.invoke(method, Some(receiver), args.to_vec(), span)?))
        } else {
            self.invoke(method, None, [&[Argument::Value(checked)], args].concat(), span)
        }
    }
}
