//! What one row does to the versions of its key.

use rusqlite::types::ValueRef;

use super::History;
use crate::data::RowBuffer;
use crate::write::table::TableReport;
use crate::write::table::field::{Cell, assign, differs};
use crate::write::table::keyed::{Session, keep};
use crate::{Error, Result};

/// The work on some rows. The vectors are reused from one row to the next.
pub(super) struct Changes<'s, 'a> {
    history: &'s mut History,
    session: Session<'s, 'a>,
    width: usize,
    sighted: Vec<Cell<'a>>,
    /// The row that is being written.
    cells: Vec<Cell<'a>>,
    /// The last version that starts on or before the row's date; empty if there is none.
    held: Vec<ValueRef<'a>>,
    /// Further versions, one after another.
    versions: Vec<ValueRef<'a>>,
}

/// The place of a new version among the others.
struct Span<'a> {
    from: &'a [u8],
    to: ValueRef<'a>,
    number: i64,
    current: bool,
}

impl<'s, 'a> Changes<'s, 'a> {
    pub fn new(history: &'s mut History, session: Session<'s, 'a>, width: usize) -> Self {
        let (sighted, cells, held, versions) = Default::default();
        Self { history, session, width, sighted, cells, held, versions }
    }

    pub fn apply(&mut self, rows: &'a RowBuffer, row: usize, day: &'a [u8]) -> Result<TableReport> {
        let layout = &self.history.layout;
        let (from, to) = (layout.from, layout.to);
        if day >= end(layout.open_end()) {
            return Err(Error::row("its effective date is not before `open_end`"));
        }
        self.session.read(rows, row, &mut self.cells)?;
        self.session.find(false, &mut self.held)?;
        let late = self.held.get(from).is_some_and(|from| start(*from) > day);
        if late {
            self.session.query(Some((&self.history.until, self.padded(day))), false, &mut self.held)?;
            if self.held.is_empty() {
                self.session.query(Some((&self.history.undated, ValueRef::Null)), false, &mut self.held)?;
            }
        }
        let in_force = self.held.get(to).is_some_and(|to| day < end(*to));
        let confirms = in_force && !differs(&self.held, &self.cells, layout.versioned.clone());
        let amends =
            in_force && !late && differs(&self.held, &self.cells, layout.overwrite.start..layout.others.end);

        let mut seen_again = None;
        if let Some(sightings) = self.history.sightings.as_mut().filter(|_| in_force) {
            if amends || !confirms {
                seen_again = sightings.after(&self.session, day, &mut self.sighted)?;
                seen_again.take_if(|seen| *seen >= end(self.held[to]));
            }
            if confirms && day > start(self.held[from]) {
                sightings.note(&self.session, day, &mut self.sighted);
            }
        }
        // Only the newest word on a key changes what is not versioned, or a rerun would undo it.
        let newest = !late && seen_again.is_none();
        if confirms && !(amends && newest) {
            return Ok(TableReport::UNCHANGED);
        }
        if newest {
            self.overwrite()?;
        }
        if confirms {
            if assign(&mut self.held, &self.cells, self.history.layout.others.clone()) {
                self.session.update(&self.held)?;
            }
            return Ok(TableReport::UPDATED);
        }
        self.splice(day, in_force, late, seen_again)
    }

    /// Gives every version of the key the row's `overwrite` columns.
    fn overwrite(&mut self) -> Result<()> {
        let columns = self.history.layout.overwrite.clone();
        if !self.held.is_empty() && assign(&mut self.held, &self.cells, columns.clone()) {
            self.session.find(true, &mut self.versions)?;
            for version in self.versions.chunks_mut(self.width) {
                if assign(version, &self.cells, columns.clone()) {
                    self.session.update(version)?;
                }
            }
        }
        Ok(())
    }

    /// Puts the row in force from `day` until the next that is known of its key: a later version, or
    /// the date on which the version that it cuts short was `seen_again`.
    fn splice(
        &mut self,
        day: &'a [u8],
        in_force: bool,
        late: bool,
        seen_again: Option<&'a [u8]>,
    ) -> Result<TableReport> {
        let (layout, arena) = (&self.history.layout, self.session.arena);
        let corrects = in_force && start(self.held[layout.from]) == day;
        let added = i64::from(!corrects) + i64::from(seen_again.is_some());
        self.versions.clear();
        if late && added > 0 {
            self.session.query(Some((&self.history.after, self.padded(day))), true, &mut self.versions)?;
            // From the latest down, so that no two versions share a number on the way.
            for later in self.versions.chunks_mut(self.width) {
                if let Some(version) = layout.version {
                    later[version] = ValueRef::Integer(number(later[version]).saturating_add(added));
                    self.session.update(later)?;
                }
            }
        }
        let next = self.versions.rchunks(self.width).next();
        let old: &[ValueRef] =
            arena.alloc_slice_copy(next.filter(|_| self.held.is_empty()).unwrap_or(&self.held));
        let to = match next {
            _ if in_force => old[layout.to],
            Some(next) => next[layout.from],
            None => keep(layout.open_end(), arena),
        };
        let before =
            layout.version.and_then(|version| self.held.get(version)).map_or(0, |held| number(*held));
        let newest = !late && seen_again.is_none();

        if !self.held.is_empty() {
            if corrects {
                assign(&mut self.held, &self.cells, layout.versioned.clone());
                if newest {
                    assign(&mut self.held, &self.cells, layout.others.clone());
                }
            }
            if let Some(end) = if corrects { seen_again } else { in_force.then_some(day) } {
                self.held[layout.to] = ValueRef::Text(end);
            }
            if let Some((flag, [_, no])) = layout.current.as_ref().filter(|_| added > 0) {
                self.held[*flag] = keep(no.into(), arena);
            }
            self.session.update(&self.held)?;
        }
        if !corrects {
            // The new version takes over what the row does not assign, and what only the newest row may change.
            for field in (0..layout.others.end).filter(|_| !old.is_empty()) {
                if self.cells[field].is_none()
                    || field < layout.versioned.start
                    || layout.overwrite.contains(&field)
                {
                    self.cells[field] = Some(old[field]);
                }
            }
            let to = seen_again.map_or(to, ValueRef::Text);
            self.open(Span { from: day, to, number: before.saturating_add(1), current: newest })?;
        }
        if let Some(from) = seen_again {
            self.cells.iter_mut().zip(old).for_each(|(cell, value)| *cell = Some(*value));
            self.open(Span { from, to, number: before.saturating_add(added), current: !late })?;
        }
        Ok(if corrects { TableReport::UPDATED } else { TableReport::INSERTED })
    }

    /// Inserts `cells` as a version.
    fn open(&mut self, span: Span<'a>) -> Result<()> {
        let History { layout, target, greatest: (query, greatest), .. } = &mut *self.history;
        self.cells[layout.from] = Some(ValueRef::Text(span.from));
        self.cells[layout.to] = Some(span.to);
        if let Some(version) = layout.version {
            self.cells[version] = Some(ValueRef::Integer(span.number));
        }
        if let Some((flag, [yes, no])) = &layout.current {
            self.cells[*flag] = Some(keep(if span.current { yes } else { no }.into(), self.session.arena));
        }
        if let Some(surrogate) = layout.counted {
            if !self.session.is_alone() {
                self.session.flush()?;
                *greatest = None;
            }
            let ask = || self.session.connection.query_row(query, [], |row| row.get(0));
            let last = greatest.map_or_else(ask, Ok).map_err(|cause| target.database.failure(cause))?;
            *greatest = Some(last.checked_add(1).ok_or_else(|| Error::failure("no surrogate key is left"))?);
            self.cells[surrogate] = greatest.map(ValueRef::Integer);
        }
        self.session.insert(&self.cells);
        Ok(())
    }

    /// The date as a bound for `valid_from`, which may spell midnight out.
    fn padded(&self, day: &[u8]) -> ValueRef<'a> {
        let time = if day.len() == DATE_LENGTH { MIDNIGHT } else { &[] };
        ValueRef::Text(self.session.arena.alloc_slice_copy(&[day, time].concat()))
    }

    pub fn flush(mut self) -> Result<()> {
        self.session.flush()?;
        let sightings = self.history.sightings.as_ref();
        sightings.map_or(Ok(()), |sightings| sightings.flush(self.session.connection, &mut self.sighted))
    }
}

const DATE_LENGTH: usize = "2024-03-01".len();
const MIDNIGHT: &[u8] = b" 00:00:00.000000000";

/// The start of a version, spelt as a row's date is. One with no start has always been in force.
fn start(from: ValueRef<'_>) -> &[u8] {
    let text = if let ValueRef::Text(text) = from { text } else { &[] };
    match text.split_at_checked(DATE_LENGTH) {
        Some((date, time)) if MIDNIGHT.starts_with(time) => date,
        _ => text,
    }
}

/// The end of a version, likewise. One with no end is open.
fn end(to: ValueRef<'_>) -> &[u8] {
    Some(start(to)).filter(|text| !text.is_empty()).unwrap_or(&[u8::MAX])
}

/// A version's number. A member that a lookup created may have none.
fn number(version: ValueRef) -> i64 {
    version.as_i64().ok().or_else(|| version.as_str().ok()?.parse().ok()).unwrap_or(1)
}
