//! Writes rows as JSON Lines.

use std::collections::HashSet;

use crate::Result;
use crate::data::Value;
use crate::functions::json;
use crate::job::{DestinationSpec, Job, Key, LineEnd};

pub(super) struct Objects {
    /// What stands before each value: a comma if it is not the first, its key and a colon.
    keys: Vec<Vec<u8>>,
    end: &'static [u8],
}

impl Objects {
    pub fn new(job: &Job, key: Key, spec: &DestinationSpec, names: &[String]) -> Result<Self> {
        let csv_keys = [
            ("delimiter", spec.delimiter.is_some()),
            ("quote", spec.quote.is_some()),
            ("header", spec.header.is_some()),
            ("null", spec.null.is_some()),
            ("spreadsheet", spec.spreadsheet.is_some()),
        ];
        job.refuse_keys(key, &csv_keys, "is for CSV, and this file is JSON Lines")?;
        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        for name in names {
            if !seen.insert(name) {
                return Err(job.mistake(key, format!("a JSON object cannot have two columns named `{name}`")));
            }
            let mut before = Vec::from(if keys.is_empty() { "" } else { "," });
            json::write(Value::Text(name), &mut before)?;
            before.push(b':');
            keys.push(before);
        }
        Ok(Self { keys, end: if spec.line_end == Some(LineEnd::Crlf) { b"}\r\n" } else { b"}\n" } })
    }

    pub fn row(&self, row: &[Value], out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        for (key, value) in self.keys.iter().zip(row) {
            out.extend_from_slice(key);
            json::write(*value, out)?;
        }
        out.extend_from_slice(self.end);
        Ok(())
    }
}
