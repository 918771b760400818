//! `mode = "dimension"`: a slowly changing dimension.
//!
//! Dates are ISO text and are compared as text, as a query on the table would compare them.

mod change;
mod layout;
mod sightings;

use std::ops::Range;
use std::sync::Arc;

use jiff::civil::DateTime;

use self::change::Changes;
use self::layout::Layout;
pub(super) use self::layout::create;
use self::sightings::Sightings;
use super::TableReport;
use super::keyed::Keyed;
use super::target::{Setup, Target};
use crate::data::{Arena, RowBuffer, Value};
use crate::sqlite::{Connection, quote, stored};
use crate::{Error, Result};

pub(super) struct Dimension {
    pub keyed: Keyed,
    history: History,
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
    /// The query for the greatest surrogate key, and its answer while that is known.
    greatest: (String, Option<i64>),
}

impl Dimension {
    pub fn new(setup: &Setup, target: &Arc<Target>, now: jiff::Timestamp, resuming: bool) -> Result<Self> {
        let (layout, fields) = Layout::new(setup, target)?;
        let [from, to] = [layout.from, layout.to].map(|field| quote(&fields[field].name));
        // Other tools leave versions that end as they start. Of two that start together, the longer counts.
        let order = format!("ORDER BY {from} DESC, {to} DESC NULLS FIRST");
        let sighted = [&fields[..setup.spec.key.len()], &fields[layout.from..=layout.from]].concat();
        let sightings = layout.effective.map(|_| Sightings::new(setup, target, sighted, resuming));
        let surrogate = layout.counted.map(|field| quote(&fields[field].name)).unwrap_or_default();
        let keyed = Keyed::new(setup, target, fields, Some((layout.from, &order)))?;
        let [until, after, undated] =
            ["<=", ">", "IS"].map(|compared| format!("{} AND {from} {compared} ? {order}", keyed.select));
        let greatest = (
            format!("SELECT max(0, coalesce(max(CAST({surrogate} AS INTEGER)), 0)) FROM {}", target.sql_name),
            None,
        );
        let history = History { target: target.clone(), layout, until, after, undated, sightings, greatest };
        Ok(Self { keyed, history, today: jiff::tz::Offset::UTC.to_datetime(now).date().to_string() })
    }

    pub fn start(&mut self, connection: &Connection) -> Result<()> {
        let History { target, layout, sightings, .. } = &mut self.history;
        layout.unknown.iter().try_for_each(|unknown| unknown.insert_if_missing(connection, target))?;
        sightings.iter_mut().try_for_each(|sightings| sightings.start(connection))
    }

    pub fn write(
        &mut self,
        connection: &Connection,
        rows: &RowBuffer,
        range: Range<usize>,
        arena: &Arena,
    ) -> Result<TableReport> {
        let (effective, width) = (self.history.layout.effective, self.keyed.width);
        let session = self.keyed.session(connection, arena)?;
        let mut changes = Changes::new(&mut self.history, session, width);
        let (mut report, mut dated) = (TableReport::default(), (Value::Unassigned, ""));
        for row in range {
            let value = effective.map_or(Value::Text(&self.today), |column| rows.get(row, column));
            if value != dated.0 || value.is_null() {
                dated = (value, day_of(value, arena)?);
            }
            report += changes.apply(rows, row, dated.1.as_bytes())?;
        }
        changes.flush()?;
        Ok(report)
    }

    pub fn rolled_back(&mut self, connection: &Connection) {
        self.keyed.rolled_back(connection);
        self.history.sightings.iter_mut().for_each(|sightings| sightings.rolled_back(connection));
        self.history.greatest.1 = None;
    }

    pub fn finish(&mut self, connection: &Connection) -> Result<()> {
        self.history.sightings.iter().try_for_each(|sightings| sightings.finish(connection))?;
        self.keyed.finish(connection)
    }
}

/// The text of a row's effective date. Midnight is the date alone, so that each instant has one text.
fn day_of<'a>(value: Value, arena: &'a Arena) -> Result<&'a str> {
    let time = match value {
        Value::Date(date) => Some(date.into()),
        Value::DateTime(time) => Some(time),
        // A parse would drop an offset in silence.
        Value::Text(text) if !text.contains(['+', '[']) && text.matches('-').count() == 2 => {
            text.parse().ok()
        }
        _ => None,
    };
    let time: DateTime = time.filter(|time| time.year() >= 0).ok_or_else(|| {
        Error::row(format!("its effective date is {}, which is not a date", value.quoted()))
            .remedy("declare the column as a date or datetime, with its format")
    })?;
    let is_midnight = time.time() == jiff::civil::Time::MIN;
    match stored(if is_midnight { Value::Date(time.date()) } else { Value::DateTime(time) }, arena)? {
        Value::Text(text) => Ok(text),
        _ => unreachable!("SQLite holds dates as text"),
    }
}
