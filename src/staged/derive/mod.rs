//! From the script's IR to SQL, by following the script once with expressions in place of values.
//!
//! The SQL need only be right for the rows that it does not flag. It flags a row that fails, has a
//! value of an unexpected type, or reaches something that SQL cannot do; the script then runs that row.

mod creation;
mod flow;
mod lookups;
mod operators;
mod ops;
mod piece;
mod route;
mod steps;
mod term;

use std::collections::BTreeMap;

use self::flow::Exit;
use self::route::Route;
use self::steps::{Steps, named};
use self::term::{FALSE, TRUE, Term, list};
use super::layout::{EMIT, ROW, SCRIPT};
use super::pieces::Pieces;
use super::site::Site;
use super::stage;
use crate::compile::Program;
use crate::compile::ir::{Expr, Node, Op, Phase, Span};
use crate::plan::Plan;
use crate::sqlite::Connection;
use crate::{Error, Result};

/// A place that holds a value while a row runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Var(usize),
    Dst(usize),
}

type Slots = BTreeMap<Slot, Term>;

struct Deriver<'d> {
    plan: &'d Plan,
    program: &'d Program,
    connection: &'d Connection,
    /// Whether the statement holds the only connection to its database.
    holds_writer: bool,
    steps: Steps<'d>,
    /// The source columns that the script reads, and the name of the file.
    source: Vec<Term>,
    file: Term,
    routes: Vec<Route>,
    slots: Slots,
    /// The conditions of the branches that lead here.
    path: Vec<String>,
    /// The `return`s and `skip()`s that a row may have taken before it got here.
    exits: Vec<Exit>,
    /// Each of these hands its rows to the script.
    flags: Vec<String>,
    writes: Vec<Write>,
    /// The statements that create missing keys.
    inserts: Vec<String>,
    pieces: Pieces,
}

/// A row for an output, which is written where `condition` holds.
struct Write {
    output: usize,
    condition: String,
    values: Vec<Term>,
}

pub(super) fn derive(plan: &Plan, site: &Site) -> Result<(String, Pieces)> {
    decline(plan)?;
    let (program, connection) = (&plan.program, &*site.handle.lock());
    let statements =
        plan.job.lookups.values().flat_map(|lookup| std::iter::once(&lookup.sql).chain(&lookup.create));
    let mut steps = Steps::new(connection, stage::rowid(&program.inputs.columns), statements);
    let (source, file) = ops::source_columns(plan, &mut steps);
    let mut deriver = Deriver {
        plan,
        program,
        connection,
        holds_writer: site.database.is_written(),
        routes: route::routes(plan, site, connection, &steps.this),
        steps,
        source,
        file,
        slots: (0..program.outputs[0].columns.len())
            .map(|column| (Slot::Dst(column), Term::unassigned()))
            .collect(),
        path: Vec::new(),
        exits: Vec::new(),
        flags: Vec::new(),
        writes: Vec::new(),
        inserts: Vec::new(),
        pieces: Pieces::default(),
    };
    let body = program.script.inlined.phase(Phase::Row).expect("every script has a row body");
    if deriver.body(body).is_some() && program.effects.emits.is_none() {
        deriver.emit();
    }
    deriver.share_operations();
    let select = deriver.select();
    Ok((list(deriver.inserts.iter().chain([&select]), ";\n\n"), deriver.pieces))
}

impl Deriver<'_> {
    fn select(&mut self) -> String {
        // A failure that is written needs no flag: it shows there. But an INSERT has to hear of it.
        for write in self.writes.iter().filter(|write| write.condition == TRUE && self.inserts.is_empty()) {
            self.flags.retain(|flag| !write.values.iter().any(|value| *flag == flow::has_failed(&value.sql)));
        }
        let flagged = match &self.flags[..] {
            [] => FALSE.into(),
            flags => format!("CASE WHEN {}\n       THEN 1 ELSE 0 END", list(flags, "\n              OR ")),
        };
        let mut columns = vec![ROW.into(), named(&flagged, SCRIPT)];
        for (position, Write { output, condition, values }) in self.writes.iter().enumerate() {
            let names = &self.program.outputs[*output].names;
            if (position, *output, &**condition) != (0, 0, TRUE)
                || names.iter().any(|name| name.starts_with(EMIT))
            {
                let name = output.checked_sub(1).and_then(|named| self.plan.job.outputs.get_index(named));
                let marker = name.map_or(EMIT.into(), |(name, _)| format!("{EMIT} {name}"));
                columns.push(named(condition, &self.steps.identifier(&marker)));
            }
            columns.extend(
                values
                    .iter()
                    .zip(names.iter())
                    .map(|(value, name)| named(&value.exact(), &self.steps.identifier(name))),
            );
        }
        let values = self
            .writes
            .iter()
            .flat_map(|write| write.values.iter().map(Term::exact).chain([write.condition.clone()]));
        let (with, last) = self.steps.with_clause(&list(values.chain([flagged]), ", "));
        format!("{with}\nSELECT {}\nFROM {last}\nORDER BY {ROW}", list(columns, ",\n       "))
    }
}

/// Refuses a script whose rows depend on each other, or can be any number.
fn decline(plan: &Plan) -> Result<()> {
    let (program, code) = (&plan.program, &plan.program.script.inlined);
    let is_emit = |expr: &Expr| matches!(expr.op(), Some(Op::Emit | Op::EmitTo(_)));
    let mut reasons: Vec<(Span, String)> = program
        .effects
        .changes_state
        .iter()
        .map(|span| (*span, "a row changes the state that later rows see".into()))
        .collect();
    code.visit(&[Phase::Row], &mut |expr| match (&expr.node, expr.op()) {
        (_, Some(Op::Stop)) => reasons.push((expr.span, "stop() makes later rows depend on this one".into())),
        (_, Some(Op::Lookup { id, .. })) => {
            let name = &program.inputs.lookups[*id].name;
            if plan.catalog.chain(*id).any(|(_, lookup)| lookup.statement.writes) {
                reasons.push((expr.span, format!("lookup `{name}` writes, row by row")));
            } else if plan.catalog.chain(*id).any(|(id, _)| plan.catalog.sees_destination(id)) {
                reasons.push((expr.span, format!("lookup `{name}` sees a table that the job writes")));
            }
        }
        (Node::Loop(..) | Node::For { .. } | Node::Closure(..) | Node::Call(..), _) => {
            code.visit_from(vec![expr], &mut |inner| {
                if is_emit(inner) {
                    reasons.push((inner.span, "SQL cannot follow an `emit` in a loop or a recursion".into()));
                }
            });
        }
        _ => {}
    });
    match reasons.into_iter().min() {
        Some((span, reason)) => Err(Error::mistake(format!("this script has no staged form: {reason}"))
            .at(program.script.place(span))
            .remedy("run it row by row, or write the SQL yourself under [staged]")),
        None => Ok(()),
    }
}
