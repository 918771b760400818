//! Functions as values: those that are returned, curried or reassigned, and so cannot be expanded.

use super::functions::{Argument, is_closure};
use super::places::{Place, Root};
use super::{Callable, Lowerer, arguments};
use crate::Result;
use crate::compile::ir::{Definition, Expr, Invocation, Node, Span, Var};
use crate::data::Kind;

impl<'s> Lowerer<'s> {
    pub(super) fn closure(&mut self, function: &Callable<'s>, span: Span) -> Result<Expr> {
        if function.is_closure() {
            let Definition { params, body } = self.definition(function, Some(Var::THIS), &[])?;
            return Ok(span.expr(Node::Closure(params, body.into())));
        }
        let params: Vec<Var> = (0..function.arity()).map(|_| self.temporary()).collect();
        let args = params.iter().map(|param| span.var(*param)).collect();
        let call = span.expr(Node::Call(None, self.function_id(function, false), args));
        Ok(span.expr(Node::Closure(params, call.into())))
    }

    /// The receiver for a call that binds `this` and may be handed a closure. Rhai locks `this` for the
    /// call, so no closure could use the variable itself meanwhile.
    pub(super) fn apart_from_closures(&self, place: Place) -> Place {
        match place.variable() {
            Some(var) if self.may_be_captured(var) => Place { root: Root::Captured(var), ..place },
            _ => place,
        }
    }

    /// Whether a closure uses a variable of this name. Rhai makes those its first parameters.
    fn may_be_captured(&self, var: Var) -> bool {
        let Some(name) = &self.symbols.variables[var.0] else { return false };
        let mut definitions = self.files[self.frame.file].ast.iter_fn_def();
        definitions.any(|function| is_closure(function) && function.params.iter().any(|param| param == name))
    }

    pub(super) fn values(&mut self, args: Vec<Argument<'s>>, span: Span) -> Result<Vec<Expr>> {
        let value = |arg| match arg {
            Argument::Value(value) => Ok(value),
            Argument::Function(function) => self.closure(&function, span),
        };
        args.into_iter().map(value).collect()
    }

    /// `function.call(args)`, or `value.call(function, args)`, which binds `this` to the value.
    pub(super) fn call_value(&mut self, place: Place, args: Vec<Argument<'s>>, span: Span) -> Result<Expr> {
        if let (Some(item), [Argument::Function(function), offered @ ..]) = (place.variable(), &args[..])
            && self.in_callback()
            && let Some(taken) = offered.get(..function.arity())
        {
            let this = bound(Some(item), &self.values(taken.to_vec(), span)?);
            return self.invoke(function, this, taken.to_vec(), span);
        }
        let mut prelude = Vec::new();
        let args = self.values(args, span)?;
        let args: Vec<Expr> = args.into_iter().map(|arg| self.hoist(arg, &mut prelude)).collect();
        let receiver = place.variable().unwrap_or_else(|| self.store(place.read(), &mut prelude));
        let as_function = self.call_by_arity(None, span.var(receiver), &args, span);
        let Some((function, args)) = args.split_first() else { return Ok(span.after(prelude, as_function)) };
        let place = self.apart_from_closures(Place::of_variable(receiver, span));
        let as_this = self.mutate(place, span, |this, var| {
            Ok(this.call_by_arity(Some(var), function.clone(), args, span))
        })?;
        Ok(span.after(prelude, if_function(span.var(receiver), as_function, as_this)))
    }

    /// Calls `function` if it takes `args`. In `callbacks.rhai`, it may take just the first of them.
    fn call_by_arity(&self, this: Option<Var>, function: Expr, args: &[Expr], span: Span) -> Expr {
        let fewest = if self.in_callback() { 0 } else { args.len() };
        let arms = (fewest..=args.len()).map(|count| {
            let arity = span.invoke(Invocation::Arity, [function.clone()]);
            let this = if self.in_callback() { bound(this, &args[..count]) } else { this };
            let operands = [std::slice::from_ref(&function), &args[..count]].concat();
            (span.call("==", [arity, span.int(count as i64)]), span.invoke(Invocation::Call(this), operands))
        });
        let wrong_count = span.throw(&format!("the function does not take {}", arguments(args.len())));
        let refusal = if_function(function.clone(), wrong_count, span.throw("this is not a function"));
        span.expr(Node::If(arms.collect(), refusal.into()))
    }
}

/// A branch on whether `value`, which is trivial, is a function.
pub(super) fn if_function(value: Expr, then: Expr, otherwise: Expr) -> Expr {
    let span = then.span;
    span.by_kind(span.invoke(Invocation::Arity, [value]), Kind::Int, then, otherwise)
}

/// An array method binds `this` to the item only for a function that does not take it as an argument.
fn bound(item: Option<Var>, args: &[Expr]) -> Option<Var> {
    item.filter(|item| args.iter().all(|arg| arg.variable() != Some(*item)))
}
