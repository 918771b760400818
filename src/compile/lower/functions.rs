//! Functions that the script spells out, by name or as a closure: finding, expanding and calling them.

use std::rc::Rc;

use rhai::{FnPtr, ScriptFuncDef, ScriptFuncPayload, Stmt};

use super::{Binding, Callable, Form, Frame, Lowerer};
use crate::Result;
use crate::compile::ir::{Definition, Expr, Invocation, Node, Span, Var};

const MAX_INLINE_DEPTH: usize = 16;

/// Closures are always expanded, so closures that each call the one before twice could fill the memory.
const MAX_VARIABLES: usize = 500_000;

#[derive(Clone)]
pub(super) enum Argument<'s> {
    Value(Expr),
    /// A function that is spelt out, and so can be expanded where the callee calls it.
    Function(Callable<'s>),
}

impl Callable<'_> {
    pub(super) fn arity(&self) -> usize {
        self.definition.params.len() - self.captured
    }

    fn is(&self, other: &Callable) -> bool {
        std::ptr::eq(self.definition, other.definition)
    }

    pub(super) fn is_closure(&self) -> bool {
        is_closure(self.definition)
    }
}

pub(super) fn is_closure(definition: &ScriptFuncDef) -> bool {
    definition.name.starts_with("anon$")
}

impl<'s> Lowerer<'s> {
    pub(super) fn definitions(&self, file: usize) -> Vec<&'s ScriptFuncDef> {
        let mut all: Vec<_> = self.files[file].ast.iter_fn_def().map(|definition| &**definition).collect();
        all.sort_by_key(|definition| definition.body.start_position());
        all
    }

    pub(super) fn script_function(
        &self,
        file: usize,
        name: &str,
        arity: Option<usize>,
    ) -> Option<Callable<'s>> {
        let fits = |definition: &&ScriptFuncDef| {
            definition.name == name && arity.is_none_or(|arity| arity == definition.params.len())
        };
        let found = self.files[file]
            .ast
            .iter_fn_def()
            .map(|definition| &**definition)
            .filter(fits)
            .min_by_key(|definition| definition.params.len());
        let called_at = self.frame.called_at.filter(|_| file == self.frame.file);
        found.map(|definition| Callable {
            definition,
            captured: 0,
            frame: Rc::new(Frame { called_at, ..Frame::new(file) }),
        })
    }

    /// The function that an expression spells out: a closure, a function's name, or `Fn("name")`.
    pub(super) fn callable(&self, expr: &rhai::Expr) -> Option<Callable<'s>> {
        let file = self.frame.file;
        match expr {
            rhai::Expr::DynamicConstant(value, _) => {
                let function = self.script_function(file, value.read_lock::<FnPtr>()?.fn_name(), None)?;
                Some(Callable { frame: Rc::new(self.frame.clone()), ..function })
            }
            rhai::Expr::Stmt(block) => match block.statements() {
                [Stmt::Share(_), Stmt::Expr(curried)] => match &**curried {
                    rhai::Expr::FnCall(curry, _) => {
                        Some(Callable { captured: curry.args.len() - 1, ..self.callable(&curry.args[0])? })
                    }
                    _ => None,
                },
                _ => None,
            },
            rhai::Expr::FnCall(call, _) if call.name == "Fn" => match call.args.as_slice() {
                [rhai::Expr::StringConstant(name, _)] => self.script_function(file, name, None),
                _ => None,
            },
            rhai::Expr::Variable(variable, ..) if variable.2.is_empty() && self.global(expr).is_none() => {
                match self.binding(&variable.1) {
                    Some(Binding::Closure(closure)) => Some(closure.clone()),
                    Some(_) => None,
                    None => self.script_function(file, &variable.1, None),
                }
            }
            _ => None,
        }
    }

    /// Lowers inside another function or constant, called `name`.
    pub(super) fn within<T>(
        &mut self,
        frame: Frame<'s>,
        name: &'s str,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expanding.push((frame.file, name));
        let outer = std::mem::replace(&mut self.frame, frame);
        let lowered = lower(self);
        self.frame = outer;
        self.expanding.pop();
        lowered
    }

    /// A fresh copy of a function's body. It has a variable for each parameter that `args` gives no function for.
    pub(super) fn definition(
        &mut self,
        function: &Callable<'s>,
        this: Option<Var>,
        args: &[Argument<'s>],
    ) -> Result<Definition> {
        let label = self.label();
        // A closure that is given no `this` sees that of the function around it.
        let this = this.or(function.frame.this);
        let frame =
            Frame { this, function: label, innermost_loop: None, caught: None, ..(*function.frame).clone() };
        let ScriptFuncDef { name, params, body, this_type, .. } = function.definition;
        self.within(frame, name, |this| {
            let span = this.span(body.start_position());
            let (ScriptFuncPayload::Statements(body), None) = (body, this_type) else {
                return Err(this
                    .mistake(span, "rowpump does not support methods for one type only")
                    .remedy("leave the type out of the function's name"));
            };
            if this.symbols.variables.len() > MAX_VARIABLES {
                return Err(this
                    .mistake(span, "the script's closures call each other too many times")
                    .remedy("turn some into functions"));
            }
            let mut variables = Vec::new();
            for (position, name) in params[function.captured..].iter().enumerate() {
                match args.get(position) {
                    Some(Argument::Function(given)) => {
                        this.frame.names.push((name, Binding::Closure(given.clone())))
                    }
                    _ => variables.push(this.declare(name, Binding::Variable)),
                }
            }
            let body = span.after([this.step(span)], this.block(body, true)?);
            Ok(Definition { params: variables, body: span.expr(Node::Scope(label, body.into())) })
        })
    }

    pub(super) fn argument(&mut self, expr: &'s rhai::Expr) -> Result<Argument<'s>> {
        self.callable(expr)
            .map_or_else(|| self.expr(expr).map(Argument::Value), |function| Ok(Argument::Function(function)))
    }

    /// Calls a function, with `this` bound to a variable if it is called as a method.
    pub(super) fn invoke(
        &mut self,
        function: &Callable<'s>,
        this: Option<Var>,
        mut args: Vec<Argument<'s>>,
        span: Span,
    ) -> Result<Expr> {
        let recursive = self.expanding.contains(&(function.frame.file, function.definition.name.as_str()));
        let affordable = self.inline_budget > 0 && self.expanding.len() < MAX_INLINE_DEPTH;
        let is_callback_method = function.frame.called_at.is_some();
        for (arg, name) in args.iter_mut().zip(&function.definition.params[function.captured..]) {
            if let (Argument::Function(given), true) =
                (&*arg, self.files[function.frame.file].tokens.reassigned.contains(name.as_str()))
            {
                *arg = Argument::Value(self.closure(given, span)?);
            }
        }
        if is_callback_method
            || function.is_closure()
            || (self.form == Form::Inlined && !recursive && affordable)
        {
            self.inline_budget = self.inline_budget.saturating_sub(usize::from(!is_callback_method));
            let Definition { params, body } = self.definition(function, this, &args)?;
            let values = args
                .into_iter()
                .filter_map(|arg| if let Argument::Value(value) = arg { Some(value) } else { None });
            // Written out as Rhai, a `return` would leave the caller.
            if self.form == Form::Plain && returns_early(&body) {
                let this = body.free_variables().take(&Var::THIS);
                let closure = span.expr(Node::Closure(params, body.into()));
                return Ok(
                    span.invoke(Invocation::Call(this), Vec::from_iter([closure].into_iter().chain(values)))
                );
            }
            return Ok(span.after(
                params
                    .into_iter()
                    .zip(values)
                    .map(|(param, value)| span.define(param, value))
                    .collect::<Vec<_>>(),
                body,
            ));
        }
        let args = self.values(args, span)?;
        Ok(span.expr(Node::Call(this, self.function_id(function, this.is_some()), args)))
    }

    /// Whether a method can change `this`.
    pub(super) fn changes_this(&mut self, method: &Callable<'s>) -> Result<bool> {
        if self.expanding.contains(&(method.frame.file, method.definition.name.as_str())) {
            return Ok(true);
        }
        let (this, mut changes) = (self.temporary(), false);
        let body = self.definition(method, Some(this), &[])?.body;
        body.visit(&mut |expr| changes |= expr.changed_variable() == Some(this));
        Ok(changes)
    }

    /// The position in `Code::functions`. A function is there twice if only some calls give it a `this`.
    pub(super) fn function_id(&mut self, function: &Callable<'s>, is_method: bool) -> usize {
        let this = is_method.then_some(Var::THIS);
        let known = self.called.iter().position(|(known, its_this)| known.is(function) && *its_this == this);
        known.unwrap_or_else(|| {
            self.called.push((function.clone(), this));
            self.called.len() - 1
        })
    }

    /// Has the script's unused functions lowered too, so that their mistakes are found.
    pub(super) fn call_every_function(&mut self) {
        for definition in self.definitions(0) {
            let function = Callable { definition, captured: 0, frame: Rc::new(Frame::new(0)) };
            if !function.is_closure() && !self.called.iter().any(|(known, _)| known.is(&function)) {
                self.function_id(&function, true);
            }
        }
    }
}

fn returns_early(function: &Expr) -> bool {
    let mut returns = false;
    function.visit(&mut |expr| returns |= matches!((&function.node, &expr.node), (Node::Scope(own, _), Node::Leave(label, _)) if own == label));
    returns
}
