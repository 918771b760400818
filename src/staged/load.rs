//! Fills `stage`. One thread reads and decodes the source while another inserts.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::exact::Cell;
use super::functions::plain;
use super::query::Query;
use super::site::Site;
use super::stage::{Content, Stage};
use crate::data::{Arena, RowBuffer, Value};
use crate::functions::Context;
use crate::plan::Plan;
use crate::pump::{Feed, Input, Ledger, Segment};
use crate::read::{Chunk, Recording, Spool};
use crate::sqlite::quote;
use crate::{Error, ErrorKind, Result};

/// The most rows, and the most values, in one INSERT.
const BATCH_ROWS: usize = 64;
const BATCH_VALUES: usize = 2048;

/// What became of the source's records.
#[derive(Default)]
pub(super) struct Loaded {
    pub read: u64,
    /// The bad records. Their lines for the reject file are in `reject_lines`.
    pub rejects: Segment,
    pub reject_lines: Spool,
    /// A good record that SQLite cannot hold, if there was one.
    pub unfit: Option<Error>,
}

/// Reads the source once, as far as the run can get. With no `site`, it only looks for bad records.
/// The reader of `input` is left empty, or set to read the same again if the pump will need the rows.
pub(super) fn load(query: &Query, stage: &Stage, site: Option<&Site>, input: &mut Input) -> Result<Loaded> {
    let (sender, receiver) = sync_channel(4);
    std::thread::scope(|scope| {
        let inserter = scope.spawn(move || match site {
            Some(site) => insert(stage, site, receiver),
            None => receiver.into_iter().try_for_each(|_| Ok(())),
        });
        let loaded = decode(query.plan, stage, input, query.by_row, sender);
        inserter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(loaded)
    })
}

fn decode(
    plan: &Plan,
    stage: &Stage,
    input: &mut Input,
    replays: bool,
    sender: SyncSender<RowBuffer>,
) -> Result<Loaded> {
    let mut used: Vec<usize> =
        stage.columns.iter().filter_map(|(_, content)| content.source_position()).collect();
    used.sort_unstable();
    used.dedup();
    let slot = |content: Content| {
        content.source_position().map_or(0, |wanted| used.partition_point(|used| *used < wanted))
    };
    let slots: Vec<(usize, Content)> =
        stage.columns.iter().map(|(_, content)| (slot(*content), *content)).collect();
    let decoder = input.decoder.selecting(&used);
    let feed = Feed::new(std::mem::replace(&mut input.reader, Recording::default().replay()), plan);
    let allowance = Ledger::allowance(&plan.job, plan.position.rejected);

    let (mut loaded, mut recording) = (Loaded::default(), Recording::default());
    let (mut chunk, mut arena, mut number) = (Chunk::default(), Arena::new(), 0);
    let mut context = plan.context();
    let is_over = |loaded: &Loaded, number| {
        number >= input.window.end
            || loaded.rejects.failure.is_some()
            || loaded.rejects.rows.rejected > allowance
    };
    while let Some((_, read)) = feed.next(&mut chunk, || is_over(&loaded, number)) {
        plan.options.monitor.check()?;
        if let Err(error) = read {
            (recording.failure, loaded.rejects.failure) = (Some(error.clone()), Some(error));
            break;
        }
        if replays {
            recording.push(&chunk)?;
        }
        arena.reset();
        context.arena.reset();
        let (rows, mut buffer) = (decoder.decode(&chunk, &arena), RowBuffer::new(slots.len() + 1));
        for index in 0..rows.len() {
            if is_over(&loaded, number) {
                break;
            }
            number += 1;
            if number <= input.window.start {
                continue;
            }
            loaded.read += 1;
            let mut push = |values: &[Value]| {
                let whole = buffer.len();
                buffer.push(Value::Int(number as i64))?;
                let pushed = push_columns(&mut buffer, &slots, values, rows.file(), &context);
                pushed.inspect_err(|error| {
                    buffer.truncate(whole);
                    loaded.unfit.get_or_insert_with(|| error.clone().during(rows.origin(index)));
                })
            };
            match rows.get(index).map_err(Error::clone).and_then(&mut push) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Row => {
                    loaded.rejects.reject(&rows, index, error, &plan.job)
                }
                Err(error) => loaded.rejects.failure = Some(error),
            }
        }
        let lines = std::mem::take(&mut loaded.rejects.reject_lines);
        if !replays && !lines.is_empty() {
            loaded.reject_lines.push(&lines)?;
        }
        if sender.send(buffer).is_err() {
            break;
        }
    }
    input.reader = recording.replay();
    Ok(loaded)
}

/// Each of `slots` is the place among `values` that a column of the stage comes from, and its content.
#[inline]
fn push_columns(
    buffer: &mut RowBuffer,
    slots: &[(usize, Content)],
    values: &[Value],
    file: &str,
    context: &Context,
) -> Result<()> {
    slots.iter().try_for_each(|&(slot, content)| match content {
        Content::Plain(position) => match plain(values[slot], context) {
            // SQL that reads the exact column may only have used the plain one's name for it.
            Err(error) if slots.contains(&(slot, Content::Exact(position))) => {
                buffer.push(Cell::failed(&error).raw())
            }
            value => buffer.push(value?),
        },
        Content::Exact(_) => buffer.push(Cell::of(values[slot]).raw()),
        Content::File => buffer.push(Value::Text(file)),
    })
}

fn insert(stage: &Stage, site: &Site, buffers: Receiver<RowBuffer>) -> Result<()> {
    let columns = stage.columns.iter().map(|(name, _)| quote(name));
    let names: Vec<String> = [stage.rowid.into()].into_iter().chain(columns).collect();
    let batch = (BATCH_VALUES / names.len()).clamp(1, BATCH_ROWS);
    let connection = site.handle.lock();
    let failed = |cause| site.database.failure(cause).during("cannot load the stage");
    let prepare = |rowid: &str, rows: usize| {
        let row = format!("({rowid}{})", ", ?".repeat(names.len() - 1));
        // No row can conflict, and OR IGNORE spares SQLite a journal for each statement.
        let sql = format!(
            "INSERT OR IGNORE INTO temp.stage({}) VALUES {}",
            names.join(", "),
            vec![row; rows].join(", ")
        );
        connection.prepare(&sql).map_err(failed)
    };
    // Rows that follow on without a gap get their numbers from SQLite, which spares it a search for each.
    let (mut following, mut single, mut latest) = (prepare("NULL", batch)?, prepare("?", 1)?, 0);
    connection.execute_batch("SAVEPOINT stage").map_err(failed)?;
    for buffer in buffers {
        let mut rows = 0..buffer.len();
        while !rows.is_empty() {
            let follows = rows.len() >= batch
                && buffer.get(rows.start + batch - 1, 0) == Value::Int(latest + batch as i64);
            let (statement, size) = if follows { (&mut following, batch) } else { (&mut single, 1) };
            let mut index = 0;
            for row in rows.by_ref().take(size) {
                for column in usize::from(follows)..names.len() {
                    index += 1_usize;
                    let bound = match buffer.get(row, column) {
                        Value::Int(number) => statement.raw_bind_parameter(index, number),
                        Value::Text(text) => statement.raw_bind_parameter(index, text),
                        other => statement.raw_bind_parameter(index, Cell::of(other)),
                    };
                    bound.map_err(failed)?;
                }
            }
            statement.raw_execute().map_err(failed)?;
            latest = connection.last_insert_rowid();
        }
    }
    connection.execute_batch("RELEASE stage").map_err(failed)
}
