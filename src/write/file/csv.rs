//! Writes rows as CSV.

use wide::u8x16;

use super::digits;
use crate::Result;
use crate::data::Value;
use crate::job::{Delimiter, DestinationSpec, Job, Key, LineEnd, Quoting};

/// Text up to this long is checked and copied without a loop or a call.
const SHORT: usize = 16;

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
    pub(super) fn new(job: &Job, key: Key, spec: &DestinationSpec, extension: &str) -> Result<Self> {
        let mistake = |name, message| job.mistake(&[key, &[name]].concat(), message);
        let delimiter = match &spec.delimiter {
            Some(text) => Delimiter::try_from(text.clone()).map_err(|why| mistake("delimiter", why))?.0,
            None if matches!(extension, "tsv" | "tab") => b'\t',
            None => b',',
        };
        let (quoting, line_end) =
            (spec.quote.unwrap_or(Quoting::Needed), spec.line_end.unwrap_or(LineEnd::Lf));
        let (null, spreadsheet) = (spec.null.clone().unwrap_or_default(), spec.spreadsheet == Some(true));
        let is_plain = quoting == Quoting::Needed && null.is_empty() && !spreadsheet;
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
        for value in row {
            match *value {
                Value::Text(text) if self.is_plain && text.len() <= SHORT => {
                    if self.has_special(self.put_short(text.as_bytes(), out)) {
                        out.truncate(out.len() - text.len() - 1);
                        self.put(text.as_bytes(), true, out);
                    }
                }
                Value::Null | Value::Unassigned if self.is_plain => out.push(self.delimiter),
                Value::Int(number) if self.is_plain => {
                    digits::put_int(number, out);
                    out.push(self.delimiter);
                }
                _ => self.put_any(value, out)?,
            }
        }
        out.truncate(out.len() - usize::from(!row.is_empty()));
        // Readers pass over a blank line.
        if row.len() == 1 && out[start..].trim_ascii_start().is_empty() {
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
                let start = out.len();
                digits::put(value, out);
                // Only a datetime holds signs that can be delimiters.
                let may_clash = !self.is_plain || matches!(value, Value::DateTime(_));
                if may_clash
                    && (always || self.needs_quotes(&out[start..]) || out[start..] == *self.null.as_bytes())
                {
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
            let mut from = 0;
            for quote in memchr::memchr_iter(b'"', text) {
                out.extend_from_slice(&text[from..=quote]);
                from = quote;
            }
            out.extend_from_slice(&text[from..]);
            out.push(b'"');
        } else {
            out.extend_from_slice(text);
        }
        out.push(self.delimiter);
    }

    /// Appends short text as its two ends, which may overlap. It returns those, padded with zeros.
    #[inline]
    fn put_short(&self, text: &[u8], out: &mut Vec<u8>) -> [u8; SHORT] {
        #[inline(always)]
        fn ends<const N: usize>(text: &[u8], room: &mut [u8]) -> Option<[u8; SHORT]> {
            let (first, last) = (text.first_chunk::<N>()?, text.last_chunk::<N>()?);
            room[..N].copy_from_slice(first);
            room[text.len() - N..][..N].copy_from_slice(last);
            let word =
                |bytes: &[u8; N]| u64::from_le_bytes(std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)));
            Some((u128::from(word(first)) << 64 | u128::from(word(last))).to_le_bytes())
        }
        let start = out.len();
        out.extend_from_slice(&[self.delimiter; SHORT + 1]);
        let room = &mut out[start..];
        let seen = ends::<8>(text, room)
            .or_else(|| ends::<4>(text, room))
            .or_else(|| ends::<2>(text, room))
            .or_else(|| ends::<1>(text, room));
        out.truncate(start + text.len() + 1);
        seen.unwrap_or_default()
    }

    #[inline]
    fn has_special(&self, bytes: [u8; SHORT]) -> bool {
        let is = |byte| u8x16::from_array(bytes).simd_eq(u8x16::splat(byte));
        (is(self.delimiter) | is(b'"') | is(b'\n') | is(b'\r')).to_bitmask() != 0
    }

    fn needs_quotes(&self, text: &[u8]) -> bool {
        match text.last_chunk() {
            Some(last) => text.as_chunks().0.iter().chain([last]).any(|lane| self.has_special(*lane)),
            None => text.iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r')),
        }
    }
}

/// Whether a spreadsheet would work the text out. A signed number is harmless.
fn is_formula(text: &str) -> bool {
    let is_number = text.ends_with(|last: char| last.is_ascii_digit()) && text.parse::<f64>().is_ok();
    (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])) && !is_number
}
