//! The changes to an array or map that need no copy of it. Each engine makes them in its own storage.

use std::ops::Range;

use crate::Result;
use crate::compile::ir::Op;
use crate::data::Value;
use crate::functions::{self, Context};

/// Puts `added` in place of the items in `cut`. If it only removes an item, that is the op's result.
pub(crate) struct ArrayEdit<'e, 'a> {
    pub cut: Range<usize>,
    pub added: &'e [Value<'a>],
}

impl<'e, 'a> ArrayEdit<'e, 'a> {
    /// What `op` does to an array of `length` items. `None` for other ops, and for a position outside it.
    #[inline(always)]
    pub fn of(op: &Op, length: usize, args: &'e [Value<'a>], context: &Context) -> Result<Option<Self>> {
        let item = |at: i64| functions::index(at, length).map(|at| at..at + 1);
        let gap = |at: usize| Some(at..at);
        let (cut, added) = match (op, op.function_name(), args) {
            (Op::Append(_), _, [Value::Array(added)]) => (gap(length), *added),
            (Op::Append(_) | Op::Push, ..) => (gap(length), args),
            (_, "append", [Value::Array(added)]) => (gap(length), *added),
            (_, "[]=" | "set", [Value::Int(at), _]) => (item(*at), &args[1..]),
            (_, "insert", [Value::Int(at), _]) => (gap(functions::start(*at, length)), &args[1..]),
            (_, "remove", [Value::Int(at)]) => (item(*at), &[][..]),
            (_, "shift", []) => (item(0), args),
            (_, "pop", []) => (item(-1), args),
            _ => return Ok(None),
        };
        let Some(cut) = cut else { return Ok(None) };
        if !added.is_empty() {
            context.admit_items(length - cut.len(), added)?;
        }
        Ok(Some(Self { cut, added }))
    }

    /// The position of the item that is the op's result.
    #[inline]
    pub fn removed(&self) -> Option<usize> {
        self.cut.clone().next().filter(|_| self.added.is_empty())
    }
}

/// Gives `key` a value. Without one, it removes the entry, whose value is the op's result.
pub(crate) struct MapEdit<'a> {
    pub key: &'a str,
    pub value: Option<Value<'a>>,
}

impl<'a> MapEdit<'a> {
    pub fn of(op: &Op, args: &[Value<'a>]) -> Option<Self> {
        match (op.function_name(), args) {
            ("[]=" | "set", &[Value::Text(key), value]) => Some(Self { key, value: Some(value) }),
            ("remove", &[Value::Text(key)]) => Some(Self { key, value: None }),
            _ => None,
        }
    }

    /// Refuses to add to the entries with `other_keys` if the map gets too large.
    pub fn admit(&self, other_keys: usize, context: &Context) -> Result<()> {
        self.value.map_or(Ok(()), |value| context.admit_items(other_keys, &[value]))
    }
}
