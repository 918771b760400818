//! From a script's text to a checked, typed program: parse, lower, infer, check.

mod check;
mod effects;
pub(crate) mod foresight;
mod infer;
pub(crate) mod ir;
mod lower;
mod outputs;
mod parse;
mod tokens;
mod ty;

use std::sync::Arc;

pub(crate) use effects::Effects;
pub(crate) use infer::Types;
use ir::{Code, Expr, Span};
use lower::Form;
pub(crate) use lower::{Symbols, arguments};
pub(crate) use outputs::Output;
pub(crate) use ty::{Shape, Ty};

use crate::data::{Column, Names, Owned};
use crate::error::{Document, Place};
use crate::job::Job;
use crate::lookup::Signature;
use crate::read::Source;
use crate::{Error, ErrorKind, Result, functions};

/// A script whose names are resolved as far as the job file alone allows.
pub(crate) struct Script {
    /// The script, then the modules that it imports.
    pub documents: Vec<Arc<Document>>,
    pub symbols: Symbols,
    /// The form that the interpreter runs.
    pub plain: Code,
    /// The form that is typed, and becomes machine code or SQL.
    pub inlined: Code,
}

/// What the source, the lookups and the job give a script.
pub(crate) struct Inputs {
    pub columns: Vec<Column>,
    /// The source column that each of `Symbols::source_names` means.
    pub positions: Vec<usize>,
    pub lookups: Vec<Signature>,
    /// The first value of each part of the state.
    pub state: Vec<Owned>,
}

/// A script that is known to fit its job.
pub(crate) struct Program {
    pub script: Script,
    pub inputs: Inputs,
    pub types: Types,
    pub effects: Effects,
    /// The destination, then the named outputs.
    pub outputs: Vec<Output>,
    /// The positions of the source columns that the script reads. A row holds just these.
    pub used_columns: Vec<usize>,
    /// Where a row holds each of `Symbols::source_names`.
    pub source_slots: Vec<usize>,
    /// Where `dst` holds each of `Symbols::output_names`.
    pub output_slots: Vec<usize>,
    /// The column names of every row that a script can meet: the source's, `dst`'s, then each lookup's.
    pub row_names: Vec<Names>,
}

impl Script {
    pub fn load(job: &Job) -> Result<Script> {
        let mut files = parse::parse(job)?;
        let mut symbols = Symbols::new(&files);
        let plain = lower::lower(job, &files, &mut symbols, Form::Plain)?;
        let inlined = lower::lower(job, &files, &mut symbols, Form::Inlined)?;
        // The last is `callbacks.rhai`, which no span points into.
        files.pop();
        Ok(Script {
            documents: files.into_iter().map(|file| file.document).collect(),
            symbols,
            plain,
            inlined,
        })
    }

    pub fn bind(mut self, job: &Job, source: &Source, lookups: &[Signature]) -> Result<Program> {
        let position = |(name, span): (&String, &Span)| {
            source.position(name).map_err(|error| error.at(self.place(*span)))
        };
        let inputs = Inputs {
            columns: source.columns().to_vec(),
            positions: self.symbols.source_names.iter().map(position).collect::<Result<_>>()?,
            lookups: lookups.to_vec(),
            state: job.state.by_name.values().cloned().collect(),
        };
        let types = infer::infer(&mut self.inlined, &self.symbols, &inputs);
        check::check(&self, &inputs, &types)?;
        let outputs = outputs::outputs(&self, &inputs, job)?;
        let effects = effects::effects(&self, &inputs, &types);

        let mut used_columns = if effects.reads_every_column {
            (0..inputs.columns.len()).collect()
        } else {
            inputs.positions.clone()
        };
        used_columns.sort_unstable();
        used_columns.dedup();
        let source_slots = inputs
            .positions
            .iter()
            .map(|position| used_columns.partition_point(|used| used < position))
            .collect();
        // A name with no column occurs only in functions that nothing calls.
        let output_slots = self
            .symbols
            .output_names
            .keys()
            .map(|name| outputs[0].position(name).unwrap_or(usize::MAX))
            .collect();
        let rows = [&inputs.columns, &outputs[0].columns]
            .into_iter()
            .chain(lookups.iter().map(|lookup| &lookup.columns));
        let row_names =
            rows.map(|columns| columns.iter().map(|column| column.name.clone()).collect()).collect();
        Ok(Program {
            script: self,
            inputs,
            types,
            effects,
            outputs,
            used_columns,
            source_slots,
            output_slots,
            row_names,
        })
    }

    pub fn place(&self, span: Span) -> Place {
        parse::place(&self.documents[span.file], span)
    }

    fn mistake(&self, span: Span, error: Error) -> Error {
        error.into_kind(ErrorKind::Mistake).at(self.place(span))
    }
}

impl Inputs {
    /// The column that one of `Symbols::source_names` means.
    pub fn source_column(&self, name: usize) -> &Column {
        &self.columns[self.positions[name]]
    }

    /// The column of a lookup that `key` picks, if it is a literal name or position of one.
    pub fn field(&self, lookup: usize, key: &Expr) -> Option<usize> {
        let columns = &self.lookups[lookup].columns;
        match key.constant()? {
            Owned::Text(name) => columns.iter().position(|column| column.name == name),
            Owned::Int(position) => functions::index(position, columns.len()),
            _ => None,
        }
    }
}
