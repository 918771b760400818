//! What the database says of a table.

use rusqlite::OptionalExtension;

use super::field::{Collation, Field};
use crate::sqlite::{Affinity, Connection, quote};

#[derive(Debug)]
pub(super) struct Schema {
    /// The name as the database spells it.
    pub name: String,
    /// `table`, `view` or `virtual`.
    pub kind: String,
    pub fields: Vec<Field>,
    /// The column that is the whole primary key, if one is.
    pub primary: Option<usize>,
    /// Whether that column is the rowid, so that SQLite numbers it.
    pub numbered: bool,
    /// The SQL names of what picks out one row: the rowid, or else the primary key.
    pub identity: Vec<String>,
    /// The columns of all unique indexes. `None` is an expression, or the condition of a partial one.
    pub unique: Vec<Option<String>>,
    /// Whether a CHECK or a generated column ties one column to another.
    pub has_checks: bool,
    pub has_indexes: bool,
    pub has_triggers: bool,
    pub has_conflict_clause: bool,
    pub has_parents: bool,
    /// The columns that refer to this table, its own included.
    pub children: Vec<Reference>,
}

/// One column of a foreign key.
#[derive(Debug)]
pub(super) struct Reference {
    pub table: String,
    pub column: String,
    pub parent_column: Option<String>,
    pub on_delete: String,
}

impl Schema {
    pub fn read(connection: &Connection, name: &str) -> rusqlite::Result<Option<Self>> {
        let listed = "SELECT name, type, wr, strict FROM pragma_table_list(?) WHERE schema = 'main'";
        let found = connection.query_row(listed, [name], |row| row.try_into()).optional()?;
        let Some::<(String, String, bool, bool)>((name, kind, without_rowid, strict)) = found else {
            return Ok(None);
        };
        let holds = |query: &str| connection.prepare(query)?.exists([&name]);

        let (fields, primary_key) = read_fields(connection, &name, &kind, strict)?;
        let primary = primary_key.first().copied().filter(|_| primary_key.len() == 1);
        let key_has_index = holds("SELECT 1 FROM pragma_index_list(?, 'main') WHERE origin = 'pk'")?;
        let rowid = ["rowid", "_rowid_", "oid"]
            .into_iter()
            .find(|rowid| !without_rowid && !fields.iter().any(|field| field.is_named(rowid)));
        let identity = match rowid {
            Some(rowid) => vec![rowid.into()],
            None => primary_key.iter().map(|&column| quote(&fields[column].name)).collect(),
        };

        let mut unique = connection.prepare(
            "SELECT iif(list.partial, NULL, info.name)
             FROM pragma_index_list(?, 'main') AS list, pragma_index_info(list.name, 'main') AS info
             WHERE list.\"unique\"",
        )?;
        let unique = unique.query_map([&name], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mentions = |word| {
            let pattern = format!("'*[^A-Z_]{word}[^A-Z_]*'");
            holds(&format!("SELECT 1 FROM main.sqlite_schema WHERE name = ? AND upper(sql) GLOB {pattern}"))
        };
        Ok(Some(Self {
            unique,
            has_checks: mentions("CHECK")? || fields.iter().any(|field| field.generated),
            numbered: primary.is_some() && !key_has_index,
            has_triggers: holds(
                "SELECT 1 FROM (SELECT * FROM main.sqlite_schema UNION ALL SELECT * FROM temp.sqlite_schema)
                 WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE",
            )?,
            has_conflict_clause: mentions("CONFLICT")?,
            has_indexes: holds("SELECT 1 FROM pragma_index_list(?, 'main')")?,
            has_parents: holds("SELECT 1 FROM pragma_foreign_key_list(?, 'main')")?,
            children: read_children(connection, &name)?,
            name,
            kind,
            fields,
            primary,
            identity,
        }))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.is_named(name))
    }

    /// Whether SQLite gives this column the next number when an insert leaves it null.
    pub fn numbers(&self, field: &Field) -> bool {
        self.numbered && self.primary.is_some_and(|column| self.fields[column].name == field.name)
    }

    /// Whether writing one row can change, or depend on, other rows of the table.
    pub fn is_self_dependent(&self) -> bool {
        self.has_triggers || self.children.iter().any(|child| child.table == self.name)
    }
}

/// The columns, and the positions of those in the primary key.
fn read_fields(
    connection: &Connection,
    name: &str,
    kind: &str,
    strict: bool,
) -> rusqlite::Result<(Vec<Field>, Vec<usize>)> {
    let (mut fields, mut primary_key) = (Vec::new(), Vec::new());
    let mut columns = connection.prepare(
        "SELECT name, type, \"notnull\", dflt_value NOT NULL, pk, hidden FROM pragma_table_xinfo(?, 'main')",
    )?;
    for column in columns.query_map([name], |row| row.try_into())? {
        let (column, declared, required, has_default, pk, hidden): (String, String, _, _, bool, u8) = column?;
        let collation = match kind {
            "table" => connection.column_metadata(Some("main"), name, column.as_str())?.1,
            _ => None,
        };
        primary_key.extend(pk.then_some(fields.len()));
        fields.push(Field {
            name: column,
            affinity: if strict && declared == "ANY" { Affinity::None } else { Affinity::of(&declared) },
            collation: Collation::named(&collation.unwrap_or_default().to_string_lossy()),
            required,
            has_default,
            generated: hidden > 1,
            output: None,
            expects_text: true,
        });
    }
    Ok((fields, primary_key))
}

fn read_children(connection: &Connection, name: &str) -> rusqlite::Result<Vec<Reference>> {
    let mut references = connection.prepare(
        "SELECT child.name, key.\"from\", key.on_delete, coalesce(key.\"to\",
                    (SELECT name FROM pragma_table_info(?1, 'main') WHERE pk = key.seq + 1))
             FROM main.sqlite_schema AS child, pragma_foreign_key_list(child.name, 'main') AS key
             WHERE child.type = 'table' AND key.\"table\" = ?1 COLLATE NOCASE",
    )?;
    let children = references.query_map([name], |row| {
        let (table, column, on_delete, parent_column) = row.try_into()?;
        Ok(Reference { table, column, parent_column, on_delete })
    })?;
    children.collect()
}
