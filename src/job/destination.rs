//! `[destination]` and `[outputs.NAME]`.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Delimiter, Job, Key, Values};
use crate::Result;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DestinationSpec {
    pub columns: Option<Vec<String>>,

    pub path: Option<PathBuf>,
    pub format: Option<OutputFormat>,
    pub delimiter: Option<String>,
    pub quote: Option<Quoting>,
    pub line_end: Option<LineEnd>,
    pub header: Option<bool>,
    pub bom: Option<bool>,
    pub null: Option<String>,
    pub spreadsheet: Option<bool>,

    pub database: Option<PathBuf>,
    pub table: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
    pub commit_every: Option<std::num::NonZeroU64>,
    pub mode: Option<TableMode>,
    pub key: Vec<String>,

    pub effective: Option<String>,
    pub versioned: Vec<String>,
    pub overwrite: Vec<String>,
    pub surrogate: Option<String>,
    pub version: Option<String>,
    pub valid_from: Option<String>,
    pub valid_to: Option<String>,
    pub open_end: Option<String>,
    pub current: Option<String>,
    pub current_values: Option<[String; 2]>,
    pub(crate) unknown_member: Option<Values>,
}

/// What writing a row does to a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TableMode {
    Append,
    Replace,
    Upsert,
    Update,
    Dimension,
}

/// The first of these keys that a spec states.
macro_rules! first_stated {
    ($spec:expr, $($key:ident),+) => {
        [$((stringify!($key), $spec.$key.iter().next().is_some())),+]
            .into_iter()
            .find_map(|(name, stated)| stated.then_some(name))
    };
}

impl DestinationSpec {
    /// The end of the file's name that tells its format, in lower case and without `.gz`.
    pub(crate) fn extension(&self) -> String {
        let name = self.path.as_deref().unwrap_or("".as_ref()).to_string_lossy().to_lowercase();
        name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension).into()
    }

    /// The format of a file: as stated, or else by its name.
    pub(crate) fn format(&self) -> OutputFormat {
        let is_jsonl = matches!(&*self.extension(), "jsonl" | "ndjson");
        self.format.unwrap_or(if is_jsonl { OutputFormat::Jsonl } else { OutputFormat::Csv })
    }

    /// The delimiter of a CSV file, likewise.
    pub(crate) fn delimiter(&self) -> Result<u8, &'static str> {
        match &self.delimiter {
            Some(text) => Delimiter::try_from(text.clone()).map(|delimiter| delimiter.0),
            None if matches!(&*self.extension(), "tsv" | "tab") => Ok(b'\t'),
            None => Ok(b','),
        }
    }

    /// Refuses keys that do not go together. The spec stands at `key` in the job.
    pub(crate) fn check(&self, job: &Job, key: Key) -> Result<()> {
        if key == ["outputs", "destination"] {
            let error = job.mistake(key, "`destination` is what the report calls [destination]");
            return Err(error.remedy("give this output another name"));
        }
        let of_file =
            first_stated!(self, path, format, delimiter, quote, line_end, header, bom, null, spreadsheet);
        let of_table = first_stated!(self, database, mode, key, before, after, commit_every);
        let of_dimension = first_stated!(self, effective, versioned, overwrite, unknown_member)
            .or(first_stated!(self, surrogate, version, valid_from, valid_to))
            .or(first_stated!(self, open_end, current, current_values));
        let wrong = |name: &str, why: &str| job.mistake_in(key, name, format!("`{name}` {why}"));
        if self.table.is_none() {
            return of_table.or(of_dimension).map_or(Ok(()), |name| {
                Err(wrong(name, "is for a table, and this output names none")
                    .remedy("add `table = \"NAME\"`"))
            });
        }
        let keyed = matches!(self.mode, Some(TableMode::Upsert | TableMode::Update | TableMode::Dimension));
        Err(if let Some(name) = of_file {
            wrong(name, "is for a file, and this output is a table")
                .remedy("remove it; the file that holds a table is named by `database`")
        } else if job.database_of(&self.database).is_none() {
            wrong("table", "needs a database").remedy("add `database = \"FILE.db\"`")
        } else if let Some(name) = of_dimension.filter(|_| self.mode != Some(TableMode::Dimension)) {
            wrong(name, "is for `mode = \"dimension\"`")
        } else if keyed && self.key.is_empty() {
            wrong("mode", "needs the columns that identify a row").remedy("add `key = [\"COLUMN\"]`")
        } else if !keyed && !self.key.is_empty() {
            wrong("key", "has no effect in this mode").remedy("set `mode` to upsert, update or dimension")
        } else if self.current_values.is_some() && self.current.is_none() {
            wrong("current_values", "needs the column that holds them").remedy("add `current = \"COLUMN\"`")
        } else if self.commit_every.is_some() && key != ["destination"] {
            wrong("commit_every", "belongs under [destination]: all outputs commit together")
        } else if self.mode == Some(TableMode::Replace) && job.destination.commit_every.is_some() {
            wrong("mode", "cannot be \"replace\" with `commit_every`: a failed run would lose the old rows")
                .remedy("remove `commit_every`, or load a second table and swap the two in `after` SQL")
        } else {
            return Ok(());
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputFormat {
    Csv,
    Jsonl,
}

/// Which CSV fields are put in quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quoting {
    Needed,
    Text,
    Always,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LineEnd {
    Lf,
    Crlf,
}
