//! The full cache: a lookup's rows in memory, read by all threads without a lock.

pub mod cache_file;
mod cells;
pub mod intervals;
pub mod load;
mod words;

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::cells::Cells;
use self::intervals::Intervals;
use self::words::Words;
use super::answer::Found;
use super::key::{self, Word};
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

/// Numbers the distinct keys from 0, in the order they come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    count: u32,
    /// The first key, if it is an integer. It and the `run - 1` after it are numbered in sequence.
    base: i64,
    run: u64,
    /// The numbers of integers not far beyond the run, by their distance from its end.
    near: Vec<u32>,
    short: Words,
    long: HashMap<Box<[u8]>, u32>,
    long_bytes: usize,
}

const ABSENT: u32 = u32::MAX;

impl Keys {
    pub fn len(&self) -> usize {
        self.count as usize
    }

    pub fn bytes(&self) -> usize {
        4 * self.near.len() + self.short.bytes() + 30 * self.long.capacity() + self.long_bytes
    }

    #[inline(always)]
    fn of_integer(&self, number: i64) -> Option<u32> {
        let distance = number.wrapping_sub(self.base) as u64;
        if distance < self.run {
            return Some(distance as u32);
        }
        match usize::try_from(distance - self.run).ok().and_then(|index| self.near.get(index)) {
            Some(&near) if near != ABSENT => Some(near),
            _ => self.of_word(Word::of_integer(number)),
        }
    }

    #[inline(always)]
    fn of_word(&self, word: Word) -> Option<u32> {
        self.short.get(word)
    }

    fn get(&self, parts: &[Value], arena: &Arena) -> Option<u32> {
        if let [Value::Int(number)] = parts {
            return self.of_integer(*number);
        }
        match key::word(parts.iter()) {
            Some(word) => self.of_word(word),
            None => self.long.get(key::key(parts, arena)).copied(),
        }
    }

    /// The number of a key, which is added if it is new.
    #[inline]
    pub fn number(&mut self, parts: &[Value], arena: &Arena) -> u32 {
        self.get(parts, arena).unwrap_or_else(|| {
            self.add(parts, arena);
            self.count += 1;
            self.count - 1
        })
    }

    /// The numbers of short keys that are not one integer. Taken together, their waits for memory overlap.
    fn numbers<'k>(&'k mut self, words: &'k [Word]) -> impl Iterator<Item = u32> {
        self.short.warm(words.iter().copied());
        words.iter().map(|word| {
            self.short.get(*word).unwrap_or_else(|| {
                self.short.insert(*word, self.count);
                self.count += 1;
                self.count - 1
            })
        })
    }

    fn add(&mut self, parts: &[Value], arena: &Arena) {
        if let [Value::Int(number)] = parts {
            if self.count == 0 {
                self.base = *number;
            }
            let beyond = number.wrapping_sub(self.base) as u64 - self.run;
            if beyond == 0 && self.run == u64::from(self.count) {
                self.run += 1;
                return;
            }
            if beyond < 8 * u64::from(self.count) + 1024 {
                self.near.resize(self.near.len().max(beyond as usize + 1), ABSENT);
                self.near[beyond as usize] = self.count;
                return;
            }
        }
        if let Some(word) = key::word(parts.iter()) {
            self.short.insert(word, self.count);
        } else {
            let key = key::key(parts, arena);
            self.long_bytes += key.len() + 16;
            self.long.insert(key.into(), self.count);
        }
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
        let key = match self.matcher.integer(args) {
            Some(number) => self.keys.of_integer(number),
            None => match self.matcher.word(args) {
                Some(word) => self.keys.of_word(word),
                None => self.keys.get(self.matcher.parts(args, arena, evaluate)?, arena),
            },
        };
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
        Some((self.picks.get(place).copied().unwrap_or(Pick(key)), key as usize, place))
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

    /// Whether it is too large to stay in the CPU's caches.
    fn is_large(&self) -> bool {
        self.cells.bytes() + self.keys.bytes() > 1 << 20
    }

    /// The one row that each call picks, if it does. In this short loop the waits for memory overlap;
    /// in the script, each call would sit out its own.
    pub fn pick_all<'a>(
        &self,
        calls: impl Iterator<Item = impl Iterator<Item = Value<'a>>> + Clone,
        mut take: impl FnMut(Option<u32>),
    ) {
        let (arena, mut args) = (Arena::new(), Vec::new());
        if self.is_large() && self.keys.short.bytes() > 0 {
            let words = calls.clone().filter_map(|call| {
                args.clear();
                args.extend(call);
                self.matcher.integer(&args).map(Word::of_integer).or_else(|| self.matcher.word(&args))
            });
            self.keys.short.warm(words.collect::<Vec<_>>().into_iter());
        }
        for call in calls {
            args.clear();
            args.extend(call);
            take(
                self.pick(&args, &arena, &mut |_, _| None)
                    .and_then(|(pick, ..)| pick.only())
                    .map(|row| row as u32),
            );
        }
    }

    /// Brings these rows into the CPU's cache.
    pub fn warm(&self, rows: impl Iterator<Item = u32> + Clone) {
        let width = self.stored.len();
        if self.is_large() {
            self.cells.warm(rows.map(|row| row as usize * width..(row as usize + 1) * width));
        }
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
