//! Inserts rows, many to a statement.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use rusqlite::types::ValueRef;

use super::TableReport;
use super::field::{Cell, Field};
use super::target::{Target, list};
use crate::Result;
use crate::data::{Arena, RowBuffer};
use crate::sqlite::{Connection, quote};

/// The most rows in one statement. Longer ones were no faster.
pub(super) const LONGEST_BATCH: usize = 64;
/// The most values in a statement of several rows.
const BATCH_VALUES: usize = 2048;

pub(super) struct Inserter {
    target: Arc<Target>,
    /// The statement up to its columns.
    head: String,
    pub fields: Vec<Field>,
    /// The fields with a DEFAULT. Any other can be sent as null when it is unassigned.
    optional: Vec<usize>,
    batch: usize,
    /// The statements for a batch and for one row, when no field is left out.
    batch_sql: String,
    row_sql: String,
}

impl Inserter {
    pub fn new(target: &Arc<Target>, fields: Vec<Field>) -> Self {
        Self::beside(target, &target.sql_name, fields)
    }

    /// Inserts into another table of the target's database.
    pub fn beside(target: &Arc<Target>, table: &str, fields: Vec<Field>) -> Self {
        let head = format!("INSERT{} INTO {table}", target.on_conflict());
        let optional = (0..fields.len()).filter(|&field| fields[field].has_default).collect();
        // Foreign keys are checked, and ignored rows are counted, for a statement as a whole.
        let batch = match target.schema.is_self_dependent() {
            true => 1,
            false => (BATCH_VALUES / fields.len()).clamp(1, LONGEST_BATCH),
        };
        let (batch_sql, row_sql) = Default::default();
        let inserter = Self { target: target.clone(), head, fields, optional, batch, batch_sql, row_sql };
        Self { batch_sql: inserter.sql(batch, &[]), row_sql: inserter.sql(1, &[]), ..inserter }
    }

    pub fn statement(&self) -> &str {
        &self.row_sql
    }

    fn sql(&self, rows: usize, omitted: &[usize]) -> String {
        let head = &self.head;
        let sent = (0..self.fields.len()).filter(|field| !omitted.contains(field));
        let names: Vec<_> = sent.map(|field| quote(&self.fields[field].name)).collect();
        if names.is_empty() {
            return format!("{head} DEFAULT VALUES");
        }
        let row = format!("({})", list(vec!["?"; names.len()]));
        format!("{head} ({}) VALUES {}", list(names), list(vec![row; rows]))
    }

    pub fn append(
        &self,
        connection: &Connection,
        rows: &RowBuffer,
        range: Range<usize>,
        arena: &Arena,
    ) -> Result<TableReport> {
        let inserted = range.len() as u64;
        self.insert(
            connection,
            range,
            #[inline(always)]
            |row, field| self.fields[field].cell(rows, row, arena),
        )?;
        Ok(TableReport { inserted, ..TableReport::default() })
    }

    /// Inserts and removes `cells`: rows one after another, with a cell for each field.
    pub fn drain(&self, connection: &Connection, cells: &mut Vec<Cell>) -> Result<()> {
        let width = self.fields.len();
        self.insert(connection, 0..cells.len() / width, |row, field| Ok(cells[row * width + field]))?;
        cells.clear();
        Ok(())
    }

    fn insert<'a>(
        &self,
        connection: &Connection,
        mut rows: Range<usize>,
        cell: impl Fn(usize, usize) -> Result<Cell<'a>>,
    ) -> Result<()> {
        let failed = |cause| self.target.database.error(cause);
        while !rows.is_empty() {
            // VALUES has no way to say DEFAULT, so a statement serves a run of rows that omit the same fields.
            let cell = &cell;
            let omits = |row| {
                self.optional.iter().copied().filter(move |&field| matches!(cell(row, field), Ok(None)))
            };
            let omitted: Vec<usize> = omits(rows.start).collect();
            let alike = rows.clone().take_while(|&row| omits(row).eq(omitted.iter().copied())).count();
            let batched = alike >= self.batch && omitted.len() < self.fields.len();
            let size = if batched { self.batch } else { 1 };
            let sql = match omitted.is_empty() {
                true => Cow::from(if batched { &self.batch_sql } else { &self.row_sql }),
                false => self.sql(size, &omitted).into(),
            };
            let mut statement = connection.prepare_cached(&sql).map_err(failed)?;
            for _ in 0..alike / size {
                let mut parameter = 0;
                for row in rows.by_ref().take(size) {
                    for field in 0..self.fields.len() {
                        let value = match cell(row, field)? {
                            Some(value) => value,
                            None if self.fields[field].has_default => continue,
                            None => ValueRef::Null,
                        };
                        parameter += 1;
                        statement.raw_bind_parameter(parameter, value).map_err(failed)?;
                    }
                }
                self.target.change(connection, &mut statement)?;
            }
        }
        Ok(())
    }
}
