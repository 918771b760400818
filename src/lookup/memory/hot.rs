//! Hot keys: the calls that a lookup's `preload` selects, answered once for all threads.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::{Memory, Question};
use crate::data::{Arena, Value};
use crate::lookup::answer::Answer;
use crate::lookup::catalog::Catalog;
use crate::lookup::key;
use crate::lookup::query::Query;
use crate::lookup::statement::{Statement, Wanted};
use crate::sqlite::Handle;
use crate::{ErrorKind, Result};

/// What an answer takes besides its bytes and its key's.
const ENTRY_BYTES: usize = 128;

/// Loads the hot keys of all the lookups that share `query`.
pub fn load_hot_keys(catalog: &Catalog, query: &Query, handle: &Handle) -> Result<()> {
    let (mut memory, mut hot) = (Memory::new(query, handle.clone()), HashMap::default());
    for id in &query.demand.lookups {
        let place = || catalog.job.place(&["lookups", &catalog.signatures()[*id].name, "preload"]);
        if let Some(keys) = &catalog.definitions[*id].hot_keys {
            memory.answer_all(catalog, query, keys, &mut hot).map_err(|error| error.at(place()))?;
        }
    }
    query.outcome.get_or_init(|| format!("{} hot keys preloaded", hot.len()));
    query.hot.get_or_init(|| hot);
    Ok(())
}

impl Memory {
    /// Answers the calls that `keys` selects, while the budget lasts. One that fails is left to fail its row.
    fn answer_all(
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
            let question = Question::in_advance(catalog, query, args, &arena);
            let Some(key) = self.key(&question).filter(|key| !hot.contains_key(*key)) else { continue };
            let connection = self.handle.lock();
            let mut prepared = query.statement.ready(&connection, &query.statement.sql)?;
            let Ok(answer) = query.statement.run(&mut prepared, args, question.wanted()) else { continue };
            if !catalog.budget.take(key.len() + answer.bytes.capacity() + ENTRY_BYTES) {
                break;
            }
            hot.insert(key.into(), answer);
        }
        Ok(())
    }
}
