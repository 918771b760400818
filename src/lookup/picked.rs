//! The rows that a chunk's calls pick from a preloaded table, found before the script runs.

use std::ops::Range;

use super::table::{Pick, Table};
use super::{Catalog, Tally};
use crate::data::{Names, Value};

/// How many rows' worth is read ahead at a time. More would not stay in the CPU's cache.
pub(crate) const BLOCK: usize = 256;

/// For one call in the script.
pub(crate) struct Picked<'c> {
    pub(super) table: &'c Table,
    pub(super) names: &'c Names,
    /// For each source row. Any but a single row leaves the call to go the usual way.
    picks: Vec<Pick>,
    /// The arguments of each source row in turn, if they are only a guess.
    guessed: &'c [Value<'c>],
}

impl<'c> Picked<'c> {
    /// `None` if the lookup has no table, or one that the run may outdate. The call's arguments are
    /// at `slots` in each of `rows`.
    pub fn find<'v, 'a: 'v>(
        catalog: &'c Catalog,
        id: usize,
        slots: &[usize],
        mut rows: impl ExactSizeIterator<Item = &'v [Value<'a>]> + Clone,
    ) -> Option<Self> {
        let definition = Some(&catalog.definitions[id]).filter(|definition| definition.is_direct)?;
        let table = catalog.queries[definition.query].lasting_table()?;
        let (matcher, mut picks) = (table.matcher.placed(slots), Vec::with_capacity(rows.len()));
        while rows.len() > 0 {
            table.pick_all(&matcher, rows.clone().take(BLOCK), &mut picks);
            rows.nth(BLOCK - 1);
        }
        Some(Self { table, names: &definition.names, picks, guessed: &[] })
    }

    /// As `find`, for the `arity` arguments of each row that `guess` gives. They are worked out twice,
    /// which only a large table repays.
    pub fn guess(
        catalog: &'c Catalog,
        id: usize,
        arity: usize,
        guess: impl FnOnce() -> &'c [Value<'c>],
    ) -> Option<Self> {
        let table = catalog.queries[catalog.definitions[id].query].lasting_table()?;
        let guessed = table.is_large().then(guess)?;
        let picked = Self::find(catalog, id, &Vec::from_iter(0..arity), guessed.chunks_exact(arity))?;
        Some(Self { guessed, ..picked })
    }

    /// The one row that the source row at `index` picks with `args`.
    #[inline(always)]
    pub(super) fn row(&self, index: usize, args: &[Value]) -> Option<usize> {
        if !self.guessed.is_empty() && self.guessed[index * args.len()..][..args.len()] != *args {
            return None;
        }
        self.picks.get(index)?.only()
    }

    /// Reads ahead what these source rows will need.
    pub fn warm(&self, range: Range<usize>) {
        self.table.warm(&self.picks[range]);
    }
}

impl Tally {
    pub fn calls(&self, id: usize) -> u64 {
        self.counts.get(id).map_or(0, |counts| counts.calls)
    }
}
