//! The script's variables: in registers, or in a cell if other functions share them.

use cranelift_codegen::ir;
use cranelift_codegen::ir::types::I64;
use cranelift_frontend::Variable;

use super::emitter::Emitter;
use super::words::{Slot, Words};
use crate::compile::ir::{Span, Var};

/// Where a variable's value is.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Registers(Slot),
    /// At this address: in the arena if a closure captures it, and wherever the caller has `this`.
    Cell(Variable),
}

impl Emitter<'_, '_> {
    fn home(&mut self, var: Var) -> Home {
        if !self.variables.contains_key(&var) {
            let types = &self.program.types;
            let home = match var == Var::THIS || types.captured.contains(&var) {
                true => Home::Cell(self.builder.declare_var(I64)),
                false => Home::Registers(self.slot(types.variables[var.0].kinds)),
            };
            self.variables.insert(var, home);
        }
        self.variables[&var]
    }

    /// The address of the variable's cell, if it has one.
    pub fn cell(&mut self, var: Var) -> Option<ir::Value> {
        match self.home(var) {
            Home::Registers(_) => None,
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
            Home::Registers(_) => self.assign(var, value),
            Home::Cell(_) => {
                let cell = self.list(&[value], span).first;
                self.set_cell(var, cell);
            }
        }
    }

    pub fn read(&mut self, var: Var) -> Words {
        match self.home(var) {
            Home::Registers(slot) => self.get(slot),
            Home::Cell(cell) => {
                let cell = self.builder.use_var(cell);
                self.load(cell, 0, self.program.types.variables[var.0].kinds)
            }
        }
    }

    pub fn assign(&mut self, var: Var, value: Words) {
        match self.home(var) {
            Home::Registers(slot) => self.put(slot, value),
            Home::Cell(cell) => {
                let cell = self.builder.use_var(cell);
                self.store(value, cell, 0);
            }
        }
    }
}
