//! Lookups that write, and what writes and rollbacks do to the caches.
//!
//! A row's first write opens a savepoint, so that rejecting the row can undo it.

use super::answer::Found;
use super::calls::{Call, Lookups};
use super::catalog::Catalog;
use super::definition::Create;
use super::memory::Question;
use super::statement::{Statement, Wanted, sql_args};
use crate::data::Value;
use crate::{Error, ErrorKind, Result};

impl Lookups {
    /// Runs a lookup's own statement that writes. `position` is that of its query.
    pub(super) fn write<'a>(&mut self, question: &Question<'_, 'a>, position: usize) -> Result<Found<'a>> {
        let Question { catalog, query, args, .. } = *question;
        self.memories[position].asked += 1;
        self.prepare_write(catalog, &query.statement, None)?;
        let memory = &mut self.memories[position];
        memory.queries += 1;
        Ok(question.found(&query.statement.write(&memory.handle.lock(), args, question.wanted())?))
    }

    /// Runs `create` after a miss, and looks again.
    #[cold]
    pub(super) fn create<'a>(&mut self, call: &Call<'_, 'a>, create: &Create) -> Result<Found<'a>> {
        let (Call { catalog, id, .. }, position) = (*call, call.definition().query);
        let (question, values) = (call.question()?, sql_args(call.args, &create.picks, call.arena)?);
        let Question { query, args: key, .. } = question;
        if query.matcher().is_some_and(|matcher| matcher.rules_out(key)) {
            return Ok(Found::default());
        }
        self.prepare_write(catalog, &create.statement, Some(position))?;
        // Whether other SQL can match a null shows only by trying.
        let is_trial = key.iter().any(Value::is_null);
        if is_trial {
            catalog.databases.savepoint()?;
        }
        let memory = &mut self.memories[position];
        memory.queries += 1;
        let added = {
            let connection = memory.handle.lock();
            let wanted = Wanted { columns: &[], rows: 0, peek: false };
            create.statement.write(&connection, values, wanted).map(|_| connection.changes())
        };
        let outcome = added.inspect_err(|_| memory.invalidate()).and_then(|added| {
            let added_one = added == 1
                && query.table_name().is_some_and(|table| create.statement.only_inserts_into(table));
            Ok((added, memory.find_created(&question, added_one)?))
        });
        let is_found = outcome.as_ref().is_ok_and(|(_, found)| !found.values.is_empty());
        if is_trial {
            catalog.databases.release(is_found)?;
        }
        match outcome {
            Ok((_, found)) if is_found => {
                self.tally.counts[id].created += 1;
                self.tally.counts[id].not_found -= 1;
                Ok(found)
            }
            Ok((1.., _)) if !is_trial => {
                Err(Error::row("`create` added a row that the lookup does not find")
                    .remedy("make it store the arguments as the lookup's SQL compares them"))
            }
            Err(error) if !is_trial || error.kind() != ErrorKind::Row => Err(error),
            _ => {
                self.memories[position].invalidate();
                Ok(Found::default())
            }
        }
    }

    /// Opens the row's savepoint, and empties the caches that `statement` can change, but for one.
    fn prepare_write(
        &mut self,
        catalog: &Catalog,
        statement: &Statement,
        spared: Option<usize>,
    ) -> Result<()> {
        if !self.has_written {
            catalog.databases.savepoint()?;
            self.has_written = true;
            self.memories.iter_mut().for_each(|memory| memory.provisional = Some(Vec::new()));
        }
        for (position, (query, memory)) in catalog.queries.iter().zip(&mut self.memories).enumerate() {
            if Some(position) != spared
                && !query.statement.footprint.reads.is_disjoint(&statement.footprint.writes)
            {
                memory.invalidate();
            }
        }
        Ok(())
    }

    #[inline]
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    /// Ends a source row, keeping or undoing what its lookups wrote. Free when they wrote nothing.
    #[inline]
    pub fn end_row(&mut self, catalog: &Catalog, keep: bool) -> Result<()> {
        if self.has_written { self.release(catalog, keep) } else { Ok(()) }
    }

    fn release(&mut self, catalog: &Catalog, keep: bool) -> Result<()> {
        self.has_written = false;
        for (query, memory) in catalog.queries.iter().zip(&mut self.memories) {
            let learnt = memory.provisional.take().filter(|_| !keep && query.is_changed);
            learnt.iter().flatten().for_each(|key| memory.recent.remove(key));
        }
        catalog.databases.release(keep)
    }

    /// Rows were written to the destinations.
    pub fn destinations_changed(&mut self, catalog: &Catalog) {
        let memories = catalog.queries.iter().zip(&mut self.memories);
        memories.filter(|(query, _)| query.reads_destination).for_each(|(_, memory)| memory.invalidate());
    }

    /// The caller rolled the databases back to a savepoint of its own.
    pub fn rolled_back(&mut self, catalog: &Catalog) {
        // The shared caches are already unused for whatever the run wrote.
        let memories = catalog.queries.iter().zip(&mut self.memories);
        memories.filter(|(query, _)| query.is_changed).for_each(|(_, memory)| memory.recent.clear());
    }
}
