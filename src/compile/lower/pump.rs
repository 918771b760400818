//! Calls of the functions that act on the pump, such as `lookup`, `emit` and `skip`.

use super::Lowerer;
use crate::compile::ir::{Expr, Node, Op, Span};
use crate::{Error, Result};

/// Each name, with how it is called.
pub(super) const PUMP_FUNCTIONS: [(&str, &str); 11] = [
    ("abort", r#"abort("why")"#),
    ("debug", "debug(value)"),
    ("emit", r#"emit() or emit("output", row)"#),
    ("file_name", "file_name()"),
    ("lookup", r#"lookup("name", arguments…)"#),
    ("lookup_all", r#"lookup_all("name", arguments…)"#),
    ("print", "print(value)"),
    ("reject", r#"reject("why")"#),
    ("row_number", "row_number()"),
    ("skip", "skip()"),
    ("stop", "stop()"),
];

impl Lowerer<'_> {
    /// `None` if the arguments do not suit the function.
    pub(super) fn pump_call(&mut self, name: &str, mut args: Vec<Expr>, span: Span) -> Result<Option<Expr>> {
        let op = match (name, args.len()) {
            ("lookup" | "lookup_all", 1..) => {
                return self.lookup(args.remove(0), args, name == "lookup_all", span).map(Some);
            }
            ("emit", 2) => {
                let output = args.remove(0);
                let Some(name) = output.text() else { return Ok(None) };
                let position = self.job.outputs.get_index_of(name).ok_or_else(|| {
                    self.unknown_section("output", name, output.span, self.job.outputs.keys())
                })?;
                if let Some(Op::DstRow) = args[0].op() {
                    args[0] = args[0].span.op(Op::DstAssigned, []);
                }
                Op::EmitTo(position + 1)
            }
            ("debug", 1) => return Ok(Some(span.op(Op::Print, [span.call("to_debug", args)]))),
            ("emit", 0) => Op::Emit,
            ("print", 0 | 1) => Op::Print,
            ("reject", 0 | 1) => Op::Reject,
            ("abort", 0 | 1) => Op::Abort,
            ("skip", 0) => Op::Skip,
            ("stop", 0) => Op::Stop,
            ("row_number", 0) => Op::RowNumber,
            ("file_name", 0) => Op::FileName,
            _ => return Ok(None),
        };
        Ok(Some(span.op(op, args)))
    }

    fn lookup(&mut self, name: Expr, args: Vec<Expr>, all: bool, span: Span) -> Result<Expr> {
        let lookups = &self.job.lookups;
        if let Some(text) = name.text() {
            let id = lookups
                .get_index_of(text)
                .ok_or_else(|| self.unknown_section("lookup", text, name.span, lookups.keys()))?;
            return Ok(span.op(Op::Lookup { id, all, named: true }, args));
        }
        let mut prelude = Vec::new();
        let name = self.hoist(name, &mut prelude);
        let args: Vec<Expr> = args.into_iter().map(|arg| self.hoist(arg, &mut prelude)).collect();
        let arms = lookups.keys().enumerate().map(|(id, known)| {
            let is_named = span.call("==", [name.clone(), span.text(known)]);
            (is_named, span.op(Op::Lookup { id, all, named: false }, args.clone()))
        });
        let message = [span.text("the job has no lookup "), span.call("to_debug", [name.clone()])];
        let unknown = span.op(Op::Throw, [span.op(Op::Interpolate, message)]);
        Ok(span.after(prelude, span.expr(Node::If(arms.collect(), unknown.into()))))
    }

    fn unknown_section<'k>(
        &self,
        what: &str,
        name: &str,
        span: Span,
        known: impl ExactSizeIterator<Item = &'k String>,
    ) -> Error {
        let error = self.mistake(span, format!("the job has no {what} `{name}`"));
        if known.len() == 0 {
            error.remedy(format!("declare it in the job file, as [{what}s.{name}]"))
        } else {
            error.suggest(name, known)
        }
    }
}
