//! Going through the expressions of a script.

use std::collections::BTreeSet;

use super::{Code, Expr, Node, Phase, Var};

macro_rules! children {
    ($node:expr, $unbox:ident) => {
        match $node {
            Node::Const(_) | Node::Var(_) | Node::Continue(_) => vec![],
            Node::Let(_, only)
            | Node::Set(_, only)
            | Node::Scope(_, only)
            | Node::Loop(_, only)
            | Node::Leave(_, only)
            | Node::Closure(_, only) => vec![only],
            Node::Op(_, all)
            | Node::Mutate(_, _, all)
            | Node::Block(all)
            | Node::And(all)
            | Node::Or(all)
            | Node::Coalesce(all)
            | Node::Call(_, _, all)
            | Node::Invoke(_, all) => all.into_iter().collect(),
            Node::If(arms, otherwise) => {
                arms.into_iter().flat_map(|(test, then)| [test, then]).chain([otherwise.$unbox()]).collect()
            }
            Node::For { items: first, body: second, .. } | Node::Try { body: first, handler: second } => {
                vec![first, second]
            }
        }
    };
}

impl Expr {
    pub fn children(&self) -> Vec<&Expr> {
        children!(&self.node, as_ref)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        children!(&mut self.node, as_mut)
    }

    pub fn visit<'e>(&'e self, visitor: &mut impl FnMut(&'e Expr)) {
        visitor(self);
        self.children().into_iter().for_each(|child| child.visit(visitor));
    }

    /// The variables that it uses and does not declare.
    pub fn free_variables(&self) -> BTreeSet<Var> {
        let inner = self.children().into_iter().flat_map(Expr::free_variables);
        let mut free: BTreeSet<Var> = inner.chain(self.variable()).collect();
        match &self.node {
            Node::Block(statements) => {
                for statement in statements {
                    if let Node::Let(var, _) = &statement.node {
                        free.remove(var);
                    }
                }
            }
            Node::For { item, .. } => free.retain(|var| var != item),
            Node::Closure(params, _) => free.retain(|var| *var != Var::THIS && !params.contains(var)),
            _ => {}
        }
        free
    }
}

impl Code {
    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let phases = self.phases.iter_mut().map(|(_, body)| body);
        phases.chain(self.functions.iter_mut().map(|function| &mut function.body))
    }

    /// Visits every expression that one of the `phases` can reach, parents first.
    pub fn visit<'c>(&'c self, phases: &[Phase], visitor: &mut impl FnMut(&'c Expr)) {
        self.visit_from(phases.iter().filter_map(|phase| self.phase(*phase)).collect(), visitor);
    }

    /// Visits the `pending` expressions and the functions that they can call.
    pub fn visit_from<'c>(&'c self, mut pending: Vec<&'c Expr>, visitor: &mut impl FnMut(&'c Expr)) {
        let mut seen = vec![false; self.functions.len()];
        while let Some(body) = pending.pop() {
            body.visit(&mut |expr| {
                if let Node::Call(_, id, _) = expr.node
                    && !std::mem::replace(&mut seen[id], true)
                {
                    pending.push(&self.functions[id].body);
                }
                visitor(expr);
            });
        }
    }
}
