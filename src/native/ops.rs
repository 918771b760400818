//! Machine code for ops: inline where that is simple, and otherwise a call into the runtime.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData};

use super::calls::{self, Frame, Helper};
use super::emitter::Emitter;
use super::shortcuts::Use;
use super::words::Words;
use crate::compile::Shape;
use crate::compile::foresight;
use crate::compile::ir::{Expr, Node, Op, Phase, Var};
use crate::data::{Kind, Kinds, Owned, Row};
use crate::runtime::Host;

impl<'p> Emitter<'_, 'p> {
    pub fn op(&mut self, op: &'p Op, operands: &'p [Expr], expr: &'p Expr) -> Words {
        let kinds = expr.ty.kinds;
        let args = match operands {
            [Expr { node: Node::Var(var), .. }, rest @ ..]
                if *var != Var::THIS && only_inspects(op, kinds) && rest.iter().all(Expr::is_trivial) =>
            {
                [vec![self.peek(*var)], self.exprs(rest)].concat()
            }
            _ => self.exprs(operands),
        };
        self.refuse_functions(&args, expr.span);
        let by_runtime = |this: &mut Self| {
            let foreseen = foresight::position(&this.program.effects.foreseen, expr);
            let helper: Helper = match op {
                Op::Function(_) => match args.len() {
                    1 => calls::function::<1>,
                    2 => calls::function::<2>,
                    3 => calls::function::<3>,
                    4 => calls::function::<4>,
                    _ => calls::apply,
                },
                Op::Emit => calls::emit,
                Op::Lookup { .. } if foreseen.is_some() => calls::picked_lookup,
                Op::Lookup { .. } => calls::lookup,
                Op::State(..) => calls::state,
                _ => calls::apply,
            };
            let values = this.call_runtime(helper, op, expr.span, &args, foreseen);
            this.load(values, args.len(), kinds)
        };
        match op {
            Op::Source(name) if self.phase == Some(Phase::Row) => {
                let source = self.load_word(self.frame, offset_of!(Frame, source));
                self.load(source, self.program.source_slots[*name], kinds)
            }
            Op::SetDst(name) => {
                let dst = self.load_word(self.host, offset_of!(Host, dst));
                self.store(args[0], dst, self.program.output_slots[*name]);
                self.null()
            }
            Op::Is(kind) => {
                let is = self.is(args[0], *kind);
                self.bool(is)
            }
            Op::Expect(wanted, _) if args[0].kinds.within(*wanted) => args[0],
            Op::Expect(wanted, _) => self.or_else(kinds, by_runtime, |this, other| {
                let tests: Vec<_> = wanted.iter().map(|kind| this.is(args[0], kind)).collect();
                let is_wanted = tests
                    .into_iter()
                    .reduce(|a, b| this.builder.ins().bor(a, b))
                    .expect("some kind is wanted");
                this.unless(is_wanted, other);
                this.narrow(args[0], *wanted)
            }),
            Op::Step => self.or_else(kinds, by_runtime, |this, exhausted| {
                let left = this.load_word(this.host, offset_of!(Host, steps_left));
                let has_more = this.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, left, 0);
                this.unless(has_more, exhausted);
                let left = this.builder.ins().iadd_imm_s(left, -1);
                this.store_word(left, this.host, offset_of!(Host, steps_left));
                this.null()
            }),
            Op::Function(function) => self.function_call(function.name, operands, &args, kinds, by_runtime),
            _ => by_runtime(self),
        }
    }

    fn function_call(
        &mut self,
        name: &str,
        operands: &[Expr],
        args: &[Words],
        result: Kinds,
        by_runtime: impl FnOnce(&mut Self) -> Words,
    ) -> Words {
        if let ("==" | "!=", Some(null)) = (name, args.iter().position(|arg| arg.kinds == Kinds::NULL)) {
            let condition = if name == "==" { IntCC::Equal } else { IntCC::NotEqual };
            let flag = self.builder.ins().icmp_imm_u(condition, args[1 - null].tag, Kind::Null as i64);
            return self.bool(flag);
        }
        if let Some(column) = self.lookup_column(name, operands) {
            return self.or_else(result, by_runtime, |this, other| {
                let is_row = this.is(args[0], Kind::Row);
                this.unless(is_row, other);
                let values = this.load_word(args[0].first, offset_of!(Row, values));
                this.load(values, column, result)
            });
        }
        let types = operands.iter().map(|operand| &operand.ty).collect();
        let literal = operands.iter().enumerate().rev().find_map(|(at, operand)| Some((at, operand.text()?)));
        let floats = operands.iter().map(literal_float).collect();
        self.by_shortcut(&Use { name, args, types, literal, floats, result }, by_runtime)
    }

    pub fn mutate(&mut self, var: Var, op: &'p Op, operands: &'p [Expr], expr: &'p Expr) -> Words {
        let mut args = self.exprs(operands);
        args.insert(0, self.peek(var));
        self.refuse_functions(&args, expr.span);
        let receiver = &self.program.types.variables[var.0];
        let by_runtime = |this: &mut Self| {
            let (flags, unshared) = (MemFlagsData::trusted(), offset_of!(Frame, editor.unshared) as i32);
            if this.can_be_unshared(var) {
                let flag = this.is_unshared(var);
                this.builder.ins().store(flags, flag, this.frame, unshared);
            }
            let values = this.call_runtime(calls::mutate, op, expr.span, &args, None);
            if this.can_be_unshared(var) {
                let flag = this.builder.ins().load(I8, flags, this.frame, unshared);
                this.set_unshared(var, flag);
            }
            (this.load(values, 0, receiver.kinds), this.load(values, args.len(), expr.ty.kinds))
        };
        let (changed, result) = if let Op::Append(_) = op {
            let types = vec![receiver, &operands[0].ty];
            let floats = vec![None, literal_float(&operands[0])];
            let call = Use { name: "+=", args: &args, types, literal: None, floats, result: receiver.kinds };
            (self.by_shortcut(&call, |this| by_runtime(this).0), self.null())
        } else {
            by_runtime(self)
        };
        self.replace(var, changed);
        result
    }

    /// `if test { n += 1; }` and its kin as a choice between two values. A test of the data is hard to
    /// predict, and a wrong guess costs more than the arithmetic.
    pub fn without_branching(&mut self, arms: &'p [(Expr, Expr)], otherwise: &Expr) -> Option<Words> {
        let ([(test, then)], Node::Block(nothing)) = (arms, &otherwise.node) else { return None };
        let Node::Block(statements) = &then.node else { return None };
        let ([], [change]) = (nothing.as_slice(), statements.as_slice()) else { return None };
        let (var, name, amount) = counting(change)?;
        if self.program.types.variables[var.0].kinds != Kinds::INT {
            return None;
        }
        let test = self.expr(test);
        let holds = self.scalar(test, Kind::Bool);
        let (old, amount, zero) = (self.read(var), self.int(amount), self.int(0));
        let amount = self.builder.ins().select(holds, amount, zero);
        Some(self.or_else(
            Kinds::NULL,
            |this| this.expr(change),
            |this, overflow| {
                let sum = this.int_arithmetic(name, old.first, amount, overflow);
                let sum = this.single(Kind::Int, sum);
                this.assign(var, sum);
                this.null()
            },
        ))
    }

    /// The position that `row.field` reads, if the row can come from one lookup only.
    fn lookup_column(&self, name: &str, operands: &[Expr]) -> Option<usize> {
        match (name, operands) {
            ("[]", [row, key]) if let [Shape::Lookup(id)] = row.ty.shapes.as_slice() => {
                self.program.inputs.field(*id, key)
            }
            _ => None,
        }
    }

    /// The value of `quick`, or of `general` if `quick` jumps to the block that it is given.
    fn or_else(
        &mut self,
        kinds: Kinds,
        general: impl FnOnce(&mut Self) -> Words,
        quick: impl FnOnce(&mut Self, Block) -> Words,
    ) -> Words {
        let (end, other) = (self.join(kinds), self.cold_block());
        let value = quick(self, other);
        self.arrive(end, value);
        self.resume_at(other);
        let value = general(self);
        self.arrive(end, value);
        self.meet(end)
    }
}

/// The variable, operator and amount of `n += 1`, `n -= 1`, `n = n + 1` and the like.
fn counting(statement: &Expr) -> Option<(Var, &'static str, i64)> {
    let (var, name, amount) = match &statement.node {
        Node::Mutate(var, Op::Append(_), args) => (*var, "+", &args[0]),
        Node::Set(var, value)
            if let Node::Op(op, args) = &value.node
                && let [Expr { node: Node::Var(same), .. }, amount] = args.as_slice()
                && same == var =>
        {
            (*var, op.function_name(), amount)
        }
        _ => return None,
    };
    let (Node::Const(Owned::Int(amount)), "+" | "-") = (&amount.node, name) else { return None };
    Some((var, name, *amount))
}

/// Whether the result of `op` cannot refer to the array or map that is its first operand.
fn only_inspects(op: &Op, result: Kinds) -> bool {
    match op {
        Op::Function(function) => matches!(function.name, "[]" | "get") || !result.overlaps(Kinds::CONTAINER),
        _ => matches!(op, Op::Is(_)),
    }
}

fn literal_float(operand: &Expr) -> Option<(i64, u32)> {
    if let Node::Const(Owned::Float(float)) = operand.node {
        crate::functions::short_form(float)
    } else {
        None
    }
}
