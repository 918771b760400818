//! Finds the mistakes that types show: those that would fail every row that reaches them.

use std::collections::{BTreeSet, HashMap};

use super::infer::Types;
use super::ir::{Access, Code, Expr, Function, Node, Op, Phase, Span, Var};
use super::ty::{Shape, Ty};
use super::{Inputs, Script, discards};
use crate::data::{Arena, Kinds};
use crate::runtime::{check_arity, discarded, no_source_row, unexpected};
use crate::{Error, Result, functions};

struct Checker<'c> {
    script: &'c Script,
    inputs: &'c Inputs,
    types: &'c Types,
    /// The variables that start as a copy of a source column.
    copies: HashMap<Var, usize>,
    /// Whether this function has called `type_of`, which may keep values from code that they do not suit.
    tests_types: bool,
    /// Mismatches in a branch of a function. They count only if no call of it suits that branch.
    doubts: Vec<(Site, Error)>,
    /// The places where some call's types fit.
    fitting: BTreeSet<Site>,
}

/// An op of the script, whichever expansion of its function it is in.
type Site = (Span, String);

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Setting {
    phase: Option<Phase>,
    /// How many functions it is inside, the phase included.
    depth: usize,
    /// Whether it is in a branch of the innermost one.
    in_branch: bool,
    /// Whether it is on one side of a branch on a kind, such as a closure that may be given an array's items or a map's.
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
        checker.expr(body, Setting { phase, depth: 0, in_branch: false, in_alternative: false })?;
        if let Some((span, name)) = discards::find(body, phase.is_none(), types) {
            return Err(script.mistake(span, discarded(name)));
        }
    }
    for phase in [Phase::Start, Phase::Finish] {
        let (mut assignment, mut emits) = (None, false);
        script.inlined.visit(&[phase], &mut |expr| match expr.op() {
            Some(Op::SetDst(_) | Op::SetDstAt | Op::SetDstRow) => assignment = assignment.or(Some(expr.span)),
            Some(Op::Emit | Op::DstAssigned | Op::DstRow) => emits = true,
            _ => {}
        });
        if let Some(span) = assignment.filter(|_| !emits) {
            return Err(script.mistake(
                span,
                Error::mistake("start() and finish() do not write `dst` by themselves")
                    .remedy("call emit() after the assignments"),
            ));
        }
    }
    let certain = checker.doubts.into_iter().find(|(site, _)| !checker.fitting.contains(site));
    certain.map_or(Ok(()), |((span, _), error)| Err(script.mistake(span, error)))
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
            Node::Let(var, value) if let Some(name) = self.source_name(value) => {
                self.copies.insert(*var, name);
            }
            _ => {}
        }
        let (op, receiver, args) = match &expr.node {
            Node::Op(op, args) => (op, None, args),
            Node::Mutate(var, op, args) => (op, Some(&self.types.variables[var.0]), args),
            _ => return Ok(()),
        };
        self.misuse(op, args, setting.phase)
            .map_or(Ok(()), |error| Err(self.script.mistake(expr.span, error)))?;
        let types: Vec<&Ty> = receiver.into_iter().chain(args.iter().map(|arg| &arg.ty)).collect();
        if let Some(error) = self.lost_digits(op, &types, &expr.ty) {
            return Err(self.script.mistake(expr.span, error));
        }
        let site = || (expr.span, format!("{op:?}"));
        let has_twins = setting.in_alternative || (setting.in_branch && setting.depth > 1);
        match self.mismatch(op, &types, args) {
            None if has_twins => drop(self.fitting.insert(site())),
            None => {}
            Some(_) if setting.in_branch && self.tests_types => {}
            Some(error) if has_twins => self.doubts.push((site(), error)),
            Some(error) => return Err(self.script.mistake(expr.span, error)),
        }
        Ok(())
    }

    fn misuse(&self, op: &Op, args: &[Expr], phase: Option<Phase>) -> Option<Error> {
        match op {
            Op::Source(_) | Op::SourceRow if phase.is_some_and(|phase| phase != Phase::Row) => {
                Some(no_source_row())
            }
            Op::Function(function) if function.stock.is_empty() => {
                args.iter().enumerate().find_map(|(position, arg)| {
                    functions::check_literal(function.name, position, arg.constant()?.view(&Arena::new()))
                        .err()
                })
            }
            Op::Lookup { id, named: true, .. } => check_arity(&self.inputs.lookups[*id], args.len()).err(),
            _ => None,
        }
    }

    /// A literal is a float before it meets a decimal, so the decimal would not get all of its digits.
    fn lost_digits(&self, op: &Op, operands: &[&Ty], result: &Ty) -> Option<Error> {
        let outcome = match op {
            Op::Function(_) | Op::Append(_) => result,
            Op::State(position, Access::Append(_)) => &self.types.state[*position],
            _ => return None,
        };
        let (_, text) = &self.script.symbols.long_numbers[operands.iter().find_map(|ty| ty.rounded)?];
        let is_decimal = |ty: &Ty| ty.likely.overlaps(Kinds::DECIMAL) && !ty.likely.overlaps(Kinds::FLOAT);
        (is_decimal(outcome) || operands.iter().any(|ty| is_decimal(ty))).then(|| {
            Error::mistake(format!("{text} has more digits than a float holds, and here it meets a decimal"))
                .remedy(format!("write to_decimal(\"{text}\"), which keeps up to 28 digits, or write fewer"))
        })
    }

    fn mismatch(&self, op: &Op, types: &[&Ty], args: &[Expr]) -> Option<Error> {
        // Null suits comparisons of any kind, so it would hide the mistake.
        let kinds: Vec<Kinds> = types.iter().map(|ty| ty.kinds.without(Kinds::NULL)).collect();
        if kinds.contains(&Kinds::NONE) {
            return None;
        }
        let refused = |function: &Function, kinds: &[Kinds]| {
            function.returns(kinds).is_empty().then(|| functions::mismatch(function.name, kinds))
        };
        let error = match op {
            Op::Function(function) if function.name == "[]" => {
                return self.unknown_field(types[0], kinds[0], &args[1]);
            }
            Op::Function(function)
                if function.name == "contains"
                    && let [Shape::Items(items)] = types[0].shapes.as_slice()
                    && kinds[0] == Kinds::ARRAY =>
            {
                let items = items.not_null().kinds;
                refused(&Function::builtin("==", 2), &[kinds[1], items]).filter(|_| !items.is_empty())
            }
            Op::Append(_) if kinds[0].overlaps(Kinds::ARRAY) => None,
            Op::Function(function) | Op::Append(function) => refused(function, &kinds),
            Op::State(position, Access::Append(plus)) if args.len() == 1 => {
                let held = self.types.state[*position].kinds;
                refused(plus, &[held, kinds[0]]).filter(|_| !held.overlaps(Kinds::ARRAY))
            }
            Op::Push if !kinds[0].overlaps(Kinds::ARRAY) => {
                Some(unexpected(Kinds::ARRAY, "what `push` adds to", kinds[0]))
            }
            Op::Expect(wanted, purpose) if !kinds[0].overlaps(*wanted) => {
                Some(unexpected(*wanted, purpose, kinds[0]))
            }
            Op::SetDstRow | Op::EmitTo(_) if !kinds[0].overlaps(Kinds::MAP | Kinds::ROW) => {
                Some(unexpected(Kinds::MAP | Kinds::ROW, "an output row", kinds[0]))
            }
            Op::DstHas | Op::SetDstAt if !kinds[0].overlaps(Kinds::TEXT) => {
                Some(unexpected(Kinds::TEXT, "the name of a column", kinds[0]))
            }
            _ => None,
        }?;
        let mut columns = args
            .iter()
            .filter_map(|arg| self.source_name(arg))
            .map(|name| &self.inputs.columns[self.inputs.positions[name]]);
        Some(match columns.find(|column| column.kinds.without(Kinds::NULL) == Kinds::TEXT) {
            Some(column) => error.remedy(format!("the column `{0}` is text unless [source] says otherwise, as in: types = {{ {0:?} = \"int\" }}", column.name)),
            None => error,
        })
    }

    fn unknown_field(&self, container: &Ty, kinds: Kinds, key: &Expr) -> Option<Error> {
        if let (Some(name), false) = (key.text(), kinds.overlaps(Kinds::MAP | Kinds::ROW)) {
            let error = Error::mistake(format!("this value has no field `{name}`"));
            let remedy = if kinds == Kinds::SQL.without(Kinds::NULL) {
                "a lookup with one column gives the value itself".into()
            } else {
                format!("it is {kinds}")
            };
            return Function::property(name).returns(&[kinds]).is_empty().then(|| error.remedy(remedy));
        }
        // A map may lack a key on purpose. A row, or a map that stands in for one, may not.
        let wrong = key.constant().filter(|_| kinds.within(Kinds::ROW | Kinds::MAP))?;
        let mut rows = Vec::new();
        for shape in &container.shapes {
            let (owner, columns) = match shape {
                Shape::Lookup(id) if self.inputs.field(*id, key).is_none() => {
                    (format!("lookup `{}`", self.inputs.lookups[*id].name), &self.inputs.lookups[*id].columns)
                }
                Shape::Source
                    if key
                        .text()
                        .is_some_and(|name| self.inputs.columns.iter().all(|column| column.name != name)) =>
                {
                    ("the source".into(), &self.inputs.columns)
                }
                Shape::Key(name, _) if key.text() != Some(name) => continue,
                _ => return None,
            };
            rows.push((owner, columns));
        }
        let ((owner, columns), wrong) = (rows.first()?, wrong.view(&Arena::new()).to_string());
        Some(
            Error::mistake(format!("{owner} has no column `{wrong}`"))
                .suggest(&wrong, columns.iter().map(|column| &column.name)),
        )
    }

    fn source_name(&self, expr: &Expr) -> Option<usize> {
        match &expr.node {
            Node::Op(Op::Source(name), _) => Some(*name),
            Node::Var(var) => self.copies.get(var).copied(),
            _ => None,
        }
    }
}

/// Whether a statement is a branch that ends its function, loop pass or row.
fn can_leave(statement: &Expr) -> bool {
    matches!(&statement.node, Node::If(arms, _) if arms.iter().any(|(_, then)| then.ty.kinds.is_empty()))
}
