//! What is known of a value before the run.

use super::Inputs;
use super::ir::Function;
use crate::data::{Column, Kind, Kinds, Value};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Ty {
    /// Every kind that the value can have. None, if the expression never yields a value.
    pub kinds: Kinds,
    /// The kinds that it has if every SQLite value has its declared type.
    pub likely: Kinds,
    /// Where its fields come from, if it can be a row, a map or an array.
    pub shapes: Vec<Shape>,
    /// One of `Symbols::long_numbers` that it can be, or can hold.
    pub rounded: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Shape {
    Source,
    Destination,
    /// A row of this lookup.
    Lookup(usize),
    /// The array that `lookup_all` gives for this lookup.
    LookupAll(usize),
    /// An array that the script built from values of this type.
    Items(Box<Ty>),
    /// A map that the script gave this key, with the likely kinds of its value.
    Key(String, Kinds),
    /// A map that the script gave a key which it computed.
    AnyKey,
    Unknown,
}

impl Ty {
    pub fn of(kinds: Kinds) -> Self {
        Self::new(kinds, kinds)
    }

    pub fn new(kinds: Kinds, likely: Kinds) -> Self {
        Self {
            kinds,
            likely,
            shapes: Vec::from_iter(kinds.overlaps(Kinds::CONTAINER).then_some(Shape::Unknown)),
            rounded: None,
        }
    }

    pub fn shaped(kinds: Kinds, shapes: impl IntoIterator<Item = Shape>) -> Self {
        Self { kinds, likely: kinds, shapes: shapes.into_iter().collect(), rounded: None }
    }

    pub fn column(column: &Column) -> Self {
        Self::new(column.kinds, column.likely)
    }

    /// Widens this type to cover `other`. True if that changed it.
    pub fn join(&mut self, other: &Ty) -> bool {
        let mut changed = !other.kinds.within(self.kinds) || !other.likely.within(self.likely);
        changed |= self.rounded.is_none() && other.rounded.is_some();
        self.rounded = self.rounded.or(other.rounded);
        self.kinds = self.kinds | other.kinds;
        self.likely = self.likely | other.likely;
        for shape in &other.shapes {
            let own_items = self
                .shapes
                .iter_mut()
                .find_map(|own| if let Shape::Items(items) = own { Some(items) } else { None });
            if let (Some(own), Shape::Items(items)) = (own_items, shape) {
                changed |= own.join(items);
            } else if !self.shapes.contains(shape) {
                self.shapes.push(shape.clone());
                changed = true;
            }
        }
        changed
    }

    /// An array of such items. What arrays inside it hold is not tracked, so that types stay finite.
    pub fn array_of(items: &Ty) -> Ty {
        let flatten =
            |shape: &Shape| if matches!(shape, Shape::Items(_)) { Shape::Unknown } else { shape.clone() };
        let items = Ty { shapes: Vec::new(), ..*items }
            .or(&Ty::shaped(Kinds::NONE, items.shapes.iter().map(flatten)));
        Ty { rounded: items.rounded, ..Ty::shaped(Kinds::ARRAY, [Shape::Items(items.into())]) }
    }

    pub fn or(mut self, other: &Ty) -> Ty {
        self.join(other);
        self
    }

    pub fn only(&self, kinds: Kinds) -> Ty {
        let shapes = if kinds.overlaps(Kinds::CONTAINER) { self.shapes.clone() } else { Vec::new() };
        Ty { kinds: self.kinds & kinds, likely: self.likely & kinds, shapes, ..*self }
    }

    /// Whether compiled code may take `value`, which comes from outside the script, as having this type.
    pub fn admits(&self, value: Value, inputs: &Inputs) -> bool {
        let is_row_of = |columns: &[Column], value: Value| {
            matches!(value, Value::Row(row) if columns.len() == row.values.len()
                && columns.iter().zip(row.entries()).all(|(column, (name, value))| column.name == name && column.kinds.has(value.kind())))
        };
        let is_result = |id: usize, value: Value| match &inputs.lookups[id].columns[..] {
            [only] => only.kinds.has(value.kind()),
            columns => is_row_of(columns, value),
        };
        let fits = |shape: &Shape| match (shape, value) {
            (Shape::Source, _) => is_row_of(&inputs.columns, value),
            (Shape::Lookup(id), _) => is_result(*id, value),
            (Shape::LookupAll(id), Value::Array(rows)) => rows.iter().all(|row| is_result(*id, *row)),
            (Shape::Items(items), Value::Array(values)) => {
                values.iter().all(|value| items.admits(*value, inputs))
            }
            (Shape::LookupAll(_) | Shape::Items(_), _)
            | (Shape::Key(..) | Shape::AnyKey | Shape::Destination, Value::Array(_)) => false,
            (Shape::Key(..) | Shape::AnyKey | Shape::Destination | Shape::Unknown, _) => true,
        };
        let is_single = !Kinds::CONTAINER.has(value.kind());
        self.kinds.has(value.kind()) && (is_single || self.shapes.is_empty() || self.shapes.iter().any(fits))
    }

    pub fn not_null(&self) -> Ty {
        self.only(Kinds::ANY.without(Kinds::NULL))
    }
}

impl Function {
    pub fn result(&self, args: &[&Ty]) -> Ty {
        let returns =
            |kinds: fn(&Ty) -> Kinds| self.returns(&args.iter().map(|arg| kinds(arg)).collect::<Vec<_>>());
        Ty::new(returns(|arg| arg.kinds), returns(|arg| arg.likely))
    }

    /// What a call can return. None, if it takes no arguments of these kinds.
    pub fn returns(&self, args: &[Kinds]) -> Kinds {
        if args.first().is_some_and(|first| first.overlaps(self.stock)) {
            return Kinds::ANY;
        }
        self.returns_of(&(0..self.overloads.len()).collect::<Vec<_>>(), args, 0)
    }

    /// An earlier overload hides a later one, so each kind of each argument is followed by itself.
    fn returns_of(&self, candidates: &[usize], args: &[Kinds], position: usize) -> Kinds {
        let Some(kinds) = args.get(position) else {
            return candidates.first().map_or(Kinds::NONE, |first| self.overloads[*first].returns);
        };
        let admitting = |kind: Kind| {
            candidates
                .iter()
                .copied()
                .filter(|index| self.overloads[*index].params[position].1.has(kind))
                .collect()
        };
        let mut groups: Vec<Vec<usize>> = kinds.iter().map(admitting).collect();
        groups.sort();
        groups.dedup();
        groups.iter().fold(Kinds::NONE, |all, group| all | self.returns_of(group, args, position + 1))
    }
}
