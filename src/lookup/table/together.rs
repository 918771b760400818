//! Finds the picks of many calls together.

use super::intervals::Search;
use super::{Pick, Table};
use crate::data::{Arena, Value};
use crate::lookup::key::Key;
use crate::lookup::preload::matcher::Matcher;

impl Table {
    /// Appends the pick of each call, or `UNSURE`. `matcher` is this table's, placed for `calls`.
    ///
    /// Each step is a short loop over all calls, in which their waits overlap. In the script, each
    /// call would sit out its own.
    pub fn pick_all<'v, 'a: 'v>(
        &self,
        matcher: &Matcher,
        calls: impl Iterator<Item = &'v [Value<'a>]> + Clone,
        picks: &mut Vec<Pick>,
    ) {
        let (arena, start) = (Arena::new(), picks.len());
        // Until the last step, a pick holds the number of its key, and then of its interval.
        if self.keys.is_large() {
            let keys = Vec::from_iter(calls.clone().map(|args| matcher.key(args, &arena, &mut |_, _| None)));
            self.keys.warm(keys.iter().flatten());
            for key in &keys {
                picks.push(self.number(key));
            }
        } else {
            for args in calls.clone() {
                let key = matcher.key(args, &arena, &mut |_, _| None);
                picks.push(self.number(&key));
            }
        }
        let picks = &mut picks[start..];
        if let Some(intervals) = &self.intervals {
            let mut searches = Vec::with_capacity(picks.len());
            for (pick, args) in picks.iter_mut().zip(calls) {
                match (pick.only(), matcher.point(args, &arena, &mut |_, _| None)) {
                    (Some(key), Some(point)) => searches.push(intervals.begin(key, point)),
                    (_, point) => {
                        *pick = if point.is_some() { *pick } else { Pick::UNSURE };
                        searches.push(Search::default());
                    }
                }
            }
            intervals.narrow_all(&mut searches);
            for (pick, search) in picks.iter_mut().zip(&searches) {
                *pick = pick.only().map_or(*pick, |key| Pick(intervals.end(key, search) as u32));
            }
        }
        for pick in picks {
            *pick = if *pick == Pick::MISS { self.otherwise } else { self.pick_at(pick.0 as usize) };
        }
    }

    #[inline(always)]
    fn number(&self, key: &Option<Key>) -> Pick {
        match key {
            Some(key) => Pick(self.keys.get(key).unwrap_or(Pick::MISS.0)),
            None => Pick::UNSURE,
        }
    }

    /// Whether most calls would wait for memory.
    pub fn is_large(&self) -> bool {
        self.bytes > 16 << 20
    }

    /// Brings these rows into the CPU's cache.
    pub fn warm(&self, picks: &[Pick]) {
        self.cells.warm(picks.iter().filter_map(|pick| pick.only()), self.stored.len());
    }
}
