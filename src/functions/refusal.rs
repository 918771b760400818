//! The messages for a call that no overload admits: what was given, and what to write instead.

use super::{Builtin, all, named};
use crate::Error;
use crate::data::{Kinds, Value};

const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];
const TEXTUAL: Kinds = Kinds::TEXT.or(Kinds::CHAR);
const MOMENT: Kinds = Kinds::DATE.or(Kinds::DATETIME);

/// The row error for arguments that no overload of `name` admits.
#[cold]
pub(crate) fn refuse(name: &str, args: &[Value]) -> Error {
    let describe = |arg: &Value| match arg.is_null() {
        true => "null".into(),
        false => format!("the {} {}", arg.kind().name(), arg.quoted()),
    };
    let kinds: Vec<_> = args.iter().map(|arg| Kinds::of(arg.kind())).collect();
    advise(Error::row(message(name, &args.iter().map(describe).collect::<Vec<_>>())), name, &kinds)
}

/// The mistake of a call whose arguments can only have these kinds, which no overload admits.
pub(crate) fn mismatch(name: &str, args: &[Kinds]) -> Error {
    // That a column can also be null is not what is wrong with the call.
    let present = |kinds: &Kinds| if *kinds == Kinds::NULL { *kinds } else { kinds.without(Kinds::NULL) };
    let kinds: Vec<_> = args.iter().map(present).collect();
    let describe = |kinds: &Kinds| match kinds.or(Kinds::NULL) {
        Kinds::ANY => "a value".into(),
        _ => kinds.to_string(),
    };
    advise(Error::mistake(message(name, &kinds.iter().map(describe).collect::<Vec<_>>())), name, &kinds)
}

pub(super) fn is_operator(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic)
}

fn message(name: &str, args: &[String]) -> String {
    match (name, args) {
        (_, [a, b]) if COMPARISONS.contains(&name) => format!("cannot compare {a} with {b}"),
        ("[]", [value, key]) => format!("cannot index {value} by {key}"),
        ("[]=", [value, key, item]) => format!("cannot put {item} into {value} at {key}"),
        _ if is_operator(name) => format!("cannot apply `{name}` to {}", args.join(" and ")),
        _ if named(name).is_empty() => format!("unknown function `{name}`"),
        (_, []) => format!("`{name}` needs arguments"),
        _ => format!("`{name}` cannot take {}", args.join(" and ")),
    }
}

fn advise(error: Error, name: &str, args: &[Kinds]) -> Error {
    let overloads = named(name);
    if overloads.is_empty() {
        return error.suggest(name, all().map(|builtin| builtin.name).filter(|name| !is_operator(name)));
    }
    let remedies = remedies(name, args);
    let error = remedies.iter().fold(error, |error, remedy| error.remedy(*remedy));
    if is_operator(name) && !remedies.is_empty() {
        return error;
    }
    let signatures: Vec<_> = overloads.iter().map(|builtin| format!("`{}`", signature(builtin))).collect();
    error.remedy(format!("it is called as {}", signatures.join(", ")))
}

/// The changes of an argument's kind that would make the call fit, the likeliest first.
fn remedies(name: &str, args: &[Kinds]) -> Vec<&'static str> {
    let has = |kinds: Kinds| args.iter().any(|arg| arg.overlaps(kinds));
    // Whether an overload would admit the call if one argument, or all, had `to` in place of `from`.
    let fits_if = |from: Kinds, to: Kinds| {
        let changed = |arg: &Kinds| if arg.overlaps(from) { arg.without(from) | to } else { *arg };
        let fits = |builtin: &&Builtin, change_all: bool, only: usize| {
            builtin.params.iter().zip(args).enumerate().all(|(at, ((_, kinds), arg))| {
                kinds.overlaps(if change_all || at == only { changed(arg) } else { *arg })
            })
        };
        let mut overloads = named(name).iter().filter(|builtin| builtin.params.len() == args.len());
        overloads.any(|builtin| fits(builtin, true, 0) || (0..args.len()).any(|at| fits(builtin, false, at)))
    };
    let is_comparison = COMPARISONS.contains(&name);
    let advice = [
        (
            fits_if(Kinds::NULL, Kinds::ANY) && is_operator(name),
            "give null a default, as in `(x ?? 0)`, or test for it first with `x == ()`",
        ),
        (
            fits_if(Kinds::NULL, Kinds::ANY) && !is_operator(name),
            "give null a default with `??`, or pass it on by calling with `?.`, as in `x?.trim()`",
        ),
        (
            name == "+" && has(TEXTUAL) && args.len() == 2,
            "to use a value as text, write `${x}` with its backticks, or x.to_string()",
        ),
        (
            fits_if(Kinds::TEXT, Kinds::INT) && !name.starts_with('['),
            "if the text is a number, declare its column in `types` of [source], as in \
             types = { qty = \"int\" }, or convert it with to_int(), to_decimal() or to_float()",
        ),
        (
            fits_if(Kinds::TEXT, MOMENT) && (has(MOMENT) || !fits_if(Kinds::TEXT, Kinds::INT)),
            "if the text is a date, declare its column in `types` of [source], as in \
             types = { day = \"date\" }, or convert it with to_date() or parse_date()",
        ),
        (
            is_comparison && has(Kinds::BOOL),
            "convert the other value with to_bool(); SQLite holds bools as 1 and 0",
        ),
        (
            matches!(name, "+" | "-") && has(MOMENT),
            "for dates, use add_days(), add_months() or days_between()",
        ),
        (
            !is_operator(name) && fits_if(Kinds::NUMBER.or(MOMENT), Kinds::TEXT),
            "turn the value into text with to_string()",
        ),
    ];
    advice.into_iter().filter_map(|(applies, remedy)| applies.then_some(remedy)).collect()
}

/// An overload as a script would call it, with the kinds of its parameters.
pub(super) fn signature(builtin: &Builtin) -> String {
    let kinds: Vec<_> =
        builtin.params.iter().map(|(_, kinds)| kinds.to_string().replace(" or ", "/")).collect();
    match (builtin.name, kinds.as_slice()) {
        ("[]", [value, key]) => format!("{value}[{key}]"),
        ("[]=", [value, key, item]) => format!("{value}[{key}] = {item}"),
        (name, [a]) if is_operator(name) => format!("{name}{a}"),
        (name, [a, b]) if is_operator(name) => format!("{a} {name} {b}"),
        (name, _) => {
            let param = |((name, _), kinds): (&(&str, _), &String)| match name == kinds {
                true => kinds.clone(),
                false => format!("{name}: {kinds}"),
            };
            format!("{name}({})", builtin.params.iter().zip(&kinds).map(param).collect::<Vec<_>>().join(", "))
        }
    }
}
