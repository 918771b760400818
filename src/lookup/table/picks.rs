//! Works out which of a loaded table's rows each key picks, or each of a key's intervals.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashSet;

use super::intervals::{Cut, Intervals, Span, cuts_of};
use super::{Members, Pick, Table};
use crate::lookup::preload::{Order, Preload};

/// What is known of each row besides its cells.
pub struct Rows<'p> {
    pub preload: &'p Preload,
    /// The number of its key.
    pub numbers: Vec<u32>,
    /// A number that rises wherever the order is certain. Empty unless SQLite has sorted the rows.
    pub ranks: Vec<u32>,
    /// Empty unless the lookup has a range.
    pub spans: Vec<Span>,
}

impl Rows<'_> {
    /// Completes `table`, which has the keys and the cells. With `all_rows`, it serves `lookup_all` too.
    pub fn into_picks(self, table: Table, all_rows: bool) -> Table {
        let is_range = self.preload.matcher.range.is_some();
        if !is_range && table.rows == table.keys.len() {
            return table;
        }
        let mut members = self.members(table.keys.len());
        let (mut intervals, mut picks) = (Intervals::default(), Vec::new());
        let shared = self.shared_cuts(table.keys.len());
        match &shared {
            Some(cuts) => _ = intervals.extend(cuts),
            None => intervals.starts.push(0),
        }
        for bounds in members.starts.windows(2) {
            let rows = &members.rows[bounds[0] as usize..bounds[1] as usize];
            if !is_range {
                picks.push(self.pick(&table, rows.iter().copied()));
                continue;
            }
            let (spans, first) = (rows.iter().map(|(row, _)| &self.spans[*row as usize]), picks.len() as u32);
            let (cuts, covers) = match &shared {
                Some(cuts) => (cuts.len(), spans.map(|span| span.covered(cuts, first)).collect()),
                None => {
                    let (own, covers) = cuts_of(spans, first);
                    let end = intervals.extend(&own);
                    intervals.starts.push(end);
                    (own.len(), covers)
                }
            };
            sweep(first..first + cuts as u32 + 1, &covers, |covering| {
                picks.push(self.pick(&table, covering.iter().map(|member| rows[*member])))
            });
            members.covers.extend(covers.into_iter().filter(|_| all_rows));
        }
        let members = if all_rows { members } else { Members::default() };
        Table { picks, members, intervals: is_range.then(|| intervals.finished()), ..table }
    }

    /// The cuts of all keys together, if most keys have most of them, as daily rates do.
    fn shared_cuts(&self, keys: usize) -> Option<Vec<&Cut>> {
        let (most, mut cuts) = (4 * self.spans.len() / keys.max(2), HashSet::default());
        for cut in self.spans.iter().flat_map(Span::cuts) {
            if cuts.insert(cut) && cuts.len() > most.min(1 << 16) {
                return None;
            }
        }
        let mut cuts = Vec::from_iter(cuts);
        cuts.sort_unstable();
        Some(cuts)
    }

    /// The rows, key by key, by a counting sort.
    fn members(&self, keys: usize) -> Members {
        let mut starts = vec![0; keys + 1];
        self.numbers.iter().for_each(|key| starts[*key as usize] += 1);
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut rows = vec![(0, 0); self.numbers.len()];
        for (row, &key) in self.numbers.iter().enumerate().rev() {
            let rank = match self.preload.order {
                Order::Same => row as u32,
                _ => self.ranks.get(row).copied().unwrap_or(0),
            };
            starts[key as usize] -= 1;
            rows[starts[key as usize] as usize] = (row as u32, rank);
        }
        if let Order::ByBound { descending } = self.preload.order {
            for bounds in starts.windows(2) {
                self.rank_by_bound(&mut rows[bounds[0] as usize..bounds[1] as usize], descending);
            }
        }
        Members { starts, rows, covers: Vec::new(), limit: self.preload.limit }
    }

    fn rank_by_bound(&self, rows: &mut [(u32, u32)], descending: bool) {
        let bound = |row: u32| self.spans[row as usize].cuts().next();
        rows.sort_unstable_by_key(|(row, _)| bound(*row));
        if descending {
            rows.reverse();
        }
        for (tied, rank) in rows.chunk_by_mut(|a, b| bound(a.0) == bound(b.0)).zip(0..) {
            tied.iter_mut().for_each(|row| row.1 = rank);
        }
    }

    /// The pick among matching rows, each with its rank.
    fn pick(&self, table: &Table, mut rows: impl Iterator<Item = (u32, u32)> + Clone) -> Pick {
        let Some((first, rank)) = rows.next() else {
            return Pick::MISS;
        };
        let width = table.stored.len();
        let cells = |row: u32| (0..width).map(move |column| table.cells.get(row as usize * width + column));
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
    changes.sort();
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
