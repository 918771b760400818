//! `[destination]` and `[outputs.NAME]`.

use std::path::PathBuf;

use serde::Deserialize;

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
