//! The values that last from row to row, with a log that can undo the latest changes.

mod access;

use self::access::{by_copy, in_place};
use crate::Result;
use crate::compile::ir::Access;
use crate::data::{Arena, Names, Owned, Value};
use crate::functions::{self, Context};

/// How many of a row's latest changes are searched for one that makes a record needless.
const CHANGES_SEARCHED: usize = 8;

#[derive(Debug, Default, Clone)]
pub(crate) struct State {
    pub values: Vec<Owned>,
    log: Vec<Change>,
    /// The latest mark.
    marked: usize,
    /// About how much memory the log takes.
    pub logged_bytes: usize,
}

/// How to undo one change to the part of `values[position]` that `path` leads to.
#[derive(Debug, Clone)]
struct Change {
    position: usize,
    path: Vec<Owned>,
    undo: Undo,
}

#[derive(Debug, Clone)]
enum Undo {
    Restore(Owned),
    Shorten(usize),
    RestoreEntry(String, Option<Owned>),
    RestoreItem(usize, Owned),
    Reinsert(usize, Owned),
}

impl State {
    pub fn new(values: Vec<Owned>) -> Self {
        Self { values, ..Self::default() }
    }

    /// A point that `undo_to` can return to, until the next `keep`.
    pub fn mark(&mut self) -> usize {
        self.marked = self.log.len();
        self.marked
    }

    pub fn keep(&mut self) {
        self.log.clear();
        (self.marked, self.logged_bytes) = (0, 0);
    }

    pub fn undo_to(&mut self, mark: usize) {
        self.marked = mark;
        for Change { position, path, undo } in self.log.drain(mark..).rev() {
            let arena = Arena::new();
            let path: Vec<Value> = path.iter().map(|key| key.view(&arena)).collect();
            match (descend(&mut self.values[position], &path).0, undo) {
                (part, Undo::Restore(old)) => *part = old,
                (Owned::Text(text), Undo::Shorten(length)) => text.truncate(length),
                (Owned::Array(items), Undo::Shorten(length)) => items.truncate(length),
                (Owned::Array(items), Undo::RestoreItem(index, item)) => items[index] = item,
                (Owned::Array(items), Undo::Reinsert(index, item)) => items.insert(index, item),
                (Owned::Map(entries), Undo::RestoreEntry(key, Some(old))) => drop(entries.insert(key, old)),
                (Owned::Map(entries), Undo::RestoreEntry(key, None)) => drop(entries.remove(&key)),
                _ => unreachable!("changes are undone in reverse, so each finds what it left"),
            }
        }
    }

    /// `access` for reading an int and for adding one to it. `None`, with nothing changed, for all else.
    #[inline(always)]
    pub fn count(
        &mut self,
        position: usize,
        access: &Access,
        args: &[Value],
        result: &mut Value,
    ) -> Option<()> {
        match (access, &mut self.values[position], args) {
            (Access::Get, Owned::Int(total), []) => *result = Value::Int(*total),
            (Access::Append(_), Owned::Int(total), [Value::Int(added)]) => {
                let old = std::mem::replace(total, total.checked_add(*added)?);
                self.record(position, &[], Undo::Restore(Owned::Int(old)));
            }
            _ => return None,
        }
        Some(())
    }

    /// `args` are the path into `values[position]`, then the operands of the access.
    pub fn access<'a>(
        &mut self,
        position: usize,
        access: &Access,
        args: &[Value<'a>],
        context: &'a Context,
        row_names: &'a [Names],
    ) -> Result<Value<'a>> {
        let operands = match access {
            Access::Get => 0,
            Access::Set | Access::Append(_) | Access::Push => 1,
            Access::Call(_, operands) => *operands,
        };
        let (path, operands) = args.split_at(args.len() - operands);
        let (part, beyond) = descend(&mut self.values[position], path);
        let detach = |part: &Owned| super::rehome(part.view(&context.arena), &context.arena, row_names);
        let (result, undo) = match in_place(part, beyond, access, operands, context, detach)? {
            Some(done) => done,
            None => by_copy(part, detach(part), beyond, access, operands, context)?,
        };
        if let Some(undo) = undo {
            self.record(position, &path[..path.len() - beyond.len()], undo);
        }
        Ok(result)
    }

    #[inline]
    fn record(&mut self, position: usize, path: &[Value], undo: Undo) {
        // Once a row has logged a value whole, its further changes to that value need no record.
        let restores_whole = |change: &Change| {
            change.position == position && change.path.is_empty() && matches!(change.undo, Undo::Restore(_))
        };
        if !self.log[self.marked..].iter().rev().take(CHANGES_SEARCHED).any(restores_whole) {
            self.logged_bytes +=
                size_of::<Change>() + if let Undo::Restore(old) = &undo { old.heap_bytes() } else { 0 };
            self.log.push(Change { position, path: path.iter().map(|key| (*key).into()).collect(), undo });
        }
    }
}

/// Follows `path` as far as it leads to existing items, and gives the rest of it.
fn descend<'o, 'p, 'v>(value: &'o mut Owned, path: &'p [Value<'v>]) -> (&'o mut Owned, &'p [Value<'v>]) {
    let is_there = match (&*value, path.first()) {
        (Owned::Map(entries), Some(Value::Text(key))) => entries.contains_key(*key),
        (Owned::Array(items), Some(Value::Int(at))) => functions::index(*at, items.len()).is_some(),
        _ => false,
    };
    if !is_there {
        return (value, path);
    }
    let part = match (value, path[0]) {
        (Owned::Map(entries), Value::Text(key)) => entries.get_mut(key),
        (Owned::Array(items), Value::Int(at)) => functions::index(at, items.len()).map(|at| &mut items[at]),
        _ => None,
    };
    descend(part.expect("the part is there"), &path[1..])
}
