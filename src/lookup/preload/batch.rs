//! One statement for many keys. It spares each key the opening and closing of SQLite's cursors.

use super::shape::Shape;
use crate::Result;
use crate::data::Value;
use crate::lookup::answer::Answer;
use crate::lookup::statement::{Statement, Wanted};
use crate::sqlite::{self, rewrite};

/// The keys in one batch.
pub const SIZE: usize = 64;

/// The lookup for `SIZE` sets of arguments. Each row ends with the position of the set it answers.
pub fn sql(statement: &Statement, shape: &Shape, items: &str) -> String {
    let mut placeholder = statement.arity + statement.params.len();
    let mut row = |position| {
        let args = (0..statement.arity).map(|_| {
            placeholder += 1;
            format!(", ?{placeholder}")
        });
        format!("({position}{})", args.collect::<String>())
    };
    let rows = (0..SIZE).map(&mut row).collect::<Vec<_>>().join(", ");
    // The function strips the column of its affinity and collation, which a parameter does not have.
    let conditions = rewrite(&shape.conditions, |token, _| {
        let number: usize = token.strip_prefix('?')?.parse().ok()?;
        (number <= statement.arity).then(|| format!("coalesce(batch.column{}, NULL)", number + 1))
    });
    format!(
        "SELECT {items}, batch.column1 FROM (VALUES {rows}) AS batch CROSS JOIN {} WHERE {conditions}",
        shape.from
    )
}

/// Answers the sets of arguments in `args`. One that several rows match gets `several` and is of no use.
pub fn run(
    statement: &Statement,
    prepared: &mut rusqlite::Statement,
    args: &[Value],
    wanted: Wanted,
    answers: &mut [Answer],
) -> Result<()> {
    let first = statement.arity + statement.params.len() + 1;
    args.iter().zip(first..).try_for_each(|(arg, index)| sqlite::bind(prepared, index, *arg))?;
    let mut rows = prepared.raw_query();
    while let Some(row) = rows.next().map_err(|cause| statement.database.error(cause))? {
        // In a short batch, the sets beyond `answers` are left over from the one before.
        if let Value::Int(position) = sqlite::value(row, wanted.columns.len())?
            && let Some(answer) = answers.get_mut(position as usize)
        {
            answer.add_row(row, wanted.columns)?;
        }
    }
    Ok(())
}
