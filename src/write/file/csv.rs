//! Writes rows as CSV.

use std::io::Write;

use wide::u8x16;

use super::digits;
use crate::Result;
use crate::data::{Value, short_text};
use crate::job::{DestinationSpec, Job, Key, LineEnd, Quoting};

/// Text up to this long is checked and copied without a loop or a call.
const SHORT: usize = 32;
/// Short text with its quotes and delimiter.
const PLACE: usize = SHORT + 3;
const ROOM: usize = 128;

/// The most troublesome byte of a text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Signs {
    None,
    Separator,
    Quote,
}

pub(crate) struct Dialect {
    delimiter: u8,
    quoting: Quoting,
    line_end: LineEnd,
    null: String,
    spreadsheet: bool,
    /// Whether text is quoted only for the bytes that it holds, and is otherwise left alone.
    is_plain: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        let (quoting, line_end) = (Quoting::Needed, LineEnd::Lf);
        Self { delimiter: b',', quoting, line_end, null: String::new(), spreadsheet: false, is_plain: true }
    }
}

impl Dialect {
    pub(super) fn new(job: &Job, key: Key, spec: &DestinationSpec) -> Result<Self> {
        let mistake = |name, message| job.mistake(&[key, &[name]].concat(), message);
        let delimiter = spec.delimiter().map_err(|why| mistake("delimiter", why))?;
        let (quoting, line_end) =
            (spec.quote.unwrap_or(Quoting::Needed), spec.line_end.unwrap_or(LineEnd::Lf));
        let (null, spreadsheet) = (spec.null.clone().unwrap_or_default(), spec.spreadsheet == Some(true));
        // A float's exponent may have a plus sign.
        let is_plain = quoting == Quoting::Needed && null.is_empty() && !spreadsheet && delimiter != b'+';
        let dialect = Self { delimiter, quoting, line_end, null, spreadsheet, is_plain };
        if dialect.needs_quotes(dialect.null.as_bytes()) {
            return Err(mistake(
                "null",
                "the text for null cannot hold the delimiter, a quote or a line end",
            ));
        }
        Ok(dialect)
    }

    #[inline]
    pub fn row(&self, row: &[Value], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        // Each field is followed by a delimiter, and the last one is then replaced.
        let mut rest = row;
        while let [first, ..] = rest {
            let count = if self.is_plain && !is_long(first) { self.put_short_ones(rest, out) } else { 0 };
            if count == 0 {
                self.put_any(first, out)?;
            }
            rest = &rest[count.max(1)..];
        }
        if let ([_, _, ..], LineEnd::Lf, Some(last)) = (row, self.line_end, out.last_mut()) {
            *last = b'\n';
            return Ok(());
        }
        out.truncate(out.len() - usize::from(!row.is_empty()));
        // Readers pass over a blank line.
        if row.len() == 1 && out.len() == start {
            out.insert(start, b'"');
            out.push(b'"');
        }
        if self.line_end == LineEnd::Crlf {
            out.push(b'\r');
        }
        out.push(b'\n');
        Ok(())
    }

    fn put_any(&self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let always = self.quoting == Quoting::Always;
        match *value {
            Value::Null | Value::Unassigned => self.put(self.null.as_bytes(), false, out),
            Value::Text(text) => self.put_text(text, out),
            Value::Char(letter) => self.put_text(letter.encode_utf8(&mut [0; 4]), out),
            Value::Array(_) | Value::Map(_) | Value::Row(_) => return Err(value.not_single()),
            _ => {
                let (start, mut place) = (out.len(), [0; digits::ROOM]);
                match digits::put(value, &mut place) {
                    Some(length) => out.extend_from_slice(&place[..length]),
                    None => write!(out, "{value}").expect("a Vec takes any number of bytes"),
                }
                if always || self.needs_quotes(&out[start..]) || out[start..] == *self.null.as_bytes() {
                    out.insert(start, b'"');
                    out.push(b'"');
                }
                out.push(self.delimiter);
            }
        }
        Ok(())
    }

    fn put_text(&self, text: &str, out: &mut Vec<u8>) {
        let quoted = self.quoting != Quoting::Needed
            || self.needs_quotes(text.as_bytes())
            || (!text.is_empty() && text == self.null);
        if self.spreadsheet && is_formula(text) {
            return self.put(format!("'{text}").as_bytes(), true, out);
        }
        self.put(text.as_bytes(), quoted, out);
    }

    fn put(&self, text: &[u8], quoted: bool, out: &mut Vec<u8>) {
        if quoted {
            out.push(b'"');
            let mut rest = text;
            while let Some(quote) = short_text::position(b'"', rest) {
                out.extend_from_slice(&rest[..=quote]);
                out.push(b'"');
                rest = &rest[quote + 1..];
            }
            out.extend_from_slice(rest);
            out.push(b'"');
        } else {
            out.extend_from_slice(text);
        }
        out.push(self.delimiter);
    }

    /// Appends the first values for as long as they are short and hold no quote, and returns how many.
    /// They are copied in pieces of fixed length, into room that is made once.
    #[inline]
    fn put_short_ones(&self, values: &[Value], out: &mut Vec<u8>) -> usize {
        let start = out.len();
        out.extend_from_slice(&[0; ROOM]);
        let (room, mut filled, mut count) = (&mut out[start..], 0, 0);
        for value in values {
            let Some(place) = room[filled..].first_chunk_mut::<PLACE>() else { break };
            let length = match *value {
                Value::Text(text) if text.len() <= SHORT => match self.copy_short(text.as_bytes(), place) {
                    Signs::None => text.len(),
                    Signs::Separator => {
                        place.copy_within(..SHORT, 1);
                        (place[0], place[text.len() + 1]) = (b'"', b'"');
                        text.len() + 2
                    }
                    Signs::Quote => break,
                },
                Value::Null | Value::Unassigned => 0,
                // Only a datetime holds signs that can be delimiters.
                Value::DateTime(_) if matches!(self.delimiter, b' ' | b':') => break,
                _ => match place.first_chunk_mut().and_then(|place| digits::put(value, place)) {
                    Some(length) => length,
                    None => break,
                },
            };
            place[length] = self.delimiter;
            filled += length + 1;
            count += 1;
        }
        out.truncate(start + filled);
        count
    }

    /// Copies text as its two ends, which may overlap.
    #[inline]
    fn copy_short(&self, text: &[u8], place: &mut [u8; PLACE]) -> Signs {
        #[inline(always)]
        fn copy_ends<const N: usize>(text: &[u8], place: &mut [u8]) -> Option<[[u8; N]; 2]> {
            let (first, last) = (text.first_chunk::<N>()?, text.last_chunk::<N>()?);
            place[..N].copy_from_slice(first);
            place[text.len() - N..][..N].copy_from_slice(last);
            Some([*first, *last])
        }
        #[inline(always)]
        fn lane<const N: usize>(ends: [[u8; N]; 2]) -> [u8; 16] {
            let mut lane = [0; 16];
            lane[..2 * N].copy_from_slice(ends.as_flattened());
            lane
        }
        if let Some([first, last]) = copy_ends(text, place) {
            return self.signs(first).max(self.signs(last));
        }
        let ends = (copy_ends::<8>(text, place).map(lane))
            .or_else(|| copy_ends::<4>(text, place).map(lane))
            .or_else(|| copy_ends::<2>(text, place).map(lane))
            .or_else(|| copy_ends::<1>(text, place).map(lane));
        ends.map_or(Signs::None, |lane| self.signs(lane))
    }

    #[inline]
    fn signs(&self, bytes: [u8; 16]) -> Signs {
        let is = |byte| u8x16::from_array(bytes).simd_eq(u8x16::splat(byte));
        if (is(self.delimiter) | is(b'"') | is(b'\n') | is(b'\r')).to_bitmask() == 0 {
            return Signs::None;
        }
        if is(b'"').to_bitmask() == 0 { Signs::Separator } else { Signs::Quote }
    }

    fn needs_quotes(&self, text: &[u8]) -> bool {
        match text.last_chunk() {
            Some(last) => {
                text.as_chunks().0.iter().chain([last]).any(|lane| self.signs(*lane) != Signs::None)
            }
            None => text.iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r')),
        }
    }
}

/// Whether `put_short_ones` is not worth a try.
#[inline]
fn is_long(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.len() > SHORT)
}

/// Whether a spreadsheet would work the text out. A signed number is harmless.
fn is_formula(text: &str) -> bool {
    let is_number = text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok();
    (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])) && !is_number
}
