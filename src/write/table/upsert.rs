//! `mode = "upsert"` and `mode = "update"`.

use std::ops::Range;
use std::sync::Arc;

use super::TableReport;
use super::field::assign;
use super::keyed::{Keyed, Take};
use super::setup::Setup;
use super::target::Target;
use crate::data::{Arena, RowBuffer};
use crate::job::TableMode;
use crate::sqlite::Connection;
use crate::{Error, Result};

pub(super) struct Upsert {
    pub keyed: Keyed,
    inserts: bool,
    /// Whether a row is accepted or refused for its own values and key alone.
    pub judged_alone: bool,
}

impl Upsert {
    pub fn new(setup: &Setup, target: &Arc<Target>) -> Result<Self> {
        let inserts = setup.spec.mode == Some(TableMode::Upsert);
        if !inserts && setup.columns.len() == setup.spec.key.len() {
            return Err(
                setup.mistake("key", "the output has nothing but its key, so there is nothing to update")
            );
        }
        let (schema, fields) = (&target.schema, setup.fields(target, None)?);
        let is_key = |name: &String| setup.spec.key.iter().any(|key| key.eq_ignore_ascii_case(name));
        let judged_alone = !schema.has_checks
            && schema.unique.iter().all(|column| column.as_ref().is_some_and(is_key))
            && !fields[setup.spec.key.len()..].iter().any(|field| schema.numbers(field));
        Ok(Self { keyed: Keyed::new(setup, target, fields, None)?, inserts, judged_alone })
    }

    pub fn statements(&self) -> Vec<&str> {
        self.keyed.statements().split_off(usize::from(!self.inserts))
    }

    pub fn write(
        &mut self,
        connection: &Connection,
        rows: &RowBuffer,
        range: Range<usize>,
        arena: &Arena,
    ) -> Result<TableReport> {
        let fields = self.keyed.fields().len();
        let mut session = self.keyed.session(connection, arena)?;
        let (mut cells, mut found, mut report) = (Vec::new(), Vec::new(), TableReport::default());
        for row in range {
            session.read(rows, row, &mut cells)?;
            session.find(Take::All, &mut found)?;
            let mut outcome = TableReport::UNCHANGED;
            // A table with no unique index can hold a key twice. As in SQL, all its rows are updated.
            for held in found.chunks_mut(session.width()) {
                if assign(held, &cells, session.key.len()..fields) {
                    session.update(held)?;
                    outcome = TableReport::UPDATED;
                }
            }
            if found.is_empty() {
                if !self.inserts {
                    return Err(
                        Error::row("no row has its key").remedy("`mode = \"upsert\"` would insert it")
                    );
                }
                session.insert(&cells);
                outcome = TableReport::INSERTED;
            }
            report += outcome;
        }
        session.flush()?;
        Ok(report)
    }
}
