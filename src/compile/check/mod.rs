//! Finds the mistakes that need no data: those that would fail, or spoil, every row that reaches them.

mod discards;
mod ops;
mod overwritten;

use std::collections::{BTreeSet, HashMap};

pub(super) use discards::RETURN_THEIR_TEXT;

use super::ir::{Code, Expr, Node, Op, Phase, Span, Var};
use super::{Inputs, Script, Ty, Types};
use crate::data::Column;
use crate::runtime::discarded;
use crate::{Error, Result};

struct Checker<'c> {
    script: &'c Script,
    inputs: &'c Inputs,
    types: &'c Types,
    /// The variables that start as a copy of a source column.
    copies: HashMap<Var, &'c Column>,
    /// Whether this function has called `type_of`, which may keep values from code that they do not suit.
    tests_types: bool,
    /// Mismatches in code that may be meant for another expansion. They count only if none suits it.
    doubts: Vec<(Site, Error)>,
    /// The places in such code that some expansion suits.
    fitting: BTreeSet<Site>,
}

/// An op of the script, whichever expansion of its function it is in.
type Site = (Span, String);

/// Where an expression stands.
#[derive(Clone, Copy, Default)]
struct Setting {
    /// `None` in a function that is not inlined.
    phase: Option<Phase>,
    /// How many functions it is inside, the phase included.
    depth: usize,
    /// Whether it is in a branch of the innermost one.
    in_branch: bool,
    /// Whether it is on one side of a `Span::by_kind`, as a closure is that may get an array or a map.
    in_alternative: bool,
}

pub(super) fn check(script: &Script, inputs: &Inputs, types: &Types) -> Result<()> {
    let mut checker = Checker {
        script,
        inputs,
        types,
        copies: HashMap::new(),
        tests_types: false,
        doubts: Vec::new(),
        fitting: BTreeSet::new(),
    };
    let Code { phases, functions } = &script.inlined;
    let phases = phases.iter().map(|(phase, body)| (Some(*phase), body));
    for (phase, body) in phases.chain(functions.iter().map(|function| (None, &function.body))) {
        checker.expr(body, Setting { phase, ..Setting::default() })?;
        if let Some((span, name)) = discards::find(body, phase.is_none(), types) {
            return Err(script.mistake(span, discarded(name)));
        }
    }
    if let Some(((span, _), error)) =
        checker.doubts.into_iter().find(|(site, _)| !checker.fitting.contains(site))
    {
        return Err(script.mistake(span, error));
    }
    check_emitted(script, Phase::Start)?;
    check_emitted(script, Phase::Finish)?;
    overwritten::check(script)
}

/// Refuses a `start` or `finish` that assigns `dst` and does nothing with it.
fn check_emitted(script: &Script, phase: Phase) -> Result<()> {
    let (mut assignment, mut is_used) = (None, false);
    script.inlined.visit(&[phase], &mut |expr| match expr.op() {
        Some(Op::SetDst(_) | Op::SetDstAt | Op::SetDstRow) => assignment = assignment.or(Some(expr.span)),
        Some(Op::Emit | Op::DstAssigned | Op::DstRow) => is_used = true,
        _ => {}
    });
    let Some(span) = assignment.filter(|_| !is_used) else { return Ok(()) };
    let error = Error::mistake("start() and finish() do not write `dst` by themselves");
    Err(script.mistake(span, error.remedy("call emit() after the assignments")))
}

impl Checker<'_> {
    fn expr(&mut self, expr: &Expr, setting: Setting) -> Result<()> {
        let tested_outside = self.tests_types;
        let mut inner = setting;
        if let Node::Scope(..) = expr.node {
            inner = Setting { depth: setting.depth + 1, in_branch: false, ..setting };
        }
        inner.in_alternative |= expr.tested_kind().is_some();
        for child in expr.children() {
            self.expr(child, inner)?;
            // What follows a condition, or a branch that can leave, may not be reached.
            inner.in_branch |=
                matches!(expr.node, Node::If(..) | Node::And(_) | Node::Or(_) | Node::Try { .. })
                    || can_leave(child);
        }
        match &expr.node {
            Node::Scope(..) => self.tests_types = tested_outside,
            Node::Op(Op::Function(function), _) if function.name == "type_of" => self.tests_types = true,
            Node::Let(var, value) => {
                self.copies.extend(self.source_column(value).map(|column| (*var, column)))
            }
            _ => {}
        }
        self.op(expr, setting)
    }

    fn op(&mut self, expr: &Expr, setting: Setting) -> Result<()> {
        let (Node::Op(op, args) | Node::Mutate(_, op, args)) = &expr.node else { return Ok(()) };
        let receiver = expr.changed_variable().map(|var| &self.types.variables[var.0]);
        let types: Vec<&Ty> = receiver.into_iter().chain(args.iter().map(|arg| &arg.ty)).collect();
        if let Some(error) =
            self.misuse(op, args, setting.phase).or_else(|| self.lost_digits(op, &types, &expr.ty))
        {
            return Err(self.script.mistake(expr.span, error));
        }
        let site = || (expr.span, format!("{op:?}"));
        let is_doubtful = setting.in_alternative || (setting.in_branch && setting.depth > 1);
        match self.mismatch(op, &types, args) {
            None if is_doubtful => drop(self.fitting.insert(site())),
            None => {}
            Some(_) if setting.in_branch && self.tests_types => {}
            Some(error) if is_doubtful => self.doubts.push((site(), error)),
            Some(error) => return Err(self.script.mistake(expr.span, error)),
        }
        Ok(())
    }
}

/// Whether a statement is a branch that ends its function, loop pass or row.
fn can_leave(statement: &Expr) -> bool {
    matches!(&statement.node, Node::If(arms, _) if arms.iter().any(|(_, then)| then.ty.kinds.is_empty()))
}
