//! Gives every expression a type. A variable's type covers all that is ever assigned to it.

use std::collections::BTreeSet;

use super::ir::{Access, Code, Expr, Function, Invocation, Node, Op, Span, Var};
use super::ty::{Shape, Ty};
use super::{Inputs, Symbols};
use crate::data::{Arena, Column, Kinds, Owned};
use crate::script::stock;

struct Inference<'i> {
    inputs: &'i Inputs,
    symbols: &'i Symbols,
    /// The types of the variables, labels, state values and named `dst` columns, one after another.
    slots: Vec<Ty>,
    first_label: usize,
    first_state: usize,
    first_column: usize,
    /// What is assigned to `dst` as a whole, or by a computed name.
    whole_dst: Ty,
    has_closures: bool,
    changed: bool,
}

pub(crate) struct Types {
    pub variables: Vec<Ty>,
    pub state: Vec<Ty>,
    /// The variables that function values capture.
    pub captured: BTreeSet<Var>,
    has_closures: bool,
}

impl Types {
    pub fn may_be_function(&self, kinds: Kinds) -> bool {
        self.has_closures && covers_functions(kinds)
    }
}

/// A function value has no kind of its own. It is typed as any value, of which only `??` takes null away.
fn covers_functions(kinds: Kinds) -> bool {
    Kinds::ANY.within(kinds | Kinds::NULL)
}

/// Annotates every expression of `code`.
pub(super) fn infer(code: &mut Code, symbols: &Symbols, inputs: &Inputs) -> Types {
    let first_label = symbols.variables.len();
    let first_state = first_label + symbols.labels;
    let mut slots = vec![Ty::default(); first_state];
    slots.extend(inputs.state.iter().map(constant));
    let first_column = slots.len();
    slots.resize(first_column + symbols.output_names.len(), Ty::default());
    let mut inference = Inference {
        inputs,
        symbols,
        slots,
        first_label,
        first_state,
        first_column,
        whole_dst: Ty::default(),
        has_closures: false,
        changed: true,
    };
    let params = code.functions.iter().flat_map(|function| &function.params);
    inference.unknown(params.chain([&Var::THIS]));
    while inference.changed {
        while std::mem::take(&mut inference.changed) {
            for body in code.bodies_mut() {
                inference.expr(body);
            }
        }
        code.bodies_mut().for_each(|body| inference.prune(body));
    }
    let mut captured = BTreeSet::new();
    for body in code.bodies_mut().filter(|_| inference.has_closures) {
        body.visit(&mut |expr| {
            if let Node::Closure(..) = expr.node {
                captured.extend(expr.free_variables());
            }
        });
    }
    Types {
        variables: inference.slots[..first_label].to_vec(),
        state: inference.slots[first_state..first_column].to_vec(),
        captured,
        has_closures: inference.has_closures,
    }
}

/// Whether a value can take the first and the second side of a branch on its kind.
fn sides_taken(branch: &Expr) -> Option<[bool; 2]> {
    let (kind, tested) = branch.tested_kind()?;
    Some([tested.kinds.has(kind), !tested.kinds.within(Kinds::of(kind))])
}

fn constant(value: &Owned) -> Ty {
    match value {
        Owned::Map(entries) => Ty::shaped(
            Kinds::MAP,
            entries.iter().map(|(key, value)| Shape::Key(key.clone(), constant(value).likely)),
        ),
        Owned::Array(items) => {
            Ty::array_of(&items.iter().fold(Ty::default(), |all, item| all.or(&constant(item))))
        }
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

    /// Replaces each branch on a kind by its one side, if no value takes the other.
    fn prune(&mut self, expr: &mut Expr) {
        if let (Some([first, second]), Node::If(arms, otherwise)) = (sides_taken(expr), &mut expr.node)
            && !(first && second)
        {
            let kept = if first { &mut arms[0].1 } else { otherwise };
            *expr = std::mem::replace(kept, expr.span.null());
            // What it holds may have no types yet, and is pruned in the next round.
            self.changed = true;
            return;
        }
        expr.children_mut().into_iter().for_each(|child| self.prune(child));
    }

    fn all(&mut self, exprs: &mut [Expr]) {
        for expr in exprs {
            self.expr(expr);
        }
    }

    fn expr<'e>(&mut self, expr: &'e mut Expr) -> &'e Ty {
        if let Node::If(arms, _) = &mut expr.node {
            for (test, _) in arms {
                self.expr(test);
            }
        }
        let [takes_arms, takes_otherwise] = sides_taken(expr).unwrap_or([true; 2]);
        expr.ty = match &mut expr.node {
            Node::Const(value) => Ty { rounded: self.symbols.long_number(value), ..constant(value) },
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
                let arms = arms.iter_mut().map(|(_, then)| then).filter(|_| takes_arms);
                let taken = arms.chain(takes_otherwise.then_some(&mut **otherwise));
                taken.fold(Ty::default(), |all, side| all.or(self.expr(side)))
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
            Node::Call(this, _, args) | Node::Invoke(Invocation::Call(this), args) => {
                self.all(args);
                self.unknown(&*this);
                Ty::of(Kinds::ANY)
            }
            Node::Invoke(Invocation::Curry, args) => {
                self.all(args);
                Ty::of(Kinds::ANY)
            }
            Node::Invoke(Invocation::Arity, args) => {
                self.all(args);
                let may_be_function = self.has_closures && covers_functions(args[0].ty.kinds);
                Ty::of(if may_be_function { Kinds::INT | Kinds::NULL } else { Kinds::NULL })
            }
            Node::Closure(params, body) => {
                self.unknown(&*params);
                self.expr(body);
                self.changed |= !std::mem::replace(&mut self.has_closures, true);
                Ty::of(Kinds::ANY)
            }
        };
        &expr.ty
    }

    fn op(&mut self, op: &Op, args: &[Expr]) -> Ty {
        let null = Ty::of(Kinds::NULL);
        match op {
            Op::Function(function) if function.name == "[]" => {
                let item = self.index(&args[0].ty, &args[1]);
                Ty { rounded: args[0].ty.rounded, ..item }
            }
            Op::Function(function) => result(function, &types(args).collect::<Vec<_>>()),
            Op::Slice { .. } => args[0].ty.only(Kinds::TEXT | Kinds::ARRAY | Kinds::BLOB),
            Op::Interpolate | Op::FileName => Ty::of(Kinds::TEXT),
            Op::Array => Ty::array_of(&types(args).fold(Ty::default(), Ty::or)),
            Op::Map(keys) => {
                let shapes =
                    keys.iter().zip(args).map(|(key, value)| Shape::Key(key.clone(), value.ty.likely));
                Ty { rounded: types(args).find_map(|value| value.rounded), ..Ty::shaped(Kinds::MAP, shapes) }
            }
            Op::Is(_) | Op::DstHas => Ty::of(Kinds::BOOL),
            Op::Expect(kinds, _) => args[0].ty.only(*kinds),
            Op::Source(name) => Ty::column(&self.inputs.columns[self.inputs.positions[*name]]),
            Op::SourceRow => Ty::shaped(Kinds::ROW, [Shape::Source]),
            Op::RowNumber => Ty::of(Kinds::INT),
            Op::Dst(name) => {
                let key = Span::default().text(self.symbols.output_name(*name));
                let from_whole = self.whole_dst.shapes.iter().filter_map(|shape| self.field(shape, &key));
                from_whole.fold(null, |all, field| all.or(&field)).or(&self.slots[self.first_column + name])
            }
            Op::DstRow => Ty::shaped(Kinds::ROW, [Shape::Destination]),
            Op::DstAssigned => Ty::shaped(Kinds::MAP, [Shape::Destination]),
            Op::SetDstRow | Op::SetDstAt => {
                self.changed |=
                    self.whole_dst.join(&if let [row] = args { row.ty.clone() } else { Ty::of(Kinds::MAP) });
                null
            }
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
            (Access::Set, [value]) => self.widen(slot, &value.ty),
            (Access::Append(plus), [_]) => {
                self.widen(slot, &changed(&Op::Append(plus.clone()), &whole, args))
            }
            (Access::Push, [_]) => self.widen(slot, &changed(&Op::Push, &whole, args)),
            // A change further in can turn a row into a map, and add any key.
            (Access::Set | Access::Append(_) | Access::Push, _) => {
                self.widen(slot, &changed_in_any_way(&whole))
            }
            (Access::Get, _) => Ty::of(Kinds::ANY),
            (Access::Call(function, operands), _) => {
                if function.name == "set" {
                    self.widen(slot, &changed_in_any_way(&whole));
                }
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
        let letters = Ty::of(if items.kinds.overlaps(Kinds::TEXT) { Kinds::CHAR } else { Kinds::NONE });
        items.shapes.iter().fold(letters, |all, shape| match shape {
            Shape::LookupAll(id) => all.or(&self.lookup_result(*id)),
            Shape::Items(items) => all.or(items),
            Shape::Unknown => all.or(&Ty::of(Kinds::ANY)),
            Shape::Source | Shape::Destination | Shape::Lookup(_) | Shape::Key(..) | Shape::AnyKey => all,
        })
    }

    /// What `key` can pick from a row or map of this shape.
    fn field(&self, shape: &Shape, key: &Expr) -> Option<Ty> {
        let named = |columns: &[Column], name: &str| {
            columns
                .iter()
                .filter(|column| column.name == name)
                .map(Ty::column)
                .reduce(|all, twin| all.or(&twin))
        };
        match (shape, key.text()) {
            (Shape::Source, Some(name)) => named(&self.inputs.columns, name),
            (Shape::Lookup(id), Some(name)) => named(&self.inputs.lookups[*id].columns, name),
            (Shape::Lookup(id), None) if let Some(position) = self.inputs.field(*id, key) => {
                Some(Ty::column(&self.inputs.lookups[*id].columns[position]))
            }
            (Shape::Key(known, likely), Some(name)) => (known == name).then(|| Ty::new(Kinds::ANY, *likely)),
            _ => Some(Ty::of(Kinds::ANY)),
        }
    }

    fn index(&self, container: &Ty, key: &Expr) -> Ty {
        let kinds = container.kinds.without(Kinds::NULL);
        let is_position = key.ty.kinds.within(Kinds::INT | Kinds::NULL);
        if kinds.within(Kinds::TEXT | Kinds::ARRAY | Kinds::MAP) && is_position {
            return self.item(container);
        }
        if let (Some(name), false) = (key.text(), kinds.overlaps(Kinds::MAP | Kinds::ROW)) {
            return Function::property(name).result(&[&container.not_null()]);
        }
        let missing = match kinds {
            Kinds::ROW => Kinds::NONE,
            _ if kinds.within(Kinds::ROW | Kinds::MAP) => Kinds::NULL,
            _ => Kinds::ANY,
        };
        container
            .shapes
            .iter()
            .filter_map(|shape| self.field(shape, key))
            .fold(Ty::of(missing), |all, field| all.or(&field))
    }
}

/// What a function returns, with what is known of the containers among that.
fn result(function: &Function, args: &[&Ty]) -> Ty {
    let ty = function.result(args);
    let made_of = |shapes: Ty| Ty { shapes: shapes.shapes, ..ty };
    match function.name {
        _ if !ty.kinds.overlaps(Kinds::CONTAINER) || ty.kinds == Kinds::ANY => ty,
        "+" | "sorted" => made_of(args.iter().copied().fold(Ty::default(), Ty::or)),
        "split" | "keys" => made_of(Ty::array_of(&Ty::of(Kinds::TEXT))),
        _ => ty,
    }
}

fn types(exprs: &[Expr]) -> impl Iterator<Item = &Ty> {
    exprs.iter().map(|expr| &expr.ty)
}

/// What a variable can hold after `op` has changed it.
fn changed(op: &Op, receiver: &Ty, args: &[Expr]) -> Ty {
    let array_with =
        |item: &Ty| if receiver.kinds.overlaps(Kinds::ARRAY) { Ty::array_of(item) } else { Ty::default() };
    match (op, args) {
        (Op::Append(plus), [value]) => result(plus, &[receiver, &value.ty])
            .or(&array_with(&value.ty.only(Kinds::ANY.without(Kinds::ARRAY)))),
        (Op::Push, [item]) => array_with(&item.ty),
        (Op::Store(_), [key, value]) if receiver.kinds.overlaps(Kinds::MAP | Kinds::ROW) => {
            let added = key.text().map_or(Shape::AnyKey, |key| Shape::Key(key.into(), value.ty.likely));
            Ty::shaped(Kinds::MAP, [added]).or(&array_with(&value.ty))
        }
        (Op::Store(_), [_, item]) => array_with(&item.ty),
        (Op::Function(function), _) if !stock::adds_items(function.name) => Ty::default(),
        _ => changed_in_any_way(receiver),
    }
}

fn changed_in_any_way(receiver: &Ty) -> Ty {
    let kinds = receiver.kinds & Kinds::CONTAINER;
    Ty::of(if kinds.overlaps(Kinds::ROW) { kinds | Kinds::MAP } else { kinds })
}
