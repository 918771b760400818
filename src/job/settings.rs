//! The small sections of a job file: `[errors]`, `[staged]` and `[limits]`.

use std::path::PathBuf;

use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorsSpec {
    pub path: Option<PathBuf>,
    pub max: Option<RejectLimit>,
}

/// How many rejects a run may have and still succeed.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum RejectLimit {
    Rows(u64),
    Percent(f64),
}

impl TryFrom<toml::Value> for RejectLimit {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let rows = value.as_integer().and_then(|rows| rows.try_into().ok());
        let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.trim().parse().ok());
        let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
        rows.map(Self::Rows)
            .or(percent.map(Self::Percent))
            .ok_or("expected a count such as 100, or a share such as \"2%\"")
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StagedSpec {
    pub sql: String,
}

/// Bounds that keep bad input and runaway scripts from taking the machine.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub record_size: ByteSize,
    pub columns: usize,
    /// Loop passes and calls of script functions, for one row.
    pub operations: u64,
    pub text_size: ByteSize,
    /// Items in an array or map, with those inside the latest one put into it.
    pub array_size: usize,
    /// How long to wait for a locked database or destination, in seconds.
    pub lock_wait: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            record_size: ByteSize::mib(64),
            columns: 20_000,
            operations: 10_000_000,
            text_size: ByteSize::mib(64),
            array_size: 10_000_000,
            lock_wait: 10.0,
        }
    }
}

impl Limits {
    pub(crate) fn lock_wait(&self) -> std::time::Duration {
        std::time::Duration::try_from_secs_f64(self.lock_wait.clamp(0.0, 1e6)).unwrap_or_default()
    }
}
