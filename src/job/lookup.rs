//! `[lookups.NAME]`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookupSpec {
    pub sql: String,
    pub database: Option<PathBuf>,
    #[serde(default)]
    pub cache: Cache,
    pub cache_rows: Option<NonZeroUsize>,
    pub cache_file: Option<PathBuf>,
    #[serde(default)]
    pub on_miss: OnMiss,
    #[serde(default)]
    pub on_many: OnMany,
    pub create: Option<String>,
    pub fallback: Option<String>,
    pub preload: Option<String>,
}

/// How a lookup remembers its answers. Every mode gives the same answers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// Start on demand, and preload once that is cheaper
    #[default]
    Auto,
    /// Query the database for every call
    None,
    /// Remember the most recently used answers and misses
    Partial,
    /// Load the table before the first row
    Full,
}

/// What becomes of a row whose lookup finds nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnMiss {
    #[default]
    Null,
    Skip,
    Reject,
}

/// What becomes of a row whose lookup finds several rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnMany {
    #[default]
    First,
    Reject,
}
