//! The rows that a chunk's calls pick from a preloaded table, found before the script runs.

use std::ops::Range;

use super::table::Table;
use super::{Catalog, Tally};
use crate::data::{Names, Value};

/// How many rows' worth is read ahead at a time. More would not stay in the CPU's cache.
pub(crate) const BLOCK: usize = 256;

/// For one call in the script whose arguments are source columns.
pub(crate) struct Picked<'c> {
    pub(super) table: &'c Table,
    pub(super) names: &'c Names,
    /// For each source row. `None` leaves the call to go the usual way.
    pub(super) rows: Vec<Option<u32>>,
}

impl<'c> Picked<'c> {
    /// `None` if the lookup has no table, or one that the run may outdate. `args` gives a source row's arguments.
    pub fn find<'a, A: Iterator<Item = Value<'a>>>(
        catalog: &'c Catalog,
        id: usize,
        count: usize,
        args: impl Fn(usize) -> A + Copy,
    ) -> Option<Self> {
        let definition = Some(&catalog.definitions[id]).filter(|definition| definition.is_direct)?;
        let query = &catalog.queries[definition.query];
        let table = query.lasting_table()?;
        let mut rows = Vec::with_capacity(count);
        for start in (0..count).step_by(BLOCK) {
            table.pick_all((start..count.min(start + BLOCK)).map(args), |row| rows.push(row));
        }
        Some(Self { table, names: &definition.names, rows })
    }

    /// Reads ahead what these source rows will need.
    pub fn warm(&self, range: Range<usize>) {
        self.table.warm(self.rows[range].iter().flatten().copied());
    }
}

impl Tally {
    pub fn calls(&self, id: usize) -> u64 {
        self.counts.get(id).map_or(0, |counts| counts.calls)
    }
}
