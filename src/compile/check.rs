//! Finds the mistakes that types show: those that would fail every row that reaches them.

use std::collections::HashMap;

use super::infer::Types;
use super::ir::{Access, Code, Expr, Function, Node, Op, Phase, Var};
use super::ty::{Shape, Ty};
use super::{Inputs, Script};
use crate::data::{Arena, Kind, Kinds};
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
}

pub(super) fn check(script: &Script, inputs: &Inputs, types: &Types) -> Result<()> {
    let mut checker = Checker { script, inputs, types, copies: HashMap::new(), tests_types: false };
    let Code { phases, functions } = &script.inlined;
    for (phase, body) in phases {
        checker.expr(body, Some(*phase))?;
    }
    functions.iter().try_for_each(|function| checker.expr(&function.body, None))
}

impl Checker<'_> {
    fn expr(&mut self, expr: &Expr, phase: Option<Phase>) -> Result<()> {
        if let Node::If(arms, otherwise) = &expr.node
            && let [(Expr { node: Node::Op(Op::Is(kind), tested), .. }, _)] = arms.as_slice()
            && *kind != Kind::Null
            && !tested[0].ty.kinds.has(*kind)
        {
            return self.expr(otherwise, phase);
        }
        let tested_outside = self.tests_types;
        for child in expr.children() {
            self.expr(child, phase)?;
        }
        match &expr.node {
            Node::Scope(..) => self.tests_types = tested_outside,
            Node::Op(Op::Function(function), _) if function.name == "type_of" => self.tests_types = true,
            _ => {}
        }
        if let Node::Let(var, value) = &expr.node
            && let Some(name) = self.source_name(value)
        {
            self.copies.insert(*var, name);
        }
        let (op, receiver, args) = match &expr.node {
            Node::Op(op, args) => (op, None, args),
            Node::Mutate(var, op, args) => (op, Some(&self.types.variables[var.0]), args),
            _ => return Ok(()),
        };
        let types: Vec<&Ty> = receiver.into_iter().chain(args.iter().map(|arg| &arg.ty)).collect();
        let mistake = self
            .misuse(op, args, phase)
            .or_else(|| self.mismatch(op, &types, args).filter(|_| !self.tests_types));
        mistake.map_or(Ok(()), |error| Err(self.script.mistake(expr.span, error)))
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
            Op::Discard(name) if kinds[0] == Kinds::TEXT => return Some(discarded(name)),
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
        let lookups: Vec<usize> = container
            .shapes
            .iter()
            .map(|shape| if let Shape::Lookup(id) = shape { Some(*id) } else { None })
            .collect::<Option<_>>()?;
        let wrong = key.constant().filter(|_| {
            kinds == Kinds::ROW && lookups.iter().all(|id| self.inputs.field(*id, key).is_none())
        })?;
        let lookup = &self.inputs.lookups[*lookups.first()?];
        let wrong = wrong.view(&Arena::new()).to_string();
        let error = Error::mistake(format!("lookup `{}` has no column `{wrong}`", lookup.name));
        Some(error.suggest(&wrong, lookup.columns.iter().map(|column| &column.name)))
    }

    fn source_name(&self, expr: &Expr) -> Option<usize> {
        match &expr.node {
            Node::Op(Op::Source(name), _) => Some(*name),
            Node::Var(var) => self.copies.get(var).copied(),
            _ => None,
        }
    }
}
