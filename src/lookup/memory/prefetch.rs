//! Fetches the answers that a chunk's hints announce. In the order of their keys, which is that of
//! the database's pages, they cost much less than one by one.
//!
//! A hint that cannot be answered here is left for its own call.

use rusqlite::StatementStatus;

use super::ahead::Ahead;
use crate::Result;
use crate::data::Value;
use crate::lookup::answer::Answer;
use crate::lookup::preload::batch;
use crate::lookup::query::Query;
use crate::lookup::statement::Wanted;
use crate::lookup::table::intervals::sort_key;
use crate::sqlite::Connection;

/// Serves a lookup by rowid without SQL.
pub fn from_pages(ahead: &mut Ahead, query: &Query, connection: &Connection) -> Option<()> {
    let (preload, width) = (query.preload.as_ref().ok()?, query.width());
    let is_by_rowid =
        query.statement.arity == 1 && preload.matcher.range.is_none() && preload.matcher.has_number_key();
    let projection = preload.projection.as_ref().filter(|rows| is_by_rowid && rows.is_rowid(width))?;
    let btree = query.statement.database.btree(connection, projection)?;
    let rowid = |(number, mut args): (u32, crate::lookup::key::Values)| {
        Some((preload.matcher.integer(&[args.next()?])?, number))
    };
    let seek = |rowids: &[i64], give: &mut dyn FnMut(Answer)| {
        btree.seek(rowids, |row| {
            let mut answer = Answer { rows: row.is_some().into(), ..Answer::default() };
            row.iter().flat_map(|row| &row[..width]).for_each(|value| answer.push(*value));
            give(answer);
        });
    };
    let rowids = ahead.unanswered().filter_map(rowid).collect();
    query.sweep.fetch(rowids, seek, |number, answer| ahead.answer(number, answer));
    Some(())
}

/// Gives the number of steps that SQLite took.
pub fn by_statement(
    ahead: &mut Ahead,
    query: &Query,
    connection: &Connection,
    wanted: Wanted,
) -> Result<u64> {
    // The start of the first argument, and in the lowest bits the hint's number.
    let mut order: Vec<u128> = ahead
        .unanswered()
        .map(|(number, mut args)| {
            sort_key(&args.next().unwrap_or(Value::Null)) >> 32 << 32 | u128::from(number)
        })
        .collect();
    if order.is_empty() {
        return Ok(0);
    }
    order.sort_unstable();
    let (statement, batch) = (&query.statement, query.batch(connection));
    statement.database.in_one_pass(connection, || {
        let mut prepared = statement.ready(connection, batch.unwrap_or(&statement.sql))?;
        let mut answers = Vec::new();
        for part in order.chunks(batch::SIZE) {
            let numbers = part.iter().map(|entry| *entry as u32);
            let args: Vec<Value> = numbers.clone().flat_map(|number| ahead.args_of(number)).collect();
            answers.clear();
            answers.resize_with(part.len(), Answer::default);
            let run = match batch {
                Some(_) => batch::run(statement, &mut prepared, &args, wanted, &mut answers),
                None => args.chunks(statement.arity).zip(&mut answers).try_for_each(|(args, answer)| {
                    statement.run(&mut prepared, args, wanted).map(|found| *answer = found)
                }),
            };
            for (number, answer) in numbers.zip(&answers) {
                if run.is_ok() && (batch.is_none() || !answer.several) {
                    ahead.answer(number, answer);
                }
            }
        }
        Ok(prepared.reset_status(StatementStatus::VmStep).unsigned_abs().into())
    })
}
