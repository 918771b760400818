//! Machine code for ops. A shortcut handles operands of certain kinds, and leaves to the runtime
//! every case that it is not sure of: an overflow, an index out of range, an error.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self, Block, InstBuilder, MemFlagsData};

use super::calls::{self, Frame, Tail};
use super::emitter::Emitter;
use super::words::{VALUE_SIZE, Words};
use crate::compile::ir::{Expr, Node, Op, Phase, Var};
use crate::compile::{Shape, Ty};
use crate::data::{Kind, Kinds, Owned, Row};
use crate::runtime::Host;

const COMPARISONS: [(&str, IntCC, FloatCC); 6] = [
    ("==", IntCC::Equal, FloatCC::Equal),
    ("!=", IntCC::NotEqual, FloatCC::NotEqual),
    ("<", IntCC::SignedLessThan, FloatCC::LessThan),
    ("<=", IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
    (">", IntCC::SignedGreaterThan, FloatCC::GreaterThan),
    (">=", IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
];

/// The operand kinds for which each function has a shortcut.
fn shortcuts(name: &str, arity: usize) -> &'static [&'static [Kind]] {
    use Kind::*;
    match (name, arity) {
        ("+" | "-" | "*" | "/", 2) => &[&[Int, Int], &[Float, Float], &[Int, Float], &[Float, Int]],
        ("%" | "&" | "|" | "^", 2) => &[&[Int, Int]],
        ("==" | "!=", 2) => &[&[Int, Int], &[Text, Text], &[Char, Char], &[Float, Float], &[Bool, Bool]],
        ("<" | "<=" | ">" | ">=", 2) => &[&[Int, Int], &[Char, Char], &[Float, Float]],
        ("!", 1) => &[&[Bool]],
        ("to_int", 1) => &[&[Char]],
        ("len", 1) => &[&[Array]],
        ("is_empty", 1) => &[&[Text], &[Array]],
        ("[]", 2) => &[&[Array, Int]],
        ("+=", 2) => &[&[Int, Int], &[Float, Float], &[Text, Char]],
        _ => &[],
    }
}

/// One use of a function, as its shortcuts see it.
struct Use<'u> {
    name: &'u str,
    args: &'u [Words],
    types: Vec<&'u Ty>,
    /// The operands that are literal texts.
    texts: Vec<Option<&'u str>>,
    result: Kinds,
}

impl<'p> Emitter<'_, 'p> {
    pub fn op(&mut self, op: &'p Op, operands: &'p [Expr], expr: &'p Expr) -> Words {
        let (args, kinds) = (self.exprs(operands), expr.ty.kinds);
        self.refuse_functions(&args, expr.span);
        let by_runtime = |this: &mut Self| {
            let direct_call = match op {
                Op::Lookup { id, all: false, named: true } => this.program.effects.direct_call(*id, operands),
                _ => None,
            };
            let values = this.call_runtime(op, expr.span, &args, direct_call);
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
            Op::Function(function) => {
                if let Some(null) = args
                    .iter()
                    .position(|arg| arg.kinds == Kinds::NULL)
                    .filter(|_| matches!(function.name, "==" | "!="))
                {
                    let (_, condition, _) = COMPARISONS[usize::from(function.name == "!=")];
                    let flag =
                        self.builder.ins().icmp_imm_u(condition, args[1 - null].tag, Kind::Null as i64);
                    return self.bool(flag);
                }
                if let Some(column) = self.lookup_column(function.name, operands) {
                    return self.or_else(kinds, by_runtime, |this, other| {
                        let is_row = this.is(args[0], Kind::Row);
                        this.unless(is_row, other);
                        let values = this.load_word(args[0].first, offset_of!(Row, values));
                        this.load(values, column, kinds)
                    });
                }
                let (types, texts) = operands.iter().map(|operand| (&operand.ty, operand.text())).unzip();
                self.by_shortcut(
                    &Use { name: function.name, args: &args, types, texts, result: kinds },
                    by_runtime,
                )
            }
            _ => by_runtime(self),
        }
    }

    pub fn mutate(&mut self, var: Var, op: &'p Op, operands: &'p [Expr], expr: &'p Expr) -> Words {
        let mut args = self.exprs(operands);
        args.insert(0, self.read(var));
        self.refuse_functions(&args, expr.span);
        let receiver = &self.program.types.variables[var.0];
        let mut values = None;
        let mut by_runtime = |this: &mut Self| {
            let address = *values.insert(this.call_runtime(op, expr.span, &args, None));
            this.load(address, 0, receiver.kinds)
        };
        if let Op::Append(_) = op {
            let call = Use {
                name: "+=",
                args: &args,
                types: vec![receiver, &operands[0].ty],
                texts: Vec::new(),
                result: receiver.kinds,
            };
            let changed = self.by_shortcut(&call, by_runtime);
            self.assign(var, changed);
            return self.null();
        }
        let changed = by_runtime(self);
        self.assign(var, changed);
        self.load(values.expect("the runtime was called"), args.len(), expr.ty.kinds)
    }

    /// `if test { n += 1; }` and its kin as a choice between two values. A test of the data is hard to
    /// predict, and a wrong guess costs more than the arithmetic.
    pub fn without_branching(&mut self, arms: &'p [(Expr, Expr)], otherwise: &Expr) -> Option<Words> {
        let ([(test, then)], Node::Block(nothing)) = (arms, &otherwise.node) else { return None };
        let Node::Block(statements) = &then.node else { return None };
        let ([], [change @ Expr { node: Node::Set(var, _) | Node::Mutate(var, ..), .. }]) =
            (nothing.as_slice(), statements.as_slice())
        else {
            return None;
        };
        let (name, amount) = match &change.node {
            Node::Mutate(_, Op::Append(_), args) => ("+", &args[0]),
            Node::Set(_, value) => match &value.node {
                Node::Op(Op::Function(function), args)
                    if let [Expr { node: Node::Var(same), .. }, amount] = args.as_slice()
                        && same == var =>
                {
                    (function.name, amount)
                }
                _ => return None,
            },
            _ => return None,
        };
        let (Node::Const(Owned::Int(amount)), "+" | "-", Kinds::INT) =
            (&amount.node, name, self.program.types.variables[var.0].kinds)
        else {
            return None;
        };
        let test = self.expr(test);
        let holds = self.scalar(test, Kind::Bool);
        let (old, amount, zero) = (self.read(*var), self.int(*amount), self.int(0));
        let amount = self.builder.ins().select(holds, amount, zero);
        Some(self.or_else(
            Kinds::NULL,
            |this| this.expr(change),
            |this, overflow| {
                let sum = this.int_arithmetic(name, old.first, amount, overflow);
                let sum = this.single(Kind::Int, sum);
                this.assign(*var, sum);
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

    fn by_shortcut(&mut self, call: &Use, general: impl FnOnce(&mut Self) -> Words) -> Words {
        // Where anything is likely, the first two shortcuts are enough.
        let is_likely = |kinds: &&&[Kind]| {
            kinds.iter().zip(&call.types).zip(call.args).all(|((kind, ty), arg)| {
                arg.kinds.has(*kind) && (ty.likely.has(*kind) || ty.likely.within(Kinds::NULL))
            })
        };
        let chosen: Vec<_> = shortcuts(call.name, call.args.len()).iter().filter(is_likely).take(2).collect();
        if chosen.is_empty() {
            return general(self);
        }
        let (end, unsure) = (self.join(call.result), self.cold_block());
        for (position, kinds) in chosen.iter().enumerate() {
            let next = if position + 1 == chosen.len() { unsure } else { self.builder.create_block() };
            for (arg, kind) in
                call.args.iter().zip(**kinds).filter(|(arg, kind)| arg.kinds.single() != Some(**kind))
            {
                let is = self.is(*arg, *kind);
                self.unless(is, next);
            }
            let value = self.shortcut(call, kinds, unsure);
            self.arrive(end, value);
            self.resume_at(next);
        }
        let value = general(self);
        self.arrive(end, value);
        self.meet(end)
    }

    fn shortcut(&mut self, call: &Use, kinds: &[Kind], unsure: Block) -> Words {
        let (a, b) = (call.args[0], call.args[call.args.len() - 1]);
        if let Some(&(_, ints, floats)) = COMPARISONS.iter().find(|(name, ..)| *name == call.name) {
            let flag = match kinds[0] {
                Kind::Text => {
                    let same = self.same_text(
                        a,
                        b,
                        call.texts[1]
                            .or(call.texts[0])
                            .map(|text| (usize::from(call.texts[1].is_some()), text)),
                    );
                    self.builder.ins().icmp_imm_u(ints, same, 1)
                }
                Kind::Float => {
                    let (a, b) = (self.float(a, Kind::Float), self.float(b, Kind::Float));
                    self.builder.ins().fcmp(floats, a, b)
                }
                kind => {
                    let (a, b) = (self.scalar(a, kind), self.scalar(b, kind));
                    self.builder.ins().icmp(ints, a, b)
                }
            };
            return self.bool(flag);
        }
        match (call.name, kinds) {
            ("!", _) => {
                let flag = self.scalar(a, Kind::Bool);
                let flag = self.builder.ins().icmp_imm_u(IntCC::Equal, flag, 0);
                self.bool(flag)
            }
            ("to_int", _) => {
                let code = self.scalar(a, Kind::Char);
                let code = self.builder.ins().uextend(I64, code);
                self.single(Kind::Int, code)
            }
            ("len", _) => self.single(Kind::Int, a.second),
            ("is_empty", _) => {
                let flag = self.builder.ins().icmp_imm_u(IntCC::Equal, a.second, 0);
                self.bool(flag)
            }
            ("[]", _) => {
                let within = self.builder.ins().icmp(IntCC::UnsignedLessThan, b.first, a.second);
                self.unless(within, unsure);
                let offset = self.builder.ins().imul_imm_u(b.first, VALUE_SIZE as i64);
                let address = self.builder.ins().iadd(a.first, offset);
                self.load(address, 0, call.result)
            }
            (_, [Kind::Text, _]) => self.append_ascii(a, b, unsure),
            (name, [Kind::Int, Kind::Int]) => {
                let result = self.int_arithmetic(name, a.first, b.first, unsure);
                self.single(Kind::Int, result)
            }
            (name, _) => {
                let (a, b) = (self.float(a, kinds[0]), self.float(b, kinds[1]));
                let result = match name {
                    "+" | "+=" => self.builder.ins().fadd(a, b),
                    "-" => self.builder.ins().fsub(a, b),
                    "*" => self.builder.ins().fmul(a, b),
                    _ => self.builder.ins().fdiv(a, b),
                };
                let bits = self.builder.ins().bitcast(I64, MemFlagsData::new(), result);
                self.single(Kind::Float, bits)
            }
        }
    }

    fn float(&mut self, value: Words, kind: Kind) -> ir::Value {
        match kind {
            Kind::Int => self.builder.ins().fcvt_from_sint(F64, value.first),
            _ => self.builder.ins().bitcast(F64, MemFlagsData::new(), value.first),
        }
    }

    fn int_arithmetic(&mut self, name: &str, a: ir::Value, b: ir::Value, unsure: Block) -> ir::Value {
        let (result, overflowed) = match name {
            "+" | "+=" => self.builder.ins().sadd_overflow(a, b),
            "-" => self.builder.ins().ssub_overflow(a, b),
            "*" => self.builder.ins().smul_overflow(a, b),
            "&" => return self.builder.ins().band(a, b),
            "|" => return self.builder.ins().bor(a, b),
            "^" => return self.builder.ins().bxor(a, b),
            _ => {
                // Only 0 and -1 can fail as a divisor.
                let shifted = self.builder.ins().iadd_imm_s(b, 1);
                let is_safe = self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, shifted, 1);
                self.unless(is_safe, unsure);
                return if name == "/" {
                    self.builder.ins().sdiv(a, b)
                } else {
                    self.builder.ins().srem(a, b)
                };
            }
        };
        let fits = self.builder.create_block();
        self.builder.ins().brif(overflowed, unsure, &[], fits, &[]);
        self.builder.seal_block(fits);
        self.builder.switch_to_block(fits);
        result
    }

    /// 1 if two texts are equal. `literal` gives the position and text of one that is a literal.
    fn same_text(&mut self, a: Words, b: Words, literal: Option<(usize, &str)>) -> ir::Value {
        let (end, differs) = (self.join(Kinds::BOOL), self.builder.create_block());
        let same_length = self.builder.ins().icmp(IntCC::Equal, a.second, b.second);
        self.unless(same_length, differs);
        let same = match literal.filter(|(_, text)| text.len() <= 32) {
            Some((position, text)) => self.has_bytes([b, a][position].first, text.as_bytes()),
            None => self.call_rust(calls::same_bytes as *const (), [a.first, b.first, a.second]),
        };
        let same = self.bool(same);
        self.arrive(end, same);
        self.resume_at(differs);
        let different = self.bool(same_length);
        self.arrive(end, different);
        let same = self.meet(end);
        self.scalar(same, Kind::Bool)
    }

    /// Compares in the widest pieces that fit. The last may overlap the one before.
    fn has_bytes(&mut self, address: ir::Value, bytes: &[u8]) -> ir::Value {
        let mut same = self.builder.ins().iconst(I8, 1);
        let Some(piece) = [I64, I32, I16, I8].into_iter().find(|piece| piece.bytes() as usize <= bytes.len())
        else {
            return same;
        };
        let width = piece.bytes() as usize;
        for start in (0..bytes.len()).step_by(width).map(|start| start.min(bytes.len() - width)) {
            let mut wanted = [0; 8];
            wanted[..width].copy_from_slice(&bytes[start..][..width]);
            let wanted = self.builder.ins().iconst(piece, i64::from_le_bytes(wanted));
            let found =
                self.builder.ins().load(piece, MemFlagsData::new().with_notrap(), address, start as i32);
            let equal = self.builder.ins().icmp(IntCC::Equal, found, wanted);
            same = self.builder.ins().band(same, equal);
        }
        same
    }

    /// `text += letter`, if the letter is one byte and the text is the latest to grow and has room.
    fn append_ascii(&mut self, text: Words, letter: Words, unsure: Block) -> Words {
        let tail = offset_of!(Frame, tails);
        let (end, limit) = (
            self.load_word(self.frame, tail + offset_of!(Tail, end)),
            self.load_word(self.frame, tail + offset_of!(Tail, limit)),
        );
        let code = self.scalar(letter, Kind::Char);
        let text_end = self.builder.ins().iadd(text.first, text.second);
        let checks = [
            self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, code, 0x80),
            self.builder.ins().icmp(IntCC::Equal, text_end, end),
            self.builder.ins().icmp(IntCC::NotEqual, end, limit),
        ];
        checks.into_iter().for_each(|check| self.unless(check, unsure));
        self.builder.ins().istore8(MemFlagsData::trusted(), code, end, 0);
        let end = self.builder.ins().iadd_imm_u(end, 1);
        self.store_word(end, self.frame, tail + offset_of!(Tail, end));
        let second = self.builder.ins().iadd_imm_u(text.second, 1);
        self.narrow(Words { second, ..text }, Kinds::TEXT)
    }
}
