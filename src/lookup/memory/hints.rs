//! Taking hints of a chunk's calls, and answering those calls together once the first bear them out.

use super::{Memory, Question, TRIAL, prefetch};
use crate::Result;
use crate::data::{Arena, Value};
use crate::lookup::answer::Found;
use crate::lookup::catalog::Catalog;
use crate::lookup::key::{self, key};
use crate::lookup::query::Query;
use crate::lookup::statement::sql_args;

impl Memory {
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
            if let Ok(args) = sql_args(&args, picks, &arena)
                && (self.recent.len() == 0
                    || self
                        .key(&Question::in_advance(catalog, query, args, &arena))
                        .is_some_and(|key| self.recent.get(key).is_none()))
            {
                self.ahead.announce(key(args, &arena));
            }
        }
    }

    /// Fetches what the hints announce, unless they show that the table is worth loading.
    #[cold]
    pub(super) fn fetch_ahead(&mut self, catalog: &Catalog, query: &Query) -> Result<()> {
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

    /// The answer, if it was fetched ahead.
    pub(super) fn find_ahead<'a>(&mut self, question: &Question<'_, 'a>, key: &[u8]) -> Option<Found<'a>> {
        let (answer, is_first_use) = self.ahead.take(key::key(question.args, question.arena))?;
        self.asked += u64::from(is_first_use);
        if is_first_use && self.keeps_ahead {
            self.recent.put(key, answer.to_owned(), &question.catalog.budget);
        }
        Some(question.found(&answer))
    }
}
