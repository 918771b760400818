//! Cuts out a part of the script that SQL has no form for, and calls it as a function of its inputs.

use std::collections::BTreeSet;

use super::term::{Form, TRUE, Term, UNASSIGNED, call, text, when};
use super::{Deriver, Slot};
use crate::compile::Ty;
use crate::compile::ir::{Definition, Expr, Label, Node, Op, Phase, Var};
use crate::data::Kinds;
use crate::staged::functions::exact_name;
use crate::staged::layout::ROW;
use crate::staged::pieces::{PREFIX, Piece};
use crate::staged::stage::unused;

/// What a piece takes from its row, and changes.
#[derive(Default)]
struct Uses {
    variables: BTreeSet<usize>,
    changed: BTreeSet<usize>,
    source: BTreeSet<usize>,
    dst: BTreeSet<usize>,
    dst_reads: Vec<(usize, Ty)>,
    numbered: bool,
}

impl Deriver<'_> {
    pub(super) fn piece(&mut self, whole: &Expr) -> Option<Term> {
        let (program, span) = (self.program, whole.span);
        let mut expr = whole.clone();
        self.confine(&mut expr, &mut Vec::new());
        if matches!(expr.op(), Some(Op::Interpret)) {
            return self.give_up();
        }
        let Uses { variables, changed, source, dst, dst_reads, numbered } = self.uses(&expr);
        let mut args = Vec::new();
        for var in &variables {
            args.push(self.read(Var(*var))?.exact());
        }
        args.extend(source.iter().map(|slot| self.source[*slot].exact()));
        args.extend(dst.iter().map(|column| self.slots[&Slot::Dst(*column)].exact()));
        args.extend([ROW.into(), self.file.exact()].into_iter().filter(|_| numbered));

        let variable =
            |var: &usize| Expr { ty: program.types.variables[*var].clone(), ..span.var(Var(*var)) };
        let has_value = !whole.ty.kinds.within(Kinds::NULL);
        let mut results: Vec<Expr> = changed.iter().map(variable).collect();
        let mut statements = Vec::new();
        if has_value {
            results.insert(0, expr)
        } else {
            statements.push(expr)
        }
        let is_single = results.len() == 1 && dst.is_empty();
        let array = |node| Expr { node, span, ty: Ty::of(Kinds::ARRAY) };
        statements.push(array(Node::Op(Op::Array, results)));

        let line = format!("{PREFIX}{}", program.script.place(span).line());
        let name = unused(&line, |name| self.pieces.all.iter().all(|piece| piece.name != name));
        let called = Term::new(when(&self.reached(TRUE), &call(&name, args)), Form::Call, Kinds::ANY);
        let first_changed = changed.first().and_then(|var| program.script.symbols.variables[*var].as_deref());
        let result = self.checked(called, first_changed.filter(|_| is_single).unwrap_or("result")).sql;
        let mut items = (0_usize..).map(|position| match is_single {
            true => result.clone(),
            false => call(&exact_name("[]"), [&result, &position.to_string()]),
        });
        let mut next = |ty: &Ty| Term::typed(items.next().unwrap_or_default(), Form::Exact, ty);
        let value = if has_value { next(&whole.ty) } else { Term::null() };
        self.slots.extend(changed.iter().map(|var| (Slot::Var(*var), next(&program.types.variables[*var]))));
        let assigned = next(&Ty::default()).sql;
        for column in &dst {
            let known = &program.outputs[0].columns[*column];
            let ty = Ty::new(Kinds::ANY | UNASSIGNED, known.likely);
            self.slots.insert(
                Slot::Dst(*column),
                Term::typed(call("rhai_column", [&assigned, &text(&known.name)]), Form::Exact, &ty),
            );
        }
        self.pieces.all.push(Piece {
            name,
            definition: Definition {
                params: variables.into_iter().map(Var).collect(),
                body: array(Node::Block(statements)),
            },
            source: source.into_iter().collect(),
            dst: dst.into_iter().collect(),
            dst_reads,
            numbered,
        });
        Some(value)
    }

    /// Makes the piece give its row up wherever it would act outside itself.
    fn confine(&self, expr: &mut Expr, labels: &mut Vec<Label>) {
        let mut escapes = false;
        match &expr.node {
            Node::Scope(label, _) | Node::Loop(label, _) | Node::For { label, .. } => labels.push(*label),
            Node::Leave(label, _) | Node::Continue(label) => escapes = !labels.contains(label),
            Node::Call(..) => self
                .program
                .script
                .inlined
                .visit_from(vec![expr], &mut |inner| escapes |= self.acts_outside(inner)),
            _ => escapes = self.acts_outside(expr),
        }
        if escapes {
            *expr = expr.span.op(Op::Interpret, []);
        }
        expr.children_mut().into_iter().for_each(|child| self.confine(child, labels));
    }

    fn acts_outside(&self, expr: &Expr) -> bool {
        match expr.op() {
            Some(Op::Lookup { id, .. }) => !self.can_call(*id),
            // The columns of `dst` come back by name.
            Some(Op::SetDstRow | Op::SetDstAt | Op::DstRow | Op::DstHas) => {
                let output = &self.program.outputs[0];
                output.names.iter().enumerate().any(|(column, name)| output.position(name) != Some(column))
            }
            op => matches!(op, Some(Op::Emit | Op::EmitTo(_) | Op::Print)),
        }
    }

    fn uses(&self, expr: &Expr) -> Uses {
        let (program, mut uses) = (self.program, Uses::default());
        program.script.inlined.visit_from(vec![expr], &mut |expr| {
            if let Some(var) = expr.variable()
                && self.slots.contains_key(&Slot::Var(var.0))
            {
                uses.variables.insert(var.0);
                uses.changed.extend(expr.changed_variable().map(|var| var.0));
            }
            match expr.op() {
                Some(Op::Source(name)) => uses.source.extend([program.source_slots[*name]]),
                Some(Op::SourceRow) => uses.source.extend(0..self.source.len()),
                Some(Op::Dst(name)) => {
                    uses.dst.insert(program.output_slots[*name]);
                    uses.dst_reads.push((program.output_slots[*name], expr.ty.clone()));
                }
                Some(Op::SetDst(name)) => uses.dst.extend([program.output_slots[*name]]),
                Some(Op::DstRow | Op::DstHas | Op::SetDstAt | Op::SetDstRow) => {
                    uses.dst.extend(0..program.outputs[0].columns.len())
                }
                Some(Op::RowNumber | Op::FileName) => uses.numbered = true,
                _ => {}
            }
        });
        uses
    }

    /// Splits a row's limit on operations between the pieces. The script judges a row that needs more.
    pub(super) fn share_operations(&mut self) {
        let mut calls = 0;
        self.program
            .script
            .inlined
            .visit(&[Phase::Row], &mut |expr| calls += u64::from(matches!(expr.op(), Some(Op::Step))));
        match self.plan.job.limits.operations.checked_sub(calls) {
            Some(left) => self.pieces.operations = left / self.pieces.all.len().max(1) as u64,
            None => self.flags = vec![TRUE.into()],
        }
    }
}
