//! The dates on which this run's rows confirmed a version without opening it.
//!
//! Take Leeds in January, Leeds in March, then York in February. The table does not show March, so
//! York would stay current, and the same input loaded again would add a version.

use std::sync::Arc;

use rusqlite::types::ValueRef;

use super::diary::{Diary, Pending};
use crate::Result;
use crate::sqlite::Connection;
use crate::write::table::field::Field;
use crate::write::table::keyed::Session;
use crate::write::table::setup::Setup;
use crate::write::table::target::Target;

pub(super) struct Sightings {
    pub diary: Diary,
    next: String,
    /// No sighting is later than this, so input in date order never reads the diary.
    latest: Vec<u8>,
}

impl Sightings {
    /// `fields` are the key and the start of a version.
    pub fn new(setup: &Setup, target: &Arc<Target>, fields: Vec<Field>) -> Self {
        let diary = Diary::new(setup, target, "dates", fields);
        let Diary { day, of_key, .. } = &diary;
        let next = format!("SELECT {day} {of_key} AND {day} > ? ORDER BY {day} LIMIT 1");
        Self { diary, next, latest: Vec::new() }
    }

    pub fn start(&mut self, connection: &Connection) -> Result<()> {
        self.latest = self.diary.start(connection)?.unwrap_or_default().into();
        Ok(())
    }

    /// Notes a sighting of the session's key.
    pub fn note<'a>(&mut self, session: &Session<'_, 'a>, pending: &mut Pending<'a>, day: &'a [u8]) {
        pending.extend(session.key.iter().copied().chain([ValueRef::Text(day)]).map(Some));
        if *self.latest < *day {
            day.clone_into(&mut self.latest);
        }
    }

    /// The first sighting of the session's key after `day`.
    pub fn after<'a>(
        &mut self,
        session: &Session<'_, 'a>,
        pending: &mut Pending,
        day: &[u8],
    ) -> Result<Option<&'a [u8]>> {
        if *self.latest <= *day {
            return Ok(None);
        }
        Ok(self.diary.read(session, pending, &self.next, &[day])?.pop())
    }
}
