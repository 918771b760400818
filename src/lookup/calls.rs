//! A call from a script: its answer, and what follows a miss.

use std::sync::atomic::Ordering::Relaxed;

use super::answer::{Found, shaped};
use super::catalog::Catalog;
use super::definition::{Definition, Fallback};
use super::key::key;
use super::memory::{Memory, Question};
use super::statement::sql_args;
use super::table::{Pick, Table};
use super::tally::Tally;
use crate::data::{Arena, Value};
use crate::job::{OnMany, OnMiss};
use crate::{Error, Result};

/// One thread's connections, caches and counts. A run that writes through a lookup, keeps state or
/// reads its own destination has just one, which passes from thread to thread.
pub(crate) struct Lookups {
    /// One for each of the catalog's queries.
    pub(super) memories: Vec<Memory>,
    pub(super) tally: Tally,
    /// Whether the current row has written, and so holds a savepoint.
    pub(super) has_written: bool,
}

/// A call of `lookup`, or of `lookup_all`, with its arguments as the script gave them.
#[derive(Clone, Copy)]
pub(super) struct Call<'c, 'a> {
    pub catalog: &'a Catalog,
    pub id: usize,
    pub args: &'c [Value<'a>],
    pub all: bool,
    pub arena: &'a Arena,
}

impl<'a> Call<'_, 'a> {
    #[inline(always)]
    pub fn definition(&self) -> &'a Definition {
        &self.catalog.definitions[self.id]
    }

    /// What the lookup's own statement is asked.
    #[inline(always)]
    pub fn question(&self) -> Result<Question<'a, 'a>> {
        let (Self { catalog, all, arena, .. }, definition) = (*self, self.definition());
        let args = sql_args(self.args, &definition.picks, arena)?;
        Ok(Question { catalog, query: &catalog.queries[definition.query], args, all, arena })
    }

    /// Names the call that an error came from.
    #[cold]
    fn blame(&self, error: Error) -> Error {
        let name = Value::Text(&self.catalog.signatures()[self.id].name);
        error.during(format_args!(
            "lookup({})",
            listed(std::iter::once(name).chain(self.args.iter().copied()))
        ))
    }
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
            None => self.call(&Call { catalog, id, args, all: false, arena }),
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
        let (memory, counts) = (&mut self.memories[definition.query], &mut self.tally.counts[id]);
        memory.hit(query, &definition.names, args, arena, value)?;
        counts.calls += 1;
        counts.asked += std::mem::take(&mut memory.asked);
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
            picks,
            ..
        } = &catalog.definitions[id]
        else {
            return None;
        };
        let (stored, counts) = (sql_args(args, picks, arena).ok()?, &mut self.tally.counts[id]);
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
        self.call(&Call { catalog, id, args, all: true, arena })
    }

    #[inline(never)]
    fn call<'a>(&mut self, call: &Call<'_, 'a>) -> Result<Option<Value<'a>>> {
        let Call { catalog, id, args, all, arena } = *call;
        let Definition { names, on_miss, statement, picks, .. } = call.definition();
        let mut rows = self.resolve(call)?;
        if rows.is_empty() {
            if let Ok(stored) = sql_args(args, picks, arena) {
                self.tally.counts[id].missing.count(key(stored, arena), 1);
            }
            match on_miss {
                OnMiss::Skip => return Ok(None),
                OnMiss::Reject => return Err(call.blame(Error::row("no row matches"))),
                OnMiss::Null if statement.counts => rows = &[Value::Int(0)],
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
            return Err(call.blame(error));
        }
        Ok(Some(Value::Array(arena.alloc_slice_fill_iter(rows.map(|row| shaped(names, row, arena))))))
    }

    /// The rows from the lookup's own statement, or else its fallback, or else `create`.
    #[inline]
    fn resolve<'a>(&mut self, call: &Call<'_, 'a>) -> Result<&'a [Value<'a>]> {
        let (Call { id, args, all, arena, .. }, definition) = (*call, call.definition());
        let blamed = |error| call.blame(error);
        self.tally.counts[id].calls += 1;
        let asked = self.tally.counts[id].asked;
        let mut found = self.counting(call, |lookups| lookups.find(call)).map_err(blamed)?;
        if found.values.is_empty() {
            self.tally.counts[id].not_found += 1;
            if let Some(Fallback { lookup, picks }) = &definition.fallback {
                let passed = arena.alloc_slice_fill_iter(picks.iter().map(|pick| args[*pick]));
                if let rows @ [_, ..] = self.resolve(&Call { id: *lookup, args: passed, ..*call })? {
                    return Ok(rows);
                }
            }
            if let Some(create) = &definition.create {
                found = self.counting(call, |lookups| lookups.create(call, create)).map_err(blamed)?;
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
                u64::from(!definition.is_ordered && !definition.statement.writes);
        }
        Ok(found.values)
    }

    /// Credits a lookup with the queries of `work`, since others may share its memory.
    #[inline(always)]
    fn counting<T>(&mut self, call: &Call, work: impl FnOnce(&mut Self) -> T) -> T {
        let done = work(self);
        let (memory, counts) = (&mut self.memories[call.definition().query], &mut self.tally.counts[call.id]);
        counts.queries += std::mem::take(&mut memory.queries);
        counts.asked += std::mem::take(&mut memory.asked);
        counts.is_starved |= memory.recent.starved;
        done
    }

    #[inline(always)]
    fn find<'a>(&mut self, call: &Call<'_, 'a>) -> Result<Found<'a>> {
        let (question, position) = (call.question()?, call.definition().query);
        match question.query.statement.writes {
            true => self.write(&question, position),
            false => self.memories[position].find(&question),
        }
    }

    /// A hint, given once for each chunk, of the arguments that its rows are likely to pass to `id`.
    pub fn anticipate<'a>(
        &mut self,
        catalog: &Catalog,
        id: usize,
        calls: impl ExactSizeIterator<Item = impl Iterator<Item = Value<'a>>>,
    ) {
        let Definition { query: position, picks, .. } = &catalog.definitions[id];
        let query = &catalog.queries[*position];
        if query.takes_hints() {
            self.memories[*position].expect(catalog, query, calls, picks);
        }
    }

    /// The counts since the last call.
    pub fn take_tally(&mut self) -> Tally {
        let fresh = Tally::new(self.tally.counts.len());
        std::mem::replace(&mut self.tally, fresh)
    }
}
