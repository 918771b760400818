//! Recognises a statement that only copies stored columns out of one table.
//!
//! The evidence is the program that SQLite compiles, so views, aliases and generated columns need
//! no thought here: any instruction but the few below rules the statement out.

use std::collections::HashMap;

use rusqlite::Connection;

use super::record::Field;

#[derive(Debug)]
pub(crate) struct Projection {
    pub(super) schema: String,
    pub(super) root: u32,
    pub(super) width: usize,
    /// In the order of the table's columns.
    pub(super) fields: Vec<Field>,
    /// The places in a result row that hold the rowid.
    pub(super) rowids: Vec<usize>,
}

/// What the program puts in a register.
#[derive(Clone, Copy)]
enum Content {
    Null,
    Rowid,
    Column { column: usize, is_real: bool },
}

impl Projection {
    /// Result columns that are not `needed` will be null.
    pub fn of(connection: &Connection, sql: &str, needed: impl Fn(usize) -> bool) -> Option<Self> {
        let mut explained = connection.prepare(&format!("EXPLAIN {sql}")).ok()?;
        let step = |row: &rusqlite::Row| {
            Ok((row.get::<_, String>(1)?, [row.get::<_, u32>(2)?, row.get(3)?, row.get(4)?]))
        };
        let steps: Vec<_> = explained.raw_query().mapped(step).collect::<Result<_, _>>().ok()?;
        let steps: Vec<_> = steps.iter().map(|(name, operands)| (name.as_str(), *operands)).collect();
        let [
            ("Init", _),
            ("OpenRead", [_, root, schema]),
            ("Rewind", _),
            ref body @ ..,
            ("ResultRow", [first, width, _]),
            ("Next", _),
            ("Halt", _),
            ("Transaction", _),
            ("Goto", _),
        ] = steps[..]
        else {
            return None;
        };
        let registers = registers(body)?;
        let schema = connection.db_name(schema as usize).ok()?;
        let mut projection =
            Self { schema, root, width: width as usize, fields: Vec::new(), rowids: Vec::new() };
        for place in (0..width as usize).filter(|place| needed(*place)) {
            match *registers.get(&(first + place as u32))? {
                Content::Null => {}
                Content::Rowid => projection.rowids.push(place),
                Content::Column { column, is_real } => {
                    projection.fields.push(Field { column, place, is_real })
                }
            }
        }
        projection.fields.sort_by_key(|field| field.column);
        Some(projection)
    }

    pub fn is_rowid(&self, place: usize) -> bool {
        self.rowids.contains(&place)
    }
}

fn registers(body: &[(&str, [u32; 3])]) -> Option<HashMap<u32, Content>> {
    let mut registers = HashMap::new();
    for step in body {
        let (register, content) = match *step {
            ("Null", [0, to, 0]) => (to, Content::Null),
            ("Rowid", [_, to, _]) => (to, Content::Rowid),
            ("Column", [_, column, to]) => (to, Content::Column { column: column as usize, is_real: false }),
            ("RealAffinity", [to, ..]) if let Content::Column { column, .. } = *registers.get(&to)? => {
                (to, Content::Column { column, is_real: true })
            }
            _ => return None,
        };
        registers.insert(register, content);
    }
    Some(registers)
}
