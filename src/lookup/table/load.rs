//! Builds a table from the rows of a preload statement.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashSet;

use super::cells::{Cells, Repeats};
use super::intervals::{Cut, Intervals, Span, covered, cuts_of};
use super::keys::Keys;
use super::numbering::Numbering;
use super::{Members, Pick, Table};
use crate::data::{Arena, Value};
use crate::lookup::Usage;
use crate::lookup::budget::{Budget, Loan};
use crate::lookup::key::{self, Key};
use crate::lookup::preload::Preload;
use crate::lookup::preload::matcher::Rule;
use crate::lookup::preload::shape::Relation;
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
    /// For each row, the number of its key. `finish` gets them from `numbering`.
    numbers: Vec<u32>,
    /// For each row, a number that rises wherever the order is certain. Empty if it always is, or never.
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
    let btree =
        preload.projection.as_ref().and_then(|projection| statement.database.btree(connection, projection));
    if let Some(btree) = btree {
        let (mut loader, mut arena, mut fits) = (new_loader(), Arena::new(), true);
        let is_read = btree.scan(|row| {
            fits = loader.take(row, &mut arena).is_ok();
            fits.then_some(())
        });
        match is_read {
            Some(()) => return loader.finish(usage.all_rows),
            None if !fits => return Err(too_large()),
            None => {}
        }
    }
    let (mut loader, mut arena) = (new_loader(), Arena::new());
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
    read(&preload.sql, &preload.needed, &mut |row| loader.take(row, &mut arena))?;
    if let Some(sql) = &preload.otherwise {
        read(sql, &preload.needed[..usage.columns.len()], &mut |row| {
            loader.table.otherwise = Pick::new(loader.table.rows as u32, false);
            loader.store(row);
            Ok(())
        })?;
    }
    loader.finish(usage.all_rows)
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
            numbers: Vec::new(),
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
        self.table.cells.bytes() + per_row * self.table.rows + 2 * self.span_bytes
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
        if let Some(columns @ [_, ..]) = self.preload.sorted_on.as_deref() {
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
            match (bound, relation) {
                (Value::Null, _) if or_null => {}
                (Value::Null, _) => return None,
                (_, Relation::Below | Relation::AtMost) => span.from = span.from.max(Some(cut)),
                _ => span.to = span.to.into_iter().chain([cut]).min(),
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

    /// Works out the pick of each key, or of each of its intervals.
    fn finish(mut self, all_rows: bool) -> Result<Table> {
        (self.table.keys, self.numbers) = std::mem::take(&mut self.numbering).finish();
        self.afford(self.bytes(self.table.keys.len() < self.table.rows) + self.table.keys.bytes())?;
        self.table.bytes = self.loan.keep();
        let is_range = self.preload.matcher.range.is_some();
        if !is_range && self.table.rows == self.table.keys.len() {
            return Ok(self.table);
        }
        let mut members = self.members();
        let (mut intervals, mut picks) = (Intervals::default(), Vec::new());
        let shared = self.shared_cuts();
        match &shared {
            Some(cuts) => _ = intervals.extend(cuts),
            None => intervals.starts.push(0),
        }
        for bounds in members.starts.windows(2) {
            let rows = &members.rows[bounds[0] as usize..bounds[1] as usize];
            if is_range {
                let spans = rows.iter().map(|(row, _)| &self.spans[*row as usize]);
                let cuts = shared.clone().unwrap_or_else(|| {
                    let own = cuts_of(spans.clone());
                    let end = intervals.extend(&own);
                    intervals.starts.push(end);
                    own
                });
                let first = picks.len() as u32;
                let covers: Vec<_> = spans.map(|span| covered(span, &cuts, first)).collect();
                sweep(first..first + cuts.len() as u32 + 1, &covers, |covering| {
                    picks.push(self.pick(covering.iter().map(|member| rows[*member])))
                });
                members.covers.extend(covers.into_iter().filter(|_| all_rows));
            } else {
                picks.push(self.pick(rows.iter().copied()));
            }
        }
        let members = if all_rows { members } else { Members::default() };
        Ok(Table { picks, members, intervals: is_range.then(|| intervals.finished()), ..self.table })
    }

    /// The cuts of all keys together, if most keys have most of them, as daily rates do.
    fn shared_cuts(&self) -> Option<Vec<&Cut>> {
        let (most, mut cuts) = (4 * self.spans.len() / self.table.keys.len().max(2), HashSet::default());
        for cut in self.spans.iter().flat_map(|span| [&span.from, &span.to]).flatten() {
            if cuts.insert(cut) && cuts.len() > most.min(1 << 16) {
                return None;
            }
        }
        let mut cuts = Vec::from_iter(cuts);
        cuts.sort_unstable();
        Some(cuts)
    }

    /// The rows, key by key, by a counting sort.
    fn members(&self) -> Members {
        let mut starts = vec![0; self.table.keys.len() + 1];
        self.numbers.iter().for_each(|key| starts[*key as usize] += 1);
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut rows = vec![(0, 0); self.table.rows];
        for (row, &key) in self.numbers.iter().enumerate().rev() {
            let rank = if self.preload.sorted_on.is_none() {
                row as u32
            } else {
                self.ranks.get(row).copied().unwrap_or(0)
            };
            starts[key as usize] -= 1;
            rows[starts[key as usize] as usize] = (row as u32, rank);
        }
        Members { starts, rows, covers: Vec::new(), limit: self.preload.limit }
    }

    /// The pick among matching rows, each with its rank.
    fn pick(&self, mut rows: impl Iterator<Item = (u32, u32)> + Clone) -> Pick {
        let Some((first, rank)) = rows.next() else {
            return Pick::MISS;
        };
        let width = self.table.stored.len();
        let cells =
            |row: u32| (0..width).map(move |column| self.table.cells.get(row as usize * width + column));
        match rows.clone().next() {
            None => Pick::new(first, false),
            Some(_) if self.preload.distinct => {
                let alike = rows.all(|(row, _)| cells(row).eq(cells(first)));
                if alike { Pick::new(first, false) } else { Pick::UNSURE }
            }
            Some((_, second)) if second == rank => Pick::UNSURE,
            Some(_) => Pick::new(first, self.preload.limit > 1),
        }
    }
}

/// Visits the intervals in order, each with the positions in `covers` of the rows that cover it.
fn sweep(intervals: Range<u32>, covers: &[Range<u32>], mut visit: impl FnMut(&BTreeSet<usize>)) {
    let covers = covers.iter().enumerate().filter(|(_, covered)| !covered.is_empty());
    let mut changes: Vec<_> =
        covers.flat_map(|(row, covered)| [(covered.start, row), (covered.end, row)]).collect();
    changes.sort_unstable();
    let (mut changes, mut covering) = (changes.into_iter().peekable(), BTreeSet::new());
    for interval in intervals {
        while let Some((_, row)) = changes.next_if(|(at, _)| *at == interval) {
            if !covering.remove(&row) {
                covering.insert(row);
            }
        }
        visit(&covering);
    }
}
