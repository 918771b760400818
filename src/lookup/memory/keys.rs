//! The keys of answers. Arguments that SQLite would compare alike get the same one.

use super::{Memory, Question};
use crate::data::{Arena, Value};
use crate::job::Cache;
use crate::lookup::answer::Answer;
use crate::lookup::catalog::Catalog;
use crate::lookup::key::{self, key};
use crate::sqlite;

impl Memory {
    /// What an answer is remembered by; `None` if it is not to be.
    #[inline]
    pub(super) fn key<'a>(&mut self, question: &Question<'_, 'a>) -> Option<&'a [u8]> {
        let Question { query, args, arena, .. } = *question;
        match query.matcher() {
            _ if query.demand.cache == Cache::None => None,
            Some(matcher) if matcher.range.is_none() => match matcher.word(args) {
                Some(word) => Some(word.bytes(arena)),
                None => self.equality(question),
            },
            _ => Some(key(args, arena)),
        }
    }

    /// The key of the arguments that are compared for equality, leaving out those of a range.
    #[inline]
    pub(super) fn equality<'a>(&mut self, question: &Question<'_, 'a>) -> Option<&'a [u8]> {
        let Question { catalog, query, args, arena, .. } = *question;
        let mut evaluate = |expression: &str, value| self.evaluate(catalog, expression, value, arena);
        Some(key(query.matcher()?.parts(args, arena, &mut evaluate)?, arena))
    }

    /// Has SQLite work out an expression of one value, once.
    pub(super) fn evaluate<'a>(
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
}
