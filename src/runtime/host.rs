//! The ops that need the row, its lookups, the state or the outputs.

use std::fmt::Write;

use super::State;
use super::pure::{apply_pure, rehome, unsuitable};
use crate::compile::ir::{Op, Span};
use crate::compile::{Output, Program, arguments};
use crate::data::{Kinds, Value};
use crate::functions::Context;
use crate::lookup::{Catalog, Lookups, Picked, Signature};
use crate::script::stock;
use crate::write::Batch;
use crate::{Error, ErrorKind, Result};

/// What a script can change that outlasts its row.
pub(crate) struct Session {
    pub lookups: Lookups,
    pub state: State,
}

/// The row that a script runs on. `start` and `finish` have no values.
#[derive(Clone, Copy, Default)]
pub(crate) struct SourceRow<'a> {
    pub values: Option<&'a [Value<'a>]>,
    pub number: u64,
    pub file: &'a str,
    /// What is known of each of `Effects::foreseen` for the row's chunk, and the row's place in that.
    pub picked: (&'a [Option<Picked<'a>>], usize),
}

impl<'a> SourceRow<'a> {
    /// Moves to the next row of the chunk.
    #[inline(always)]
    pub fn advance(&mut self, values: &'a [Value<'a>]) {
        self.values = Some(values);
        self.number += 1;
        self.picked.1 += 1;
    }
}

/// Why a script ended before its last statement.
pub(crate) enum Exit<'a> {
    Skip,
    /// `reject()`, which no `try` catches.
    Reject(Error),
    /// An error, with the value that `throw` was given.
    Error(Error, Option<Value<'a>>),
    /// Compiled code gives up here, and the row is to be undone and interpreted.
    Interpret(Span),
}

/// All that one run of a script on one row works with.
pub(crate) struct Host<'a> {
    pub program: &'a Program,
    pub catalog: &'a Catalog,
    pub context: &'a Context,
    pub session: &'a mut Session,
    pub batch: &'a mut Batch,
    pub row: SourceRow<'a>,
    pub dst: &'a mut [Value<'a>],
    pub steps_left: i64,
    pub stopped: bool,
    /// Set while the script unwinds.
    pub exit: Option<Exit<'a>>,
    /// If set, receives a line for each lookup that goes through `apply`.
    pub trace: Option<&'a mut Vec<String>>,
}

impl<'a> From<Error> for Exit<'a> {
    fn from(error: Error) -> Self {
        Exit::Error(error, None)
    }
}

impl<'a> Host<'a> {
    /// Applies an op. `None` means that the script must unwind, for the reason in `exit`.
    #[inline]
    pub fn apply(&mut self, op: &Op, span: Span, args: &mut [Value<'a>]) -> Option<Value<'a>> {
        self.try_apply(op, span, args).map_err(|exit| self.unwind(exit, span)).ok()
    }

    #[cold]
    pub fn unwind(&mut self, exit: Exit<'a>, span: Span) {
        let place = || self.program.script.place(span);
        self.exit = Some(match exit {
            Exit::Reject(error) => Exit::Reject(error.at(place())),
            Exit::Error(error, thrown) => Exit::Error(error.at(place()), thrown),
            other => other,
        });
    }

    pub fn try_apply(&mut self, op: &Op, span: Span, args: &mut [Value<'a>]) -> Result<Value<'a>, Exit<'a>> {
        let (program, context) = (self.program, self.context);
        let reason = |otherwise: &str| {
            args.first().filter(|why| !why.is_null()).map_or(otherwise.into(), Value::to_string)
        };
        match op {
            Op::Source(name) => return Ok(self.source()?[program.source_slots[*name]]),
            Op::SourceRow => return Ok(Value::row(&program.row_names[0], self.source()?, &context.arena)),
            Op::RowNumber => return Ok(Value::Int(self.row.number as i64)),
            Op::FileName => return Ok(Value::Text(self.row.file)),
            Op::Dst(name) => return Ok(assigned(self.dst[program.output_slots[*name]])),
            Op::DstRow => {
                let values = context.arena.alloc_slice_fill_iter(self.dst.iter().copied().map(assigned));
                return Ok(Value::row(&program.row_names[1], values, &context.arena));
            }
            Op::DstAssigned => {
                let entries = program.row_names[1].iter().map(String::as_str).zip(self.dst.iter().copied());
                return Ok(Value::map(
                    entries.filter(|(_, value)| !matches!(value, Value::Unassigned)),
                    &context.arena,
                ));
            }
            Op::DstHas => {
                let position = program.outputs[0].position(column_name(args[0])?);
                return Ok(Value::Bool(
                    position.is_some_and(|position| self.dst[position] != Value::Unassigned),
                ));
            }
            Op::State(position, access) => {
                return Ok(self.session.state.access(
                    *position,
                    access,
                    args,
                    context,
                    &program.row_names,
                )?);
            }
            Op::Lookup { id, all, named } => {
                if !named {
                    check_arity(&program.inputs.lookups[*id], args.len())?;
                }
                let answer = self.lookup(*id, *all, args);
                if let Some(trace) = &mut self.trace {
                    let args = args.iter().map(|arg| arg.quoted()).collect::<Vec<_>>().join(", ");
                    let result = answer.as_ref().map_or("no answer".into(), |value| value.quoted());
                    trace.push(format!("{}({args}) → {result}", program.inputs.lookups[*id].name));
                }
                return answer;
            }
            Op::Caught => return self.catch(),
            Op::Function(function) if function.is_stock_for(args) => {
                return Ok(stock::call(function.name, args, context, &program.row_names)?);
            }

            Op::SetDst(name) => self.dst[program.output_slots[*name]] = args[0],
            Op::SetDstAt => {
                let (output, name) = (&program.outputs[0], column_name(args[0])?);
                self.dst[output.position(name).ok_or_else(|| no_column(output, name))?] = args[1];
            }
            Op::SetDstRow => spread(args[0], &program.outputs[0], program, self.dst)?,
            Op::Emit => self.emit()?,
            Op::EmitTo(position) => {
                let output = &program.outputs[*position];
                let row = context.arena.alloc_slice_fill_copy(output.columns.len(), Value::Unassigned);
                spread(args[0], output, program, row)?;
                self.batch.push(*position, row)?;
            }
            Op::Print => drop(writeln!(self.batch.printed, "{}", reason(""))),
            Op::Stop => self.stopped = true,
            Op::Step => self.step()?,

            Op::Skip => return Err(Exit::Skip),
            Op::Reject => return Err(Exit::Reject(Error::row(reason("rejected by the script")))),
            Op::Throw => return Err(Exit::Error(Error::row(reason("thrown by the script")), Some(args[0]))),
            Op::Abort => return Err(Error::failure(reason("aborted by the script")).into()),
            Op::Interpret => return Err(Exit::Interpret(span)),

            Op::Function(_)
            | Op::Append(_)
            | Op::Store(_)
            | Op::Push
            | Op::Slice { .. }
            | Op::Interpolate
            | Op::Array
            | Op::Map(_)
            | Op::Is(_)
            | Op::Expect(..)
            | Op::Discard(_) => {
                return Ok(apply_pure(op, args, context).unwrap_or(Ok(Value::Null))?);
            }
        }
        Ok(Value::Null)
    }

    fn lookup(&mut self, id: usize, all: bool, args: &[Value<'a>]) -> Result<Value<'a>, Exit<'a>> {
        let (lookups, arena) = (&mut self.session.lookups, &self.context.arena);
        let answer = if all {
            lookups.all(self.catalog, id, args, arena)
        } else {
            lookups.first(self.catalog, id, args, arena)
        };
        answer?.ok_or(Exit::Skip)
    }

    /// Writes `dst`, unless the script has left it untouched.
    #[inline(always)]
    pub fn emit(&mut self) -> Result<()> {
        if self.dst.iter().all(|value| matches!(value, Value::Unassigned)) {
            Ok(())
        } else {
            self.batch.push(0, self.dst)
        }
    }

    /// Takes in a value that the interpreter holds.
    pub fn adopt(&self, value: Value) -> Value<'a> {
        rehome(value, &self.context.arena, &self.program.row_names)
    }

    fn source(&self) -> Result<&'a [Value<'a>]> {
        self.row.values.ok_or_else(no_source_row)
    }

    fn step(&mut self) -> Result<()> {
        self.steps_left -= 1;
        if self.steps_left >= 0 {
            return Ok(());
        }
        let limit = self.context.limits.operations;
        let error =
            Error::failure(format!("the script took more than {limit} loop passes and calls for one row"));
        Err(error.remedy("look for a loop that never ends, or raise `operations` under [limits]"))
    }

    fn catch(&mut self) -> Result<Value<'a>, Exit<'a>> {
        match self.exit.take() {
            Some(Exit::Error(error, thrown)) if error.kind() == ErrorKind::Row => {
                Ok(thrown.unwrap_or_else(|| self.adopt(Value::Text(error.message()))))
            }
            Some(other) => Err(other),
            None => Ok(Value::Null),
        }
    }
}

fn column_name(value: Value<'_>) -> Result<&str> {
    match value {
        Value::Text(name) => Ok(name),
        _ => Err(unsuitable(value, Kinds::TEXT, "the name of a column")),
    }
}

fn assigned(value: Value) -> Value {
    if value.is_null() { Value::Null } else { value }
}

/// Makes `row`, a row of `output`, hold the fields of `value` and nothing else.
fn spread<'a>(value: Value<'a>, output: &Output, program: &Program, row: &mut [Value<'a>]) -> Result<()> {
    row.fill(Value::Unassigned);
    let mut place = |(name, value): (&str, Value<'a>)| match output.position(name) {
        Some(position) => {
            row[position] = value;
            Ok(())
        }
        None if output.stated => Ok(()),
        None => Err(no_column(output, name)),
    };
    match value {
        Value::Row(whole) if std::ptr::eq(whole.names, &program.row_names[0]) && output.takes_source => {
            let places = output.from_source.iter().zip(whole.values);
            places
                .filter_map(|(position, value)| Some(((*position)?, value)))
                .for_each(|(position, value)| row[position] = *value);
            Ok(())
        }
        Value::Row(whole) => whole.entries().try_for_each(&mut place),
        Value::Map(entries) => entries.iter().copied().try_for_each(&mut place),
        _ => Err(unsuitable(value, Kinds::MAP | Kinds::ROW, "an output row")),
    }
}

fn no_column(output: &Output, name: &str) -> Error {
    Error::row(format!("the output has no column `{name}`")).suggest(name, output.names.iter())
}

pub(crate) fn no_source_row() -> Error {
    Error::row("there is no `src` in start() or finish()").remedy("keep what is needed in `state`")
}

pub(crate) fn check_arity(lookup: &Signature, given: usize) -> Result<()> {
    if given == lookup.arity {
        return Ok(());
    }
    let error =
        Error::row(format!("lookup `{}` takes {}, not {given}", lookup.name, arguments(lookup.arity)));
    Err(error.remedy("pass one for each parameter of its SQL"))
}
