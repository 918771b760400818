//! Named SQL lookups and their caches.
//!
//! The answer to a call is what SQLite gives for the statement. A call tries, in this order: the
//! thread's recent answers, the preloaded table or hot keys that all threads share, and SQLite.
//! A cache that cannot be sure of an answer does not give one.

mod answer;
mod budget;
mod calls;
mod catalog;
mod definition;
mod describe;
mod file_tables;
mod indexes;
mod key;
mod memory;
mod missing;
mod picked;
mod placeholders;
mod preload;
mod query;
mod report;
mod statement;
mod table;
mod tally;
#[cfg(test)]
mod tests;
mod writes;

pub(crate) use calls::Lookups;
pub(crate) use catalog::Catalog;
pub(crate) use definition::Definition;
pub(crate) use picked::{BLOCK, Picked};
pub(crate) use preload::shape::{Relation, Shape, Term};
pub use report::{LookupPlan, LookupReport, MissingKey};
pub(crate) use statement::Statement;
pub(crate) use tally::Tally;

use crate::data::Column;

/// What a script needs to know of a lookup.
#[derive(Debug, Clone)]
pub(crate) struct Signature {
    pub name: String,
    /// How many arguments a call takes.
    pub arity: usize,
    /// With one column a call gives the bare value; with several, a `Value::Row` in this order.
    pub columns: Vec<Column>,
    /// Whether a call can change a database, through `create` or a fallback too.
    pub writes: bool,
}

/// How the script uses a lookup.
#[derive(Debug, Clone, Default)]
pub(crate) struct Usage {
    pub called: bool,
    /// Whether `lookup_all` is called on it.
    pub all_rows: bool,
    /// For each column, whether the script can read it. The others may be left null.
    pub columns: Vec<bool>,
}

impl Usage {
    fn include(&mut self, other: &Usage) {
        self.called |= other.called;
        self.all_rows |= other.all_rows;
        self.columns.iter_mut().zip(&other.columns).for_each(|(used, too)| *used |= too);
    }
}
