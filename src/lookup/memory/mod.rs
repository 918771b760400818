//! What one thread knows of one query's answers, and how it finds the next.

mod ahead;
pub mod forecast;
mod hints;
mod hot;
mod keys;
mod prefetch;
mod recent;
pub mod sweep;

use foldhash::HashSet;
use rusqlite::StatementStatus;

use self::ahead::Ahead;
use self::forecast::Forecast;
pub use self::hot::load_hot_keys;
use self::recent::{MOST_USES, Recent};
use super::answer::{Answer, Found};
use super::catalog::Catalog;
use super::key::{self, Word};
use super::query::Query;
use super::statement::Wanted;
use crate::Result;
use crate::data::{Arena, Names, Value};
use crate::job::Cache;
use crate::sqlite::Handle;

/// The calls from one look at the forecast to the next, and those that test a chunk's hints.
const TRIAL: usize = 32;

/// What a query is asked, with the arguments in their SQLite form.
#[derive(Clone, Copy)]
pub struct Question<'q, 'a> {
    pub catalog: &'q Catalog,
    pub query: &'a Query,
    pub args: &'q [Value<'a>],
    /// Whether every row is wanted, or only the first.
    pub all: bool,
    pub arena: &'a Arena,
}

impl<'q, 'a> Question<'q, 'a> {
    /// One that is asked before any call, and so must serve all that the script can make.
    fn in_advance(catalog: &'q Catalog, query: &'a Query, args: &'q [Value<'a>], arena: &'a Arena) -> Self {
        Self { catalog, query, args, all: query.demand.usage.all_rows, arena }
    }

    #[inline(always)]
    pub fn wanted(&self) -> Wanted<'a> {
        self.query.wanted(self.catalog.rows_wanted(self.all))
    }

    /// As much of `answer` as was asked for.
    #[inline(always)]
    pub fn found(&self, answer: &Answer<impl AsRef<[u8]>>) -> Found<'a> {
        answer.found(self.query.width(), self.all, self.arena)
    }
}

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
    /// The queries that were run, and the calls that no cache could answer, since these were last taken.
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

    /// The usual cases of `find`: a short key, and an answer of exactly one row that is recent or
    /// was fetched ahead.
    #[inline(never)]
    pub fn hit<'a>(
        &mut self,
        query: &Query,
        names: &'a Names,
        args: &[Value],
        arena: &'a Arena,
        value: &mut Value<'a>,
    ) -> Option<()> {
        if (self.calls + 1).is_multiple_of(TRIAL) && query.can_load() {
            return None;
        }
        if self.ahead.len() > 0 {
            let word = key::word(args.iter()).filter(|_| !self.keeps_ahead)?;
            self.ahead.take_next(word.bytes(arena))?.read_row(names, arena, value);
            self.asked += 1;
        } else {
            let matcher = query.matcher().filter(|matcher| matcher.range.is_none())?;
            let word = match matcher.integer(args) {
                Some(number) => Word::of_integer(number),
                None => matcher.word(args)?,
            };
            self.recent_row(word, names, arena, value)?;
        }
        self.calls += 1;
        Some(())
    }

    #[inline(always)]
    fn recent_row<'a>(
        &mut self,
        word: Word,
        names: &'a Names,
        arena: &'a Arena,
        value: &mut Value<'a>,
    ) -> Option<()> {
        if let Some(number) = self.recent.busy_number(word) {
            *value = Value::Int(number);
            self.forecast.called(MOST_USES);
            return Some(());
        }
        let entry = self.recent.get_short(word).filter(|entry| entry.answer.is_one_row())?;
        let uses = entry.used();
        self.forecast.called(uses);
        entry.answer.read_row(names, arena, value);
        if let (MOST_USES, Value::Int(number)) = (uses, &*value) {
            self.recent.note_busy(word, *number);
        }
        Some(())
    }

    /// The answer from the first cache that has it, or else from SQLite.
    #[inline]
    pub fn find<'a>(&mut self, question: &Question<'_, 'a>) -> Result<Found<'a>> {
        let Question { catalog, query, all, .. } = *question;
        let key = self.key(question);
        if let Some(key) = key {
            self.calls += 1;
            if self.calls.is_multiple_of(TRIAL) || self.calls < TRIAL && self.forecast.is_scanning() {
                self.review(catalog, query)?;
            }
            if self.ahead.len() > 0 {
                if self.ahead.calls == TRIAL && self.ahead.is_followed() {
                    self.fetch_ahead(catalog, query)?;
                }
                if let Some(found) = self.find_ahead(question, key) {
                    return Ok(found);
                }
            }
            if let Some(entry) = self.recent.get(key).filter(|entry| entry.answer.serves(all)) {
                self.forecast.called(entry.used());
                return Ok(question.found(&entry.answer));
            }
            if let Some(found) = self.find_shared(question, key) {
                return Ok(found);
            }
        }
        self.asked += 1;
        self.forecast.called(1);
        self.fetch(question, &query.statement.sql, key)
    }

    /// The answer from the preloaded table or the hot keys.
    fn find_shared<'a>(&mut self, question: &Question<'_, 'a>, key: &[u8]) -> Option<Found<'a>> {
        let Question { catalog, query, args, all, arena } = *question;
        let (table, hot) = (query.table.get(), query.hot.get());
        if self.is_stale || table.is_none() && hot.is_none() {
            return None;
        }
        if !self.created.is_empty() {
            let equality = self.equality(question)?;
            (!self.created.contains(equality)).then_some(())?;
        }
        match table {
            Some(table) => table.find(args, all, arena, &mut |expression: &str, value| {
                self.evaluate(catalog, expression, value, arena)
            }),
            None => Some(question.found(hot?.get(key).filter(|answer| answer.serves(all))?)),
        }
    }

    /// Asks SQLite, and remembers the answer under `key`.
    fn fetch<'a>(&mut self, question: &Question<'_, 'a>, sql: &str, key: Option<&[u8]>) -> Result<Found<'a>> {
        let Question { catalog, query, args, .. } = *question;
        self.queries += 1;
        let (answer, steps) = {
            let connection = self.handle.lock();
            let mut prepared = query.statement.ready(&connection, sql)?;
            let answer = query.statement.run(&mut prepared, args, question.wanted())?;
            (answer, prepared.reset_status(StatementStatus::VmStep))
        };
        self.forecast.queried(1, steps.unsigned_abs().into());
        let found = question.found(&answer);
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

    /// A write may have changed any answer.
    pub fn invalidate(&mut self) {
        self.is_stale = true;
        self.recent.clear();
    }

    /// The answer now that `create` has run. With `added_one`, it added one row to the
    /// query's table; if that row is the answer, it can have changed the answers of no other key.
    pub fn find_created<'a>(&mut self, question: &Question<'_, 'a>, added_one: bool) -> Result<Found<'a>> {
        let query = question.query;
        let key = self.key(question);
        let preload = query.preload.as_ref().ok().filter(|_| added_one && key.is_some());
        if let Some((preload, equality)) = preload.zip(self.equality(question)) {
            if preload.matcher.range.is_some() {
                self.recent.clear();
            }
            let sql = preload.newest.as_ref().filter(|_| query.scans).unwrap_or(&query.statement.sql);
            let found = self.fetch(question, sql, key);
            if found.as_ref().is_ok_and(|found| !found.values.is_empty()) {
                if query.demand.cache != Cache::Partial || query.hot.get().is_some() {
                    self.created.insert(equality.into());
                }
                return found;
            }
        }
        self.invalidate();
        self.fetch(question, &query.statement.sql, key)
    }
}
