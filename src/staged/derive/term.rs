//! A script's value as an SQL expression, and how such expressions are put together.

use crate::compile::Ty;
use crate::data::{Kind, Kinds};
use crate::sqlite::tokens;

pub const TRUE: &str = "1";
pub const FALSE: &str = "0";
pub const UNASSIGNED: Kinds = Kinds::of(Kind::Unassigned);

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub sql: String,
    pub kinds: Kinds,
    pub likely: Kinds,
    pub form: Form,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    /// The value, as `exact` holds it.
    Exact,
    /// The same straight from a table, whose affinity and collation come with it.
    Stored,
    /// The result of a `rhai_` function, which may be a failure that nothing has flagged yet.
    Call,
    /// Arithmetic on ints, which has failed unless it gives an int.
    Arithmetic,
    /// A bool, as 1 or 0.
    Test,
    /// A row or map whose fields are known. `sql` tests that it is not null; if it is, so are they.
    Fields(Whole, Vec<(String, Term)>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Whole {
    Source,
    Row,
    Map,
}

impl Term {
    pub fn new(sql: impl Into<String>, form: Form, kinds: Kinds) -> Self {
        Self { sql: sql.into(), kinds, likely: kinds, form }
    }

    pub fn typed(sql: impl Into<String>, form: Form, ty: &Ty) -> Self {
        Self { sql: sql.into(), kinds: ty.kinds, likely: ty.likely, form }
    }

    pub fn null() -> Self {
        Self::new("NULL", Form::Exact, Kinds::NULL)
    }

    pub fn unassigned() -> Self {
        Self::new("rhai_unassigned()", Form::Exact, UNASSIGNED)
    }

    pub fn test(sql: impl Into<String>) -> Self {
        Self::new(sql, Form::Test, Kinds::BOOL)
    }

    pub fn fields(exists: &str, whole: Whole, fields: Vec<(String, Term)>) -> Self {
        let kinds = if whole == Whole::Map { Kinds::MAP } else { Kinds::ROW };
        Self::new(
            exists,
            Form::Fields(whole, fields),
            if exists == TRUE { kinds } else { kinds | Kinds::NULL },
        )
    }

    pub fn only(self, kinds: Kinds) -> Self {
        Self { kinds: self.kinds & kinds, likely: self.likely & kinds, ..self }
    }

    /// Whether it is null or of these kinds, as long as SQLite's values have their declared types.
    pub fn is_likely(&self, kinds: Kinds) -> bool {
        self.likely.overlaps(kinds) && self.likely.within(kinds | Kinds::NULL)
    }

    /// The expression for the whole value, as `rhai_` functions and the outputs take it.
    pub fn exact(&self) -> String {
        match &self.form {
            Form::Test => call("rhai_bool", [&self.sql]),
            Form::Fields(whole, fields) => {
                let entries = fields.iter().flat_map(|(name, field)| [text(name), field.exact()]);
                when(&self.sql, &call(if *whole == Whole::Map { "rhai_map" } else { "rhai_row" }, entries))
            }
            Form::Exact | Form::Stored | Form::Call | Form::Arithmetic => self.sql.clone(),
        }
    }

    /// The expression as an operand that compares by its value alone.
    pub fn comparable(&self) -> String {
        if self.form == Form::Stored { as_parameter(&self.sql) } else { operand(&self.sql) }
    }

    pub fn exists(&self) -> String {
        match self.form {
            Form::Fields(..) => self.sql.clone(),
            _ if !self.kinds.has(Kind::Null) => TRUE.into(),
            _ if self.kinds == Kinds::NULL => FALSE.into(),
            _ => format!("{} IS NOT NULL", operand(&self.sql)),
        }
    }

    /// `self` where `test` holds, and `other` elsewhere. Neither may be unchecked.
    pub fn or_else(self, test: &str, other: Term) -> Term {
        match (&self.form, &other.form) {
            _ if self == other => self,
            (Form::Test, Form::Test) => Term::test(match (&*self.sql, &*other.sql) {
                (then, FALSE) => all([test, then]),
                (TRUE, otherwise) => any([test, otherwise]),
                (then, otherwise) => case(test, then, otherwise),
            }),
            (Form::Fields(whole, ours), Form::Fields(other_whole, theirs))
                if (whole, &self.sql) == (other_whole, &other.sql)
                    && ours.iter().map(|field| &field.0).eq(theirs.iter().map(|field| &field.0)) =>
            {
                let pairs = ours.iter().cloned().zip(theirs.iter().cloned());
                let fields = pairs.map(|((name, ours), (_, theirs))| (name, ours.or_else(test, theirs)));
                Term::fields(&self.sql, *whole, fields.collect())
            }
            _ => {
                let (then, otherwise) = (self.exact(), other.exact());
                let is_default = test == format!("{} IS NOT NULL", operand(&then));
                Term {
                    sql: if is_default {
                        call("coalesce", [then, otherwise])
                    } else {
                        case(test, &then, &otherwise)
                    },
                    kinds: self.kinds | other.kinds,
                    likely: self.likely | other.likely,
                    form: Form::Exact,
                }
            }
        }
    }
}

pub fn text(value: &str) -> String {
    // A line break is spelt out, so that indenting the SQL cannot change the text.
    let spelt =
        |text: String, letter: char| text.replace(letter, &format!("' || char({}) || '", letter as u32));
    format!("'{}'", ['\0', '\n', '\r'].into_iter().fold(value.replace('\'', "''"), spelt))
}

/// Whether `sql` is a literal number, and not a column called `nan` or `inf`.
pub fn is_number(sql: &str) -> bool {
    sql.parse::<f64>().is_ok_and(f64::is_finite)
}

pub fn list<S: AsRef<str>>(parts: impl IntoIterator<Item = S>, separator: &str) -> String {
    parts.into_iter().map(|part| part.as_ref().to_owned()).collect::<Vec<_>>().join(separator)
}

pub fn call<S: AsRef<str>>(name: &str, args: impl IntoIterator<Item = S>) -> String {
    format!("{name}({})", list(args, ", "))
}

/// A function's result has neither affinity nor collation, and so matches as a bound parameter does.
pub fn as_parameter(sql: &str) -> String {
    call("coalesce", [sql, "NULL"])
}

/// The tokens outside all parentheses and CASEs. Such a group shows as its first token.
fn outer(sql: &str) -> Vec<(usize, &str)> {
    let mut depth = 0;
    let is_outer = |(_, token): &(usize, &str)| {
        let was_outside = depth == 0;
        depth += i32::from(matches!(*token, "(" | "CASE")) - i32::from(matches!(*token, ")" | "END"));
        was_outside
    };
    tokens(sql).filter(is_outer).collect()
}

/// `sql`, in parentheses unless it is one operand already.
pub fn operand(sql: &str) -> String {
    match outer(sql)[..] {
        [_] | [_, (_, "."), _] => sql.into(),
        [(_, name), (_, "(")] if name != "NOT" => sql.into(),
        _ => format!("({sql})"),
    }
}

fn has_outer(sql: &str, words: &[&str]) -> bool {
    outer(sql).iter().any(|(_, token)| words.contains(token))
}

/// The opposite of a test, which is never null.
pub fn not(test: &str) -> String {
    let is = outer(test).into_iter().find(|(_, token)| *token == "IS");
    match (test, test.strip_prefix("NOT "), is) {
        (TRUE, ..) => FALSE.into(),
        (FALSE, ..) => TRUE.into(),
        _ if has_outer(test, &["AND", "OR"]) => format!("NOT ({test})"),
        (_, Some(opposite), _) => opposite.into(),
        (_, _, Some((at, _))) => match test[at..].strip_prefix("IS NOT") {
            Some(rest) if rest.starts_with(' ') => format!("{}IS{rest}", &test[..at]),
            _ => format!("{}IS NOT{}", &test[..at], &test[at + "IS".len()..]),
        },
        _ => format!("NOT {}", operand(test)),
    }
}

pub fn all<S: AsRef<str>>(tests: impl IntoIterator<Item = S>) -> String {
    connect(tests, " AND ", [TRUE, FALSE], "OR")
}

pub fn any<S: AsRef<str>>(tests: impl IntoIterator<Item = S>) -> String {
    connect(tests, " OR ", [FALSE, TRUE], "AND")
}

fn connect<S: AsRef<str>>(
    tests: impl IntoIterator<Item = S>,
    word: &str,
    [neutral, decisive]: [&str; 2],
    other: &str,
) -> String {
    let mut parts: Vec<String> = Vec::new();
    for test in tests {
        match test.as_ref() {
            test if test == decisive || parts.contains(&not(test)) => return decisive.into(),
            test if test == neutral || parts.iter().any(|known| known == test) => {}
            test => parts.push(test.into()),
        }
    }
    match &parts[..] {
        [] => neutral.into(),
        [only] => only.clone(),
        _ => list(
            parts.iter().map(|part| if has_outer(part, &[other]) { operand(part) } else { part.clone() }),
            word,
        ),
    }
}

/// `value` where `test` holds, and null elsewhere.
pub fn when(test: &str, value: &str) -> String {
    if test == TRUE { value.into() } else { case(test, value, "NULL") }
}

fn case(test: &str, then: &str, otherwise: &str) -> String {
    match (otherwise, &outer(otherwise)[..]) {
        ("NULL", _) => format!("CASE WHEN {test} THEN {then} END"),
        (_, [(_, "CASE")]) => format!("CASE WHEN {test} THEN {then}{}", &otherwise["CASE".len()..]),
        _ => format!("CASE WHEN {test} THEN {then} ELSE {otherwise} END"),
    }
}
