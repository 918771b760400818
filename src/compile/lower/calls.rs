//! Calls in function style: operators, built-ins, and the functions that steer the pump.

use rhai::FnCallExpr;

use super::Lowerer;
use super::chains::Link;
use super::statements::within;
use crate::compile::ir::{Expr, Function, Node, Op, Span};
use crate::data::{Kinds, Owned};
use crate::script::stock;
use crate::{Error, Result, functions};

/// The functions that act on the pump, each with how it is called.
const PUMP_FUNCTIONS: [(&str, &str); 11] = [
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

impl<'s> Lowerer<'s> {
    pub(super) fn call(&mut self, call: &'s FnCallExpr, span: Span) -> Result<Expr> {
        let name = call.name.as_str();
        if call.capture_parent_scope {
            return Err(self
                .mistake(span, "rowpump does not support calls with `!`")
                .remedy("pass the variables as arguments"));
        }
        let file = self.module(&call.namespace, span)?;
        if let Some(function) = self.script_function(file, name, Some(call.args.len())) {
            let args = call.args.iter().map(|arg| self.argument(arg)).collect::<Result<_>>()?;
            return self.invoke(&function, None, args, span);
        }
        if call.is_qualified() {
            let error = self.mistake(
                span,
                format!("`{}` has no function `{name}` with {}", call.namespace, arguments(call.args.len())),
            );
            return Err(error.suggest(name, self.definitions(file).iter().map(|definition| &definition.name)));
        }
        if let Some((_, usage)) = PUMP_FUNCTIONS.iter().find(|(known, _)| *known == name) {
            let args = self.exprs(&call.args)?;
            return self
                .pump_call(name, args, span)?
                .ok_or_else(|| self.mistake(span, format!("`{name}` is called as {usage}")));
        }
        // Rhai marks the `contains` of `!in` as an operator, and not that of `in`.
        let is_operator = call.is_operator_call() && name != "contains";
        let mut prelude = Vec::new();
        let result = match call.args.split_first() {
            Some((first, [value]))
                if name == "contains"
                    && let Some(range) = self.range(first)? =>
            {
                let value = self.expr(value)?;
                within(self.hoist(value, &mut prelude), range.start, range.end, range.inclusive)
            }
            // `f(x, …)` is `x.f(…)`, which may change `x`.
            Some((first, rest)) if !is_operator && self.is_method(name, first, rest) => {
                let step = self.method_step(call, rest, &mut prelude)?;
                let (root, mut links) = match stock::changes_receiver(name) {
                    true => (first, Vec::new()),
                    false => self.links_unless_optional(first, &mut prelude)?,
                };
                links.push(Link { step, optional: false, span });
                self.follow_from(root, links)?
            }
            _ => span.op(Op::Function(self.function(name, call.args.len(), span)?), self.exprs(&call.args)?),
        };
        Ok(span.after(prelude, result))
    }

    fn is_method(&self, name: &str, first: &rhai::Expr, rest: &[rhai::Expr]) -> bool {
        let takes_range =
            rest.iter().any(|arg| matches!(arg, rhai::Expr::FnCall(call, _) if call.name.starts_with("..")));
        let is_own_method = self.script_function(self.frame.file, name, Some(rest.len())).is_some();
        let by_reference = matches!(first, rhai::Expr::Variable(..)) || self.is_state(first);
        !is_own_method
            && (takes_range || by_reference || stock::has(name) || matches!(name, "call" | "curry"))
    }

    fn is_state(&self, expr: &rhai::Expr) -> bool {
        matches!(expr, rhai::Expr::Dot(chain, ..) | rhai::Expr::Index(chain, ..) if self.global(&chain.lhs) == Some(super::expressions::Global::State))
    }

    /// Opens up a chain into the state, so that `key in state.seen` does not copy the map.
    /// A `?.` in it would reach the call as well, so such a chain stays whole.
    fn links_unless_optional(
        &mut self,
        expr: &'s rhai::Expr,
        prelude: &mut Vec<Expr>,
    ) -> Result<(&'s rhai::Expr, Vec<Link<'s>>)> {
        if self.is_state(expr) {
            let mut needed = Vec::new();
            let (root, links) = self.links(expr, &mut needed)?;
            if links.iter().all(|link| !link.optional) {
                prelude.extend(needed);
                return Ok((root, links));
            }
        }
        Ok((expr, Vec::new()))
    }

    /// The built-in of this name, and Rhai's own for the containers that the built-in does not take.
    pub(super) fn function(&self, name: &str, arity: usize, span: Span) -> Result<Function> {
        let overloads = functions::overloads(name, arity);
        let taken = overloads
            .iter()
            .filter_map(|builtin| builtin.params.first())
            .fold(Kinds::NONE, |all, (_, kinds)| all | *kinds);
        let stock_name = stock::names().find(|known| *known == name && arity > 0);
        let stock = if stock_name.is_some() { stock::RECEIVERS.without(taken) } else { Kinds::NONE };
        match overloads.first().map(|builtin| builtin.name).or(stock_name) {
            Some(name) => Ok(Function { name, overloads, stock }),
            None => Err(self.locate(span, self.unknown_function(name, arity))),
        }
    }

    fn unknown_function(&self, name: &str, arity: usize) -> Error {
        let own = self.definitions(self.frame.file);
        let mut forms: Vec<String> = functions::all()
            .filter(|builtin| builtin.name == name)
            .map(|builtin| builtin.params.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
            .chain(
                own.iter()
                    .filter(|definition| definition.name == name)
                    .map(|definition| definition.params.join(", ")),
            )
            .map(|params| format!("{name}({params})"))
            .chain(
                PUMP_FUNCTIONS.iter().filter(|(known, _)| *known == name).map(|(_, usage)| usage.to_string()),
            )
            .collect();
        forms.dedup();
        match name {
            ".." | "..=" | "range" => Error::mistake("a range cannot be kept as a value")
                .remedy("use it directly with `for`, `in`, `switch`, brackets or a method"),
            "Fn" => Error::mistake("`Fn` takes the name of one of the script's functions, in quotes")
                .remedy("use a closure: |x| x.trim()"),
            "exit" => Error::mistake("`exit` is turned off").remedy("use skip(), stop() or abort(\"why\")"),
            "eval" | "sleep" => Error::mistake(format!("`{name}` is turned off")),
            _ if !forms.is_empty() => {
                Error::mistake(format!("`{name}` cannot be called like this, with {}", arguments(arity)))
                    .remedy(format!("write {}", forms.join(" or ")))
            }
            _ => {
                let own = own.iter().map(|definition| definition.name.as_str());
                let built_in = functions::all().map(|builtin| builtin.name).chain(stock::names());
                Error::mistake(format!("there is no function `{name}`")).suggest(
                    name,
                    own.chain(PUMP_FUNCTIONS.map(|(name, _)| name)).chain(built_in.map(|name| name as &str)),
                )
            }
        }
    }

    /// `None` if the arguments do not suit the function.
    fn pump_call(&mut self, name: &str, mut args: Vec<Expr>, span: Span) -> Result<Option<Expr>> {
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
        let text = |text: &str| span.constant(Owned::Text(text.into()));
        let arms = lookups.keys().enumerate().map(|(id, known)| {
            (
                span.call("==", [name.clone(), text(known)]),
                span.op(Op::Lookup { id, all, named: false }, args.clone()),
            )
        });
        let unknown = span.op(
            Op::Throw,
            [span.op(
                Op::Interpolate,
                [text("the job has no lookup "), span.call("to_debug", [name.clone()])],
            )],
        );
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

pub(crate) fn arguments(count: usize) -> String {
    format!("{count} argument{}", if count == 1 { "" } else { "s" })
}
