//! The unknown member: the row that facts refer to when their key matches no other.

use std::sync::Arc;

use rusqlite::types::{Value as SqlValue, ValueRef};

use super::layout::Layout;
use crate::data::Arena;
use crate::sqlite::{Connection, quote};
use crate::write::table::field::Field;
use crate::write::table::insert::Inserter;
use crate::write::table::setup::Setup;
use crate::write::table::target::Target;
use crate::{ErrorKind, Result};

const EARLIEST: &str = "0001-01-01";

pub(super) struct UnknownMember {
    inserter: Inserter,
    /// The first is the surrogate key.
    values: Vec<SqlValue>,
}

impl UnknownMember {
    pub fn new(
        setup: &Setup,
        target: &Arc<Target>,
        layout: &Layout,
        fields: &[Field],
    ) -> Result<Option<Self>> {
        const SETTING: &str = "unknown_member";
        let Some(stated) = &setup.spec.unknown_member else { return Ok(None) };
        let surrogate = layout
            .surrogate
            .as_ref()
            .ok_or_else(|| setup.mistake(SETTING, format!("{target} has no surrogate key")))?;
        let arena = Arena::new();
        let mut row = vec![
            (surrogate.clone(), ValueRef::Integer(0)),
            (fields[layout.from].clone(), EARLIEST.into()),
            (fields[layout.to].clone(), layout.open_end()),
        ];
        row.extend(layout.version.map(|version| (fields[version].clone(), ValueRef::Integer(1))));
        row.extend(layout.current.iter().map(|current| (fields[current.field].clone(), current.flag(true))));
        for (name, value) in &stated.by_name {
            let field = setup.field(target, SETTING, name)?;
            let value = field
                .convert(value.view(&arena), &arena)
                .map_err(|error| setup.mistake(SETTING, error.message()))?;
            match row.iter_mut().find(|(known, _)| known.name == field.name) {
                Some(entry) => entry.1 = value,
                None => row.push((field, value)),
            }
        }
        let owned = |value: ValueRef| SqlValue::try_from(value).expect("a job's text is UTF-8");
        let (fields, values) = row.into_iter().map(|(field, value)| (field, owned(value))).unzip();
        Ok(Some(Self { inserter: Inserter::new(target, fields), values }))
    }

    pub fn insert_if_missing(&self, connection: &Connection, target: &Target) -> Result<()> {
        let query =
            format!("SELECT 1 FROM {} WHERE {} = ?", target.sql_name, quote(&self.inserter.fields[0].name));
        let present = connection.prepare(&query).and_then(|mut query| query.exists([&self.values[0]]));
        if present.map_err(|cause| target.database.failure(cause))? {
            return Ok(());
        }
        let mut cells = self.values.iter().map(|value| Some(value.into())).collect();
        self.inserter.drain(connection, &mut cells).map_err(|error| {
            error.during(format_args!("{target} refused its unknown member")).into_kind(ErrorKind::Failure)
        })
    }
}
