//! The typed IR: control flow as a tree, with every other action an `Op` that `runtime` defines.

mod build;
mod walk;

use super::Ty;
use crate::data::{Kind, Kinds, Owned, Value};
use crate::functions::{self, Builtin};

/// A position in one of the script's files. Spans order as the text does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub file: usize,
    pub line: usize,
    pub column: usize,
}

/// A variable. Each `let`, parameter and temporary has its own number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Var(pub usize);

impl Var {
    /// `this` in a function that is not inlined: the variable that its caller binds.
    pub const THIS: Var = Var(0);
}

/// Names a loop or the body of a function, for `Leave` and `Continue`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub usize);

#[derive(Debug, Clone)]
pub(crate) struct Expr {
    pub node: Node,
    pub span: Span,
    /// Filled in by `infer`, in the inlined form only.
    pub ty: Ty,
}

/// Operands are evaluated from left to right. Conditions are always bools: lowering checks them.
#[derive(Debug, Clone)]
pub(crate) enum Node {
    Const(Owned),
    Var(Var),
    Let(Var, Box<Expr>),
    Set(Var, Box<Expr>),
    Op(Op, Vec<Expr>),
    /// An op whose first operand is a variable, which it may change. It is read after the others.
    Mutate(Var, Op, Vec<Expr>),
    /// Has the value of its last expression, or null.
    Block(Vec<Expr>),
    /// Conditions with their branches, then the branch for when none holds.
    If(Vec<(Expr, Expr)>, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Coalesce(Vec<Expr>),
    /// The body of a function, which `return` leaves.
    Scope(Label, Box<Expr>),
    Loop(Label, Box<Expr>),
    /// A loop over an array or the characters of a text.
    For {
        label: Label,
        item: Var,
        items: Box<Expr>,
        body: Box<Expr>,
    },
    Leave(Label, Box<Expr>),
    Continue(Label),
    /// The handler starts with `Op::Caught`.
    Try {
        body: Box<Expr>,
        handler: Box<Expr>,
    },
    /// A call of `Code::functions[_]`, with `this` bound to the variable if there is one.
    Call(Option<Var>, usize, Vec<Expr>),
    /// A function as a value. It shares the variables that it captures with the code around it.
    Closure(Vec<Var>, Box<Expr>),
    /// A use of the function value that is the first operand. No op takes such a value.
    Invoke(Invocation, Vec<Expr>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Invocation {
    /// Calls it with the other operands, and with `this` bound to the variable if there is one.
    Call(Option<Var>),
    /// Gives it the other operands as its first arguments.
    Curry,
    /// How many arguments it still takes. Null for any other value.
    Arity,
}

#[derive(Debug, Clone)]
pub(crate) enum Op {
    /// A built-in function or operator.
    Function(Function),
    /// `+=`.
    Append(Function),
    /// `container[key] = value`.
    Store(Function),
    Push,
    /// `value[start..end]`.
    Slice {
        inclusive: bool,
    },
    Interpolate,
    Array,
    Map(Vec<String>),
    Is(Kind),
    /// Passes on a value of these kinds and refuses any other, saying what it was wanted for.
    Expect(Kinds, &'static str),
    /// Marks the unused result of a method that changes its text in stock Rhai and returns it here.
    Discard(&'static str),

    /// A source column, by its position in `Symbols::source_names`.
    Source(usize),
    SourceRow,
    RowNumber,
    FileName,
    /// A column of `dst`, by its position in `Symbols::output_names`.
    Dst(usize),
    DstRow,
    /// The columns of `dst` that are assigned, as a map: what `emit("name", dst)` writes.
    DstAssigned,
    /// `name in dst`: whether the row has assigned that column.
    DstHas,
    SetDst(usize),
    /// `dst[name] = value`, with a name that is computed.
    SetDstAt,
    SetDstRow,
    /// A `[state]` value by position. The operands are a path of keys into it, then those of the access.
    State(usize, Access),
    /// `named` is false if the script computes the lookup's name.
    Lookup {
        id: usize,
        all: bool,
        named: bool,
    },
    Emit,
    /// Writes to an output by its position in `Job::destinations`.
    EmitTo(usize),
    Print,

    Skip,
    Reject,
    Throw,
    Stop,
    Abort,
    /// Takes the pending error as a value, or passes it on if `try` may not catch it.
    Caught,
    /// Counts one loop pass or call against the row's limit.
    Step,
    /// Gives the row to the interpreter. Lowering never makes it: compiled code and staged SQL do.
    Interpret,
}

impl Op {
    /// The name of the function that it calls, or nothing.
    pub fn function_name(&self) -> &'static str {
        match self {
            Op::Function(function) | Op::Store(function) => function.name,
            _ => "",
        }
    }
}

/// What is done with a part of the state, in place so that a large map is not copied for every row.
#[derive(Debug, Clone)]
pub(crate) enum Access {
    Get,
    Set,
    Append(Function),
    Push,
    /// `contains`, `get`, `len`, `is_empty`, `pop`, `remove` or `set`, with this many arguments after the receiver.
    Call(Function, usize),
}

/// A function name with one number of arguments.
#[derive(Clone)]
pub(crate) struct Function {
    pub name: &'static str,
    pub overloads: Vec<&'static Builtin>,
    /// The kinds of first argument for which Rhai's own function of this name is called.
    pub stock: Kinds,
}

impl Function {
    /// A function of the table alone.
    pub fn builtin(name: &'static str, arity: usize) -> Self {
        Self { name, overloads: functions::overloads(name, arity), stock: Kinds::NONE }
    }

    /// Whether a call with these arguments goes to Rhai's own function.
    pub fn is_stock_for(&self, args: &[Value]) -> bool {
        args.first().is_some_and(|first| self.stock.has(first.kind()))
    }

    /// What `value.name` calls, on a value that has no fields.
    pub fn property(name: &str) -> Self {
        Self { name: "[]", overloads: functions::overloads(name, 1), stock: Kinds::NONE }
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// When a piece of the script runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Start,
    Row,
    Finish,
}

/// A whole script in one form.
#[derive(Debug)]
pub(crate) struct Code {
    /// The row body, and `start` and `finish` if the script has them.
    pub phases: Vec<(Phase, Expr)>,
    pub functions: Vec<Definition>,
}

#[derive(Debug)]
pub(crate) struct Definition {
    pub params: Vec<Var>,
    pub body: Expr,
}

impl Code {
    pub fn phase(&self, phase: Phase) -> Option<&Expr> {
        self.phases.iter().find_map(|(when, body)| (*when == phase).then_some(body))
    }
}

impl Phase {
    pub const ALL: [Phase; 3] = [Phase::Start, Phase::Row, Phase::Finish];
}

impl Expr {
    pub fn op(&self) -> Option<&Op> {
        match &self.node {
            Node::Op(op, _) | Node::Mutate(_, op, _) => Some(op),
            _ => None,
        }
    }

    /// The variable that this node itself may give another value.
    pub fn changed_variable(&self) -> Option<Var> {
        match self.node {
            Node::Set(var, _) | Node::Mutate(var, ..) => Some(var),
            Node::Call(this, ..) | Node::Invoke(Invocation::Call(this), _) => this,
            _ => None,
        }
    }

    /// The variable that this node itself reads or changes.
    pub fn variable(&self) -> Option<Var> {
        if let Node::Var(var) = self.node { Some(var) } else { self.changed_variable() }
    }

    /// The kind that it branches on, if it is a `Span::by_kind`.
    pub fn tested_kind(&self) -> Option<(Kind, &Ty)> {
        let Node::If(arms, _) = &self.node else { return None };
        match &arms.first()?.0.node {
            Node::Op(Op::Is(kind), tested) if *kind != Kind::Null => Some((*kind, &tested[0].ty)),
            _ => None,
        }
    }

    /// Whether it can be evaluated early, late or twice with no effect and no error.
    pub fn is_trivial(&self) -> bool {
        matches!(self.node, Node::Const(_) | Node::Var(_) | Node::Op(Op::Source(_), _))
    }

    /// The value of a literal, arrays and maps of literals included.
    pub fn constant(&self) -> Option<Owned> {
        match &self.node {
            Node::Const(value) => Some(value.clone()),
            Node::Op(Op::Array, items) => {
                items.iter().map(Expr::constant).collect::<Option<_>>().map(Owned::Array)
            }
            Node::Op(Op::Map(keys), values) => keys
                .iter()
                .zip(values)
                .map(|(key, value)| Some((key.clone(), value.constant()?)))
                .collect::<Option<_>>()
                .map(Owned::Map),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.node {
            Node::Const(Owned::Text(text)) => Some(text),
            _ => None,
        }
    }
}
