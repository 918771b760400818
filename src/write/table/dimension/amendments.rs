//! What this run's rows wrote to the columns that are neither versioned nor overwritten.
//!
//! Take one phone number in January, another in March, then a move in February, which splits the version.
//! Its first part must get January's number back, or the same input loaded again would change it.
//!
//! A key is noted from its first such change on. An undo note has the values that a version held before
//! a change, and the version's dates. A redo note has the values and the date of a row.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rusqlite::types::ValueRef;

use super::dates::{DATE_LENGTH, Period};
use super::diary::{Diary, Pending};
use crate::Result;
use crate::sqlite::Connection;
use crate::write::table::field::{Cell, Field};
use crate::write::table::keyed::Session;
use crate::write::table::record::{decode, encode};
use crate::write::table::setup::Setup;
use crate::write::table::target::Target;

const SLOTS: usize = 1 << 18;

pub(super) struct Amendments {
    pub diary: Diary,
    undo: String,
    redo: String,
    keys: Vec<Field>,
    /// The fields that are noted.
    amendable: Range<usize>,
    /// By the hash of a key: the latest date that was noted, or 0. Keys that share a slot only cost
    /// needless notes and queries. It is empty until the first change.
    latest: Vec<u32>,
    record: Vec<u8>,
}

impl Amendments {
    /// `fields` are the key and the start of a version.
    pub fn new(setup: &Setup, target: &Arc<Target>, mut fields: Vec<Field>, amendable: Range<usize>) -> Self {
        let start = fields[fields.len() - 1].clone();
        let keys = fields[..fields.len() - 1].to_vec();
        fields.extend(
            ["rowpump_end", "rowpump_values"].map(|name| Field { name: name.into(), ..start.clone() }),
        );
        let diary = Diary::new(setup, target, "amendments", fields);
        let Diary { day, of_key, .. } = &diary;
        let select = format!("SELECT rowpump_values {of_key}");
        let undo = format!("{select} AND {day} <= ? AND rowpump_end > ? ORDER BY _rowid_ LIMIT 1");
        let redo = format!("{select} AND {day} >= ? AND {day} < ? AND rowpump_end IS NULL ORDER BY _rowid_");
        Self { diary, undo, redo, keys, amendable, latest: Vec::new(), record: Vec::new() }
    }

    pub fn start(&mut self, connection: &Connection) -> Result<()> {
        if self.diary.start(connection)?.is_some() {
            self.latest = vec![u32::MAX; SLOTS];
        }
        Ok(())
    }

    fn slot(&self, session: &Session) -> usize {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        self.keys.iter().zip(&session.key).for_each(|(field, value)| field.hash(*value, &mut hasher));
        hasher.finish() as usize % SLOTS
    }

    /// The slot of the session's key, if the key may have notes.
    #[inline]
    fn slot_in_use(&self, session: &Session) -> Option<usize> {
        (!self.latest.is_empty()).then(|| self.slot(session)).filter(|slot| self.latest[*slot] > 0)
    }

    /// Notes what a version holds before a row changes it.
    pub fn note_version<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending<'a>,
        period: Period<'a>,
        version: &[ValueRef],
    ) {
        let slot = self.slot(session);
        self.latest.resize(SLOTS, 0);
        self.latest[slot] = self.latest[slot].max(1);
        self.note(session, pending, [period.start, period.end].map(ValueRef::Text), |field| {
            Some(version[field])
        });
    }

    /// Notes what a row assigns, if its key has had a change.
    #[inline]
    pub fn note_row<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending<'a>,
        day: &'a [u8],
        cells: &[Cell],
    ) {
        if let Some(slot) = self.slot_in_use(session) {
            self.latest[slot] = self.latest[slot].max(date_number(day));
            self.note(session, pending, [ValueRef::Text(day), ValueRef::Null], |field| cells[field]);
        }
    }

    fn note<'a, 'v>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending<'a>,
        dates: [ValueRef<'a>; 2],
        cell: impl Fn(usize) -> Cell<'v>,
    ) {
        self.record.clear();
        for (field, value) in self.amendable.clone().filter_map(|field| Some((field, cell(field)?))) {
            encode(ValueRef::Integer(field as i64), &mut self.record);
            encode(value, &mut self.record);
        }
        let values = ValueRef::Blob(session.arena.alloc_slice_copy(&self.record));
        pending.extend(session.key.iter().copied().chain(dates).chain([values]).map(Some));
    }

    /// Whether a version of the session's key may hold values from a row dated `day` or later.
    pub fn may_reach(&self, session: &Session, day: &[u8]) -> bool {
        self.slot_in_use(session).is_some_and(|slot| self.latest[slot] >= date_number(day))
    }

    /// Leaves a part of a version with the changes of just the rows that are dated in its `period`.
    pub fn restore<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending,
        Period { start, end }: Period,
        part: &mut [ValueRef<'a>],
    ) -> Result<()> {
        if self.slot_in_use(session).is_none() {
            return Ok(());
        }
        let mut records = self.diary.read(session, pending, &self.undo, &[start, start])?;
        if !records.is_empty() {
            records.extend(self.diary.read(session, pending, &self.redo, &[start, end])?);
        }
        records.into_iter().flat_map(assignments).for_each(|(field, value)| part[field] = value);
        Ok(())
    }

    /// Fills the cells that a row leaves unassigned from the earlier rows that are dated in `period`.
    pub fn complete<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending,
        Period { start, end }: Period,
        cells: &mut [Cell<'a>],
    ) -> Result<()> {
        if self.slot_in_use(session).is_some() && cells[self.amendable.clone()].contains(&None) {
            let records = self.diary.read(session, pending, &self.redo, &[start, end])?;
            for (field, value) in records.into_iter().rev().flat_map(assignments) {
                cells[field].get_or_insert(value);
            }
        }
        Ok(())
    }
}

/// The fields in a note, each with its value.
fn assignments(record: &[u8]) -> impl Iterator<Item = (usize, ValueRef<'_>)> {
    let mut values = decode(record);
    std::iter::from_fn(move || Some((values.next()?.as_i64().ok()? as usize, values.next()?)))
}

/// 20240301 for any time on 2024-03-01.
fn date_number(day: &[u8]) -> u32 {
    let digits = day.iter().take(DATE_LENGTH).filter(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
}
