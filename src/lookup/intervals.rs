//! As-of and range lookups. The bounds of a key's rows cut the line of all values into intervals,
//! and within one interval every point has the same answer.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::key::load;
use crate::data::Value;

/// The bytes of text that fit in a head.
const HEAD: usize = 14;

/// A place between values: just before one, or just after it. Cuts sort as SQLite sorts values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cut {
    head: u128,
    tail: Box<[u8]>,
    after: bool,
}

/// A value as a number that sorts like it, and the text that did not fit. The lowest bit stays clear.
#[inline(always)]
fn split<'a>(value: &Value<'a>) -> (u128, &'a [u8]) {
    let of_bytes = |class: u128, bytes: &'a [u8]| {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD));
        (class << 120 | load(head).swap_bytes() >> 8 | (bytes.len().min(HEAD + 1) as u128) << 1, tail)
    };
    // An integer sorts by the nearest float, and then by its distance from that.
    let of_number = |float: f64, distance: i128| {
        let bits = float.to_bits();
        let ordered = if float.is_sign_negative() { !bits } else { bits | 1 << 63 };
        (1 << 120 | u128::from(ordered) << 32 | ((distance + (1 << 16)) as u128) << 1, &[][..])
    };
    match *value {
        Value::Text(text) => of_bytes(2, text.as_bytes()),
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
    pub fn new(value: Value, after: bool) -> Self {
        let (head, tail) = split(&value);
        Self { head, tail: tail.into(), after }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.tail.len()
    }
}

/// As `partition_point`, but without the branches that it gets for `u128`, and in half the steps.
#[inline(always)]
fn count_at_most(sorted: &[u128], limit: u128) -> usize {
    let (mut base, mut size) = (0, sorted.len());
    while size >= 4 {
        let quarter = size / 4;
        let passes = |part: usize| usize::from(sorted[base + part * quarter - 1] <= limit);
        base += quarter * (passes(1) + passes(2) + passes(3));
        size -= 3 * quarter;
    }
    base + sorted[base..base + size].iter().filter(|head| **head <= limit).count()
}

/// The points that a row matches. An end that is `None` is open.
#[derive(Debug, Default)]
pub struct Span {
    pub from: Option<Cut>,
    pub to: Option<Cut>,
}

/// The cuts of all keys, key after key. A key with n cuts has n + 1 intervals.
#[derive(Debug, Serialize, Deserialize)]
pub struct Intervals {
    /// Where each key's cuts start.
    starts: Vec<u32>,
    /// Each cut's head, with `after` in the lowest bit if it has no tail.
    heads: Vec<u128>,
    /// Each cut's tail and `after`, as far as the last that has a tail.
    tails: Vec<(Box<[u8]>, bool)>,
}

impl Intervals {
    pub fn new() -> Self {
        Self { starts: vec![0], heads: Vec::new(), tails: Vec::new() }
    }

    /// Adds the next key, given its rows. Returns its intervals, and those that each row covers.
    pub fn add<'s>(
        &mut self,
        spans: impl Iterator<Item = &'s Span> + Clone,
    ) -> (Range<u32>, Vec<Range<u32>>) {
        let mut cuts: Vec<&Cut> = spans.clone().flat_map(|span| [&span.from, &span.to]).flatten().collect();
        cuts.sort_unstable();
        cuts.dedup();
        let first = (self.heads.len() + self.starts.len() - 1) as u32;
        let all = first..first + cuts.len() as u32 + 1;
        for cut in &cuts {
            if !cut.tail.is_empty() {
                self.tails.resize(self.heads.len(), Default::default());
                self.tails.push((cut.tail.clone(), cut.after));
            }
            self.heads.push(cut.head | u128::from(cut.after && cut.tail.is_empty()));
        }
        self.starts.push(self.heads.len() as u32);
        let beyond = |cut: &Cut| first + cuts.partition_point(|other| *other <= cut) as u32;
        let covered = |span: &Span| {
            span.from.as_ref().map_or(all.start, beyond)..span.to.as_ref().map_or(all.end, beyond)
        };
        (all.clone(), spans.map(covered).collect())
    }

    /// The interval of a key that `point` is in.
    #[inline(always)]
    pub fn find(&self, key: usize, point: &Value) -> usize {
        let (start, end) = (self.starts[key] as usize, self.starts[key + 1] as usize);
        let (head, tail) = split(point);
        let heads = &self.heads[start..end];
        let mut passed = count_at_most(heads, head);
        if !tail.is_empty() && heads[..passed].last() == Some(&head) {
            let alike = heads[..passed].partition_point(|cut| *cut < head);
            let tails = &self.tails[start + alike..start + passed];
            passed = alike + tails.partition_point(|(cut, after)| (&**cut, *after) <= (tail, false));
        }
        start + key + passed
    }
}
