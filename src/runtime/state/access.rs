//! Carries out one access to a part of the state. `beyond` is the rest of a path that leads to nothing.

use std::collections::BTreeMap;
use std::mem::replace;

use super::Undo;
use crate::Result;
use crate::compile::ir::{Access, Function};
use crate::data::{Kinds, Owned, Value};
use crate::functions::{Context, index};
use crate::runtime::pure::{append, call, push};

/// The result of an access, and how to undo it if it changed something.
type Done<'a> = (Value<'a>, Option<Undo>);

fn changed<'a>(undo: Undo) -> Done<'a> {
    (Value::Null, Some(undo))
}

/// The accesses whose cost must not grow with the size of the state. `detach` copies a value for the script.
pub(super) fn in_place<'a>(
    part: &mut Owned,
    beyond: &[Value<'a>],
    access: &Access,
    operands: &[Value<'a>],
    context: &'a Context,
    detach: impl Fn(&Owned) -> Value<'a>,
) -> Result<Option<Done<'a>>> {
    if operands.iter().any(|operand| Kinds::CONTAINER.has(operand.kind())) {
        context.admit_items(0, operands)?;
    }
    Ok(match (access, part, beyond, operands) {
        (Access::Set, part, [], [value]) => Some(changed(Undo::Restore(replace(part, (*value).into())))),
        (Access::Set, Owned::Map(entries), [key], [value]) => on_map(entries, "set", &[*key, *value], detach),
        (Access::Get, Owned::Map(_), [Value::Text(_)], _) => Some((Value::Null, None)),
        (Access::Get, Owned::Array(items), [Value::Text(name)], _) => size(items.len(), name),
        (Access::Append(_), Owned::Text(text), [], [added @ (Value::Text(_) | Value::Char(_))]) => {
            let (length, added) = (text.len(), added.to_string());
            context.admit_text(length + added.len())?;
            text.push_str(&added);
            Some(changed(Undo::Shorten(length)))
        }
        (Access::Append(_), Owned::Array(items), [], &[Value::Array(added)])
        | (Access::Append(_) | Access::Push, Owned::Array(items), [], added) => {
            let length = items.len();
            context.admit_items(length, added)?;
            items.extend(added.iter().map(|item| Owned::from(*item)));
            Some(changed(Undo::Shorten(length)))
        }
        (Access::Call(function, _), Owned::Map(entries), [], _) => {
            on_map(entries, function.name, operands, detach)
        }
        (Access::Call(function, _), Owned::Array(items), [], _) => {
            on_array(items, function.name, operands, detach)
        }
        _ => None,
    })
}

fn on_map<'a>(
    entries: &mut BTreeMap<String, Owned>,
    method: &str,
    args: &[Value<'a>],
    detach: impl Fn(&Owned) -> Value<'a>,
) -> Option<Done<'a>> {
    Some(match (method, args) {
        ("contains", &[Value::Text(key)]) => (Value::Bool(entries.contains_key(key)), None),
        ("get", &[Value::Text(key)]) => (entries.get(key).map_or(Value::Null, detach), None),
        ("set", &[Value::Text(key), value]) => {
            changed(Undo::RestoreEntry(key.into(), entries.insert(key.into(), value.into())))
        }
        ("remove", &[Value::Text(key)]) => {
            let old = entries.remove(key);
            (old.as_ref().map_or(Value::Null, detach), Some(Undo::RestoreEntry(key.into(), old)))
        }
        _ => size(entries.len(), method)?,
    })
}

fn on_array<'a>(
    items: &mut Vec<Owned>,
    method: &str,
    args: &[Value<'a>],
    detach: impl Fn(&Owned) -> Value<'a>,
) -> Option<Done<'a>> {
    let at = match (method, args) {
        ("get" | "set" | "remove", &[Value::Int(at), ..]) => at,
        ("pop", []) => -1,
        _ => return size(items.len(), method),
    };
    let Some(at) = index(at, items.len()) else { return Some((Value::Null, None)) };
    Some(match method {
        "get" => (detach(&items[at]), None),
        "set" => changed(Undo::RestoreItem(at, replace(&mut items[at], args[1].into()))),
        _ => (detach(&items[at]), Some(Undo::Reinsert(at, items.remove(at)))),
    })
}

fn size<'a>(length: usize, method: &str) -> Option<Done<'a>> {
    match method {
        "len" => Some((Value::Int(length as i64), None)),
        "is_empty" => Some((Value::Bool(length == 0), None)),
        _ => None,
    }
}

/// Any access, by the ordinary functions on `copy`, a copy of `part`.
pub(super) fn by_copy<'a>(
    part: &mut Owned,
    copy: Value<'a>,
    beyond: &[Value<'a>],
    access: &Access,
    operands: &[Value<'a>],
    context: &'a Context,
) -> Result<Done<'a>> {
    let pick = |container, key: &Value<'a>| call(&Function::builtin("[]", 2), &[container, *key], context);
    let reach = |keys: &[Value<'a>]| keys.iter().try_fold(copy, pick);
    let mut new = match access {
        Access::Get => return Ok((reach(beyond)?, None)),
        Access::Call(function, _) => {
            return Ok((call(function, &[&[reach(beyond)?], operands].concat(), context)?, None));
        }
        Access::Set => operands[0],
        Access::Append(plus) => append(plus, reach(beyond)?, operands[0], context)?,
        Access::Push => push(reach(beyond)?, operands[0], context)?,
    };
    for (depth, key) in beyond.iter().enumerate().rev() {
        new = call(&Function::builtin("[]=", 3), &[reach(&beyond[..depth])?, *key, new], context)?;
    }
    Ok(changed(Undo::Restore(replace(part, new.into()))))
}
