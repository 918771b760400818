//! JSON Lines: an object on each line, whose keys are the columns.

use std::ops::Range;
use std::sync::Arc;

use bumpalo::collections::Vec as ArenaVec;
use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};

use super::chunk::{self, Chunk, Lines, Origin};
use super::cut::Cutter;
use super::part::{Part, Request};
use super::{names, stream};
use crate::data::{Arena, Column, Kinds, Value};
use crate::functions::json;
use crate::{Error, ErrorKind, Result};

/// The columns are the keys that occur this early in the file.
const SAMPLE_BYTES: usize = 1 << 20;
const KINDS: Kinds =
    Kinds::NULL.or(Kinds::BOOL).or(Kinds::NUMBER).or(Kinds::TEXT).or(Kinds::ARRAY).or(Kinds::MAP);

#[derive(Default)]
pub(super) struct Layout {
    /// Each column's key, which may be spelt otherwise than its name.
    keys: Vec<String>,
    columns: HashMap<String, usize>,
    /// Whether the job has chosen the columns, so that other keys are not wanted.
    is_selection: bool,
}

impl Layout {
    /// Puts the member at `position` of an object into its column.
    #[inline]
    fn place<'a>(&self, position: usize, key: &str, value: Value<'a>, cells: &mut [Value<'a>]) -> Result<()> {
        // Most files keep their keys in one order.
        let in_order = self.keys.get(position).is_some_and(|expected| expected == key);
        match if in_order { Some(&position) } else { self.columns.get(key) } {
            Some(&column) if cells[column].is_null() => cells[column] = value,
            Some(_) => return Err(Error::row(format!("the key `{key}` occurs twice"))),
            None if self.is_selection => {}
            None => {
                return Err(Error::row(format!("the key `{key}` is not among those of the first lines"))
                    .remedy("list the keys that you want in `columns`"));
            }
        }
        Ok(())
    }
}

/// The keys of the first lines, in order, each with the kinds of its values.
type Seen<'a> = IndexMap<&'a str, Kinds, foldhash::fast::RandomState>;

pub(super) fn open(mut cutter: Cutter, file: &str, request: &Request) -> Result<Part> {
    let start = cutter.peek(chunk::Layout::Jsonl(Layout::default()), SAMPLE_BYTES)?;
    let (no_columns, arena) = (Layout::default(), Arena::new());
    let records = Records::new(&start, &no_columns, &arena);
    let seen = survey(&records, file, request)?;
    let names = column_names(&seen, request);
    let keys: Vec<String> = names.iter().map(|name| key_of(name, &names, &seen).into()).collect();
    let likely = |key: &str| seen.get(key).copied().filter(|&kinds| kinds != Kinds::NULL).unwrap_or(KINDS);
    let column = |(name, key): (String, &String)| Column { name, kinds: KINDS, likely: likely(key) };
    let columns = names.into_iter().zip(&keys).map(column).collect();
    let layout = Layout {
        columns: keys.iter().cloned().zip(0..).collect(),
        keys,
        is_selection: request.spec.columns.is_some(),
    };
    cutter.layout = Arc::new(chunk::Layout::Jsonl(layout));
    let record_bytes = start.bytes.len().checked_div(records.len());
    Ok(Part { columns, record_bytes, ..Part::of_text(Vec::new(), cutter) })
}

fn survey<'a>(records: &Records<'a>, file: &str, request: &Request) -> Result<Seen<'a>> {
    let mut seen = Seen::default();
    for index in 0..records.len() {
        for &(key, json) in records.members(index).unwrap_or_default() {
            let kinds = seen.entry(key).or_insert(Kinds::NULL);
            *kinds = *kinds | likely_kinds(json);
        }
        if request.spec.columns.is_none() {
            request.admit_columns(seen.len(), file)?;
        }
    }
    if let Some(Err(error)) = (seen.is_empty() && records.len() > 0).then(|| records.members(0)) {
        let error = error.during(records.origin(0)).into_kind(ErrorKind::Failure);
        return Err(error.remedy("JSON Lines has one whole object on each line, and no array around them"));
    }
    Ok(seen)
}

fn column_names(seen: &Seen, request: &Request) -> Vec<String> {
    if let Some(names) = request.expected.as_ref().or(request.spec.columns.as_ref()) {
        return names.clone();
    }
    // An empty file has no keys to show, and any will do.
    if seen.is_empty() {
        return IndexSet::<_>::from_iter(request.needed.clone()).into_iter().collect();
    }
    let mut names: Vec<String> = seen.keys().map(|&key| key.into()).collect();
    names::adopt(&mut names, &request.needed);
    names
}

/// How the file spells the column `name`. A key that is the name of another column is not taken.
fn key_of<'a>(name: &'a str, names: &[String], seen: &Seen<'a>) -> &'a str {
    if !seen.contains_key(name)
        && let [index] = names::matches(name, seen.keys().copied())[..]
        && let Some((key, _)) = seen.get_index(index)
        && !names.iter().any(|other| other == key)
    {
        return key;
    }
    name
}

fn likely_kinds(json: &str) -> Kinds {
    match json.as_bytes()[0] {
        b'n' => Kinds::NULL,
        b't' | b'f' => Kinds::BOOL,
        b'"' => Kinds::TEXT,
        b'[' => Kinds::ARRAY,
        b'{' => Kinds::MAP,
        _ if json.contains(['.', 'e', 'E']) => Kinds::DECIMAL,
        _ => Kinds::INT,
    }
}

pub(super) struct Records<'a> {
    chunk: &'a Chunk,
    layout: &'a Layout,
    arena: &'a Arena,
    /// The chunk's bytes, if they are all valid.
    text: Option<&'a str>,
    /// The lines that are not blank.
    spans: &'a [Range<usize>],
    lines: Lines<'a>,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, layout: &'a Layout, arena: &'a Arena) -> Self {
        let mut start = 0;
        let spans = memchr::memchr2_iter(b'\n', b'\r', &chunk.bytes)
            .map(|end| std::mem::replace(&mut start, end + 1)..end);
        let spans = spans.filter(|span| !chunk.bytes[span.clone()].trim_ascii_start().is_empty());
        let spans = chunk.windowed(ArenaVec::from_iter_in(spans, arena).into_bump_slice());
        Self { chunk, layout, arena, text: stream::text(&chunk.bytes).ok(), spans, lines: Lines::new(chunk) }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    fn line(&self, index: usize) -> Result<&'a str> {
        self.text.map_or_else(|| stream::text(self.raw(index)), |text| Ok(&text[self.spans[index].clone()]))
    }

    fn members(&self, index: usize) -> Result<&'a [(&'a str, &'a str)]> {
        json::members(self.line(index)?, self.arena)
    }

    pub fn cells(&self, index: usize, cells: &mut Vec<Value<'a>>) -> Result<()> {
        let line = self.line(index)?;
        let mut position = 0;
        cells.resize(self.layout.keys.len(), Value::Null);
        let place = |key, value| {
            position += 1;
            self.layout.place(position - 1, key, value, cells).ok()
        };
        if json::scan::each_member(line, self.arena, place).is_none() {
            cells.fill(Value::Null);
            for (position, &(key, json)) in json::members(line, self.arena)?.iter().enumerate() {
                self.layout.place(position, key, json::member(json, self.arena)?, cells)?;
            }
        }
        Ok(())
    }

    pub fn raw(&self, index: usize) -> &'a [u8] {
        &self.chunk.bytes[self.spans[index].clone()]
    }

    pub fn origin(&self, index: usize) -> Origin<'a> {
        self.lines.origin(index, self.len(), self.spans[index].start)
    }
}
