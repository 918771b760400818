//! Builds a table from the rows of a preload statement.

use super::cells::{Cells, Repeats};
use super::intervals::{Cut, Span};
use super::keys::Keys;
use super::numbering::Numbering;
use super::picks::Rows;
use super::{Members, Pick, Table};
use crate::data::{Arena, Value};
use crate::lookup::Usage;
use crate::lookup::budget::{Budget, Loan};
use crate::lookup::key::{self, Key};
use crate::lookup::preload::matcher::Rule;
use crate::lookup::preload::shape::Relation;
use crate::lookup::preload::{Order, Preload};
use crate::lookup::statement::Statement;
use crate::sqlite::{self, Connection};
use crate::{Error, Result};

/// The rows between two checks of the budget.
const CHECK_EVERY: usize = 64;

/// The rows read so far.
struct Loader<'p> {
    preload: &'p Preload,
    loan: Loan<'p>,
    table: Table,
    repeats: Vec<Repeats>,
    numbering: Numbering,
    ranks: Vec<u32>,
    spans: Vec<Span>,
    span_bytes: usize,
    /// What the last row was sorted on.
    last_sort: Vec<u8>,
}

pub fn too_large() -> Error {
    Error::failure("it does not fit in `memory`")
}

/// The table takes its memory from `budget`. An error leaves the budget as it was.
pub fn load(
    statement: &Statement,
    preload: &Preload,
    usage: &Usage,
    connection: &Connection,
    budget: &Budget,
) -> Result<Table> {
    let new_loader = || Loader::new(preload, &usage.columns, budget);
    let loader = match from_pages(new_loader(), statement, connection)? {
        Some(loader) => loader,
        None => from_sqlite(new_loader(), statement, connection)?,
    };
    loader.finish(usage.all_rows)
}

/// `None` if the rows have to come from SQLite.
fn from_pages<'p>(
    mut loader: Loader<'p>,
    statement: &Statement,
    connection: &Connection,
) -> Result<Option<Loader<'p>>> {
    let projection = loader.preload.projection.as_ref();
    let Some(btree) = projection.and_then(|projection| statement.database.btree(connection, projection))
    else {
        return Ok(None);
    };
    let (mut arena, mut fits) = (Arena::new(), true);
    let read = btree.scan(|row| {
        fits = loader.take(row, &mut arena).is_ok();
        fits.then_some(())
    });
    if fits { Ok(read.map(|()| loader)) } else { Err(too_large()) }
}

fn from_sqlite<'p>(
    mut loader: Loader<'p>,
    statement: &Statement,
    connection: &Connection,
) -> Result<Loader<'p>> {
    let read = |sql: &str, needed: &[bool], visit: &mut dyn FnMut(&[Value]) -> Result<()>| {
        let mut prepared = statement.ready(connection, sql)?;
        let (mut rows, mut values) = (prepared.raw_query(), Arena::new());
        while let Some(row) = rows.next().map_err(|cause| statement.database.error(cause))? {
            let value = |column| if needed[column] { sqlite::value(row, column) } else { Ok(Value::Null) };
            visit(values.alloc_slice_try_fill_with(needed.len(), value)?)?;
            values.reset();
        }
        Ok::<_, Error>(())
    };
    let (preload, mut arena) = (loader.preload, Arena::new());
    read(&preload.sql, &preload.needed, &mut |row| loader.take(row, &mut arena))?;
    if let Some(sql) = &preload.otherwise {
        read(sql, &preload.needed[..loader.table.width], &mut |row| {
            loader.table.otherwise = Pick::new(loader.table.rows as u32, false);
            loader.store(row);
            Ok(())
        })?;
    }
    Ok(loader)
}

impl<'p> Loader<'p> {
    fn new(preload: &'p Preload, used: &[bool], budget: &'p Budget) -> Self {
        let stored: Vec<usize> = (0..used.len()).filter(|column| used[*column] || preload.distinct).collect();
        let repeats = stored.iter().map(|_| Repeats::default()).collect();
        let table = Table {
            matcher: preload.matcher.clone(),
            keys: Keys::default(),
            intervals: None,
            picks: Vec::new(),
            otherwise: Pick::MISS,
            members: Members::default(),
            cells: Cells::default(),
            stored,
            width: used.len(),
            rows: 0,
            bytes: 0,
        };
        Self {
            preload,
            loan: budget.loan(),
            table,
            repeats,
            numbering: Numbering::default(),
            ranks: Vec::new(),
            spans: Vec::new(),
            span_bytes: 0,
            last_sort: Vec::new(),
        }
    }

    /// The memory needed, that of `finish` included, but for the keys.
    fn bytes(&self, has_duplicates: bool) -> usize {
        let per_row = if has_duplicates { 24 } else { 8 };
        self.table.cells.bytes() + per_row * self.table.rows + 3 * self.span_bytes
    }

    /// Takes in a row of the preload statement. The only error is that the table does not fit.
    #[inline]
    fn take(&mut self, row: &[Value], arena: &mut Arena) -> Result<()> {
        self.add(row, arena);
        arena.reset();
        if !self.table.rows.is_multiple_of(CHECK_EVERY) {
            return Ok(());
        }
        self.numbering.keep_up();
        self.afford(self.bytes(self.numbering.has_duplicates()) + self.numbering.bytes())
    }

    fn afford(&mut self, bytes: usize) -> Result<()> {
        let fits = self.table.rows < Pick::MOST_ROWS && self.loan.raise_to(bytes);
        fits.then_some(()).ok_or_else(too_large)
    }

    #[inline]
    fn add(&mut self, row: &[Value], arena: &Arena) {
        let (rules, width) = (&self.preload.matcher.keys, self.table.width);
        let mut parts = &row[width..][..rules.len()];
        if !parts.iter().zip(rules).all(|(part, rule)| rule.takes(part)) {
            parts = arena
                .alloc_slice_fill_iter(parts.iter().zip(rules).map(|(part, rule)| rule.column(*part, arena)));
            if parts.iter().zip(rules).any(|(part, rule)| part.is_null() && !rule.null_matches) {
                return;
            }
        }
        if let Some(rule) = &self.preload.matcher.range {
            let Some(span) = self.span(row, rule, arena) else { return };
            self.span_bytes += [&span.from, &span.to]
                .map(|cut| cut.as_ref().map_or(size_of::<Cut>(), Cut::bytes))
                .iter()
                .sum::<usize>();
            self.spans.push(span);
        }
        if let Order::SortedOn(columns) = &self.preload.order
            && !columns.is_empty()
        {
            self.rank(row, columns, arena);
        }
        self.numbering.push(Key::of(parts, arena));
        self.table.rows += 1;
        self.store(row);
    }

    #[inline]
    fn store(&mut self, row: &[Value]) {
        for (column, repeats) in self.table.stored.iter().zip(&mut self.repeats) {
            self.table.cells.push(&row[*column], repeats);
        }
    }

    /// The points that a row matches; `None` if a null bound rules out all.
    fn span(&self, row: &[Value], rule: &Rule, arena: &Arena) -> Option<Span> {
        let mut span = Span::default();
        let first = self.table.width + self.preload.matcher.keys.len();
        for (column, &(relation, or_null)) in (first..).zip(&self.preload.bounds) {
            let bound = rule.column(row[column], arena);
            let cut = Cut::new(bound, matches!(relation, Relation::Below | Relation::AtLeast));
            match (cut, relation) {
                (None, _) if or_null => {}
                (None, _) => return None,
                (cut, Relation::Below | Relation::AtMost) => span.from = span.from.max(cut),
                (Some(cut), _) => span.to = span.to.into_iter().chain([cut]).min(),
            }
        }
        Some(span)
    }

    /// Gives a row a higher rank than the last, unless the two may tie in the sorted `columns`.
    fn rank(&mut self, row: &[Value], columns: &[usize], arena: &Arena) {
        let parts = columns.iter().map(|column| Rule::loosely(row[*column], arena));
        let sort = key::key(arena.alloc_slice_fill_iter(parts), arena);
        self.ranks.push(self.ranks.last().unwrap_or(&0) + u32::from(self.last_sort != sort));
        sort.clone_into(&mut self.last_sort);
    }

    fn finish(mut self, all_rows: bool) -> Result<Table> {
        let numbers;
        (self.table.keys, numbers) = std::mem::take(&mut self.numbering).finish();
        self.afford(self.bytes(self.table.keys.len() < self.table.rows) + self.table.keys.bytes())?;
        self.table.bytes = self.loan.keep();
        let Self { preload, table, ranks, spans, .. } = self;
        Ok(Rows { preload, numbers, ranks, spans }.into_picks(table, all_rows))
    }
}
