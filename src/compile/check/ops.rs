//! What is wrong with one op, given the types of its operands.

use super::Checker;
use crate::compile::ir::{Access, Expr, Function, Node, Op, Phase};
use crate::compile::{Shape, Ty};
use crate::data::{Arena, Column, Kinds};
use crate::runtime::{check_arity, no_source_row, unexpected};
use crate::{Error, functions};

impl<'c> Checker<'c> {
    /// What is wrong whatever the types are.
    pub(super) fn misuse(&self, op: &Op, args: &[Expr], phase: Option<Phase>) -> Option<Error> {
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
    pub(super) fn lost_digits(&self, op: &Op, operands: &[&Ty], result: &Ty) -> Option<Error> {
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

    /// An error if no values of these types suit the op.
    pub(super) fn mismatch(&self, op: &Op, types: &[&Ty], args: &[Expr]) -> Option<Error> {
        // Null suits comparisons of any kind, so it would hide the mistake.
        let kinds: Vec<Kinds> = types.iter().map(|ty| ty.kinds.without(Kinds::NULL)).collect();
        if kinds.contains(&Kinds::NONE) {
            return None;
        }
        let refused = |function: &Function, kinds: &[Kinds]| {
            function.returns(kinds).is_empty().then(|| functions::mismatch(function.name, kinds))
        };
        let wants = |wanted: Kinds, purpose| {
            (!kinds[0].overlaps(wanted)).then(|| unexpected(wanted, purpose, kinds[0]))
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
            Op::Push => wants(Kinds::ARRAY, "what `push` adds to"),
            Op::Expect(wanted, purpose) => wants(*wanted, purpose),
            Op::SetDstRow | Op::EmitTo(_) => wants(Kinds::MAP | Kinds::ROW, "an output row"),
            Op::DstHas | Op::SetDstAt => wants(Kinds::TEXT, "the name of a column"),
            _ => None,
        }?;
        let mut columns = args.iter().filter_map(|arg| self.source_column(arg));
        let Some(Column { name, .. }) =
            columns.find(|column| column.kinds.without(Kinds::NULL) == Kinds::TEXT)
        else {
            return Some(error);
        };
        let declaration = format!("types = {{ {name:?} = \"int\" }}");
        Some(error.remedy(format!(
            "the column `{name}` is text unless [source] says otherwise, as in: {declaration}"
        )))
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

    /// The source column that `expr` is, or starts as a copy of.
    pub(super) fn source_column(&self, expr: &Expr) -> Option<&'c Column> {
        match &expr.node {
            Node::Op(Op::Source(name), _) => Some(self.inputs.source_column(*name)),
            Node::Var(var) => self.copies.get(var).copied(),
            _ => None,
        }
    }
}
