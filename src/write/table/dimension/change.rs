//! What one row does to the versions of its key.

use rusqlite::types::ValueRef;

use super::History;
use super::dates::{Period, end, padded, start};
use super::diary::Pending;
use crate::data::RowBuffer;
use crate::write::table::TableReport;
use crate::write::table::field::{Cell, assign, differs};
use crate::write::table::keyed::{Session, Take, keep};
use crate::{Error, Result};

/// The work on some rows. The vectors are reused from one row to the next.
pub(super) struct Changes<'s, 'a> {
    history: &'s mut History,
    session: Session<'s, 'a>,
    sighted: Pending<'a>,
    amended: Pending<'a>,
    /// The row that is being written.
    cells: Vec<Cell<'a>>,
    /// The last version that starts on or before the row's date; empty if there is none.
    held: Vec<ValueRef<'a>>,
    /// Further versions, one after another.
    versions: Vec<ValueRef<'a>>,
}

/// The place of a new version among the others.
struct Place<'a> {
    from: &'a [u8],
    to: ValueRef<'a>,
    number: i64,
    current: bool,
}

impl<'s, 'a> Changes<'s, 'a> {
    pub fn new(history: &'s mut History, session: Session<'s, 'a>) -> Self {
        let (sighted, amended, cells, held, versions) = Default::default();
        Self { history, session, sighted, amended, cells, held, versions }
    }

    pub fn apply(&mut self, rows: &'a RowBuffer, row: usize, day: &'a [u8]) -> Result<TableReport> {
        let layout = &self.history.layout;
        let (from, to, versioned) = (layout.from, layout.to, layout.versioned.clone());
        if day >= end(layout.open_end()) {
            return Err(Error::row("its effective date is not before `open_end`"));
        }
        self.session.read(rows, row, &mut self.cells)?;
        self.session.find(Take::First, &mut self.held)?;
        let mut overwrites = self.overwrites_held();
        let late = self.held.get(from).is_some_and(|from| start(*from) > day);
        if late {
            self.hold_earlier(day)?;
            overwrites |= self.overwrites_held();
        }
        if overwrites {
            self.overwrite()?;
        }
        if self.held.get(to).is_none_or(|to| day >= end(*to)) {
            return self.fill_gap(day, late);
        }
        if differs(&self.held, &self.cells, versioned) {
            return self.splice(day, late);
        }
        if let Some(sightings) = self.history.sightings.as_mut().filter(|_| day > start(self.held[from])) {
            sightings.note(&self.session, &mut self.sighted, day);
        }
        let amends = self.amend(day);
        if amends {
            self.session.update(&self.held)?;
        }
        Ok(if amends || overwrites { TableReport::UPDATED } else { TableReport::UNCHANGED })
    }

    /// Goes back from the key's latest version to the last that starts on or before `day`.
    fn hold_earlier(&mut self, day: &[u8]) -> Result<()> {
        let History { until, undated, .. } = &*self.history;
        self.session.query(Some((until, padded(day, self.session.arena))), Take::First, &mut self.held)?;
        if self.held.is_empty() {
            self.session.query(Some((undated, ValueRef::Null)), Take::First, &mut self.held)?;
        }
        Ok(())
    }

    #[inline]
    fn overwrites_held(&self) -> bool {
        !self.held.is_empty() && differs(&self.held, &self.cells, self.history.layout.overwrite.clone())
    }

    /// Gives every version of the key the row's `overwrite` columns.
    fn overwrite(&mut self) -> Result<()> {
        let columns = &self.history.layout.overwrite;
        if !self.held.is_empty() {
            assign(&mut self.held, &self.cells, columns.clone());
        }
        self.session.find(Take::All, &mut self.versions)?;
        for version in self.versions.chunks_mut(self.session.width()) {
            if assign(version, &self.cells, columns.clone()) {
                self.session.update(version)?;
            }
        }
        Ok(())
    }

    /// Gives the held version the row's other columns, and says whether that changed it.
    #[inline]
    fn amend(&mut self, day: &'a [u8]) -> bool {
        let History { layout, amendments, .. } = &mut *self.history;
        let amends = differs(&self.held, &self.cells, layout.others.clone());
        if let Some(amendments) = amendments {
            if amends {
                amendments.note_version(
                    &self.session,
                    &mut self.amended,
                    layout.period(&self.held),
                    &self.held,
                );
            }
            amendments.note_row(&self.session, &mut self.amended, day, &self.cells);
        }
        amends && assign(&mut self.held, &self.cells, layout.others.clone())
    }

    /// Adds a version where none is in force: until the next one, if there is one.
    fn fill_gap(&mut self, day: &'a [u8], late: bool) -> Result<TableReport> {
        self.versions.clear();
        if late {
            self.renumber_after(day, 1)?;
        }
        let (layout, arena) = (&self.history.layout, self.session.arena);
        let next = self.versions.rchunks(self.session.width()).next();
        let to = next.map_or_else(|| keep(layout.open_end(), arena), |next| next[layout.from]);
        let place = Place { from: day, to, number: self.held_number().saturating_add(1), current: !late };
        if self.held.is_empty() {
            self.held.extend_from_slice(next.unwrap_or_default());
        } else if layout.current.is_some() {
            self.retire()?;
        }
        self.succeed_held(place)
    }

    /// Puts the row in force from `day`, in place of the held version. If this run has seen that version
    /// again on a later date, its values come back then.
    fn splice(&mut self, day: &'a [u8], late: bool) -> Result<TableReport> {
        let History { layout, sightings, .. } = &mut *self.history;
        let (period, to, versioned) =
            (layout.period(&self.held), self.held[layout.to], layout.versioned.clone());
        let seen_again = match sightings {
            Some(sightings) => sightings.after(&self.session, &mut self.sighted, day)?,
            None => None,
        };
        let seen_again = seen_again.filter(|seen| *seen < period.end);
        let corrects = period.start == day;
        let (number, added) = (self.held_number(), i64::from(!corrects) + i64::from(seen_again.is_some()));
        if late && added > 0 {
            self.renumber_after(day, added)?;
        }
        let mut rest = Vec::new();
        if let Some(cut) = if corrects { seen_again } else { Some(day) } {
            rest = self.split(cut, seen_again)?;
        }
        if corrects {
            assign(&mut self.held, &self.cells, versioned);
            self.amend(day);
        }
        if added > 0 { self.retire() } else { self.session.update(&self.held) }?;
        if !corrects {
            let (to, current) = seen_again.map_or((to, !late), |seen| (ValueRef::Text(seen), false));
            self.succeed_held(Place { from: day, to, number: number.saturating_add(1), current })?;
        }
        if let Some(from) = seen_again {
            self.cells.iter_mut().zip(rest).for_each(|(cell, value)| *cell = Some(value));
            self.insert(Place { from, to, number: number.saturating_add(added), current: !late })?;
        }
        Ok(if corrects { TableReport::UPDATED } else { TableReport::INSERTED })
    }

    /// Ends the held version at `cut`. Gives the values of its part from `seen_again` on, if it has one.
    fn split(&mut self, cut: &'a [u8], seen_again: Option<&'a [u8]>) -> Result<Vec<ValueRef<'a>>> {
        let History { layout, amendments, .. } = &mut *self.history;
        let (session, pending, whole) = (&self.session, &mut self.amended, layout.period(&self.held));
        let mut rest = if seen_again.is_some() { self.held.clone() } else { Vec::new() };
        self.held[layout.to] = ValueRef::Text(cut);
        if let Some(amendments) = amendments {
            if let Some(start) = seen_again {
                amendments.restore(session, pending, Period { start, ..whole }, &mut rest)?;
            }
            if seen_again.is_some() || amendments.may_reach(session, cut) {
                amendments.restore(session, pending, Period { end: cut, ..whole }, &mut self.held)?;
                let between = Period { start: cut, end: seen_again.unwrap_or(whole.end) };
                amendments.complete(session, pending, between, &mut self.cells)?;
            }
        }
        Ok(rest)
    }

    /// Writes the held version as one that is not current.
    fn retire(&mut self) -> Result<()> {
        if let Some(current) = &self.history.layout.current {
            self.held[current.field] = keep(current.flag(false), self.session.arena);
        }
        self.session.update(&self.held)
    }

    fn held_number(&self) -> i64 {
        self.history.layout.version.and_then(|version| self.held.get(version)).map_or(0, |held| number(*held))
    }

    /// Makes room for `added` versions before those that start after `day`, and leaves these in `versions`.
    fn renumber_after(&mut self, day: &[u8], added: i64) -> Result<()> {
        let History { layout, after, .. } = &*self.history;
        self.session.query(Some((after, padded(day, self.session.arena))), Take::All, &mut self.versions)?;
        let Some(version) = layout.version else { return Ok(()) };
        // From the latest down, so that no two versions share a number on the way.
        for later in self.versions.chunks_mut(self.session.width()) {
            later[version] = ValueRef::Integer(number(later[version]).saturating_add(added));
            self.session.update(later)?;
        }
        Ok(())
    }

    /// Inserts the row, with the held version's spelling of the key and whatever the row does not assign.
    fn succeed_held(&mut self, place: Place<'a>) -> Result<TableReport> {
        let History { layout, amendments, .. } = &mut *self.history;
        for (field, held) in self.held.iter().enumerate().take(layout.others.end) {
            if self.cells[field].is_none() || field < self.session.key.len() {
                self.cells[field] = Some(*held);
            }
        }
        if let Some(amendments) = amendments {
            amendments.note_row(&self.session, &mut self.amended, place.from, &self.cells);
        }
        self.insert(place).map(|()| TableReport::INSERTED)
    }

    /// Inserts `cells` as a version.
    fn insert(&mut self, place: Place<'a>) -> Result<()> {
        let History { layout, target, greatest_query, greatest, .. } = &mut *self.history;
        self.cells[layout.from] = Some(ValueRef::Text(place.from));
        self.cells[layout.to] = Some(place.to);
        if let Some(version) = layout.version {
            self.cells[version] = Some(ValueRef::Integer(place.number));
        }
        if let Some(current) = &layout.current {
            self.cells[current.field] = Some(keep(current.flag(place.current), self.session.arena));
        }
        if let Some(surrogate) = layout.counted {
            if !self.session.is_alone() {
                self.session.flush()?;
                *greatest = None;
            }
            let ask = || self.session.connection.query_row(greatest_query, [], |row| row.get(0));
            let last = greatest.map_or_else(ask, Ok).map_err(|cause| target.database.failure(cause))?;
            *greatest = Some(last.checked_add(1).ok_or_else(|| Error::failure("no surrogate key is left"))?);
            self.cells[surrogate] = greatest.map(ValueRef::Integer);
        }
        self.session.insert(&self.cells);
        Ok(())
    }

    pub fn flush(mut self) -> Result<()> {
        self.session.flush()?;
        let (History { sightings, amendments, .. }, connection) = (&*self.history, self.session.connection);
        sightings.iter().try_for_each(|sightings| sightings.diary.flush(connection, &mut self.sighted))?;
        amendments.iter().try_for_each(|amendments| amendments.diary.flush(connection, &mut self.amended))
    }
}

/// A version's number. A member that a lookup created may have none.
fn number(version: ValueRef) -> i64 {
    version.as_i64().ok().or_else(|| version.as_str().ok()?.parse().ok()).unwrap_or(1)
}
