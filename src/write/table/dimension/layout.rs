//! The columns of a dimension: which of them play which part, in a new table or in the user's own.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use rusqlite::OptionalExtension;
use rusqlite::types::{Value as SqlValue, ValueRef};

use super::dates::{self, Period};
use crate::job::DestinationSpec;
use crate::sqlite::quote;
use crate::write::table::field::Field;
use crate::write::table::setup::Setup;
use crate::write::table::target::Target;
use crate::{Error, Result};

const OPEN_END: &str = "9999-12-31";

/// A column that rowpump maintains: its key in the job, and its name.
type Setting<'a> = (&'static str, &'a str);

/// The settings of the surrogate key, the version's number, its start and its end.
fn settings(spec: &DestinationSpec) -> [Setting<'_>; 4] {
    [
        ("surrogate", spec.surrogate.as_deref().unwrap_or("surrogate_key")),
        ("version", spec.version.as_deref().unwrap_or("version")),
        ("valid_from", spec.valid_from.as_deref().unwrap_or("valid_from")),
        ("valid_to", spec.valid_to.as_deref().unwrap_or("valid_to")),
    ]
}

fn effective(setup: &Setup) -> Result<Option<usize>> {
    setup.spec.effective.as_ref().map(|name| setup.output("effective", name)).transpose()
}

/// Refuses an output column where rowpump keeps one of its own. `effective` may be named as the start is.
fn refuse_output(setup: &Setup, (setting, name): Setting) -> Result<()> {
    match setup.output(setting, name) {
        Ok(output) if setting != "valid_from" || Some(output) != effective(setup)? => Err(setup
            .mistake(setting, format!("the output has a column `{name}`, which a dimension maintains itself"))
            .remedy(format!("leave it out, or name another column for that: `{setting} = \"NAME\"`"))),
        _ => Ok(()),
    }
}

pub fn create(setup: &Setup) -> Result<()> {
    let spec = setup.spec;
    let [surrogate, version, from, to] = settings(spec);
    let define = |setting: Setting, declared: &str| {
        refuse_output(setup, setting).map(|()| format!("{} {declared}", quote(setting.1)))
    };
    let mut definitions = vec![define(surrogate, "INTEGER PRIMARY KEY")?];
    definitions.extend(setup.definitions(effective(setup)?));
    definitions.extend([define(version, "INTEGER")?, define(from, "TEXT")?, define(to, "TEXT")?]);
    if let Some(current) = &spec.current {
        let declared = if spec.current_values.is_some() { "TEXT" } else { "INTEGER" };
        definitions.push(define(("current", current), declared)?);
    }
    setup.create(definitions, &[&spec.key[..], &[from.1.into()]].concat())
}

/// Positions among the fields, which start with the key.
pub(super) struct Layout {
    pub versioned: Range<usize>,
    pub overwrite: Range<usize>,
    /// The output's other columns, then those of the table that a new version takes over.
    pub others: Range<usize>,
    pub from: usize,
    pub to: usize,
    pub version: Option<usize>,
    pub current: Option<Current>,
    pub surrogate: Option<Field>,
    /// The position of the surrogate key, unless SQLite numbers it.
    pub counted: Option<usize>,
    /// The column of the output that dates a row.
    pub effective: Option<usize>,
    pub open_end: Option<String>,
}

/// The flag on each key's latest version.
pub(super) struct Current {
    pub field: usize,
    yes: SqlValue,
    no: SqlValue,
}

impl Current {
    pub fn flag(&self, is_current: bool) -> ValueRef<'_> {
        if is_current { &self.yes } else { &self.no }.into()
    }
}

impl Layout {
    pub fn new(setup: &Setup, target: &Target) -> Result<(Self, Vec<Field>)> {
        let (spec, schema) = (setup.spec, &target.schema);
        let [surrogate, version, from, to] = settings(spec);
        let effective = effective(setup)?;
        let dated = spec.effective.as_deref().filter(|name| !name.eq_ignore_ascii_case(from.1));
        let dated = dated.and_then(|name| schema.field(name));

        let mut fields = setup.fields(target, effective)?;
        let listed = |names: &[String], field: &Field| names.iter().any(|name| field.is_named(name));
        fields[spec.key.len()..]
            .sort_by_key(|field| (!listed(&spec.versioned, field), !listed(&spec.overwrite, field)));
        let versioned = spec.key.len()..spec.key.len() + spec.versioned.len();
        let overwrite = versioned.end..versioned.end + spec.overwrite.len();

        // A table of the user's may number its rows in any primary key, or not at all, and need not count versions.
        let primary = schema.primary.map(|column| &schema.fields[column]);
        let primary = primary.filter(|field| !field.has_default && setup.output("key", &field.name).is_err());
        let surrogate = match primary {
            Some(primary) if spec.surrogate.is_none() => Some((surrogate.0, primary.name.as_str())),
            _ => (spec.surrogate.is_some() || schema.field(surrogate.1).is_some()).then_some(surrogate),
        };
        let version = (spec.version.is_some() || schema.field(version.1).is_some()).then_some(version);
        let current = spec.current.as_deref().map(|name| ("current", name));
        let own = maintained(setup, target, [Some(from), Some(to), version, current, surrogate])?;
        setup.require_filled(target, &[&fields[..], &own, dated.cloned().as_slice()].concat())?;
        let surrogate = surrogate.and_then(|(_, name)| schema.field(name));

        let is_known =
            |field: &Field| fields.iter().chain(&own).chain(dated).any(|known| known.name == field.name);
        let carried =
            schema.fields.iter().filter(|field| !(field.has_default || field.generated || is_known(field)));
        fields.extend(carried.filter(|field| !schema.numbers(field)).cloned().collect::<Vec<_>>());
        let others = overwrite.end..fields.len();
        fields.extend(dated.map(|field| Field { output: effective, ..field.clone() }));
        fields.extend(own.into_iter().filter(|field| !schema.numbers(field)));

        let position = |name: &str| fields.iter().position(|field| field.is_named(name));
        let [yes, no] = match &spec.current_values {
            Some(values) => values.clone().map(SqlValue::Text),
            None => [1, 0].map(SqlValue::Integer),
        };
        let layout = Self {
            versioned,
            overwrite,
            others,
            from: position(from.1).ok_or_else(|| not_dates(setup, target, from))?,
            to: position(to.1).ok_or_else(|| not_dates(setup, target, to))?,
            version: version.and_then(|(_, name)| position(name)),
            current: current.and_then(|(_, name)| position(name)).map(|field| Current { field, yes, no }),
            surrogate: surrogate.cloned(),
            counted: surrogate.and_then(|field| position(&field.name)),
            effective,
            open_end: open_end(setup, target, from, to)?,
        };
        Ok((layout, fields))
    }

    pub fn period<'a>(&self, version: &[ValueRef<'a>]) -> Period<'a> {
        Period { start: dates::start(version[self.from]), end: dates::end(version[self.to]) }
    }

    pub fn open_end(&self) -> ValueRef<'_> {
        self.open_end.as_deref().map_or(ValueRef::Null, ValueRef::from)
    }
}

/// The table's columns for these settings.
fn maintained(setup: &Setup, target: &Target, settings: [Option<Setting>; 5]) -> Result<Vec<Field>> {
    let mut fields: Vec<Field> = Vec::new();
    for (setting, name) in settings.into_iter().flatten() {
        refuse_output(setup, (setting, name))?;
        if fields.iter().any(|field| field.is_named(name)) {
            return Err(setup.mistake(setting, format!("column `{name}` has another part already")));
        }
        let field = setup.field(target, setting, name);
        fields
            .push(field.map_err(|error| error.remedy(format!("`{setting}` names the table's own column")))?);
    }
    Ok(fields)
}

fn not_dates(setup: &Setup, target: &Target, (setting, name): Setting) -> Error {
    let message =
        format!("column `{name}` of {target} must hold text such as 2024-03-01 or 2024-03-01 09:30:00");
    setup.mistake(setting, message)
}

/// The end of a current version: as the job states it, or else as the table has it.
fn open_end(setup: &Setup, target: &Target, from: Setting, to: Setting) -> Result<Option<String>> {
    const DATE: &str = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]";
    let (table, start, end) = (&target.sql_name, quote(from.1), quote(to.1));
    let sample = format!("SELECT {start} AS day FROM {table} WHERE {start} NOT NULL LIMIT 100");
    if setup.ask(&format!("SELECT 1 FROM ({sample}) WHERE NOT (day GLOB '{DATE}' OR day GLOB '{DATE} *')"))? {
        return Err(not_dates(setup, target, from));
    }
    match setup.spec.open_end.as_deref() {
        Some(stated) if stated.eq_ignore_ascii_case("null") => Ok(None),
        Some(stated)
            if Date::strptime("%F", stated).is_ok() || DateTime::strptime("%F %T%.f", stated).is_ok() =>
        {
            Ok(Some(stated.into()))
        }
        Some(_) => {
            Err(setup
                .mistake("open_end", format!("`open_end` is a date such as \"{OPEN_END}\", or \"null\"")))
        }
        None => {
            // A member that a lookup created has no dates at all, and says nothing of the table's custom.
            let open = format!("{end} IS NULL OR {end} > date('now', '+20 years')");
            let query = format!("SELECT {end} FROM {table} WHERE {start} NOT NULL AND ({open})");
            let found = setup.connection.query_row(&query, [], |row| row.get(0)).optional();
            Ok(found.map_err(|cause| setup.database.failure(cause))?.unwrap_or(Some(OPEN_END.into())))
        }
    }
}
