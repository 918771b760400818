//! Values as JSON text.

use std::io::Write;

use crate::data::Value;
use crate::functions::access;
use crate::{Error, Result};

/// Appends the JSON of a value. After an error, `out` holds a part of it.
#[inline]
pub(crate) fn write(value: Value, out: &mut Vec<u8>) -> Result<()> {
    write_up_to(value, out, u64::MAX)
}

/// Stops early once `out` is longer than `limit`.
pub(super) fn write_up_to(value: Value, out: &mut Vec<u8>, limit: u64) -> Result<()> {
    let mut write_items = |[open, close]: [u8; 2], items: &mut dyn Iterator<Item = (Option<&str>, Value)>| {
        out.push(open);
        for (position, (key, item)) in items.enumerate() {
            if out.len() as u64 > limit {
                break;
            }
            if position > 0 {
                out.push(b',');
            }
            if let Some(key) = key {
                write(Value::Text(key), out)?;
                out.push(b':');
            }
            write_up_to(item, out, limit)?;
        }
        out.push(close);
        Ok(())
    };
    let written = match value {
        Value::Array(items) => return write_items(*b"[]", &mut items.iter().map(|item| (None, *item))),
        Value::Map(_) | Value::Row(_) => {
            return write_items(*b"{}", &mut access::entries(value).map(|(key, item)| (Some(key), item)));
        }
        Value::Float(number) if !number.is_finite() => {
            let error = Error::row(format!("JSON has no way to write the float {value}"));
            return Err(error.remedy("test it with is_finite(), and write null instead"));
        }
        Value::Null | Value::Unassigned => out.write_all(b"null"),
        Value::Int(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Value::Bool(flag) => out.write_all(if flag { b"true" } else { b"false" }),
        Value::Float(_) | Value::Decimal(_) => write!(out, "{value}"),
        Value::Text(text) => serde_json::to_writer(out, text).map_err(Into::into),
        Value::Char(letter) => serde_json::to_writer(out, &letter).map_err(Into::into),
        Value::Blob(_) | Value::Date(_) | Value::DateTime(_) => write!(out, "\"{value}\""),
    };
    written.map_err(|cause| Error::failure(format!("cannot write JSON: {cause}")))
}
