//! Gives every expression a type. A variable's type covers all that is ever assigned to it.

use super::ir::{Access, Code, Expr, Function, Node, Op, Var};
use super::ty::{Shape, Ty};
use super::{Inputs, Symbols};
use crate::data::{Arena, Kinds, Owned};

struct Inference<'i> {
    inputs: &'i Inputs,
    /// The types of the variables, labels, state values and named `dst` columns, one after another.
    slots: Vec<Ty>,
    first_label: usize,
    first_state: usize,
    first_column: usize,
    changed: bool,
}

pub(crate) struct Types {
    pub variables: Vec<Ty>,
    pub state: Vec<Ty>,
}

/// Annotates every expression of `code`.
pub(super) fn infer(code: &mut Code, symbols: &Symbols, inputs: &Inputs) -> Types {
    let first_label = symbols.variables.len();
    let first_state = first_label + symbols.labels;
    let mut slots = vec![Ty::default(); first_state];
    slots.extend(inputs.state.iter().map(constant));
    let first_column = slots.len();
    slots.resize(first_column + symbols.output_names.len(), Ty::default());
    let mut inference = Inference { inputs, slots, first_label, first_state, first_column, changed: true };
    let params = code.functions.iter().flat_map(|function| &function.params);
    inference.unknown(params.chain([&Var::THIS]));
    while std::mem::take(&mut inference.changed) {
        for body in code
            .phases
            .iter_mut()
            .map(|(_, body)| body)
            .chain(code.functions.iter_mut().map(|function| &mut function.body))
        {
            inference.expr(body);
        }
    }
    Types {
        variables: inference.slots[..first_label].to_vec(),
        state: inference.slots[first_state..first_column].to_vec(),
    }
}

fn constant(value: &Owned) -> Ty {
    match value {
        Owned::Map(entries) => Ty::shaped(
            Kinds::MAP,
            entries.iter().map(|(key, value)| Shape::Key(key.clone(), constant(value).likely)),
        ),
        _ => Ty::of(Kinds::of(value.view(&Arena::new()).kind())),
    }
}

impl Inference<'_> {
    fn widen(&mut self, slot: usize, ty: &Ty) -> Ty {
        self.changed |= self.slots[slot].join(ty);
        Ty::of(Kinds::NULL)
    }

    fn unknown<'v>(&mut self, vars: impl IntoIterator<Item = &'v Var>) {
        for var in vars {
            self.widen(var.0, &Ty::of(Kinds::ANY));
        }
    }

    fn all(&mut self, exprs: &mut [Expr]) {
        for expr in exprs {
            self.expr(expr);
        }
    }

    fn expr<'e>(&mut self, expr: &'e mut Expr) -> &'e Ty {
        expr.ty = match &mut expr.node {
            Node::Const(value) => constant(value),
            Node::Var(var) => self.slots[var.0].clone(),
            Node::Let(var, value) | Node::Set(var, value) => {
                let ty = self.expr(value);
                self.widen(var.0, ty)
            }
            Node::Op(op, args) => {
                self.all(args);
                self.op(op, args)
            }
            Node::Mutate(var, op, args) => {
                self.all(args);
                let receiver = self.slots[var.0].clone();
                self.widen(var.0, &changed(op, &receiver, args));
                match op {
                    Op::Function(function) => {
                        function.result(&[&receiver].into_iter().chain(types(args)).collect::<Vec<_>>())
                    }
                    _ => Ty::of(Kinds::NULL),
                }
            }
            Node::Block(statements) => {
                self.all(statements);
                statements.last().map_or(Ty::of(Kinds::NULL), |last| last.ty.clone())
            }
            Node::If(arms, otherwise) => {
                let mut ty = Ty::default();
                for (test, then) in arms {
                    self.expr(test);
                    ty.join(self.expr(then));
                }
                ty.or(self.expr(otherwise))
            }
            Node::And(parts) | Node::Or(parts) => {
                self.all(parts);
                Ty::of(Kinds::BOOL)
            }
            Node::Coalesce(parts) => {
                self.all(parts);
                parts.iter().fold(Ty::default(), |ty, part| ty.not_null().or(&part.ty))
            }
            Node::Scope(label, body) => self.expr(body).clone().or(&self.slots[self.first_label + label.0]),
            Node::Loop(label, body) => {
                self.expr(body);
                self.slots[self.first_label + label.0].clone()
            }
            Node::For { label, item, items, body } => {
                let items = self.expr(items);
                self.widen(item.0, &self.item(items));
                self.expr(body);
                Ty::of(Kinds::NULL).or(&self.slots[self.first_label + label.0])
            }
            Node::Leave(label, value) => {
                let ty = self.expr(value);
                self.widen(self.first_label + label.0, ty);
                Ty::default()
            }
            Node::Continue(_) => Ty::default(),
            Node::Try { body, handler } => self.expr(body).clone().or(self.expr(handler)),
            Node::Call(_, args) | Node::Invoke(_, args) => {
                self.all(args);
                Ty::of(Kinds::ANY)
            }
            Node::Method(this, _, args) => {
                self.all(args);
                self.unknown([&*this]);
                Ty::of(Kinds::ANY)
            }
            Node::Closure(params, body) => {
                self.unknown(&*params);
                self.expr(body);
                Ty::of(Kinds::ANY)
            }
        };
        &expr.ty
    }

    fn op(&mut self, op: &Op, args: &[Expr]) -> Ty {
        let null = Ty::of(Kinds::NULL);
        match op {
            Op::Function(function) if function.name == "[]" => self.index(&args[0].ty, &args[1]),
            Op::Function(function) => function.result(&types(args).collect::<Vec<_>>()),
            Op::Slice { .. } => Ty::of(args[0].ty.kinds & (Kinds::TEXT | Kinds::ARRAY | Kinds::BLOB)),
            Op::Interpolate | Op::FileName => Ty::of(Kinds::TEXT),
            Op::Array => Ty::of(Kinds::ARRAY),
            Op::Map(keys) => Ty::shaped(
                Kinds::MAP,
                keys.iter().zip(args).map(|(key, value)| Shape::Key(key.clone(), value.ty.likely)),
            ),
            Op::Is(_) => Ty::of(Kinds::BOOL),
            Op::Expect(kinds, _) => args[0].ty.only(*kinds),
            Op::Source(name) => Ty::column(&self.inputs.columns[self.inputs.positions[*name]]),
            Op::SourceRow => Ty::shaped(Kinds::ROW, [Shape::Source]),
            Op::RowNumber => Ty::of(Kinds::INT),
            // `dst = …` can fill any column, so only the likely kinds are known.
            Op::Dst(name) => Ty::new(Kinds::ANY, self.slots[self.first_column + name].likely),
            Op::DstRow => Ty::shaped(Kinds::ROW, [Shape::Destination]),
            Op::SetDst(name) => self.widen(self.first_column + name, &args[0].ty),
            Op::State(position, access) => self.state(self.first_state + position, access, args),
            Op::Lookup { id, all: true, .. } => Ty::shaped(Kinds::ARRAY, [Shape::LookupAll(*id)]),
            Op::Lookup { id, all: false, .. } => self.lookup_result(*id).or(&null),
            Op::Caught => Ty::of(Kinds::ANY),
            Op::Skip | Op::Reject | Op::Throw | Op::Abort | Op::Interpret => Ty::default(),
            Op::Append(_)
            | Op::Store(_)
            | Op::Push
            | Op::Discard(_)
            | Op::SetDstAt
            | Op::SetDstRow
            | Op::Emit
            | Op::EmitTo(_)
            | Op::Print
            | Op::Stop
            | Op::Step => null,
        }
    }

    fn state(&mut self, slot: usize, access: &Access, args: &[Expr]) -> Ty {
        let whole = self.slots[slot].clone();
        match (access, args) {
            (Access::Get, []) => whole,
            (Access::Set, [value]) => self.widen(slot, &Ty::new(value.ty.kinds, value.ty.likely)),
            (Access::Append(plus), [_]) => {
                self.widen(slot, &changed(&Op::Append(plus.clone()), &whole, args))
            }
            // A change further in can turn a row into a map, and add any key.
            (Access::Set | Access::Append(_) | Access::Push, _) => {
                self.widen(slot, &changed_container(&whole, Shape::Unknown))
            }
            (Access::Get, _) => Ty::of(Kinds::ANY),
            (Access::Call(function, operands), _) => {
                Ty::of(function.returns(&vec![Kinds::ANY; operands + 1]))
            }
        }
    }

    fn lookup_result(&self, id: usize) -> Ty {
        match self.inputs.lookups[id].columns.as_slice() {
            [only] => Ty::column(only),
            _ => Ty::shaped(Kinds::ROW, [Shape::Lookup(id)]),
        }
    }

    /// What `for` finds in a value, or an int index.
    fn item(&self, items: &Ty) -> Ty {
        let mut ty = Ty::of(if items.kinds.overlaps(Kinds::TEXT) { Kinds::CHAR } else { Kinds::NONE });
        for shape in &items.shapes {
            ty.join(&match shape {
                Shape::LookupAll(id) => self.lookup_result(*id),
                _ => Ty::of(Kinds::ANY),
            });
        }
        ty
    }

    fn index(&self, container: &Ty, key: &Expr) -> Ty {
        let kinds = container.kinds.without(Kinds::NULL);
        let is_position = key.ty.kinds.within(Kinds::INT | Kinds::NULL);
        if kinds.within(Kinds::TEXT | Kinds::ARRAY) && is_position {
            return self.item(container);
        }
        if let (Some(name), false) = (key.text(), kinds.overlaps(Kinds::MAP | Kinds::ROW)) {
            return Function::property(name).result(&[&container.not_null()]);
        }
        let field = |shape: &Shape| match shape {
            Shape::Lookup(id) => self
                .inputs
                .field(*id, key)
                .map(|position| Ty::column(&self.inputs.lookups[*id].columns[position])),
            _ => None,
        };
        let fields =
            container.shapes.iter().map(field).try_fold(Ty::default(), |all, field| Some(all.or(&field?)));
        fields.filter(|_| kinds == Kinds::ROW).unwrap_or(Ty::of(Kinds::ANY))
    }
}

fn types(exprs: &[Expr]) -> impl Iterator<Item = &Ty> {
    exprs.iter().map(|expr| &expr.ty)
}

/// What a variable can hold after `op` has changed it.
fn changed(op: &Op, receiver: &Ty, args: &[Expr]) -> Ty {
    match (op, args) {
        (Op::Append(plus), [value]) => {
            plus.result(&[receiver, &value.ty]).or(&changed_container(receiver, Shape::Unknown))
        }
        (Op::Store(_), [key, value]) => changed_container(
            receiver,
            key.text().map_or(Shape::Unknown, |key| Shape::Key(key.into(), value.ty.likely)),
        ),
        _ => changed_container(receiver, Shape::Unknown),
    }
}

fn changed_container(receiver: &Ty, added: Shape) -> Ty {
    match receiver.kinds & Kinds::CONTAINER {
        Kinds::NONE => Ty::default(),
        kinds => Ty::shaped(if kinds.overlaps(Kinds::ROW) { kinds | Kinds::MAP } else { kinds }, [added]),
    }
}
