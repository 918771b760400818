//! The type of each op's result, and of what it stores.

use super::{Inference, Slot};
use crate::compile::ir::{Access, Expr, Function, Op, Span, Var};
use crate::compile::{Shape, Ty};
use crate::data::{Arena, Column, Kinds, Owned};
use crate::script::stock;

impl Inference<'_> {
    pub(super) fn mutate(&mut self, var: Var, op: &Op, args: &[Expr]) -> Ty {
        let receiver = self.held(Slot::Variable(var));
        self.widen(Slot::Variable(var), &changed(op, &receiver, args));
        match op {
            Op::Function(function) => {
                function.result(&Vec::from_iter([&receiver].into_iter().chain(types(args))))
            }
            _ => Ty::of(Kinds::NULL),
        }
    }

    pub(super) fn op(&mut self, op: &Op, args: &[Expr]) -> Ty {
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
            Op::Source(name) => Ty::column(self.inputs.source_column(*name)),
            Op::SourceRow => Ty::shaped(Kinds::ROW, [Shape::Source]),
            Op::RowNumber => Ty::of(Kinds::INT),
            Op::Dst(name) => {
                let key = Span::default().text(self.symbols.output_name(*name));
                let whole = self.held(Slot::WholeDst);
                let from_whole = whole.shapes.iter().filter_map(|shape| self.field(shape, &key));
                from_whole.fold(null, |all, field| all.or(&field)).or(&self.held(Slot::Column(*name)))
            }
            Op::DstRow => Ty::shaped(Kinds::ROW, [Shape::Destination]),
            Op::DstAssigned => Ty::shaped(Kinds::MAP, [Shape::Destination]),
            Op::SetDstRow => self.widen(Slot::WholeDst, &args[0].ty),
            Op::SetDstAt => self.widen(Slot::WholeDst, &Ty::of(Kinds::MAP)),
            Op::SetDst(name) => self.widen(Slot::Column(*name), &args[0].ty),
            Op::State(position, access) => self.state(Slot::State(*position), access, args),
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

    fn state(&mut self, slot: Slot, access: &Access, args: &[Expr]) -> Ty {
        let whole = self.held(slot);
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
    pub(super) fn item(&self, items: &Ty) -> Ty {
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

pub(super) fn constant(value: &Owned) -> Ty {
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
