//! `mode = "dimension"`: a slowly changing dimension.

mod amendments;
mod change;
mod dates;
mod diary;
mod layout;
mod sightings;
mod unknown;

use std::ops::Range;
use std::sync::Arc;

use self::amendments::Amendments;
use self::change::Changes;
use self::diary::Diary;
use self::layout::Layout;
pub(super) use self::layout::create;
use self::sightings::Sightings;
use self::unknown::UnknownMember;
use super::TableReport;
use super::keyed::Keyed;
use super::setup::Setup;
use super::target::Target;
use crate::Result;
use crate::data::{Arena, RowBuffer, Value};
use crate::sqlite::{Connection, quote};

pub(super) struct Dimension {
    pub keyed: Keyed,
    history: History,
    unknown: Option<UnknownMember>,
    today: String,
}

/// What is needed to change a key's versions, beside the table's rows.
struct History {
    target: Arc<Target>,
    layout: Layout,
    /// Queries for a key's versions, the latest first: those that start on or before a date, those
    /// that start after it, and those with no start.
    until: String,
    after: String,
    undated: String,
    /// Absent when every row has the run's date.
    sightings: Option<Sightings>,
    /// Absent then too, or if each of the output's columns is versioned or overwritten.
    amendments: Option<Amendments>,
    greatest_query: String,
    /// The greatest surrogate key, while that is known.
    greatest: Option<i64>,
}

impl History {
    fn diaries(&mut self) -> impl Iterator<Item = &mut Diary> {
        let of_amendments = self.amendments.iter_mut().map(|amendments| &mut amendments.diary);
        self.sightings.iter_mut().map(|sightings| &mut sightings.diary).chain(of_amendments)
    }
}

impl Dimension {
    pub fn new(setup: &Setup, target: &Arc<Target>, now: jiff::Timestamp) -> Result<Self> {
        let (layout, fields) = Layout::new(setup, target)?;
        let unknown = UnknownMember::new(setup, target, &layout, &fields)?;
        let noted = || [&fields[..setup.spec.key.len()], &fields[layout.from..=layout.from]].concat();
        let sightings = layout.effective.map(|_| Sightings::new(setup, target, noted()));
        let assigned = fields[layout.others.clone()].iter().filter(|field| field.output.is_some()).count();
        let amendable = layout.others.start..layout.others.start + assigned;
        let amendments = (sightings.is_some() && !amendable.is_empty())
            .then(|| Amendments::new(setup, target, noted(), amendable));

        let [from, to] = [layout.from, layout.to].map(|field| quote(&fields[field].name));
        // Other tools leave versions that end as they start. Of two that start together, the longer counts.
        let order = format!("ORDER BY {from} DESC, {to} DESC NULLS FIRST");
        let surrogate = layout.counted.map(|field| quote(&fields[field].name)).unwrap_or_default();
        let keyed = Keyed::new(setup, target, fields, Some((layout.from, &order)))?;
        let [until, after, undated] =
            ["<=", ">", "IS"].map(|compared| format!("{} AND {from} {compared} ? {order}", keyed.select));
        let history = History {
            target: target.clone(),
            layout,
            until,
            after,
            undated,
            sightings,
            amendments,
            greatest_query: format!(
                "SELECT max(0, coalesce(max(CAST({surrogate} AS INTEGER)), 0)) FROM {}",
                target.sql_name
            ),
            greatest: None,
        };
        Ok(Self { keyed, history, unknown, today: jiff::tz::Offset::UTC.to_datetime(now).date().to_string() })
    }

    pub fn start(&mut self, connection: &Connection) -> Result<()> {
        let History { target, sightings, amendments, .. } = &mut self.history;
        self.unknown.iter().try_for_each(|unknown| unknown.insert_if_missing(connection, target))?;
        sightings.iter_mut().try_for_each(|sightings| sightings.start(connection))?;
        amendments.iter_mut().try_for_each(|amendments| amendments.start(connection))
    }

    pub fn write(
        &mut self,
        connection: &Connection,
        rows: &RowBuffer,
        range: Range<usize>,
        arena: &Arena,
    ) -> Result<TableReport> {
        let effective = self.history.layout.effective;
        let mut changes = Changes::new(&mut self.history, self.keyed.session(connection, arena)?);
        let (mut report, mut previous, mut day) = (TableReport::default(), Value::Unassigned, "");
        for row in range {
            let value = effective.map_or(Value::Text(&self.today), |column| rows.get(row, column));
            if value != previous || value.is_null() {
                (previous, day) = (value, dates::day_of(value, arena)?);
            }
            report += changes.apply(rows, row, day.as_bytes())?;
        }
        changes.flush()?;
        Ok(report)
    }

    pub fn rolled_back(&mut self, connection: &Connection) {
        self.keyed.rolled_back(connection);
        self.history.diaries().for_each(|diary| diary.rolled_back(connection));
        self.history.greatest = None;
    }

    pub fn finish(&mut self, connection: &Connection) -> Result<()> {
        self.history.diaries().try_for_each(|diary| diary.finish(connection))?;
        self.keyed.finish(connection)
    }
}
