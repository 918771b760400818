//! A call from a script: its answer, what follows a miss, and what its writes do to the caches.

use std::sync::atomic::Ordering::Relaxed;

use super::answer::{Found, shaped};
use super::catalog::Catalog;
use super::definition::{Definition, Passing};
use super::key::key;
use super::memory::Memory;

use super::report::Tally;
use super::statement::{Statement, Wanted, picked};
use super::table::{Pick, Table};
use crate::data::{Arena, Value};
use crate::job::{OnMany, OnMiss};
use crate::{Error, ErrorKind, Result};

/// One thread's connections, caches and counts. A run that writes through a lookup, keeps state or
/// reads its own destination has just one, which passes from thread to thread.
pub(crate) struct Lookups {
    /// One for each of the catalog's queries.
    memories: Vec<Memory>,
    tally: Tally,
    /// Whether the current row has written, and so holds a savepoint.
    has_written: bool,
}

/// The arguments of a call, as a message shows them.
pub fn listed<'a>(args: impl IntoIterator<Item = Value<'a>>) -> String {
    args.into_iter().map(Value::quoted).collect::<Vec<_>>().join(", ")
}

impl Lookups {
    pub fn new(catalog: &Catalog) -> Result<Self> {
        catalog.threads.fetch_add(1, Relaxed);
        let handles = catalog.connect_sites()?;
        let memories =
            catalog.queries.iter().map(|query| Memory::new(query, handles[query.site].clone())).collect();
        Ok(Self { memories, tally: Tally::new(catalog.definitions.len()), has_written: false })
    }

    /// `lookup(name, args…)`. `None` means that the row is to be skipped (`on_miss = "skip"`).
    #[inline(never)]
    pub fn first<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        arena: &'a Arena,
    ) -> Result<Option<Value<'a>>> {
        let mut value = Value::Null;
        match self.hit(catalog, id, args, arena, &mut value) {
            Some(goes_on) => Ok(goes_on.then_some(value)),
            None => self.call(catalog, id, args, false, arena),
        }
    }

    /// The usual call of `lookup`: a cache knows its result, which is put in `value`, a null. False means
    /// that the row is to be skipped. `None` means that nothing has happened, and that `first` has the answer.
    #[inline(always)]
    pub fn hit<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        arena: &'a Arena,
        value: &mut Value<'a>,
    ) -> Option<bool> {
        let definition = Some(&catalog.definitions[id]).filter(|definition| definition.is_direct)?;
        let query = &catalog.queries[definition.query];
        if let Some(table) = query.lasting_table() {
            let (pick, ..) = table.pick(args, arena, &mut |_, _| None)?;
            return self.take(catalog, id, (table, pick), args, arena, value);
        }
        self.memories[definition.query].hit(query, &definition.names, args, arena, value)?;
        self.tally.counts[id].calls += 1;
        Some(true)
    }

    /// As `hit`, for a call whose pick is known.
    #[inline(always)]
    pub fn take<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        (table, pick): (&'a Table, Pick),
        args: &[Value<'a>],
        arena: &'a Arena,
        value: &mut Value<'a>,
    ) -> Option<bool> {
        match pick.only() {
            Some(row) => table.read(row, &catalog.definitions[id].names, arena, value),
            None if pick == Pick::MISS => return self.miss(catalog, id, args, arena),
            None => return None,
        }
        self.tally.counts[id].calls += 1;
        Some(true)
    }

    /// Counts a miss from which nothing follows but null or a skip.
    #[inline(never)]
    fn miss(&mut self, catalog: &Catalog, id: usize, args: &[Value], arena: &Arena) -> Option<bool> {
        let Definition {
            fallback: None,
            create: None,
            on_miss: on_miss @ (OnMiss::Null | OnMiss::Skip),
            statement,
            ..
        } = &catalog.definitions[id]
        else {
            return None;
        };
        let (stored, counts) = (picked(args, &statement.picks, arena).ok()?, &mut self.tally.counts[id]);
        counts.missing.count(key(stored, arena), 1);
        counts.calls += 1;
        counts.not_found += 1;
        Some(matches!(on_miss, OnMiss::Null))
    }

    /// `lookup_all(name, args…)`.
    pub fn all<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        arena: &'a Arena,
    ) -> Result<Option<Value<'a>>> {
        self.call(catalog, id, args, true, arena)
    }

    #[inline(never)]
    fn call<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        all: bool,
        arena: &'a Arena,
    ) -> Result<Option<Value<'a>>> {
        let Definition { names, on_miss, statement, .. } = &catalog.definitions[id];
        let mut rows = self.resolve(catalog, id, args, all, arena)?;
        if rows.is_empty() {
            if let Ok(stored) = picked(args, &statement.picks, arena) {
                self.tally.counts[id].missing.count(key(stored, arena), 1);
            }
            match on_miss {
                OnMiss::Skip => return Ok(None),
                OnMiss::Reject => return Err(blame(catalog, id, args, Error::row("no row matches"))),
                OnMiss::Null if statement.to.counts => rows = &[Value::Int(0)],
                OnMiss::Null if !all => return Ok(Some(Value::Null)),
                OnMiss::Null => {}
            }
        }
        if !all {
            return Ok(Some(shaped(names, rows, arena)));
        }
        let (rows, most) = (rows.chunks_exact(names.len()), catalog.job.limits.array_size);
        if rows.len() > most {
            let error = Error::row(format!("more than {most} rows match"))
                .remedy("add a LIMIT, or raise `limits.array_size`");
            return Err(blame(catalog, id, args, error));
        }
        Ok(Some(Value::Array(arena.alloc_slice_fill_iter(rows.map(|row| shaped(names, row, arena))))))
    }

    /// The rows from the lookup's own statement, or else its fallback, or else `create`.
    #[inline]
    fn resolve<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        args: &[Value<'a>],
        all: bool,
        arena: &'a Arena,
    ) -> Result<&'a [Value<'a>]> {
        let definition = &catalog.definitions[id];
        let blamed = |error| blame(catalog, id, args, error);
        self.tally.counts[id].calls += 1;
        let asked = self.tally.counts[id].asked;
        let found = self.counting(catalog, id, |lookups| lookups.find(catalog, definition, args, all, arena));
        let mut found = found.map_err(blamed)?;
        if found.values.is_empty() {
            self.tally.counts[id].not_found += 1;
            if let Some(Passing { to, picks }) = &definition.fallback {
                let passed = arena.alloc_slice_fill_iter(picks.iter().map(|pick| args[*pick]));
                if let rows @ [_, ..] = self.resolve(catalog, *to, passed, all, arena)? {
                    return Ok(rows);
                }
            }
            if let Some(create) = &definition.create {
                let created = self
                    .counting(catalog, id, |lookups| lookups.create(catalog, id, create, args, all, arena));
                found = created.map_err(blamed)?;
                if !found.values.is_empty() {
                    // Creating a key is no cache hit, even if a cache knew that it was missing.
                    self.tally.counts[id].asked = asked + 1;
                }
            }
        }
        if found.several && !all {
            if definition.on_many == OnMany::Reject {
                return Err(blamed(Error::row("more than one row matches")));
            }
            self.tally.counts[id].several +=
                u64::from(!definition.is_ordered && !definition.statement.to.writes);
        }
        Ok(found.values)
    }

    /// Credits a lookup with the queries of `work`, since others may share its memory.
    #[inline(always)]
    fn counting<T>(&mut self, catalog: &Catalog, id: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let done = work(self);
        let (memory, counts) =
            (&mut self.memories[catalog.definitions[id].query], &mut self.tally.counts[id]);
        counts.queries += std::mem::take(&mut memory.queries);
        counts.asked += std::mem::take(&mut memory.asked);
        counts.is_starved |= memory.recent.starved;
        done
    }

    #[inline(always)]
    fn find<'a>(
        &mut self,
        catalog: &'a Catalog,
        definition: &Definition,
        args: &[Value<'a>],
        all: bool,
        arena: &'a Arena,
    ) -> Result<Found<'a>> {
        let query = &catalog.queries[definition.query];
        let args = picked(args, &definition.statement.picks, arena)?;
        if !query.statement.writes {
            return self.memories[definition.query].find(catalog, query, args, all, arena);
        }
        self.memories[definition.query].asked += 1;
        let wanted = query.wanted(catalog.rows_wanted(all));
        self.prepare_write(catalog, &query.statement, None)?;
        let memory = &mut self.memories[definition.query];
        memory.queries += 1;
        Ok(query.statement.write(&memory.handle.lock(), args, wanted)?.found(query.width(), all, arena))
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

    /// Runs `create` after a miss, and looks again.
    #[cold]
    fn create<'a>(
        &mut self,
        catalog: &'a Catalog,
        id: usize,
        create: &Passing<Statement>,
        args: &[Value<'a>],
        all: bool,
        arena: &'a Arena,
    ) -> Result<Found<'a>> {
        let definition = &catalog.definitions[id];
        let query = &catalog.queries[definition.query];
        let (key, values) =
            (picked(args, &definition.statement.picks, arena)?, picked(args, &create.picks, arena)?);
        if query.matcher().is_some_and(|matcher| matcher.rules_out(key)) {
            return Ok(Found::default());
        }
        self.prepare_write(catalog, &create.to, Some(definition.query))?;
        // Whether other SQL can match a null shows only by trying.
        let is_trial = key.iter().any(Value::is_null);
        if is_trial {
            catalog.databases.savepoint()?;
        }
        let memory = &mut self.memories[definition.query];
        memory.queries += 1;
        let added = {
            let connection = memory.handle.lock();
            let wanted = Wanted { columns: &[], rows: 0, peek: false };
            create.to.write(&connection, values, wanted).map(|_| connection.changes())
        };
        let outcome = added.inspect_err(|_| memory.invalidate()).and_then(|added| {
            let added_one =
                added == 1 && query.table_name().is_some_and(|table| create.to.only_inserts_into(table));
            Ok((added, memory.find_created(catalog, query, key, (all, added_one), arena)?))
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
                self.memories[definition.query].invalidate();
                Ok(Found::default())
            }
        }
    }

    /// A hint, given once for each chunk, of the arguments that its rows are likely to pass to `id`.
    pub fn anticipate<'a>(
        &mut self,
        catalog: &Catalog,
        id: usize,
        calls: impl ExactSizeIterator<Item = impl Iterator<Item = Value<'a>>>,
    ) {
        let Definition { query: position, statement, .. } = &catalog.definitions[id];
        let query = &catalog.queries[*position];
        if query.takes_hints() {
            self.memories[*position].expect(catalog, query, calls, &statement.picks);
        }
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

    /// The counts since the last call.
    pub fn take_tally(&mut self) -> Tally {
        let fresh = Tally::new(self.tally.counts.len());
        std::mem::replace(&mut self.tally, fresh)
    }
}

/// Names the call that an error came from.
#[cold]
fn blame(catalog: &Catalog, id: usize, args: &[Value], error: Error) -> Error {
    let name = Value::Text(&catalog.signatures()[id].name);
    error.during(format_args!("lookup({})", listed(std::iter::once(name).chain(args.iter().copied()))))
}
