//! Machine code for the nodes of the IR: branches, loops and `try`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Block, InstBuilder, MemFlagsData};
use cranelift_frontend::Variable;

use super::calls;
use super::emitter::{Emitter, Target};
use super::words::{VALUE_SIZE, Words};
use crate::compile::ir::{Expr, Label, Node, Var};
use crate::data::{Kind, Kinds, Owned};

impl<'p> Emitter<'_, 'p> {
    pub fn expr(&mut self, expr: &'p Expr) -> Words {
        let (span, kinds) = (expr.span, expr.ty.kinds);
        if let Some(value) = expr.constant() {
            return self.constant(value);
        }
        if expr.variable() == Some(Var::THIS) {
            self.require_this(span);
        }
        match &expr.node {
            Node::Const(value) => self.constant(value.clone()),
            Node::Var(var) => self.read(*var),
            Node::Let(var, value) => {
                let value = self.expr(value);
                self.define(*var, value, span);
                self.null()
            }
            Node::Set(var, value) => {
                let value = self.expr(value);
                self.assign(*var, value);
                self.null()
            }
            Node::Op(op, args) => self.op(op, args, expr),
            Node::Mutate(var, op, args) => self.mutate(*var, op, args, expr),
            Node::Block(statements) => self.exprs(statements).pop().unwrap_or_else(|| self.null()),
            Node::If(arms, otherwise) if let Some(nothing) = self.without_branching(arms, otherwise) => {
                nothing
            }
            Node::If(arms, otherwise) => {
                let end = self.join(kinds);
                for (test, then) in arms {
                    let next = self.builder.create_block();
                    self.test(test, next);
                    let value = self.expr(then);
                    self.arrive(end, value);
                    self.resume_at(next);
                }
                let value = self.expr(otherwise);
                self.arrive(end, value);
                self.meet(end)
            }
            Node::And(_) | Node::Or(_) => {
                let (end, fails) = (self.join(kinds), self.builder.create_block());
                self.test(expr, fails);
                let value = self.constant(Owned::Bool(true));
                self.arrive(end, value);
                self.resume_at(fails);
                let value = self.constant(Owned::Bool(false));
                self.arrive(end, value);
                self.meet(end)
            }
            Node::Coalesce(parts) => {
                let end = self.join(kinds);
                for (position, part) in parts.iter().enumerate() {
                    let value = self.expr(part);
                    if position + 1 == parts.len() {
                        self.arrive(end, value);
                        break;
                    }
                    let next = self.builder.create_block();
                    self.unless(value.tag, next);
                    self.arrive(end, value);
                    self.resume_at(next);
                }
                self.meet(end)
            }
            Node::Scope(label, body) => self.labelled(*label, kinds, |this, target| {
                let value = this.expr(body);
                this.arrive(target.end, value);
            }),
            Node::Loop(label, body) => self.labelled(*label, kinds, |this, target| {
                this.expr(body);
                this.jump(target.next_pass);
            }),
            Node::For { label, item, items, body } => self.for_each(*label, *item, items, body, kinds),
            Node::Leave(label, value) => {
                let value = self.expr(value);
                self.arrive(self.targets[label].end, value);
                self.null()
            }
            Node::Continue(label) => {
                self.jump(self.targets[label].next_pass);
                self.null()
            }
            Node::Try { body, handler } => {
                let (end, catch) = (self.join(kinds), self.cold_block());
                let outer = std::mem::replace(&mut self.handler, catch);
                let value = self.expr(body);
                self.arrive(end, value);
                self.handler = outer;
                self.resume_at(catch);
                let value = self.expr(handler);
                self.arrive(end, value);
                self.meet(end)
            }
            Node::Call(this, id, args) => self.call(*this, *id, args, span),
            Node::Closure(params, body) => self.closure(params, body, expr),
            Node::Invoke(how, args) => self.invoke(*how, args, expr),
        }
    }

    pub fn exprs(&mut self, exprs: &'p [Expr]) -> Vec<Words> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// Goes on if the bool `test` holds, and to `fails` if not.
    fn test(&mut self, test: &'p Expr, fails: Block) {
        match &test.node {
            Node::And(parts) => parts.iter().for_each(|part| self.test(part, fails)),
            Node::Or(parts) => {
                let holds = self.builder.create_block();
                for part in parts {
                    let next = self.builder.create_block();
                    self.test(part, next);
                    self.jump(holds);
                    self.resume_at(next);
                }
                self.jump(fails);
                self.resume_at(holds);
            }
            _ => {
                let value = self.expr(test);
                let flag = self.scalar(value, Kind::Bool);
                self.unless(flag, fails);
            }
        }
    }

    /// Emits a loop or a function's body, from the block that `continue` goes back to.
    fn labelled(&mut self, label: Label, kinds: Kinds, body: impl FnOnce(&mut Self, Target)) -> Words {
        let target = Target { end: self.join(kinds), next_pass: self.builder.create_block() };
        self.targets.insert(label, target);
        self.jump(target.next_pass);
        self.resume_at(target.next_pass);
        body(self, target);
        self.meet(target.end)
    }

    fn for_each(&mut self, label: Label, item: Var, items: &'p Expr, body: &'p Expr, kinds: Kinds) -> Words {
        let items = self.expr(items);
        // As in Rhai, all passes have the one variable, which matters to a closure that captures it.
        let null = self.null();
        self.define(item, null, body.span);
        let is_text = self.is(items, Kind::Text);
        let array_bytes = self.builder.ins().imul_imm_u(items.second, VALUE_SIZE as i64);
        let bytes = self.builder.ins().select(is_text, items.second, array_bytes);
        let end = self.builder.ins().iadd(items.first, bytes);
        let cursor = self.builder.declare_var(I64);
        self.builder.def_var(cursor, items.first);
        let item_kinds = self.program.types.variables[item.0].kinds;
        self.labelled(label, kinds, |this, target| {
            let (done, array, next) =
                (this.builder.create_block(), this.builder.create_block(), this.join(item_kinds));
            let at = this.builder.use_var(cursor);
            let more = this.builder.ins().icmp(IntCC::NotEqual, at, end);
            this.unless(more, done);
            if items.kinds.has(Kind::Text) {
                if items.kinds.has(Kind::Array) {
                    this.unless(is_text, array);
                }
                let letter = this.next_char(cursor, at, end);
                this.arrive(next, letter);
                this.resume_at(array);
            }
            let value = this.load(at, 0, item_kinds);
            let after = this.builder.ins().iadd_imm_u(at, VALUE_SIZE as i64);
            this.builder.def_var(cursor, after);
            this.arrive(next, value);
            let value = this.meet(next);
            this.assign(item, value);
            this.expr(body);
            this.jump(target.next_pass);
            this.resume_at(done);
            let null = this.null();
            this.arrive(target.end, null);
        })
    }

    /// The character at `at`, with `cursor` moved past it.
    fn next_char(&mut self, cursor: Variable, at: ir::Value, end: ir::Value) -> Words {
        let (decoded, wide) = (self.join(Kinds::CHAR), self.cold_block());
        let arrive = |this: &mut Self, code, length| {
            let after = this.builder.ins().iadd(at, length);
            this.builder.def_var(cursor, after);
            let letter = this.single(Kind::Char, code);
            this.arrive(decoded, letter);
        };
        let byte = self.builder.ins().uload8(I64, MemFlagsData::trusted(), at, 0);
        let is_ascii = self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, byte, 0x80);
        self.unless(is_ascii, wide);
        let one = self.int(1);
        arrive(self, byte, one);
        self.resume_at(wide);
        let (remaining, out) = (self.builder.ins().isub(end, at), self.spill(&[]));
        self.call_rust(calls::decode_char as *const (), [at, remaining, out]);
        let (code, length) = (self.load_word(out, 0), self.load_word(out, 8));
        arrive(self, code, length);
        self.meet(decoded)
    }
}
