//! What a script reads and does, which decides how the pump may run it.

use super::foresight::{Foreseen, foreseen};
use super::infer::Types;
use super::ir::{Access, Expr, Node, Op, Phase, Span, Var};
use super::ty::{Shape, Ty};
use super::{Inputs, Script};
use crate::data::Kind;
use crate::lookup::{Signature, Usage};

/// Each effect is given by the first place that has it.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    /// The row body can reach `emit()`, so only `emit()` writes `dst`.
    pub emits: Option<Span>,
    pub changes_state: Option<Span>,
    /// A lookup changes a database, in any phase.
    pub writes: Option<Span>,
    pub numbers_rows: bool,
    /// `src` is used as a whole.
    pub reads_every_column: bool,
    pub lookups: Vec<Usage>,
    /// The row body's lookup calls whose arguments can be worked out before it runs.
    pub foreseen: Vec<Foreseen>,
}

pub(super) fn effects(script: &Script, inputs: &Inputs, types: &Types) -> Effects {
    let unused = |lookup: &Signature| Usage {
        columns: vec![lookup.columns.len() == 1; lookup.columns.len()],
        ..Usage::default()
    };
    let mut effects = Effects { lookups: inputs.lookups.iter().map(unused).collect(), ..Effects::default() };
    effects.foreseen = foreseen(&script.inlined);
    script.inlined.visit(&[Phase::Row], &mut |expr| effects.note_in_row(expr));
    script.inlined.visit(&Phase::ALL, &mut |expr| effects.note(expr, inputs, types));
    for function in &script.inlined.functions {
        effects.use_columns(&function.body.ty, None);
    }
    effects
}

impl Effects {
    fn note_in_row(&mut self, expr: &Expr) {
        let effect = match &expr.node {
            Node::Op(Op::Emit, _) => &mut self.emits,
            Node::Op(Op::State(_, Access::Set | Access::Append(_) | Access::Push), _) => {
                &mut self.changes_state
            }
            Node::Op(Op::State(_, Access::Call(function, _)), _)
                if crate::script::stock::changes_receiver(function.name) =>
            {
                &mut self.changes_state
            }
            _ => return,
        };
        effect.get_or_insert(expr.span);
    }

    fn note(&mut self, expr: &Expr, inputs: &Inputs, types: &Types) {
        match expr.op() {
            Some(Op::RowNumber) => self.numbers_rows = true,
            Some(Op::SourceRow) => self.reads_every_column = true,
            Some(Op::Lookup { id, all, .. }) => {
                self.lookups[*id].called = true;
                self.lookups[*id].all_rows |= all;
                self.writes = self.writes.or(inputs.lookups[*id].writes.then_some(expr.span));
            }
            _ => {}
        }
        match &expr.node {
            Node::Op(Op::Is(Kind::Null), _) => {}
            Node::Op(Op::Function(function), args)
                if matches!(function.name, "==" | "!=")
                    && args.iter().any(|arg| arg.ty.kinds.single() == Some(Kind::Null)) => {}
            Node::Op(Op::Function(function), args)
                if function.name == "[]" && args[1].constant().is_some() =>
            {
                self.use_columns(&args[0].ty, Some((&args[1], inputs)))
            }
            // From these a row goes on where its type does not follow it.
            Node::Op(..)
            | Node::Mutate(..)
            | Node::Call(..)
            | Node::Invoke(..)
            | Node::Closure(..)
            | Node::Set(Var::THIS, _) => {
                let receiver = expr.changed_variable().map(|var| &types.variables[var.0]);
                let operands = expr.children().into_iter().map(|operand| &operand.ty);
                operands.chain(receiver).for_each(|value| self.use_columns(value, None));
            }
            _ => {}
        }
    }

    /// Notes that the script reads one field of the rows that `value` can be, or else all of them.
    fn use_columns(&mut self, value: &Ty, field: Option<(&Expr, &Inputs)>) {
        for shape in &value.shapes {
            match (shape, field) {
                (Shape::Lookup(id), Some((key, inputs))) => match inputs.field(*id, key) {
                    Some(position) => self.lookups[*id].columns[position] = true,
                    None => self.lookups[*id].columns.fill(true),
                },
                (Shape::Lookup(id) | Shape::LookupAll(id), _) => self.lookups[*id].columns.fill(true),
                _ => {}
            }
        }
    }
}
