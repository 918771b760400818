//! Statements: blocks, variables, branches, `switch`, `try` and jumps.

use std::ops::{Range, RangeInclusive};

use rhai::{ASTFlags, RangeCase, Stmt, StmtBlock, SwitchCasesCollection};

use super::{Binding, Lowerer};
use crate::Result;
use crate::compile::check::RETURN_THEIR_TEXT;
use crate::compile::ir::{Expr, Node, Op, Span};
use crate::data::Owned;

impl<'s> Lowerer<'s> {
    /// `used` says whether anything takes the value of the block.
    pub(super) fn block(&mut self, block: &'s StmtBlock, used: bool) -> Result<Expr> {
        self.statements(block.iter(), self.span(block.position()), used)
    }

    pub(super) fn statements(
        &mut self,
        statements: impl Iterator<Item = &'s Stmt>,
        span: Span,
        used: bool,
    ) -> Result<Expr> {
        self.scoped(|this| {
            let mut statements = statements.peekable();
            let mut lowered = Vec::new();
            while let Some(statement) = statements.next() {
                lowered.push(this.statement(statement, used && statements.peek().is_none())?);
            }
            Ok(span.expr(Node::Block(lowered)))
        })
    }

    fn statement(&mut self, statement: &'s Stmt, used: bool) -> Result<Expr> {
        let span = self.span(statement.position());
        Ok(match statement {
            Stmt::Noop(_) | Stmt::Share(_) | Stmt::Export(..) => span.null(),
            Stmt::Block(block) => self.block(block, used)?,
            Stmt::Expr(expr) => self.value(expr, used)?,
            Stmt::FnCall(call, _) => {
                let result = self.call(call, span)?;
                self.discard(result, call, span, used)
            }
            Stmt::Var(definition, flags, _) => {
                self.define(&definition.0.name, &definition.1, flags.contains(ASTFlags::CONSTANT), span)?
            }
            Stmt::Assignment(assignment) => {
                let operator = assignment.0.get_op_assignment_info().map(|info| info.5);
                self.assign(&assignment.1.lhs, operator, &assignment.1.rhs, span)?
            }
            Stmt::If(flow, _) => {
                let mut arms = vec![(self.condition(&flow.expr)?, self.block(&flow.body, used)?)];
                let mut rest = &flow.branch;
                while let [Stmt::If(flow, _)] = rest.statements() {
                    arms.push((self.condition(&flow.expr)?, self.block(&flow.body, used)?));
                    rest = &flow.branch;
                }
                span.expr(Node::If(arms, self.block(rest, used)?.into()))
            }
            Stmt::Switch(switch, _) => self.switch(&switch.0, &switch.1, span, used)?,
            Stmt::While(flow, _) => self.while_loop(flow, span)?,
            Stmt::Do(flow, flags, _) => self.do_loop(flow, flags.contains(ASTFlags::NEGATED), span)?,
            Stmt::For(parts, _) => self.for_loop(
                &parts.0.name,
                parts.1.as_ref().map(|counter| counter.name.as_str()),
                &parts.2,
                span,
            )?,
            Stmt::BreakLoop(value, flags, _) => {
                let label = self
                    .frame
                    .innermost_loop
                    .ok_or_else(|| self.mistake(span, "this is not inside a loop"))?;
                match flags.contains(ASTFlags::BREAK) {
                    true => span.leave(label, self.optional(value.as_deref(), span)?),
                    false => span.expr(Node::Continue(label)),
                }
            }
            Stmt::Return(value, flags, _) => {
                match (flags.contains(ASTFlags::BREAK), value, self.frame.caught) {
                    (true, None, Some(caught)) => span.op(Op::Throw, [span.var(caught)]),
                    (true, ..) => span.op(Op::Throw, [self.optional(value.as_deref(), span)?]),
                    (false, ..) => span.leave(self.frame.function, self.optional(value.as_deref(), span)?),
                }
            }
            Stmt::TryCatch(flow, _) => {
                let body = self.block(&flow.body, used)?.into();
                let handler = self.scoped(|this| {
                    let caught = match &flow.expr {
                        rhai::Expr::Variable(variable, ..) => this.declare(&variable.1, Binding::Variable),
                        _ => this.temporary(),
                    };
                    this.frame.caught = Some(caught);
                    Ok(span.after(
                        [span.define(caught, span.op(Op::Caught, []))],
                        this.block(&flow.branch, used)?,
                    ))
                })?;
                span.expr(Node::Try { body, handler: handler.into() })
            }
            Stmt::Import(..) => {
                return Err(self
                    .mistake(span, "an import cannot stand inside a block or function")
                    .remedy("move it to the top of the file"));
            }
            _ => return Err(self.mistake(span, "rowpump does not support this statement")),
        })
    }

    /// An expression that stands as a statement or a branch.
    fn value(&mut self, expr: &'s rhai::Expr, used: bool) -> Result<Expr> {
        let mut last = expr;
        while let rhai::Expr::Dot(chain, ..) | rhai::Expr::Index(chain, ..) = last {
            last = &chain.rhs;
        }
        match (expr, last) {
            (rhai::Expr::Stmt(block), _) if self.callable(expr).is_none() => self.block(block, used),
            (rhai::Expr::FnCall(call, position), _) | (_, rhai::Expr::MethodCall(call, position)) => {
                let result = self.expr(expr)?;
                Ok(self.discard(result, call, self.span(*position), used))
            }
            _ => self.expr(expr),
        }
    }

    fn discard(&self, result: Expr, call: &rhai::FnCallExpr, span: Span, used: bool) -> Expr {
        let is_own = || {
            call.is_qualified()
                || self.script_function(self.frame.file, &call.name, Some(call.args.len())).is_some()
        };
        match RETURN_THEIR_TEXT.iter().find(|name| **name == call.name) {
            Some(name) if !used && !is_own() => span.op(Op::Discard(name), [result]),
            _ => result,
        }
    }

    fn optional(&mut self, value: Option<&'s rhai::Expr>, span: Span) -> Result<Expr> {
        value.map_or(Ok(span.null()), |value| self.expr(value))
    }

    fn define(&mut self, name: &'s str, value: &'s rhai::Expr, constant: bool, span: Span) -> Result<Expr> {
        if name == "dst" && self.expanding.is_empty() {
            return Err(self
                .mistake(span, "a variable named `dst` would hide the output row")
                .remedy("leave out the `let`"));
        }
        if let Some(closure) = self.callable(value).filter(|_| !self.is_reassigned(name)) {
            self.frame.names.push((name, Binding::Closure(closure)));
            return Ok(span.null());
        }
        let value = self.expr(value)?;
        if constant && matches!(value.node, Node::Const(_)) {
            self.frame.names.push((name, Binding::Literal(value)));
            return Ok(span.null());
        }
        Ok(span
            .define(self.declare(name, if constant { Binding::Constant } else { Binding::Variable }), value))
    }

    /// A `switch` compares as `==` does, so it becomes a row of conditions.
    fn switch(
        &mut self,
        subject: &'s rhai::Expr,
        cases: &'s SwitchCasesCollection,
        span: Span,
        used: bool,
    ) -> Result<Expr> {
        let mut prelude = Vec::new();
        let subject = self.expr(subject)?;
        let at = subject.span;
        let subject = at.var(self.store(subject, &mut prelude));
        let mut tests = vec![Vec::new(); cases.expressions.len()];
        let mut values: Vec<_> = cases
            .cases
            .values()
            .filter(|case| !case.value.is::<Range<i64>>() && !case.value.is::<RangeInclusive<i64>>())
            .collect();
        // They come in the order of their hashes, which changes from run to run.
        values.sort_by_cached_key(|case| format!("{:?}", case.value));
        for case in values {
            let value = self.literal(&case.value, at)?;
            for arm in &case.blocks {
                tests[*arm].push(at.call("==", [subject.clone(), value.clone()]));
            }
        }
        for range in &cases.ranges {
            let (start, end) = match range {
                RangeCase::ExclusiveInt(range, _) => (range.start, range.end),
                RangeCase::InclusiveInt(range, _) => (*range.start(), *range.end()),
            };
            tests[range.index()].push(within(
                subject.clone(),
                at.int(start),
                at.int(end),
                range.is_inclusive(),
            ));
        }
        let mut arms = Vec::new();
        for (arm, tests) in cases.expressions.iter().zip(tests).filter(|(_, tests)| !tests.is_empty()) {
            let mut test = at.expr(Node::Or(tests));
            let guard = self.condition(&arm.lhs)?;
            if guard.constant() != Some(Owned::Bool(true)) {
                test = at.expr(Node::And(vec![test, guard]));
            }
            arms.push((test, self.value(&arm.rhs, used)?));
        }
        let otherwise =
            cases.def_case.map_or(Ok(span.null()), |arm| self.value(&cases.expressions[arm].rhs, used))?;
        Ok(span.after(prelude, span.expr(Node::If(arms, otherwise.into()))))
    }
}

/// Whether `value`, which is trivial, lies in a range.
pub(super) fn within(value: Expr, start: Expr, end: Expr, inclusive: bool) -> Expr {
    let span = value.span;
    span.expr(Node::And(vec![
        span.call(">=", [value.clone(), start]),
        span.call(if inclusive { "<=" } else { "<" }, [value, end]),
    ]))
}
