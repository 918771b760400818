//! Tidying what people type, and reading and writing amounts as accountants do.

use rust_decimal::{Decimal, RoundingStrategy};
use unicode_normalization::UnicodeNormalization;

use super::{Context, decimal, text};
use crate::data::Value;
use crate::{Error, Result};

group! {
    /// An amount may have a currency sign (`$`, `€`, `£`, `¥`, `₹`) and grouped thousands. A minus at
    /// either end, or parentheses, make it negative. Its decimal mark is `.` unless you give `,`. Groups must
    /// be whole, so `1,5` is refused and never read as 15.
    "Cleaning and amounts", cx;

    /// Trims, and turns each run of white space into one space.
    /// " a \t b ".collapse_spaces() => "a b"
    "collapse_spaces" (text: TEXT) -> TEXT = cx.interleave(text.split_whitespace(), " ", text.len())?;
    /// Starts each word with a capital, and puts the rest in lower case.
    /// "MARY-ANN o'neil's".title_case() => "Mary-Ann O'Neil's"
    "title_case" (text: TEXT) -> TEXT = title_case(cx, text)?;
    /// Removes accents, and the strokes of ø, ł and đ.
    /// "Łódź café".strip_accents() => "Lodz cafe"
    "strip_accents" (text: TEXT) -> TEXT = if text.is_ascii() { text } else {
        cx.collect(text.nfd().filter_map(without_accent).nfc(), text.len())?
    };
    /// The digits 0 to 9, without anything else.
    /// "(555) 010-99".digits() => "55501099"
    "digits" (text: TEXT) -> TEXT = cx.collect(text.chars().filter(char::is_ascii_digit), text.len())?;
    /// Reads an amount as a decimal.
    /// "($1,234.50)".parse_amount() => -1234.50
    "parse_amount" (text: TEXT) -> DECIMAL = strict_amount(cx, text, ".")?,
        (text: TEXT, mark: TEXT | CHAR) -> DECIMAL = strict_amount(cx, text, mark)?;
    /// Reads an amount, or gives null.
    /// "1.234,5-".try_parse_amount(",") => -1234.5
    "try_parse_amount" (text: TEXT | NULL) -> DECIMAL | NULL = amount(cx, cx.text_of(text)?, ".")?,
        (text: TEXT | NULL, mark: TEXT | CHAR) -> DECIMAL | NULL = amount(cx, cx.text_of(text)?, mark)?;
    /// Rounds as `round` does, and writes the number with a separator of thousands and a decimal mark.
    /// 1234.5.format_number(2, ".", ",") => "1.234,50"
    "format_number" (x: NUMBER, places: INT) -> TEXT = format_number(cx, x, places, "", ".")?,
        (x: NUMBER, places: INT, thousands: TEXT | CHAR) -> TEXT =
            format_number(cx, x, places, thousands, ".")?,
        (x: NUMBER, places: INT, thousands: TEXT | CHAR, mark: TEXT | CHAR) -> TEXT =
            format_number(cx, x, places, thousands, mark)?;
}

fn title_case<'a>(cx: &'a Context, text: &'a str) -> Result<&'a str> {
    let mut titled = cx.builder(text.len())?;
    let mut word_length = 0;
    for letter in text::lower(cx, text)?.chars() {
        titled.extend([if word_length == 0 { text::only(letter.to_uppercase(), letter) } else { letter }])?;
        // An apostrophe starts a word only after a single letter: O'Neil, but Neil's.
        let is_inner_apostrophe = matches!(letter, '\'' | '’') && word_length > 1;
        let is_in_word = letter.is_alphanumeric() || is_accent(letter) || is_inner_apostrophe;
        word_length = if is_in_word { word_length + 1 } else { 0 };
    }
    Ok(titled.finish())
}

/// Other combining marks, such as the vowels of Devanagari, are part of a word's spelling.
fn is_accent(letter: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&letter)
}

fn without_accent(letter: char) -> Option<char> {
    let plain = "øØłŁđĐ".chars().zip("oOlLdD".chars()).find(|(stroked, _)| *stroked == letter);
    (!is_accent(letter)).then_some(plain.map_or(letter, |(_, plain)| plain))
}

fn strict_amount(cx: &Context, text: &str, mark: &str) -> Result<Decimal> {
    amount(cx, text, mark)?.ok_or_else(|| {
        Error::row(format!(
            "cannot read {} as an amount with the decimal mark `{mark}`",
            Value::Text(text).quoted()
        ))
        .remedy(
            "give the mark, as in parse_amount(text, \",\"); try_parse_amount() gives null for such a value",
        )
    })
}

fn amount(cx: &Context, text: &str, mark: &str) -> Result<Option<Decimal>> {
    let other_mark = match mark {
        "." => ',',
        "," => '.',
        _ => {
            return Err(Error::row(format!(
                "the decimal mark is `.` or `,`, not {}",
                Value::Text(mark).quoted()
            )));
        }
    };
    let (is_negative, number) = unsigned(text);
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
    let groups = whole.split([other_mark, ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !(groups.clone().all(is_digits) && is_digits(fraction) && are_thousands(groups.clone())) {
        return Ok(None);
    }
    let digits = cx.interleave(groups.chain([".", fraction]), "", number.len() + 1)?;
    Ok(decimal::parse(digits).map(|size| if is_negative { -size } else { size }))
}

/// Whether an amount is negative, and what is left of it without its sign and currency.
fn unsigned(text: &str) -> (bool, &str) {
    let is_padding = |letter: char| letter.is_whitespace() || "$€£¥₹".contains(letter);
    let text = text.trim_matches(is_padding);
    let negative = (text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')))
        .or_else(|| text.strip_prefix(['-', '−']))
        .or_else(|| text.strip_suffix(['-', '−']));
    (negative.is_some(), negative.or(text.strip_prefix('+')).unwrap_or(text).trim_matches(is_padding))
}

/// Inner groups may have two digits, as in the Indian 12,34,567.
fn are_thousands<'a>(mut groups: impl Iterator<Item = &'a str> + Clone) -> bool {
    let first = groups.next().unwrap_or_default();
    groups.clone().last().is_none_or(|last| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && last.len() == 3
            && groups.all(|group| matches!(group.len(), 2 | 3))
    })
}

fn format_number<'a>(
    cx: &'a Context,
    number: Value,
    places: i64,
    thousands: &str,
    mark: &str,
) -> Result<&'a str> {
    if thousands == mark && places > 0 {
        return Err(Error::row(format!("`{mark}` cannot both separate thousands and mark decimals"))
            .remedy("give both, as in format_number(x, 2, \".\", \",\")"));
    }
    let rounded = decimal::round(number, places, RoundingStrategy::MidpointAwayFromZero)?;
    let digits = cx.display(rounded.abs())?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let ends = (1..whole.len() + 1).rev().step_by(3).rev();
    let grouped =
        cx.interleave(ends.map(|end| &whole[end.saturating_sub(3)..end]), thousands, digits.len())?;
    let sign = if rounded < Decimal::ZERO { "-" } else { "" };
    cx.concat(&[sign, grouped, if places > 0 { mark } else { "" }, fraction])
}
