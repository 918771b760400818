//! Searching, cutting and changing text. A part of a text borrows from it.

use encoding_rs::Encoding;

use super::{Context, access};
use crate::Result;
use crate::data::{Value, short_text};

group! {
    /// These return their result and never change the text that they are called on: write
    /// `name = name.trim()`. Positions and lengths count characters.
    "Text", cx;

    /// Removes white space at both ends, or else any of the given characters.
    /// " a b ".trim() => "a b"
    "trim" (text: TEXT) -> TEXT = text.trim(),
        (text: TEXT, characters: TEXT | CHAR) -> TEXT =
            text.trim_matches(|letter| characters.contains(letter));
    /// Trims the start only.
    /// "0070".trim_start("0") => "70"
    "trim_start" (text: TEXT) -> TEXT = text.trim_start(),
        (text: TEXT, characters: TEXT | CHAR) -> TEXT =
            text.trim_start_matches(|letter| characters.contains(letter));
    /// Trims the end only.
    /// " a ".trim_end() => " a"
    "trim_end" (text: TEXT) -> TEXT = text.trim_end(),
        (text: TEXT, characters: TEXT | CHAR) -> TEXT =
            text.trim_end_matches(|letter| characters.contains(letter));
    /// In upper case.
    /// "Straße".to_upper() => "STRASSE"
    "to_upper" (text: TEXT) -> TEXT = upper(cx, text)?,
        (letter: CHAR) -> CHAR = only(letter.to_uppercase(), letter);
    /// In lower case.
    /// "ÉTÉ".to_lower() => "été"
    "to_lower" (text: TEXT) -> TEXT = lower(cx, text)?,
        (letter: CHAR) -> CHAR = only(letter.to_lowercase(), letter);
    /// The same as `to_upper`.
    /// "a".make_upper() => "A"
    "make_upper" (text: TEXT) -> TEXT = upper(cx, text)?,
        (letter: CHAR) -> CHAR = only(letter.to_uppercase(), letter);
    /// The same as `to_lower`.
    /// "A".make_lower() => "a"
    "make_lower" (text: TEXT) -> TEXT = lower(cx, text)?,
        (letter: CHAR) -> CHAR = only(letter.to_lowercase(), letter);
    /// Whether it starts with the part.
    /// "invoice".starts_with("in") => true
    "starts_with" (text: TEXT, part: TEXT | CHAR) -> BOOL = text.starts_with(part);
    /// Whether it ends with the part.
    /// "a.csv".ends_with(".txt") => false
    "ends_with" (text: TEXT, part: TEXT | CHAR) -> BOOL = text.ends_with(part);
    /// The position where the part first occurs, or -1.
    /// "été".index_of("é", 1) => 2
    "index_of" (text: TEXT, part: TEXT | CHAR) -> INT = index_of(text, part, 0),
        (text: TEXT, part: TEXT | CHAR, start: INT) -> INT = index_of(text, part, start);
    /// The characters from `start`, up to `len` of them.
    /// "rowpump".sub_string(3, 2) => "pu"
    "sub_string" (text: TEXT, start: INT) -> TEXT = split_at(text, start).1,
        (text: TEXT, start: INT, len: INT) -> TEXT = left(split_at(text, start).1, len);
    /// The same as `sub_string`.
    /// "rowpump".crop(-4) => "pump"
    "crop" (text: TEXT, start: INT) -> TEXT = split_at(text, start).1,
        (text: TEXT, start: INT, len: INT) -> TEXT = left(split_at(text, start).1, len);
    /// The first `len` characters.
    /// "rowpump".left(3) => "row"
    "left" (text: TEXT, len: INT) -> TEXT = left(text, len);
    /// The last `len` characters.
    /// "rowpump".right(4) => "pump"
    "right" (text: TEXT, len: INT) -> TEXT = if len > 0 { split_at(text, -len).1 } else { "" };
    /// The same as `left`.
    /// "row".truncate(10) => "row"
    "truncate" (text: TEXT, len: INT) -> TEXT = left(text, len);
    /// Replaces every occurrence.
    /// "a-b-c".replace("-", "+") => "a+b+c"
    "replace" (text: TEXT, part: TEXT | CHAR, with: TEXT | CHAR) -> TEXT = replace(cx, text, part, with)?;
    /// Removes every occurrence.
    /// "1 000 000".remove(" ") => "1000000"
    "remove" (text: TEXT, part: TEXT | CHAR) -> TEXT = replace(cx, text, part, "")?;
    /// Replaces one character, if there is one at that position.
    /// "cat".set(0, 'b') => "bat"
    "set" (text: TEXT, at: INT, letter: CHAR) -> TEXT = set(cx, text, at, letter)?.unwrap_or(text);
    /// Adds the text of a value to the end.
    /// "no. ".append(5) => "no. 5"
    "append" (text: TEXT, value: ANY) -> TEXT = cx.join(&[Value::Text(text), value], "")?;
    /// The text so many times over.
    /// "ab".repeat(2) => "abab"
    "repeat" (text: TEXT, times: INT) -> TEXT =
        padding(cx, "", times.saturating_mul(length(text) as i64), text)?;
    /// The empty text.
    /// "a".clear() => ""
    "clear" (text: TEXT) -> TEXT = "";
    /// Fills the start up to a length, with spaces unless told. Longer text is not cut.
    /// "42".pad_left(5, '0') => "00042"
    "pad_left" (text: TEXT, len: INT) -> TEXT = cx.concat(&[padding(cx, text, len, " ")?, text])?,
        (text: TEXT, len: INT, fill: TEXT | CHAR) -> TEXT =
            cx.concat(&[padding(cx, text, len, fill)?, text])?;
    /// Fills the end up to a length.
    /// "ab".pad_right(4) => "ab  "
    "pad_right" (text: TEXT, len: INT) -> TEXT = cx.concat(&[text, padding(cx, text, len, " ")?])?,
        (text: TEXT, len: INT, fill: TEXT | CHAR) -> TEXT =
            cx.concat(&[text, padding(cx, text, len, fill)?])?;
    /// The same as `pad_right`.
    /// "ab".pad(5, ".-") => "ab.-."
    "pad" (text: TEXT, len: INT, fill: TEXT | CHAR) -> TEXT =
        cx.concat(&[text, padding(cx, text, len, fill)?])?;
    /// Splits at each separator into at most `parts` parts, at white space, or in two at a position.
    /// "a,b,,c".split(",") => ["a", "b", "", "c"]
    "split" (text: TEXT, separator: TEXT | CHAR) -> ARRAY = split(cx, text, separator)?,
        (text: TEXT, separator: TEXT | CHAR, parts: INT) -> ARRAY =
            cx.array(text.splitn(most_parts(text, parts), separator))?,
        (text: TEXT) -> ARRAY = cx.array(text.split_whitespace().chain(text.is_empty().then_some("")))?,
        (text: TEXT, at: INT) -> ARRAY = cx.array(<[&str; 2]>::from(split_at(text, at)))?;
    /// The lines, without their line ends.
    /// "a\r\nb\n".lines() => ["a", "b"]
    "lines" (text: TEXT) -> ARRAY = cx.array(text.lines())?;
    /// How many times the part occurs, without overlap.
    /// "a,b,c".count(",") => 2
    "count" (text: TEXT, part: TEXT | CHAR) -> INT = text.matches(part).count();
    /// Splits from the end, and gives the last part first.
    /// "a.b.c".split_rev(".", 2) => ["c", "a.b"]
    "split_rev" (text: TEXT, separator: TEXT | CHAR) -> ARRAY =
            cx.array(text.rsplitn(most_parts(text, i64::MAX), separator))?,
        (text: TEXT, separator: TEXT | CHAR, parts: INT) -> ARRAY =
            cx.array(text.rsplitn(most_parts(text, parts), separator))?;
    /// The characters.
    /// "ab".to_chars() => ['a', 'b']
    "to_chars" (text: TEXT) -> ARRAY = cx.array(text.chars())?;
    /// The characters, from `start` and up to `len` of them.
    /// "abc".chars(1) => ['b', 'c']
    "chars" (text: TEXT) -> ARRAY = cx.array(text.chars())?,
        (text: TEXT, start: INT) -> ARRAY = cx.array(split_at(text, start).1.chars())?,
        (text: TEXT, start: INT, len: INT) -> ARRAY = cx.array(left(split_at(text, start).1, len).chars())?;
    /// The length in bytes of UTF-8.
    /// "café".bytes() => 5
    "bytes" (text: TEXT) -> INT = text.len();
}

#[inline]
pub(super) fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The byte offset of `part`. On short fields a plain scan is over before `str::find` has set up.
#[inline(always)]
pub(super) fn find(text: &str, part: &str) -> Option<usize> {
    match part.as_bytes() {
        [only] => short_text::position(*only, text.as_bytes()),
        // Longer texts and parts are worth the setting up of a proper search.
        [first, rest @ ..] if text.len() <= 64 && rest.len() < 8 => {
            let (bytes, mut after) = (text.as_bytes(), 0);
            loop {
                after += short_text::position(*first, &bytes[after..])? + 1;
                if bytes[after..].iter().take(rest.len()).eq(rest) {
                    return Some(after - 1);
                }
            }
        }
        _ => memchr::memmem::find(text.as_bytes(), part.as_bytes()),
    }
}

/// Splits before a character, or at the nearest end. It reads no further than that character.
#[inline]
fn split_at(text: &str, at: i64) -> (&str, &str) {
    let (bytes, count) = (text.as_bytes(), at.unsigned_abs().min(text.len() as u64) as usize);
    let guess = access::start(at, text.len());
    text.split_at(match at {
        0.. if bytes[..guess].is_ascii() => guess,
        0.. => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
        _ if bytes[guess..].is_ascii() => guess,
        _ => text.char_indices().nth_back(count - 1).map_or(0, |(offset, _)| offset),
    })
}

#[inline]
fn left(text: &str, len: i64) -> &str {
    split_at(text, len.max(0)).0
}

#[inline]
pub(super) fn char_at(text: &str, at: i64) -> Option<char> {
    let (before, rest) = split_at(text, at);
    let is_before_start = at < 0 && before.is_empty() && at.unsigned_abs() > length(text) as u64;
    rest.chars().next().filter(|_| !is_before_start)
}

/// The text with one character replaced, if it has one at that position.
pub(super) fn set<'a>(cx: &'a Context, text: &str, at: i64, letter: char) -> Result<Option<&'a str>> {
    let Some(old) = char_at(text, at) else { return Ok(None) };
    let (before, rest) = split_at(text, at);
    cx.concat(&[before, letter.encode_utf8(&mut [0; 4]), &rest[old.len_utf8()..]]).map(Some)
}

fn index_of(text: &str, part: &str, start: i64) -> i64 {
    let (before, rest) = split_at(text, start);
    let found = find(rest, part).filter(|_| !rest.is_empty());
    found.map_or(-1, |offset| length(&text[..before.len() + offset]) as i64)
}

fn upper<'a>(cx: &'a Context, text: &'a str) -> Result<&'a str> {
    change_case(cx, text, b'a'..=b'z', str::make_ascii_uppercase, char::to_uppercase)
}

pub(super) fn lower<'a>(cx: &'a Context, text: &'a str) -> Result<&'a str> {
    // Only this letter's lower case depends on its neighbours.
    if short_text::position("Σ".as_bytes()[0], text.as_bytes()).is_some() && text.contains('Σ') {
        return cx.concat(&[&text.to_lowercase()]);
    }
    change_case(cx, text, b'A'..=b'Z', str::make_ascii_lowercase, char::to_lowercase)
}

#[inline]
fn change_case<'a, Letters: Iterator<Item = char>>(
    cx: &'a Context,
    text: &'a str,
    changing: std::ops::RangeInclusive<u8>,
    change_ascii: impl Fn(&mut str),
    change: impl Fn(char) -> Letters,
) -> Result<&'a str> {
    if short_text::is_ascii_without(changing, text.as_bytes()) {
        return Ok(text);
    }
    let copy = cx.arena.alloc_str(text);
    change_ascii(copy);
    if text.is_ascii() {
        return Ok(copy);
    }
    let (mut changed, mut rest) = (cx.builder(text.len())?, &*copy);
    while let at = Encoding::ascii_valid_up_to(rest.as_bytes())
        && at < rest.len()
    {
        let mut letters = rest[at..].chars();
        changed.push(&rest[..at])?;
        changed.extend(letters.next().into_iter().flat_map(&change))?;
        rest = letters.as_str();
    }
    changed.push(rest)?;
    Ok(changed.finish())
}

/// A char keeps its case where the other case takes several, as for `ß`.
pub(super) fn only(mut letters: impl ExactSizeIterator<Item = char>, original: char) -> char {
    letters.next().filter(|_| letters.len() == 0).unwrap_or(original)
}

/// Empty text is one part, whatever the separator.
fn most_parts(text: &str, parts: i64) -> usize {
    if text.is_empty() { 1 } else { usize::try_from(parts.max(1)).unwrap_or(usize::MAX) }
}

/// `str::split` for a separator that is not empty, on the quicker `find`.
#[inline(always)]
fn pieces<'a>(text: &'a str, separator: &str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = find(text, separator) else { return Some(text) };
        rest = Some(&text[at + separator.len()..]);
        Some(&text[..at])
    })
}

fn split<'a>(cx: &'a Context, text: &'a str, separator: &str) -> Result<&'a [Value<'a>]> {
    if separator.is_empty() {
        cx.array(text.splitn(most_parts(text, i64::MAX), separator))
    } else {
        cx.array(pieces(text, separator))
    }
}

fn replace<'a>(cx: &'a Context, text: &'a str, part: &str, with: &str) -> Result<&'a str> {
    if text.is_empty() || find(text, part).is_none() {
        return Ok(text);
    }
    if part.is_empty() {
        cx.interleave(text.split(part), with, text.len())
    } else {
        cx.interleave(pieces(text, part), with, text.len())
    }
}

/// What `text` lacks to be `len` characters long.
fn padding<'a>(cx: &'a Context, text: &str, len: i64, fill: &str) -> Result<&'a str> {
    let missing = usize::try_from(len).unwrap_or(0).saturating_sub(length(text));
    cx.collect(fill.chars().cycle().take(missing), missing)
}
