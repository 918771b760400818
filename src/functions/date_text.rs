//! Reading dates from text and numbers, and writing them in a format.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::StdFmtWrite;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::Context;
use super::convert::strict;
use crate::data::{Value, digit_format};
use crate::{Error, Result};

group! {
    /// A format is made of [strftime codes](https://docs.rs/jiff/latest/jiff/fmt/strtime/): `%Y` year,
    /// `%y` two-digit year, `%m` month, `%b` and `%B` its English name, `%d` day, `%H:%M:%S` time, `%.f`
    /// fraction, `%I` and `%p` twelve-hour clock, `%z` offset. Of an array of formats, the first that fits
    /// counts. Two-digit years fall in the hundred years from `first_year`, which is 1969 unless given.
    /// A format with no day reads the first of the month. A datetime with an offset is converted to UTC.
    "Reading and writing dates", cx;

    /// A date from ISO 8601 text, a `yyyymmdd` int, a datetime, or text in a format.
    /// 20240229.to_date() => 2024-02-29
    "to_date" (value: INT | TEXT | DATE | DATETIME) -> DATE = in_iso_form(value, "date", to_date(value))?,
        (text: TEXT, format: TEXT | ARRAY) -> DATE = parse(text, format, FIRST_YEAR, DATE)?.date();
    /// A date, or null.
    /// "2023-02-29".try_to_date() => ()
    "try_to_date" (value: NULL | INT | TEXT | DATE | DATETIME) -> DATE | NULL = to_date(value);
    /// A datetime from ISO 8601 text, a date, or text in a format.
    /// "2024-03-01T09:30:00+02:00".to_datetime() => 2024-03-01 07:30:00
    "to_datetime" (value: TEXT | DATE | DATETIME) -> DATETIME =
            in_iso_form(value, "datetime", to_datetime(value))?,
        (text: TEXT, format: TEXT | ARRAY) -> DATETIME = parse(text, format, FIRST_YEAR, DATETIME)?;
    /// A datetime, or null.
    /// "noon".try_to_datetime() => ()
    "try_to_datetime" (value: NULL | TEXT | DATE | DATETIME) -> DATETIME | NULL = to_datetime(value);
    /// Reads a date in one format or several.
    /// "1/3/55".parse_date(["%Y-%m-%d", "%d/%m/%y"], 1930) => 1955-03-01
    "parse_date" (text: TEXT, format: TEXT | ARRAY) -> DATE = parse(text, format, FIRST_YEAR, DATE)?.date(),
        (text: TEXT, format: TEXT | ARRAY, first_year: INT) -> DATE = parse(text, format, first_year, DATE)?.date();
    /// Reads a date, or gives null.
    /// "31/04/2024".try_parse_date("%d/%m/%Y") => ()
    "try_parse_date" (text: TEXT | NULL, format: TEXT | ARRAY) -> DATE | NULL =
            try_parse(cx.text_of(text)?, format, FIRST_YEAR, DATE)?.map(DateTime::date),
        (text: TEXT | NULL, format: TEXT | ARRAY, first_year: INT) -> DATE | NULL =
            try_parse(cx.text_of(text)?, format, first_year, DATE)?.map(DateTime::date);
    /// Reads a datetime in one format or several.
    /// "1 Mar 2024 2:05 PM".parse_datetime("%d %b %Y %I:%M %p") => 2024-03-01 14:05:00
    "parse_datetime" (text: TEXT, format: TEXT | ARRAY) -> DATETIME =
            parse(text, format, FIRST_YEAR, DATETIME)?,
        (text: TEXT, format: TEXT | ARRAY, first_year: INT) -> DATETIME =
            parse(text, format, first_year, DATETIME)?;
    /// Reads a datetime, or gives null.
    /// "".try_parse_datetime("%F %T") => ()
    "try_parse_datetime" (text: TEXT | NULL, format: TEXT | ARRAY) -> DATETIME | NULL =
            try_parse(cx.text_of(text)?, format, FIRST_YEAR, DATETIME)?,
        (text: TEXT | NULL, format: TEXT | ARRAY, first_year: INT) -> DATETIME | NULL =
            try_parse(cx.text_of(text)?, format, first_year, DATETIME)?;
    /// Writes a date or datetime in a format.
    /// date(2024, 3, 1).format_date("%a %d %b %Y") => "Fri 01 Mar 2024"
    "format_date" (when: DATE | DATETIME, format: TEXT) -> TEXT = write(cx, when, format)?;
    /// The same as `format_date`.
    /// date(2024, 3, 1).format("%Y-%m") => "2024-03"
    "format" (when: DATE | DATETIME, format: TEXT) -> TEXT = write(cx, when, format)?;
    /// The date as the int `yyyymmdd`: the usual key of a date dimension.
    /// date(2024, 3, 1).date_key() => 20240301
    "date_key" (when: DATE | DATETIME) -> INT =
        i64::from(when.year()) * 10_000 + i64::from(when.month()) * 100 + i64::from(when.day());
}

const FIRST_YEAR: i64 = 1969;

/// Makes a result from the fields that a format has read.
type Finish = fn(&BrokenDownTime) -> Option<DateTime>;

const DATE: Finish = |fields| fields.to_date().ok().map(DateTime::from);
const DATETIME: Finish = |fields| match (fields.timestamp(), fields.offset()) {
    // A zone's name alone would be dropped, and the time taken for UTC.
    (None, None) => fields.to_datetime().ok().filter(|_| fields.iana_time_zone().is_none()),
    _ => fields.to_timestamp().ok().map(|instant| Offset::UTC.to_datetime(instant)),
};

fn in_iso_form<T>(value: Value, kind: &str, converted: Option<T>) -> Result<T> {
    strict(value, kind, converted).map_err(|error| {
        error.remedy(format!("for text in another form, give it: to_{kind}(text, \"%d/%m/%Y\")"))
    })
}

fn to_date(value: Value) -> Option<Date> {
    match value {
        Value::Date(date) => Some(date),
        Value::DateTime(time) => Some(time.date()),
        Value::Int(key @ 10_000_101..=99_991_231) => {
            Date::new((key / 10_000) as i16, (key / 100 % 100) as i8, (key % 100) as i8).ok()
        }
        Value::Text(text) => Pieces::parse(text.trim()).ok().map(|pieces| pieces.date()),
        _ => None,
    }
}

fn to_datetime(value: Value) -> Option<DateTime> {
    match value {
        Value::Date(date) => Some(date.into()),
        Value::DateTime(time) => Some(time),
        Value::Text(text) => {
            let pieces = Pieces::parse(text.trim()).ok()?;
            let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            match pieces.to_numeric_offset() {
                Some(offset) => {
                    offset.to_timestamp(local).ok().map(|instant| Offset::UTC.to_datetime(instant))
                }
                None => pieces.time_zone_annotation().is_none().then_some(local),
            }
        }
        _ => None,
    }
}

fn parse(text: &str, formats: Value, first_year: i64, finish: Finish) -> Result<DateTime> {
    try_parse(text, formats, first_year, finish)?.ok_or_else(|| {
        Error::row(format!("{} is not a date in the format {}", Value::Text(text).quoted(), formats.quoted()))
            .remedy("give an array of the formats that occur; the `try_` form gives null for such a value")
    })
}

fn try_parse(text: &str, formats: Value, first_year: i64, finish: Finish) -> Result<Option<DateTime>> {
    if !(1000..=9900).contains(&first_year) {
        return Err(Error::row(format!("{first_year} cannot be the first year of two-digit years"))
            .remedy("give a whole year, such as 1930 for 1930 to 2029"));
    }
    for format in each_format(&formats) {
        let (text, format) = (text.trim(), format?);
        let by_jiff = || finish(&read_fields(text, format, first_year as i16)?);
        if let Some(found) = digit_format::read(format, text).or_else(by_jiff) {
            return Ok(Some(found));
        }
    }
    // A misspelt format must not pass for a column of bad dates.
    for format in each_format(&formats) {
        let format = format?;
        if read_fields(&sample(format)?, format, FIRST_YEAR as i16).as_ref().and_then(finish).is_none() {
            return Err(bad_format(format, "it needs a year and a month, and an offset for any zone"));
        }
    }
    Ok(None)
}

fn each_format<'a>(formats: &'a Value<'a>) -> impl Iterator<Item = Result<&'a str>> {
    let formats = if let Value::Array(items) = formats { items } else { std::slice::from_ref(formats) };
    formats.iter().map(|format| match format {
        Value::Text(format) => Ok(*format),
        other => Err(Error::row(format!("a date format is text, not {}", other.quoted()))),
    })
}

pub(super) fn check_formats(formats: Value) -> Result<()> {
    each_format(&formats).try_for_each(|format| sample(format?).map(drop))
}

/// Some date, written in the format.
fn sample(format: &str) -> Result<String> {
    if !format.contains('%') {
        return Err(bad_format(format, "it has no % codes"));
    }
    let fields = BrokenDownTime::from(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC));
    fields.to_string(format).map_err(|cause| bad_format(format, cause))
}

fn bad_format(format: &str, cause: impl std::fmt::Display) -> Error {
    Error::row(format!("cannot use the date format {}: {cause}", Value::Text(format).quoted()))
        .remedy("a format looks like \"%d/%m/%Y\" or \"%Y-%m-%d %H:%M:%S\"")
}

fn read_fields(text: &str, format: &str, first_year: i16) -> Option<BrokenDownTime> {
    let mut fields = BrokenDownTime::parse(format, text).ok()?;
    let Some(year) = fields.year() else { return Some(fields) };
    if fields.month().is_some() && fields.day().is_none() && fields.day_of_year().is_none() {
        fields.set_day(Some(1)).ok()?;
    }
    let mut codes = format.split("%%").flat_map(|part| part.split('%').skip(1));
    if codes.any(|code| code.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).starts_with(['y', 'D'])) {
        fields.set_year(Some(first_year + (year - first_year).rem_euclid(100))).ok()?;
    } else if year < 1000 && !text.contains(&format!("{year:04}")) {
        // `%Y` would take the 24 of 1/3/24 for the year 24.
        return None;
    }
    Some(fields)
}

fn write<'a>(cx: &'a Context, when: DateTime, format: &str) -> Result<&'a str> {
    if !format.bytes().any(|sign| sign == b'%') {
        sample(format)?;
    }
    if let Some(text) = digit_format::write(format, when, &cx.arena) {
        cx.admit_text(text.len())?;
        return Ok(text);
    }
    let mut text = cx.builder(format.len())?;
    BrokenDownTime::from(when)
        .format(format, StdFmtWrite(&mut text))
        .map_err(|cause| bad_format(format, cause))?;
    Ok(text.finish())
}
