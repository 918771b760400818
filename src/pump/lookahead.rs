//! Tells the lookups which calls a chunk's rows will make, so that they can answer them together.

use std::ops::Range;

use smallvec::SmallVec;

use crate::compile::foresight::{Arguments, Foreseen, Formula};
use crate::data::Value;
use crate::functions::Context;
use crate::lookup::{Lookups, Picked};
use crate::plan::Plan;
use crate::read::Rows;
use crate::runtime::apply_pure;

/// A chunk's formulas are given up once their values take this much.
const MOST_BYTES: usize = 16 << 20;

pub(super) struct Lookahead<'a> {
    pub plan: &'a Plan,
    pub rows: &'a Rows<'a>,
    /// Holds the values of formulas until the chunk ends.
    pub context: &'a Context,
}

impl<'a> Lookahead<'a> {
    /// Announces the calls of these rows to a lookup that has no table.
    pub fn announce(&self, range: Range<usize>, lookups: &mut Lookups) {
        for call in &self.plan.program.effects.foreseen {
            let calls = range.clone().map(|index| self.args(call, index));
            lookups.anticipate(&self.plan.catalog, call.lookup, calls);
        }
    }

    /// The rows that a call will pick from its lookup's table.
    pub fn pick(&self, call: &'a Foreseen) -> Option<Picked<'a>> {
        let Plan { program, catalog, .. } = self.plan;
        match &call.args {
            Arguments::Columns(names) => {
                let slots = Vec::from_iter(names.iter().map(|name| program.source_slots[*name]));
                Picked::find(catalog, call.lookup, &slots, self.rows.all())
            }
            Arguments::Guessed(_, formulas) => Picked::guess(catalog, call.lookup, formulas.len(), || {
                let args = (0..self.rows.len()).flat_map(|index| self.args(call, index));
                bumpalo::collections::Vec::from_iter_in(args, &self.context.arena).into_bump_slice()
            }),
        }
    }

    /// An argument that cannot be worked out is null.
    fn args(&self, call: &'a Foreseen, index: usize) -> impl Iterator<Item = Value<'a>> {
        let row = self.rows.get(index).ok();
        let count = match &call.args {
            Arguments::Columns(names) => names.len(),
            Arguments::Guessed(_, formulas) => formulas.len(),
        };
        let arg = move |position: usize| match &call.args {
            Arguments::Columns(names) => Some(self.column(names[position], row?)),
            Arguments::Guessed(_, formulas) => self.value(&formulas[position], row?),
        };
        (0..count).map(move |position| arg(position).unwrap_or(Value::Null))
    }

    fn column(&self, name: usize, row: &[Value<'a>]) -> Value<'a> {
        row[self.plan.program.source_slots[name]]
    }

    fn value(&self, formula: &'a Formula, row: &[Value<'a>]) -> Option<Value<'a>> {
        let arena = Some(&self.context.arena).filter(|arena| arena.allocated_bytes() <= MOST_BYTES)?;
        match formula {
            Formula::Column(name) => Some(self.column(*name, row)),
            Formula::Const(value) => Some(value.view(arena)),
            Formula::Op(op, operands) => {
                let mut args = SmallVec::<[Value; 4]>::new();
                for operand in operands {
                    args.push(self.value(operand, row)?);
                }
                apply_pure(op, &mut args, self.context)?.ok()
            }
            Formula::If(parts) => {
                let [test, then, otherwise] = &**parts;
                self.value(if self.value(test, row)? == Value::Bool(true) { then } else { otherwise }, row)
            }
            Formula::Coalesce(choices) => {
                choices.iter().filter_map(|choice| self.value(choice, row)).find(|value| !value.is_null())
            }
        }
    }
}
