//! The script's variables: in registers, or in a cell if other functions share them.

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, InstBuilder};
use cranelift_frontend::Variable;

use super::emitter::Emitter;
use super::words::{Slot, Words};
use crate::compile::ir::{Span, Var};
use crate::data::Kinds;

/// Where a variable's value is.
#[derive(Clone, Copy)]
pub(super) enum Home {
    /// With a flag for whether its array or map is unshared, as `edits.rs` means it.
    Registers { slot: Slot, unshared: Variable },
    /// At this address: in the arena if a closure captures it, and wherever the caller has `this`.
    Cell(Variable),
}

impl Emitter<'_, '_> {
    fn home(&mut self, var: Var) -> Home {
        if !self.variables.contains_key(&var) {
            let types = &self.program.types;
            let home = match var == Var::THIS || types.captured.contains(&var) {
                true => Home::Cell(self.builder.declare_var(I64)),
                false => Home::Registers {
                    slot: self.slot(types.variables[var.0].kinds),
                    unshared: self.builder.declare_var(I8),
                },
            };
            self.variables.insert(var, home);
        }
        self.variables[&var]
    }

    /// The address of the variable's cell, if it has one.
    pub fn cell(&mut self, var: Var) -> Option<ir::Value> {
        match self.home(var) {
            Home::Registers { .. } => None,
            Home::Cell(cell) => Some(self.builder.use_var(cell)),
        }
    }

    /// A closure can be called without a `this`. The interpreter words the error of using it then.
    pub fn require_this(&mut self, span: Span) {
        let cell = self.cell(Var::THIS).expect("`this` is in a cell");
        self.interpret_unless(cell, span);
    }

    pub fn set_cell(&mut self, var: Var, address: ir::Value) {
        if let Home::Cell(cell) = self.home(var) {
            self.builder.def_var(cell, address);
        }
    }

    /// Starts a variable anew: closures that captured it before keep the cell that they have.
    pub fn define(&mut self, var: Var, value: Words, span: Span) {
        match self.home(var) {
            Home::Registers { .. } => self.assign(var, value),
            Home::Cell(_) => {
                let cell = self.list(&[value], span).first;
                self.set_cell(var, cell);
            }
        }
    }

    pub fn read(&mut self, var: Var) -> Words {
        self.share(var);
        self.peek(var)
    }

    pub fn assign(&mut self, var: Var, value: Words) {
        self.share(var);
        self.replace(var, value);
    }

    /// `read`, for a use that keeps no reference to the variable's array or map.
    pub fn peek(&mut self, var: Var) -> Words {
        match self.home(var) {
            Home::Registers { slot, .. } => self.get(slot),
            Home::Cell(cell) => {
                let cell = self.builder.use_var(cell);
                self.load(cell, 0, self.program.types.variables[var.0].kinds)
            }
        }
    }

    /// `assign`, for a caller that has set the flag.
    pub fn replace(&mut self, var: Var, value: Words) {
        match self.home(var) {
            Home::Registers { slot, .. } => self.put(slot, value),
            Home::Cell(cell) => {
                let cell = self.builder.use_var(cell);
                self.store(value, cell, 0);
            }
        }
    }

    pub fn is_unshared(&mut self, var: Var) -> ir::Value {
        match self.home(var) {
            Home::Registers { unshared, .. } => self.builder.use_var(unshared),
            Home::Cell(_) => self.builder.ins().iconst(I8, 0),
        }
    }

    pub fn set_unshared(&mut self, var: Var, flag: ir::Value) {
        if let Home::Registers { unshared, .. } = self.home(var) {
            self.builder.def_var(unshared, flag);
        }
    }

    pub fn can_be_unshared(&self, var: Var) -> bool {
        self.program.types.variables[var.0].kinds.overlaps(Kinds::ARRAY | Kinds::MAP)
    }

    fn share(&mut self, var: Var) {
        if self.can_be_unshared(var) {
            let no = self.builder.ins().iconst(I8, 0);
            self.set_unshared(var, no);
        }
    }
}
