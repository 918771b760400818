//! The script's own functions and closures: finding, defining and calling them.

use std::rc::Rc;

use rhai::{FnPtr, ScriptFuncDef, ScriptFuncPayload, Stmt};

use super::loops::step;
use super::{Binding, Callable, Form, Frame, Lowerer};
use crate::Result;
use crate::compile::ir::{Definition, Expr, Node, Span, Var};

const MAX_INLINE_DEPTH: usize = 16;

impl Callable<'_> {
    pub(super) fn arity(&self) -> usize {
        self.definition.params.len() - self.captured
    }

    fn is_closure(&self) -> bool {
        self.definition.name.starts_with("anon$")
    }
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
        found.map(|definition| Callable { definition, captured: 0, frame: Rc::new(Frame::new(file)) })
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

    /// A fresh copy of a function's body, with variables of its own.
    pub(super) fn definition(&mut self, function: &Callable<'s>, this: Var) -> Result<Definition> {
        let label = self.label();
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
            let params = params[function.captured..]
                .iter()
                .map(|name| this.declare(name, Binding::Variable))
                .collect();
            let body = span.after([step(span)], this.block(body, true)?);
            Ok(Definition { params, body: span.expr(Node::Scope(label, body.into())) })
        })
    }

    /// A function as a value.
    pub(super) fn closure(&mut self, function: &Callable<'s>, span: Span) -> Result<Expr> {
        if function.is_closure() {
            let Definition { params, body } = self.definition(function, Var::THIS)?;
            return Ok(span.expr(Node::Closure(params, body.into())));
        }
        let params: Vec<Var> = (0..function.arity()).map(|_| self.temporary()).collect();
        let call = span.expr(Node::Call(
            self.function_id(function),
            params.iter().map(|param| span.var(*param)).collect(),
        ));
        Ok(span.expr(Node::Closure(params, call.into())))
    }

    /// Calls a function, with `this` bound to a variable if it is called as a method.
    pub(super) fn invoke(
        &mut self,
        function: &Callable<'s>,
        this: Option<Var>,
        args: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let recursive = self.expanding.contains(&(function.frame.file, function.definition.name.as_str()));
        let affordable = self.inline_budget > 0 && self.expanding.len() < MAX_INLINE_DEPTH;
        if function.is_closure() || (self.form == Form::Inlined && !recursive && affordable) {
            self.inline_budget = self.inline_budget.saturating_sub(1);
            let Definition { params, body } = self.definition(function, this.unwrap_or(Var::THIS))?;
            return Ok(span.after(
                params.into_iter().zip(args).map(|(param, arg)| span.define(param, arg)).collect::<Vec<_>>(),
                body,
            ));
        }
        let id = self.function_id(function);
        Ok(span.expr(match this {
            Some(this) => Node::Method(this, id, args),
            None => Node::Call(id, args),
        }))
    }

    fn function_id(&mut self, function: &Callable<'s>) -> usize {
        self.called
            .iter()
            .position(|known| std::ptr::eq(known.definition, function.definition))
            .unwrap_or_else(|| {
                self.called.push(function.clone());
                self.called.len() - 1
            })
    }

    /// Has the script's unused functions lowered too, so that their mistakes are found.
    pub(super) fn call_every_function(&mut self) {
        for definition in self.definitions(0) {
            let function = Callable { definition, captured: 0, frame: Rc::new(Frame::new(0)) };
            if !function.is_closure() {
                self.function_id(&function);
            }
        }
    }
}
