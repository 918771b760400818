//! A job run on one part of a dataset that another engine holds. The PySpark helper speaks this protocol.
//!
//! Rows come in on standard input as JSON Lines. One line goes out for each: its rows, or its reject.

use std::io::Write;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::json;

use crate::compile::ir::{Op, Phase};
use crate::data::{Kind, Kinds, Type, Value};
use crate::job::{DestinationSpec, RejectLimit, SourceFormat, SourceSpec};
use crate::native::Native;
use crate::plan::{Plan, Purpose};
use crate::pump::{Ending, Runner};
use crate::stepwise::{self, Step};
use crate::write::Held;
use crate::{Error, Job, Options, Result};

/// A job whose source is a partition, and whose outputs go back to the caller.
pub struct Partition(Job);

impl Partition {
    /// `columns` has the name and the type of each column that will come in.
    pub fn new(mut job: Job, columns: &[(String, String)]) -> Result<Self> {
        let whole = &job.source;
        let keys = [
            ("join", whole.join.is_some()),
            ("first_row", whole.first_row.is_some()),
            ("last_row", whole.last_row.is_some()),
        ];
        job.refuse_keys(&["source"], &keys, "needs the whole source: apply it before the rows are split")?;
        if let Some((key, _)) = job.destinations().find(|(_, spec)| spec.table.is_some()) {
            return Err(refusal("it writes a table")
                .at(job.place(&[&key[..], &["table"]].concat()))
                .remedy("remove the table from the job, and write the rows that come back"));
        }
        job.source = SourceSpec {
            path: Some("-".into()),
            format: Some(SourceFormat::Jsonl),
            columns: Some(columns.iter().map(|(name, _)| name.clone()).collect()),
            types: types(&job, columns)?,
            nulls: whole.nulls.clone(),
            decimal: whole.decimal,
            ..SourceSpec::default()
        };
        job.errors.iter_mut().for_each(|errors| errors.path = None);
        // No file is created, but the plan refuses two outputs of one name.
        for (position, spec) in
            std::iter::once(&mut job.destination).chain(job.outputs.values_mut()).enumerate()
        {
            let path = (position > 0).then(|| format!("partition output {position}").into());
            *spec = DestinationSpec { columns: spec.columns.take(), path, ..DestinationSpec::default() };
        }
        Ok(Self(job))
    }

    /// What a partition needs and gives: files, environment variables, columns and the limit on rejects.
    pub fn describe(&self, options: &Options) -> Result<serde_json::Value> {
        self.0.with_plan(options, Purpose::Check, |mut plan, _| {
            refuse_dependent_rows(&plan)?;
            plan.open_outputs()?;
            let Plan { job, program, .. } = &plan;
            let files: Vec<&Path> = plan.supporting_files().collect();
            let outputs = job.destinations().zip(&program.outputs).map(|((key, _), output)| {
                let columns = output.columns.iter().map(|column| {
                    let kinds: Vec<&str> =
                        column.likely.without(Kinds::NULL).iter().map(Kind::name).collect();
                    json!({ "name": column.name, "kinds": kinds })
                });
                json!({ "name": key.last(), "columns": columns.collect::<Vec<_>>() })
            });
            let max_rejects =
                match job.errors.as_ref().map_or(Some(RejectLimit::Rows(0)), |errors| errors.max) {
                    Some(RejectLimit::Rows(rows)) => json!({ "rows": rows }),
                    Some(RejectLimit::Percent(percent)) => json!({ "percent": percent }),
                    None => json!({}),
                };
            Ok(json!({
                "files": files,
                "environment": job.params.variables().collect::<Vec<_>>(),
                "outputs": outputs.collect::<Vec<_>>(),
                "max_rejects": max_rejects,
            }))
        })
    }

    /// Runs the rows of standard input on one thread, and writes a line for each.
    pub fn run(&self, options: &Options, mut out: impl Write + Send) -> Result<()> {
        let failed = |cause| Error::io("write", Path::new("the rows"), cause);
        self.0.with_plan(options, Purpose::Preview, |mut plan, source| {
            refuse_dependent_rows(&plan)?;
            let outputs = plan.open_outputs()?;
            let native = Native::compile(&plan.program).ok();
            stepwise::run(&plan, source, outputs, Runner::new(&plan, native.as_ref()), u64::MAX, |step| {
                if let Some(print) = options.on_print.as_ref().filter(|_| !step.batch.printed.is_empty()) {
                    print(&plan.job.params.redact(&step.batch.printed));
                }
                answer(&plan.job, &step).map_or(Ok(()), |line| writeln!(out, "{line}").map_err(failed))
            })?;
            out.flush().map_err(failed)
        })
    }
}

/// The types that come in, with the job's own in their place where it has any.
fn types(job: &Job, columns: &[(String, String)]) -> Result<IndexMap<String, Type>> {
    let mut types = IndexMap::new();
    for (name, given) in columns {
        types.insert(name.clone(), given.parse::<Type>()?);
    }
    for (name, declared) in &job.source.types {
        let given = types.shift_remove(name).unwrap_or(Type::Text);
        let has_mark = given == Type::Text && matches!(declared, Type::Decimal | Type::Float);
        if has_mark && job.source.decimal.is_none() {
            return Err(refusal(&format!("each would guess the decimal mark of `{name}` from its own rows"))
                .at(job.place(&["source", "types", name]))
                .remedy("set `decimal = \".\"` or `decimal = \",\"` under [source]"));
        }
        // A format is for text, and not for what is a date already.
        let is_date = matches!(given, Type::Date(_) | Type::DateTime(_));
        types.insert(name.clone(), if is_date { declared.kind().name().parse()? } else { declared.clone() });
    }
    Ok(types)
}

/// The reason for a reject, or else `[output, values]` for each row. A value is `"kind:text"` or null.
fn answer(job: &Job, step: &Step) -> Option<serde_json::Value> {
    if let Ending::Rejected(error) = step.ending? {
        return Some(job.params.redact(&error.brief()).into());
    }
    let tagged = |value: Value| (!value.is_null()).then(|| format!("{}:{value}", value.kind().name()));
    let mut written = Vec::new();
    for (output, sink) in step.batch.sinks.iter().enumerate() {
        if let Held::Rows(rows) = &sink.held {
            written.extend(
                (0..rows.len()).map(|row| json!([output, rows.row(row).map(tagged).collect::<Vec<_>>()])),
            );
        }
    }
    Some(written.into())
}

/// Refuses a job whose answer would depend on how the rows are split.
fn refuse_dependent_rows(Plan { program, .. }: &Plan) -> Result<()> {
    let (script, effects) = (&program.script, &program.effects);
    let state =
        effects.changes_state.map(|span| ("it changes state, which no other partition would see", span));
    let writes = effects
        .writes
        .map(|span| ("a lookup writes, and each partition has only a copy of the database", span));
    let mut found = state.or(writes);
    script.inlined.visit(&[Phase::Start, Phase::Finish], &mut |expr| {
        found.get_or_insert(("start() and finish() would run once for each partition", expr.span));
    });
    script.inlined.visit(&[Phase::Row], &mut |expr| {
        let reason = match expr.op() {
            Some(Op::RowNumber) => "row_number() would start again in each partition",
            Some(Op::Stop) => "stop() would end only its own partition",
            Some(Op::FileName) => "a partition has no file name",
            _ => return,
        };
        found.get_or_insert((reason, expr.span));
    });
    found.map_or(Ok(()), |(reason, span)| {
        Err(refusal(reason).at(script.place(span)).remedy("run it on one machine, with `rowpump run`"))
    })
}

fn refusal(reason: &str) -> Error {
    Error::mistake(format!("the job cannot run on partitions: {reason}"))
}
