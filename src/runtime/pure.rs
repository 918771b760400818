//! The ops that depend on their operands alone.

use std::fmt::Display;

use crate::compile::ir::{Function, Op};
use crate::data::{Arena, Kinds, Names, Value};
use crate::functions::{self, Context};
use crate::{Error, Result};

/// Applies `op`, or gives `None` if it needs the row. An op that changes a variable changes `args[0]`.
pub(crate) fn apply_pure<'a>(
    op: &Op,
    args: &mut [Value<'a>],
    context: &'a Context,
) -> Option<Result<Value<'a>>> {
    let replace_receiver = |args: &mut [Value<'a>], changed: Result<Value<'a>>| {
        args[0] = changed?;
        Ok(Value::Null)
    };
    Some(match op {
        Op::Function(function) => call(function, args, context),
        Op::Append(plus) => replace_receiver(args, append(plus, args[0], args[1], context)),
        Op::Push => replace_receiver(args, push(args[0], args[1], context)),
        Op::Store(store) => replace_receiver(args, call(store, args, context)),
        Op::Slice { inclusive } => slice(args, *inclusive),
        Op::Interpolate => functions::interpolate(context, args),
        Op::Array => {
            context.admit_items(0, args).map(|()| Value::Array(context.arena.alloc_slice_copy(args)))
        }
        Op::Map(keys) => context.admit_items(0, args).map(|()| {
            Value::map(
                keys.iter().map(|key| &*context.arena.alloc_str(key)).zip(args.iter().copied()),
                &context.arena,
            )
        }),
        Op::Is(kind) => Ok(Value::Bool(args[0].kind() == *kind)),
        Op::Expect(kinds, _) if kinds.has(args[0].kind()) => Ok(args[0]),
        Op::Expect(kinds, purpose) => Err(unsuitable(args[0], *kinds, purpose)),
        // An array's `remove` gives the removed item, which may be text.
        Op::Discard(name) if matches!(args[0], Value::Text(_)) && *name != "remove" => Err(discarded(name)),
        Op::Discard(_) => Ok(Value::Null),
        _ => return None,
    })
}

#[inline]
pub(crate) fn call<'a>(function: &Function, args: &[Value<'a>], context: &'a Context) -> Result<Value<'a>> {
    match functions::select(&function.overloads, args) {
        Some(builtin) => builtin.call(context, args),
        None => Err(functions::refuse(function.name, args)),
    }
}

/// `+=` is `+`, but adds a single item to an array too.
pub(super) fn append<'a>(
    plus: &Function,
    receiver: Value<'a>,
    added: Value<'a>,
    context: &'a Context,
) -> Result<Value<'a>> {
    match (receiver, added) {
        (Value::Array(items), Value::Array(added)) => extended(items, added, context),
        (Value::Array(items), _) => extended(items, &[added], context),
        _ => call(plus, &[receiver, added], context),
    }
}

pub(super) fn push<'a>(receiver: Value<'a>, item: Value<'a>, context: &'a Context) -> Result<Value<'a>> {
    match receiver {
        Value::Array(items) => extended(items, &[item], context),
        _ => Err(unsuitable(receiver, Kinds::ARRAY, "what `push` adds to")),
    }
}

fn extended<'a>(items: &[Value<'a>], added: &[Value<'a>], context: &'a Context) -> Result<Value<'a>> {
    context.admit_items(items.len(), added)?;
    let item = |at: usize| *items.get(at).unwrap_or_else(|| &added[at - items.len()]);
    Ok(Value::Array(context.arena.alloc_slice_fill_with(items.len() + added.len(), item)))
}

/// Bounds below zero count from the end, and bounds past an end stop there.
fn slice<'a>(args: &[Value<'a>], inclusive: bool) -> Result<Value<'a>> {
    let bound = |value| match value {
        Value::Int(bound) => Ok(bound),
        _ => Err(unsuitable(value, Kinds::INT, "the bound of a range")),
    };
    let (start, end) = (bound(args[1])?, bound(args[2])?);
    let within = |length: usize| {
        let end = match (inclusive, end) {
            (false, _) => end,
            (true, -1) => i64::MAX,
            (true, _) => end.saturating_add(1),
        };
        let start = functions::start(start, length);
        start..functions::start(end, length).max(start)
    };
    Ok(match args[0] {
        Value::Array(items) => Value::Array(&items[within(items.len())]),
        Value::Blob(bytes) => Value::Blob(&bytes[within(bytes.len())]),
        Value::Text(text) if text.is_ascii() => Value::Text(&text[within(text.len())]),
        Value::Text(text) => {
            let letters = within(text.chars().count());
            let offset = |letter| text.char_indices().nth(letter).map_or(text.len(), |(offset, _)| offset);
            Value::Text(&text[offset(letters.start)..offset(letters.end)])
        }
        other => {
            return Err(unsuitable(
                other,
                Kinds::TEXT | Kinds::ARRAY | Kinds::BLOB,
                "what a range is cut from",
            ));
        }
    })
}

/// The error for a value that is not of the `wanted` kinds.
pub(super) fn unsuitable(value: Value, wanted: Kinds, purpose: &str) -> Error {
    let kind = value.kind().name();
    match value {
        Value::Null => unexpected(wanted, purpose, kind).remedy("give it a default with `??`"),
        Value::Map(_) | Value::Row(_) => {
            unexpected(wanted, purpose, format_args!("a {kind}")).remedy("use its keys() or values()")
        }
        _ => unexpected(wanted, purpose, format_args!("the {kind} {}", value.quoted())),
    }
}

pub(crate) fn unexpected(wanted: Kinds, purpose: &str, found: impl Display) -> Error {
    Error::row(format!("{purpose} must be {wanted}, not {found}"))
}

pub(crate) fn discarded(name: &str) -> Error {
    Error::row(format!("the result of `{name}` is not used"))
        .remedy(format!("`{name}` returns a new text and leaves the old one as it is: write x = x.{name}(…)"))
}

/// A copy of `value` that borrows only from the arena and from `row_names`.
pub(crate) fn rehome<'a>(value: Value, arena: &'a Arena, row_names: &'a [Names]) -> Value<'a> {
    let all = |values: &[Value]| {
        &*arena.alloc_slice_fill_iter(values.iter().map(|value| rehome(*value, arena, row_names)))
    };
    let entry = |(key, value): (&str, Value)| (&*arena.alloc_str(key), rehome(value, arena, row_names));
    match value {
        Value::Array(items) => Value::Array(all(items)),
        Value::Map(entries) => Value::Map(arena.alloc_slice_fill_iter(entries.iter().copied().map(entry))),
        Value::Row(row) => match row_names.iter().find(|names| *names == row.names) {
            Some(names) => Value::row(names, all(row.values), arena),
            None => Value::map(row.entries().map(entry), arena),
        },
        single => single.copy_into(arena).unwrap_or(Value::Null),
    }
}
