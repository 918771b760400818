//! Finds the header among the first lines of a CSV file or a sheet, and the columns under it.

use std::collections::HashSet;

use super::chunk::count_lines;
use super::names;
use super::part::Request;
use crate::{Error, Result};

/// How many lines that are not empty are looked at.
pub(super) const SAMPLE_LINES: usize = 100;

/// A line that is not empty.
pub(super) struct Line {
    pub number: u64,
    pub cells: Vec<String>,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    fn has_number(&self) -> bool {
        let is_number = |cell: &str| !cell.contains(char::is_alphabetic) && cell.contains(char::is_numeric);
        self.cells.iter().any(|cell| is_number(cell))
    }

    fn is_blank_at(&self, position: usize) -> bool {
        self.cells.get(position).is_none_or(|cell| cell.trim().is_empty())
    }
}

pub(super) struct Header {
    /// Its index among the lines, if the file has a header.
    pub line: Option<usize>,
    pub names: Vec<String>,
    /// The number of fields in a record.
    pub width: usize,
    /// How many of the job's names it has.
    pub needed_names: usize,
}

/// Which fields of a record are the source's columns.
#[derive(Default)]
pub(super) struct Shape {
    pub width: usize,
    /// The field of each column.
    pub positions: Vec<usize>,
    /// Fields with no name and, in the first lines, no values.
    pub unnamed: Vec<usize>,
}

impl Shape {
    pub fn check_unnamed(&self, is_blank: impl Fn(usize) -> bool) -> Result<()> {
        self.unnamed
            .iter()
            .find(|&&position| !is_blank(position))
            .map_or(Ok(()), |&position| Err(unnamed_value(position)))
    }
}

pub(super) fn empty_file(file: &str) -> Error {
    Error::failure(format!("{file} is empty: it has not even a header"))
}

pub(super) fn unnamed_value(position: usize) -> Error {
    Error::row(format!("field {} has a value, but no name in the header", position + 1))
        .remedy("name every column with `columns = […]`")
}

impl Header {
    pub fn find(lines: &[Line], request: &Request) -> Self {
        let spec = &request.spec;
        if spec.header == Some(false) || lines.is_empty() {
            let width = lines.first().map_or(0, |line| line.cells.len());
            let names = spec.columns.clone().unwrap_or_else(|| (0..width).map(numbered).collect());
            return Self { line: None, needed_names: usize::from(names.len() == width), width, names };
        }
        let needed: HashSet<String> = request.needed.iter().map(|name| names::loose(name)).collect();
        let count_needed = |line: &Line| {
            let cells = line.cells.iter().map(|cell| names::loose(cell));
            cells.filter(|cell| needed.contains(cell)).collect::<HashSet<_>>().len()
        };
        let line = match spec.header_line {
            Some(_) => 0,
            None => by_names(lines, needed.len(), count_needed).unwrap_or_else(|| by_shape(lines)),
        };
        let names: Vec<String> = lines[line].cells.iter().map(|cell| cell.trim().into()).collect();
        // A delimiter at the end of only the header, or of every record, is no column.
        let (named, rows) =
            (names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1), &lines[line + 1..]);
        let usual = usual_width(rows);
        let trailing = usual == names.len() + 1
            && rows.iter().all(|row| row.cells.len() == usual && row.is_blank_at(usual - 1));
        let width = if (named.max(1)..names.len()).contains(&usual) || (trailing && rows.len() > 1) {
            usual
        } else {
            names.len()
        };
        Self { line: Some(line), names, width, needed_names: count_needed(&lines[line]) }
    }

    /// The names of the columns, and where they are in a record.
    pub fn arrange(self, lines: &[Line], file: &str, request: &Request) -> Result<(Vec<String>, Shape)> {
        let Self { line, mut names, mut width, .. } = self;
        request.admit_columns(width, file)?;
        if line.is_none() {
            width = names.len();
        } else if let Some(columns) = request.spec.columns.as_ref().filter(|columns| columns.len() == width) {
            names.clone_from(columns);
        }
        names.resize(width, String::new());
        let rows = &lines[line.map_or(0, |line| line + 1)..];
        let is_unused = |&position: &usize| {
            names[position].is_empty() && rows.iter().all(|row| row.is_blank_at(position))
        };
        let (unnamed, positions): (Vec<usize>, Vec<usize>) = (0..width).partition(is_unused);
        let name = |&position: &usize| {
            if names[position].is_empty() { numbered(position) } else { names[position].clone() }
        };
        let mut names: Vec<String> = positions.iter().map(name).collect();
        if let Some(columns) = &request.spec.columns {
            if columns.len() != names.len() {
                let (given, found) = (columns.len(), names.len());
                return Err(Error::mistake(format!(
                    "`columns` has {given} names, but {file} has {found} columns"
                ))
                .remedy("list every column, in the file's order"));
            }
            names.clone_from(columns);
        }
        let order = request.align(&mut names, file)?;
        let positions = order.into_iter().map(|index| positions[index]).collect();
        Ok((names, Shape { width, positions, unnamed }))
    }
}

fn numbered(position: usize) -> String {
    format!("column_{}", position + 1)
}

/// Whether an empty row stands above the line at `index`, which must not be the first.
fn is_set_apart(lines: &[Line], index: usize) -> bool {
    let above = &lines[index - 1];
    let inner_ends: u64 = above.cells.iter().map(|cell| count_lines(cell.as_bytes())).sum();
    above.number + inner_ends + 1 < lines[index].number
}

/// The commonest number of fields.
fn usual_width(lines: &[Line]) -> usize {
    let widths = lines.iter().map(|line| line.cells.len());
    widths
        .clone()
        .max_by_key(|&width| (widths.clone().filter(|&other| other == width).count(), width))
        .unwrap_or(0)
}

/// The first line with the most of the job's names, preferring one that is as wide as the table.
fn by_names(lines: &[Line], needed: usize, count_needed: impl Fn(&Line) -> usize) -> Option<usize> {
    if needed == 0 {
        return None;
    }
    let (usual, likely) = (usual_width(lines), by_shape(lines));
    if count_needed(&lines[likely]) == needed {
        return Some(likely);
    }
    // Below a line that could be the header, one needed name is more likely a value.
    let whole = lines.iter().position(|line| line.cells.len() == usual && line.filled() == usual);
    let stands_out = |index: usize| match whole {
        Some(whole) if index > whole => {
            let heads_numbers = index == whole + 1 && lines.get(index + 1).is_some_and(Line::has_number);
            !lines[index].has_number() && (heads_numbers || is_set_apart(lines, index))
        }
        _ => true,
    };
    // To take a line at the end of a table for its header would drop the table's rows.
    let ends_table = |index: usize| {
        let adjoins = |&below: &usize| !is_set_apart(lines, below) && lines[below - 1].cells.len() == usual;
        let run = (1..=index).rev().take_while(adjoins).map(|below| below - 1);
        let Some(top) = run.filter(|&above| lines[above].filled() == usual).last() else { return false };
        let is_suspect = count_needed(&lines[top]) > 0 || index + 1 == lines.len();
        index - top + usize::from(is_suspect) > 2 && !lines[top].has_number()
    };
    let merits =
        lines.iter().enumerate().map(|(index, line)| (index, count_needed(line), line.cells.len() == usual));
    let fit =
        merits.filter(|&(index, count, _)| count > usize::from(!stands_out(index)) && !ends_table(index));
    fit.rev().max_by_key(|&(_, count, is_wide)| (count, is_wide)).map(|(index, ..)| index)
}

/// The first line, unless the lines above the first full one are clearly titles.
fn by_shape(lines: &[Line]) -> usize {
    let usual = usual_width(lines);
    let is_full = |line: &Line| line.cells.len() >= usual && line.filled() * 2 > usual;
    let is_comment = |line: &Line| line.cells[0].starts_with("# ") && line.cells.len() != usual;
    let Some(index @ 1..) = lines.iter().position(|line| is_full(line) && !is_comment(line)) else {
        return 0;
    };
    let (titles, header, rows) = (&lines[..index], &lines[index], &lines[index + 1..]);
    let set_apart = is_set_apart(lines, index);
    let are_captions =
        titles.iter().all(|title| title.filled() == 1 && !title.is_blank_at(0) || is_comment(title));
    let heads_numbers = rows.first().is_some_and(Line::has_number);
    if !header.has_number() && (set_apart || (are_captions && (heads_numbers || usual > 2))) {
        index
    } else {
        0
    }
}
