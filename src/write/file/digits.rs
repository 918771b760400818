//! The text of numbers and dates, as `Display` gives it but several times as fast.

use std::io::Write;

use jiff::civil::Date;

use crate::data::Value;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const NINE_DIGITS: u32 = 100_000_000;

pub(super) fn put(value: &Value, out: &mut Vec<u8>) {
    match *value {
        Value::Int(number) => put_int(number, out),
        Value::Float(number) => out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes()),
        Value::Decimal(number)
            if let (Ok(digits), scale @ 1..=8) = (i64::try_from(number.mantissa()), number.scale()) =>
        {
            // Money mostly has two places, and to divide by a constant is much quicker.
            let unit = 10_i64.pow(scale);
            let (whole, fraction) =
                if scale == 2 { (digits / 100, digits % 100) } else { (digits / unit, digits % unit) };
            out.extend((digits < 0).then_some(b'-'));
            put_int(whole.abs(), out);
            out.push(b'.');
            let fraction = eight_digits(fraction.unsigned_abs() as u32);
            put_first(last(fraction, scale as usize), scale as usize, out);
        }
        Value::Date(date) if date.year() >= 0 => put_date(date, out),
        Value::DateTime(time) if time.year() >= 0 && time.subsec_nanosecond() == 0 => {
            put_date(time.date(), out);
            let [.., h0, h1, m0, m1, s0, s1] = side_by_side(time.hour().into(), time.minute(), time.second());
            out.extend_from_slice(&[b' ', h0, h1, b':', m0, m1, b':', s0, s1]);
        }
        _ => write!(out, "{value}").expect("a Vec takes any number of bytes"),
    }
}

/// The digits of a number that has no sign and at most eight of them, and how many there are.
#[inline]
pub(super) fn short_int(number: i64) -> Option<([u8; 8], usize)> {
    let digits = eight_digits(u32::try_from(number).ok().filter(|&number| number < NINE_DIGITS)?);
    let count = 8 - (digits | 1 << 56).trailing_zeros() as usize / 8;
    Some((last(digits, count), count))
}

fn put_int(number: i64, out: &mut Vec<u8>) {
    match short_int(number) {
        Some((digits, count)) => put_first(digits, count, out),
        None => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

fn put_date(date: Date, out: &mut Vec<u8>) {
    let [y0, y1, y2, y3, m0, m1, d0, d1] = side_by_side(date.year(), date.month(), date.day());
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
}

/// Four digits, then two, then two.
fn side_by_side(first: i16, second: i8, third: i8) -> [u8; 8] {
    (eight_digits(first as u32 * 10_000 + second as u32 * 100 + third as u32) | ZEROS).to_le_bytes()
}

/// The text of the last `count` of eight digits, and padding.
#[inline]
fn last(digits: u64, count: usize) -> [u8; 8] {
    ((digits | ZEROS) >> (64 - count * 8)).to_le_bytes()
}

/// A copy of fixed length needs no call.
fn put_first(bytes: [u8; 8], count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// A digit in each byte, the first in the lowest. Each step halves all the lanes of the word at once,
/// dividing by a multiplication and a shift.
#[inline]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}
