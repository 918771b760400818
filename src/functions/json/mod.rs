//! JSON to values and back, for scripts and for JSON Lines files. No number loses a digit either way.

pub(crate) mod scan;
mod writing;

use std::fmt;

use bumpalo::collections::Vec as ArenaVec;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub(crate) use self::writing::write;
use self::writing::write_up_to;
use super::context::MAX_DEPTH;
use super::{Context, access, decimal};
use crate::data::{Arena, Value};
use crate::{Error, ErrorKind, Result};

group! {
    /// An object becomes a map. A whole number becomes an int, and any other a decimal. A number that a
    /// decimal cannot hold becomes a float, or stays text if that would lose digits.
    "JSON", cx;

    /// Reads JSON.
    /// parse_json(#"{"price": 1.50}"#).price => 1.50
    "parse_json" (text: TEXT) -> NULL | BOOL | NUMBER | TEXT | ARRAY | MAP = parse_within_limits(cx, text)?;
    /// Reads JSON, or gives null.
    /// try_parse_json("{") => ()
    "try_parse_json" (text: TEXT) -> NULL | BOOL | NUMBER | TEXT | ARRAY | MAP =
            match parse_within_limits(cx, text) {
                Err(error) if error.kind() == ErrorKind::Row => Value::Null,
                other => other?,
            },
        (nothing: NULL) -> NULL = nothing;
    /// Writes JSON. A row keeps its column order; dates and blobs become strings.
    /// to_json([1, (), true]) => "[1,null,true]"
    "to_json" (value: ANY) -> TEXT = {
        let mut json = Vec::with_capacity(128);
        write_up_to(value, &mut json, cx.limits.text_size.as_u64())?;
        cx.concat(&[&String::from_utf8_lossy(&json)])?
    };
}

fn parse_within_limits<'a>(cx: &'a Context, text: &'a str) -> Result<Value<'a>> {
    let value = parse(text, &cx.arena)?;
    match value {
        Value::Array(items) => cx.admit_items(0, items).map(|()| value),
        Value::Map(_) => access::map(cx, access::entries(value)),
        _ => Ok(value),
    }
}

/// The value of a JSON text. Strings without escapes borrow from it.
pub(crate) fn parse<'a>(text: &'a str, arena: &'a Arena) -> Result<Value<'a>> {
    scan::whole(text, arena).map_or_else(|| by_serde(text, arena), Ok)
}

fn by_serde<'a>(text: &'a str, arena: &'a Arena) -> Result<Value<'a>> {
    let whole = serde_json::from_str::<&RawValue>(text).map_err(|cause| invalid(text, cause))?;
    convert(whole.get(), arena, 1)
}

/// The keys of a JSON object in their written order, each with the JSON text of its value.
pub(crate) fn members<'a>(text: &'a str, arena: &'a Arena) -> Result<&'a [(&'a str, &'a str)]> {
    if !text.trim_start().starts_with('{') {
        return Err(Error::row(format!("{} is not a JSON object", Value::Text(text).quoted())));
    }
    children(text, arena)
}

/// The value of a JSON text that `members` gave, and so has checked.
#[inline]
pub(crate) fn member<'a>(json: &'a str, arena: &'a Arena) -> Result<Value<'a>> {
    convert(json, arena, 2)
}

/// Takes a container apart by one level, because serde would hand its numbers over as floats.
fn children<'a>(text: &'a str, arena: &'a Arena) -> Result<&'a [(&'a str, &'a str)]> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let children = reader.deserialize_any(Children(arena));
    children.and_then(|children| reader.end().map(|()| children)).map_err(|cause| invalid(text, cause))
}

struct Children<'a>(&'a Arena);

impl<'a> Visitor<'a> for Children<'a> {
    /// The items of an array have empty keys.
    type Value = &'a [(&'a str, &'a str)];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut children = ArenaVec::new_in(self.0);
        while let Some(item) = items.next_element::<&RawValue>()? {
            children.push(("", item.get()));
        }
        Ok(children.into_bump_slice())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut children = ArenaVec::new_in(self.0);
        while let Some((key, value)) = entries.next_entry::<&RawValue, &RawValue>()? {
            children.push((unquote(key.get(), self.0).map_err(serde::de::Error::custom)?, value.get()));
        }
        Ok(children.into_bump_slice())
    }
}

/// `json` is one well-formed value with no space around it.
fn convert<'a>(json: &'a str, arena: &'a Arena, depth: usize) -> Result<Value<'a>> {
    Ok(match json.as_bytes()[0] {
        b'n' => Value::Null,
        b't' => Value::Bool(true),
        b'f' => Value::Bool(false),
        b'"' => Value::Text(unquote(json, arena).map_err(|cause| invalid(json, cause))?),
        b'[' | b'{' if depth > MAX_DEPTH => {
            return Err(Error::row(format!("the JSON is nested more than {MAX_DEPTH} deep")));
        }
        b'[' => {
            let items = children(json, arena)?.iter().map(|(_, item)| convert(item, arena, depth + 1));
            Value::Array(arena.alloc_slice_try_fill_iter(items)?)
        }
        b'{' => {
            let entries = children(json, arena)?.iter();
            let entries = entries.map(|(key, item)| convert(item, arena, depth + 1).map(|item| (*key, item)));
            Value::map(arena.alloc_slice_try_fill_iter(entries)?.iter().copied(), arena)
        }
        _ => number(json),
    })
}

fn unquote<'a>(json: &'a str, arena: &'a Arena) -> serde_json::Result<&'a str> {
    if json.contains('\\') {
        Ok(arena.alloc_str(&serde_json::from_str::<String>(json)?))
    } else {
        Ok(&json[1..json.len() - 1])
    }
}

fn number(json: &str) -> Value<'_> {
    let significant = |text: &str| {
        let digits: String =
            text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let is_exact = |float: &f64| float.is_finite() && significant(&format!("{float:e}")) == significant(json);
    (json.parse().ok().map(Value::Int))
        .or_else(|| decimal::parse(json).map(Value::Decimal))
        .or_else(|| json.parse().ok().filter(is_exact).map(Value::Float))
        .unwrap_or(Value::Text(json))
}

fn invalid(text: &str, cause: serde_json::Error) -> Error {
    Error::row(format!("{} is not valid JSON: {cause}", Value::Text(text).quoted()))
}
