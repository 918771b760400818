//! SQLite's comparisons, outside SQLite: values in a form where equal ones are identical.

use serde::{Deserialize, Serialize};

use super::shape::{Relation, Term};
use crate::data::{Arena, Kind, Value};
use crate::lookup::key::{self, Key, Word};
use crate::sqlite::{self, Connection};

/// What a comparison turns its argument into, where it can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Conversion {
    None,
    Text,
    Number,
    /// The bounds of a range disagree, so only an argument that all of them leave alone will do.
    Mixed {
        text: bool,
        number: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Collation {
    Binary,
    NoCase,
    RightTrim,
}

/// How one argument is compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub arg: usize,
    pub null_matches: bool,
    conversion: Conversion,
    collation: Collation,
    through: Option<String>,
    /// A bit for each kind of argument that is compared as it is.
    plain: u16,
}

/// Has SQLite work out an expression of `?1`. `None` if it cannot.
pub type Evaluate<'e, 'a> = &'e mut dyn FnMut(&str, Value<'a>) -> Option<Value<'a>>;

impl Rule {
    /// Reads the affinity and collation from the comparison that SQLite compiles for the term.
    pub fn of(term: &Term, with: &str, from: &str, connection: &Connection) -> Option<Self> {
        let Term { column, collate, .. } = term;
        let number = term.arg as i64 + 1;
        let sql = format!("EXPLAIN {with} SELECT {column} = ?{number}{collate} FROM {from}");
        let mut program = connection.prepare(&sql).ok()?;
        let steps = program.raw_query().mapped(|step| {
            let operands: [i64; 4] = [step.get(2)?, step.get(3)?, step.get(4)?, step.get(6)?];
            Ok((step.get::<_, String>(1)?, operands, step.get::<_, Option<String>>(5)?))
        });
        let steps: Vec<_> = steps.collect::<Result<_, _>>().ok()?;
        let (_, [_, register, ..], _) =
            steps.iter().find(|(name, [p1, ..], _)| name == "Variable" && *p1 == number)?;
        let mut comparisons =
            steps.iter().filter(|(name, [p1, _, p3, _], _)| name == "Eq" && [p1, p3].contains(&register));
        let (Some((_, [.., flags], collation)), None) = (comparisons.next(), comparisons.next()) else {
            return None;
        };
        // The flags hold the affinity as a letter: `B` is TEXT, and those from `C` on are numeric.
        let conversion = match (flags & 0x47) as u8 {
            b'B' => Conversion::Text,
            b'C'.. => Conversion::Number,
            _ => Conversion::None,
        };
        let collation = match collation.as_deref().unwrap_or_default() {
            "" | "BINARY-8" => Collation::Binary,
            "NOCASE-8" => Collation::NoCase,
            "RTRIM-8" => Collation::RightTrim,
            _ => return None,
        };
        let (null_matches, through) = (term.relation == Relation::Is, term.through.clone());
        Some(Self { arg: term.arg, null_matches, conversion, collation, through, plain: 0 }.settled())
    }

    /// A form that is the same for values that are equal under any collation.
    pub fn loosely<'a>(value: Value<'a>, arena: &'a Arena) -> Value<'a> {
        canonical(canonical(value, Collation::RightTrim, arena), Collation::NoCase, arena)
    }

    /// One rule for two bounds of a range.
    fn merge(self, other: &Rule) -> Option<Self> {
        let sides = |conversion| match conversion {
            Conversion::Mixed { text, number } => (text, number),
            plain => (plain == Conversion::Text, plain == Conversion::Number),
        };
        let (ours, theirs) = (sides(self.conversion), sides(other.conversion));
        let mixed = Conversion::Mixed { text: ours.0 || theirs.0, number: ours.1 || theirs.1 };
        let conversion = if self.conversion == other.conversion { self.conversion } else { mixed };
        (self.collation == other.collation && self.through == other.through)
            .then_some(Self { conversion, ..self }.settled())
    }

    /// A value of the column, in the form that `argument` gives to those that equal it.
    #[inline]
    pub fn column<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Value<'a> {
        canonical(value, self.collation, arena)
    }

    /// Whether an argument needs no conversion, as most do not.
    #[inline(always)]
    pub fn takes(&self, value: &Value) -> bool {
        self.plain >> value.kind() as u8 & 1 == 1
    }

    /// Works out `plain`.
    fn settled(mut self) -> Self {
        let int = matches!(self.conversion, Conversion::Number | Conversion::None);
        let text = matches!(self.conversion, Conversion::Text | Conversion::None)
            && self.collation == Collation::Binary;
        let plain = u16::from(int) << Kind::Int as u8 | u16::from(text) << Kind::Text as u8;
        self.plain = if self.through.is_none() { plain } else { 0 };
        self
    }

    /// An argument, converted as the comparison would convert it.
    fn argument<'a>(
        &self,
        value: Value<'a>,
        arena: &'a Arena,
        evaluate: Evaluate<'_, 'a>,
    ) -> Option<Value<'a>> {
        let mut value = sqlite::stored(value, arena).ok()?;
        if let Some(calls) = &self.through {
            value = evaluate(calls, value)?;
        }
        // Floats are left to SQLite, which reads and prints them in its own way.
        let converted = match (value, self.conversion) {
            (Value::Text(text), Conversion::Number) => match text.parse() {
                Ok(number) => Value::Int(number),
                Err(_) if !may_be_number(text) => value,
                Err(_) => evaluate("iif(CAST(?1 AS NUMERIC) = ?1, CAST(?1 AS NUMERIC), ?1)", value)?,
            },
            (Value::Int(number), Conversion::Text) => {
                Value::Text(arena.alloc_str(itoa::Buffer::new().format(number)))
            }
            (Value::Float(_), Conversion::Text) => evaluate("CAST(?1 AS TEXT)", value)?,
            (Value::Text(text), Conversion::Mixed { number: true, .. }) if may_be_number(text) => {
                return None;
            }
            (Value::Int(_) | Value::Float(_), Conversion::Mixed { text: true, .. }) => return None,
            _ => value,
        };
        Some(self.column(converted, arena))
    }
}

/// False for names, codes and dates. SQLite stops reading at a NUL.
fn may_be_number(text: &str) -> bool {
    let mut previous = b' ';
    let fits = |byte: u8| match std::mem::replace(&mut previous, byte) {
        b'0'..=b'9' if byte == b'-' => false,
        _ => matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E' | b' ' | 9..=13),
    };
    !text.is_empty() && text.bytes().take_while(|byte| *byte != 0).all(fits)
}

#[inline]
fn canonical<'a>(value: Value<'a>, collation: Collation, arena: &'a Arena) -> Value<'a> {
    const INTEGERS: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;
    match (value, collation) {
        (Value::Float(number), _) if INTEGERS.contains(&number) && number as i64 as f64 == number => {
            Value::Int(number as i64)
        }
        (Value::Text(text), Collation::RightTrim) => Value::Text(text.trim_end_matches(' ')),
        // NOCASE folds ASCII only, and after a NUL it compares nothing but the lengths.
        (Value::Text(text), Collation::NoCase) => {
            let folded = match text.split_once('\0') {
                Some((start, rest)) => arena.alloc_str(&[start, &"\0".repeat(rest.len() + 1)].concat()),
                None => arena.alloc_str(text),
            };
            folded.make_ascii_lowercase();
            Value::Text(folded)
        }
        _ => value,
    }
}

/// The rules of a whole statement.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Matcher {
    pub keys: Vec<Rule>,
    pub range: Option<Rule>,
    /// The other arguments of the range, as in `from <= ?1 AND ?2 < to`. All must be the same point.
    repeats: Vec<usize>,
}

impl Matcher {
    pub fn new(keys: Vec<Rule>, bounds: Vec<Rule>) -> Option<Self> {
        let Some((first, others)) = bounds.split_first() else {
            return Some(Self { keys, range: None, repeats: Vec::new() });
        };
        let repeats = others.iter().map(|rule| rule.arg).filter(|arg| *arg != first.arg).collect();
        Some(Self { keys, range: Some(others.iter().try_fold(first.clone(), Rule::merge)?), repeats })
    }

    /// The same rules for a row that holds each argument at its place in `slots`.
    pub fn placed(&self, slots: &[usize]) -> Self {
        let mut placed = self.clone();
        let rules = placed.keys.iter_mut().chain(&mut placed.range);
        rules.map(|rule| &mut rule.arg).chain(&mut placed.repeats).for_each(|arg| *arg = slots[*arg]);
        placed
    }

    pub fn has_number_key(&self) -> bool {
        matches!(&self.keys[..], [rule] if rule.conversion == Conversion::Number)
    }

    /// Whether an argument is a null that no row can match.
    pub fn rules_out(&self, args: &[Value]) -> bool {
        self.keys.iter().any(|rule| args[rule.arg].is_null() && !rule.null_matches && rule.through.is_none())
    }

    /// The key of a call, if it is one integer. In an untyped CSV column that comes as text.
    #[inline(always)]
    pub fn integer(&self, args: &[Value]) -> Option<i64> {
        let [rule] = &self.keys[..] else { return None };
        match &args[rule.arg] {
            value @ Value::Int(number) if rule.takes(value) => Some(*number),
            Value::Text(text) if rule.conversion == Conversion::Number && rule.through.is_none() => {
                text.parse().ok()
            }
            _ => None,
        }
    }

    /// The key of a call, if it is short and needs no conversion.
    #[inline(always)]
    pub fn word(&self, args: &[Value]) -> Option<Word> {
        if let [rule] = &self.keys[..] {
            let value = &args[rule.arg];
            return if rule.takes(value) { key::word(std::iter::once(value)) } else { None };
        }
        let is_plain = self.keys.iter().all(|rule| rule.takes(&args[rule.arg]));
        if is_plain { key::word(self.keys.iter().map(|rule| &args[rule.arg])) } else { None }
    }

    /// The key that a call looks for.
    #[inline(always)]
    pub fn key<'a>(
        &self,
        args: &[Value<'a>],
        arena: &'a Arena,
        evaluate: Evaluate<'_, 'a>,
    ) -> Option<Key<'a>> {
        if let Some(number) = self.integer(args) {
            return Some(Key::Integer(number));
        }
        match self.word(args) {
            Some(word) => Some(Key::Short(word)),
            None if let [rule] = &self.keys[..]
                && rule.takes(&args[rule.arg]) =>
            {
                Some(Key::of(&args[rule.arg..=rule.arg], arena))
            }
            None => Some(Key::of(self.parts(args, arena, evaluate)?, arena)),
        }
    }

    /// The parts of the key that a call looks for.
    pub fn parts<'a>(
        &self,
        args: &[Value<'a>],
        arena: &'a Arena,
        evaluate: Evaluate<'_, 'a>,
    ) -> Option<&'a [Value<'a>]> {
        let part =
            |index: usize| self.keys[index].argument(args[self.keys[index].arg], arena, evaluate).ok_or(());
        arena.alloc_slice_try_fill_with(self.keys.len(), part).ok().map(|parts| &*parts)
    }

    /// The point that a call looks for in a range.
    #[inline(always)]
    pub fn point<'v, 'a: 'v>(
        &self,
        args: &'v [Value<'a>],
        arena: &'a Arena,
        evaluate: Evaluate<'_, 'a>,
    ) -> Option<&'v Value<'a>> {
        let rule = self.range.as_ref()?;
        let given = &args[rule.arg];
        let point =
            if rule.takes(given) { given } else { arena.alloc(rule.argument(*given, arena, evaluate)?) };
        (!point.is_null() && self.repeats.iter().all(|arg| args[*arg] == *given)).then_some(point)
    }
}
