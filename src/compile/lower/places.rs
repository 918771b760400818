//! Places: a variable, a column of `dst` or a part of the state, with keys into it. And assignment.

use super::chains::{Link, Step};
use super::names::Global;
use super::{Binding, Lowerer};
use crate::Result;
use crate::compile::ir::{Access, Expr, Function, Node, Op, Span, Var};

#[derive(Clone)]
pub(super) struct Place {
    pub root: Root,
    /// Trivial expressions, so that a place can be both read and written.
    pub keys: Vec<Expr>,
    pub span: Span,
}

#[derive(Clone)]
pub(super) enum Root {
    Var(Var),
    /// A variable that is changed through a copy.
    Captured(Var),
    Dst(usize),
    /// `dst[name]`, with a name that is computed.
    DstAt(Expr),
    DstRow,
    State(usize),
    /// Something that a script cannot change.
    Value(Expr),
}

impl Place {
    pub fn value(value: Expr) -> Self {
        Self { span: value.span, root: Root::Value(value), keys: Vec::new() }
    }

    pub fn of_variable(var: Var, span: Span) -> Self {
        Self { span, root: Root::Var(var), keys: Vec::new() }
    }

    /// The variable, if the place is one as a whole.
    pub fn variable(&self) -> Option<Var> {
        match self.root {
            Root::Var(var) if self.keys.is_empty() => Some(var),
            _ => None,
        }
    }

    pub fn read(self) -> Expr {
        let Place { root, keys, span } = self;
        let root = match root {
            Root::State(position) => return span.op(Op::State(position, Access::Get), keys),
            Root::Var(var) | Root::Captured(var) => span.var(var),
            Root::Dst(name) => span.op(Op::Dst(name), []),
            Root::DstAt(name) => span.call("[]", [span.op(Op::DstRow, []), name]),
            Root::DstRow => span.op(Op::DstRow, []),
            Root::Value(value) => value,
        };
        keys.into_iter().fold(root, |container, key| key.span.call("[]", [container, key]))
    }

    /// An access that the state carries out in place, if this is a part of the state.
    pub fn in_state(&self, access: Access, args: &[Expr], span: Span) -> Option<Expr> {
        match self.root {
            Root::State(position) => Some(span.op(Op::State(position, access), [&self.keys, args].concat())),
            _ => None,
        }
    }
}

impl<'s> Lowerer<'s> {
    /// The place that a chain starts at. A column or other name after a global is taken from `links`.
    pub(super) fn root(&mut self, root: &'s rhai::Expr, links: &mut Vec<Link<'s>>) -> Result<Place> {
        let key = match links.first() {
            Some(Link { step: Step::Key(key), .. }) => Some(key.clone()),
            _ => None,
        };
        let span = key.as_ref().map_or(self.span(root.position()), |key| key.span);
        let intern = |names: &mut indexmap::IndexMap<String, Span>, name: &str| {
            let entry = names.entry(name.into());
            let position = entry.index();
            entry.or_insert(span);
            position
        };
        let named = match (self.global(root), key.as_ref().and_then(Expr::text), &key) {
            (Some(Global::Source), Some(name), _) => {
                Root::Value(span.op(Op::Source(intern(&mut self.symbols.source_names, name)), []))
            }
            (Some(Global::Destination), Some(name), _) => {
                Root::Dst(intern(&mut self.symbols.output_names, name))
            }
            (Some(Global::Destination), None, Some(name)) => Root::DstAt(name.clone()),
            (Some(Global::State), Some(name), _) => {
                let position = self.job.state.by_name.get_index_of(name);
                Root::State(
                    position.ok_or_else(|| self.locate(span, self.job.state.unknown("state value", name)))?,
                )
            }
            (Some(Global::Params), Some(name), _) => {
                let value = self
                    .job
                    .params
                    .get(name)
                    .ok_or_else(|| self.locate(span, self.job.params.unknown("parameter", name)))?;
                Root::Value(span.constant(value.clone()))
            }
            _ => {
                return Ok(Place {
                    root: self.whole(root)?,
                    keys: Vec::new(),
                    span: self.span(root.position()),
                });
            }
        };
        links.remove(0);
        Ok(Place { root: named, keys: Vec::new(), span })
    }

    fn whole(&mut self, root: &'s rhai::Expr) -> Result<Root> {
        Ok(match root {
            _ if self.global(root) == Some(Global::Destination) => Root::DstRow,
            rhai::Expr::ThisPtr(_) if let Some(this) = self.frame.this => Root::Var(this),
            rhai::Expr::Variable(variable, ..) if variable.2.is_empty() => match self.binding(&variable.1) {
                Some(Binding::Variable(var)) => Root::Var(*var),
                _ => Root::Value(self.expr(root)?),
            },
            _ => Root::Value(self.expr(root)?),
        })
    }

    /// `target = value`, or `target op= value`. As in Rhai, the value is evaluated first.
    pub(super) fn assign(
        &mut self,
        target: &'s rhai::Expr,
        operator: Option<&'static str>,
        value: &'s rhai::Expr,
        span: Span,
    ) -> Result<Expr> {
        let mut value = self.expr(value)?;
        let mut keys = Vec::new();
        let (root, mut links) = self.links(target, &mut keys)?;
        let mut place = self.root(root, &mut links)?;
        for link in links {
            let Step::Key(key) = link.step else {
                return Err(self.mistake(link.span, "only a variable, column or item can be assigned to"));
            };
            place.keys.push(key);
        }
        let mut prelude = Vec::new();
        if operator.is_some() || !keys.is_empty() || !place.keys.is_empty() {
            value = self.hoist(value, &mut prelude);
        }
        prelude.extend(keys);
        let assignment = match (&place.root, operator) {
            // Another expansion of the same closure may have a `this`.
            (Root::Value(error), _) if matches!(root, rhai::Expr::ThisPtr(_)) => error.clone(),
            (Root::Value(_), _) => {
                let error = self.mistake(self.span(root.position()), "this cannot be changed");
                return Err(error.remedy("assign to a column of dst, a variable, or a named value of state"));
            }
            (_, None) => self.write(place, value, span)?,
            (_, Some("+")) => {
                let plus = Function::builtin("+", 2);
                let args = vec![value];
                match place.in_state(Access::Append(plus.clone()), &args, span) {
                    Some(in_state) => in_state,
                    None => self.mutate(place, span, |_, var| {
                        Ok(span.expr(Node::Mutate(var, Op::Append(plus), args)))
                    })?,
                }
            }
            (_, Some(operator)) => {
                self.write(place.clone(), span.call(operator, [place.read(), value]), span)?
            }
        };
        Ok(span.after(prelude, assignment))
    }

    pub(super) fn write(&mut self, mut place: Place, value: Expr, span: Span) -> Result<Expr> {
        let at = place.span;
        if let Root::State(position) = place.root {
            place.keys.push(value);
            return Ok(at.op(Op::State(position, Access::Set), place.keys));
        }
        if let Some(key) = place.keys.pop() {
            let store = Op::Store(Function::builtin("[]=", 3));
            return self
                .mutate(place, span, |_, var| Ok(span.expr(Node::Mutate(var, store, vec![key, value]))));
        }
        Ok(match place.root {
            Root::Var(var) | Root::Captured(var) => span.set(var, value),
            Root::Dst(name) => at.op(Op::SetDst(name), [value]),
            Root::DstAt(name) => at.op(Op::SetDstAt, [name, value]),
            Root::DstRow => at.op(Op::SetDstRow, [value]),
            Root::State(_) | Root::Value(_) => span.null(),
        })
    }

    /// Lets `change` work on a variable that holds the place's value, and stores that back.
    pub(super) fn mutate(
        &mut self,
        place: Place,
        span: Span,
        change: impl FnOnce(&mut Self, Var) -> Result<Expr>,
    ) -> Result<Expr> {
        if let Some(var) = place.variable() {
            return change(self, var);
        }
        let mut prelude = Vec::new();
        let lasting = (!matches!(place.root, Root::Value(_))).then(|| place.clone());
        let copy = self.store(place.read(), &mut prelude);
        let result = change(self, copy)?;
        let Some(place) = lasting else { return Ok(span.after(prelude, result)) };
        let result = self.store(result, &mut prelude);
        prelude.push(self.write(place, span.var(copy), span)?);
        Ok(span.after(prelude, span.var(result)))
    }
}
