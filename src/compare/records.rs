//! The rows of an output file or a table, one at a time, as bytes that are equal only if the rows are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::scratch::Form;
use crate::sqlite::{mentions, quote};

/// Ends each value of a table's row. No UTF-8 text holds it.
const SEPARATOR: u8 = 0xff;

pub(super) struct Records<'s> {
    pub columns: Vec<String>,
    origin: Origin<'s>,
}

enum Origin<'s> {
    Csv(Box<dyn BufRead>, u8),
    Jsonl(Box<dyn BufRead>),
    Table(rusqlite::Rows<'s>),
}

impl<'s> Records<'s> {
    pub fn of_file(path: &Path, form: Form) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let is_zipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let lines: Box<dyn BufRead> =
            if is_zipped { Box::new(BufReader::new(MultiGzDecoder::new(file))) } else { Box::new(file) };
        let Form::Csv { delimiter, has_header } = form else {
            return Ok(Self { columns: Vec::new(), origin: Origin::Jsonl(lines) });
        };
        let (mut records, mut header) =
            (Self { columns: Vec::new(), origin: Origin::Csv(lines, delimiter) }, Vec::new());
        if has_header && records.next(&mut header)? {
            records.columns = records.fields(&header).into_iter().map(|(_, name)| name).collect();
        }
        Ok(records)
    }

    pub fn of_query(query: &'s mut rusqlite::Statement) -> Self {
        let columns = query.column_names().map(String::from).collect();
        Self { columns, origin: Origin::Table(query.raw_query()) }
    }

    /// Puts the next row in `record`. False at the end.
    pub fn next(&mut self, record: &mut Vec<u8>) -> io::Result<bool> {
        record.clear();
        match &mut self.origin {
            Origin::Jsonl(lines) => drop(lines.read_until(b'\n', record)?),
            Origin::Csv(lines, _) => {
                // rowpump wrote the file, so its quotes come in pairs.
                let mut quotes = 0;
                while let length @ 1.. = lines.read_until(b'\n', record)? {
                    quotes += memchr::memchr_iter(b'"', &record[record.len() - length..]).count();
                    if quotes % 2 == 0 {
                        break;
                    }
                }
            }
            Origin::Table(rows) => {
                if let Some(row) = rows.next().map_err(io::Error::other)? {
                    (0..self.columns.len()).try_for_each(|column| put(row.get_ref_unwrap(column), record))?;
                }
            }
        }
        Ok(!record.is_empty())
    }

    /// The name and the text of each value in `record`.
    pub fn fields(&self, record: &[u8]) -> Vec<(String, String)> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let values: Vec<String> = match self.origin {
            Origin::Jsonl(_) => {
                let members: serde_json::Map<_, _> = serde_json::from_slice(record).unwrap_or_default();
                let shown = |value: serde_json::Value| {
                    value.as_str().map_or(value.to_string(), |text| format!("\"{text}\""))
                };
                return members.into_iter().map(|(name, value)| (name, shown(value))).collect();
            }
            Origin::Csv(_, delimiter) => {
                let reader =
                    csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter).from_reader(record);
                let parsed = reader.into_records().flatten().next().unwrap_or_default();
                parsed.iter().map(String::from).collect()
            }
            Origin::Table(_) => {
                record.split(|byte| *byte == SEPARATOR).take(self.columns.len()).map(text).collect()
            }
        };
        let name = |index: usize| self.columns.get(index).cloned().unwrap_or_else(|| (index + 1).to_string());
        values.into_iter().enumerate().map(|(index, value)| (name(index), value)).collect()
    }
}

/// Writes a value so that its type shows: `7`, `7.0` and `'7'` differ.
fn put(value: ValueRef, record: &mut Vec<u8>) -> io::Result<()> {
    match value {
        ValueRef::Null => record.write_all(b"NULL"),
        ValueRef::Integer(number) => write!(record, "{number}"),
        ValueRef::Real(number) => write!(record, "{number:?}"),
        ValueRef::Text(text) => {
            record.write_all(b"'").and(record.write_all(text)).and(record.write_all(b"'"))
        }
        ValueRef::Blob(bytes) => write!(record, "x'{}'", hex::encode(bytes)),
    }?;
    record.write_all(&[SEPARATOR])
}

/// The user's tables, without SQLite's and rowpump's own.
pub(super) fn tables(database: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut names = database.prepare(
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual')
         AND name NOT GLOB 'sqlite_*' AND name NOT IN ('rowpump_checkpoint', 'rowpump_rejects')",
    )?;
    names.query_map([], |row| row.get(0))?.collect()
}

/// The query for a table's rows in their stored order, and the columns that it leaves out: those
/// that are left to a default of the clock or chance, and so differ from any run to the next.
pub(super) fn scan(
    database: &Connection,
    table: &str,
    is_assigned: impl Fn(&str) -> bool,
) -> rusqlite::Result<(String, Vec<String>)> {
    const CHANGING: [&str; 6] =
        ["current_timestamp", "current_time", "current_date", "unixepoch", "random", "randomblob"];
    let (mut steady, mut changing) = (Vec::new(), Vec::new());
    let mut columns =
        database.prepare("SELECT name, lower(coalesce(dflt_value, '')) FROM pragma_table_info(?)")?;
    for column in columns.query_map([table], |row| <(String, String)>::try_from(row))? {
        let (name, default) = column?;
        let changes = default.contains("'now'") || CHANGING.iter().any(|word| mentions(&default, word));
        if changes && !is_assigned(&name) { changing.push(name) } else { steady.push(quote(&name)) }
    }
    let listed = if steady.is_empty() { "NULL".into() } else { steady.join(", ") };
    Ok((format!("SELECT {listed} FROM {} NOT INDEXED", quote(table)), changing))
}

/// Whether two files hold the same bytes, which spares reading their rows.
pub(super) fn are_identical([first, second]: &[std::path::PathBuf; 2]) -> io::Result<bool> {
    let (mut first, mut second) = (File::open(first)?, File::open(second)?);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    loop {
        for (file, block) in [(&mut first, &mut ours), (&mut second, &mut theirs)] {
            block.clear();
            file.take(1 << 20).read_to_end(block)?;
        }
        if ours != theirs || ours.is_empty() {
            return Ok(ours == theirs);
        }
    }
}
