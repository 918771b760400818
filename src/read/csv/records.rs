//! The records and fields of a marked chunk.

use bumpalo::collections::{String as ArenaString, Vec as ArenaVec};

use super::Layout;
use crate::data::{Arena, Value, short_text};
use crate::read::chunk::{Chunk, Lines, Origin};
use crate::read::stream;
use crate::{Error, Result};

pub(in crate::read) struct Records<'a> {
    chunk: &'a Chunk,
    layout: &'a Layout,
    arena: &'a Arena,
    /// The chunk's bytes, with any bad ones blanked out.
    text: &'a str,
    has_bad_bytes: bool,
    /// Where each field starts. It ends one byte before the next.
    starts: &'a [u32],
    records: &'a [Record],
    lines: Lines<'a>,
}

/// A stretch of `starts`.
#[derive(Clone, Copy)]
struct Record {
    first: u32,
    fields: u32,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, layout: &'a Layout, arena: &'a Arena) -> Self {
        let valid = simdutf8::basic::from_utf8(&chunk.bytes).ok();
        let text = valid.unwrap_or_else(|| without_bad_bytes(&chunk.bytes, arena));
        let starts = field_starts(&chunk.marks.ends, arena);
        let (has_bad_bytes, lines) = (valid.is_none(), Lines::new(chunk));
        let all = Self { chunk, layout, arena, text, has_bad_bytes, starts, records: &[], lines };
        Self { records: chunk.windowed(all.group()), ..all }
    }

    /// Groups the fields into records, leaving out the empty ones.
    fn group(&self) -> &'a [Record] {
        if let Some(records) = self.group_evenly() {
            return records;
        }
        let (bytes, delimiter) = (self.text.as_bytes(), self.layout.delimiter);
        let expected = self.starts.len() / self.layout.shape.width.max(1);
        let mut records = ArenaVec::with_capacity_in(expected, self.arena);
        let mut first = 0;
        while let Some(last) =
            self.starts[first + 1..].iter().position(|&next| bytes[next as usize - 1] != delimiter)
        {
            let record = Record { first: first as u32, fields: last as u32 + 1 };
            if self.has_content(record) {
                records.push(record);
            }
            first += last + 1;
        }
        records.into_bump_slice()
    }

    /// The usual case: each line is a record of the right width. If a line ends wherever that
    /// predicts, and the chunk has no more line ends than those, no other field needs a look.
    fn group_evenly(&self) -> Option<&'a [Record]> {
        let (bytes, width) = (self.text.as_bytes(), self.layout.shape.width);
        let lines = usize::try_from(self.chunk.end_line.checked_sub(self.chunk.line)?).ok()?;
        // A CR and its LF are both marked, with an empty field between them.
        let is_crlf = bytes.ends_with(b"\r\n");
        let stride = width + usize::from(is_crlf);
        (width > 1 && self.starts.len() == 1 + lines * stride).then_some(())?;
        let record = |line: usize| Record { first: (line * stride) as u32, fields: width as u32 };
        let records = &*self.arena.alloc_slice_fill_with(lines, record);
        let fits = |record: &Record| {
            let end = self.starts[record.first as usize + width] as usize - 1;
            let ends_line = match bytes[end - 1..] {
                [_, b'\r', b'\n', ..] => is_crlf,
                [before, b'\n', ..] => !is_crlf && before != b'\r',
                _ => false,
            };
            ends_line && self.has_content(*record)
        };
        records.iter().all(fits).then_some(records)
    }

    #[inline(always)]
    fn has_content(&self, record: Record) -> bool {
        let lead = self.text.as_bytes()[self.starts[record.first as usize] as usize];
        (lead > b'"' && lead != self.layout.delimiter)
            || (!matches!(lead, b'\n' | b'\r') && !self.is_empty(record))
    }

    /// In a file of one column, spaces and a lone `""` are values, and only a blank line is an empty row.
    fn is_empty(&self, record: Record) -> bool {
        if record.fields == 1 && self.layout.shape.width == 1 {
            return false;
        }
        (0..record.fields as usize).all(|position| {
            let field = written(self.text, self.starts, record, position);
            field.trim_ascii_start().is_empty() || (field == "\"\"" && record.fields > 1)
        })
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    fn field(&self, record: Record, position: usize) -> &'a str {
        unquoted(written(self.text, self.starts, record, position), self.arena)
    }

    /// Every field of a record, however many it has.
    pub fn fields(&self, index: usize) -> impl ExactSizeIterator<Item = &'a str> {
        let record = self.records[index];
        (0..record.fields as usize).map(move |position| self.field(record, position))
    }

    #[inline]
    pub fn column(&self, column: usize) -> Column<'a> {
        let Self { text, starts, records, arena, layout: Layout { shape, .. }, .. } = *self;
        Column { text, starts, records, arena, position: shape.positions[column], width: shape.width as u32 }
    }

    /// The broken records, each with its error.
    pub fn faults(&self) -> Vec<(usize, Error)> {
        let shape = &self.layout.shape;
        let any_misfit =
            self.records.iter().fold(false, |any, record| any | (record.fields != shape.width as u32));
        if !any_misfit
            && !self.has_bad_bytes
            && self.chunk.marks.unclosed.is_empty()
            && shape.unnamed.is_empty()
        {
            return Vec::new();
        }
        (0..self.len()).filter_map(|index| Some((index, self.check(index).err()?))).collect()
    }

    /// Whether a record's bytes and quotes are in order.
    pub fn check_text(&self, index: usize) -> Result<()> {
        if self.has_bad_bytes {
            stream::text(self.raw(index))?;
        }
        let (span, unclosed) = (self.span(index), &self.chunk.marks.unclosed);
        if unclosed
            .get(unclosed.partition_point(|&quote| quote < span.start))
            .is_some_and(|&quote| quote < span.end)
        {
            return Err(Error::row("a quote opens a field and is never closed")
                .remedy("end the field with a quote, and double each quote inside it"));
        }
        Ok(())
    }

    fn check(&self, index: usize) -> Result<()> {
        self.check_text(index)?;
        let (record, shape) = (self.records[index], &self.layout.shape);
        if record.fields as usize != shape.width {
            let (fields, plural) = (record.fields, if record.fields == 1 { "" } else { "s" });
            return Err(Error::row(format!("the record has {fields} field{plural}, not {}", shape.width))
                .remedy(
                    "put quotes around a field that holds the delimiter, or set `delimiter` or `header_line`",
                ));
        }
        shape.check_unnamed(|position| self.field(record, position).trim().is_empty())
    }

    pub fn cells(&self, index: usize, cells: &mut Vec<Value<'a>>) -> Result<()> {
        self.check(index)?;
        let record = self.records[index];
        cells.extend(
            self.layout.shape.positions.iter().map(|&position| Value::Text(self.field(record, position))),
        );
        Ok(())
    }

    /// Where a record lies in the chunk, without its line end.
    pub fn span(&self, index: usize) -> std::ops::Range<usize> {
        let Record { first, fields } = self.records[index];
        self.starts[first as usize] as usize..self.starts[(first + fields) as usize] as usize - 1
    }

    pub fn raw(&self, index: usize) -> &'a [u8] {
        &self.chunk.bytes[self.span(index)]
    }

    pub fn origin(&self, index: usize) -> Origin<'a> {
        self.lines.origin(index, self.len(), self.span(index).start)
    }
}

/// One column of all records. It holds copies of what it needs, so that a loop keeps them in registers.
pub(in crate::read) struct Column<'a> {
    text: &'a str,
    starts: &'a [u32],
    records: &'a [Record],
    arena: &'a Arena,
    position: usize,
    width: u32,
}

impl<'a> Column<'a> {
    /// It is empty in a record with the wrong number of fields.
    #[inline(always)]
    pub fn get(&self, index: usize) -> &'a str {
        let record = self.records[index];
        if record.fields == self.width {
            unquoted(written(self.text, self.starts, record, self.position), self.arena)
        } else {
            ""
        }
    }
}

/// A field with its quotes.
#[inline(always)]
fn written<'a>(text: &'a str, starts: &[u32], record: Record, position: usize) -> &'a str {
    let at = record.first as usize + position;
    &text[starts[at] as usize..starts[at + 1] as usize - 1]
}

#[inline(always)]
fn unquoted<'a>(written: &'a str, arena: &'a Arena) -> &'a str {
    match written.as_bytes().first() {
        Some(b'"') => unquote(&written[1..], arena),
        _ => written,
    }
}

/// Zero, and the offset after each marked byte.
fn field_starts<'a>(ends: &[u64], arena: &'a Arena) -> &'a [u32] {
    // Offsets are written a group at a time, some of them in vain: that beats a mispredicted branch.
    const GROUP: usize = 4;
    let total: usize = ends.iter().map(|word| word.count_ones() as usize).sum();
    let starts = arena.alloc_slice_fill_copy(1 + total + GROUP, 0);
    let mut filled = 1;
    for (index, mut word) in ends.iter().copied().enumerate() {
        let (base, mut at) = (index as u32 * 64 + 1, filled);
        filled += word.count_ones() as usize;
        while word != 0 {
            for start in &mut starts[at..at + GROUP] {
                *start = base + word.trailing_zeros();
                word &= word.wrapping_sub(1);
            }
            at += GROUP;
        }
    }
    &starts[..filled]
}

/// The text of a field, given without its opening quote. Text after the closing quote is kept.
#[inline(never)]
fn unquote<'a>(mut rest: &'a str, arena: &'a Arena) -> &'a str {
    let next_quote = |text: &str| short_text::position(b'"', text.as_bytes());
    if let Some(inner) = rest.strip_suffix('"')
        && next_quote(inner).is_none()
    {
        return inner;
    }
    let mut text = ArenaString::with_capacity_in(rest.len(), arena);
    while let Some(quote) = next_quote(rest) {
        let doubled = rest[quote + 1..].starts_with('"');
        text.push_str(&rest[..quote + usize::from(doubled)]);
        rest = &rest[quote + 1 + usize::from(doubled)..];
        if !doubled {
            break;
        }
    }
    text.push_str(rest);
    text.into_bump_str()
}

/// The bytes as text of the same length, with a NUL for each bad one.
fn without_bad_bytes<'a>(bytes: &[u8], arena: &'a Arena) -> &'a str {
    let mut text = ArenaString::with_capacity_in(bytes.len(), arena);
    for part in bytes.utf8_chunks() {
        text.push_str(part.valid());
        text.extend(part.invalid().iter().map(|_| '\0'));
    }
    text.into_bump_str()
}
