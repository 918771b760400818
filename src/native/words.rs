//! A `Value` as three machine words: loading, storing and keeping it in variables.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};
use cranelift_frontend::Variable;

use super::Data;
use super::emitter::Emitter;
use crate::data::{Kind, Kinds, Owned, Value};

pub(super) const VALUE_SIZE: usize = size_of::<Value>();

/// The code reads a text or slice as its address, then its length.
const _: () = {
    #[repr(C)]
    struct Parts(*const u8, usize);
    assert!(VALUE_SIZE == 24 || cfg!(not(target_pointer_width = "64")));
    // SAFETY: the sizes are equal, and this fails to compile if the order is another.
    assert!(unsafe { std::mem::transmute::<&str, Parts>("abc") }.1 == 3);
};

/// The kinds whose payload takes both words.
const WIDE: Kinds =
    Kinds::DECIMAL.or(Kinds::TEXT).or(Kinds::BLOB).or(Kinds::DATETIME).or(Kinds::ARRAY).or(Kinds::MAP);

/// A value in registers. Bytes of the payload that its kind does not use hold anything.
#[derive(Clone, Copy)]
pub(super) struct Words {
    pub tag: ir::Value,
    pub first: ir::Value,
    pub second: ir::Value,
    pub kinds: Kinds,
}

/// A place for a value whose words can change. It has only those that its kinds need.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    variables: [Option<Variable>; 3],
    kinds: Kinds,
}

fn needed(kinds: Kinds) -> [bool; 3] {
    [kinds.single().is_none(), !kinds.within(Kinds::NULL), kinds.overlaps(WIDE)]
}

impl Words {
    fn all(self) -> [ir::Value; 3] {
        [self.tag, self.first, self.second]
    }
}

impl Emitter<'_, '_> {
    pub fn int(&mut self, number: i64) -> ir::Value {
        self.builder.ins().iconst(I64, number)
    }

    pub fn address<T>(&mut self, pointer: *const T) -> ir::Value {
        self.int(pointer.expose_provenance() as i64)
    }

    pub fn load_word(&mut self, address: ir::Value, offset: usize) -> ir::Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), address, offset as i32)
    }

    pub fn store_word(&mut self, word: ir::Value, address: ir::Value, offset: usize) {
        self.builder.ins().store(MemFlagsData::trusted(), word, address, offset as i32);
    }

    /// A value of these kinds. `word` is asked only for the words that they need.
    fn assemble(&mut self, kinds: Kinds, mut word: impl FnMut(&mut Self, usize) -> ir::Value) -> Words {
        let needed = needed(kinds);
        let tag = kinds.single().map_or(0, |kind| kind as i64);
        let [tag, first, second] = [0, 1, 2].map(|index| {
            if needed[index] { word(self, index) } else { self.int(if index == 0 { tag } else { 0 }) }
        });
        Words { tag, first, second, kinds }
    }

    pub fn narrow(&mut self, value: Words, kinds: Kinds) -> Words {
        self.assemble(value.kinds & kinds, |_, index| value.all()[index])
    }

    pub fn single(&mut self, kind: Kind, payload: ir::Value) -> Words {
        self.assemble(Kinds::of(kind), |_, _| payload)
    }

    pub fn null(&mut self) -> Words {
        let nothing = self.int(0);
        self.single(Kind::Null, nothing)
    }

    /// A bool from the result of a comparison.
    pub fn bool(&mut self, flag: ir::Value) -> Words {
        let word = self.builder.ins().uextend(I64, flag);
        self.single(Kind::Bool, word)
    }

    /// The payload of a bool, char or int, as an integer of its own width.
    pub fn scalar(&mut self, value: Words, kind: Kind) -> ir::Value {
        match kind {
            Kind::Bool => self.builder.ins().ireduce(I8, value.first),
            Kind::Char => self.builder.ins().ireduce(I32, value.first),
            _ => value.first,
        }
    }

    pub fn is(&mut self, value: Words, kind: Kind) -> ir::Value {
        match value.kinds.has(kind) {
            true => self.builder.ins().icmp_imm_u(IntCC::Equal, value.tag, kind as i64),
            false => self.builder.ins().iconst(I8, 0),
        }
    }

    /// The value at position `index` of the values at `address`.
    pub fn load(&mut self, address: ir::Value, index: usize, kinds: Kinds) -> Words {
        self.assemble(kinds, |this, word| this.load_word(address, index * VALUE_SIZE + word * 8))
    }

    pub fn store(&mut self, value: Words, address: ir::Value, index: usize) {
        let needed = needed(value.kinds);
        for word in (0..3).filter(|word| *word == 0 || needed[*word]) {
            self.store_word(value.all()[word], address, index * VALUE_SIZE + word * 8);
        }
    }

    pub fn constant(&mut self, value: Owned) -> Words {
        match value {
            Owned::Null => self.null(),
            Owned::Bool(flag) => self.immediate(Kind::Bool, flag.into()),
            Owned::Int(number) => self.immediate(Kind::Int, number),
            Owned::Float(number) => self.immediate(Kind::Float, number.to_bits() as i64),
            Owned::Char(letter) => self.immediate(Kind::Char, u32::from(letter).into()),
            value => {
                let Data { constants, arena, .. } = &mut self.compilation.data;
                constants.push(Box::new(value));
                let kept = arena.alloc(constants[constants.len() - 1].view(arena));
                if let Value::Text(text) = *kept {
                    let words = [0, text.as_ptr().expose_provenance(), text.len()];
                    return self.assemble(Kinds::TEXT, |this, word| this.int(words[word] as i64));
                }
                let (kinds, address) = (Kinds::of(kept.kind()), std::ptr::from_ref(kept).cast::<u8>());
                let address = self.address(address);
                self.load(address, 0, kinds)
            }
        }
    }

    fn immediate(&mut self, kind: Kind, payload: i64) -> Words {
        let payload = self.int(payload);
        self.single(kind, payload)
    }

    pub fn slot(&mut self, kinds: Kinds) -> Slot {
        Slot { variables: needed(kinds).map(|needed| needed.then(|| self.builder.declare_var(I64))), kinds }
    }

    pub fn put(&mut self, slot: Slot, value: Words) {
        for (variable, word) in slot.variables.into_iter().zip(value.all()) {
            if let Some(variable) = variable {
                self.builder.def_var(variable, word);
            }
        }
    }

    pub fn get(&mut self, slot: Slot) -> Words {
        self.assemble(slot.kinds, |this, word| {
            this.builder.use_var(slot.variables[word].expect("the slot has the words that its kinds need"))
        })
    }
}
