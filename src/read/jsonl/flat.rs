//! The fast way through the usual line: an object with nothing nested in it.

use wide::u8x16;

use crate::data::{Arena, Value};
use crate::functions::json;
use crate::read::field::short_int;

/// Shows `visit` each member, as `json::members` and `json::member` would give it.
/// `None` means that they must read the line instead: it is nested, unusual or bad.
#[inline]
pub(in crate::read) fn each_member<'a>(
    line: &'a str,
    arena: &'a Arena,
    mut visit: impl FnMut(&'a str, Value<'a>) -> Option<()>,
) -> Option<()> {
    let mut scan = Scan { line, at: 0 };
    scan.take(b'{')?;
    loop {
        scan.take(b'"')?;
        let key = scan.plain_string()?;
        scan.take(b':')?;
        visit(key, scan.value(arena)?)?;
        if scan.take(b',').is_none() {
            scan.take(b'}')?;
            return (scan.at == line.len()).then_some(());
        }
    }
}

struct Scan<'a> {
    line: &'a str,
    at: usize,
}

impl<'a> Scan<'a> {
    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.line.as_bytes()[self.at..]
    }

    /// Passes over spaces, and then over `sign` if it is there.
    #[inline]
    fn take(&mut self, sign: u8) -> Option<()> {
        while self.rest().first() == Some(&b' ') {
            self.at += 1;
        }
        (self.rest().first() == Some(&sign)).then(|| self.at += 1)
    }

    /// The rest of a string that has no escapes.
    #[inline]
    fn plain_string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.pass_until(b'"', b'\\')?;
        (self.rest()[0] == b'"').then(|| {
            self.at += 1;
            &self.line[start..self.at - 1]
        })
    }

    #[inline]
    fn value(&mut self, arena: &'a Arena) -> Option<Value<'a>> {
        if self.take(b'"').is_some() {
            let start = self.at - 1;
            return self.plain_string().map(Value::Text).or_else(|| self.escaped_string(start, arena));
        }
        let start = self.at;
        self.pass_until(b',', b'}')?;
        match &self.line[start..self.at] {
            "null" => Some(Value::Null),
            "0" => Some(Value::Int(0)),
            word if word.starts_with(['[', '{']) => None,
            word if !word.starts_with(['0', '-'])
                && let Some(number) = short_int(word) =>
            {
                Some(Value::Int(number))
            }
            word => json::parse(word, arena).ok(),
        }
    }

    fn escaped_string(&mut self, start: usize, arena: &'a Arena) -> Option<Value<'a>> {
        while let [b'\\', _, ..] = self.rest() {
            self.at += 2;
            self.pass_until(b'"', b'\\')?;
        }
        self.take(b'"')?;
        json::parse(&self.line[start..self.at], arena).ok()
    }

    /// Goes to the next of the two signs, or to a control character before it.
    #[inline]
    fn pass_until(&mut self, first: u8, second: u8) -> Option<()> {
        while let Some(lane) = self.rest().first_chunk() {
            let lane = u8x16::from_array(*lane);
            let is_control = (lane & u8x16::splat(0xe0)).simd_eq(u8x16::splat(0));
            let found = (lane.simd_eq(u8x16::splat(first)) | lane.simd_eq(u8x16::splat(second)) | is_control)
                .to_bitmask();
            if found != 0 {
                self.at += found.trailing_zeros() as usize;
                return Some(());
            }
            self.at += 16;
        }
        self.at += self.rest().iter().position(|&byte| byte == first || byte == second || byte < b' ')?;
        Some(())
    }
}
