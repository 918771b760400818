//! The text of numbers and dates, as `Display` gives it but several times as fast.
//!
//! Digits are stored eight at a time, so each function may write past the length that it gives.

use jiff::civil::{Date, DateTime};
use rust_decimal::Decimal;

use crate::data::Value;

/// Room for any text that is written here, and for what may be written past it.
pub(super) const ROOM: usize = 32;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const NINE_DIGITS: u64 = 100_000_000;

/// Writes a number, a bool or a date, and gives the length. `None` leaves the value to `Display`.
#[inline(always)]
pub(super) fn put(value: &Value, place: &mut [u8; ROOM]) -> Option<usize> {
    match value {
        Value::Int(number) => Some(int(*number, place)),
        Value::Decimal(number) => decimal(number, place),
        Value::Float(number) => Some(float(*number, place)),
        Value::Bool(is_true) => Some(flag(*is_true, place)),
        Value::Date(day) => date(*day, place),
        Value::DateTime(time) => datetime(*time, place),
        _ => None,
    }
}

#[inline(always)]
fn int(number: i64, place: &mut [u8; ROOM]) -> usize {
    match u64::try_from(number) {
        Ok(number @ ..NINE_DIGITS) => short(number, place),
        _ => signed(number < 0, number.unsigned_abs(), place),
    }
}

#[inline(always)]
fn short(number: u64, place: &mut [u8]) -> usize {
    let digits = eight_digits(number as u32);
    let count = 8 - (digits | 1 << 56).trailing_zeros() as usize / 8;
    place[..8].copy_from_slice(&last(digits, count));
    count
}

#[inline]
fn signed(is_negative: bool, size: u64, place: &mut [u8; ROOM]) -> usize {
    place[0] = b'-';
    let start = usize::from(is_negative);
    if size < NINE_DIGITS {
        return start + short(size, &mut place[start..]);
    }
    long(is_negative, size, place)
}

#[inline(never)]
fn long(is_negative: bool, size: u64, place: &mut [u8; ROOM]) -> usize {
    let start = signed(is_negative, size / NINE_DIGITS, place);
    place[start..][..8].copy_from_slice(&last(eight_digits((size % NINE_DIGITS) as u32), 8));
    start + 8
}

/// `None` if it has more than 18 digits or 8 places.
#[inline(always)]
fn decimal(number: &Decimal, place: &mut [u8; ROOM]) -> Option<usize> {
    let digits = i64::try_from(number.mantissa()).ok()?;
    let (size, scale) = (digits.unsigned_abs(), number.scale());
    // Money mostly has two places, and to divide by a constant is much quicker.
    let (whole, fraction) = match scale {
        0 => return Some(int(digits, place)),
        2 => (size / 100, size % 100),
        1 | 3..=8 => (size / 10_u64.pow(scale), size % 10_u64.pow(scale)),
        _ => return None,
    };
    let point = signed(digits < 0, whole, place);
    place[point] = b'.';
    let fraction = match scale {
        2 => ((fraction / 10) | (fraction % 10) << 8 | ZEROS).to_le_bytes(),
        _ => last(eight_digits(fraction as u32), scale as usize),
    };
    place[point + 1..][..8].copy_from_slice(&fraction);
    Some(point + 1 + scale as usize)
}

fn float(number: f64, place: &mut [u8; ROOM]) -> usize {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(number);
    place[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

#[inline(always)]
fn flag(flag: bool, place: &mut [u8; ROOM]) -> usize {
    place[..5].copy_from_slice([b"false", b"true "][usize::from(flag)]);
    5 - usize::from(flag)
}

/// `None` for a year before 0.
#[inline(always)]
fn date(date: Date, place: &mut [u8; ROOM]) -> Option<usize> {
    let year = u32::try_from(date.year()).ok()?;
    let [y0, y1, y2, y3, m0, m1, d0, d1] = side_by_side(year, date.month(), date.day());
    place[..10].copy_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
    Some(10)
}

/// `None` also for a fraction of a second.
fn datetime(time: DateTime, place: &mut [u8; ROOM]) -> Option<usize> {
    let start = date(time.date(), place).filter(|_| time.subsec_nanosecond() == 0)?;
    let [.., h0, h1, m0, m1, s0, s1] = side_by_side(time.hour() as u32, time.minute(), time.second());
    place[start..][..9].copy_from_slice(&[b' ', h0, h1, b':', m0, m1, b':', s0, s1]);
    Some(start + 9)
}

/// Four digits, then two, then two.
#[inline(always)]
fn side_by_side(first: u32, second: i8, third: i8) -> [u8; 8] {
    last(eight_digits(first * 10_000 + second as u32 * 100 + third as u32), 8)
}

/// The text of the last `count` of eight digits, and padding.
#[inline(always)]
fn last(digits: u64, count: usize) -> [u8; 8] {
    ((digits | ZEROS) >> (64 - count * 8)).to_le_bytes()
}

/// A digit in each byte, the first in the lowest. Each step halves all the lanes of the word at once,
/// dividing by a multiplication and a shift.
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}
