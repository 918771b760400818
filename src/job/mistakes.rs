//! Errors that point into the job file.

use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::{Job, Key};
use crate::error::{Document, Place};
use crate::{Error, Result};

impl Job {
    /// A mistake that points at `key`, or at the nearest table around it that the file has.
    pub(crate) fn mistake(&self, key: Key, message: impl Into<String>) -> Error {
        Error::mistake(message).at(self.place(key))
    }

    /// A mistake that points at `name` in the section at `key`.
    pub(crate) fn mistake_in(&self, key: Key, name: &str, message: impl Into<String>) -> Error {
        self.mistake(&[key, &[name]].concat(), message)
    }

    /// Refuses the first of `keys`, in the section at `section`, that is marked as set.
    pub(crate) fn refuse_keys(&self, section: Key, keys: &[(&str, bool)], reason: &str) -> Result<()> {
        match keys.iter().find(|(_, set)| *set) {
            Some((name, _)) => Err(self.mistake_in(section, name, format!("`{name}` {reason}"))),
            None => Ok(()),
        }
    }

    pub(crate) fn place(&self, key: Key) -> Option<Place> {
        let root = DeValue::Table(DeTable::parse(&self.document.text).ok()?.into_inner());
        let (mut value, mut range) = (&root, None);
        for name in key {
            let Some((name, inner)) = value.as_table().and_then(|table| table.get_key_value(*name)) else {
                break;
            };
            value = inner.get_ref();
            range = Some(if value.is_table() { name.span() } else { inner.span() });
        }
        Some(Place { document: self.document.clone(), range: range? })
    }

    /// The place of the word at byte `offset` of `text`, which is part of the value of `key`.
    pub(crate) fn place_within(&self, key: Key, text: &str, offset: usize) -> Option<Place> {
        let mut place = self.place(key)?;
        let written = &self.document.text[place.range.clone()];
        // With escapes in the value, offsets do not carry over; the whole value is marked then.
        if let (Some(start), Some(rest)) = (written.find(text), text.get(offset..)) {
            let start = place.range.start + start + offset;
            let word = rest.find(|letter: char| !letter.is_alphanumeric() && !"_.$:".contains(letter));
            place.range = start..start + word.unwrap_or(rest.len());
        }
        Some(place)
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion.
pub(super) fn explain(error: &toml::de::Error, document: &Arc<Document>) -> Error {
    let message = error.message();
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = [("unknown field", "key"), ("unknown variant", "value"), ("unknown type", "type")];
    let explained = match (unknown.iter().find(|(start, _)| message.starts_with(start)), names.next()) {
        (Some((_, what)), Some(wrong)) => {
            Error::mistake(format!("unknown {what} `{wrong}`")).suggest(wrong, names)
        }
        _ => in_toml_terms(message),
    };
    explained.at(Place { document: document.clone(), range: error.span().unwrap_or(0..0) })
}

/// Serde's message, with a remedy for a single value where a list or a table belongs.
fn in_toml_terms(message: &str) -> Error {
    let shapes = [("a sequence", "a list", "[\"a\"]"), ("a map", "a table", "{ name = \"a\" }")];
    match shapes.iter().find(|(expected, ..)| message.ends_with(&format!("expected {expected}"))) {
        Some((_, shape, example)) => {
            Error::mistake(format!("this must be {shape}")).remedy(format!("write it like {example}"))
        }
        None => Error::mistake(message.replace("missing field", "missing key")),
    }
}
