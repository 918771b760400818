//! The built-in functions and operators. Each is written once, as a row of a table that the
//! interpreter, compiled code, staged SQL and the reference page all use.

use crate::data::{Arena, Kinds, Value};
use crate::job::Limits;
use crate::{Error, Result};

/// What a built-in may use besides its arguments. Each thread has its own.
pub(crate) struct Context {
    /// Emptied between rows.
    pub arena: Arena,
    pub limits: Limits,
    /// The same instant for the whole run.
    pub now: jiff::Timestamp,
}

impl Context {
    pub fn new(limits: Limits, now: jiff::Timestamp) -> Self {
        Self { arena: Arena::new(), limits, now }
    }

    /// Refuses a text of `bytes` bytes if that is over the limit.
    pub fn admit_text(&self, bytes: usize) -> Result<()> {
        todo!()
    }

    /// Refuses a container of `len` items that also takes in `added`, if it gets too large or deep.
    pub fn admit_items(&self, len: usize, added: &[Value]) -> Result<()> {
        todo!()
    }
}

pub(crate) type Run = for<'a> fn(&'a Context, &[Value<'a>]) -> Result<Value<'a>>;

/// One overload of a function or operator. It has no effect besides its result.
pub(crate) struct Builtin {
    pub name: &'static str,
    /// Each parameter's name and the kinds that it takes.
    pub params: &'static [(&'static str, Kinds)],
    /// Every kind that it can return. Compiled code relies on it.
    pub returns: Kinds,
    pub summary: &'static str,
    /// A call, and the literal of its result.
    pub example: (&'static str, &'static str),
    /// Called only with arguments that `params` admit.
    pub run: Run,
}

/// Every overload of every function. Overloads of one name stand in order of preference.
pub(crate) fn all() -> impl Iterator<Item = &'static Builtin> {
    [].iter()
}

/// The overloads that take `arity` arguments.
pub(crate) fn overloads(name: &str, arity: usize) -> Vec<&'static Builtin> {
    all().filter(|builtin| builtin.name == name && builtin.params.len() == arity).collect()
}

/// The first overload that admits the arguments.
#[inline]
pub(crate) fn select(overloads: &[&'static Builtin], args: &[Value]) -> Option<&'static Builtin> {
    overloads
        .iter()
        .copied()
        .find(|builtin| builtin.params.iter().zip(args).all(|((_, kinds), arg)| kinds.has(arg.kind())))
}

/// The row error for arguments that no overload of `name` admits.
pub(crate) fn refuse(name: &str, args: &[Value]) -> Error {
    todo!()
}

/// The mistake of a call whose arguments can only have these kinds, which no overload admits.
pub(crate) fn mismatch(name: &str, args: &[Kinds]) -> Error {
    todo!()
}

/// `a == b` in a script.
pub(crate) fn equal(a: Value, b: Value) -> Result<bool> {
    todo!()
}

/// The text of all the parts, one after another: an interpolated string.
pub(crate) fn interpolate<'a>(context: &'a Context, parts: &[Value<'a>]) -> Result<Value<'a>> {
    todo!()
}
