//! Date formats made only of numbers, such as `%d/%m/%Y`, read and written without jiff's general code.
//!
//! Both functions give what jiff gives, or `None` for whatever is not at its full width.

use jiff::civil::{Date, DateTime, Time};

/// The position of a code among year, month, day, hour, minute and second.
#[inline(always)]
fn part_of(code: u8) -> Option<usize> {
    b"YmdHMS".iter().position(|known| *known == code)
}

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
    let (mut parts, mut seen) = ([0; 6], 0);
    while let Some(&sign) = format.next() {
        if sign == b'%' {
            let part = part_of(*format.next()?)?;
            let century = if part == 0 { 100 * two_digits(&mut text)? } else { 0 };
            parts[part] = century + two_digits(&mut text)?;
            seen += 1 << (4 * part);
        } else if *text.split_off_first()? != sign {
            return None;
        }
    }
    // Each part has come once, and none without the larger ones.
    (text.is_empty() && matches!(seen, 0x111 | 0x1_1111 | 0x11_1111)).then_some(())?;
    let [year, month, day, hour, minute, second] = parts;
    let time = Time::new(hour as i8, minute as i8, second as i8, 0).ok()?;
    Some(Date::new(year, month as i8, day as i8).ok()?.to_datetime(time))
}

/// Writes into `place`, and gives the text.
#[inline]
pub(crate) fn write<'p>(format: &str, when: DateTime, place: &'p mut [u8]) -> Option<&'p str> {
    let (year, small) = (when.year(), [when.month(), when.day(), when.hour(), when.minute(), when.second()]);
    let pair = |number: u8| [b'0' + number / 10, b'0' + number % 10];
    let (mut format, mut length) = (format.bytes(), 0);
    let mut put = |bytes: &[u8]| {
        length += bytes.len();
        place.get_mut(length - bytes.len()..length).map(|place| place.copy_from_slice(bytes))
    };
    while let Some(sign) = format.next() {
        match if sign == b'%' { Some(part_of(format.next()?)?) } else { None } {
            None => put(&[sign])?,
            Some(0) if year < 0 => return None,
            Some(0) => put([pair((year / 100) as u8), pair((year % 100) as u8)].as_flattened())?,
            Some(part) => put(&pair(small[part - 1] as u8))?,
        }
    }
    str::from_utf8(&place[..length]).ok()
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
            assert!(write(&format, when, &mut [0; 32]).is_none_or(|ours| ours == text), "{format} {when}");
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
