//! Builders of expressions, so that lowering reads like the code that it makes.

use super::{Expr, Function, Invocation, Label, Node, Op, Span, Var};
use crate::compile::Ty;
use crate::data::{Kind, Owned};

impl Span {
    pub fn expr(self, node: Node) -> Expr {
        Expr { node, span: self, ty: Ty::default() }
    }

    pub fn constant(self, value: Owned) -> Expr {
        self.expr(Node::Const(value))
    }

    pub fn null(self) -> Expr {
        self.constant(Owned::Null)
    }

    pub fn int(self, number: i64) -> Expr {
        self.constant(Owned::Int(number))
    }

    pub fn text(self, text: &str) -> Expr {
        self.constant(Owned::Text(text.into()))
    }

    pub fn var(self, var: Var) -> Expr {
        self.expr(Node::Var(var))
    }

    pub fn define(self, var: Var, value: Expr) -> Expr {
        self.expr(Node::Let(var, value.into()))
    }

    pub fn set(self, var: Var, value: Expr) -> Expr {
        self.expr(Node::Set(var, value.into()))
    }

    pub fn op(self, op: Op, args: impl Into<Vec<Expr>>) -> Expr {
        self.expr(Node::Op(op, args.into()))
    }

    pub fn call(self, name: &'static str, args: impl Into<Vec<Expr>>) -> Expr {
        let args = args.into();
        self.op(Op::Function(Function::builtin(name, args.len())), args)
    }

    pub fn branch(self, test: Expr, then: Expr, otherwise: Expr) -> Expr {
        self.expr(Node::If(vec![(test, then)], otherwise.into()))
    }

    /// A branch on the kind of `tested`, which has no effect. `infer` drops a side that no value takes.
    pub fn by_kind(self, tested: Expr, kind: Kind, then: Expr, otherwise: Expr) -> Expr {
        self.branch(self.op(Op::Is(kind), [tested]), then, otherwise)
    }

    pub fn invoke(self, how: Invocation, operands: impl Into<Vec<Expr>>) -> Expr {
        self.expr(Node::Invoke(how, operands.into()))
    }

    pub fn throw(self, message: &str) -> Expr {
        self.op(Op::Throw, [self.text(message)])
    }

    pub fn leave(self, label: Label, value: Expr) -> Expr {
        self.expr(Node::Leave(label, value.into()))
    }

    /// `last`, after the statements of `prelude`.
    pub fn after(self, prelude: impl Into<Vec<Expr>>, last: Expr) -> Expr {
        let mut statements = prelude.into();
        if statements.is_empty() {
            return last;
        }
        statements.push(last);
        self.expr(Node::Block(statements))
    }
}
