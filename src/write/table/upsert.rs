//! `mode = "upsert"` and `mode = "update"`.

use std::ops::Range;
use std::sync::Arc;

use super::TableReport;
use super::field::assign;
use super::keyed::Keyed;
use super::target::{Setup, Target};
use crate::data::{Arena, RowBuffer};
use crate::job::TableMode;
use crate::sqlite::Connection;
use crate::{Error, Result};

pub(super) struct Upsert {
    pub keyed: Keyed,
    inserts: bool,
}

impl Upsert {
    pub fn new(setup: &Setup, target: &Arc<Target>) -> Result<Self> {
        let inserts = setup.spec.mode == Some(TableMode::Upsert);
        if !inserts && setup.columns.len() == setup.spec.key.len() {
            return Err(
                setup.mistake("key", "the output has nothing but its key, so there is nothing to update")
            );
        }
        Ok(Self { keyed: Keyed::new(setup, target, setup.fields(target, None)?, None)?, inserts })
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
        let (width, fields) = (self.keyed.width, self.keyed.fields().len());
        let mut session = self.keyed.session(connection, arena)?;
        let (mut cells, mut found, mut report) = (Vec::new(), Vec::new(), TableReport::default());
        for row in range {
            session.read(rows, row, &mut cells)?;
            session.find(true, &mut found)?;
            let mut outcome = TableReport::UNCHANGED;
            // A table with no unique index can hold a key twice. As in SQL, all its rows are updated.
            for held in found.chunks_mut(width) {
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
