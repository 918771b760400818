//! Proposes a column's type only if the reader would take every value of it, in one way, and lose nothing.

use crate::data::{Column, Kind, Kinds, Type, Value};
use crate::job::DecimalMark;
use crate::read::Spelling;

/// A longer whole number is an identifier, and would not survive a spreadsheet or a float.
const MOST_DIGITS: usize = 15;
/// Digits under such a name can have a leading zero in the next file, even if none has in this one.
const CODES: [&str; 11] =
    ["zip", "postal", "postcode", "code", "phone", "fax", "account", "sku", "ean", "upc", "isbn"];

pub(super) enum Verdict {
    Typed(Type),
    /// It looks like more than text, but for this reason.
    Doubtful(String),
    AsItIs,
}

impl Verdict {
    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Typed(Type::Decimal))
    }
}

/// A type in one spelling.
struct Reading {
    kind: Kind,
    spelling: Spelling,
    has_fraction: bool,
}

/// What the values of a column have shown so far.
pub(super) struct Evidence {
    /// Whether it holds arrays or maps.
    pub is_nested: bool,
    is_code: bool,
    /// The readings that fit every value, the narrowest first.
    readings: Vec<Reading>,
    /// The first value that is not blank.
    example: Option<String>,
    /// The value that ruled out the last reading, unless the column is plainly text.
    obstacle: Option<String>,
}

impl Evidence {
    pub fn new(column: &Column) -> Self {
        let reading = |kind, spelling| Reading { kind, spelling, has_fraction: false };
        let mut readings = Vec::new();
        // Where the file has numbers of its own, digits in quotes are meant as text.
        if column.kinds.without(Kinds::NULL) == Kinds::TEXT {
            readings.extend([Kind::Int, Kind::Bool].map(|kind| reading(kind, Spelling::POINT)));
            readings.extend(
                Spelling::candidates(Kind::Decimal).into_iter().map(|mark| reading(Kind::Decimal, mark)),
            );
        }
        for (kind, times) in [(Kind::Date, &[""][..]), (Kind::DateTime, &[" %H:%M:%S", " %H:%M"])] {
            // Eight digits are as likely a number.
            for day in Spelling::candidates(kind).into_iter().filter(|day| day.to_string() != "%Y%m%d") {
                let stated = times.iter().filter(|_| day != Spelling::ISO);
                readings.extend(stated.map(|time| reading(kind, Spelling::Format(format!("{day}{time}")))));
                readings.push(reading(kind, day));
            }
        }
        let name = column.name.to_lowercase();
        let is_code = name
            .split(|letter: char| !letter.is_alphabetic())
            .any(|word| CODES.iter().any(|code| word == *code || code.len() > 3 && word.ends_with(code)));
        Self { is_nested: false, is_code, readings, example: None, obstacle: None }
    }

    pub fn add(&mut self, value: Value) {
        let text = match value {
            Value::Text(text) => text.trim(),
            Value::Null => "",
            other => {
                self.is_nested |= Kinds::CONTAINER.has(other.kind());
                return self.readings.clear();
            }
        };
        if text.is_empty() || self.readings.is_empty() {
            return;
        }
        let tried_numbers = self.readings[0].kind == Kind::Int;
        self.readings.retain_mut(|reading| reading.takes(text));
        if self.readings.is_empty() && (self.example.is_some() || tried_numbers && is_number(text)) {
            self.obstacle = Some(value.quoted());
        }
        self.example.get_or_insert_with(|| value.quoted());
    }

    pub fn verdict(&self, mark: Option<DecimalMark>) -> Verdict {
        let (Some(example), Some(first)) = (&self.example, self.readings.first()) else {
            let lost = |value| Verdict::Doubtful(format!("a type would change or refuse {value}"));
            return self.obstacle.as_ref().map_or(Verdict::AsItIs, lost);
        };
        match first.kind {
            Kind::Int if self.is_code => Verdict::Doubtful("a code can have leading zeros".into()),
            Kind::Int => Verdict::Typed(Type::Int),
            Kind::Bool => Verdict::Typed(Type::Bool),
            Kind::Decimal if mark.is_some_and(|mark| self.has_fractions(mark)) => {
                Verdict::Typed(Type::Decimal)
            }
            Kind::Decimal => Verdict::Doubtful(format!(
                "if values such as {example} are numbers, declare it \"decimal\" and set `decimal` to \".\" or \",\""
            )),
            kind => self.date_verdict(kind, example),
        }
    }

    fn date_verdict(&self, kind: Kind, example: &str) -> Verdict {
        let spellings =
            self.readings.iter().filter(|reading| reading.kind == kind).map(|reading| &reading.spelling);
        let (stated, days): (Vec<_>, Vec<_>) =
            spellings.partition(|spelling| matches!(spelling, Spelling::Format(_)));
        let declared = |format: Option<&&Spelling>| {
            let format = format.map(ToString::to_string);
            if kind == Kind::Date { Type::Date(format) } else { Type::DateTime(format) }
        };
        // A stated format still holds for the next file, whose days may all be 12 or less.
        match (&days[..], &stated[..]) {
            ([_], _) => Verdict::Typed(declared(stated.first())),
            (_, [first, second, ..]) | ([first, second, ..], _) => {
                let [first, second] = [first, second].map(|spelling| declared(Some(spelling)));
                Verdict::Doubtful(format!("{example} could be \"{first}\" or \"{second}\""))
            }
            _ => Verdict::AsItIs,
        }
    }

    fn has_fractions(&self, mark: DecimalMark) -> bool {
        self.readings.iter().any(|reading| reading.has_fraction && reading.spelling == Spelling::Mark(mark))
    }
}

pub(super) fn is_number(text: &str) -> bool {
    Spelling::POINT.parse(Kind::Decimal, text).is_some()
}

/// The decimal mark that most columns prove. A source has only one.
pub(super) fn decimal_mark(columns: &[Evidence]) -> Option<DecimalMark> {
    let proofs = |mark: &DecimalMark| {
        columns.iter().filter(|column| column.readings.len() == 1 && column.has_fractions(*mark)).count()
    };
    [DecimalMark::Comma, DecimalMark::Point].into_iter().filter(|mark| proofs(mark) > 0).max_by_key(proofs)
}

impl Reading {
    /// Whether the reader takes `text`, and the value keeps all that the text says.
    fn takes(&mut self, text: &str) -> bool {
        let Some(value) = self.spelling.parse(self.kind, text) else { return false };
        let is_padded = matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_plain_number = !is_padded && !text.contains(['+', 'e', 'E']);
        match value {
            Value::Int(number) => text.len() <= MOST_DIGITS && itoa::Buffer::new().format(number) == text,
            Value::Decimal(number) => {
                self.has_fraction |= number.scale() > 0;
                is_plain_number && (number.scale() > 0 || text.len() <= MOST_DIGITS)
            }
            Value::Bool(flag) => text.eq_ignore_ascii_case(&flag.to_string()),
            Value::Date(_) => !text.contains(':'),
            // A datetime has no zone to keep.
            _ => !text.contains(['Z', '+']),
        }
    }
}
