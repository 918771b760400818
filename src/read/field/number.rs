//! Numbers as people write them: with a decimal point or comma, and thousands set apart.

use rust_decimal::Decimal;

use crate::data::{Kind, Value};
use crate::functions::parse_decimal;
use crate::job::DecimalMark;

/// Any number of this many digits fits an `i64`.
const SAFE_DIGITS: usize = 18;

/// Digits with an optional minus, if there are too few to overflow.
#[inline(always)]
pub(super) fn short_int(text: &str) -> Option<i64> {
    match text.as_bytes() {
        [b'-', digits @ ..] => short_digits(digits).map(|number| -number),
        digits => short_digits(digits),
    }
}

#[inline(always)]
fn short_digits(digits: &[u8]) -> Option<i64> {
    if digits.len() <= 8 {
        return up_to_eight(digits);
    }
    let (high, low) = digits.split_at(digits.len() - 8);
    (digits.len() <= SAFE_DIGITS).then(|| Some(longer(high)? * 100_000_000 + up_to_eight(low)?))?
}

/// Keeps the recursion out of line, so that `short_digits` can be inlined.
#[inline(never)]
fn longer(digits: &[u8]) -> Option<i64> {
    short_digits(digits)
}

/// Times a byte, it gives that byte in each place of a word.
const EACH: u64 = u64::from_le_bytes([1; 8]);

/// Reads the digits side by side in one word. A loop would mispredict its end in most rows.
#[inline(always)]
fn up_to_eight(digits: &[u8]) -> Option<i64> {
    value_of(side_by_side(digits)?)
}

/// One to eight bytes, each less `'0'`, with the last in the highest byte and zeros before the first.
#[inline(always)]
fn side_by_side(digits: &[u8]) -> Option<u64> {
    let last = digits.len().checked_sub(1)?;
    let word = match (digits.first_chunk(), digits.last_chunk()) {
        (Some(&start), Some(&end)) => {
            u64::from(u32::from_le_bytes(start)) | u64::from(u32::from_le_bytes(end)) << ((last - 3) * 8)
        }
        _ => [0, last / 2, last].iter().fold(0, |word, &at| word | u64::from(digits[at]) << (at * 8)),
    };
    Some((word ^ (EACH * u64::from(b'0'))) << ((7 - last) * 8))
}

/// `None` if a byte was no digit, and so is above nine.
#[inline(always)]
fn value_of(ones: u64) -> Option<i64> {
    if (ones | ones.wrapping_add(EACH * 6)) & (EACH * 0xf0) != 0 {
        return None;
    }
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some(i64::from((fours.wrapping_mul(10_000) + (fours >> 32)) as u32))
}

fn sign_of(mark: DecimalMark) -> u8 {
    if mark == DecimalMark::Point { b'.' } else { b',' }
}

/// A short number such as `-12.50`.
#[inline(always)]
pub(super) fn short_decimal(text: &str, mark: DecimalMark) -> Option<Decimal> {
    let unsigned = text.as_bytes().strip_prefix(b"-").unwrap_or(text.as_bytes());
    let (size, scale) = if unsigned.len() <= 8 {
        // The first byte that holds the mark is taken out, and those before it move up.
        let ones = side_by_side(unsigned)?;
        let others = ones ^ (EACH * u64::from(sign_of(mark) ^ b'0'));
        match (others.wrapping_sub(EACH) & !others & (EACH * 0x80)).trailing_zeros() / 8 {
            8 => (value_of(ones)?, 0),
            7 => return None,
            at => {
                (value_of((ones & ((1 << (8 * at)) - 1)) << 8 | ones & (u64::MAX << (8 * at + 8)))?, 7 - at)
            }
        }
    } else {
        longer_decimal(unsigned, mark)?
    };
    Some(Decimal::from_parts(size as u32, (size >> 32) as u32, 0, unsigned.len() < text.len(), scale))
}

/// The digits of a decimal as a whole number, and how many follow the mark.
#[inline(never)]
fn longer_decimal(unsigned: &[u8], mark: DecimalMark) -> Option<(i64, u32)> {
    let Some(at) = unsigned.iter().position(|byte| *byte == sign_of(mark)) else {
        return Some((short_digits(unsigned)?, 0));
    };
    let fraction = Some(&unsigned[at + 1..]).filter(|_| unsigned.len() <= SAFE_DIGITS)?;
    let scale = fraction.len() as u32;
    Some((short_digits(&unsigned[..at])? * 10_i64.pow(scale) + short_digits(fraction)?, scale))
}

pub(super) fn parse(kind: Kind, text: &str, mark: DecimalMark) -> Option<Value<'static>> {
    if kind == Kind::Decimal
        && let Some(number) = short_decimal(text, mark)
    {
        return Some(Value::Decimal(number));
    }
    let mark = sign_of(mark);
    match kind {
        Kind::Decimal => parse_decimal(&plain(text, mark)?).map(Value::Decimal),
        Kind::Float => {
            let direct = text.parse().ok().filter(|_| mark == b'.' || !text.contains('.'));
            let number: f64 = direct.or_else(|| plain(text, mark)?.parse().ok())?;
            // `inf` is infinite by intent, and `1e999` by overflow.
            (number.is_finite() || !text.contains(char::is_numeric)).then_some(Value::Float(number))
        }
        _ => {
            let plain = plain(text, mark)?;
            let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
            whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0')).map(Value::Int)
        }
    }
}

/// Whether the text is a number in both spellings, as `1,234` and `1.234` are.
pub(super) fn is_ambiguous(text: &str) -> bool {
    matches!(text.as_bytes(), [.., b'.' | b',', _, _, _])
        && plain(text, b'.').zip(plain(text, b',')).is_some_and(|(point, comma)| point != comma)
}

/// The number with a decimal point and no thousands separators, if those stand where they should.
fn plain(text: &str, mark: u8) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let sign = if unsigned.len() < text.len() && !text.starts_with('+') { "-" } else { "" };
    let (body, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = body.split_once(char::from(mark)).unwrap_or((body, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut digits = whole.to_owned();
    if let Some(separator) = whole.chars().find(|letter| !letter.is_ascii_digit()) {
        let (first, rest) = whole.split_once(separator)?;
        let grouped = ".,' \u{a0}\u{202f}\u{2019}".contains(separator)
            && (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && rest.split(separator).all(|group| group.len() == 3 && is_digits(group));
        digits = grouped.then(|| whole.replace(separator, ""))?;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    (is_digits(fraction) && digits.len() + fraction.len() > 0)
        .then(|| [sign, &digits, point, fraction, exponent].concat())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_int_is_what_std_reads() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts = ["0", "1", "9", "1234", "999999", "/", ":", "-", "+", ".", " ", "é"];
        for _ in 0..50_000 {
            let kinds = if rng.bool() { 5 } else { parts.len() };
            let text: String = (0..rng.usize(..8)).map(|_| parts[rng.usize(..kinds)]).collect();
            let is_short = text.trim_start_matches('-').len() <= super::SAFE_DIGITS && !text.starts_with('+');
            assert_eq!(super::short_int(&text), text.parse().ok().filter(|_| is_short), "{text:?}");
        }
    }
}
