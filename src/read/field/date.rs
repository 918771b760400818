//! Dates and times, in the usual spellings or in a stated format.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use crate::data::{Kind, Value, digit_format};
use crate::{Error, Result};

/// The spellings of a day that are recognised unasked, ISO first. `%b` stands for full names too.
pub(super) const DAYS: [&str; 14] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%b %d %Y",
];

const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

#[inline(always)]
fn two_digits(tens: u8, ones: u8) -> Option<i8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| ((tens - b'0') * 10 + ones - b'0') as i8)
}

/// A day written exactly as `2024-03-01`.
#[inline(always)]
pub(super) fn iso_day(text: &str) -> Option<Date> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text.as_bytes() else { return None };
    let year = i16::from(two_digits(y0, y1)?) * 100 + i16::from(two_digits(y2, y3)?);
    Date::new(year, two_digits(m0, m1)?, two_digits(d0, d1)?).ok()
}

#[inline]
fn iso_time(text: &str) -> Option<Time> {
    let &[h0, h1, b':', m0, m1, b':', s0, s1] = text.as_bytes() else { return None };
    Time::new(two_digits(h0, h1)?, two_digits(m0, m1)?, two_digits(s0, s1)?, 0).ok()
}

/// A datetime written exactly as `2024-03-01 09:30:00`, or with a `T`.
#[inline]
pub(super) fn iso_moment(text: &str) -> Option<DateTime> {
    let (day, time) = text.split_at_checked(10)?;
    Some(iso_day(day)?.to_datetime(iso_time(time.strip_prefix([' ', 'T'])?)?))
}

/// A day in the form of `format`, and perhaps a time after it.
pub(super) fn parse_usual(kind: Kind, text: &str, format: &str) -> Option<Value<'static>> {
    let (day, time) = match text.bytes().position(|byte| byte == b':') {
        Some(colon) => {
            let gap = text[..colon].rfind([' ', 'T'])?;
            (text[..gap].trim_end(), time(&text[gap + 1..])?)
        }
        None => (text, Time::midnight()),
    };
    let day = digit_format::read(format, day).map(|day| day.date()).or_else(|| {
        let has_long_name = day.split(|letter: char| !letter.is_alphabetic()).any(|word| word.len() > 3);
        let parsed = if has_long_name {
            strtime::parse(format.replace("%b", "%B"), day)
        } else {
            strtime::parse(format, day)
        };
        // Without separators, `2024111` could be two different days.
        parsed
            .ok()?
            .to_date()
            .ok()
            .filter(|date| has_whole_year(*date, day) && (format != "%Y%m%d" || day.len() == 8))
    })?;
    match kind {
        Kind::Date => (time == Time::midnight()).then_some(Value::Date(day)),
        _ => Some(Value::DateTime(day.to_datetime(time))),
    }
}

/// A time of day. An offset other than UTC's cannot be dropped without changing its meaning.
fn time(text: &str) -> Option<Time> {
    if let Some(time) = iso_time(text) {
        return Some(time);
    }
    let text = ["Z", "+00:00", "+0000", "+00"].iter().find_map(|utc| text.strip_suffix(utc)).unwrap_or(text);
    TIMES.iter().find_map(|format| Time::strptime(format, text).ok())
}

/// Whether it is ISO 8601 text with an offset other than UTC's.
pub(super) fn has_offset(text: &str) -> bool {
    Pieces::parse(text).is_ok_and(|pieces| pieces.to_numeric_offset().is_some_and(|offset| !offset.is_zero()))
}

/// `%Y` reads `24` as the year 24, which nobody means.
fn has_whole_year(date: Date, text: &str) -> bool {
    date.year() >= 1000 || text.contains(&format!("{:04}", date.year()))
}

/// A value in a format that the job states. A time with an offset is moved to UTC.
pub(super) fn parse_stated(kind: Kind, text: &str, format: &str) -> Option<Value<'static>> {
    let time = digit_format::read(format, text).or_else(|| {
        let parsed = strtime::parse(format, text).ok()?;
        // Building the error of a failed attempt costs more than the parsing.
        let is_instant = parsed.offset().is_some() || parsed.timestamp().is_some();
        match is_instant.then(|| parsed.to_timestamp()) {
            Some(Ok(instant)) if kind == Kind::DateTime || parsed.to_date().is_err() => {
                Some(Offset::UTC.to_datetime(instant))
            }
            _ => parsed.to_datetime().ok(),
        }
    })?;
    let value = if kind == Kind::Date { Value::Date(time.date()) } else { Value::DateTime(time) };
    has_whole_year(time.date(), text).then_some(value)
}

/// Refuses a format that can never give a date.
pub(super) fn check_format(format: &str) -> Result<()> {
    let example = jiff::civil::datetime(2024, 3, 1, 9, 30, 0, 0).to_zoned_datetime(TimeZone::UTC);
    let text = example.and_then(|example| BrokenDownTime::from(&example).to_string(format));
    text.ok().and_then(|text| parse_stated(Kind::DateTime, &text, format)).map(|_| ()).ok_or_else(|| {
        Error::mistake(format!("the format `{format}` does not give a year, a month and a day"))
            .remedy("write it as strftime does, such as %d/%m/%Y or %Y-%m-%d %H:%M:%S")
    })
}
