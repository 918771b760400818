//! Rhai's own functions for arrays, maps and blobs. Both engines call them one call at a time.

use std::any::TypeId;

use rhai::packages::{
    BasicArrayPackage, BasicBlobPackage, BasicFnPackage, BasicIteratorPackage, BasicMapPackage, Package,
};
use rhai::{Caches, Dynamic, Engine, EvalAltResult, EvalContext, Scope};

use super::dynamic::{no_value, to_dynamic, to_value};
use crate::data::{Arena, Kinds, Names, Value};
use crate::functions::{self, Context};
use crate::{Error, Result};

pub(crate) const RECEIVERS: Kinds = Kinds::ARRAY.or(Kinds::MAP).or(Kinds::BLOB);

/// The methods that change their receiver. Those that take a function are expanded from `callbacks.rhai`.
const CHANGING: [&str; 24] = [
    "append",
    "chop",
    "clear",
    "dedup",
    "drain",
    "fill_with",
    "for_each",
    "insert",
    "mixin",
    "pad",
    "pop",
    "push",
    "remove",
    "retain",
    "reverse",
    "set",
    "shift",
    "sort",
    "sort_by",
    "sort_desc",
    "splice",
    "truncate",
    "write_ascii",
    "write_utf8",
];

const READING: [&str; 22] = [
    "all",
    "as_string",
    "contains",
    "extract",
    "filter",
    "find",
    "find_map",
    "get",
    "index_of",
    "is_empty",
    "len",
    "map",
    "order",
    "order_by",
    "order_desc",
    "parse_be_int",
    "parse_le_int",
    "reduce",
    "reduce_rev",
    "some",
    "to_array",
    "zip",
];

/// Calls nest deeper than this only by mistake. Each level of a script takes one or two.
const MAX_CALL_LEVELS: usize = 1000;

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    CHANGING.into_iter().chain(READING)
}

pub(crate) fn has(name: &str) -> bool {
    names().any(|known| known == name)
}

pub(crate) fn changes_receiver(name: &str) -> bool {
    CHANGING.contains(&name)
}

/// Whether a call can put values into its receiver that were not there.
pub(crate) fn adds_items(name: &str) -> bool {
    matches!(name, "append" | "fill_with" | "insert" | "mixin" | "pad" | "push" | "set" | "splice")
}

/// An engine with Rhai's container packages, and none of those whose rules we replace.
pub(super) fn engine() -> Engine {
    let mut engine = Engine::new_raw();
    BasicArrayPackage::new().register_into_engine(&mut engine);
    BasicMapPackage::new().register_into_engine(&mut engine);
    BasicBlobPackage::new().register_into_engine(&mut engine);
    BasicIteratorPackage::new().register_into_engine(&mut engine);
    BasicFnPackage::new().register_into_engine(&mut engine);
    engine.set_max_expr_depths(0, 0).set_max_call_levels(MAX_CALL_LEVELS);
    // `dedup` compares through the engine.
    engine.register_raw_fn("==", [TypeId::of::<Dynamic>(); 2], |_, args| {
        let arena = Arena::new();
        let equal = || functions::equal(to_value(args[0], &arena, &[])?, to_value(args[1], &arena, &[])?);
        equal().map_err(|error| error.message().into())
    });
    engine
}

/// Refuses a call that would make its receiver too large.
fn admit(name: &str, args: &[Value], context: &Context) -> Result<()> {
    let length = match args[0] {
        Value::Array(items) => items.len(),
        Value::Map(entries) => entries.len(),
        Value::Blob(bytes) => bytes.len(),
        _ => 0,
    };
    match (name, &args[1..]) {
        ("pad", [Value::Int(length), item]) => {
            let each = if Kinds::CONTAINER.has(item.kind()) { item.to_string().len() } else { 1 };
            context.admit_items(usize::try_from(*length).unwrap_or(0).saturating_mul(each), &[])
        }
        (_, added) if adds_items(name) => context.admit_items(length, added),
        _ => Ok(()),
    }
}

/// One of Rhai's errors as one of ours.
pub(super) fn error(cause: &EvalAltResult) -> Error {
    match cause.unwrap_inner() {
        EvalAltResult::ErrorStackOverflow(_) => {
            Error::failure(format!("the script's calls nest more than {MAX_CALL_LEVELS} deep"))
                .remedy("look for a function that never stops calling itself")
        }
        EvalAltResult::ErrorFunctionNotFound(call, _) => Error::row(format!("there is no function {call}")),
        EvalAltResult::ErrorRuntime(value, _) => Error::row(value.to_string()),
        // Lowering leaves one way to this: a closure is stored in a variable that it captures.
        EvalAltResult::ErrorDataRace(..) => no_value("a function"),
        other => {
            // The position is one in the text that we wrote, which the user has never seen.
            let text = other.to_string();
            Error::row(text.rsplit_once(" (line ").map_or(&*text, |(message, _)| message))
        }
    }
}

/// Calls one of Rhai's functions on our values. If it changes its receiver, so does `args[0]`.
pub(crate) fn call<'a>(
    name: &str,
    args: &mut [Value<'a>],
    context: &'a Context,
    row_names: &'a [Names],
) -> Result<Value<'a>> {
    thread_local! {
        static ENGINE: Engine = engine();
    }
    admit(name, args, context)?;
    let mut values: Vec<Dynamic> = args.iter().copied().map(to_dynamic).collect();
    let mut references: Vec<&mut Dynamic> = values.iter_mut().collect();
    let result = ENGINE.with(|engine| {
        let (mut global, mut caches, mut scope) =
            (engine.new_global_runtime_state(), Caches::new(), Scope::new());
        EvalContext::new(engine, &mut global, &mut caches, &mut scope, None).call_native_fn_raw(
            name,
            true,
            &mut references,
        )
    });
    let result = to_value(&result.map_err(|cause| error(&cause))?, &context.arena, row_names)?;
    args[0] = to_value(&values[0], &context.arena, row_names)?;
    Ok(result)
}
