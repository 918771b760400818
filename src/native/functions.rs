//! Machine code for calls of the script's functions, and for functions as values.
//!
//! A function value is a list in the arena. Its first item holds the address of the code and the
//! length of a whole call. Then come the cells of the variables that it captures, and the arguments
//! so far. To curry it is to extend the list, and so is to call it.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Inst, InstBuilder, StackSlotData, StackSlotKind};
use cranelift_module::Module;

use super::calls::{self, Frame};
use super::emitter::Emitter;
use super::words::{VALUE_SIZE, Words};
use super::{Body, signature};
use crate::compile::ir::{Expr, Invocation, Span, Var};
use crate::data::{Kind, Kinds};

/// Deeper calls are left to the interpreter, whose limit is the one that counts.
const MAX_DEPTH: i64 = 200;

/// The tag of a function value: that of the one kind which scripts never see.
const FUNCTION: i64 = Kind::Unassigned as i64;

impl<'p> Emitter<'_, 'p> {
    pub fn call(&mut self, this: Option<Var>, id: usize, args: &'p [Expr], span: Span) -> Words {
        let args = self.exprs(args);
        let id = self.compilation.functions[id];
        let function = self.compilation.module.declare_func_in_func(id, self.builder.func);
        self.enter(this, span, |emitter| {
            let values = emitter.spill(&args);
            (emitter.builder.ins().call(function, &[emitter.frame, values]), values)
        })
    }

    pub fn closure(&mut self, params: &'p [Var], body: &'p Expr, whole: &Expr) -> Words {
        let captured = Vec::from_iter(whole.free_variables());
        let mut cells = Vec::new();
        for var in &captured {
            let cell = self.cell(*var).expect("a captured variable is in a cell");
            cells.push(self.single(Kind::Int, cell));
        }
        let length = self.int((1 + captured.len() + params.len()) as i64);
        let id = self.compilation.declare(Body { phase: None, captured, params, expr: body });
        let code = self.compilation.module.declare_func_in_func(id, self.builder.func);
        let code = self.builder.ins().func_addr(I64, code);
        cells.insert(0, self.pair(code, length));
        self.list(&cells, whole.span)
    }

    /// Lowering tests the arity before a call. The tests here keep a fault there from being unsafe.
    pub fn invoke(&mut self, how: Invocation, operands: &'p [Expr], expr: &Expr) -> Words {
        let (operands, span) = (self.exprs(operands), expr.span);
        let function = operands[0];
        let is_function = self.builder.ins().icmp_imm_u(IntCC::Equal, function.tag, FUNCTION);
        let this = match how {
            Invocation::Arity => return self.arity(function, is_function),
            Invocation::Curry => None,
            Invocation::Call(this) => Some(this),
        };
        self.interpret_unless(is_function, span);
        let list = self.extend(function, &operands[1..], span);
        let Some(this) = this else { return list };
        let head = self.load(list.first, 0, Kinds::ANY);
        let is_whole = self.builder.ins().icmp(IntCC::Equal, list.second, head.second);
        self.interpret_unless(is_whole, span);
        let signature = self.builder.import_signature(signature(&self.compilation.module, 2));
        self.enter(this, span, |emitter| {
            let values = emitter.builder.ins().iadd_imm_u(list.first, VALUE_SIZE as i64);
            (emitter.builder.ins().call_indirect(signature, head.first, &[emitter.frame, values]), values)
        })
    }

    fn arity(&mut self, function: Words, is_function: ir::Value) -> Words {
        let (end, other) = (self.join(Kinds::INT | Kinds::NULL), self.builder.create_block());
        self.unless(is_function, other);
        let head = self.load(function.first, 0, Kinds::ANY);
        let missing = self.builder.ins().isub(head.second, function.second);
        let missing = self.single(Kind::Int, missing);
        self.arrive(end, missing);
        self.resume_at(other);
        let null = self.null();
        self.arrive(end, null);
        self.meet(end)
    }

    /// Keeps a function value from an op. The interpreter words that error.
    pub fn refuse_functions(&mut self, operands: &[Words], span: Span) {
        for operand in operands.iter().filter(|operand| self.program.types.may_be_function(operand.kinds)) {
            let is_data = self.builder.ins().icmp_imm_u(IntCC::NotEqual, operand.tag, FUNCTION);
            self.interpret_unless(is_data, span);
        }
    }

    /// Makes a call one level deeper. `call` gives the instruction, and the address of its result.
    fn enter(
        &mut self,
        this: Option<Var>,
        span: Span,
        call: impl FnOnce(&mut Self) -> (Inst, ir::Value),
    ) -> Words {
        let depth = self.load_word(self.frame, offset_of!(Frame, depth));
        let has_room = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, depth, MAX_DEPTH);
        self.interpret_unless(has_room, span);
        let deeper = self.builder.ins().iadd_imm_s(depth, 1);
        self.store_word(deeper, self.frame, offset_of!(Frame, depth));
        let cell = match this {
            Some(var) => self.cell(var).unwrap_or_else(|| self.lend(var)),
            None => self.int(0),
        };
        self.store_word(cell, self.frame, offset_of!(Frame, this));
        let (call, result) = call(self);
        let finished = self.builder.inst_results(call)[0];
        self.store_word(depth, self.frame, offset_of!(Frame, depth));
        // A `catch` sees what a method changed before it failed.
        if let Some(var) = this {
            let changed = self.load(cell, 0, Kinds::ANY);
            self.assign(var, changed);
        }
        self.unless(finished, self.handler);
        self.load(result, 0, Kinds::ANY)
    }

    /// A cell on the stack, with the variable's value.
    fn lend(&mut self, var: Var) -> ir::Value {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, VALUE_SIZE as u32, 3);
        let slot = self.builder.create_sized_stack_slot(slot);
        let (cell, value) = (self.builder.ins().stack_addr(I64, slot, 0), self.read(var));
        self.store(value, cell, 0);
        cell
    }

    /// A copy of `items` in the arena, as its address and length.
    pub fn list(&mut self, items: &[Words], span: Span) -> Words {
        let nothing = self.int(0);
        let empty = self.pair(nothing, nothing);
        self.extend(empty, items, span)
    }

    fn extend(&mut self, list: Words, added: &[Words], span: Span) -> Words {
        let (values, count) = (self.spill(&[&[list], added].concat()), self.int(added.len() as i64));
        let has_memory = self.call_rust(calls::extend_list as *const (), [self.frame, values, count]);
        self.interpret_unless(has_memory, span);
        self.load(values, 0, Kinds::ANY)
    }

    fn pair(&mut self, first: ir::Value, second: ir::Value) -> Words {
        Words { tag: self.int(FUNCTION), first, second, kinds: Kinds::ANY }
    }
}
