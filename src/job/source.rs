//! `[source]`, `[source.join]` and `[tables.NAME]`.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::data::Type;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SourceSpec {
    pub path: Option<PathBuf>,
    pub database: Option<PathBuf>,
    pub table: Option<String>,
    pub query: Option<String>,
    pub types: IndexMap<String, Type>,
    pub nulls: Vec<String>,
    pub header: Option<bool>,
    pub columns: Option<Vec<String>>,
    pub first_row: Option<u64>,
    pub last_row: Option<u64>,
    pub join: Option<Box<SourceSpec>>,
}

impl SourceSpec {
    pub(crate) fn paths_mut(&mut self) -> Vec<&mut Option<PathBuf>> {
        let mut paths = vec![&mut self.path, &mut self.database];
        paths.extend(self.join.iter_mut().flat_map(|join| join.paths_mut()));
        paths
    }
}
