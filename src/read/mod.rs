//! Sources. One thread at a time cuts the next chunk; any thread decodes one into rows.

mod batches;
mod chunk;
mod csv;
mod cut;
mod field;
mod files;
mod header;
mod join;
mod jsonl;
mod names;
pub(crate) mod packed;
mod part;
mod query;
mod reader;
mod rejects;
mod replay;
mod rows;
mod sheet;
mod spool;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

pub(crate) use chunk::Chunk;
pub(crate) use field::Spelling;
pub(crate) use reader::{Reader, window, within};
pub(crate) use replay::Recording;
pub(crate) use rows::{Decoder, Rows};
pub(crate) use spool::Spool;

use crate::data::Column;
use crate::job::{Job, Key, SourceSpec};
use crate::sqlite::Databases;
use crate::{Error, Result};
use chunk::Feed;
use field::{Field, Survey};

/// What the rest of the job asks of a source.
#[derive(Debug, Default)]
pub(crate) struct Needs {
    /// The column names that the script spells out. They help to find the header and its spellings.
    pub names: Vec<String>,
    /// False when only the columns are wanted, as in `check`.
    pub rows: bool,
}

/// A source whose columns are known and whose rows have not been read.
pub(crate) struct Source {
    /// What messages call it.
    label: String,
    columns: Vec<Column>,
    /// How each column's values are read.
    fields: Vec<Field>,
    feed: Box<dyn Feed>,
    files: Vec<PathBuf>,
    estimated_rows: Option<u64>,
    is_rejects: bool,
    /// The records to keep, counted from 0.
    window: Option<Range<u64>>,
}

impl Source {
    /// Opens `spec`, which stands at `key` in the job. A database that the job also writes is read as it is now.
    pub fn open(
        job: &Job,
        key: Key,
        spec: &SourceSpec,
        needs: &Needs,
        databases: &Databases,
    ) -> Result<Self> {
        spec.check(job, key)?;
        let mut source;
        if let Some(join) = &spec.join {
            source = join::open(job, key, spec, join, needs, databases)?;
        } else {
            source = Self::open_single(job, key, spec, needs, databases)?;
            source.declare(job, key, spec)?;
        }
        // The pump numbers the rows of the main source, and keeps to its window.
        if key != ["source"] {
            source.window = window(spec);
        }
        Ok(source)
    }

    /// The source that `spec` names, without its join or its declared types.
    fn open_single(
        job: &Job,
        key: Key,
        spec: &SourceSpec,
        needs: &Needs,
        databases: &Databases,
    ) -> Result<Self> {
        match &spec.path {
            Some(path) => files::open(job, key, spec, path, &needs.names),
            None => query::Query::new(job, key, spec, databases)?.into_source(needs.rows),
        }
    }

    fn new(label: String, columns: Vec<Column>, feed: Box<dyn Feed>) -> Self {
        let fields = columns.iter().map(Field::new).collect();
        Self {
            label,
            columns,
            fields,
            feed,
            files: Vec::new(),
            estimated_rows: None,
            is_rejects: false,
            window: None,
        }
    }

    /// Applies the `types`, `nulls` and `decimal` of `spec`.
    fn declare(&mut self, job: &Job, key: Key, spec: &SourceSpec) -> Result<()> {
        // A job may declare thousands of columns, so the names that occur once are found by hash.
        let mut single = HashMap::new();
        for (position, column) in self.columns.iter().enumerate() {
            single.entry(&column.name).and_modify(|known| *known = None).or_insert(Some(position));
        }
        for (name, declared) in &spec.types {
            let place = || job.place(&[key, &["types", name]].concat());
            let known = single.get(name).copied().flatten();
            let position =
                known.map_or_else(|| self.position(name), Ok).map_err(|error| error.at(place()))?;
            self.fields[position].declare(declared, spec.decimal).map_err(|error| error.at(place()))?;
        }
        for (field, column) in self.fields.iter_mut().zip(&mut self.columns) {
            field.nulls.clone_from(&spec.nulls);
            field.describe(column);
        }
        Ok(())
    }

    /// The columns as the header names them, or as the job does if it spells a name differently.
    /// A name may occur twice.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column that `name` means in a script or job; a mistake if there is none or several.
    pub fn position(&self, name: &str) -> Result<usize> {
        let known = || self.columns.iter().map(|column| column.name.as_str());
        match names::matches(name, known())[..] {
            [position] => Ok(position),
            [] => {
                Err(Error::mistake(format!("{} has no column `{name}`", self.label)).suggest(name, known()))
            }
            [first, second, ..] => {
                let (label, first, second) = (&self.label, first + 1, second + 1);
                Err(Error::mistake(format!("`{name}` could be column {first} or {second} of {label}"))
                    .remedy("name the columns apart: with `columns = […]` for a file, with AS in a query"))
            }
        }
    }

    /// The files that are read, which no output may replace.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub fn estimated_rows(&self) -> Option<u64> {
        self.estimated_rows
    }

    /// Whether this is the reject file of an earlier run, to which `first_row` and `last_row` do not apply.
    pub fn is_rejects(&self) -> bool {
        self.is_rejects
    }

    /// Starts reading. Decoded rows hold just the columns in `used` (ascending positions), in that
    /// order; declared types are checked in all columns. Chunks are about `chunk_bytes` long.
    pub fn start(mut self, used: &[usize], chunk_bytes: usize) -> Result<(Reader, Decoder)> {
        let mut reader = Reader::new(self.feed, chunk_bytes, self.window);
        let mut survey = Survey::new(&self.fields);
        reader.look_ahead(&mut survey);
        let tallies = survey.finish();
        field::settle(&mut self.fields, tallies);
        Ok((reader, Decoder::new(self.fields, used)))
    }
}
