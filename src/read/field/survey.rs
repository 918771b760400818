//! Settles each column's spelling from the first records, however they are cut into chunks.

use std::collections::BTreeMap;

use super::{Field, Spelling, number};
use crate::data::{Kind, Kinds, Value};
use crate::read::chunk::Records;

/// The survey takes stock after each this many records, and ends if no column is in doubt.
const ROUND: usize = 200;
/// It ends in any case after this many bytes, which are held in memory meanwhile.
const MOST_BYTES: usize = 8 << 20;
/// A spelling is ruled out by this many times the evidence that speaks for it.
const MAJORITY: usize = 10;

pub(in crate::read) struct Survey<'f> {
    fields: &'f [Field],
    tallies: Vec<Tally>,
    records: usize,
    bytes: usize,
    wants_more: bool,
}

/// The evidence on one column.
pub(in crate::read) struct Tally {
    column: usize,
    kind: Kind,
    candidates: Vec<Spelling>,
    /// For each set of candidates, as bits, how many values just those can read.
    counts: BTreeMap<u32, usize>,
    /// Whether more rows are worth reading while rivals remain.
    in_doubt: bool,
    has_commas: bool,
}

impl<'f> Survey<'f> {
    pub fn new(fields: &'f [Field]) -> Self {
        let open = fields.iter().enumerate().filter(|(_, field)| !field.is_settled() && !field.is_surveyed);
        let tallies: Vec<Tally> = open.filter_map(|(column, field)| Tally::new(column, field)).collect();
        Self { fields, wants_more: !tallies.is_empty(), tallies, records: 0, bytes: 0 }
    }

    pub fn wants_more(&self) -> bool {
        self.wants_more
    }

    pub fn add(&mut self, records: &Records) {
        let mut cells = Vec::new();
        for index in 0..records.len() {
            if !self.wants_more {
                return;
            }
            if records.cells(index, &mut cells).is_ok() {
                for tally in self.tallies.iter_mut().filter(|tally| self.records < ROUND || tally.in_doubt) {
                    tally.add(&self.fields[tally.column], cells[tally.column]);
                }
            }
            self.records += 1;
            self.bytes += records.raw(index).len() + 1;
            if self.records.is_multiple_of(ROUND) {
                self.tallies.iter_mut().for_each(|tally| tally.in_doubt &= tally.standing().len() > 1);
                self.wants_more = self.tallies.iter().any(|tally| tally.in_doubt);
            }
            self.wants_more &= self.bytes < MOST_BYTES;
        }
    }

    pub fn finish(self) -> Vec<Tally> {
        self.tallies
    }
}

/// Gives each surveyed field its spelling, and the rivals that remain.
pub(in crate::read) fn settle(fields: &mut [Field], tallies: Vec<Tally>) {
    for tally in tallies {
        let field = &mut fields[tally.column];
        field.rivals = tally.standing();
        field.spelling = field.rivals.remove(0);
        (field.is_surveyed, field.has_commas) = (true, tally.has_commas);
    }
    // A file with a decimal comma anywhere may use points for thousands.
    if fields.iter().any(|field| field.spelling == Spelling::COMMA) {
        fields.iter_mut().for_each(|field| field.point_presumed = false);
    }
}

impl Tally {
    fn new(column: usize, field: &Field) -> Option<Self> {
        let kind = field.kind?;
        let in_doubt =
            !field.has_types && kind != Kind::Int && !(Kinds::NUMBER.has(kind) && field.point_presumed);
        Some(Self {
            column,
            kind,
            candidates: Spelling::candidates(kind),
            counts: BTreeMap::new(),
            in_doubt,
            has_commas: false,
        })
    }

    fn add(&mut self, field: &Field, cell: Value) {
        let digits;
        let text = match cell {
            Value::Text(text) => text.trim(),
            Value::Int(number) if !Kinds::NUMBER.has(self.kind) => {
                digits = number.to_string();
                &digits
            }
            _ => return,
        };
        let is_number = Kinds::NUMBER.has(self.kind);
        if field.is_null(text) || (is_number && number::short_int(text).is_some()) {
            return;
        }
        // A bad value, such as `12,34` among whole numbers, must not decide that `1,000` is 1.
        if self.kind == Kind::Int && self.candidates.iter().all(|mark| mark.parse(Kind::Int, text).is_none())
        {
            return;
        }
        // That `1,234` is no whole number with a decimal comma does not prove that it means thousands.
        let kind = if is_number { Kind::Float } else { self.kind };
        let can_read = |spelling: &Spelling| u32::from(spelling.parse(kind, text).is_some());
        let readers = self.candidates.iter().rev().fold(0, |bits, spelling| bits << 1 | can_read(spelling));
        *self.counts.entry(readers).or_default() += 1;
        self.has_commas |= text.contains(',');
        self.in_doubt |= !is_number || field.dissenter(self.kind, text, None).is_some();
    }

    /// How many values have every bit of `with` and none of `without`.
    fn count(&self, with: u32, without: u32) -> usize {
        self.counts
            .iter()
            .filter(|&(readers, _)| readers & (with | without) == with)
            .map(|(_, count)| count)
            .sum()
    }

    /// The candidate that reads the most values, then those that are not ruled out.
    fn standing(&self) -> Vec<Spelling> {
        let all = 0..self.candidates.len();
        let best = all.clone().rev().max_by_key(|index| self.count(1 << index, 0)).unwrap_or(0);
        let remains = |&other: &usize| {
            other != best && self.count(1 << other, 1 << best) * MAJORITY >= self.count(1 << best, 1 << other)
        };
        std::iter::once(best).chain(all.filter(remains)).map(|index| self.candidates[index].clone()).collect()
    }
}
