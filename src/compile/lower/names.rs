//! What a name means: a variable, one of the globals, or a constant of this file or a module.

use rhai::{ASTFlags, Namespace, Stmt};

use super::{Binding, Frame, Lowerer};
use crate::compile::ir::{Access, Expr, Op, Span};
use crate::data::Owned;
use crate::{Error, Result};

/// The four names that every part of a script can see, unless it declares one itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Global {
    Source,
    Destination,
    State,
    Params,
}

const GLOBALS: [(&str, Global); 4] = [
    ("src", Global::Source),
    ("dst", Global::Destination),
    ("state", Global::State),
    ("params", Global::Params),
];

impl<'s> Lowerer<'s> {
    pub(super) fn global(&self, expr: &rhai::Expr) -> Option<Global> {
        match expr {
            rhai::Expr::Variable(variable, ..) if variable.2.is_empty() => self.global_named(&variable.1),
            _ => None,
        }
    }

    fn global_named(&self, name: &str) -> Option<Global> {
        GLOBALS
            .iter()
            .find_map(|(known, global)| (*known == name && self.binding(name).is_none()).then_some(*global))
    }

    pub(super) fn name(&mut self, name: &'s str, span: Span) -> Result<Expr> {
        Ok(match (self.binding(name), self.global_named(name)) {
            (Some(Binding::Variable(var) | Binding::Constant(var)), _) => span.var(*var),
            (Some(Binding::Literal(value)), _) => Expr { span, ..value.clone() },
            (_, Some(Global::Source)) => span.op(Op::SourceRow, []),
            (_, Some(Global::Destination)) => span.op(Op::DstRow, []),
            (_, Some(Global::Params)) => {
                span.constant(Owned::Map(self.job.params.by_name.clone().into_iter().collect()))
            }
            (_, Some(Global::State)) => {
                let names = &self.job.state.by_name;
                let values = (0..names.len()).map(|position| span.op(Op::State(position, Access::Get), []));
                span.op(Op::Map(names.keys().cloned().collect()), values.collect::<Vec<_>>())
            }
            // A constant of the file is visible in its functions too.
            _ => match self.constant_definition(self.frame.file, name) {
                Some(value) => self.expand_constant(self.frame.file, name, value, span)?,
                None => return Err(self.unknown_name(name, span)),
            },
        })
    }

    fn unknown_name(&self, name: &str, span: Span) -> Error {
        let error = self.mistake(span, format!("there is no variable `{name}` here"));
        let is_top_level =
            |statement: &Stmt| matches!(statement, Stmt::Var(definition, ..) if definition.0.name == name);
        if !self.expanding.is_empty() && self.files[self.frame.file].ast.statements().iter().any(is_top_level)
        {
            return error.remedy(
                "a function sees only its parameters and the file's constants: pass it in, or use `const`",
            );
        }
        error.suggest(
            name,
            self.frame.names.iter().map(|(name, _)| *name).chain(GLOBALS.map(|(name, _)| name)),
        )
    }

    /// The file that `alias::` or `global::` refers to.
    pub(super) fn module(&self, namespace: &Namespace, span: Span) -> Result<usize> {
        namespace.path.iter().try_fold(self.frame.file, |file, alias| {
            let imports = &self.files[file].imports;
            let found =
                imports.iter().rev().find_map(|(known, file)| (alias.name == *known).then_some(*file));
            found.or((alias.name == "global").then_some(file)).ok_or_else(|| {
                self.mistake(span, format!("no module is imported as `{}`", alias.name))
                    .suggest(&alias.name, imports.iter().map(|(alias, _)| alias))
            })
        })
    }

    pub(super) fn file_constant(&mut self, namespace: &Namespace, name: &'s str, span: Span) -> Result<Expr> {
        let file = self.module(namespace, span)?;
        let value = self
            .constant_definition(file, name)
            .ok_or_else(|| self.mistake(span, format!("`{namespace}` has no constant `{name}`")))?;
        self.expand_constant(file, name, value, span)
    }

    fn constant_definition(&self, file: usize, name: &str) -> Option<&'s rhai::Expr> {
        self.files[file].ast.statements().iter().rev().find_map(|statement| match statement {
            Stmt::Var(definition, flags, _)
                if definition.0.name == name && (file > 0 || flags.contains(ASTFlags::CONSTANT)) =>
            {
                Some(&definition.1)
            }
            _ => None,
        })
    }

    /// `start` and `finish` run without the row body, so a constant is worked out where it is used.
    fn expand_constant(
        &mut self,
        file: usize,
        name: &'s str,
        value: &'s rhai::Expr,
        span: Span,
    ) -> Result<Expr> {
        if self.expanding.contains(&(file, name)) {
            return Err(self.mistake(span, format!("the constant `{name}` depends on itself")));
        }
        let value = self.within(Frame::new(file), name, |this| this.expr(value))?;
        let mut varies = false;
        value.visit(&mut |expr| {
            varies |= match expr.op() {
                Some(Op::Lookup { id, .. }) => {
                    let lookup = &self.job.lookups[*id];
                    lookup.create.is_some() || !lookup.sql.trim_start().to_lowercase().starts_with("select")
                }
                op => matches!(op, Some(Op::State(..) | Op::Dst(_) | Op::DstRow | Op::Print)),
            }
        });
        if varies {
            let error = self.mistake(
                span,
                format!("a function cannot use `{name}`, whose value depends on `state`, `dst` or a write"),
            );
            return Err(error.remedy("pass it in as an argument"));
        }
        Ok(value)
    }
}
