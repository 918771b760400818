//! The full cache: a lookup's rows in memory, read by all threads without a lock.

pub mod cache_file;
mod cells;
mod hashed;
pub mod intervals;
mod keys;
pub mod load;
mod numbering;
mod picks;
mod region;
mod together;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::cells::Cells;
use self::intervals::Intervals;
use self::keys::Keys;
use super::answer::Found;
use super::preload::matcher::{Evaluate, Matcher};
use crate::data::{Arena, Names, Row, Value};

/// What `lookup` gives for a key, or for an interval of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pick(u32);

impl Pick {
    pub const MOST_ROWS: usize = 1 << 30;
    const SEVERAL: u32 = 1 << 30;
    pub const MISS: Self = Self(u32::MAX);
    /// Several rows match, and which is first depends on SQLite's plan.
    pub const UNSURE: Self = Self(u32::MAX - 1);

    pub fn new(row: u32, several: bool) -> Self {
        Self(if several { row | Self::SEVERAL } else { row })
    }

    /// The row, if it is the only one that matches.
    #[inline(always)]
    pub fn only(self) -> Option<usize> {
        (self.0 < Self::SEVERAL).then_some(self.0 as usize)
    }
}

/// Every row of every key, for `lookup_all`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Members {
    /// Where each key's rows start.
    pub starts: Vec<u32>,
    /// A row, with its rank: rows of one rank have no certain order.
    pub rows: Vec<(u32, u32)>,
    /// The intervals that each of `rows` covers, if there is a range.
    pub covers: Vec<Range<u32>>,
    pub limit: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    pub matcher: Matcher,
    pub keys: Keys,
    pub intervals: Option<Intervals>,
    /// For each key, or each interval. Empty if each key has just the row with its own number.
    pub picks: Vec<Pick>,
    /// The pick for a key that no row has. An aggregate gives a row even then.
    pub otherwise: Pick,
    pub members: Members,
    pub cells: Cells,
    /// The columns that are stored, of the `width` that the lookup has.
    pub stored: Vec<usize>,
    pub width: usize,
    pub rows: usize,
    pub bytes: usize,
}

impl Table {
    /// The pick for a call, with the number of its key and its place in `picks`.
    #[inline(always)]
    pub fn pick<'a>(
        &self,
        args: &[Value<'a>],
        arena: &'a Arena,
        evaluate: Evaluate<'_, 'a>,
    ) -> Option<(Pick, usize, usize)> {
        let key = self.keys.get(&self.matcher.key(args, arena, evaluate)?);
        // Even for a missing key: a point that SQLite would refuse must not pass for a miss.
        let range = match &self.intervals {
            Some(intervals) => Some((intervals, self.matcher.point(args, arena, evaluate)?)),
            None => None,
        };
        let Some(key) = key else { return Some((self.otherwise, 0, 0)) };
        let place = if let Some((intervals, point)) = range {
            intervals.find(key as usize, point)
        } else {
            key as usize
        };
        Some((self.pick_at(place), key as usize, place))
    }

    #[inline(always)]
    fn pick_at(&self, place: usize) -> Pick {
        self.picks.get(place).copied().unwrap_or(Pick(place as u32))
    }

    #[inline(always)]
    pub fn row<'a>(&'a self, row: usize, arena: &'a Arena) -> &'a [Value<'a>] {
        let start = row * self.stored.len();
        let values = arena.alloc_slice_fill_with(self.width, |_| Value::Null);
        for (index, column) in self.stored.iter().enumerate() {
            self.cells.read(start + index, &mut values[*column]);
        }
        values
    }

    /// What `lookup` gives for a row, written in place.
    #[inline(always)]
    pub fn read<'a>(&'a self, row: usize, names: &'a Names, arena: &'a Arena, value: &mut Value<'a>) {
        match self.width {
            1 => self.cells.read(row, value),
            _ => *value = Value::Row(arena.alloc(Row { values: self.row(row, arena), names })),
        }
    }

    /// The answer to a call, unless it has to come from SQLite.
    pub fn find<'a>(
        &'a self,
        args: &[Value<'a>],
        all: bool,
        arena: &'a Arena,
        evaluate: Evaluate<'_, 'a>,
    ) -> Option<Found<'a>> {
        match self.pick(args, arena, evaluate)? {
            (Pick::UNSURE, ..) => None,
            (Pick::MISS, ..) => Some(Found::default()),
            (pick, key, place) if all && pick.only().is_none() => self.all(key, place as u32, arena),
            (pick, ..) => Some(Found {
                values: self.row((pick.0 & !Pick::SEVERAL) as usize, arena),
                several: pick.only().is_none(),
            }),
        }
    }

    fn all<'a>(&'a self, key: usize, place: u32, arena: &'a Arena) -> Option<Found<'a>> {
        let Members { starts, rows, covers, limit } = &self.members;
        let matching = (*starts.get(key)? as usize..starts[key + 1] as usize)
            .filter(|member| covers.get(*member).is_none_or(|covered| covered.contains(&place)));
        let (mut values, mut previous) = (bumpalo::collections::Vec::new_in(arena), None);
        // A tie with the first row beyond the limit matters too.
        for (count, (row, rank)) in matching.map(|member| rows[member]).enumerate() {
            if previous.replace(rank) == Some(rank) {
                return None;
            } else if count == *limit {
                break;
            }
            values.extend_from_slice_copy(self.row(row as usize, arena));
        }
        Some(Found { values: values.into_bump_slice(), several: true })
    }
}
