//! As-of and range lookups. The bounds of a key's rows cut the line of all values into intervals,
//! and within one interval every point has the same answer.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::Value;
use crate::data::short_text::load;

/// The bytes of text that fit in a head.
const HEAD: usize = 14;

/// A place between values: just before one, or just after it. Cuts sort as SQLite sorts values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cut {
    /// The head in two halves, which take less room than one. If there is no tail, its lowest bit is `after`.
    high: NonZeroU64,
    low: u64,
    /// The rest of a long text, and `after`.
    tail: Option<Box<(Box<[u8]>, bool)>>,
}

/// A value as a number that sorts like it, and the text that did not fit. The lowest bit stays clear.
#[inline(always)]
fn split<'a>(value: &Value<'a>) -> (u128, &'a [u8]) {
    #[inline(always)]
    fn of_bytes(class: u128, bytes: &[u8]) -> (u128, &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD));
        (class << 120 | load(head).swap_bytes() >> 8 | (bytes.len().min(HEAD + 1) as u128) << 1, tail)
    }
    // An integer sorts by the nearest float, and then by its distance from that.
    let of_number = |float: f64, distance: i128| {
        let bits = float.to_bits();
        let ordered = if float.is_sign_negative() { !bits } else { bits | 1 << 63 };
        (1 << 120 | u128::from(ordered) << 32 | ((distance + (1 << 16)) as u128) << 1, &[][..])
    };
    if let Value::Text(text) = value {
        return of_bytes(2, text.as_bytes());
    }
    match *value {
        Value::Int(number) if number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => {
            of_number(number as f64, 0)
        }
        Value::Int(number) => of_number(number as f64, i128::from(number) - number as f64 as i128),
        Value::Float(number) => of_number(number, 0),
        Value::Blob(bytes) => of_bytes(3, bytes),
        _ => (0, &[]),
    }
}

/// A number that sorts as the value does, as far as its start tells.
pub fn sort_key(value: &Value) -> u128 {
    split(value).0
}

impl Cut {
    /// `None` for null.
    pub fn new(value: Value, after: bool) -> Option<Self> {
        let (head, tail) = split(&value);
        let tail = (!tail.is_empty()).then(|| Box::new((tail.into(), after)));
        let low = head as u64 | u64::from(after && tail.is_none());
        Some(Self { high: NonZeroU64::new((head >> 64) as u64)?, low, tail })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.tail.as_ref().map_or(0, |tail| 48 + tail.0.len())
    }
}

/// The points that a row matches. An end that is `None` is open.
#[derive(Debug, Default)]
pub struct Span {
    pub from: Option<Cut>,
    pub to: Option<Cut>,
}

impl Span {
    pub fn cuts(&self) -> impl Iterator<Item = &Cut> {
        self.from.iter().chain(&self.to)
    }

    /// The intervals that it covers, of those that `cuts` make. The first has the number `first`.
    pub fn covered(&self, cuts: &[&Cut], first: u32) -> Range<u32> {
        let beyond = |cut: &Cut| first + cuts.partition_point(|other| *other <= cut) as u32;
        self.from.as_ref().map_or(first, beyond)
            ..self.to.as_ref().map_or(first + cuts.len() as u32 + 1, beyond)
    }
}

/// The distinct cuts of some spans in order, and what `covered` gives for each span.
pub fn cuts_of<'s>(spans: impl Iterator<Item = &'s Span>, first: u32) -> (Vec<&'s Cut>, Vec<Range<u32>>) {
    let (mut ends, mut covers) = (Vec::new(), Vec::new());
    for (span, position) in spans.zip(0_u32..) {
        ends.extend(span.from.iter().map(|cut| (cut, position, true)));
        ends.extend(span.to.iter().map(|cut| (cut, position, false)));
        covers.push(first..u32::MAX);
    }
    ends.sort_by_key(|(cut, ..)| *cut);
    let mut cuts = Vec::new();
    for (cut, position, is_start) in ends {
        if cuts.last() != Some(&cut) {
            cuts.push(cut);
        }
        let Range { start, end } = &mut covers[position as usize];
        *(if is_start { start } else { end }) = first + cuts.len() as u32;
    }
    covers.iter_mut().for_each(|covered| covered.end = covered.end.min(first + cuts.len() as u32 + 1));
    (cuts, covers)
}

/// The cuts of all keys, key after key. A key with n cuts has n + 1 intervals.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Intervals {
    /// Where each key's cuts start, and where the last ones end. Empty if all keys share one list,
    /// which then stays in the CPU's cache.
    pub starts: Vec<u32>,
    /// Each cut's head, with `after` in the lowest bit if it has no tail.
    heads: Vec<u128>,
    /// The heads less `lowest`, without their last `dropped` bits. These are searched first: it takes
    /// half the work, and needs no branch.
    rough: Vec<u64>,
    lowest: u128,
    dropped: u32,
    /// Each cut's tail and `after`, as far as the last that has a tail.
    tails: Vec<(Box<[u8]>, bool)>,
}

impl Intervals {
    /// Adds a list of cuts, and says where it ends.
    pub fn extend(&mut self, cuts: &[&Cut]) -> u32 {
        for cut in cuts {
            if let Some(tail) = &cut.tail {
                self.tails.resize(self.heads.len(), Default::default());
                self.tails.push((**tail).clone());
            }
            self.heads.push(u128::from(cut.high.get()) << 64 | u128::from(cut.low));
        }
        self.heads.len() as u32
    }

    /// Makes it ready for `find`, once it has all cuts.
    pub fn finished(mut self) -> Self {
        self.lowest = self.heads.iter().copied().min().unwrap_or(0);
        let spread = self.heads.iter().fold(0, |bits, head| bits | (head - self.lowest));
        self.dropped = u64::BITS.saturating_sub(spread.leading_zeros());
        self.rough = self.heads.iter().map(|head| self.roughly(*head)).collect();
        self
    }

    #[inline(always)]
    fn roughly(&self, head: u128) -> u64 {
        (head.saturating_sub(self.lowest) >> self.dropped).try_into().unwrap_or(u64::MAX)
    }

    /// The number of the interval of a key that `point` is in.
    #[inline(always)]
    pub fn find(&self, key: usize, point: &Value) -> usize {
        let mut search = self.begin(key, point);
        self.narrow(&mut search);
        self.end(key, &search)
    }

    #[inline(always)]
    pub fn begin<'p>(&self, key: usize, point: &Value<'p>) -> Search<'p> {
        let (head, tail) = split(point);
        let cuts = if self.starts.is_empty() {
            0..self.heads.len() as u32
        } else {
            self.starts[key]..self.starts[key + 1]
        };
        Search { head, tail, rough: self.roughly(head), cuts }
    }

    /// Leaves the cuts that may lie before the point. This is the step that waits for memory.
    #[inline(always)]
    fn narrow(&self, Search { rough, cuts, .. }: &mut Search) {
        let all = &self.rough[cuts.start as usize..cuts.end as usize];
        cuts.end = cuts.start + all.partition_point(|cut| cut <= rough) as u32;
    }

    /// The same for many. Among cuts too many for the CPU's caches they go in step, so that their waits overlap.
    pub fn narrow_all(&self, searches: &mut [Search]) {
        if size_of_val(&*self.rough) < 64 << 10 {
            return searches.iter_mut().for_each(|search| self.narrow(search));
        }
        let mut open = Vec::from_iter(searches.iter().map(|search| search.cuts.len() as u32));
        searches.iter_mut().for_each(|search| search.cuts.end = search.cuts.start);
        for _ in 0..u32::BITS - open.iter().fold(0, |bits, open| bits | open).leading_zeros() {
            for (Search { rough, cuts, .. }, open) in searches.iter_mut().zip(&mut open) {
                let beyond = cuts.end + (*open - *open / 2);
                if let Some(cut) = self.rough.get((beyond as usize).wrapping_sub(1)) {
                    cuts.end = std::hint::select_unpredictable(cut <= rough, beyond, cuts.end);
                }
                *open /= 2;
            }
        }
    }

    #[inline(always)]
    pub fn end(&self, key: usize, search: &Search) -> usize {
        let mut passed = search.cuts.end as usize;
        if !search.cuts.is_empty()
            && self.rough[passed - 1] == search.rough
            && (self.heads[passed - 1] > search.head || !search.tail.is_empty())
        {
            passed = self.break_tie(search);
        }
        passed + if self.starts.is_empty() { key * (self.heads.len() + 1) } else { key }
    }

    /// Where the cuts end that do lie before the point.
    #[inline(never)]
    fn break_tie(&self, &Search { head, tail, ref cuts, .. }: &Search) -> usize {
        let (start, heads) = (cuts.start as usize, &self.heads[cuts.start as usize..cuts.end as usize]);
        let passed = start + heads.partition_point(|cut| *cut <= head);
        if tail.is_empty() {
            return passed;
        }
        let alike = start + heads.partition_point(|cut| *cut < head);
        let tails = self.tails.get(alike..passed).unwrap_or_default();
        alike + tails.partition_point(|(cut, after)| (&**cut, *after) <= (tail, false))
    }
}

/// A point, on its way through `begin`, `narrow_all` and `end`.
#[derive(Default)]
pub struct Search<'p> {
    head: u128,
    tail: &'p [u8],
    rough: u64,
    cuts: Range<u32>,
}
