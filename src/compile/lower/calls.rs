//! Calls in function style: operators, built-ins and the script's own functions.

use rhai::FnCallExpr;

use super::Lowerer;
use super::chains::Link;
use super::names::Global;
use super::pump::PUMP_FUNCTIONS;
use super::statements::within;
use crate::compile::ir::{Expr, Function, Op, Span};
use crate::data::Kinds;
use crate::functions::Builtin;
use crate::script::stock;
use crate::{Error, Result, functions};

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

    /// Whether `name(first, rest…)` needs what only the lowering of methods does.
    fn is_method(&self, name: &str, first: &rhai::Expr, rest: &[rhai::Expr]) -> bool {
        let takes_range =
            rest.iter().any(|arg| matches!(arg, rhai::Expr::FnCall(call, _) if call.name.starts_with("..")));
        let is_own_method = self.script_function(self.frame.file, name, Some(rest.len())).is_some();
        let by_reference = matches!(first, rhai::Expr::Variable(..)) || self.is_state(first);
        !is_own_method
            && (takes_range || by_reference || stock::has(name) || matches!(name, "call" | "curry"))
    }

    fn is_state(&self, expr: &rhai::Expr) -> bool {
        let (rhai::Expr::Dot(chain, ..) | rhai::Expr::Index(chain, ..)) = expr else { return false };
        self.global(&chain.lhs) == Some(Global::State)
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
        let params =
            |builtin: &Builtin| Vec::from_iter(builtin.params.iter().map(|(name, _)| *name)).join(", ");
        let built_in = functions::named(name).iter().map(|builtin| params(builtin));
        let defined =
            own.iter().filter(|function| function.name == name).map(|function| function.params.join(", "));
        let mut forms: Vec<String> =
            built_in.chain(defined).map(|params| format!("{name}({params})")).collect();
        forms.extend(
            PUMP_FUNCTIONS.iter().filter(|(known, _)| *known == name).map(|(_, usage)| usage.to_string()),
        );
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
}

pub(crate) fn arguments(count: usize) -> String {
    format!("{count} argument{}", if count == 1 { "" } else { "s" })
}
