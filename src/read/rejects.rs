//! The reject file: written beside a run, and read again as a source once it is corrected.
//!
//! It is always UTF-8 CSV with a header. Where its text alone would not give the same values again,
//! the column `_types` says for each value how to read it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::chunk::{self, Chunk};
use super::csv;
use super::cut::Cutter;
use super::field::{self, Field, Spelling};
use super::header::Shape;
use super::part::{Part, Request};
use crate::data::{Arena, Kind, Kinds, Type, Value};
use crate::functions::json;
use crate::write::file::Dialect;
use crate::{Error, Result};

const BOOKKEEPING: [&str; 5] = ["_file", "_line", "_error", "_raw", "_types"];
/// A header longer than this is not recognised as that of a reject file.
pub(super) const HEADER_BYTES: usize = 64 << 10;

/// How each value of a record is to be read, by column name.
type Hints = IndexMap<String, String>;

pub(super) fn is_bookkeeping(name: &str) -> bool {
    BOOKKEEPING.contains(&name)
}

pub(super) struct Writer {
    dialect: Dialect,
    has_hints: bool,
}

impl Writer {
    pub fn new(fields: &[Field]) -> Self {
        let has_hints = fields.iter().any(|field| field.has_types || !field.is_plainly_spelt());
        Self { dialect: Dialect::default(), has_hints }
    }

    pub fn header(&self, fields: &[Field]) -> Vec<u8> {
        let bookkeeping = &BOOKKEEPING[..BOOKKEEPING.len() - usize::from(!self.has_hints)];
        let names = fields.iter().map(|field| field.name.as_str()).chain(bookkeeping.iter().copied());
        let mut out = Vec::new();
        self.line(&names.map(Value::Text).collect::<Vec<_>>(), &mut out);
        out
    }

    pub fn record(
        &self,
        fields: &[Field],
        records: &chunk::Records,
        index: usize,
        reason: &str,
        out: &mut Vec<u8>,
    ) {
        let (arena, mut cells, mut raw) =
            (Arena::new(), Vec::with_capacity(fields.len() + BOOKKEEPING.len()), String::new());
        if records.cells(index, &mut cells).is_err() {
            cells = vec![Value::Text(""); fields.len()];
            for part in records.raw(index).utf8_chunks() {
                raw.push_str(part.valid());
                raw.extend(part.invalid().escape_ascii().map(char::from));
            }
        }
        let hints = self.has_hints.then(|| {
            let hints = fields
                .iter()
                .zip(&cells)
                .filter_map(|(field, cell)| Some((field.name.clone(), hint(field, *cell)?)));
            serde_json::json!(hints.collect::<Hints>()).to_string()
        });
        let origin = records.origin(index);
        let mut cells: Vec<Value> = cells.into_iter().map(|cell| field::flattened(cell, &arena)).collect();
        cells.extend([
            Value::Text(origin.file),
            Value::Int(origin.number as i64),
            Value::Text(reason),
            Value::Text(&raw),
        ]);
        cells.extend(hints.as_deref().map(Value::Text));
        self.line(&cells, out);
    }

    fn line(&self, cells: &[Value], out: &mut Vec<u8>) {
        self.dialect.row(cells, out).expect("every cell is a single value");
    }
}

/// How to read `cell` again from its text. Every value that is left as it came has a hint.
fn hint(field: &Field, cell: Value) -> Option<String> {
    let spelt = |kind: Kind, spelling: &Spelling| Some(format!("{}:{spelling}", kind.name()));
    match (cell, field.kind) {
        (Value::Text(_), None) if field.likely_text => Some("text".into()),
        (Value::Null, None) if field.likely_text => Some("text or null".into()),
        (Value::Null, Some(kind)) => (kind == Kind::Text).then(|| "null".into()),
        (Value::Blob(_), _) => Some("blob".into()),
        (_, Some(Kind::Text)) => None,
        (Value::Text(text), Some(kind)) => {
            let is_known = field.is_settled()
                || (!text.is_empty() && field.read(field.shortcut(), text, &mut Value::Null).is_ok());
            spelt(kind, &field.spelling)
                .filter(|_| is_known && !matches!(field.spelling, Spelling::Format(_)))
        }
        (Value::Decimal(_) | Value::Date(_) | Value::DateTime(_), _) => {
            spelt(cell.kind(), &Spelling::plain(cell.kind()))
        }
        _ => Some("json".into()),
    }
}

/// The value that `hint` makes of `text`. Text that a correction has made unfit for it stays text.
fn follow<'a>(hint: &str, text: &'a str, arena: &'a Arena) -> Option<Value<'a>> {
    match hint {
        "null" | "text or null" | "json" if text.is_empty() => Some(Value::Null),
        "json" => json::parse(text, arena).ok(),
        "blob" => Some(Value::Blob(arena.alloc_slice_copy(&hex::decode(text).ok()?))),
        _ => {
            let (kind, spelling) = hint.split_once(':')?;
            let kind = kind.parse::<Type>().ok()?.kind();
            Spelling::candidates(kind)
                .iter()
                .find(|known| known.to_string() == spelling)?
                .parse(kind, text.trim())
        }
    }
}

/// The delimiter of a file that starts with the header of a reject file. A spreadsheet may have changed it.
pub(super) fn recognise(start: &[u8]) -> Option<u8> {
    let mut quoted = false;
    let ends_line = |&byte: &u8| {
        quoted ^= byte == b'"';
        !quoted && matches!(byte, b'\n' | b'\r')
    };
    let line = &start[..start.iter().position(ends_line).unwrap_or(start.len())];
    csv::DELIMITERS.into_iter().find(|&delimiter| {
        let names: Vec<_> = line
            .rsplit(|&byte| byte == delimiter)
            .take(BOOKKEEPING.len() + 1)
            .map(String::from_utf8_lossy)
            .collect();
        let names: Vec<&str> = names.iter().rev().map(|name| name.trim_matches('"')).collect();
        (3..=BOOKKEEPING.len()).any(|count| names.len() > count && names.ends_with(&BOOKKEEPING[..count]))
    })
}

pub(super) struct Layout {
    pub csv: csv::Layout,
    names: Vec<String>,
    nulls: Vec<String>,
    /// The fields `_raw` and `_types`.
    raw: usize,
    hints: usize,
}

pub(super) fn open(mut cutter: Cutter, delimiter: u8, file: &str, request: &Request) -> Result<Part> {
    let start = cutter.peek(chunk::Layout::Csv(csv::Layout::unshaped(delimiter)), HEADER_BYTES)?;
    let (unshaped, arena) = (csv::Layout::unshaped(delimiter), Arena::new());
    let records = csv::Records::new(&start, &unshaped, &arena);
    if records.len() == 0 {
        return Err(cutter.no_records());
    }
    let mut names: Vec<String> = records.fields(0).map(String::from).collect();
    let width = names.len();
    let own = names.iter().rposition(|name| name == BOOKKEEPING[0]).unwrap_or(width);
    let (raw, hints) = (own + 3, own + 4);
    names.truncate(own);
    let positions = request.align(&mut names, file)?;
    cutter.skip(records.span(0).end + 1);
    let csv = csv::Layout { delimiter, shape: Shape { width, positions, unnamed: Vec::new() } };
    cutter.layout = Arc::new(chunk::Layout::Rejects(Layout {
        csv,
        names: names.clone(),
        nulls: request.spec.nulls.clone(),
        raw,
        hints,
    }));

    let mut part =
        Part { is_rejects: true, point_presumed: delimiter != b';', ..Part::of_text(names, cutter) };
    if hints < width {
        let first = (records.len() > 1).then(|| records.fields(1).nth(hints)).flatten();
        let first: Hints = first.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        for column in &mut part.columns {
            let keeps_kinds =
                first.get(&column.name).is_some_and(|hint| hint != "null") || records.len() == 1;
            column.kinds = if keeps_kinds { Kinds::ANY } else { Kinds::TEXT | Kinds::NULL };
            column.likely = column.kinds;
        }
        part.point_presumed = false;
    }
    Ok(part)
}

pub(super) struct Records<'a> {
    pub csv: csv::Records<'a>,
    layout: &'a Layout,
    arena: &'a Arena,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, layout: &'a Layout, arena: &'a Arena) -> Self {
        Self { csv: csv::Records::new(chunk, &layout.csv, arena), layout, arena }
    }

    fn field(&self, index: usize, position: usize) -> Option<&'a str> {
        self.csv.fields(index).nth(position).filter(|text| !text.is_empty())
    }

    pub fn cells(&self, index: usize, cells: &mut Vec<Value<'a>>) -> Result<()> {
        self.csv.cells(index, cells)?;
        if self.field(index, self.layout.raw).is_some() && cells.iter().all(|cell| *cell == Value::Text("")) {
            return Err(Error::row(
                "the record is still broken: move its values from `_raw` to their columns",
            ));
        }
        let Some(hints) = self.field(index, self.layout.hints) else { return Ok(()) };
        let hints: Hints = serde_json::from_str(hints)
            .map_err(|cause| Error::row(format!("`_types` is damaged: {cause}")))?;
        for (cell, name) in cells.iter_mut().zip(&self.layout.names) {
            if let (Value::Text(text), Some(hint)) = (*cell, hints.get(name))
                && !self.layout.nulls.iter().any(|null| null == text)
            {
                *cell = follow(hint, text, self.arena).unwrap_or(*cell);
            }
        }
        Ok(())
    }

    pub fn raw(&self, index: usize) -> &'a [u8] {
        let is_whole = self.csv.cells(index, &mut Vec::new()).is_ok();
        self.field(index, self.layout.raw).filter(|_| is_whole).map_or(self.csv.raw(index), str::as_bytes)
    }
}
