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

/// Neighbouring columns of the result that go to one output.
struct Group<'c> {
    output: usize,
    condition: Option<usize>,
    /// Each column, after its position in the result.
    columns: Vec<(usize, &'c Column)>,
}

impl Layout {
    pub fn of(plan: &Plan, statement: &Statement, by_row: bool) -> Result<Self> {
        let (job, given) = (&plan.job, sqlite::columns(statement));
        if given.is_empty() || !statement.readonly() {
            return Err(job.mistake(KEY, "the last statement must be a SELECT of the rows to write"));
        }
        if by_row && given[0].name != ROW {
            return Err(job.mistake(KEY, format!("`{ROW}` must be the first column of the last statement")));
        }
        let has_script = by_row && given.get(1).is_some_and(|column| column.name == SCRIPT);
        let groups = groups(plan, &given, usize::from(by_row) + usize::from(has_script))?;
        let outputs: Vec<Vec<Column>> = match by_row {
            true => plan.program.outputs.iter().map(|output| output.columns.clone()).collect(),
            false => output_columns(plan, &groups)?,
        };
        let write = |group: Group| {
            let columns = &outputs[group.output];
            group.into_write(plan, columns).map_err(|error| explain_rows(error, by_row))
        };
        let writes = groups.into_iter().map(write).collect::<Result<_>>()?;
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

/// Divides the result's columns, from the `first` on, at each `_emit`.
fn groups<'c>(Plan { job, program, .. }: &Plan, given: &'c [Column], first: usize) -> Result<Vec<Group<'c>>> {
    let mut groups = vec![Group { output: 0, condition: None, columns: Vec::new() }];
    // Derived SQL starts each group itself and gives all its columns, so these may have any name.
    let mut still_to_come = 0;
    for (position, column) in given.iter().enumerate().skip(first) {
        match column.name.split_once(' ').unwrap_or((&column.name, "")) {
            (EMIT, name) if still_to_come == 0 => {
                let named = || job.outputs.get_index_of(name).map(|position| position + 1);
                let output = if name.is_empty() { Some(0) } else { named() };
                let output = output.ok_or_else(|| {
                    job.mistake(KEY, format!("the job has no output `{name}`"))
                        .suggest(name, job.outputs.keys())
                })?;
                still_to_come = if job.staged.is_none() { program.outputs[output].columns.len() } else { 0 };
                groups.push(Group { output, condition: Some(position), columns: Vec::new() });
            }
            _ => {
                still_to_come = still_to_come.saturating_sub(1);
                groups.last_mut().expect("there is a first").columns.push((position, column));
            }
        }
    }
    groups.retain(|group| !group.columns.is_empty());
    Ok(groups)
}

/// The columns of each output, where the SQL takes the place of the whole script.
fn output_columns(Plan { job, program, .. }: &Plan, groups: &[Group]) -> Result<Vec<Vec<Column>>> {
    let has_script = job.script.is_some() || job.script_text.is_some();
    let mut outputs = Vec::new();
    for (output, ((key, spec), scripted)) in job.destinations().zip(&program.outputs).enumerate() {
        // A table is created with the script's types, which SQL does not know for an expression.
        let typed = |(_, column): &(usize, &Column)| {
            let known = scripted.position(&column.name).filter(|_| has_script);
            let likely = known.map_or(column.likely, |position| scripted.columns[position].likely);
            Column { name: column.name.clone(), kinds: Kinds::ANY, likely }
        };
        outputs.push(match groups.iter().find(|group| group.output == output) {
            Some(group) if spec.columns.is_none() => group.columns.iter().map(typed).collect(),
            Some(group) => {
                let offered = |name: &str| group.columns.iter().find(|(_, column)| column.name == name);
                scripted
                    .columns
                    .iter()
                    .map(|stated| offered(&stated.name).map_or(stated.clone(), typed))
                    .collect()
            }
            None if output == 0 && scripted.columns.is_empty() => Vec::new(),
            None => {
                let name = key[key.len() - 1];
                let remedy =
                    format!("select a condition as \"{EMIT} {name}\", and then that output's columns");
                return Err(job.mistake(KEY, format!("this SQL gives no rows for `{name}`")).remedy(remedy));
            }
        });
    }
    Ok(outputs)
}

impl Group<'_> {
    /// Matches the group to the `wanted` columns of its output, by name.
    fn into_write(self, Plan { job, program, .. }: &Plan, wanted: &[Column]) -> Result<Write> {
        let Self { output, condition, columns: mut unused } = self;
        let take = |wanted: &Column| {
            let found = unused.iter().position(|(_, column)| column.name == wanted.name)?;
            Some(unused.remove(found).0)
        };
        let columns: Vec<Option<usize>> = wanted.iter().map(take).collect();
        let unused: Vec<&String> = unused.iter().map(|(_, column)| &column.name).collect();
        let missing = columns.iter().position(Option::is_none).map(|missing| &wanted[missing].name);
        let is_stated = program.outputs[output].stated;
        match (missing, unused.first()) {
            (Some(name), extra) if extra.is_some() || !is_stated => {
                Err(job.mistake(KEY, format!("this SQL gives no column `{name}`")).suggest(name, unused))
            }
            (_, Some(name)) if !is_stated => {
                Err(job.mistake(KEY, format!("the output has no column `{name}`")))
            }
            _ => Ok(Write { output, condition, columns }),
        }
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
