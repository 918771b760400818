//! The rows that a chunk's calls pick from a preloaded table, found before the script runs.

use std::ops::Range;

use super::Catalog;
use super::table::{Pick, Table};
use crate::data::Value;

/// How many rows' worth is read ahead at a time. More would not stay in the CPU's cache.
pub(crate) const BLOCK: usize = 256;

/// For one call in the script.
pub(crate) struct Picked<'c> {
    table: &'c Table,
    /// For each source row.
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
        Some(Self { table, picks, guessed: &[] })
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

    /// What the source row at `index` picks with `args`.
    #[inline(always)]
    pub fn at(&self, index: usize, args: &[Value]) -> Option<(&'c Table, Pick)> {
        if !self.guessed.is_empty() && self.guessed[index * args.len()..][..args.len()] != *args {
            return None;
        }
        Some((self.table, *self.picks.get(index)?))
    }

    /// Reads ahead what these source rows will need.
    pub fn warm(&self, range: Range<usize>) {
        self.table.warm(&self.picks[range]);
    }
}
