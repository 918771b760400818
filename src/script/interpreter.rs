//! Runs the rewritten script on Rhai's interpreter, and carries out the ops that it calls for.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rhai::{
    Array, Caches, Dynamic, Engine, EvalAltResult, EvalContext, FnPtr, GlobalRuntimeState, ImmutableString,
    Map, NativeCallContext, Position, Scope,
};
use smallvec::SmallVec;

use super::dynamic::{container_kind, to_dynamic, to_value};
use super::stock;
use super::text::{self, MAX_OPERANDS, Site};
use crate::compile::Program;
use crate::compile::ir::{Op, Phase, Span};
use crate::data::{Kind, Names, Value};
use crate::functions::Context;
use crate::runtime::{Exit, Host, apply_pure};
use crate::{Error, Result};

type Outcome = std::result::Result<Dynamic, Box<EvalAltResult>>;

/// The host of the running row, without its lifetime: Rhai's callbacks must be `'static`.
trait Row {
    fn apply(&mut self, op: &Op, span: Span, args: &[Value]) -> Option<Dynamic>;
    /// Starts to unwind with `error`, unless the script is unwinding already.
    fn fail(&mut self, error: Error, span: Span);
    fn is_unwinding(&self) -> bool;
}

scoped_tls_hkt::scoped_thread_local!(static mut ROW: for<'a> &'a mut (dyn Row + 'a));

/// One thread's interpreter.
pub(crate) struct Interpreter {
    engine: Engine,
    global: GlobalRuntimeState,
    caches: Caches,
}

struct Sites {
    sites: Vec<Site>,
    row_names: Vec<Names>,
    /// For ops that need no row. It is emptied after each, so a long loop needs no more memory than a short one.
    scratch: RefCell<Context>,
}

impl Interpreter {
    pub fn new(program: &Program, context: &Context) -> Result<Self> {
        let rewritten = text::rewrite(&program.script.plain);
        let scratch = RefCell::new(Context::new(context.limits, context.now));
        let sites = Rc::new(Sites { sites: rewritten.sites, row_names: program.row_names.clone(), scratch });
        let mut engine = stock::engine();
        let (any, int) = (TypeId::of::<Dynamic>(), TypeId::of::<i64>());
        for operands in 0..=MAX_OPERANDS {
            let by_value = sites.clone();
            engine.register_raw_fn("op", [vec![int], vec![any; operands]].concat(), move |call, args| {
                let (site, operands) = args.split_at_mut(1);
                by_value.run(&call, site[0], operands)
            });
            let by_reference = sites.clone();
            engine.register_raw_fn(
                "op_on",
                [vec![any, int], vec![any; operands]].concat(),
                move |call, args| {
                    args.swap(0, 1);
                    let (site, operands) = args.split_at_mut(1);
                    let outcome = by_reference.run(&call, site[0], operands);
                    args.swap(0, 1);
                    outcome
                },
            );
        }
        engine.register_fn("op_list", move |call: NativeCallContext, site: i64, mut operands: Array| {
            sites.run(&call, &site.into(), &mut operands.iter_mut().collect::<Vec<_>>())
        });
        let ast = engine
            .compile(&rewritten.text)
            .map_err(|cause| Error::failure(format!("Rhai cannot run this script: {}", cause.0)))?;
        let parameters: HashMap<String, usize> =
            ast.iter_functions().map(|function| (function.name.into(), function.params.len())).collect();
        engine.register_fn("arity", move |value: Dynamic| match value.try_cast::<FnPtr>() {
            Some(function) => (parameters[function.fn_name()] as i64 - function.curry().len() as i64).into(),
            None => Dynamic::UNIT,
        });
        let mut global = engine.new_global_runtime_state();
        global.lib.push(ast.shared_lib().clone());
        Ok(Self { engine, global, caches: Caches::new() })
    }

    /// Runs one phase. If it ends early, `host.exit` says why.
    pub fn run(&mut self, phase: Phase, host: &mut Host) {
        let mut scope = Scope::new();
        let mut context =
            EvalContext::new(&self.engine, &mut self.global, &mut self.caches, &mut scope, None);
        if let Err(cause) =
            ROW.set(host, || context.call_fn_raw(text::function_of(phase), false, false, &mut []))
        {
            let span = host.program.script.plain.phase(phase).map_or(Span::default(), |body| body.span);
            host.fail(stock::error(&cause), span);
        }
    }
}

impl Row for Host<'_> {
    fn apply(&mut self, op: &Op, span: Span, args: &[Value]) -> Option<Dynamic> {
        let mut args: SmallVec<[Value; MAX_OPERANDS]> = args.iter().map(|arg| self.adopt(*arg)).collect();
        Host::apply(self, op, span, &mut args).map(to_dynamic)
    }

    fn fail(&mut self, error: Error, span: Span) {
        if self.exit.is_none() {
            self.unwind(Exit::Error(error, None), span);
        }
    }

    fn is_unwinding(&self) -> bool {
        self.exit.is_some()
    }
}

impl Sites {
    fn run(&self, call: &NativeCallContext, site: &Dynamic, args: &mut [&mut Dynamic]) -> Outcome {
        let (op, span) = match &self.sites[site.as_int()? as usize] {
            Site::Constant(value) => return Ok(to_dynamic(value.view(&self.scratch.borrow().arena))),
            Site::Op(op, span) => (op, *span),
        };
        let outcome = match op {
            Op::Function(function)
                if args.iter().any(|arg| arg.is_fnptr()) && stock::has(function.name)
                    || args
                        .first()
                        .and_then(|first| container_kind(first))
                        .is_some_and(|kind| function.stock.has(kind)) =>
            {
                self.call_stock(call, function.name, args)
            }
            Op::Caught => {
                // Rhai's own errors, such as a call of what is no function, reach the host only here.
                if let Some(message) =
                    args[0].read_lock::<Map>().and_then(|error| error.get("message").map(Dynamic::to_string))
                {
                    ROW.with(|row| row.fail(Error::row(message), span));
                }
                self.apply(op, span, &mut [])
            }
            _ => self.apply(op, span, args),
        };
        self.scratch.borrow_mut().arena.reset();
        let value = outcome.unwrap_or_else(|error| {
            ROW.with(|row| row.fail(error, span));
            None
        });
        // The reason is with the host. Rhai only has to unwind, to a `catch` or to the end.
        value.ok_or_else(|| EvalAltResult::ErrorRuntime(Dynamic::UNIT, Position::NONE).into())
    }

    fn call_stock(
        &self,
        call: &NativeCallContext,
        name: &str,
        args: &mut [&mut Dynamic],
    ) -> Result<Option<Dynamic>> {
        stock::admit(name, args, &self.scratch.borrow())?;
        let result = call.call_native_fn_raw(name, true, args).map_err(|cause| stock::error(&cause))?;
        // `sort` and `dedup` go on after an error in their closure.
        Ok((!ROW.with(|row| row.is_unwinding())).then_some(result))
    }

    fn apply(&self, op: &Op, span: Span, args: &mut [&mut Dynamic]) -> Result<Option<Dynamic>> {
        let context = &*self.scratch.borrow();
        let convert = |arg: &&mut Dynamic| to_value(arg, &context.arena, &self.row_names);
        let mut values: SmallVec<[Value; MAX_OPERANDS + 1]> =
            args.iter().skip(1).map(convert).collect::<Result<_>>()?;
        if let Some(receiver) = args.first_mut() {
            if let Some(result) = without_copying(op, receiver, &values, context)? {
                return Ok(Some(result));
            }
            values.insert(0, convert(receiver)?);
        }
        let Some(result) = apply_pure(op, &mut values, context) else {
            return Ok(ROW.with(|row| row.apply(op, span, &values)));
        };
        let result = to_dynamic(result?);
        if let (Op::Append(_) | Op::Store(_) | Op::Push, Some(mut receiver)) =
            (op, args.first_mut().and_then(|first| first.write_lock::<Dynamic>()))
        {
            *receiver = to_dynamic(values[0]);
        }
        Ok(Some(result))
    }
}

/// The ops that a loop applies to a growing array, map or text, done on Rhai's own value.
fn without_copying(
    op: &Op,
    receiver: &mut Dynamic,
    args: &[Value],
    context: &Context,
) -> Result<Option<Dynamic>> {
    let name = if let Op::Function(function) = op { function.name } else { "" };
    if let Some(mut items) = receiver.write_lock::<Array>() {
        let length = items.len();
        let within = |index: &i64| usize::try_from(*index).ok().filter(|index| *index < length);
        match (op, name, args) {
            (Op::Push, _, [item]) | (Op::Append(_), _, [item])
                if matches!(op, Op::Push) || item.kind() != Kind::Array =>
            {
                context.admit_items(length, args)?;
                items.push(to_dynamic(*item));
            }
            (Op::Store(_), _, [Value::Int(index), item]) if let Some(index) = within(index) => {
                context.admit_items(length - 1, &[*item])?;
                items[index] = to_dynamic(*item);
            }
            (_, "[]", [Value::Int(index)]) => return Ok(within(index).map(|index| items[index].clone())),
            (_, "[]", [Value::Text("len")]) | (_, "len", []) => return Ok(Some((length as i64).into())),
            _ => return Ok(None),
        }
    } else if let Some(mut entries) = receiver.write_lock::<Map>() {
        match (op, name, args) {
            (Op::Store(_), _, [Value::Text(key), value]) => {
                context.admit_items(entries.len() - usize::from(entries.contains_key(*key)), &[*value])?;
                entries.insert((*key).into(), to_dynamic(*value));
            }
            (_, "[]" | "get", [Value::Text(key)]) => {
                return Ok(Some(entries.get(*key).cloned().unwrap_or_default()));
            }
            (_, "contains", [Value::Text(key)]) => return Ok(Some(entries.contains_key(*key).into())),
            _ => return Ok(None),
        }
    } else if let (Op::Append(_), [added @ (Value::Text(_) | Value::Char(_))], Some(mut text)) =
        (op, args, receiver.write_lock::<ImmutableString>())
    {
        let added = added.to_string();
        context.admit_text(text.len() + added.len())?;
        *text += added;
    } else {
        return Ok(None);
    }
    Ok(Some(Dynamic::UNIT))
}
