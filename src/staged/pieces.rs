//! Parts of the script that SQL has no form for, such as loops, as functions that compiled code runs.

use super::exact::Cell;
use super::functions::{FLAGS, arguments, called};
use crate::compile::Ty;
use crate::compile::ir::Definition;
use crate::data::Value;
use crate::functions::Context;
use crate::lookup::Lookups;
use crate::native::Native;
use crate::plan::Plan;
use crate::runtime::{Host, Session, SourceRow, State};
use crate::sqlite::Connection;
use crate::write::Batch;
use crate::{Error, Result};

pub(super) const PREFIX: &str = "script_line_";

/// Its arguments are the variables, the source columns, the columns of `dst`, then what `numbered` adds.
/// It gives its one result, or an array of them: those of the definition's body, then the `dst` columns.
pub(super) struct Piece {
    pub name: String,
    /// The body gives an array.
    pub definition: Definition,
    /// Places in the source row.
    pub source: Vec<usize>,
    pub dst: Vec<usize>,
    /// The types with which it reads columns of `dst`. Compiled code relies on them.
    pub dst_reads: Vec<(usize, Ty)>,
    /// Whether it takes the row's number and file too.
    pub numbered: bool,
}

#[derive(Default)]
pub(super) struct Pieces {
    pub all: Vec<Piece>,
    /// Each call's share of the row's limit on operations.
    pub operations: u64,
}

/// Runs pieces, without its lifetime: SQLite's callbacks must be `'static`.
trait Serve {
    fn call(&mut self, index: usize, call: &rusqlite::functions::Context) -> Option<Cell>;
}

scoped_tls_hkt::scoped_thread_local!(static mut SERVER: for<'a> &'a mut (dyn Serve + 'a));

struct Server<'s> {
    plan: &'s Plan,
    pieces: &'s Pieces,
    /// `None` on a machine that cannot run generated code.
    native: Option<Native<'s>>,
    context: Context,
    session: Session,
    batch: Batch,
}

pub(super) fn are_called(sql: &str) -> bool {
    called(sql).iter().any(|name| name.starts_with(PREFIX))
}

impl Pieces {
    pub fn register(&self, connection: &Connection) -> rusqlite::Result<()> {
        self.all.iter().enumerate().try_for_each(|(index, piece)| {
            let arity = piece.definition.params.len()
                + piece.source.len()
                + piece.dst.len()
                + 2 * usize::from(piece.numbered);
            let name = piece.name.clone();
            connection.create_scalar_function(&*piece.name, arity as i32, FLAGS, move |call| {
                let result =
                    SERVER.is_set().then(|| SERVER.with(|server| server.call(index, call))).flatten();
                Ok(result.unwrap_or_else(|| Cell::failed(&Error::row(format!("{name} did not finish")))))
            })
        })
    }

    /// Lets the SQL that `work` runs on this thread call the pieces.
    pub fn serve<T>(&self, plan: &Plan, state: &State, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.all.is_empty() {
            return work();
        }
        let definitions: Vec<_> = self.all.iter().map(|piece| &piece.definition).collect();
        let mut server = Server {
            plan,
            pieces: self,
            native: Native::with_pieces(&plan.program, &definitions).ok(),
            context: plan.context(),
            session: Session { lookups: Lookups::new(&plan.catalog)?, state: state.clone() },
            batch: Batch::new([]),
        };
        SERVER.set(&mut server, work)
    }
}

impl Serve for Server<'_> {
    fn call(&mut self, index: usize, call: &rusqlite::functions::Context) -> Option<Cell> {
        let (Plan { program, catalog, .. }, piece) = (self.plan, &self.pieces.all[index]);
        self.context.arena.reset();
        let (context, arena) = (&self.context, &self.context.arena);
        let args = arguments(call, arena, &program.row_names).ok()?;
        let (variables, rest) = args.split_at(piece.definition.params.len());
        let (source, rest) = rest.split_at(piece.source.len());
        let (assigned, place) = rest.split_at(piece.dst.len());

        let values = arena.alloc_slice_fill_copy(program.used_columns.len(), Value::Null);
        for (slot, value) in piece.source.iter().zip(source) {
            let column = &program.inputs.columns[program.used_columns[*slot]];
            values[*slot] =
                Some(*value).filter(|value| Ty::column(column).admits(*value, &program.inputs))?;
        }
        let dst = arena.alloc_slice_fill_copy(program.outputs[0].columns.len(), Value::Unassigned);
        piece.dst.iter().zip(assigned).for_each(|(position, value)| dst[*position] = *value);
        let fits = |(position, ty): &(usize, Ty)| {
            dst[*position] == Value::Unassigned || ty.admits(dst[*position], &program.inputs)
        };
        piece.dst_reads.iter().all(fits).then_some(())?;
        let (number, file) = match *place {
            [Value::Int(number), Value::Text(file)] => (number as u64, file),
            _ => (0, ""),
        };
        let mut host = Host {
            program,
            catalog,
            context,
            session: &mut self.session,
            batch: &mut self.batch,
            row: SourceRow { values: Some(values), number, file, ..SourceRow::default() },
            dst,
            steps_left: self.pieces.operations.min(i64::MAX as u64) as i64,
            stopped: false,
            exit: None,
            trace: None,
        };
        let Value::Array(results) = self.native.as_ref()?.run_piece(index, variables, &mut host)? else {
            return None;
        };
        // An array has no place for an unassigned column, so the columns come back as a map.
        let assigned = piece.dst.iter().filter(|position| host.dst[**position] != Value::Unassigned);
        let assigned =
            assigned.map(|position| (&*program.outputs[0].columns[*position].name, host.dst[*position]));
        let dst = (!piece.dst.is_empty()).then(|| Value::map(assigned, arena));
        Some(Cell::of(match (results, dst) {
            ([only], None) => *only,
            _ => Value::Array(arena.alloc_slice_copy(&[results, dst.as_slice()].concat())),
        }))
    }
}
