//! The fast way through usual JSON. It gives what serde_json gives, or `None` for whatever is unusual
//! or bad, which serde_json then reads or explains.

use bumpalo::collections::Vec as ArenaVec;
use wide::u8x16;

use super::{MAX_DEPTH, by_serde};
use crate::data::{Arena, Value};

pub(super) fn whole<'a>(text: &'a str, arena: &'a Arena) -> Option<Value<'a>> {
    let mut scan = Scan { text, at: 0, arena };
    scan.value(1).filter(|_| scan.rest().is_empty())
}

/// Shows `visit` each member of an object.
#[inline]
pub(crate) fn each_member<'a>(
    text: &'a str,
    arena: &'a Arena,
    visit: impl FnMut(&'a str, Value<'a>) -> Option<()>,
) -> Option<()> {
    let mut scan = Scan { text, at: 0, arena };
    scan.take(b'{')?;
    scan.members(1, visit).filter(|()| scan.rest().is_empty())
}

struct Scan<'a> {
    text: &'a str,
    at: usize,
    arena: &'a Arena,
}

impl<'a> Scan<'a> {
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Passes over spaces, and then over `sign` if it is there.
    #[inline(always)]
    fn take(&mut self, sign: u8) -> Option<()> {
        while self.rest().first() == Some(&b' ') {
            self.at += 1;
        }
        (self.rest().first() == Some(&sign)).then(|| self.at += 1)
    }

    /// The rest of a string that has no escapes.
    #[inline(always)]
    fn plain_string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.pass_until([b'"', b'\\'])?;
        (self.rest()[0] == b'"').then_some(())?;
        self.at += 1;
        Some(&self.text[start..self.at - 1])
    }

    /// The rest of an object at this depth.
    #[inline(always)]
    fn members(
        &mut self,
        depth: usize,
        mut visit: impl FnMut(&'a str, Value<'a>) -> Option<()>,
    ) -> Option<()> {
        if self.take(b'}').is_some() {
            return Some(());
        }
        loop {
            self.take(b'"')?;
            let key = self.plain_string()?;
            self.take(b':')?;
            visit(key, self.value(depth + 1)?)?;
            if self.take(b',').is_none() {
                return self.take(b'}');
            }
        }
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        if self.take(b'"').is_some() {
            let start = self.at - 1;
            return match self.plain_string() {
                Some(text) => Some(Value::Text(text)),
                None => self.escaped_string(start),
            };
        }
        if matches!(self.rest().first()?, b'[' | b'{') {
            return self.container(depth);
        }
        let start = self.at;
        self.pass_until([b',', b'}', b']'])?;
        match &self.text[start..self.at] {
            "null" => Some(Value::Null),
            "true" => Some(Value::Bool(true)),
            "false" => Some(Value::Bool(false)),
            "0" => Some(Value::Int(0)),
            word if word.starts_with(|first| matches!(first, '1'..='9'))
                && let Ok(number) = word.parse() =>
            {
                Some(Value::Int(number))
            }
            word => by_serde(word, self.arena).ok(),
        }
    }

    #[inline(never)]
    fn container(&mut self, depth: usize) -> Option<Value<'a>> {
        let arena = Some(self.arena).filter(|_| depth <= MAX_DEPTH)?;
        if self.take(b'{').is_some() {
            let mut entries = ArenaVec::with_capacity_in(4, arena);
            self.members(depth, |key, value| {
                entries.push((key, value));
                Some(())
            })?;
            return Some(Value::sorted_map(entries));
        }
        self.take(b'[')?;
        let mut items = ArenaVec::with_capacity_in(4, arena);
        while self.take(b']').is_none() {
            if !items.is_empty() {
                self.take(b',')?;
            }
            items.push(self.value(depth + 1)?);
        }
        Some(Value::Array(items.into_bump_slice()))
    }

    #[inline(never)]
    fn escaped_string(&mut self, start: usize) -> Option<Value<'a>> {
        while let [b'\\', _, ..] = self.rest() {
            self.at += 2;
            self.pass_until([b'"', b'\\'])?;
        }
        self.take(b'"')?;
        by_serde(&self.text[start..self.at], self.arena).ok()
    }

    /// Goes to the next of the signs, or to a control character before it.
    #[inline(always)]
    fn pass_until<const N: usize>(&mut self, signs: [u8; N]) -> Option<()> {
        while let Some(lane) = self.rest().first_chunk() {
            let lane = u8x16::from_array(*lane);
            let is_control = (lane & u8x16::splat(0xe0)).simd_eq(u8x16::splat(0));
            let found =
                signs.iter().fold(is_control, |found, sign| found | lane.simd_eq(u8x16::splat(*sign)));
            if let bits @ 1.. = found.to_bitmask() {
                self.at += bits.trailing_zeros() as usize;
                return Some(());
            }
            self.at += 16;
        }
        self.at += self.rest().iter().position(|byte| signs.contains(byte) || *byte < b' ')?;
        Some(())
    }
}
