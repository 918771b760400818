//! Rhai's syntax tree to IR: names are resolved, and the language shrinks to a few constructs.
//!
//! A script is lowered twice. The plain form keeps its functions and closures, for Rhai to run.
//! The inlined form expands them where they are called, so that each use gets its own types.

mod callbacks;
mod calls;
mod chains;
mod closures;
mod expressions;
mod functions;
mod loops;
mod methods;
mod names;
mod places;
mod pump;
mod statements;

use std::rc::Rc;

use indexmap::IndexMap;
use rhai::{Position, ScriptFuncDef, Stmt};

pub(super) use callbacks::CALLBACKS;
pub(crate) use calls::arguments;

use super::ir::{Code, Definition, Expr, Label, Node, Op, Phase, Span, Var};
use super::parse::{self, File};
use crate::data::Owned;
use crate::job::Job;
use crate::{Error, Result};

const INLINE_BUDGET: usize = 500;

/// The names that both forms of a script refer to by number.
#[derive(Debug)]
pub(crate) struct Symbols {
    /// Each variable's name in the script. A temporary has none.
    pub variables: Vec<Option<String>>,
    /// The `src` columns that the script names, each with its first mention.
    pub source_names: IndexMap<String, Span>,
    /// The same for `dst`.
    pub output_names: IndexMap<String, Span>,
    pub labels: usize,
    /// The literals with more digits than a float holds: each one's float, and its text.
    pub long_numbers: Vec<(f64, String)>,
}

impl Symbols {
    pub fn output_name(&self, position: usize) -> &str {
        self.output_names.get_index(position).map_or("", |(name, _)| name)
    }

    /// The position among `long_numbers`.
    pub fn long_number(&self, literal: &Owned) -> Option<usize> {
        let Owned::Float(number) = literal else { return None };
        self.long_numbers.iter().position(|(rounded, _)| rounded.abs() == number.abs())
    }

    pub(super) fn new(files: &[File]) -> Self {
        Self {
            variables: vec![Some("this".into())],
            source_names: IndexMap::new(),
            output_names: IndexMap::new(),
            labels: 0,
            long_numbers: files.iter().flat_map(|file| file.tokens.long_numbers.clone()).collect(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Inlined,
}

struct Lowerer<'s> {
    job: &'s Job,
    files: &'s [File],
    symbols: &'s mut Symbols,
    form: Form,
    frame: Frame<'s>,
    /// The functions that are called and not inlined, in the order of `Code::functions`, each with its `this`.
    called: Vec<(Callable<'s>, Option<Var>)>,
    /// The functions and constants that are being expanded, innermost last.
    expanding: Vec<(usize, &'s str)>,
    /// How many more calls may be inlined, which keeps the code from growing exponentially.
    inline_budget: usize,
}

/// What names mean inside one function.
#[derive(Clone)]
struct Frame<'s> {
    file: usize,
    names: Vec<(&'s str, Binding<'s>)>,
    this: Option<Var>,
    function: Label,
    innermost_loop: Option<Label>,
    /// The error that a bare `throw` passes on.
    caught: Option<Var>,
    /// In `callbacks.rhai`: the call that is being expanded, which any error points at.
    called_at: Option<Span>,
}

#[derive(Clone)]
enum Binding<'s> {
    Variable(Var),
    Constant(Var),
    Literal(Expr),
    /// A closure that is expanded wherever it is used.
    Closure(Callable<'s>),
}

/// A script function or closure, with the names that it can see.
#[derive(Clone)]
struct Callable<'s> {
    definition: &'s ScriptFuncDef,
    /// Rhai passes captured variables as leading parameters. Here they stay the variables that they are.
    captured: usize,
    frame: Rc<Frame<'s>>,
}

pub(super) fn lower(job: &Job, files: &[File], symbols: &mut Symbols, form: Form) -> Result<Code> {
    let mut lowerer = Lowerer {
        job,
        files,
        symbols,
        form,
        frame: Frame::new(0),
        called: Vec::new(),
        expanding: Vec::new(),
        inline_budget: INLINE_BUDGET,
    };
    lowerer.check_modules()?;
    let span = Span::default();
    lowerer.frame.function = lowerer.label();
    let statements =
        files[0].ast.statements().iter().filter(|statement| !matches!(statement, Stmt::Import(..)));
    let body = lowerer.statements(statements, span, false)?;
    let mut phases = vec![(Phase::Row, span.expr(Node::Scope(lowerer.frame.function, body.into())))];
    for (phase, name) in [(Phase::Start, "start"), (Phase::Finish, "finish")] {
        if let Some(function) = lowerer.script_function(0, name, Some(0)) {
            phases.push((phase, lowerer.definition(&function, None, &[])?.body));
        }
    }
    if form == Form::Plain {
        lowerer.call_every_function();
    }
    lowerer.inline_budget = 0;
    let mut functions: Vec<Definition> = Vec::new();
    while let Some((function, this)) = lowerer.called.get(functions.len()).cloned() {
        functions.push(lowerer.definition(&function, this, &[])?);
    }
    Ok(Code { phases, functions })
}

impl Frame<'_> {
    fn new(file: usize) -> Self {
        Self {
            file,
            names: Vec::new(),
            this: None,
            function: Label(0),
            innermost_loop: None,
            caught: None,
            called_at: None,
        }
    }
}

impl<'s> Lowerer<'s> {
    fn span(&self, position: Position) -> Span {
        self.frame.called_at.unwrap_or_else(|| parse::span(self.frame.file, position))
    }

    fn locate(&self, span: Span, error: Error) -> Error {
        error.at(parse::place(&self.files[span.file].document, span))
    }

    fn mistake(&self, span: Span, message: impl Into<String>) -> Error {
        self.locate(span, Error::mistake(message))
    }

    fn label(&mut self) -> Label {
        self.symbols.labels += 1;
        Label(self.symbols.labels - 1)
    }

    fn temporary(&mut self) -> Var {
        self.symbols.variables.push(None);
        Var(self.symbols.variables.len() - 1)
    }

    /// A new variable that `name` means from here to the end of the block.
    fn declare(&mut self, name: &'s str, binding: fn(Var) -> Binding<'s>) -> Var {
        let var = self.temporary();
        self.symbols.variables[var.0] = Some(name.into());
        self.frame.names.push((name, binding(var)));
        var
    }

    fn binding(&self, name: &str) -> Option<&Binding<'s>> {
        self.frame.names.iter().rev().find_map(|(known, binding)| (*known == name).then_some(binding))
    }

    /// A name that may get another value cannot stand for the closure that it starts with.
    fn is_reassigned(&self, name: &str) -> bool {
        self.files[self.frame.file].tokens.reassigned.contains(name)
    }

    /// Runs `lower` in a block of its own: the names that it declares end with it.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = (self.frame.names.len(), self.frame.innermost_loop, self.frame.caught);
        let lowered = lower(self)?;
        self.frame.names.truncate(outer.0);
        (self.frame.innermost_loop, self.frame.caught) = (outer.1, outer.2);
        Ok(lowered)
    }

    /// Counts a loop pass or a call of the script's own against the row's limit.
    fn step(&self, span: Span) -> Expr {
        if self.in_callback() { span.null() } else { span.op(Op::Step, []) }
    }

    /// Stores `value` in a temporary, by a statement added to `prelude`.
    fn store(&mut self, value: Expr, prelude: &mut Vec<Expr>) -> Var {
        let var = self.temporary();
        prelude.push(value.span.define(var, value));
        var
    }

    /// Has `prelude` evaluate `value`, and gives a trivial expression for it.
    fn hoist(&mut self, value: Expr, prelude: &mut Vec<Expr>) -> Expr {
        if value.is_trivial() { value } else { value.span.var(self.store(value, prelude)) }
    }

    /// A module has no rows to run on, so it holds definitions only.
    fn check_modules(&self) -> Result<()> {
        for (file, module) in self.files.iter().enumerate().skip(1) {
            let runs = |statement: &&Stmt| {
                !matches!(statement, Stmt::Var(..) | Stmt::Import(..) | Stmt::Export(..) | Stmt::Noop(_))
            };
            if let Some(statement) = module.ast.statements().iter().find(runs) {
                let span = parse::span(file, statement.position());
                return Err(self
                    .mistake(span, "a module can hold only functions, constants and imports")
                    .remedy("move this into a function"));
            }
        }
        Ok(())
    }
}
