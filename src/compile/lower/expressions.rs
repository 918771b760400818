//! Expressions: literals, and the operators that do not evaluate all their operands.

use rhai::Dynamic;

use super::Lowerer;
use crate::Result;
use crate::compile::ir::{Expr, Node, Op, Span};
use crate::data::{Kinds, Owned};

impl<'s> Lowerer<'s> {
    pub(super) fn expr(&mut self, expr: &'s rhai::Expr) -> Result<Expr> {
        use rhai::Expr as Rhai;
        let span = self.span(expr.position());
        if let Some(callable) = self.callable(expr) {
            return self.closure(&callable, span);
        }
        Ok(match expr {
            Rhai::Unit(_) => span.null(),
            Rhai::BoolConstant(flag, _) => span.constant(Owned::Bool(*flag)),
            Rhai::IntegerConstant(number, _) => span.int(*number),
            Rhai::FloatConstant(number, _) => span.constant(Owned::Float(**number)),
            Rhai::CharConstant(letter, _) => span.constant(Owned::Char(*letter)),
            Rhai::StringConstant(text, _) => span.text(text),
            Rhai::DynamicConstant(value, _) => self.literal(value, span)?,
            Rhai::InterpolatedString(parts, _) => span.op(Op::Interpolate, self.exprs(parts)?),
            Rhai::Array(items, _) => span.op(Op::Array, self.exprs(items)?),
            Rhai::Map(map, position) => {
                let (computed, constants) = &**map;
                let written = self.files[self.frame.file].tokens.map_keys.get(position);
                let mut keys: Vec<String> = constants.keys().map(|key| key.to_string()).collect();
                keys.sort_by_cached_key(|key| {
                    written.and_then(|written| written.iter().position(|known| known == key))
                });
                let values =
                    keys.iter().map(|key| match computed.iter().find(|(name, _)| name.name == *key) {
                        Some((_, value)) => self.expr(value),
                        None => self.literal(&constants[key.as_str()], span),
                    });
                let values = values.collect::<Result<Vec<_>>>()?;
                span.op(Op::Map(keys), values)
            }
            Rhai::Variable(variable, ..) if !variable.2.is_empty() => {
                self.file_constant(&variable.2, &variable.1, span)?
            }
            Rhai::Variable(variable, ..) => self.name(&variable.1, span)?,
            Rhai::ThisPtr(_) => match self.frame.this {
                Some(this) => span.var(this),
                None => span.throw("there is no `this` here: call the function as a method"),
            },
            Rhai::Stmt(block) => self.block(block, true)?,
            Rhai::FnCall(call, _) => self.call(call, span)?,
            Rhai::Dot(..) | Rhai::Index(..) => self.chain(expr)?,
            Rhai::And(parts, _) => {
                span.expr(Node::And(parts.iter().map(|part| self.condition(part)).collect::<Result<_>>()?))
            }
            Rhai::Or(parts, _) => {
                span.expr(Node::Or(parts.iter().map(|part| self.condition(part)).collect::<Result<_>>()?))
            }
            Rhai::Coalesce(parts, _) => span.expr(Node::Coalesce(self.exprs(parts.iter())?)),
            _ => return Err(self.mistake(span, "rowpump does not support this expression")),
        })
    }

    pub(super) fn exprs(&mut self, exprs: impl IntoIterator<Item = &'s rhai::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &'s rhai::Expr) -> Result<Expr> {
        let test = self.expr(expr)?;
        let is_bool = match &test.node {
            Node::Const(Owned::Bool(_)) | Node::And(_) | Node::Or(_) => true,
            Node::Op(Op::Function(function), _) => {
                function.stock.is_empty()
                    && function.overloads.iter().all(|builtin| builtin.returns == Kinds::BOOL)
            }
            _ => false,
        };
        Ok(if is_bool { test } else { test.span.op(Op::Expect(Kinds::BOOL, "a condition"), [test]) })
    }

    pub(super) fn literal(&self, value: &Dynamic, span: Span) -> Result<Expr> {
        let value = crate::script::to_owned(value).map_err(|error| self.mistake(span, error.message()))?;
        Ok(span.constant(value))
    }
}
