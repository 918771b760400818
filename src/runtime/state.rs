//! The values that last from row to row, with a log that can undo the latest changes.

use super::pure::{append, call, push};
use crate::Result;
use crate::compile::ir::{Access, Function};
use crate::data::{Arena, Kinds, Names, Owned, Value};
use crate::functions::{self, Context};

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
        if !self.log[self.marked..].iter().rev().take(8).any(restores_whole) {
            self.logged_bytes +=
                size_of::<Change>() + if let Undo::Restore(old) = &undo { old.heap_bytes() } else { 0 };
            self.log.push(Change { position, path: path.iter().map(|key| (*key).into()).collect(), undo });
        }
    }
}

/// Follows `path` as far as it leads to existing items, and gives the rest of it.
fn descend<'o, 'p, 'v>(value: &'o mut Owned, path: &'p [Value<'v>]) -> (&'o mut Owned, &'p [Value<'v>]) {
    let exists = match (&*value, path.first()) {
        (Owned::Map(entries), Some(Value::Text(key))) => entries.contains_key(*key),
        (Owned::Array(items), Some(Value::Int(index))) => item_at(items, *index).is_some(),
        _ => false,
    };
    match (exists, value, path.first()) {
        (true, Owned::Map(entries), Some(Value::Text(key))) => {
            descend(entries.get_mut(*key).expect("the key exists"), &path[1..])
        }
        (true, Owned::Array(items), Some(Value::Int(index))) => {
            let index = item_at(items, *index).expect("the item exists");
            descend(&mut items[index], &path[1..])
        }
        (_, value, _) => (value, path),
    }
}

fn item_at(items: &[Owned], index: i64) -> Option<usize> {
    functions::index(index, items.len())
}

type Done<'a> = (Value<'a>, Option<Undo>);

/// The accesses whose cost must not grow with the size of the state.
fn in_place<'a>(
    part: &mut Owned,
    beyond: &[Value<'a>],
    access: &Access,
    operands: &[Value<'a>],
    context: &'a Context,
    detach: impl Fn(&Owned) -> Value<'a>,
) -> Result<Option<Done<'a>>> {
    let changed = |undo| (Value::Null, Some(undo));
    let count = |length: usize, name| {
        (if name == "len" { Value::Int(length as i64) } else { Value::Bool(length == 0) }, None)
    };
    if operands.iter().any(|operand| Kinds::CONTAINER.has(operand.kind())) {
        context.admit_items(0, operands)?;
    }
    Ok(Some(match (access, part, beyond, operands) {
        (Access::Set, part, [], [value]) => changed(Undo::Restore(std::mem::replace(part, (*value).into()))),
        (Access::Set, Owned::Map(entries), [Value::Text(key)], [value])
        | (Access::Call(..), Owned::Map(entries), [], [Value::Text(key), value]) => {
            changed(Undo::RestoreEntry((*key).into(), entries.insert((*key).into(), (*value).into())))
        }
        (Access::Get, Owned::Map(_), [Value::Text(_)], _) => (Value::Null, None),
        (Access::Get, Owned::Array(items), [Value::Text(name @ ("len" | "is_empty"))], _) => {
            count(items.len(), *name)
        }
        (Access::Append(_), Owned::Text(text), [], [added @ (Value::Text(_) | Value::Char(_))]) => {
            let length = text.len();
            let added = added.to_string();
            context.admit_text(length + added.len())?;
            text.push_str(&added);
            changed(Undo::Shorten(length))
        }
        (Access::Append(_), Owned::Array(items), [], [Value::Array(added)]) => {
            context.admit_items(items.len(), added)?;
            items.extend(added.iter().map(|item| Owned::from(*item)));
            changed(Undo::Shorten(items.len() - added.len()))
        }
        (Access::Append(_) | Access::Push, Owned::Array(items), [], [item]) => {
            context.admit_items(items.len(), operands)?;
            items.push((*item).into());
            changed(Undo::Shorten(items.len() - 1))
        }
        (Access::Call(function, _), Owned::Map(entries), [], [Value::Text(key)]) => match function.name {
            "contains" => (Value::Bool(entries.contains_key(*key)), None),
            "get" => (entries.get(*key).map_or(Value::Null, detach), None),
            _ => {
                let old = entries.remove(*key);
                (old.as_ref().map_or(Value::Null, detach), Some(Undo::RestoreEntry((*key).into(), old)))
            }
        },
        (Access::Call(function, _), Owned::Array(items), [], [Value::Int(index)])
            if function.name != "contains" =>
        {
            match item_at(items, *index) {
                None => (Value::Null, None),
                Some(index) => (
                    detach(&items[index]),
                    (function.name == "remove").then(|| Undo::Reinsert(index, items.remove(index))),
                ),
            }
        }
        (Access::Call(..), Owned::Array(items), [], [Value::Int(index), value]) => {
            let Some(index) = item_at(items, *index) else { return Ok(Some((Value::Null, None))) };
            changed(Undo::RestoreItem(index, std::mem::replace(&mut items[index], (*value).into())))
        }
        (Access::Call(function, _), Owned::Array(items), [], []) if function.name == "pop" => {
            match items.pop() {
                Some(last) => (detach(&last), Some(Undo::Reinsert(items.len(), last))),
                None => (Value::Null, None),
            }
        }
        (Access::Call(function, _), Owned::Map(entries), [], []) if function.name != "pop" => {
            count(entries.len(), function.name)
        }
        (Access::Call(function, _), Owned::Array(items), [], []) => count(items.len(), function.name),
        _ => return Ok(None),
    }))
}

/// Any access, by the ordinary functions on `copy`, a copy of `part`.
fn by_copy<'a>(
    part: &mut Owned,
    copy: Value<'a>,
    beyond: &[Value<'a>],
    access: &Access,
    operands: &[Value<'a>],
    context: &'a Context,
) -> Result<Done<'a>> {
    let index = |container, key: &Value<'a>| call(&Function::builtin("[]", 2), &[container, *key], context);
    let reach = |keys: &[Value<'a>]| keys.iter().try_fold(copy, index);
    let mut changed = match access {
        Access::Get => return Ok((reach(beyond)?, None)),
        Access::Call(function, _) => {
            return Ok((call(function, &[&[reach(beyond)?], operands].concat(), context)?, None));
        }
        Access::Set => operands[0],
        Access::Append(plus) => append(plus, reach(beyond)?, operands[0], context)?,
        Access::Push => push(reach(beyond)?, operands[0], context)?,
    };
    for (depth, key) in beyond.iter().enumerate().rev() {
        changed = call(&Function::builtin("[]=", 3), &[reach(&beyond[..depth])?, *key, changed], context)?;
    }
    Ok((Value::Null, Some(Undo::Restore(std::mem::replace(part, changed.into())))))
}
