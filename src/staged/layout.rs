//! What the columns of the last statement mean, and how one of its rows reaches the outputs.

use rusqlite::Statement;
use rusqlite::types::ValueRef;

use super::{KEY, exact};
use crate::data::{Arena, Column, Kinds, Names, Value};
use crate::plan::Plan;
use crate::sqlite;
use crate::write::Batch;
use crate::{Error, Result};

/// The source row that a result row is for. SQL that starts with it stands in for the script, row by row.
pub(super) const ROW: &str = "_row";
/// Follows `_row`, and is true where the script has to run the row itself.
pub(super) const SCRIPT: &str = "_script";
/// `_emit` or `_emit NAME` is true where the columns after it are written to that output.
pub(super) const EMIT: &str = "_emit";

pub(super) struct Layout {
    pub width: usize,
    pub has_script: bool,
    /// The columns of the destination, then of each named output.
    pub outputs: Vec<Vec<Column>>,
    writes: Vec<Write>,
    row_names: Vec<Names>,
}

struct Write {
    output: usize,
    condition: Option<usize>,
    /// The result column that fills each column of the output, if one does.
    columns: Vec<Option<usize>>,
}

impl Layout {
    pub fn of(plan: &Plan, statement: &Statement, by_row: bool) -> Result<Self> {
        let (job, given) = (&plan.job, sqlite::columns(statement));
        let mistake = |message: String| job.mistake(KEY, message);
        if given.is_empty() || !statement.readonly() {
            return Err(mistake("the last statement must be a SELECT of the rows to write".into()));
        }
        if by_row && given[0].name != ROW {
            return Err(mistake(format!("`{ROW}` must be the first column of the last statement")));
        }
        let has_script = by_row && given.get(1).is_some_and(|column| column.name == SCRIPT);
        let mut groups = vec![(0, None, Vec::new())];
        let mut owed = 0;
        for (position, column) in given.iter().enumerate().skip(usize::from(by_row) + usize::from(has_script))
        {
            // Derived SQL starts each group itself, so an output may have a column of any name.
            match column.name.split_once(' ').unwrap_or((&column.name, "")) {
                (EMIT, name) if owed == 0 => {
                    let named = || job.outputs.get_index_of(name).map(|position| position + 1);
                    let output = if name.is_empty() { Some(0) } else { named() };
                    let output = output.ok_or_else(|| {
                        mistake(format!("the job has no output `{name}`")).suggest(name, job.outputs.keys())
                    })?;
                    owed = if job.staged.is_none() { plan.program.outputs[output].columns.len() } else { 0 };
                    groups.push((output, Some(position), Vec::new()));
                }
                _ => {
                    owed = owed.saturating_sub(1);
                    groups.last_mut().expect("there is a first").2.push(position);
                }
            }
        }
        groups.retain(|(_, _, positions)| !positions.is_empty());

        let mut outputs = Vec::new();
        for (output, ((key, spec), scripted)) in job.destinations().zip(&plan.program.outputs).enumerate() {
            let first = groups.iter().find(|group| group.0 == output);
            // A table is created with the script's types, which SQL does not know for an expression.
            let typed = |column: &Column| {
                let known = scripted.position(&column.name).map(|position| scripted.columns[position].likely);
                let likely = known.filter(|_| job.script.is_some() || job.script_text.is_some());
                Column {
                    name: column.name.clone(),
                    kinds: Kinds::ANY,
                    likely: likely.unwrap_or(column.likely),
                }
            };
            let offered = |name: &str| {
                first?.2.iter().map(|position| &given[*position]).find(|column| column.name == name)
            };
            outputs.push(match (first, &spec.columns) {
                _ if by_row => scripted.columns.clone(),
                (None, _) if output == 0 && scripted.columns.is_empty() => Vec::new(),
                (None, _) => {
                    let name = key[key.len() - 1];
                    return Err(mistake(format!("this SQL gives no rows for `{name}`")).remedy(format!(
                        "select a condition as \"{EMIT} {name}\", and then that output's columns"
                    )));
                }
                (Some(_), Some(_)) => scripted
                    .columns
                    .iter()
                    .map(|stated| offered(&stated.name).map_or(stated.clone(), typed))
                    .collect(),
                (Some((_, _, positions)), None) => {
                    positions.iter().map(|position| typed(&given[*position])).collect()
                }
            });
        }

        let mut writes = Vec::new();
        for (output, condition, mut positions) in groups {
            let mut take = |column: &Column| {
                let found = positions.iter().position(|position| given[*position].name == column.name);
                found.map(|found| positions.remove(found))
            };
            let columns: Vec<Option<usize>> = outputs[output].iter().map(&mut take).collect();
            let left_out = || positions.iter().map(|position| &given[*position].name);
            let missing =
                columns.iter().position(Option::is_none).map(|missing| &outputs[output][missing].name);
            let is_stated = plan.program.outputs[output].stated;
            let error = match (missing, left_out().next()) {
                (Some(name), extra) if extra.is_some() || !is_stated => {
                    mistake(format!("this SQL gives no column `{name}`")).suggest(name, left_out())
                }
                (_, Some(name)) if !is_stated => mistake(format!("the output has no column `{name}`")),
                _ => {
                    writes.push(Write { output, condition, columns });
                    continue;
                }
            };
            return Err(explain_rows(error, by_row));
        }
        Ok(Self {
            width: given.len(),
            has_script,
            outputs,
            writes,
            row_names: plan.program.row_names.clone(),
        })
    }

    /// Adds a result row to the batch.
    #[inline]
    pub fn write<'a>(&'a self, values: &[ValueRef<'a>], arena: &'a Arena, batch: &mut Batch) -> Result<()> {
        for write in
            self.writes.iter().filter(|write| write.condition.is_none_or(|column| holds(values[column])))
        {
            let value = |column: &Option<usize>| {
                column.map_or(Ok(Value::Unassigned), |column| {
                    exact::value(values[column], arena, &self.row_names)
                })
            };
            let line = arena.alloc_slice_try_fill_iter(write.columns.iter().map(value))?;
            // As in a script, a `dst` that nothing was assigned to is no row.
            if write.output > 0 || !line.iter().all(|value| matches!(value, Value::Unassigned)) {
                batch.push(write.output, line)?;
            }
        }
        Ok(())
    }
}

pub(super) fn holds(condition: ValueRef) -> bool {
    !matches!(condition, ValueRef::Null | ValueRef::Integer(0) | ValueRef::Real(0.0))
}

fn explain_rows(error: Error, by_row: bool) -> Error {
    match by_row {
        true => error.remedy(format!(
            "SQL with `{ROW}` gives the columns that the script does: change the script too, or do without `{ROW}` and `{SCRIPT}`"
        )),
        false => error,
    }
}
