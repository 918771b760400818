//! Functions and operators: SQL's own where they provably mean the same, and the built-in elsewhere.

use super::Deriver;
use super::flow::truth;
use super::term::{FALSE, Form, Term, call, is_number, list, not, operand};
use crate::compile::Ty;
use crate::compile::ir::Function;
use crate::data::{Kind, Kinds};
use crate::staged::functions::exact_name;

/// The kinds that `typeof` tells apart.
const STORAGE_CLASSES: [(Kind, &str); 4] =
    [(Kind::Int, "'integer'"), (Kind::Float, "'real'"), (Kind::Text, "'text'"), (Kind::Null, "'null'")];

impl Deriver<'_> {
    /// `ty` is what the compiler knows of the result.
    pub(super) fn function(&mut self, function: &Function, args: Vec<Term>, ty: &Ty) -> Option<Term> {
        if let Some(native) = self.native(function.name, &args) {
            return Some(native);
        }
        let types: Vec<Ty> = args.iter().map(|arg| Ty::new(arg.kinds, arg.likely)).collect();
        let result = function.result(&types.iter().collect::<Vec<_>>());
        if function.overloads.is_empty() || result.kinds.is_empty() {
            return self.give_up();
        }
        let args: Vec<String> = args.into_iter().map(|arg| self.argument(arg).exact()).collect();
        let (kinds, likely) = (result.kinds & ty.kinds, result.likely & ty.likely);
        Some(Term { sql: call(&exact_name(function.name), args), kinds, likely, form: Form::Call })
    }

    fn native(&mut self, name: &str, args: &[Term]) -> Option<Term> {
        let are = |kinds: Kinds| args.iter().all(|arg| arg.is_likely(kinds));
        let equality = |test: String| Term::test(if name == "==" { test } else { not(&test) });
        Some(match (name, args) {
            ("!", [value]) if value.kinds == Kinds::BOOL => {
                Term::test(not(&truth(&self.checked(value.clone(), "value"))))
            }
            ("==" | "!=", [value, null] | [null, value]) if null.sql == "NULL" => {
                equality(not(&self.checked(value.clone(), "value").exists()))
            }
            ("==" | "!=", [a, b]) if a.form == Form::Test && b.form == Form::Test => {
                equality(format!("{} IS {}", operand(&a.sql), operand(&b.sql)))
            }
            // The order of texts depends on the database's encoding, so only their equality is SQL's.
            ("==" | "!=", [a, b])
                if let Some(class) =
                    [Kinds::TEXT, Kinds::INT | Kinds::FLOAT].into_iter().find(|class| are(*class)) =>
            {
                let [a, b] = [a, b].map(|side| self.narrowed(side, class).comparable());
                equality(format!("{a} IS {b}"))
            }
            ("<" | "<=" | ">" | ">=", [a, b]) if are(Kinds::INT | Kinds::FLOAT) => {
                let [a, b] = [a, b].map(|side| self.narrowed(side, Kinds::INT | Kinds::FLOAT));
                let test = format!("{} {name} {}", a.comparable(), b.comparable());
                Term::test(if (a.kinds | b.kinds).has(Kind::Null) {
                    call("coalesce", [&*test, FALSE])
                } else {
                    test
                })
            }
            // A null, an overflow or a division by zero gives no int, and nor does what follows from it.
            ("+" | "-" | "*" | "/" | "%", [a, b])
                if are(Kinds::INT) && (name != "%" || b.sql.parse::<u64>().is_ok()) =>
            {
                let [a, b] = [a, b].map(|side| match side.form {
                    Form::Arithmetic => operand(&side.sql),
                    _ => operand(&self.narrowed(side, Kinds::INT).sql),
                });
                Term::new(format!("{a} {name} {b}"), Form::Arithmetic, Kinds::INT)
            }
            _ => return None,
        })
    }

    /// Flags the rows in which `term` is neither null nor of these kinds. A NaN is no SQL number.
    fn narrowed(&mut self, term: &Term, kinds: Kinds) -> Term {
        let (mut term, kinds) = (self.checked(term.clone(), "value"), kinds | Kinds::NULL);
        let may_be_nan = term.kinds.has(Kind::Float) && !is_number(&term.sql);
        if may_be_nan || !term.kinds.within(kinds) {
            term.sql = self.short(term.exact(), "value");
            let classes = STORAGE_CLASSES.iter().filter(|(kind, _)| (term.kinds & kinds).has(*kind));
            self.flag(&match classes.map(|(_, class)| *class).collect::<Vec<_>>()[..] {
                [only] => format!("typeof({}) <> {only}", term.sql),
                ref several => format!("typeof({}) NOT IN ({})", term.sql, list(several, ", ")),
            });
        }
        term.only(kinds)
    }
}
