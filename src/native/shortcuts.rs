//! Machine code for the commonest functions. A shortcut handles operands of certain kinds, and leaves
//! to the runtime every case that it is not sure of: an overflow, an index out of range, an error.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self, Block, InstBuilder, MemFlagsData};

use super::calls::{self, Frame};
use super::edits::Room;
use super::emitter::Emitter;
use super::words::{VALUE_SIZE, Words};
use crate::compile::Ty;
use crate::data::{Kind, Kinds};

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

/// The same where a decimal takes part. A float must be a literal.
fn decimal_shortcuts(name: &str, arity: usize) -> &'static [&'static [Kind]] {
    use Kind::*;
    match (name, arity) {
        ("+" | "-" | "*" | "+=" | "==" | "!=" | "<" | "<=" | ">" | ">=", 2) => {
            &[&[Decimal, Decimal], &[Decimal, Int], &[Int, Decimal], &[Decimal, Float], &[Float, Decimal]]
        }
        ("round", 2) => &[&[Decimal, Int]],
        _ => &[],
    }
}

/// One use of a function, as its shortcuts see it.
pub(super) struct Use<'u> {
    pub name: &'u str,
    pub args: &'u [Words],
    pub types: Vec<&'u Ty>,
    /// The position and text of an operand that is a literal text.
    pub literal: Option<(usize, &'u str)>,
    /// For each operand that is a literal float, its digits and scale as a decimal.
    pub floats: Vec<Option<(i64, u32)>>,
    pub result: Kinds,
}

impl Emitter<'_, '_> {
    pub fn by_shortcut(&mut self, call: &Use, general: impl FnOnce(&mut Self) -> Words) -> Words {
        // Where anything is likely, the first two shortcuts are enough.
        let is_likely = |kinds: &&&[Kind]| {
            kinds.iter().zip(&call.types).zip(call.args).all(|((kind, ty), arg)| {
                arg.kinds.has(*kind) && (ty.likely.has(*kind) || ty.likely.within(Kinds::NULL))
            })
        };
        let has_literals = |kinds: &&&[Kind]| {
            kinds.iter().zip(&call.floats).all(|(kind, literal)| *kind != Kind::Float || literal.is_some())
        };
        let with_decimals = decimal_shortcuts(call.name, call.args.len()).iter().filter(has_literals);
        let all = shortcuts(call.name, call.args.len()).iter().chain(with_decimals);
        let chosen: Vec<_> = all.filter(is_likely).take(2).collect();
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
        let comparison = COMPARISONS.iter().find(|(name, ..)| *name == call.name);
        if kinds.contains(&Kind::Decimal) {
            return self.decimal_shortcut(
                call,
                kinds,
                comparison.map(|(_, condition, _)| *condition),
                unsure,
            );
        }
        if let Some(&(_, ints, floats)) = comparison {
            let flag = match kinds[0] {
                Kind::Text => {
                    let same = self.same_text(a, b, call.literal);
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

    fn decimal_shortcut(
        &mut self,
        call: &Use,
        kinds: &[Kind],
        comparison: Option<IntCC>,
        unsure: Block,
    ) -> Words {
        let [a, b] = [0, 1].map(|at| match call.floats[at] {
            Some((digits, scale)) => self.short_literal(digits, scale),
            None => self.short(call.args[at], kinds[at], unsure),
        });
        match (call.name, comparison) {
            (_, Some(condition)) => {
                let [a, b, _] = self.aligned(a, b, unsure);
                let flag = self.builder.ins().icmp(condition, a, b);
                self.bool(flag)
            }
            ("round", _) => self.round_decimal(a, call.args[1].first, unsure),
            (name, _) => self.decimal_arithmetic(name, a, b, unsure),
        }
    }

    fn float(&mut self, value: Words, kind: Kind) -> ir::Value {
        match kind {
            Kind::Int => self.builder.ins().fcvt_from_sint(F64, value.first),
            _ => self.builder.ins().bitcast(F64, MemFlagsData::new(), value.first),
        }
    }

    pub fn int_arithmetic(&mut self, name: &str, a: ir::Value, b: ir::Value, unsure: Block) -> ir::Value {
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
        let room = offset_of!(Frame, editor.latest);
        let end = self.load_word(self.frame, room + offset_of!(Room, start));
        let limit = self.load_word(self.frame, room + offset_of!(Room, limit));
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
        self.store_word(end, self.frame, room + offset_of!(Room, start));
        let second = self.builder.ins().iadd_imm_u(text.second, 1);
        self.narrow(Words { second, ..text }, Kinds::TEXT)
    }
}
