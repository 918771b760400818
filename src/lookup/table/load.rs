//! Builds a table from the rows of a preload statement.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashSet;

use super::cells::{Cells, Repeats};
use super::intervals::{Cut, Intervals, Span, covered, cuts_of};
use super::{Keys, Members, Pick, Table};
use crate::data::{Arena, Value};
use crate::lookup::Usage;
use crate::lookup::budget::Budget;
use crate::lookup::key::{self, Word};
use crate::lookup::preload::Preload;
use crate::lookup::preload::matcher::Rule;
use crate::lookup::preload::shape::Relation;
use crate::lookup::statement::Statement;
use crate::sqlite::{self, Connection};
use crate::{Error, Result};

/// The rows read so far.
struct Loader<'p> {
    preload: &'p Preload,
    table: Table,
    repeats: Vec<Repeats>,
    /// For each row, the number of its key and its rank.
    rows: Vec<(u32, u32)>,
    /// The short keys of the last rows, which have no number yet.
    unnumbered: Vec<Word>,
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
    let mut loader = Loader::new(preload, &usage.columns);
    let mut taken = 0;
    let mut afford = |loader: &Loader| {
        let more = loader.bytes().saturating_sub(taken);
        let fits = loader.rows.len() < Pick::MOST_ROWS && budget.take(more);
        fits.then(|| taken += more).ok_or_else(too_large)
    };
    let mut read = || {
        let error = |cause| statement.database.error(cause);
        let (mut prepared, mut arena) = (statement.ready(connection, &preload.sql)?, Arena::new());
        let mut rows = prepared.raw_query();
        while let Some(row) = rows.next().map_err(error)? {
            loader.add(row, &arena)?;
            if loader.rows.len().is_multiple_of(64) {
                loader.number_rows();
                afford(&loader)?;
                arena.reset();
            }
        }
        loader.number_rows();
        if let Some(sql) = &preload.otherwise {
            let mut prepared = statement.ready(connection, sql)?;
            if let Some(row) = prepared.raw_query().next().map_err(error)? {
                loader.table.otherwise = Pick::new(loader.rows.len() as u32, false);
                loader.store(row)?;
            }
        }
        afford(&loader)
    };
    let read = read();
    read.inspect_err(|_| budget.give_back(taken))?;
    Ok(Table { bytes: taken, ..loader.finish(usage.all_rows) })
}

impl<'p> Loader<'p> {
    fn new(preload: &'p Preload, used: &[bool]) -> Self {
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
            table,
            repeats,
            rows: Vec::new(),
            unnumbered: Vec::new(),
            spans: Vec::new(),
            span_bytes: 0,
            last_sort: Vec::new(),
        }
    }

    /// The memory needed, that of `finish` included.
    fn bytes(&self) -> usize {
        let per_row = if self.rows.len() == self.table.keys.len() { 8 } else { 24 };
        self.table.cells.bytes() + self.table.keys.bytes() + per_row * self.rows.len() + 2 * self.span_bytes
    }

    fn add(&mut self, row: &rusqlite::Row, arena: &Arena) -> Result<()> {
        let (rules, width) = (&self.preload.matcher.keys, self.table.width);
        let part =
            |index: usize| sqlite::value(row, width + index).map(|value| rules[index].column(value, arena));
        let parts = arena.alloc_slice_try_fill_with(rules.len(), part)?;
        if parts.iter().zip(rules).any(|(part, rule)| part.is_null() && !rule.null_matches) {
            return Ok(());
        }
        if let Some(rule) = &self.preload.matcher.range {
            let Some(span) = self.span(row, rule, arena)? else {
                return Ok(());
            };
            self.span_bytes += [&span.from, &span.to]
                .map(|cut| cut.as_ref().map_or(size_of::<Cut>(), Cut::bytes))
                .iter()
                .sum::<usize>();
            self.spans.push(span);
        }
        let rank = self.rank(row, arena)?;
        let key = match key::word(parts.iter()).filter(|_| !matches!(parts, [Value::Int(_)])) {
            Some(word) => {
                self.unnumbered.push(word);
                0
            }
            None => {
                self.number_rows();
                self.table.keys.number(parts, arena)
            }
        };
        self.rows.push((key, rank));
        self.store(row)
    }

    #[inline]
    fn number_rows(&mut self) {
        if !self.unnumbered.is_empty() {
            let first = self.rows.len() - self.unnumbered.len();
            self.rows[first..]
                .iter_mut()
                .zip(self.table.keys.numbers(&self.unnumbered))
                .for_each(|((key, _), number)| *key = number);
            self.unnumbered.clear();
        }
    }

    fn store(&mut self, row: &rusqlite::Row) -> Result<()> {
        for (column, repeats) in self.table.stored.iter().zip(&mut self.repeats) {
            self.table.cells.push(sqlite::value(row, *column)?, repeats);
        }
        Ok(())
    }

    /// The points that a row matches; `None` if a null bound rules out all.
    fn span(&self, row: &rusqlite::Row, rule: &Rule, arena: &Arena) -> Result<Option<Span>> {
        let mut span = Span::default();
        let first = self.table.width + self.preload.matcher.keys.len();
        for (column, &(relation, or_null)) in (first..).zip(&self.preload.bounds) {
            let bound = rule.column(sqlite::value(row, column)?, arena);
            let cut = Cut::new(bound, matches!(relation, Relation::Below | Relation::AtLeast));
            match (bound, relation) {
                (Value::Null, _) if or_null => {}
                (Value::Null, _) => return Ok(None),
                (_, Relation::Below | Relation::AtMost) => span.from = span.from.max(Some(cut)),
                _ => span.to = span.to.into_iter().chain([cut]).min(),
            }
        }
        Ok(Some(span))
    }

    /// A number that rises from one row to the next wherever their order is certain.
    fn rank(&mut self, row: &rusqlite::Row, arena: &Arena) -> Result<u32> {
        let previous = self.rows.last().map_or(0, |(_, rank)| *rank);
        let columns = match &self.preload.sorted_on {
            None => return Ok(previous + 1),
            Some(columns) if columns.is_empty() => return Ok(0),
            Some(columns) => columns,
        };
        let part = |index: usize| sqlite::value(row, columns[index]).map(|value| Rule::loosely(value, arena));
        let sort = key::key(arena.alloc_slice_try_fill_with(columns.len(), part)?, arena);
        let differs = self.last_sort != sort;
        sort.clone_into(&mut self.last_sort);
        Ok(previous + u32::from(differs))
    }

    /// Works out the pick of each key, or of each of its intervals.
    fn finish(mut self, all_rows: bool) -> Table {
        self.table.rows = self.rows.len();
        let is_range = self.preload.matcher.range.is_some();
        if !is_range && self.rows.len() == self.table.keys.len() {
            return self.table;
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
        Table { picks, members, intervals: is_range.then_some(intervals), ..self.table }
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
        self.rows.iter().for_each(|(key, _)| starts[*key as usize] += 1);
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut rows = vec![(0, 0); self.rows.len()];
        for (row, &(key, rank)) in self.rows.iter().enumerate().rev() {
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
