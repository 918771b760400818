//! `[lookups.NAME]`.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookupSpec {
    pub sql: String,
    pub database: Option<PathBuf>,
    #[serde(default)]
    pub cache: Cache,
    pub cache_file: Option<PathBuf>,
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
