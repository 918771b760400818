//! The built-ins as SQL functions, in two families.
//!
//! `title_case(x)` takes and gives SQLite's own values, and an error ends the statement.
//! `rhai_title_case(x)` takes and gives a script's values exactly, and an error is its result.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rusqlite::functions::{self as sql, Aggregate, FunctionFlags};
use smallvec::SmallVec;

use super::exact::{self, Cell};
use crate::compile::ir::{Function, Op};
use crate::data::{Arena, Kind, Kinds, Names, Owned, Value};
use crate::functions::{self, Builtin, Context};
use crate::plan::Plan;
use crate::runtime::{apply_pure, call};
use crate::sqlite::{self, Connection, tokens, unquote};
use crate::{Error, Result};

pub(super) const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

const EXACT: &str = "rhai_";

const OPERATORS: [(&str, &str); 20] = [
    ("+", "add"),
    ("-", "subtract"),
    ("*", "multiply"),
    ("/", "divide"),
    ("%", "remainder"),
    ("**", "power"),
    ("==", "equal"),
    ("!=", "unequal"),
    ("<", "below"),
    ("<=", "at_most"),
    (">", "above"),
    (">=", "at_least"),
    ("!", "not"),
    ("&", "and"),
    ("|", "or"),
    ("^", "xor"),
    ("<<", "shift_left"),
    (">>", "shift_right"),
    ("[]", "item"),
    ("[]=", "with_item"),
];

pub(super) type Args<'a> = SmallVec<[Value<'a>; 4]>;
type Body = Box<dyn for<'a> Fn(&mut [Value<'a>], &'a Context, &'a [Names]) -> Result<Value<'a>> + Send>;

/// The exact function for a built-in or an operator.
pub(super) fn exact_name(name: &str) -> String {
    format!("{EXACT}{}", OPERATORS.iter().find(|(symbol, _)| *symbol == name).map_or(name, |(_, word)| word))
}

/// The names that `sql` may call, in lower case.
pub(super) fn called(sql: &str) -> BTreeSet<String> {
    let pairs = tokens(sql).zip(tokens(sql).skip(1));
    pairs.filter(|(_, next)| next.1 == "(").map(|(name, _)| unquote(name.1).to_lowercase()).collect()
}

/// Registers the functions that `sql` calls. A name that SQLite has keeps SQLite's meaning.
pub(super) fn register(connection: &Connection, plan: &Plan, sql: &str) -> rusqlite::Result<()> {
    let mut known = connection.prepare("SELECT 1 FROM pragma_function_list WHERE name = ?")?;
    for name in called(sql) {
        let context = RefCell::new(plan.context());
        let (name, builtins) = (name.as_str(), functions::named(&name));
        if name == "rhai_failed" {
            connection
                .create_scalar_function(name, 1, FLAGS, |call| Ok(exact::is_failure(call.get_raw(0))))?;
        } else if name == "rhai_collect" {
            connection.create_aggregate_function(
                name,
                1,
                FLAGS,
                Collect { row_names: plan.program.row_names.clone(), most: plan.job.limits.array_size },
            )?;
        } else if let Some(body) = name.strip_prefix(EXACT).and_then(exact_body) {
            let row_names = plan.program.row_names.clone();
            connection.create_scalar_function(name, -1, FLAGS, move |call| {
                context.borrow_mut().arena.reset();
                let context = &*context.borrow();
                let args = arguments(call, &context.arena, &row_names);
                let result = args.and_then(|mut args| body(&mut args, context, &row_names));
                Ok(result.map_or_else(|error| Cell::failed(&error), Cell::of))
            })?;
        } else if !builtins.is_empty() && !known.exists([name])? {
            connection.create_scalar_function(name, -1, FLAGS, move |call| {
                context.borrow_mut().arena.reset();
                plain_call(builtins, call, &context.borrow())
                    .map_err(|error| rusqlite::Error::UserFunctionError(error.message().into()))
            })?;
        }
    }
    Ok(())
}

#[inline(always)]
pub(super) fn arguments<'a>(
    call: &'a sql::Context,
    arena: &'a Arena,
    row_names: &'a [Names],
) -> Result<Args<'a>> {
    let mut args = Args::new();
    for index in 0..call.len() {
        args.push(exact::value(call.get_raw(index), arena, row_names)?);
    }
    Ok(args)
}

/// As in SQL, a null that the function does not take gives null.
fn plain_call(builtins: &[&'static Builtin], call: &sql::Context, context: &Context) -> Result<Cell> {
    let args = arguments(call, &context.arena, &[])?;
    let converted = |builtin: &&'static Builtin| {
        let params = builtin.params.iter().zip(&args);
        let args: Args =
            params.map(|((_, kinds), arg)| from_sql(*arg, *kinds, context)).collect::<Option<_>>()?;
        Some((*builtin, args))
    };
    let mut candidates = builtins.iter().filter(|builtin| builtin.params.len() == args.len());
    let direct = functions::select(builtins, &args).map(|builtin| (builtin, args.clone()));
    let result = match direct.or_else(|| candidates.clone().find_map(converted)) {
        Some((builtin, args)) => builtin.call(context, &args)?,
        None if candidates.next().is_some() && args.iter().any(Value::is_null) => Value::Null,
        None => return Err(functions::refuse(builtins[0].name, &args)),
    };
    Ok(Cell::of(plain(result, context)?))
}

/// The value of one of these kinds that SQLite would hold as `value`.
fn from_sql<'a>(value: Value<'a>, kinds: Kinds, context: &'a Context) -> Option<Value<'a>> {
    let conversion = match value {
        _ if kinds.has(value.kind()) => return Some(value),
        Value::Text(text) if kinds.has(Kind::Date) && text.len() == "2024-03-01".len() => "to_date",
        Value::Text(_) if kinds.has(Kind::DateTime) => "to_datetime",
        Value::Text(_) if kinds.overlaps(Kinds::CONTAINER) => "parse_json",
        Value::Int(_) | Value::Float(_) if kinds.has(Kind::Decimal) => "to_decimal",
        Value::Int(0 | 1) if kinds.has(Kind::Bool) => "to_bool",
        _ => return None,
    };
    functions::call(context, conversion, &[value]).ok().filter(|converted| kinds.has(converted.kind()))
}

/// A value in SQLite's form. An array or map becomes JSON.
#[inline]
pub(super) fn plain<'a>(value: Value<'a>, context: &'a Context) -> Result<Value<'a>> {
    match Kinds::CONTAINER.has(value.kind()) {
        true => functions::call(context, "to_json", &[value]),
        false => sqlite::stored(value, &context.arena),
    }
}

/// What `rhai_NAME` does: a built-in, or a part of the language that has no function.
fn exact_body(name: &str) -> Option<Body> {
    let misuse = {
        let name = name.to_owned();
        move || Error::row(format!("{EXACT}{name} cannot take these arguments"))
    };
    let by_op = |op: Op, arity: Option<usize>| -> Body {
        let misuse = misuse.clone();
        Box::new(move |args, context, _| {
            arity.is_none_or(|arity| arity == args.len()).then_some(()).ok_or_else(&misuse)?;
            let result = apply_pure(&op, args, context).ok_or_else(&misuse)??;
            Ok(if matches!(op, Op::Append(_) | Op::Push) { args[0] } else { result })
        })
    };
    Some(match name {
        "text" => by_op(Op::Interpolate, None),
        "array" => by_op(Op::Array, None),
        "push" => by_op(Op::Push, Some(2)),
        "add_to" => by_op(Op::Append(Function::builtin("+", 2)), Some(2)),
        "slice" => by_op(Op::Slice { inclusive: false }, Some(3)),
        "slice_through" => by_op(Op::Slice { inclusive: true }, Some(3)),
        "unassigned" => Box::new(|_, _, _| Ok(Value::Unassigned)),
        "bool" | "is_true" | "sql" | "kind" | "column" => {
            let name = name.to_owned();
            Box::new(move |args, context, _| match (name.as_str(), &*args) {
                ("bool", [Value::Int(flag)]) => Ok(Value::Bool(*flag != 0)),
                ("is_true", [value]) => Ok(Value::Int((*value == Value::Bool(true)).into())),
                ("sql", [value]) => sqlite::stored(*value, &context.arena),
                ("column", [Value::Map(entries), Value::Text(key)]) => Ok(entries
                    .iter()
                    .find(|entry| entry.0 == *key)
                    .map_or(Value::Unassigned, |entry| entry.1)),
                ("kind", [value]) => Ok(Value::Text(value.kind().name())),
                _ => Err(misuse()),
            })
        }
        "map" | "row" => {
            let is_row = name == "row";
            Box::new(move |args, context, row_names| {
                let entries = args.chunks(2).map(|entry| match *entry {
                    [Value::Text(key), value] => Ok((key, value)),
                    _ => Err(misuse()),
                });
                let (keys, values): (Vec<&str>, Vec<Value>) = entries.collect::<Result<_>>()?;
                match row_names.iter().find(|names| is_row && names.iter().eq(&keys)) {
                    Some(names) => {
                        Ok(Value::row(names, context.arena.alloc_slice_copy(&values), &context.arena))
                    }
                    None => context
                        .admit_items(0, &values)
                        .map(|()| Value::map(keys.into_iter().zip(values), &context.arena)),
                }
            })
        }
        _ => {
            let name = OPERATORS.iter().find(|(_, word)| *word == name).map_or(name, |(symbol, _)| symbol);
            let overloads = functions::all().filter(|builtin| builtin.name.eq_ignore_ascii_case(name));
            let overloads: Vec<_> = overloads.collect();
            let function = Function { name: overloads.first()?.name, overloads, stock: Kinds::NONE };
            Box::new(move |args, context, _| call(&function, args, context))
        }
    })
}

/// `rhai_collect(x)`: an array of the values of all the rows.
struct Collect {
    row_names: Vec<Names>,
    most: usize,
}

impl Aggregate<Result<Vec<Owned>, String>, Cell> for Collect {
    fn init(&self, _: &mut sql::Context) -> rusqlite::Result<Result<Vec<Owned>, String>> {
        Ok(Ok(Vec::new()))
    }

    fn step(&self, call: &mut sql::Context, items: &mut Result<Vec<Owned>, String>) -> rusqlite::Result<()> {
        match (items.as_mut(), arguments(call, &Arena::new(), &self.row_names)) {
            (Ok(known), _) if known.len() == self.most => {
                *items = Err(format!("more than {} rows", self.most))
            }
            (Ok(items), Ok(args)) => items.push(args[0].into()),
            (Ok(_), Err(error)) => *items = Err(error.message().into()),
            (Err(_), _) => {}
        }
        Ok(())
    }

    fn finalize(
        &self,
        _: &mut sql::Context,
        items: Option<Result<Vec<Owned>, String>>,
    ) -> rusqlite::Result<Cell> {
        Ok(match items.unwrap_or(Ok(Vec::new())) {
            Ok(items) => Cell::of(Owned::Array(items).view(&Arena::new())),
            Err(message) => Cell::failed(&Error::row(message)),
        })
    }
}
