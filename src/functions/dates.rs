//! The parts of dates, calendar arithmetic, and time zones.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::{Disambiguation, Offset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Span, Timestamp, Unit};

use super::recent::Recent;
use crate::data::Value;
use crate::{Error, Result};

group! {
    /// A datetime is a reading of a clock, with no zone attached. Zones have IANA names such as
    /// `Europe/Paris`; their rules are built into rowpump, so nothing depends on the machine. A local time
    /// that a clock change skips or repeats rejects the row, unless `choice` is `"earlier"` or `"later"`.
    "Dates and times", cx;

    /// A date from its parts.
    /// date(2024, 2, 29) => 2024-02-29
    "date" (year: INT, month: INT, day: INT) -> DATE = from_parts([year, month, day, 0, 0, 0])?.date();
    /// A datetime from its parts.
    /// datetime(2024, 3, 1, 9, 30, 0) => 2024-03-01 09:30:00
    "datetime" (year: INT, month: INT, day: INT, hour: INT, minute: INT, second: INT) -> DATETIME =
        from_parts([year, month, day, hour, minute, second])?;
    /// When the run began, in UTC unless a zone is given. It is the same for every row.
    /// now() == now("UTC") => true
    "now" () -> DATETIME = Offset::UTC.to_datetime(cx.now), (zone: TEXT) -> DATETIME = local(cx.now, zone)?;
    /// The date of `now`.
    /// today() == now().to_date() => true
    "today" () -> DATE = Offset::UTC.to_datetime(cx.now).date(),
        (zone: TEXT) -> DATE = local(cx.now, zone)?.date();
    /// The year.
    /// date(2024, 3, 1).year => 2024
    "year" (when: DATE | DATETIME) -> INT = i64::from(when.year());
    /// The quarter, from 1 to 4.
    /// date(2024, 4, 1).quarter => 2
    "quarter" (when: DATE | DATETIME) -> INT = i64::from(when.month() + 2) / 3;
    /// The month, from 1 to 12.
    /// date(2024, 3, 1).month => 3
    "month" (when: DATE | DATETIME) -> INT = i64::from(when.month());
    /// The ISO 8601 week, from 1 to 53.
    /// date(2024, 12, 30).week => 1
    "week" (when: DATE | DATETIME) -> INT = i64::from(when.date().iso_week_date().week());
    /// The year that `week` belongs to.
    /// date(2024, 12, 30).week_year => 2025
    "week_year" (when: DATE | DATETIME) -> INT = i64::from(when.date().iso_week_date().year());
    /// The day of the month.
    /// date(2024, 3, 1).day => 1
    "day" (when: DATE | DATETIME) -> INT = i64::from(when.day());
    /// The day of the week, from 1 for Monday to 7 for Sunday.
    /// date(2024, 3, 1).weekday => 5
    "weekday" (when: DATE | DATETIME) -> INT = i64::from(when.weekday().to_monday_one_offset());
    /// The day of the year, from 1.
    /// date(2024, 3, 1).day_of_year => 61
    "day_of_year" (when: DATE | DATETIME) -> INT = i64::from(when.day_of_year());
    /// The hour, from 0 to 23.
    /// to_datetime("2024-03-01 09:30:15").hour => 9
    "hour" (when: DATETIME) -> INT = i64::from(when.hour());
    /// The minute.
    /// to_datetime("2024-03-01 09:30:15").minute => 30
    "minute" (when: DATETIME) -> INT = i64::from(when.minute());
    /// The second, without its fraction.
    /// to_datetime("2024-03-01 09:30:15.5").second => 15
    "second" (when: DATETIME) -> INT = i64::from(when.second());
    /// The first day of the month.
    /// date(2024, 2, 10).month_start() => 2024-02-01
    "month_start" (when: DATE | DATETIME) -> DATE = when.date().first_of_month();
    /// The last day of the month.
    /// date(2024, 2, 10).month_end() => 2024-02-29
    "month_end" (when: DATE | DATETIME) -> DATE = when.date().last_of_month();
    /// Adds years. 29 February becomes the 28th where it must.
    /// date(2024, 2, 29).add_years(1) => 2025-02-28
    "add_years" (when: DATE, n: INT) -> DATE = add(when, n, "years", Span::try_years)?.date(),
        (when: DATETIME, n: INT) -> DATETIME = add(when, n, "years", Span::try_years)?;
    /// Adds months. A day that the month lacks becomes its last.
    /// date(2024, 1, 31).add_months(1) => 2024-02-29
    "add_months" (when: DATE, n: INT) -> DATE = add(when, n, "months", Span::try_months)?.date(),
        (when: DATETIME, n: INT) -> DATETIME = add(when, n, "months", Span::try_months)?;
    /// Adds days.
    /// date(2024, 3, 1).add_days(-1) => 2024-02-29
    "add_days" (when: DATE, n: INT) -> DATE =
            match days(n).and_then(|days| when.checked_add(days).ok()) {
                Some(day) => day,
                None => add(when, n, "days", Span::try_days)?.date(),
            },
        (when: DATETIME, n: INT) -> DATETIME = add(when, n, "days", Span::try_days)?;
    /// Adds hours.
    /// date(2024, 3, 1).add_hours(25) => 2024-03-02 01:00:00
    "add_hours" (when: DATE | DATETIME, n: INT) -> DATETIME = add(when, n, "hours", Span::try_hours)?;
    /// Adds minutes.
    /// date(2024, 3, 1).add_minutes(90) => 2024-03-01 01:30:00
    "add_minutes" (when: DATE | DATETIME, n: INT) -> DATETIME = add(when, n, "minutes", Span::try_minutes)?;
    /// Adds seconds.
    /// date(2024, 3, 1).add_seconds(-1) => 2024-02-29 23:59:59
    "add_seconds" (when: DATE | DATETIME, n: INT) -> DATETIME = add(when, n, "seconds", Span::try_seconds)?;
    /// The whole years from one date to another: an age.
    /// years_between(date(2000, 3, 2), date(2024, 3, 1)) => 23
    "years_between" (from: DATE | DATETIME, to: DATE | DATETIME) -> INT = months_between(from, to)? / 12;
    /// The whole months from one date to another.
    /// months_between(date(2024, 1, 15), date(2024, 3, 14)) => 1
    "months_between" (from: DATE | DATETIME, to: DATE | DATETIME) -> INT = months_between(from, to)?;
    /// The days from one date to another, whatever the time of day. It is negative if `to` is earlier.
    /// days_between(date(2024, 2, 1), date(2024, 3, 1)) => 29
    "days_between" (from: DATE | DATETIME, to: DATE | DATETIME) -> INT =
        from.date().duration_until(to.date()).as_hours() / 24;
    /// The whole seconds from one time to another.
    /// seconds_between(date(2024, 3, 1), date(2024, 3, 2)) => 86400
    "seconds_between" (from: DATE | DATETIME, to: DATE | DATETIME) -> INT = from.duration_until(to).as_secs();
    /// The time in UTC of a local time in the zone.
    /// datetime(2024, 7, 1, 12, 0, 0).to_utc("Europe/Paris") => 2024-07-01 10:00:00
    "to_utc" (when: DATE | DATETIME, zone: TEXT) -> DATETIME =
            Offset::UTC.to_datetime(instant(when, zone, None)?),
        (when: DATE | DATETIME, zone: TEXT, choice: TEXT) -> DATETIME =
            Offset::UTC.to_datetime(instant(when, zone, Some(choice))?);
    /// The local time in the zone of a time in UTC.
    /// date(2024, 1, 1).from_utc("America/New_York") => 2023-12-31 19:00:00
    "from_utc" (when: DATE | DATETIME, zone: TEXT) -> DATETIME =
        local(Offset::UTC.to_timestamp(when).map_err(|_| beyond_zones(when))?, zone)?;
    /// The seconds since 1970 of a time in UTC.
    /// date(1970, 1, 2).to_unix() => 86400
    "to_unix" (when: DATE | DATETIME) -> INT =
        UNIX_EPOCH.duration_until(when).as_nanos().div_euclid(1_000_000_000) as i64;
    /// The time in UTC that is so many seconds after 1970 began.
    /// from_unix(1700000000) => 2023-11-14 22:13:20
    "from_unix" (seconds: INT) -> DATETIME = add(UNIX_EPOCH, seconds, "seconds", Span::try_seconds)?;
}

const UNIX_EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

fn from_parts(parts: [i64; 6]) -> Result<DateTime> {
    let [year, rest @ ..] = parts;
    let [month, day, hour, minute, second] = rest.map(|part| i8::try_from(part).unwrap_or(-1));
    let built =
        year.try_into().ok().and_then(|year| DateTime::new(year, month, day, hour, minute, second, 0).ok());
    built.ok_or_else(|| {
        let [month, day, hour, minute, second] = rest;
        Error::row(format!("there is no {year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}"))
    })
}

fn add(
    when: impl Into<DateTime>,
    count: i64,
    unit: &str,
    span: fn(Span, i64) -> Result<Span, jiff::Error>,
) -> Result<DateTime> {
    let when = when.into();
    span(Span::new(), count).and_then(|span| when.checked_add(span)).map_err(|_| {
        Error::row(format!(
            "{} plus {count} {unit} is outside the years -9999 to 9999",
            Value::DateTime(when)
        ))
    })
}

/// Quicker to add than a `Span`.
fn days(count: i64) -> Option<SignedDuration> {
    count.checked_mul(24 * 60 * 60).map(SignedDuration::from_secs)
}

fn months_between(from: DateTime, to: DateTime) -> Result<i64> {
    let span = from.date().until((Unit::Month, to.date())).map_err(|cause| Error::row(cause.to_string()))?;
    Ok(span.get_months().into())
}

fn with_zone<R>(name: &str, work: impl FnOnce(&mut TimeZone) -> Result<R>) -> Result<R> {
    thread_local!(static ZONES: Recent<TimeZone> = Recent::new(find_zone));
    ZONES.with(|zones| zones.lend(name, work))
}

pub(super) fn check_zone(name: &str) -> Result<()> {
    with_zone(name, |_| Ok(()))
}

fn find_zone(name: &str) -> Result<TimeZone> {
    static BUNDLED: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
    BUNDLED.get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let start: String = name.chars().take(64).collect();
        Error::row(format!("unknown time zone {}", Value::Text(name).quoted()))
            .suggest(&start, BUNDLED.available().map(|known| known.to_string()))
            .remedy("a zone has an IANA name, such as \"Europe/Paris\" or \"UTC\"")
    })
}

fn local(instant: Timestamp, zone: &str) -> Result<DateTime> {
    with_zone(zone, |zone| Ok(zone.to_datetime(instant)))
}

fn instant(when: DateTime, name: &str, choice: Option<&str>) -> Result<Timestamp> {
    let rule = match choice {
        None => Disambiguation::Reject,
        Some("earlier") => Disambiguation::Earlier,
        Some("later") => Disambiguation::Later,
        Some(other) => {
            let error = Error::row(format!("unknown choice {}", Value::Text(other).quoted()));
            return Err(error.remedy("choose \"earlier\" or \"later\""));
        }
    };
    let candidates = with_zone(name, |zone| Ok(zone.to_ambiguous_timestamp(when)))?;
    if candidates.is_ambiguous() && choice.is_none() {
        return Err(Error::row(format!(
            "a clock change in {name} skips or repeats {}",
            Value::DateTime(when)
        ))
        .remedy("say which instant is meant: to_utc(zone, \"earlier\") or to_utc(zone, \"later\")"));
    }
    candidates.disambiguate(rule).map_err(|_| beyond_zones(when))
}

fn beyond_zones(when: DateTime) -> Error {
    Error::row(format!("{} is too near the end of the calendar to convert", Value::DateTime(when)))
        .remedy("leave an open-ended date such as 9999-12-31 as it is")
}
