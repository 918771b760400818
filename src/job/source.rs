//! `[source]`, `[source.join]` and `[tables.NAME]`.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Job, Key};
use crate::Result;
use crate::data::Type;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SourceSpec {
    pub path: Option<PathBuf>,
    pub format: Option<SourceFormat>,
    pub delimiter: Option<Delimiter>,
    pub encoding: Option<Encoding>,
    pub sheet: Option<String>,
    pub header: Option<bool>,
    pub header_line: Option<std::num::NonZeroU64>,
    pub columns: Option<Vec<String>>,

    pub database: Option<PathBuf>,
    pub table: Option<String>,
    pub query: Option<String>,

    pub types: IndexMap<String, Type>,
    pub nulls: Vec<String>,
    pub decimal: Option<DecimalMark>,
    pub first_row: Option<u64>,
    pub last_row: Option<u64>,

    pub join: Option<Box<SourceSpec>>,
    pub on: Option<Vec<String>>,
    pub right_on: Option<Vec<String>>,
    pub kind: Option<JoinKind>,
    pub prefix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceFormat {
    Csv,
    Jsonl,
    Xlsx,
}

/// What stands between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

/// The byte between CSV fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Delimiter(pub(crate) u8);

impl TryFrom<String> for Delimiter {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n\0-.".contains(&byte) => Ok(Self(byte)),
            _ => Err("a delimiter is one ASCII sign, such as \",\", \";\", \"|\" or \"\\t\""),
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(|| {
            format!("`{label}` is not a known encoding, such as windows-1252, latin2, shift_jis or utf-16le")
        })
    }
}

impl SourceSpec {
    pub(crate) fn paths_mut(&mut self) -> Vec<&mut Option<PathBuf>> {
        let mut paths = vec![&mut self.path, &mut self.database];
        paths.extend(self.join.iter_mut().flat_map(|join| join.paths_mut()));
        paths
    }

    /// Whether a column is declared to hold numbers with a decimal mark.
    pub(crate) fn has_fractions(&self) -> bool {
        self.types.values().any(|declared| matches!(declared, Type::Decimal | Type::Float))
    }

    /// Refuses keys that contradict each other, or that would have no effect at `key`.
    pub(crate) fn check(&self, job: &Job, key: Key) -> Result<()> {
        let refuse = |keys: &[(&str, bool)], reason: &str| job.refuse_keys(key, keys, reason);
        if matches!(key, ["source", .., "join"] | ["tables", _, .., "join"]) {
            refuse(&[("join", self.join.is_some())], "cannot stand inside another join")?;
        } else {
            let keys = [
                ("on", self.on.is_some()),
                ("right_on", self.right_on.is_some()),
                ("kind", self.kind.is_some()),
                ("prefix", self.prefix.is_some()),
            ];
            refuse(&keys, &format!("belongs in [{}.join]", key.join(".")))?;
        }
        if self.path.is_some() {
            let keys = [
                ("database", self.database.is_some()),
                ("table", self.table.is_some()),
                ("query", self.query.is_some()),
            ];
            refuse(&keys, "cannot go with `path`: a source is a file or a database")?;
        } else {
            let keys = [
                ("format", self.format.is_some()),
                ("delimiter", self.delimiter.is_some()),
                ("encoding", self.encoding.is_some()),
                ("sheet", self.sheet.is_some()),
                ("header", self.header.is_some()),
                ("header_line", self.header_line.is_some()),
                ("columns", self.columns.is_some()),
            ];
            refuse(&keys, "is for files, and this source has no `path`")?;
            refuse(&[("query", self.query.is_some() && self.table.is_some())], "cannot go with `table`")?;
        }
        let headless = self.header == Some(false);
        refuse(
            &[("header_line", headless && self.header_line.is_some())],
            "cannot go with `header = false`",
        )?;
        refuse(&[("columns", self.columns.as_ref().is_some_and(Vec::is_empty))], "needs at least one name")?;
        refuse(&[("first_row", self.first_row == Some(0))], "counts from 1")?;
        let backwards = self.last_row.is_some_and(|last| last < self.first_row.unwrap_or(0));
        refuse(&[("last_row", backwards)], "comes before `first_row`")
    }
}
