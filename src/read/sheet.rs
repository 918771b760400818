//! A sheet of an .xlsx workbook. It reads as the CSV file that one would save from it, but its numbers
//! and dates have no spelling to be in doubt about.

use std::io::Cursor;
use std::path::Path;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use jiff::civil::{DateTime, Time};

use super::batches::{Batches, Producer};
use super::header::{self, Header, Line};
use super::packed;
use super::part::{Part, Request};
use crate::data::{Arena, Value};
use crate::{Error, Result};

/// The most columns that a sheet can have.
const COLUMNS: usize = 16_384;

struct Workbook {
    sheets: Xlsx<Cursor<Vec<u8>>>,
    file: String,
}

pub(super) fn open(bytes: Vec<u8>, file: &str, request: &Request) -> Result<Part> {
    let sheets = Xlsx::new(Cursor::new(bytes)).map_err(|cause| unreadable(file, cause))?;
    let mut workbook = Workbook { sheets, file: file.into() };
    let (sheet, lines, header) = workbook.choose_sheet(request)?;
    let first_row = header.line.map_or(0, |line| lines[line].number + 1);
    let (names, shape) = header.arrange(&lines, file, request)?;
    let rows = Producer::new(move |outbox| {
        workbook.each_row(&sheet, first_row, |number, cells| {
            let cell = |position: usize| cells.get(position).copied().unwrap_or(Value::Text(""));
            let unnamed = shape.unnamed.iter().copied().chain(shape.width..cells.len());
            let strays = unnamed.filter(|&position| !is_blank(&cell(position)));
            let named = shape.positions.iter().map(|&position| Ok(cell(position)));
            packed::put_row(
                number,
                named.chain(strays.map(|position| Err(header::unnamed_value(position)))),
                &mut outbox.batch,
            );
            outbox.send_if_full().map(|()| true)
        })
    });
    Ok(Part { has_types: true, ..Part::of_text(names, Batches::new(file, rows)) })
}

fn unreadable(file: &str, cause: impl std::fmt::Display) -> Error {
    Error::io("read the workbook", Path::new(file), cause)
}

fn is_blank(cell: &Value) -> bool {
    matches!(cell, Value::Text(text) if text.trim().is_empty())
}

impl Workbook {
    /// The sheet that the job names, or else the first one with the most of the job's columns.
    fn choose_sheet(&mut self, request: &Request) -> Result<(String, Vec<Line>, Header)> {
        let all = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let candidates = all.clone().filter(|sheet| match &request.spec.sheet {
            Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
            None => sheet.visible == SheetVisible::Visible,
        });
        let candidates: Vec<String> = candidates.map(|sheet| sheet.name.clone()).collect();
        if let Some(name) = request.spec.sheet.as_ref().filter(|_| candidates.is_empty()) {
            return Err(Error::mistake(format!("{} has no sheet `{name}`", self.file))
                .suggest(name, all.map(|sheet| &sheet.name)));
        }
        let mut best: Option<(String, Vec<Line>, Header)> = None;
        for sheet in candidates {
            let lines = self.first_lines(&sheet, request.spec.header_line.map_or(0, u64::from))?;
            let header = Header::find(&lines, request);
            if !lines.is_empty()
                && best.as_ref().is_none_or(|(.., best)| header.needed_names > best.needed_names)
            {
                best = Some((sheet, lines, header));
            }
        }
        best.ok_or_else(|| header::empty_file(&self.file))
    }

    fn first_lines(&mut self, sheet: &str, first_row: u64) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        self.each_row(sheet, first_row, |number, cells| {
            lines.push(Line { number, cells: cells.iter().map(Value::to_string).collect() });
            Ok(lines.len() < header::SAMPLE_LINES)
        })?;
        // Columns that are empty in all these lines make no table wider.
        let width = lines.iter().map(|line| line.cells.len()).max().unwrap_or(0);
        lines.iter_mut().for_each(|line| line.cells.resize(width, String::new()));
        Ok(lines)
    }

    /// Shows `visit` each row that is not empty, with its number, until it returns false.
    fn each_row(
        &mut self,
        sheet: &str,
        first_row: u64,
        mut visit: impl FnMut(u64, &[Value]) -> Result<bool>,
    ) -> Result<()> {
        let failed = |cause| unreadable(&self.file, cause);
        let mut reader = self.sheets.worksheet_cells_reader(sheet).map_err(failed)?;
        let (mut next, mut arena) = (reader.next_cell().map_err(failed)?, Arena::new());
        while let Some((row, _)) = next.as_ref().map(|cell| cell.get_position()) {
            arena.reset();
            let mut cells = bumpalo::collections::Vec::new_in(&arena);
            while let Some(cell) = next.take_if(|cell| cell.get_position().0 == row) {
                let (column, value) = (cell.get_position().1 as usize, value(cell.get_value(), &arena));
                if column >= COLUMNS {
                    return Err(unreadable(&self.file, "a cell lies beyond the last possible column"));
                }
                if value != Value::Text("") {
                    cells.resize(cells.len().max(column + 1), Value::Text(""));
                    cells[column] = value;
                }
                next = reader.next_cell().map_err(failed)?;
            }
            let number = u64::from(row) + 1;
            if number >= first_row && !cells.iter().all(is_blank) && !visit(number, &cells)? {
                break;
            }
        }
        Ok(())
    }
}

fn value<'a>(cell: &DataRef, arena: &'a Arena) -> Value<'a> {
    let text = |text: &str| Value::Text(arena.alloc_str(text));
    match cell {
        DataRef::Empty => Value::Text(""),
        DataRef::Bool(flag) => Value::Bool(*flag),
        DataRef::Int(number) => Value::Int(*number),
        DataRef::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => Value::Int(*number as i64),
        // Spreadsheets show 15 digits. The rest is noise from their arithmetic.
        DataRef::Float(number) => Value::Float(format!("{number:.14e}").parse().unwrap_or(*number)),
        DataRef::SharedString(string) => text(string),
        DataRef::String(string) | DataRef::DateTimeIso(string) | DataRef::DurationIso(string) => text(string),
        DataRef::Error(error) => text(&error.to_string()),
        DataRef::DateTime(serial) => moment(serial).unwrap_or_else(|| {
            let (sign, seconds) = (
                if serial.as_f64() < 0.0 { "-" } else { "" },
                (serial.as_f64().abs() * 86_400.0).round() as u64,
            );
            text(&format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))
        }),
    }
}

/// The date or datetime, unless the cell is a duration or just a time of day.
fn moment(serial: &ExcelDateTime) -> Option<Value<'static>> {
    const LAST_DAY: f64 = 2_958_466.0;
    if serial.is_duration() || !(1.0..LAST_DAY).contains(&serial.as_f64()) {
        return None;
    }
    let (year, month, day, hour, minute, second, milli) = serial.to_ymd_hms_milli();
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u8::cast_signed);
    let moment =
        DateTime::new(year.cast_signed(), month, day, hour, minute, second, i32::from(milli) * 1_000_000)
            .ok()?;
    Some(if moment.time() == Time::midnight() { Value::Date(moment.date()) } else { Value::DateTime(moment) })
}
