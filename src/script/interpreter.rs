//! Runs the rewritten script on Rhai's interpreter, and carries out the ops that it calls for.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use rhai::{
    Array, Caches, Dynamic, Engine, EvalAltResult, EvalContext, FnPtr, GlobalRuntimeState, ImmutableString,
    Map, Position, Scope,
};
use smallvec::SmallVec;

use super::dynamic::{to_dynamic, to_value};
use super::stock;
use super::text::{self, MAX_OPERANDS, Site};
use crate::compile::Program;
use crate::compile::ir::{Op, Phase, Span};
use crate::data::{Names, Value};
use crate::functions::{self, Context};
use crate::runtime::{ArrayEdit, Exit, Host, MapEdit, apply_pure};
use crate::{Error, Result};

type Outcome = std::result::Result<Dynamic, Box<EvalAltResult>>;

/// The host of the running row, without its lifetime: Rhai's callbacks must be `'static`.
trait Row {
    fn apply(&mut self, op: &Op, span: Span, args: &[Value]) -> Option<Dynamic>;
    /// Starts to unwind with `error`, unless the script is unwinding already.
    fn fail(&mut self, error: Error, span: Span);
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
        register_ops(&mut engine, &sites);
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

/// `op(site, …)` takes its operands by value, `variable.op_on(site, …)` has the first by reference,
/// and `op_list(site, […])` takes any number.
fn register_ops(engine: &mut Engine, sites: &Rc<Sites>) {
    let (any, int) = (TypeId::of::<Dynamic>(), TypeId::of::<i64>());
    for count in 0..=MAX_OPERANDS {
        let (by_value, by_reference, operands) = (sites.clone(), sites.clone(), vec![any; count]);
        engine.register_raw_fn("op", [&[int], &operands[..]].concat(), move |_, args| {
            by_value.run(args[0].as_int()?, &mut args[1..])
        });
        engine.register_raw_fn("op_on", [&[any, int], &operands[..]].concat(), move |_, args| {
            args.swap(0, 1);
            let outcome = by_reference.run(args[0].as_int()?, &mut args[1..]);
            args.swap(0, 1);
            outcome
        });
    }
    let sites = sites.clone();
    engine.register_fn("op_list", move |site: i64, mut operands: Array| {
        sites.run(site, &mut Vec::from_iter(&mut operands))
    });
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
}

impl Sites {
    fn run(&self, site: i64, args: &mut [&mut Dynamic]) -> Outcome {
        let (op, span) = match &self.sites[site as usize] {
            Site::Constant(value) => return Ok(to_dynamic(value.view(&self.scratch.borrow().arena))),
            Site::Op(op, span) => (op, *span),
        };
        let outcome = match op {
            Op::Caught => {
                // Rhai's own errors, such as a `this` that is not bound, reach the host only here.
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
        let (result, changes_receiver) = match op {
            Op::Function(function) if function.is_stock_for(&values) => {
                let result = stock::call(function.name, &mut values, context, &self.row_names);
                (result, stock::changes_receiver(function.name))
            }
            _ => match apply_pure(op, &mut values, context) {
                Some(result) => (result, matches!(op, Op::Append(_) | Op::Store(_) | Op::Push)),
                None => return Ok(ROW.with(|row| row.apply(op, span, &values))),
            },
        };
        let result = to_dynamic(result?);
        if changes_receiver && let Some(mut receiver) = args[0].write_lock::<Dynamic>() {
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
    if let Some(mut items) = receiver.write_lock::<Array>() {
        return on_array(op, &mut items, args, context);
    }
    if let Some(mut entries) = receiver.write_lock::<Map>() {
        return on_map(op, &mut entries, args, context);
    }
    if let (Op::Append(_), [added @ (Value::Text(_) | Value::Char(_))]) = (op, args)
        && let Some(mut text) = receiver.write_lock::<ImmutableString>()
    {
        let added = added.to_string();
        context.admit_text(text.len() + added.len())?;
        *text += added;
        return Ok(Some(Dynamic::UNIT));
    }
    Ok(None)
}

fn on_array(op: &Op, items: &mut Array, args: &[Value], context: &Context) -> Result<Option<Dynamic>> {
    if let Some(edit) = ArrayEdit::of(op, items.len(), args, context)? {
        let removed = edit.removed().map(|at| items[at].take());
        items.splice(edit.cut, edit.added.iter().copied().map(to_dynamic));
        return Ok(Some(removed.unwrap_or_default()));
    }
    Ok(match (op.function_name(), args) {
        ("[]" | "get", [Value::Int(at)]) => functions::index(*at, items.len()).map(|at| items[at].clone()),
        ("[]", [Value::Text("len")]) | ("len", []) => Some((items.len() as i64).into()),
        ("is_empty", []) => Some(items.is_empty().into()),
        _ => None,
    })
}

fn on_map(op: &Op, entries: &mut Map, args: &[Value], context: &Context) -> Result<Option<Dynamic>> {
    if let Some(edit) = MapEdit::of(op, args) {
        edit.admit(entries.len() - usize::from(entries.contains_key(edit.key)), context)?;
        let Some(value) = edit.value else { return Ok(Some(entries.remove(edit.key).unwrap_or_default())) };
        entries.insert(edit.key.into(), to_dynamic(value));
        return Ok(Some(Dynamic::UNIT));
    }
    Ok(match (op.function_name(), args) {
        ("[]" | "get", [Value::Text(key)]) => Some(entries.get(*key).cloned().unwrap_or_default()),
        ("contains", [Value::Text(key)]) => Some(entries.contains_key(*key).into()),
        ("len", []) => Some((entries.len() as i64).into()),
        _ => None,
    })
}
