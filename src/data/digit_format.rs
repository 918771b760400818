//! Date formats made only of numbers, such as `%d/%m/%Y`, read and written without jiff's general code.
//!
//! Both functions give what jiff gives, or `None` for whatever is not at its full width.

use bumpalo::collections::String as ArenaString;
use jiff::civil::{Date, DateTime, Time};

use super::Arena;

#[inline(always)]
fn two_digits(text: &mut &[u8]) -> Option<i16> {
    let (&[tens, ones], rest) = text.split_first_chunk()?;
    *text = rest;
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i16::from(tens * 10 + ones))
}

/// Reads a whole day, and perhaps a time.
#[inline(always)]
pub(crate) fn read(format: &str, text: &str) -> Option<DateTime> {
    let (mut format, mut text) = (format.as_bytes().iter(), text.as_bytes());
    let [mut year, mut month, mut day, mut hour, mut minute, mut second] = [0; 6];
    // A hexadecimal digit for each part counts how often it has come.
    let mut seen = 0_u64;
    while let Some(&sign) = format.next() {
        if sign != b'%' {
            (*text.split_off_first()? == sign).then_some(())?;
            continue;
        }
        let number = two_digits(&mut text)?;
        match format.next()? {
            b'Y' => (year, seen) = (100 * number + two_digits(&mut text)?, seen + 0x10_0000),
            b'm' => (month, seen) = (number, seen + 0x1_0000),
            b'd' => (day, seen) = (number, seen + 0x1000),
            b'H' => (hour, seen) = (number, seen + 0x100),
            b'M' => (minute, seen) = (number, seen + 0x10),
            b'S' => (second, seen) = (number, seen + 0x1),
            _ => return None,
        }
    }
    (text.is_empty() && matches!(seen, 0x11_1000 | 0x11_1110 | 0x11_1111)).then_some(())?;
    let time = Time::new(hour as i8, minute as i8, second as i8, 0).ok()?;
    Some(Date::new(year, month as i8, day as i8).ok()?.to_datetime(time))
}

#[inline]
pub(crate) fn write<'a>(format: &str, when: DateTime, arena: &'a Arena) -> Option<&'a str> {
    let (mut out, mut format) = (ArenaString::with_capacity_in(2 * format.len(), arena), format.chars());
    let put_pair = |number: u8, out: &mut ArenaString| {
        // The masks show the compiler that these are ASCII.
        out.push(char::from(b'0' | (number / 10) & 15));
        out.push(char::from(b'0' | (number % 10) & 15));
    };
    while let Some(sign) = format.next() {
        if sign != '%' {
            out.push(sign);
            continue;
        }
        let number = match format.next()? {
            'Y' if when.year() >= 0 => {
                put_pair((when.year() / 100) as u8, &mut out);
                (when.year() % 100) as i8
            }
            'm' => when.month(),
            'd' => when.day(),
            'H' => when.hour(),
            'M' => when.minute(),
            'S' => when.second(),
            _ => return None,
        };
        put_pair(number as u8, &mut out);
    }
    Some(out.into_bump_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_jiff() {
        let (mut rng, mut read_back) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut codes = ["%Y", "%m", "%d", "%H", "%M", "%S", "%y", "%d"][..rng.usize(1..=8)].to_vec();
            rng.shuffle(&mut codes);
            let signs = ["", "", "/", " ", "-", "T", "年", "1", "  "];
            let format: String =
                codes.iter().flat_map(|code| [code, signs[rng.usize(..signs.len())]]).collect();
            let day = jiff::civil::date(rng.i16(-50..=9999), rng.i8(1..=12), rng.i8(1..=28));
            let when = day.at(rng.i8(0..24), rng.i8(0..60), rng.i8(0..60), 0);
            let mut text = when.strftime(&format).to_string();
            assert!(write(&format, when, &Arena::new()).is_none_or(|ours| ours == text), "{format} {when}");
            if let Some((at, _)) = text.match_indices(char::is_numeric).nth(rng.usize(..30)) {
                text.replace_range(at..=at, ["6", "9", "0", " ", "", "-"][rng.usize(..6)]);
            }
            if let Some(ours) = read(&format, &text) {
                assert_eq!(DateTime::strptime(&format, &text).ok(), Some(ours), "{format} {text}");
                read_back += 1;
            }
        }
        assert!(read_back > 4000, "{read_back}");
    }
}
