//! What one thread knows of one query's answers, and how it finds the next.

mod ahead;
pub mod forecast;
mod prefetch;
mod recent;

use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashSet};
use rusqlite::StatementStatus;

use self::ahead::Ahead;
use self::forecast::Forecast;
use self::recent::Recent;
use super::answer::{Answer, Found};
use super::catalog::Catalog;
use super::key::{self, Word, key};

use super::query::Query;
use super::statement::{Statement, Wanted, picked};
use crate::data::{Arena, Names, Value};
use crate::job::Cache;
use crate::sqlite::{self, Handle};
use crate::{ErrorKind, Result};

/// The calls from one look at the forecast to the next, and those that test a chunk's hints.
const TRIAL: usize = 32;

pub struct Memory {
    pub handle: Handle,
    pub recent: Recent,
    /// Results of the expressions that arguments pass through.
    evaluated: Recent,
    forecast: Forecast,
    /// Whether a write has made the shared table and hot keys unusable.
    is_stale: bool,
    /// The keys that `create` has added, which the shared caches know nothing of.
    created: HashSet<Box<[u8]>>,
    /// The keys remembered since the current row first wrote, if it has.
    pub provisional: Option<Vec<Box<[u8]>>>,
    /// Queries run, and the calls among them that had to wait for one.
    pub queries: u64,
    pub asked: u64,
    calls: usize,
    ahead: Ahead,
    /// Whether answers that were fetched ahead are remembered beyond their chunk.
    keeps_ahead: bool,
}

impl Memory {
    pub fn new(query: &Query, handle: Handle) -> Self {
        Self {
            handle,
            recent: Recent::new(query.capacity()),
            evaluated: Recent::new(100_000),
            forecast: Forecast::default(),
            is_stale: false,
            created: HashSet::default(),
            provisional: None,
            queries: 0,
            asked: 0,
            calls: 0,
            ahead: Ahead::default(),
            keeps_ahead: false,
        }
    }

    /// Has SQLite work out an expression of one value, once.
    fn evaluate<'a>(
        &mut self,
        catalog: &Catalog,
        expression: &str,
        value: Value,
        arena: &'a Arena,
    ) -> Option<Value<'a>> {
        let key = key(&[value, Value::Text(expression)], arena);
        if self.evaluated.get(key).is_none() {
            let connection = self.handle.lock();
            let mut statement = connection.prepare_cached(&format!("SELECT {expression}")).ok()?;
            sqlite::bind(&mut statement, 1, value).ok()?;
            let mut answer = Answer { rows: 1, ..Answer::default() };
            answer.push(sqlite::value(statement.raw_query().next().ok()??, 0).ok()?);
            self.evaluated.put(key, answer, &catalog.budget);
        }
        key::decode(&self.evaluated.get(key)?.answer.bytes).next()?.copy_into(arena)
    }

    /// The equality part of a call, in a form that is the same for all arguments that match alike.
    #[inline]
    fn equality<'a>(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        args: &[Value<'a>],
        arena: &'a Arena,
    ) -> Option<&'a [u8]> {
        let mut evaluate = |expression: &str, value| self.evaluate(catalog, expression, value, arena);
        Some(key(query.matcher()?.parts(args, arena, &mut evaluate)?, arena))
    }

    /// What an answer is remembered by; `None` if it is not to be.
    #[inline]
    fn key<'a>(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        args: &[Value<'a>],
        arena: &'a Arena,
    ) -> Option<&'a [u8]> {
        match query.matcher() {
            _ if query.demand.cache == Cache::None => None,
            Some(matcher) if matcher.range.is_none() => match matcher.word(args) {
                Some(word) => Some(word.bytes(arena)),
                None => self.equality(catalog, query, args, arena),
            },
            _ => Some(key(args, arena)),
        }
    }

    /// The usual case of `find`: a short key, and a recent answer of exactly one row.
    #[inline(never)]
    pub fn hit<'a>(
        &mut self,
        query: &Query,
        names: &'a Names,
        args: &[Value],
        arena: &'a Arena,
        value: &mut Value<'a>,
    ) -> Option<()> {
        let is_due = (self.calls + 1).is_multiple_of(TRIAL) && query.can_load() || self.ahead.len() > 0;
        let matcher = query.matcher().filter(|matcher| matcher.range.is_none() && !is_due)?;
        let word = match matcher.integer(args) {
            Some(number) => Word::of_integer(number),
            None => matcher.word(args)?,
        };
        let entry =
            self.recent.get_short(word).filter(|entry| entry.answer.rows == 1 && !entry.answer.several)?;
        self.forecast.called(entry.used());
        self.calls += 1;
        match names.len() {
            1 => entry.answer.read(std::slice::from_mut(value), arena),
            width => *value = Value::row(names, entry.answer.found(width, false, arena).values, arena),
        }
        Some(())
    }

    /// The answer for `args`, which are in their SQLite form.
    #[inline]
    pub fn find<'a>(
        &mut self,
        catalog: &Catalog,
        query: &'a Query,
        args: &[Value<'a>],
        all: bool,
        arena: &'a Arena,
    ) -> Result<Found<'a>> {
        let key = self.key(catalog, query, args, arena);
        if let Some(key) = key {
            self.calls += 1;
            if self.calls.is_multiple_of(TRIAL) || self.calls < TRIAL && self.forecast.is_scanning() {
                self.review(catalog, query)?;
            }
            if self.ahead.len() > 0 {
                if self.ahead.calls == TRIAL && self.ahead.is_followed() {
                    self.fetch_ahead(catalog, query)?;
                }
                if let Some(found) = self.find_ahead(catalog, query, args, key, all, arena) {
                    return Ok(found);
                }
            }
            if let Some(entry) = self.recent.get(key).filter(|entry| entry.answer.serves(all)) {
                self.forecast.called(entry.used());
                return Ok(entry.answer.found(query.width(), all, arena));
            }
            if let Some(found) = self.find_shared(catalog, query, args, key, all, arena) {
                return Ok(found);
            }
        }
        self.asked += 1;
        self.forecast.called(1);
        self.fetch(catalog, query, &query.statement.sql, (args, key), all, arena)
    }

    fn find_shared<'a>(
        &mut self,
        catalog: &Catalog,
        query: &'a Query,
        args: &[Value<'a>],
        key: &[u8],
        all: bool,
        arena: &'a Arena,
    ) -> Option<Found<'a>> {
        let (table, hot) = (query.table.get(), query.hot.get());
        if self.is_stale || table.is_none() && hot.is_none() {
            return None;
        }
        if !self.created.is_empty() {
            let equality = self.equality(catalog, query, args, arena)?;
            (!self.created.contains(equality)).then_some(())?;
        }
        match table {
            Some(table) => table.find(args, all, arena, &mut |expression: &str, value| {
                self.evaluate(catalog, expression, value, arena)
            }),
            None => Some(hot?.get(key).filter(|answer| answer.serves(all))?.found(query.width(), all, arena)),
        }
    }

    /// Asks SQLite, and remembers the answer.
    fn fetch<'a>(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        sql: &str,
        (args, key): (&[Value], Option<&[u8]>),
        all: bool,
        arena: &'a Arena,
    ) -> Result<Found<'a>> {
        self.queries += 1;
        let (answer, steps) = {
            let connection = self.handle.lock();
            let mut prepared = query.statement.ready(&connection, sql)?;
            let answer = query.statement.run(&mut prepared, args, query.wanted(catalog.rows_wanted(all)))?;
            (answer, prepared.reset_status(StatementStatus::VmStep))
        };
        self.forecast.queried(1, steps.unsigned_abs().into());
        let found = answer.found(query.width(), all, arena);
        if let Some(key) = key {
            self.recent.put(key, answer, &catalog.budget);
            self.provisional.iter_mut().for_each(|keys| keys.push(key.into()));
        }
        Ok(found)
    }

    /// Lets `auto` grow the partial cache, or load the table.
    #[cold]
    fn review(&mut self, catalog: &Catalog, query: &Query) -> Result<()> {
        if query.demand.cache != Cache::Auto {
            return Ok(());
        }
        if query.demand.cache_rows.is_none()
            && self.recent.len() == self.recent.capacity
            && self.forecast.keys_recur()
        {
            self.recent.capacity *= 2;
        }
        if query.can_load() && !self.is_stale {
            let cost = query.load_cost(&self.handle);
            if self.forecast.favours(cost, catalog.rows_per_thread()) {
                query.load(&self.handle.lock(), &catalog.budget, false)?;
            }
        }
        Ok(())
    }

    /// Notes the arguments that the next chunk's calls are likely to have, if many will be new.
    pub fn expect<'a>(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        calls: impl ExactSizeIterator<Item = impl Iterator<Item = Value<'a>>>,
        picks: &[usize],
    ) {
        let is_worthwhile = calls.len() >= 4 * TRIAL && self.forecast.novelty() > 0.5;
        self.ahead.expect(if is_worthwhile { calls.len() } else { 0 });
        let (mut arena, mut args) = (Arena::new(), Vec::new());
        for call in calls.take_while(|_| is_worthwhile) {
            arena.reset();
            args.clear();
            args.extend(call);
            if let Ok(args) = picked(&args, picks, &arena)
                && self.key(catalog, query, args, &arena).is_some_and(|key| self.recent.get(key).is_none())
            {
                self.ahead.announce(key(args, &arena));
            }
        }
    }

    /// Fetches what the hints announce, unless they show that the table is worth loading.
    #[cold]
    fn fetch_ahead(&mut self, catalog: &Catalog, query: &Query) -> Result<()> {
        let queries = self.ahead.pending().count();
        self.ahead.pending().for_each(|calls| (1..=calls).for_each(|uses| self.forecast.called(uses)));
        self.forecast.queried(queries, 0);
        self.review(catalog, query)?;
        if query.table.get().is_some() {
            return Ok(());
        }
        self.keeps_ahead = self.forecast.will_repeat(catalog.rows_per_thread());
        self.queries += queries as u64;
        let connection = self.handle.lock();
        prefetch::from_pages(&mut self.ahead, query, &connection);
        let wanted = query.wanted(catalog.rows_wanted(query.demand.usage.all_rows));
        self.forecast.queried(0, prefetch::by_statement(&mut self.ahead, query, &connection, wanted)?);
        Ok(())
    }

    fn find_ahead<'a>(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        args: &[Value],
        key: &[u8],
        all: bool,
        arena: &'a Arena,
    ) -> Option<Found<'a>> {
        let (answer, is_first_use) = self.ahead.take(key::key(args, arena))?;
        self.asked += u64::from(is_first_use);
        if is_first_use && self.keeps_ahead {
            self.recent.put(key, answer.to_owned(), &catalog.budget);
        }
        Some(answer.found(query.width(), all, arena))
    }

    /// Answers the calls that `keys` selects, for all threads to share.
    pub fn load_hot(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        keys: &Statement,
        hot: &mut HashMap<Box<[u8]>, Answer>,
    ) -> Result<()> {
        let every = vec![true; keys.columns.len()];
        let wanted = Wanted { columns: &every, rows: u32::MAX as usize, peek: false };
        let listed = keys.run(&mut *keys.ready(&self.handle.lock(), &keys.sql)?, &[], wanted);
        let listed = listed.map_err(|error| error.into_kind(ErrorKind::Failure))?;
        query.loading_queries.fetch_add(1, Relaxed);
        let (mut values, mut arena) = (key::decode(&listed.bytes), Arena::new());
        for _ in 0..listed.rows {
            arena.reset();
            let args = arena.alloc_slice_fill_with(every.len(), |_| values.next().unwrap_or(Value::Null));
            let Some(key) = self.key(catalog, query, args, &arena).filter(|key| !hot.contains_key(*key))
            else {
                continue;
            };
            let connection = self.handle.lock();
            let wanted = query.wanted(catalog.rows_wanted(query.demand.usage.all_rows));
            if let Ok(answer) = query.statement.run(
                &mut *query.statement.ready(&connection, &query.statement.sql)?,
                args,
                wanted,
            ) {
                if !catalog.budget.take(key.len() + answer.bytes.capacity() + 128) {
                    break;
                }
                hot.insert(key.into(), answer);
            }
        }
        Ok(())
    }

    /// A write may have changed any answer.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
        self.recent.clear();
    }

    /// The answer for `args` now that `create` has run. With `added_one`, it added one row to the
    /// query's table; if that row is the answer, it can have changed the answers of no other key.
    pub fn find_created<'a>(
        &mut self,
        catalog: &Catalog,
        query: &Query,
        args: &[Value<'a>],
        (all, added_one): (bool, bool),
        arena: &'a Arena,
    ) -> Result<Found<'a>> {
        let key = self.key(catalog, query, args, arena);
        let preload = query.preload.as_ref().ok().filter(|_| added_one && key.is_some());
        if let Some((preload, equality)) = preload.zip(self.equality(catalog, query, args, arena)) {
            if preload.matcher.range.is_some() {
                self.recent.clear();
            }
            let sql = preload.newest.as_ref().filter(|_| query.scans).unwrap_or(&query.statement.sql);
            let found = self.fetch(catalog, query, sql, (args, key), all, arena);
            if found.as_ref().is_ok_and(|found| !found.values.is_empty()) {
                if query.demand.cache != Cache::Partial || query.hot.get().is_some() {
                    self.created.insert(equality.into());
                }
                return found;
            }
        }
        self.invalidate();
        self.fetch(catalog, query, &query.statement.sql, (args, key), all, arena)
    }
}
