//! Machine code for decimals whose digits fit in an `i64`, as most do. It mirrors `functions::decimal::Short`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder};
use rust_decimal::Decimal;

use super::emitter::Emitter;
use super::words::Words;
use crate::data::{Kind, Kinds};
use crate::functions::POWERS_OF_TEN;

/// The first word holds the scale, the sign and the highest 32 bits of the digits. The second holds the rest.
const SCALE_SHIFT: i64 = 16;
const SIGN_BIT: i64 = 1 << 31;
const _: () = {
    // SAFETY: a decimal is four `u32`. This fails to compile if they have another order.
    let [first, second] =
        unsafe { std::mem::transmute::<Decimal, [i64; 2]>(Decimal::from_parts(1, 2, 3, true, 4)) };
    assert!(
        first == 3 << 32 | SIGN_BIT | 4 << SCALE_SHIFT && second == 2 << 32 | 1
            || cfg!(target_endian = "big")
    );
};

static POWERS: [i64; 19] = POWERS_OF_TEN;

#[derive(Clone, Copy)]
pub(super) struct Short {
    digits: ir::Value,
    scale: ir::Value,
}

impl Emitter<'_, '_> {
    /// An int or a decimal. Each function here jumps to `unsure` where the digits do not fit.
    pub fn short(&mut self, value: Words, kind: Kind, unsure: Block) -> Short {
        if kind == Kind::Int {
            return Short { digits: value.first, scale: self.int(0) };
        }
        let (high, top) =
            (self.builder.ins().ushr_imm_u(value.first, 32), self.builder.ins().ushr_imm_u(value.second, 63));
        let beyond = self.builder.ins().bor(high, top);
        let fits = self.builder.ins().icmp_imm_u(IntCC::Equal, beyond, 0);
        self.unless(fits, unsure);
        let (sign, negated) =
            (self.builder.ins().band_imm_u(value.first, SIGN_BIT), self.builder.ins().ineg(value.second));
        let scale = self.builder.ins().ushr_imm_u(value.first, SCALE_SHIFT);
        Short {
            digits: self.builder.ins().select(sign, negated, value.second),
            scale: self.builder.ins().band_imm_u(scale, 0xff),
        }
    }

    pub fn short_literal(&mut self, digits: i64, scale: u32) -> Short {
        Short { digits: self.int(digits), scale: self.int(scale.into()) }
    }

    fn decimal(&mut self, Short { digits, scale }: Short) -> Words {
        let sign = self.builder.ins().sshr_imm_u(digits, 63);
        let (sign, scale) = (
            self.builder.ins().band_imm_u(sign, SIGN_BIT),
            self.builder.ins().ishl_imm_u(scale, SCALE_SHIFT),
        );
        let (first, second) = (self.builder.ins().bor(sign, scale), self.builder.ins().iabs(digits));
        Words { tag: self.int(Kind::Decimal as i64), first, second, kinds: Kinds::DECIMAL }
    }

    fn at_most(&mut self, number: ir::Value, most: usize, unsure: Block) {
        let fits = self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, number, most as i64);
        self.unless(fits, unsure);
    }

    /// What turns digits at the scale `from` into those at `to`, which is no smaller.
    fn factor(&mut self, from: ir::Value, to: ir::Value, unsure: Block) -> ir::Value {
        let zeros = self.builder.ins().isub(to, from);
        self.at_most(zeros, POWERS.len() - 1, unsure);
        let (powers, offset) = (self.address(POWERS.as_ptr()), self.builder.ins().ishl_imm_u(zeros, 3));
        let address = self.builder.ins().iadd(powers, offset);
        self.load_word(address, 0)
    }

    fn digits_at(&mut self, number: Short, scale: ir::Value, unsure: Block) -> ir::Value {
        let factor = self.factor(number.scale, scale, unsure);
        self.int_arithmetic("*", number.digits, factor, unsure)
    }

    /// The digits of both at the larger scale, and that scale.
    pub fn aligned(&mut self, a: Short, b: Short, unsure: Block) -> [ir::Value; 3] {
        let scale = self.builder.ins().umax(a.scale, b.scale);
        [self.digits_at(a, scale, unsure), self.digits_at(b, scale, unsure), scale]
    }

    pub fn decimal_arithmetic(&mut self, name: &str, a: Short, b: Short, unsure: Block) -> Words {
        let [a, b, scale] = match name {
            "*" => [a.digits, b.digits, self.builder.ins().iadd(a.scale, b.scale)],
            _ => self.aligned(a, b, unsure),
        };
        self.at_most(scale, Decimal::MAX_SCALE as usize, unsure);
        let digits = self.int_arithmetic(name, a, b, unsure);
        self.decimal(Short { digits, scale })
    }

    /// Halves go away from zero.
    pub fn round_decimal(&mut self, number: Short, places: ir::Value, unsure: Block) -> Words {
        self.at_most(places, Decimal::MAX_SCALE as usize, unsure);
        let finest = self.builder.ins().umax(number.scale, places);
        let (digits, unit) = (self.digits_at(number, finest, unsure), self.factor(places, finest, unsure));
        let half = self.builder.ins().ushr_imm_u(unit, 1);
        let (is_negative, down) =
            (self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, digits, 0), self.builder.ins().ineg(half));
        let away = self.builder.ins().select(is_negative, down, half);
        let moved = self.int_arithmetic("+", digits, away, unsure);
        let digits = self.builder.ins().sdiv(moved, unit);
        self.decimal(Short { digits, scale: places })
    }
}
