//! Writes the plain form of a script as Rhai. Each op becomes a call that names its site.

use super::stock;
use crate::compile::ir::{Code, Expr, Invocation, Label, Node, Op, Phase, Span, Var};
use crate::data::Owned;

/// Rhai resolves a call of at most this many arguments quickly. Longer lists go as one array.
pub(super) const MAX_OPERANDS: usize = 4;

pub(super) enum Site {
    Op(Op, Span),
    /// A value that Rhai has no literal for.
    Constant(Owned),
}

pub(super) struct Rewritten {
    pub text: String,
    pub sites: Vec<Site>,
    /// The loops around the text that is being written.
    loops: Vec<Label>,
}

pub(super) fn function_of(phase: Phase) -> &'static str {
    match phase {
        Phase::Start => "start",
        Phase::Row => "row",
        Phase::Finish => "finish",
    }
}

pub(super) fn rewrite(code: &Code) -> Rewritten {
    let mut script = Rewritten { text: String::new(), sites: Vec::new(), loops: Vec::new() };
    for (phase, body) in &code.phases {
        let body = script.expr(body);
        script.text += &format!("fn {}() {{ {body} }}\n", function_of(*phase));
    }
    for (id, function) in code.functions.iter().enumerate() {
        let body = script.expr(&function.body);
        script.text += &format!("fn f{id}({}) {{ {body} }}\n", variables(&function.params));
    }
    script
}

impl Rewritten {
    /// Text that can stand as an operand or a statement.
    fn expr(&mut self, expr: &Expr) -> String {
        match &expr.node {
            Node::Const(Owned::Null) => "()".into(),
            Node::Const(Owned::Bool(flag)) => flag.to_string(),
            Node::Const(Owned::Int(number @ 0..)) => number.to_string(),
            Node::Const(Owned::Text(text))
                if text.chars().all(|letter| letter == ' ' || letter.is_alphanumeric()) =>
            {
                format!("\"{text}\"")
            }
            Node::Const(value) => format!("op({})", self.site(Site::Constant(value.clone()))),
            Node::Var(var) => variable(*var),
            // A `let` stands only in a block, whose braces are its scope.
            Node::Let(var, value) => format!("let {} = {}", variable(*var), self.expr(value)),
            Node::Set(var, value) => format!("{{ {} = {}; }}", variable(*var), self.expr(value)),
            Node::Op(op, args) => self.op(op, args, expr.span),
            Node::Mutate(var, op, args) => {
                let site = self.site(Site::Op(op.clone(), expr.span));
                format!("{}.op_on({site}{})", variable(*var), self.operands(args))
            }
            Node::Block(statements) => format!("{{ {} }}", self.list(statements, "; ")),
            Node::If(arms, otherwise) => {
                let arms: String = arms
                    .iter()
                    .map(|(test, then)| format!("if ({}) {{ {} }} else ", self.expr(test), self.expr(then)))
                    .collect();
                format!("({arms}{{ {} }})", self.expr(otherwise))
            }
            Node::And(parts) => self.joined(parts, "&&"),
            Node::Or(parts) => self.joined(parts, "||"),
            Node::Coalesce(parts) => self.joined(parts, "??"),
            Node::Scope(_, body) => self.expr(body),
            Node::Loop(label, body) => format!("(loop {})", self.loop_body(*label, body)),
            Node::For { label, item, items, body } => format!(
                "(for {} in ({}) {})",
                variable(*item),
                self.expr(items),
                self.loop_body(*label, body)
            ),
            Node::Leave(label, value) => format!(
                "{{ {} {}; }}",
                if self.loops.contains(label) { "break" } else { "return" },
                self.expr(value)
            ),
            Node::Continue(_) => "{ continue; }".into(),
            // Rhai would drop the handler's value.
            Node::Try { body, handler } => {
                let (body, handler) = (self.expr(body), self.expr(handler));
                format!(
                    "{{ let tried; try {{ tried = {body}; }} catch (caught) {{ tried = {handler}; }} tried }}"
                )
            }
            Node::Call(None, id, args) => format!("f{id}({})", self.arguments(args)),
            Node::Call(Some(this), id, args) => {
                format!("{}.f{id}({})", variable(*this), self.arguments(args))
            }
            Node::Closure(params, body) => format!("(|{}| {{ {} }})", variables(params), self.expr(body)),
            Node::Invoke(how, args) => match how {
                Invocation::Call(None) => format!("call({})", self.arguments(args)),
                Invocation::Call(Some(this)) => format!("{}.call({})", variable(*this), self.arguments(args)),
                Invocation::Curry => format!("curry({})", self.arguments(args)),
                Invocation::Arity => format!("arity({})", self.arguments(args)),
            },
        }
    }

    fn op(&mut self, op: &Op, args: &[Expr], span: Span) -> String {
        let site = self.site(Site::Op(op.clone(), span));
        match (op, args) {
            (Op::Caught, _) => format!("op({site}, caught)"),
            // By reference, a large array is not copied.
            (Op::Function(_) | Op::Is(_), [Expr { node: Node::Var(var), .. }, rest @ ..])
                if rest.len() < MAX_OPERANDS
                    && !matches!(op, Op::Function(function) if stock::changes_receiver(function.name))
                    && rest.iter().all(Expr::is_trivial) =>
            {
                format!("{}.op_on({site}{})", variable(*var), self.operands(rest))
            }
            _ if args.len() > MAX_OPERANDS => format!("op_list({site}, [{}])", self.list(args, ", ")),
            _ => format!("op({site}{})", self.operands(args)),
        }
    }

    fn site(&mut self, site: Site) -> usize {
        self.sites.push(site);
        self.sites.len() - 1
    }

    fn operands(&mut self, args: &[Expr]) -> String {
        args.iter().map(|arg| format!(", {}", self.expr(arg))).collect()
    }

    /// Rhai would read a variable that is the first argument after the others. In braces, it does not.
    fn arguments(&mut self, args: &[Expr]) -> String {
        args.iter().map(|arg| format!("{{ {} }}", self.expr(arg))).collect::<Vec<_>>().join(", ")
    }

    fn list(&mut self, exprs: &[Expr], separator: &str) -> String {
        exprs.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(separator)
    }

    fn joined(&mut self, parts: &[Expr], operator: &str) -> String {
        format!("(({}))", self.list(parts, &format!(") {operator} (")))
    }

    fn loop_body(&mut self, label: Label, body: &Expr) -> String {
        self.loops.push(label);
        let body = format!("{{ {} }}", self.expr(body));
        self.loops.pop();
        body
    }
}

fn variable(var: Var) -> String {
    if var == Var::THIS { "this".into() } else { format!("v{}", var.0) }
}

fn variables(vars: &[Var]) -> String {
    vars.iter().copied().map(variable).collect::<Vec<_>>().join(", ")
}
