//! Finds the delimiter and the header of a CSV file from its first records.

use std::sync::Arc;

use super::{Layout, Records};
use crate::data::Arena;
use crate::read::chunk;
use crate::read::cut::Cutter;
use crate::read::header::{self, Header, Line};
use crate::read::part::{Part, Request};
use crate::{Error, ErrorKind, Result};

/// The delimiters that are recognised unasked.
pub(in crate::read) const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_BYTES: usize = 32 << 10;

/// The start of a file, read with one delimiter.
struct Reading {
    delimiter: u8,
    lines: Vec<Line>,
    /// For each line, the offset after it and any fault of its text.
    ends: Vec<(usize, Result<()>)>,
    header: Header,
}

pub(in crate::read) fn open(mut cutter: Cutter, file: &str, request: &Request) -> Result<Part> {
    let hint = excel_hint(&mut cutter)?;
    if let Some(line) = request.spec.header_line {
        cutter.skip_to(line.get())?;
    }
    cutter.skip_blank(SAMPLE_BYTES / 2)?;
    let reading = match request.spec.delimiter.map(|delimiter| delimiter.0).or(hint) {
        Some(delimiter) => Reading::new(&mut cutter, delimiter, file, request)?,
        None => best_reading(&mut cutter, file, request)?,
    };
    let Reading { delimiter, lines, ends, header } = reading;
    let record_bytes = ends.last().map(|(end, _)| end / ends.len());
    match header.line {
        Some(index) => {
            let (end, text) = ends[index].clone();
            let place = format!("{file}, line {}", lines[index].number);
            text.map_err(|error| error.during(place).into_kind(ErrorKind::Failure))?;
            cutter.skip(end);
        }
        None if header.names.is_empty() => return Err(cutter.no_records()),
        None => {}
    }
    let (names, shape) = header.arrange(&lines, file, request)?;
    cutter.layout = Arc::new(chunk::Layout::Csv(Layout { delimiter, shape }));
    Ok(Part { record_bytes, point_presumed: delimiter != b';', ..Part::of_text(names, cutter) })
}

/// Takes the line `sep=;` that Excel understands, and gives its delimiter.
fn excel_hint(cutter: &mut Cutter) -> Result<Option<u8>> {
    let start = cutter.peek(chunk::Layout::default(), 16)?;
    let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = start.bytes[..] else { return Ok(None) };
    if !DELIMITERS.contains(&delimiter) {
        return Ok(None);
    }
    cutter.skip(6);
    Ok(Some(delimiter))
}

fn best_reading(cutter: &mut Cutter, file: &str, request: &Request) -> Result<Reading> {
    let mut best = Reading::new(cutter, DELIMITERS[0], file, request)?;
    let mut tied = None;
    for &delimiter in &DELIMITERS[1..] {
        let other = Reading::new(cutter, delimiter, file, request)?;
        // In one column of numbers, commas are no delimiters.
        let is_possible = other.header.width > 1 || request.spec.has_fractions();
        if other.header.width > 1 && other.merit() == best.merit() {
            tied = Some(delimiter);
        } else if other.merit() > best.merit() && is_possible {
            (best, tied) = (other, None);
        }
    }
    match tied {
        Some(other) if best.lines.len() > 1 => {
            let [first, second] =
                [best.delimiter, other].map(|byte| format!("{:?}", char::from(byte).to_string()));
            Err(Error::failure(format!("{file} could be delimited by {first} or by {second}"))
                .remedy(format!("say which: `delimiter = {first}` or `delimiter = {second}`")))
        }
        _ => Ok(best),
    }
}

impl Reading {
    fn new(cutter: &mut Cutter, delimiter: u8, file: &str, request: &Request) -> Result<Self> {
        let chunk = cutter.peek(chunk::Layout::Csv(Layout::unshaped(delimiter)), SAMPLE_BYTES)?;
        let (layout, arena) = (Layout::unshaped(delimiter), Arena::new());
        let records = Records::new(&chunk, &layout, &arena);
        let (mut lines, mut ends) = (Vec::new(), Vec::new());
        for index in 0..records.len().min(header::SAMPLE_LINES) {
            let origin = records.origin(index);
            if index == 0 {
                request.admit_columns(records.fields(index).len(), file)?;
            }
            let cells =
                records.fields(index).take(request.limits.columns.saturating_add(1)).map(String::from);
            lines.push(Line { number: origin.number, cells: cells.collect() });
            ends.push((records.span(index).end + 1, records.check_text(index)));
        }
        Ok(Self { delimiter, header: Header::find(&lines, request), lines, ends })
    }

    /// How well the delimiter suits: by the job's names in the header, then by the records that fit it.
    fn merit(&self) -> (usize, bool, usize, usize) {
        let Header { line, width, needed_names, .. } = self.header;
        let table = &self.lines[line.unwrap_or(0)..];
        let fitting = table.iter().filter(|line| line.cells.len() == width).count();
        (needed_names, width > 1, fitting, width)
    }
}
