//! Builds one function: its entry and exit, its blocks, and its calls into Rust.

use std::collections::HashMap;
use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self, Block, InstBuilder, SigRef, StackSlot, StackSlotData, StackSlotKind, types,
};
use cranelift_frontend::FunctionBuilder;
use cranelift_module::Module;

use super::calls::{self, Frame, Helper, Site};
use super::variables::Home;
use super::words::{Slot, VALUE_SIZE, Words};
use super::{Body, Compilation, signature};
use crate::compile::Program;
use crate::compile::ir::{Label, Op, Phase, Span, Var};
use crate::data::Kinds;
use crate::functions::Builtin;

pub(super) struct Emitter<'e, 'p> {
    pub builder: FunctionBuilder<'e>,
    pub program: &'p Program,
    pub compilation: &'e mut Compilation<'p>,
    /// `None` in a function that any phase may call.
    pub phase: Option<Phase>,
    pub frame: ir::Value,
    pub host: ir::Value,
    /// Where an op that fails goes: the nearest `catch`, or out of the function.
    pub handler: Block,
    pub targets: HashMap<Label, Target>,
    pub variables: HashMap<Var, Home>,
    /// The operands and the result of a call. One call ends before the next is set up.
    scratch: StackSlot,
    three_words: SigRef,
}

/// Where paths meet again, with the value that they bring.
#[derive(Clone, Copy)]
pub(super) struct Join {
    block: Block,
    slot: Slot,
}

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub end: Join,
    pub next_pass: Block,
}

impl<'e, 'p> Emitter<'e, 'p> {
    pub fn new(
        mut builder: FunctionBuilder<'e>,
        compilation: &'e mut Compilation<'p>,
        phase: Option<Phase>,
    ) -> Self {
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let frame = builder.block_params(entry)[0];
        let host =
            builder.ins().load(I64, ir::MemFlagsData::trusted(), frame, offset_of!(Frame, host) as i32);
        let scratch = builder.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            VALUE_SIZE as u32,
            3,
        ));
        let three_words = builder.import_signature(signature(&compilation.module, 3));
        let handler = builder.create_block();
        Self {
            builder,
            program: compilation.program,
            compilation,
            phase,
            frame,
            host,
            handler,
            targets: HashMap::new(),
            variables: HashMap::new(),
            scratch,
            three_words,
        }
    }

    pub fn function(mut self, body: &Body<'p>) {
        let entry = self.builder.current_block().expect("the entry block is open");
        let values = self.builder.block_params(entry)[1];
        if body.phase.is_none() {
            let this = self.load_word(self.frame, offset_of!(Frame, this));
            self.set_cell(Var::THIS, this);
        }
        for (position, var) in body.captured.iter().enumerate() {
            let cell = self.load(values, position, Kinds::INT);
            self.set_cell(*var, cell.first);
        }
        for (position, param) in body.params.iter().enumerate() {
            let value = self.load(values, body.captured.len() + position, Kinds::ANY);
            self.define(*param, value, body.expr.span);
        }
        let result = self.expr(body.expr);
        self.store(result, values, 0);
        self.exit(true);
        self.builder.set_cold_block(self.handler);
        self.builder.switch_to_block(self.handler);
        self.exit(false);
        self.builder.seal_all_blocks();
        self.builder.finalize(self.compilation.module.target_config());
    }

    fn exit(&mut self, finished: bool) {
        let finished = self.builder.ins().iconst(types::I8, i64::from(finished));
        self.builder.ins().return_(&[finished]);
    }

    pub fn cold_block(&mut self) -> Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on if `condition` holds, and to `otherwise` if not.
    pub fn unless(&mut self, condition: ir::Value, otherwise: Block) {
        let next = self.builder.create_block();
        self.builder.ins().brif(condition, next, &[], otherwise, &[]);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    /// Ends the current block. What is emitted next, until a switch, is never reached.
    pub fn jump(&mut self, target: Block) {
        self.builder.ins().jump(target, &[]);
        let unreachable = self.builder.create_block();
        self.builder.seal_block(unreachable);
        self.builder.switch_to_block(unreachable);
    }

    /// Leaves an unreachable block for `block`.
    pub fn resume_at(&mut self, block: Block) {
        self.builder.ins().trap(ir::TrapCode::unwrap_user(1));
        self.builder.switch_to_block(block);
    }

    pub fn join(&mut self, kinds: Kinds) -> Join {
        Join { block: self.builder.create_block(), slot: self.slot(kinds) }
    }

    pub fn arrive(&mut self, join: Join, value: Words) {
        self.put(join.slot, value);
        self.jump(join.block);
    }

    /// Goes on from where the paths meet, once all have arrived.
    pub fn meet(&mut self, join: Join) -> Words {
        self.resume_at(join.block);
        self.get(join.slot)
    }

    /// Puts `args` on the stack, with room for a result after them.
    pub fn spill(&mut self, args: &[Words]) -> ir::Value {
        let size = &mut self.builder.func.sized_stack_slots[self.scratch].size;
        *size = (*size).max(((args.len() + 1) * VALUE_SIZE) as u32);
        let values = self.builder.ins().stack_addr(I64, self.scratch, 0);
        for (position, arg) in args.iter().enumerate() {
            self.store(*arg, values, position);
        }
        values
    }

    /// Calls a Rust function of three words that returns a bool.
    pub fn call_rust(&mut self, function: *const (), args: [ir::Value; 3]) -> ir::Value {
        let function = self.address(function);
        let call = self.builder.ins().call_indirect(self.three_words, function, &args);
        self.builder.inst_results(call)[0]
    }

    /// Has `helper` apply `op`. Gives the stack address of the operands, which the result follows.
    pub fn call_runtime(
        &mut self,
        helper: Helper,
        op: &'p Op,
        span: Span,
        args: &[Words],
        foreseen: Option<usize>,
    ) -> ir::Value {
        let overloads = if let Op::Function(function) = op { &function.overloads[..] } else { &[] };
        let may_fit = |builtin: &&Builtin| {
            builtin.params.iter().zip(args).all(|((_, kinds), arg)| kinds.overlaps(arg.kinds))
        };
        let taken =
            |builtin: &Builtin| (calls::packed(builtin.params.iter().map(|(_, kinds)| *kinds)), builtin.run);
        let overloads = overloads
            .iter()
            .copied()
            .filter(may_fit)
            .filter(|_| args.len() <= calls::MAX_PACKED)
            .map(taken)
            .collect();
        let sites = &mut self.compilation.data.sites;
        sites.push(Box::new(Site { op, span, operands: args.len(), foreseen, overloads }));
        let site: *const Site = &*sites[sites.len() - 1];
        let site = self.address(site);
        let values = self.spill(args);
        let finished = self.call_rust(helper as *const (), [self.frame, site, values]);
        self.unless(finished, self.handler);
        values
    }

    /// Goes on if `condition` holds, and gives the row to the interpreter if not.
    pub fn interpret_unless(&mut self, condition: ir::Value, span: Span) {
        let (next, give_up) = (self.builder.create_block(), self.cold_block());
        self.builder.ins().brif(condition, next, &[], give_up, &[]);
        self.builder.switch_to_block(give_up);
        self.call_runtime(calls::apply, &Op::Interpret, span, &[], None);
        self.resume_at(next);
    }
}
