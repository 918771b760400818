//! Array methods that take a function, expanded from `callbacks.rhai`.

use std::rc::Rc;

use super::functions::Argument;
use super::places::Place;
use super::{Callable, Form, Frame, Lowerer};
use crate::Result;
use crate::compile::ir::{Expr, Node, Op, Span};
use crate::data::Kind;

pub(crate) const CALLBACKS: &str = include_str!("callbacks.rhai");

impl<'s> Lowerer<'s> {
    /// The last file holds the expansions.
    fn callbacks_file(&self) -> usize {
        self.files.len() - 1
    }

    /// `place.name(args)` as a loop, if `callbacks.rhai` has it and is given a function that it can call.
    pub(super) fn expand_callback(
        &mut self,
        place: &Place,
        name: &str,
        args: &[Argument<'s>],
        span: Span,
    ) -> Result<Option<Expr>> {
        let file = self.callbacks_file();
        let changes_receiver = crate::script::stock::changes_receiver(name);
        // A function with no parameters works on `this`, which only Rhai's own methods bind.
        let is_given =
            args.iter().any(|arg| matches!(arg, Argument::Function(function) if function.arity() > 0));
        let Some(method) = self
            .script_function(file, name, Some(args.len() + usize::from(!changes_receiver)))
            .filter(|_| is_given)
        else {
            return Ok(None);
        };
        let method =
            Callable { frame: Rc::new(Frame { called_at: Some(span), ..Frame::new(file) }), ..method };
        let place = if changes_receiver {
            self.changeable(place.clone(), name, span)?
        } else {
            Place::value(place.clone().read())
        };
        let expansion = self.mutate(place, span, |this, items| {
            let for_array = match changes_receiver {
                true => this.invoke(&method, Some(items), args.to_vec(), span)?,
                false => {
                    this.invoke(&method, None, [&[Argument::Value(span.var(items))], args].concat(), span)?
                }
            };
            // Maps have methods of the same names, which are Rhai's.
            let otherwise = match this.form {
                Form::Inlined => span.op(Op::Interpret, [span.var(items)]),
                Form::Plain => {
                    let (function, mut args) = (
                        Op::Function(this.function(name, args.len() + 1, span)?),
                        this.values(args.to_vec(), span)?,
                    );
                    if changes_receiver {
                        span.expr(Node::Mutate(items, function, args))
                    } else {
                        args.insert(0, span.var(items));
                        span.op(function, args)
                    }
                }
            };
            Ok(span.branch(span.op(Op::Is(Kind::Array), [span.var(items)]), for_array, otherwise))
        })?;
        Ok(Some(expansion))
    }
}
