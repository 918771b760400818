//! The ops: constants, the source row, `dst` and the outputs, and values that have fields.

use super::steps::Steps;
use super::term::{FALSE, Form, TRUE, Term, UNASSIGNED, Whole, call, list, not, text};
use super::{Deriver, Slot, Write};
use crate::compile::Ty;
use crate::compile::ir::{Expr, Node, Op, Var};
use crate::data::{Arena, Kind, Kinds, Owned};
use crate::plan::Plan;
use crate::staged::functions::exact_name;
use crate::staged::layout::ROW;
use crate::staged::stage;

/// The source columns that the script reads, and the name of the file.
pub fn source_columns(plan: &Plan, steps: &mut Steps) -> (Vec<Term>, Term) {
    let columns = &plan.program.inputs.columns;
    let names = stage::Names::of(columns);
    let mut take = |wanted: &str, name: &str| steps.source(wanted, &steps.identifier(name));
    let column = |position: &usize| {
        let column = &columns[*position];
        let (name, form) = match column.kinds {
            Kinds::SQL => (&names.plain[*position], Form::Stored),
            kinds if kinds.within(Kinds::INT | Kinds::TEXT | Kinds::NULL) => {
                (&names.plain[*position], Form::Exact)
            }
            _ => (&names.exact[*position], Form::Exact),
        };
        Term::typed(take(&column.name, name), form, &Ty::column(column))
    };
    let source = plan.program.used_columns.iter().map(column).collect();
    (source, Term::new(take(&names.file, &names.file), Form::Exact, Kinds::TEXT))
}

/// The field that a literal key picks, if the fields are known and it is among them.
pub fn field(container: &Term, key: &Owned) -> Option<Term> {
    let Form::Fields(whole, fields) = &container.form else { return None };
    let found = match *key {
        Owned::Text(ref name) => fields.iter().find(|(known, _)| known == name),
        Owned::Int(position) if *whole != Whole::Map => fields.get(usize::try_from(position).ok()?),
        _ => None,
    };
    found.map(|(_, field)| field.clone())
}

impl Deriver<'_> {
    pub(super) fn op(&mut self, op: &Op, args: &[Expr], expr: &Expr) -> Option<Term> {
        let program = self.program;
        let by_function = |name: &str, args: &[Term]| {
            Term::typed(call(name, args.iter().map(Term::exact)), Form::Call, &expr.ty)
        };
        Some(match op {
            Op::Function(function)
                if args.first().is_some_and(|first| first.ty.kinds.overlaps(function.stock)) =>
            {
                self.piece(expr)?
            }
            Op::Function(function) => {
                let terms = self.operands(args)?;
                let known = args
                    .get(1)
                    .filter(|_| function.name == "[]")
                    .and_then(|key| field(&terms[0], &key.constant()?));
                match known {
                    Some(field) => {
                        self.flag(&not(&terms[0].sql));
                        field
                    }
                    None => self.function(function, terms, &expr.ty)?,
                }
            }
            Op::Slice { inclusive: false } => by_function("rhai_slice", &self.arguments(args)?),
            Op::Slice { inclusive: true } => by_function("rhai_slice_through", &self.arguments(args)?),
            Op::Interpolate => by_function("rhai_text", &self.arguments(args)?),
            Op::Array => by_function("rhai_array", &self.arguments(args)?),
            Op::Map(keys) => {
                let values = self.operands(args)?;
                self.map(keys.iter().cloned().zip(values).collect())
            }
            Op::Is(kind) => Term::test(is(&self.value(&args[0])?, Kinds::of(*kind))),
            Op::Expect(kinds, _) => {
                let value = self.value(&args[0])?;
                self.flag(&not(&is(&value, *kinds)));
                value.only(*kinds)
            }
            Op::Discard(name) => {
                let value = self.value(&args[0])?;
                self.flag(&if *name == "remove" { FALSE.into() } else { is(&value, Kinds::TEXT) });
                Term::null()
            }

            Op::Source(name) => self.source[program.source_slots[*name]].clone(),
            Op::SourceRow => Term::fields(
                TRUE,
                Whole::Source,
                program.row_names[0].iter().cloned().zip(self.source.clone()).collect(),
            ),
            Op::RowNumber => Term::new(ROW, Form::Exact, Kinds::INT),
            Op::FileName => self.file.clone(),
            Op::Dst(name) => assigned(&self.slots[&Slot::Dst(program.output_slots[*name])]),
            Op::DstRow => {
                let values = self.dst().into_iter().map(|value| assigned(&value));
                Term::fields(TRUE, Whole::Row, program.row_names[1].iter().cloned().zip(values).collect())
            }
            // Only an output takes this map, and an unassigned entry is to it as none.
            Op::DstAssigned => {
                let entries = program.row_names[1].iter().cloned().zip(self.dst());
                Term::fields(
                    TRUE,
                    Whole::Map,
                    entries.filter(|(_, value)| value.kinds != UNASSIGNED).collect(),
                )
            }
            Op::SetDst(name) => {
                let value = self.expr(&args[0])?;
                self.store(Slot::Dst(program.output_slots[*name]), value)?
            }
            Op::SetDstRow => {
                let before = self.slots.clone();
                let row = self.value(&args[0])?;
                let Some(values) = self.spread(&row, 0) else {
                    self.slots = before;
                    return self.piece(expr);
                };
                self.slots.extend((0..).map(Slot::Dst).zip(values));
                Term::null()
            }
            Op::Emit => self.emit(),
            Op::EmitTo(output) => {
                let row = self.value(&args[0])?;
                let Some(values) = self.spread(&row, *output) else { return self.give_up() };
                self.write(*output, values)
            }
            Op::Lookup { id, all, .. } => self.lookup(*id, *all, args, expr)?,
            Op::State(..) | Op::SetDstAt | Op::DstHas => self.piece(expr)?,
            Op::Step => Term::null(),
            Op::Skip => self.skip()?,
            Op::Reject | Op::Throw | Op::Abort | Op::Print | Op::Stop | Op::Caught | Op::Interpret => {
                self.give_up()?
            }
            Op::Append(_) | Op::Store(_) | Op::Push => unreachable!("these change a variable"),
        })
    }

    pub(super) fn mutate(&mut self, var: Var, op: &Op, args: &[Expr], expr: &Expr) -> Option<Term> {
        let ty = &self.program.types.variables[var.0];
        if matches!(op, Op::Function(function) if ty.kinds.overlaps(function.stock)) {
            return self.piece(expr);
        }
        let mut terms = self.operands(args)?;
        terms.insert(0, self.read(var)?);
        let changed = match (op, &terms[0].form, args.first().and_then(Expr::text)) {
            (Op::Function(function), ..) => return self.function(function, terms, &expr.ty),
            (Op::Append(plus), ..) if !terms[0].likely.has(Kind::Array) => {
                self.flag(&is(&terms[0], Kinds::ARRAY));
                self.function(plus, terms, ty)?
            }
            (Op::Store(_), Form::Fields(_, fields), Some(key)) => {
                self.flag(&not(&terms[0].sql));
                self.map([&fields[..], &[(key.into(), terms[2].clone())]].concat())
            }
            (Op::Store(store), ..) => self.function(store, terms, ty)?,
            _ => {
                let args: Vec<String> = terms.into_iter().map(|term| self.argument(term).exact()).collect();
                Term::typed(
                    call(if matches!(op, Op::Push) { "rhai_push" } else { "rhai_add_to" }, args),
                    Form::Call,
                    ty,
                )
            }
        };
        self.assign(var, changed)
    }

    /// The operands, of which some may be unchecked. One that fails is flagged before a later one can end the row.
    pub(super) fn operands(&mut self, args: &[Expr]) -> Option<Vec<Term>> {
        let can_end_row = |arg: &Expr| {
            let mut found = false;
            arg.visit(&mut |expr| {
                found |= matches!(expr.node, Node::Leave(..) | Node::Op(Op::Skip | Op::Lookup { .. }, _))
            });
            found
        };
        let unchecked = args.iter().rposition(can_end_row).unwrap_or(0);
        args.iter()
            .enumerate()
            .map(|(position, arg)| if position < unchecked { self.value(arg) } else { self.expr(arg) })
            .collect()
    }

    /// A `rhai_` function passes a failure on, but cannot tell that SQL's arithmetic has failed.
    pub(super) fn argument(&mut self, term: Term) -> Term {
        if term.form == Form::Arithmetic { self.checked(term, "value") } else { term }
    }

    fn arguments(&mut self, args: &[Expr]) -> Option<Vec<Term>> {
        Some(self.operands(args)?.into_iter().map(|term| self.argument(term)).collect())
    }

    /// Of entries with one key, the last counts.
    fn map(&mut self, entries: Vec<(String, Term)>) -> Term {
        let entries = entries.into_iter().map(|(key, value)| (key.clone(), self.checked(value, &key)));
        let entries = Vec::from_iter(std::collections::BTreeMap::from_iter(entries));
        let may_be_too_large = entries.len() > self.plan.job.limits.array_size
            || entries.iter().any(|(_, value)| value.kinds.overlaps(Kinds::CONTAINER));
        let map = Term::fields(TRUE, Whole::Map, entries);
        if may_be_too_large {
            self.checked(Term::new(map.exact(), Form::Call, Kinds::MAP), "map");
        }
        map
    }

    fn dst(&self) -> Vec<Term> {
        self.slots.range(Slot::Dst(0)..).map(|(_, value)| value.clone()).collect()
    }

    pub(super) fn emit(&mut self) -> Term {
        self.write(0, self.dst())
    }

    fn write(&mut self, output: usize, values: Vec<Term>) -> Term {
        if !values.is_empty() {
            self.writes.push(Write { output, condition: self.reached(TRUE), values });
        }
        Term::null()
    }

    /// The fields of a row or map as a row of an output, if they are known and all have a place.
    fn spread(&mut self, row: &Term, output: usize) -> Option<Vec<Term>> {
        let Form::Fields(whole, fields) = &row.form else { return None };
        self.flag(&not(&row.sql));
        let output = &self.program.outputs[output];
        let mut values = vec![Term::unassigned(); output.columns.len()];
        for (position, (name, value)) in fields.iter().enumerate() {
            match if *whole == Whole::Source && output.takes_source {
                output.from_source[position]
            } else {
                output.position(name)
            } {
                Some(column) => values[column] = value.clone(),
                None if output.stated => {}
                None => return None,
            }
        }
        Some(values)
    }

    pub(super) fn constant(&mut self, value: &Owned) -> Term {
        let (arena, params) = (Arena::new(), &self.plan.job.params);
        let (kinds, spelt) = (Kinds::of(value.view(&arena).kind()), value.view(&arena).to_string());
        let converted = |name: &str| call(&exact_name(name), [text(&spelt)]);
        let sql = match value {
            Owned::Null => return Term::null(),
            Owned::Bool(flag) => return Term::test(if *flag { TRUE } else { FALSE }),
            Owned::Map(entries) => {
                return Term::fields(
                    TRUE,
                    Whole::Map,
                    entries.iter().map(|(key, item)| (key.clone(), self.constant(item))).collect(),
                );
            }
            Owned::Row(names, values) => {
                let fields = names.iter().cloned().zip(values.iter().map(|item| self.constant(item)));
                return Term::fields(TRUE, Whole::Row, fields.collect());
            }
            Owned::Int(_) => spelt,
            Owned::Float(number) => {
                let read =
                    self.connection.query_row(&format!("SELECT {spelt}"), [], |row| row.get::<_, f64>(0));
                if read.is_ok_and(|read| read.to_bits() == number.to_bits()) {
                    spelt
                } else {
                    converted("to_float")
                }
            }
            // A secret stays out of the SQL's text.
            Owned::Text(_) => match params.by_name.iter().find(|(_, known)| *known == value) {
                Some((name, _)) if params.redact(&spelt) != spelt => format!("${name}"),
                _ => text(&spelt),
            },
            Owned::Char(_) => call(&exact_name("[]"), [&*text(&spelt), "0"]),
            Owned::Blob(_) => format!("x{}", text(&spelt)),
            Owned::Decimal(_) => converted("to_decimal"),
            Owned::Date(_) => converted("to_date"),
            Owned::DateTime(_) => converted("to_datetime"),
            Owned::Array(items) => call("rhai_array", items.iter().map(|item| self.constant(item).exact())),
        };
        Term::new(sql, Form::Exact, kinds)
    }
}

/// A column of `dst` as a script reads it.
fn assigned(column: &Term) -> Term {
    match column.kinds {
        UNASSIGNED => Term::null(),
        kinds if kinds.overlaps(UNASSIGNED) => Term {
            sql: call("nullif", [column.exact(), Term::unassigned().sql]),
            kinds: kinds.without(UNASSIGNED) | Kinds::NULL,
            likely: column.likely.without(UNASSIGNED) | Kinds::NULL,
            form: Form::Exact,
        },
        _ => column.clone(),
    }
}

/// Whether a checked value is of one of these kinds.
pub fn is(term: &Term, kinds: Kinds) -> String {
    let names = || list((term.kinds & kinds).iter().map(|kind| text(kind.name())), ", ");
    match kinds {
        _ if term.kinds.within(kinds) => TRUE.into(),
        _ if !term.kinds.overlaps(kinds) => FALSE.into(),
        Kinds::NULL => not(&term.exists()),
        _ => format!("rhai_kind({}) IN ({})", term.exact(), names()),
    }
}
