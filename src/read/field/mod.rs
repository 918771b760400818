//! How the values of one column are read: its type, its nulls and its one spelling.

mod date;
mod number;
mod spelling;
mod survey;

pub(crate) use spelling::Spelling;
pub(super) use survey::{Survey, settle};

use crate::data::{Arena, Column, Kind, Kinds, Type, Value, digit_format};
use crate::functions::json;
use crate::job::DecimalMark;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Field {
    pub name: String,
    /// What values are turned into. `None` leaves each as it is.
    pub kind: Option<Kind>,
    pub nulls: Vec<String>,
    /// Whether values can come as more than text.
    pub has_types: bool,
    /// Whether text is what one would expect of a value that is left as it is.
    pub likely_text: bool,
    /// Whether `1.234` is a fraction unless the column shows otherwise.
    pub point_presumed: bool,
    /// Whether the first rows have been looked at for the spelling.
    is_surveyed: bool,
    /// Whether those rows have commas in numbers.
    has_commas: bool,
    pub spelling: Spelling,
    /// The spellings that the data has not ruled out. A value that one reads differently is ambiguous.
    rivals: Vec<Spelling>,
}

/// A form of text that can be read without the general rules.
#[derive(Clone, Copy)]
pub(super) enum Shortcut<'f> {
    None,
    Text,
    Int,
    Decimal(DecimalMark),
    IsoDay,
    IsoMoment,
    Day(&'f str),
}

impl Field {
    pub fn new(column: &Column) -> Self {
        Self {
            name: column.name.clone(),
            kind: column.kinds.without(Kinds::NULL).single(),
            nulls: Vec::new(),
            has_types: column.kinds != Kinds::TEXT,
            likely_text: column.likely.has(Kind::Text),
            point_presumed: true,
            is_surveyed: false,
            has_commas: false,
            spelling: Spelling::POINT,
            rivals: Vec::new(),
        }
    }

    pub fn declare(&mut self, declared: &Type, mark: Option<DecimalMark>) -> Result<()> {
        self.kind = Some(declared.kind());
        self.rivals = match (declared, mark) {
            (Type::Date(Some(format)) | Type::DateTime(Some(format)), _) => {
                date::check_format(format)?;
                vec![Spelling::Format(format.clone())]
            }
            (Type::Int | Type::Float | Type::Decimal, Some(mark)) => vec![Spelling::Mark(mark)],
            _ => Spelling::candidates(declared.kind()),
        };
        self.spelling = self.rivals.remove(0);
        Ok(())
    }

    /// Sets the kinds that the column has once this field has read it.
    pub fn describe(&self, column: &mut Column) {
        let has_nulls = !self.nulls.is_empty() || self.can_fail() || column.kinds.has(Kind::Null);
        if let Some(kind) = self.kind {
            column.kinds = Kinds::of(kind) | if has_nulls { Kinds::NULL } else { Kinds::NONE };
            column.likely = column.kinds;
        }
    }

    /// Whether the column must be checked even if nothing uses it.
    pub fn can_fail(&self) -> bool {
        self.kind.is_some_and(|kind| kind != Kind::Text || self.has_types)
    }

    pub fn is_settled(&self) -> bool {
        self.rivals.is_empty()
    }

    /// Whether the column reads as it would in a file with commas and no other rows.
    pub fn is_plainly_spelt(&self) -> bool {
        match (&self.spelling, self.kind) {
            (Spelling::Mark(mark), Some(Kind::Int | Kind::Float | Kind::Decimal)) => {
                *mark == DecimalMark::Point && self.point_presumed && !self.has_commas
            }
            (spelling @ Spelling::Day(_), _) => *spelling == Spelling::ISO,
            _ => true,
        }
    }

    /// The commonest form of this column's values, which means the same in all spellings still possible.
    #[inline]
    pub fn shortcut(&self) -> Shortcut<'_> {
        match (self.kind, &self.spelling) {
            (None | Some(Kind::Text), _) => Shortcut::Text,
            (Some(Kind::Int), _) => Shortcut::Int,
            (Some(Kind::Date), &Spelling::ISO) => Shortcut::IsoDay,
            (Some(Kind::DateTime), &Spelling::ISO) => Shortcut::IsoMoment,
            _ if !self.is_settled() => Shortcut::None,
            (Some(Kind::Date), spelling) if let Some(format) = spelling.format() => Shortcut::Day(format),
            (Some(Kind::Decimal), Spelling::Mark(mark)) => Shortcut::Decimal(*mark),
            _ => Shortcut::None,
        }
    }

    /// Whether every text stands for itself.
    pub fn is_verbatim(&self) -> bool {
        matches!(self.shortcut(), Shortcut::Text) && self.nulls.is_empty()
    }

    /// Reads `text` into `value`. Returning it instead would cost a copy of every value.
    #[inline(always)]
    pub fn read<'a>(&self, shortcut: Shortcut, text: &'a str, value: &mut Value<'a>) -> Result<()> {
        match shortcut {
            _ if self.nulls.iter().any(|null| null == text) => *value = Value::Null,
            Shortcut::Text => *value = Value::Text(text),
            Shortcut::Int if let Some(number) = number::short_int(text) => *value = Value::Int(number),
            Shortcut::Decimal(mark) if let Some(number) = number::short_decimal(text, mark) => {
                *value = Value::Decimal(number)
            }
            Shortcut::IsoDay if let Some(day) = date::iso_day(text) => *value = Value::Date(day),
            Shortcut::IsoMoment if let Some(time) = date::iso_moment(text) => *value = Value::DateTime(time),
            Shortcut::Day(format) if let Some(time) = digit_format::read(format, text) => {
                *value = Value::Date(time.date())
            }
            _ => *value = self.parse(self.kind.unwrap_or(Kind::Text), text)?,
        }
        Ok(())
    }

    /// Whether a value stands for null. A number does if its text is among the nulls.
    pub fn means_null(&self, cell: Value) -> bool {
        let is_listed = |text: &str| self.nulls.iter().any(|null| null == text);
        match cell {
            Value::Text(text) => {
                is_listed(text)
                    || (!matches!(self.kind, None | Some(Kind::Text)) && self.is_null(text.trim()))
            }
            _ => !self.nulls.is_empty() && Kinds::NUMBER.has(cell.kind()) && is_listed(&cell.to_string()),
        }
    }

    fn is_null(&self, trimmed: &str) -> bool {
        trimmed.is_empty() || self.nulls.iter().any(|null| null == trimmed)
    }

    #[inline(never)]
    fn parse(&self, kind: Kind, text: &str) -> Result<Value<'static>> {
        let text = text.trim();
        if self.is_null(text) {
            return Ok(Value::Null);
        }
        let value = self.spelling.parse(kind, text);
        match if self.is_settled() { None } else { self.dissenter(kind, text, value) } {
            Some(rival) => Err(self.ambiguous(kind, text, rival)),
            None => value.ok_or_else(|| self.invalid(kind, Value::Text(text))),
        }
    }

    /// A rival that gives `text` another meaning than `value`.
    fn dissenter(&self, kind: Kind, text: &str, value: Option<Value>) -> Option<&Spelling> {
        if Kinds::NUMBER.has(kind) {
            let presumed = self.point_presumed && self.spelling == Spelling::POINT && !text.contains(',');
            // In whole numbers a point before three digits is no more likely a fraction than not.
            return self
                .rivals
                .first()
                .filter(|_| (!presumed || kind == Kind::Int) && number::is_ambiguous(text));
        }
        self.rivals.iter().find(|rival| {
            value.is_some() && rival.parse(kind, text).is_some_and(|other| Some(other) != value)
        })
    }

    /// Turns a value of any kind into one of this column.
    #[inline]
    pub fn convert<'a>(&self, cell: Value<'a>, value: &mut Value<'a>, arena: &'a Arena) -> Result<()> {
        match (cell, self.kind) {
            (Value::Text(text), _) => return self.read(self.shortcut(), text, value),
            _ if !self.nulls.is_empty() && self.means_null(cell) => *value = Value::Null,
            (_, Some(kind)) if !cell.is_null() && cell.kind() != kind => {
                *value = self.retype(cell, kind, arena)?
            }
            _ => *value = cell,
        }
        Ok(())
    }

    fn retype<'a>(&self, cell: Value<'a>, kind: Kind, arena: &'a Arena) -> Result<Value<'a>> {
        let text = match flattened(cell, arena) {
            Value::Blob(bytes) => str::from_utf8(bytes).map_err(|_| self.invalid(kind, cell))?,
            // Unlike a value's own text, this has no exponent and no `.0`.
            Value::Float(number) if kind == Kind::Int => {
                bumpalo::format!(in arena, "{}", number).into_bump_str()
            }
            other => bumpalo::format!(in arena, "{}", other).into_bump_str(),
        };
        match (cell, kind) {
            (_, Kind::Text) => Ok(Value::Text(text)),
            (Value::Int(_), Kind::Date | Kind::DateTime) => self.parse(kind, text),
            _ => Spelling::plain(kind).parse(kind, text).ok_or_else(|| self.invalid(kind, cell)),
        }
    }

    #[cold]
    fn invalid(&self, kind: Kind, value: Value) -> Error {
        let (name, shown, wanted) = (&self.name, value.quoted(), kind.name());
        let article = if kind == Kind::Int { "an" } else { "a" };
        let error =
            |how: String| Error::row(format!("column `{name}`: {shown} is not {article} {wanted}{how}"));
        match (&self.spelling, kind) {
            (Spelling::Format(format), _) => error(format!(" of the form {format}")),
            (Spelling::Day(_), _) if matches!(value, Value::Text(text) if date::has_offset(text)) => {
                error(", because it has an offset from UTC".into()).remedy(format!(
                    "to move it to UTC, state its form in `types`, such as \"{wanted}:%Y-%m-%dT%H:%M:%S%:z\""
                ))
            }
            (Spelling::Day(format), _) => error(format!(" of the form {format}")).remedy(format!(
                "state another form in `types`, such as \"{wanted}:%d/%m/%y\", or list the value in `nulls`"
            )),
            (_, Kind::Bool) => error(String::new())
                .remedy("a bool is true or false, yes or no, on or off, t or f, y or n, 1 or 0"),
            (Spelling::Mark(mark), _) => error(if *mark == DecimalMark::Comma {
                " with a decimal comma".into()
            } else {
                String::new()
            })
            .remedy("correct the value, list it in `nulls`, or change the source's `types` or `decimal`"),
        }
    }

    #[cold]
    fn ambiguous(&self, kind: Kind, text: &str, rival: &Spelling) -> Error {
        let start = format!("column `{}`: {}", self.name, Value::Text(text).quoted());
        if Kinds::NUMBER.has(kind) {
            return Error::row(format!(
                "{start} could be a fraction or thousands; set `decimal = \".\"` or `decimal = \",\"`"
            ));
        }
        // Most rows of such a column are in doubt, and rejecting them would not help.
        let (name, wanted, spelling) = (&self.name, kind.name(), &self.spelling);
        let time = if kind == Kind::DateTime { " %H:%M:%S" } else { "" };
        Error::failure(format!("{start} could be {spelling} or {rival}"))
            .remedy(format!("say which in `types`, such as `{name} = \"{wanted}:{spelling}{time}\"`"))
    }
}

/// An array or a map as its JSON text, and any other value as it is.
pub(super) fn flattened<'a>(cell: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let mut text = Vec::new();
    if Kinds::CONTAINER.has(cell.kind()) && json::write(cell, &mut text).is_ok() {
        return Value::Text(arena.alloc_str(&String::from_utf8_lossy(&text)));
    }
    cell
}
