//! The built-in functions and operators. Each is written once, as a row of a table that the
//! interpreter, compiled code, staged SQL and the reference page all use.

#[macro_use]
mod table;

mod access;
mod arithmetic;
mod arrays;
mod cleaning;
mod compare;
mod context;
mod convert;
mod date_text;
mod dates;
mod decimal;
mod hashes;
pub(crate) mod json;
mod numbers;
mod patterns;
mod recent;
#[cfg(test)]
mod reference;
mod refusal;
#[cfg(test)]
mod tests;
mod text;

use std::sync::LazyLock;

pub(crate) use access::{index, start};
pub(crate) use compare::equal;
pub(crate) use context::Context;
pub(crate) use decimal::{POWERS_OF_TEN, parse as parse_decimal, short_form};
pub(crate) use refusal::{mismatch, refuse};
use table::Group;

use crate::data::{Kinds, Value};
use crate::{ErrorKind, Result};

/// Writes its result in place: to copy a value that has just been written stalls the processor for
/// longer than many built-ins take.
pub(crate) type Run = for<'a> fn(&'a Context, &[Value<'a>], &mut Value<'a>) -> Result<()>;

/// One overload of a function or operator. It has no effect besides its result.
pub(crate) struct Builtin {
    pub name: &'static str,
    /// Each parameter's name and the kinds that it takes.
    pub params: &'static [(&'static str, Kinds)],
    /// Every kind that it can return. Compiled code relies on it.
    pub returns: Kinds,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the reference page"))]
    pub summary: &'static str,
    /// A call, and the literal of its result.
    pub example: (&'static str, &'static str),
    /// Called only with arguments that `params` admit.
    pub run: Run,
}

impl Builtin {
    #[inline]
    pub fn call<'a>(&self, context: &'a Context, args: &[Value<'a>]) -> Result<Value<'a>> {
        let mut result = Value::Null;
        (self.run)(context, args, &mut result).map(|()| result)
    }
}

static GROUPS: &[&Group] = &[
    &arithmetic::GROUP,
    &compare::GROUP,
    &access::GROUP,
    &convert::GROUP,
    &numbers::GROUP,
    &text::GROUP,
    &cleaning::GROUP,
    &patterns::GROUP,
    &date_text::GROUP,
    &dates::GROUP,
    &arrays::GROUP,
    &hashes::GROUP,
    &json::GROUP,
];

/// Every overload of every function. Overloads of one name stand in order of preference.
pub(crate) fn all() -> impl Iterator<Item = &'static Builtin> {
    GROUPS.iter().flat_map(|group| group.rows)
}

/// Each example of the reference page and its result, for the test that runs them on both engines.
pub fn examples() -> Vec<(&'static str, &'static str)> {
    let mut examples: Vec<_> = all().map(|builtin| builtin.example).collect();
    examples.dedup();
    examples
}

/// The overloads of `name`, whatever their number of arguments.
pub(crate) fn named(name: &str) -> &'static [&'static Builtin] {
    static INDEX: LazyLock<foldhash::HashMap<&str, Vec<&Builtin>>> = LazyLock::new(|| {
        let mut index = foldhash::HashMap::<_, Vec<_>>::default();
        all().for_each(|builtin| index.entry(builtin.name).or_default().push(builtin));
        index
    });
    INDEX.get(name).map_or(&[], Vec::as_slice)
}

/// The overloads that take `arity` arguments.
pub(crate) fn overloads(name: &str, arity: usize) -> Vec<&'static Builtin> {
    named(name).iter().copied().filter(|builtin| builtin.params.len() == arity).collect()
}

/// The first overload that admits the arguments.
#[inline]
pub(crate) fn select(overloads: &[&'static Builtin], args: &[Value]) -> Option<&'static Builtin> {
    overloads.iter().copied().find(|builtin| {
        builtin.params.len() == args.len()
            && builtin.params.iter().zip(args).all(|((_, kinds), arg)| kinds.has(arg.kind()))
    })
}

/// Calls a function by name. A caller that repeats a call keeps its `overloads` instead.
pub(crate) fn call<'a>(context: &'a Context, name: &str, args: &[Value<'a>]) -> Result<Value<'a>> {
    let builtin = select(named(name), args).ok_or_else(|| refuse(name, args))?;
    builtin.call(context, args)
}

/// Finds a bad regular expression, date format or time zone among the literal arguments of a call.
pub(crate) fn check_literal(name: &str, position: usize, literal: Value) -> Result<()> {
    let param = named(name).iter().find_map(|builtin| builtin.params.get(position));
    let checked = match (param, literal) {
        (Some(("pattern", _)), Value::Text(pattern)) => patterns::check(pattern),
        (Some(("zone", _)), Value::Text(zone)) => dates::check_zone(zone),
        (Some(("format", _)), Value::Text(_) | Value::Array(_)) => date_text::check_formats(literal),
        _ => Ok(()),
    };
    checked.map_err(|error| error.into_kind(ErrorKind::Mistake))
}

/// The text of all the parts, one after another: an interpolated string.
pub(crate) fn interpolate<'a>(context: &'a Context, parts: &[Value<'a>]) -> Result<Value<'a>> {
    context.join(parts, "").map(Value::Text)
}
