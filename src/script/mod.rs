//! The reference engine: Rhai's interpreter, with our rules in place of its silent failures.
//!
//! Rhai has no hook for several of the rules, such as `switch` and `dst = src`. So it runs the
//! script's plain form written out as Rhai again, in which every op is a call into `runtime`.

mod dynamic;
mod interpreter;
pub(crate) mod stock;
mod text;

pub(crate) use dynamic::to_owned;
pub(crate) use interpreter::Interpreter;
