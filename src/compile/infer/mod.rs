//! Gives every expression a type. A variable's type covers all that is ever assigned to it.

mod ops;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::ops::constant;
use super::ir::{Code, Expr, Invocation, Label, Node, Var};
use super::{Inputs, Symbols, Ty};
use crate::data::Kinds;

struct Inference<'i> {
    inputs: &'i Inputs,
    symbols: &'i Symbols,
    slots: HashMap<Slot, Ty>,
    has_closures: bool,
    /// Whether another pass may find more.
    changed: bool,
}

/// Something that values are put into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Variable(Var),
    /// The value that a loop or function is left with.
    Exit(Label),
    State(usize),
    /// A column of `dst`, by its position in `Symbols::output_names`.
    Column(usize),
    /// What is assigned to `dst` as a whole, or by a computed name.
    WholeDst,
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

/// Annotates every expression of `code`, and drops the sides of `Span::by_kind` that no value takes.
pub(super) fn infer(code: &mut Code, symbols: &Symbols, inputs: &Inputs) -> Types {
    let slots = (0..).map(Slot::State).zip(inputs.state.iter().map(constant)).collect();
    let mut inference = Inference { inputs, symbols, slots, has_closures: false, changed: true };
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
    for body in code.bodies_mut() {
        body.visit(&mut |expr| {
            if let Node::Closure(..) = expr.node {
                captured.extend(expr.free_variables());
            }
        });
    }
    Types {
        variables: (0..symbols.variables.len()).map(|var| inference.held(Slot::Variable(Var(var)))).collect(),
        state: (0..inputs.state.len()).map(|position| inference.held(Slot::State(position))).collect(),
        captured,
        has_closures: inference.has_closures,
    }
}

/// Whether a value can take the first and the second side of a branch on its kind.
fn sides_taken(branch: &Expr) -> Option<[bool; 2]> {
    let (kind, tested) = branch.tested_kind()?;
    Some([tested.kinds.has(kind), !tested.kinds.within(Kinds::of(kind))])
}

impl Inference<'_> {
    fn held(&self, slot: Slot) -> Ty {
        self.slots.get(&slot).cloned().unwrap_or_default()
    }

    /// Puts values of this type into a slot. Gives the type of an assignment, which is null.
    fn widen(&mut self, slot: Slot, ty: &Ty) -> Ty {
        self.changed |= self.slots.entry(slot).or_default().join(ty);
        Ty::of(Kinds::NULL)
    }

    fn unknown<'v>(&mut self, vars: impl IntoIterator<Item = &'v Var>) {
        for var in vars {
            self.widen(Slot::Variable(*var), &Ty::of(Kinds::ANY));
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
            Node::Var(var) => self.held(Slot::Variable(*var)),
            Node::Let(var, value) | Node::Set(var, value) => {
                let ty = self.expr(value);
                self.widen(Slot::Variable(*var), ty)
            }
            Node::Op(op, args) => {
                self.all(args);
                self.op(op, args)
            }
            Node::Mutate(var, op, args) => {
                self.all(args);
                self.mutate(*var, op, args)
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
            Node::Scope(label, body) => self.expr(body).clone().or(&self.held(Slot::Exit(*label))),
            Node::Loop(label, body) => {
                self.expr(body);
                self.held(Slot::Exit(*label))
            }
            Node::For { label, item, items, body } => {
                let items = self.expr(items);
                self.widen(Slot::Variable(*item), &self.item(items));
                self.expr(body);
                Ty::of(Kinds::NULL).or(&self.held(Slot::Exit(*label)))
            }
            Node::Leave(label, value) => {
                let ty = self.expr(value);
                self.widen(Slot::Exit(*label), ty);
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
}
