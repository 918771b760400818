//! What built-ins work with: an arena to build text and arrays in, and the limits on their size.

use std::fmt::{self, Display, Write};

use bumpalo::collections::{String as ArenaString, Vec as ArenaVec};

use super::table::IntoValue;
use crate::data::{Arena, Value};
use crate::job::Limits;
use crate::{Error, Result};

/// Bounds the recursion of everything that walks a value.
pub(super) const MAX_DEPTH: usize = 64;

/// What a built-in may use besides its arguments. Each thread has its own.
pub(crate) struct Context {
    /// Emptied between rows.
    pub arena: Arena,
    pub limits: Limits,
    /// The same instant for the whole run.
    pub now: jiff::Timestamp,
}

impl Context {
    pub fn new(limits: Limits, now: jiff::Timestamp) -> Self {
        Self { arena: Arena::new(), limits, now }
    }

    /// Refuses a text of `bytes` bytes if that is over the limit.
    #[inline]
    pub fn admit_text(&self, bytes: usize) -> Result<()> {
        if bytes as u64 > self.limits.text_size.as_u64() { Err(self.text_too_long()) } else { Ok(()) }
    }

    #[cold]
    pub(super) fn text_too_long(&self) -> Error {
        Error::failure(format!("the script made a text longer than {}", self.limits.text_size))
            .remedy("if that is meant, raise `text_size` in [limits]")
    }

    /// Refuses a container of `len` items that also takes in `added`, if it gets too large or deep.
    pub fn admit_items(&self, len: usize, added: &[Value]) -> Result<()> {
        let mut count = len;
        self.count_items(added.iter(), 1, &mut count)
    }

    fn count_items<'v>(
        &self,
        items: impl ExactSizeIterator<Item = &'v Value<'v>>,
        depth: usize,
        count: &mut usize,
    ) -> Result<()> {
        *count = count.saturating_add(items.len());
        if *count > self.limits.array_size {
            let message = format!("an array or map has more than {} items", self.limits.array_size);
            return Err(Error::failure(message).remedy("if that is meant, raise `array_size` in [limits]"));
        }
        if depth > MAX_DEPTH {
            return Err(Error::failure(format!("arrays and maps are nested more than {MAX_DEPTH} deep")));
        }
        for item in items {
            match item {
                Value::Array(inner) => self.count_items(inner.iter(), depth + 1, count)?,
                Value::Row(row) => self.count_items(row.values.iter(), depth + 1, count)?,
                Value::Map(entries) => self.count_items(entries.iter().map(entry_value), depth + 1, count)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// An array of values that are already within the limits, such as the parts of a text.
    #[inline]
    pub(super) fn array<'a>(
        &'a self,
        items: impl IntoIterator<Item = impl IntoValue<'a>>,
    ) -> Result<&'a [Value<'a>]> {
        let items = items.into_iter().take(self.limits.array_size.saturating_add(1));
        let mut array = ArenaVec::with_capacity_in(items.size_hint().0.max(4), &self.arena);
        items.for_each(|item| array.push(item.into_value()));
        if array.len() > self.limits.array_size {
            self.admit_items(array.len(), &[])?;
        }
        Ok(array.into_bump_slice())
    }

    /// An empty text with room for `bytes` bytes.
    #[inline]
    pub(super) fn builder(&self, bytes: usize) -> Result<TextBuilder<'_>> {
        self.admit_text(bytes)?;
        Ok(TextBuilder { context: self, text: ArenaString::with_capacity_in(bytes, &self.arena) })
    }

    #[inline]
    pub(super) fn concat(&self, parts: &[&str]) -> Result<&str> {
        let mut joined = self.builder(parts.iter().map(|part| part.len()).sum())?;
        parts.iter().for_each(|part| joined.text.push_str(part));
        Ok(joined.finish())
    }

    /// The parts with `separator` between them, which are likely to take `bytes` bytes.
    #[inline]
    pub(super) fn interleave<'p>(
        &self,
        parts: impl Iterator<Item = &'p str>,
        separator: &str,
        bytes: usize,
    ) -> Result<&str> {
        let mut joined = self.builder(bytes)?;
        for (position, part) in parts.enumerate() {
            if position > 0 {
                joined.push(separator)?;
            }
            joined.push(part)?;
        }
        Ok(joined.finish())
    }

    /// The text of the letters, which are likely to take `bytes` bytes.
    #[inline]
    pub(super) fn collect(&self, letters: impl Iterator<Item = char>, bytes: usize) -> Result<&str> {
        let mut text = self.builder(bytes)?;
        text.extend(letters)?;
        Ok(text.finish())
    }

    /// The text of each value, with `separator` between them.
    pub(super) fn join(&self, values: &[Value], separator: &str) -> Result<&str> {
        let mut joined = self.builder(0)?;
        joined.text.reserve(64);
        for (position, value) in values.iter().enumerate() {
            if position > 0 && !separator.is_empty() {
                joined.push(separator)?;
            }
            match *value {
                Value::Text(text) => joined.push(text)?,
                Value::Int(number) => joined.push(itoa::Buffer::new().format(number))?,
                other => joined.display(other)?,
            }
        }
        Ok(joined.finish())
    }

    pub(super) fn display(&self, value: impl Display) -> Result<&str> {
        let mut text = self.builder(0)?;
        text.display(value)?;
        Ok(text.finish())
    }

    /// The text of a value, which for text is the value itself.
    #[inline(always)]
    pub(super) fn text_of<'a>(&'a self, value: Value<'a>) -> Result<&'a str> {
        match value {
            Value::Text(text) => Ok(text),
            Value::Char(letter) => Ok(self.arena.alloc_str(letter.encode_utf8(&mut [0; 4]))),
            other => self.join(&[other], ""),
        }
    }
}

/// A closure here would have a new type at each level of the recursion.
fn entry_value<'v>((_, value): &'v (&'v str, Value<'v>)) -> &'v Value<'v> {
    value
}

/// A text that grows in the arena, up to the limit.
pub(super) struct TextBuilder<'a> {
    context: &'a Context,
    text: ArenaString<'a>,
}

impl<'a> TextBuilder<'a> {
    #[inline]
    pub fn push(&mut self, part: &str) -> Result<()> {
        self.context.admit_text(self.text.len() + part.len())?;
        self.text.push_str(part);
        Ok(())
    }

    #[inline]
    pub fn extend(&mut self, letters: impl IntoIterator<Item = char>) -> Result<()> {
        letters.into_iter().try_for_each(|letter| {
            self.context.admit_text(self.text.len() + letter.len_utf8())?;
            self.text.push(letter);
            Ok(())
        })
    }

    pub fn display(&mut self, value: impl Display) -> Result<()> {
        write!(self, "{value}").map_err(|_| self.context.text_too_long())
    }

    #[inline]
    pub fn finish(self) -> &'a str {
        self.text.into_bump_str()
    }
}

impl Write for TextBuilder<'_> {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.push(part).map_err(|_| fmt::Error)
    }
}
