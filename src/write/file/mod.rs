//! Output files and standard output.

mod csv;
mod digits;
mod jsonl;
mod output;
#[cfg(test)]
mod tests;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

pub(crate) use csv::Dialect;
pub(crate) use output::OutputFile;

use crate::Result;
use crate::data::Value;
use crate::job::{DestinationSpec, Job, Key, OutputFormat};
use jsonl::Objects;

/// Turns rows into bytes. It is `Sync`: all threads use one.
pub(crate) struct Encoder {
    format: Format,
    header: Vec<u8>,
    gzip: bool,
}

enum Format {
    Csv(Dialect),
    Jsonl(Objects),
}

impl Encoder {
    /// Checks the file options of `spec`, which stands at `key` in the job.
    pub fn new(job: &Job, key: Key, spec: &DestinationSpec, names: &[String]) -> Result<Self> {
        let extension = spec.extension();
        let mut header = Vec::from(if spec.bom == Some(true) { "\u{feff}" } else { "" });
        let format = match (spec.format, &*extension) {
            _ if spec.format() == OutputFormat::Jsonl => Format::Jsonl(Objects::new(job, key, spec, names)?),
            (None, "json" | "xlsx" | "xls" | "parquet" | "db" | "sqlite" | "zip") => {
                let message =
                    format!("rowpump writes CSV and JSON Lines to a `path`, not .{extension} files");
                return Err(job
                    .mistake(&[key, &["path"]].concat(), message)
                    .remedy("end the name in .csv or .jsonl, or set `format`"));
            }
            _ => {
                let dialect = Dialect::new(job, key, spec)?;
                if spec.header != Some(false) && !names.is_empty() {
                    dialect
                        .row(&names.iter().map(|name| Value::Text(name)).collect::<Vec<_>>(), &mut header)?;
                }
                Format::Csv(dialect)
            }
        };
        let gzip =
            spec.path.as_ref().is_some_and(|path| path.to_string_lossy().to_lowercase().ends_with(".gz"));
        Ok(Self { format, header, gzip })
    }

    /// Appends what comes before the first row.
    pub fn header(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.header);
    }

    /// Appends a row. After a row error, the caller cuts `out` back.
    #[inline]
    pub fn row(&self, row: &[Value], out: &mut Vec<u8>) -> Result<()> {
        match &self.format {
            Format::Csv(dialect) => dialect.row(row, out),
            Format::Jsonl(objects) => objects.row(row, out),
        }
    }

    /// Makes the header, or a run of encoded rows, ready to write. In a gzip file each becomes a member
    /// of its own, so that all threads can compress at once.
    pub fn seal(&self, bytes: &mut Vec<u8>) {
        if self.gzip {
            *bytes = gzip_member(bytes);
        }
    }
}

pub(crate) fn gzip_member(bytes: &[u8]) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::with_capacity(bytes.len() / 2), Compression::new(3));
    member.write_all(bytes).and_then(|()| member.finish()).expect("a Vec takes any number of bytes")
}
