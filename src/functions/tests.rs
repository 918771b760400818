//! The table as a whole: no input panics, results have their declared kinds, and Rhai's behaviour is kept.

use std::path::Path;

use bytesize::ByteSize;
use jiff::civil::{Date, DateTime, date};
use rhai::{Dynamic, Engine, Scope};
use rust_decimal::Decimal;

use super::*;
use crate::data::{Kind, Names};
use crate::job::Limits;

fn context() -> Context {
    let limits = Limits { text_size: ByteSize::kib(4), array_size: 100, ..Limits::default() };
    Context::new(limits, jiff::Timestamp::UNIX_EPOCH)
}

fn exact(digits: &str) -> Value<'static> {
    Value::Decimal(Decimal::from_str_exact(digits).unwrap())
}

/// The literal of a call's result, or its error message.
fn outcome(name: &str, args: &[Value]) -> String {
    match call(&context(), name, args) {
        Ok(value) => value.literal().to_string(),
        Err(error) => error.message().into(),
    }
}

const INTS: &[i64] =
    &[0, 1, 2, 3, -1, -2, -7, 12, 28, 29, 63, 64, -64, 1950, 99991231, 1 << 32, i64::MAX, i64::MIN];
const FLOATS: &[f64] = &[
    0.0,
    -0.0,
    0.1,
    -2.5,
    3.0,
    1e-40,
    1e15,
    9.223372036854776e18,
    7.922816251426434e28,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];
const WORDS: &[&str] = &["", " ", "a", "aa", "aaa", ",", " a,b, é,,", "éßİΣ😀", "-12", "1.5", "1e400", "AbC"];
const SYNTAX: &[&str] = &[
    "len",
    ".",
    "(1,234.5)",
    "1e-2147483648",
    "1e2147483647",
    "(a)|(?<b>é)",
    "(",
    "$1${b}$$",
    "${",
    "%",
    "%F",
    "%s",
    "%y%j",
    "%255Y%c%r%N",
    "%F %T%z",
    "9999-12-31 23:59:59-2359",
    "-009999-01-01T00:00+23:59",
    "2024-02-29",
    "99366",
    "UTC",
    "Pacific/Apia",
    "Etc/Unknown",
    "later",
    r#"{"a":[1e999,"\ud800"]}"#,
    r#" [{"\n":-0.0}] "#,
];

fn edge_values<'a>(cx: &'a Context, names: &'a Names) -> Vec<Value<'a>> {
    let mut values =
        vec![Value::Null, Value::Bool(true), Value::Bool(false), Value::Blob(b""), Value::Blob(b"\xff\0")];
    values.extend(INTS.iter().copied().map(Value::Int));
    values.extend(FLOATS.iter().copied().map(Value::Float));
    values.extend(
        [Decimal::MAX, Decimal::MIN, -Decimal::ZERO, Decimal::new(1, 28), Decimal::PI].map(Value::Decimal),
    );
    values.extend(["0.00", "1", "-1", "-2.50", "79228162514264337593.543950335"].map(exact));
    values.extend(['a', ',', 'ß', '\0', char::MAX].map(Value::Char));
    values.extend(WORDS.iter().chain(SYNTAX).copied().map(Value::Text));
    values.extend([Date::MIN, Date::MAX, date(2024, 2, 29), date(2011, 12, 30)].map(Value::Date));
    values.extend([DateTime::MIN, DateTime::MAX, date(1969, 12, 31).at(23, 59, 59, 5)].map(Value::DateTime));
    let singles = values.clone();
    values.extend([Value::Array(&[]), Value::Map(&[])]);
    for pair in singles.windows(2).step_by(4) {
        let pair = cx.arena.alloc_slice_copy(pair);
        values.push(Value::Array(pair));
        values.push(Value::row(names, pair, &cx.arena));
        values.push(Value::map([("a", Value::Array(pair)), ("", pair[0])], &cx.arena));
    }
    values
}

/// Seeded draws of arguments that the overload admits.
fn draws<'a>(builtin: &Builtin, values: &[Value<'a>]) -> Vec<Vec<Value<'a>>> {
    let admitted = |kinds: Kinds| values.iter().filter(|value| kinds.has(value.kind())).collect::<Vec<_>>();
    let choices: Vec<_> = builtin.params.iter().map(|(_, kinds)| admitted(*kinds)).collect();
    let count = choices.iter().map(Vec::len).product::<usize>().saturating_mul(4).min(400);
    let mut random = fastrand::Rng::with_seed(7);
    (0..count).map(|_| choices.iter().map(|values| **random.choice(values).unwrap()).collect()).collect()
}

#[test]
fn every_overload_survives_edge_values_and_returns_what_it_declares() {
    let (cx, names) = (context(), Names::from(["b".into(), "a".into()]));
    let values = edge_values(&cx, &names);
    for builtin in all() {
        for args in draws(builtin, &values) {
            match builtin.call(&cx, &args) {
                Ok(value) => {
                    assert!(builtin.returns.has(value.kind()), "{}{args:?} gave {value:?}", builtin.name)
                }
                Err(error) => assert_ne!(error.kind(), ErrorKind::Mistake, "{}{args:?}", builtin.name),
            }
        }
    }
}

#[test]
fn the_equal_function_agrees_with_the_operator() {
    let (cx, names) = (context(), Names::from(["b".into(), "a".into()]));
    let values = edge_values(&cx, &names);
    for (a, b) in values.iter().step_by(2).flat_map(|a| values.iter().map(move |b| (*a, *b))) {
        assert_eq!(equal(a, b).ok().map(Value::Bool), call(&cx, "==", &[a, b]).ok(), "{a:?} == {b:?}");
    }
}

fn dynamic(value: Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Char(letter) => letter.into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => Dynamic::from_blob(bytes.into()),
        Value::Array(items) => Dynamic::from_array(items.iter().copied().map(dynamic).collect()),
        other => panic!("Rhai has no {other:?}"),
    }
}

#[test]
fn results_are_those_of_stock_rhai() {
    const IN_PLACE: &str = "trim replace pad append remove truncate crop set make_upper make_lower clear";
    let (cx, mut engine) = (context(), Engine::new());
    engine.set_max_string_size(4096);
    let mut values = vec![Value::Bool(true), Value::Bool(false), Value::Char('a'), Value::Char('ß')];
    values.extend([0, 1, 2, 5, -1, -3, -20, 64, i64::MAX].map(Value::Int));
    values.extend([0.0, 0.5, -2.5, 3.0].map(Value::Float));
    values.extend(WORDS.iter().copied().map(Value::Text));
    let kinds = Kinds::BOOL | Kinds::CHAR | Kinds::INT | Kinds::FLOAT | Kinds::TEXT;
    let mut compared = 0;
    for builtin in all().filter(|builtin| builtin.params.iter().all(|(_, param)| param.overlaps(kinds))) {
        let script = match (builtin.name, &["a", "b", "c"][..builtin.params.len().min(3)]) {
            // Rhai gives an iterator, writes a char without quotes, or has no such expression.
            ("chars" | "to_debug" | "[]=", _) => continue,
            ("[]", _) => "a[b]".into(),
            (name, [a]) if refusal::is_operator(name) => format!("{name}{a}"),
            (name, [a, b]) if refusal::is_operator(name) => format!("{a} {name} {b}"),
            (name, [_, rest @ ..]) if IN_PLACE.split(' ').any(|known| known == name) => {
                format!("a.{name}({}); a", rest.join(", "))
            }
            (name, args) => format!("{name}({})", args.join(", ")),
        };
        let compiled = engine.compile(&script).unwrap();
        for args in draws(builtin, &values) {
            let mut scope = Scope::new();
            scope.extend(["a", "b", "c"].into_iter().zip(args.iter().copied().map(dynamic)));
            let stock = engine.eval_ast_with_scope::<Dynamic>(&mut scope, &compiled);
            if let (Ok(ours), Ok(stock)) = (builtin.call(&cx, &args), stock) {
                assert_eq!(format!("{:?}", dynamic(ours)), format!("{stock:?}"), "{script} with {args:?}");
                compared += 1;
            }
        }
    }
    assert!(compared > 10_000, "only {compared} calls were compared");
}

#[test]
fn a_float_becomes_the_decimal_of_its_shortest_text() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let digits = random.i64(..) >> random.u32(..64);
        let float: f64 = format!("{digits}e-{}", random.u32(..12)).parse().unwrap();
        let converted = decimal::from_float(float).unwrap();
        assert_eq!(
            converted.to_string(),
            zmij::Buffer::new().format(float).parse::<Decimal>().unwrap().normalize().to_string()
        );
        assert_eq!(decimal::to_float(converted), float);
    }
}

#[test]
fn decimals_keep_their_digits_or_say_that_they_cannot() {
    let third = "0.3333333333333333333333333333";
    for (a, operator, b, expected) in [
        ("0.00", "+", "1", "1.00"),
        ("0", "*", "1.50", "0.00"),
        ("1.10", "**", "2", "1.2100"),
        ("2", "**", "-2", "0.25"),
        ("1", "/", "3", third),
        (third, "*", "12.5", "4.1666666666666666666666666662"),
        ("1.0000000000000000000000000000", "+", "100000000000000000000", "100000000000000000001"),
        ("1000000000000000000000000000", "+", "0.001", "decimal overflow"),
        ("0.00000000000000000001", "*", "0.00000000000000000001", "decimal overflow"),
        ("123456789012345.67", "*", "123456789012345.67", "decimal overflow"),
        ("1", "%", "0.0", "division by zero"),
    ] {
        let outcome = outcome(operator, &[exact(a), exact(b)]);
        assert_eq!(outcome.split(':').next(), Some(expected), "{a} {operator} {b}");
    }
}

#[test]
fn short_decimals_give_what_the_general_path_gives() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut draw = || Decimal::new(random.i64(..) >> random.u32(..64), random.u32(..=28) >> random.u32(..3));
    let (cx, half_up) = (context(), rust_decimal::RoundingStrategy::MidpointAwayFromZero);
    let text = |result: Option<Value>| result.map(|value| value.to_string());
    for _ in 0..10_000 {
        let (a, b) = (draw(), draw());
        let places = i64::from(b.scale());
        for (name, second, general) in [
            ("+", Value::Decimal(b), decimal::add(a, b)),
            ("-", Value::Decimal(b), decimal::subtract(a, b)),
            ("*", Value::Decimal(b), decimal::multiply(a, b)),
            ("round", Value::Int(places), decimal::round_any(Value::Decimal(a), places, half_up).ok()),
        ] {
            let result = call(&cx, name, &[Value::Decimal(a), second]).ok();
            assert_eq!(text(result), text(general.map(Value::Decimal)), "{a} {name} {second}");
        }
    }
}

#[test]
fn numbers_of_different_kinds_compare_exactly() {
    let two_to_53 = 1 << 53;
    for (less, greater) in [
        (Value::Float(two_to_53 as f64), Value::Int(two_to_53 + 1)),
        (Value::Int(i64::MAX), Value::Float(i64::MAX as f64)),
        (exact("0"), Value::Float(1e-40)),
        (exact("0.3"), Value::Float(0.1 + 0.2)),
        (Value::Decimal(Decimal::MAX), Value::Float(7.922816251426434e28)),
        (Value::Float(f64::NEG_INFINITY), Value::Decimal(Decimal::MIN)),
    ] {
        assert_eq!(outcome("<", &[less, greater]), "true", "{less} < {greater}");
        assert_eq!(outcome("<=", &[greater, less]), "false", "{greater} <= {less}");
    }
}

#[test]
fn sizes_over_the_limits_fail_the_run() {
    let cx = context();
    let long = "a".repeat(3000);
    let (long, wide) = (Value::Text(&long), Value::Array(&[Value::Null; 60]));
    let calls: [(&str, &[Value]); 8] = [
        ("+", &[long, long]),
        ("+", &[wide, wide]),
        ("[]=", &[wide, Value::Int(0), wide]),
        ("pad_left", &[long, Value::Int(i64::MAX)]),
        ("replace", &[long, Value::Char('a'), long]),
        ("regex_replace", &[long, Value::Text("a+"), Value::Text("$0$0")]),
        ("split", &[long, Value::Char('a')]),
        ("to_json", &[Value::Array(&[long, long])]),
    ];
    for (name, args) in calls {
        assert_eq!(call(&cx, name, args).unwrap_err().kind(), ErrorKind::Failure, "{name}");
    }
    let nest = |depth| (0..depth).fold(Value::Null, |inner, _| Value::Array(cx.arena.alloc([inner])));
    assert!(cx.admit_items(0, &[nest(63)]).is_ok());
    assert!(cx.admit_items(0, &[nest(64)]).is_err());
}

#[test]
fn a_mismatch_gives_the_remedy_that_fits() {
    for (name, args, message, remedy) in [
        (
            ">",
            &[Kinds::TEXT, Kinds::INT | Kinds::NULL][..],
            "cannot compare text with int",
            "`types` of [source]",
        ),
        ("<", &[Kinds::DATE, Kinds::TEXT], "cannot compare date with text", "to_date()"),
        ("==", &[Kinds::INT, Kinds::BOOL], "cannot compare int with bool", "to_bool()"),
        ("+", &[Kinds::TEXT, Kinds::INT], "cannot apply `+` to text and int", "`${x}`"),
        ("*", &[Kinds::TEXT, Kinds::TEXT], "cannot apply `*` to text and text", "to_decimal()"),
        ("*", &[Kinds::NULL, Kinds::INT], "cannot apply `*` to null and int", "??"),
        ("+", &[Kinds::DATE, Kinds::INT], "cannot apply `+` to date and int", "add_days()"),
        ("trim", &[Kinds::NULL], "`trim` cannot take null", "x?.trim()"),
        ("len", &[Kinds::INT], "`len` cannot take int", "to_string()"),
        ("left", &[Kinds::TEXT], "`left` cannot take text", "left(text, len: int)"),
        ("to_uper", &[Kinds::TEXT], "unknown function `to_uper`", "`to_upper`"),
    ] {
        let error = mismatch(name, args);
        assert_eq!(error.message(), message);
        assert!(error.to_string().contains(remedy), "{error}");
    }
    assert_eq!(
        outcome(">", &[Value::Text("150"), Value::Int(100)]),
        r#"cannot compare the text "150" with the int 100"#
    );
}

#[test]
fn bad_literals_are_mistakes() {
    for (name, good, bad) in [
        ("regex_match", "(a)", "(a"),
        ("parse_date", "%d/%m/%Y", "dd/mm/yyyy"),
        ("format_date", "%F", "%J"),
        ("from_utc", "Asia/Tokyo", "Asia/Tokio"),
    ] {
        assert!(check_literal(name, 1, Value::Text(good)).is_ok(), "{good}");
        assert_eq!(check_literal(name, 1, Value::Text(bad)).unwrap_err().kind(), ErrorKind::Mistake);
    }
}

#[test]
fn json_numbers_keep_every_digit() {
    let cx = context();
    for (text, kind) in [
        ("-9223372036854775808", Kind::Int),
        ("12345678901234567890", Kind::Decimal),
        ("0.10", Kind::Decimal),
        ("1.5e300", Kind::Float),
        ("1e-400", Kind::Text),
        ("123456789012345678901234567890123", Kind::Text),
    ] {
        let value = json::parse(text, &cx.arena).unwrap();
        assert_eq!((value.kind(), value.to_string().replace('+', "")), (kind, text.into()));
    }
}

#[test]
fn json_is_written_back_as_it_was_read() {
    let cx = context();
    let text = r#"{"":[],"a\n":{"b":[1,2.50,null,false,"é\"\\\u0001"]},"c":{}}"#;
    let mut written = Vec::new();
    json::write(json::parse(text, &cx.arena).unwrap(), &mut written).unwrap();
    assert_eq!(written, text.as_bytes());
    assert_eq!(json::members(r#" {"b": 1.0 , "a":[ ]} "#, &cx.arena).unwrap(), [("b", "1.0"), ("a", "[ ]")]);
    for bad in ["", "[1,]", "{} x", "01", "\"\t\"", &("[".repeat(100_000) + "]".repeat(100_000).as_str())] {
        assert_eq!(json::parse(bad, &cx.arena).unwrap_err().kind(), ErrorKind::Row);
    }
}

#[test]
fn the_row_hash_has_its_documented_encoding() {
    let items = [
        exact("2.00"),
        Value::Float(2.0),
        Value::Text("é"),
        Value::Null,
        Value::Bool(true),
        Value::Blob(b"x"),
    ];
    let entries = [("k", Value::Array(&items)), ("on", Value::Date(date(2024, 3, 1)))];
    let encoding = "m2:t1:ka6:n1:2n1:2t2:éz0:b4:truex1:xt2:ond10:2024-03-01";
    assert_eq!(outcome("row_hash", &[Value::Map(&entries)]), outcome("sha256", &[Value::Text(encoding)]));
}

#[test]
fn the_reference_page_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/functions.md");
    if std::env::var_os("ROWPUMP_BLESS").is_some() {
        std::fs::write(&path, reference::reference()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == reference::reference();
    assert!(is_current, "rewrite docs/functions.md with ROWPUMP_BLESS=1 cargo test reference_page");
}

#[test]
fn text_shortcuts_agree_with_the_libraries() {
    let (mut rng, cx) = (fastrand::Rng::with_seed(1), context());
    for _ in 0..2000 {
        let mut scramble = |parts: &[&str], most| -> String {
            (0..rng.usize(..=most)).map(|_| parts[rng.usize(..parts.len())]).collect()
        };
        let letters = ["a", "b", "B", " ", "é", "É", "ß", "İ", "Σ", "😀"];
        let (text, part) = (scramble(&letters, 60), scramble(&letters[..5], 3));
        let pattern = scramble(&["a", "b*", "(é|B)", "^", "$", "\\b", "(.)?"], 2);
        let regex = regex::Regex::new(&pattern).unwrap();
        let ours = |name, args: &[&str]| {
            let args = Vec::from_iter([text.as_str()].iter().chain(args).map(|arg| Value::Text(arg)));
            match call(&cx, name, &args).unwrap() {
                Value::Array(items) => Vec::from_iter(items.iter().map(Value::to_string)),
                other => vec![other.to_string()],
            }
        };
        assert_eq!(text::find(&text, &part), text.find(&part));
        assert_eq!(ours("to_lower", &[]), [text.to_lowercase()]);
        assert_eq!(ours("to_upper", &[]), [text.to_uppercase()]);
        assert_eq!(ours("regex_match", &[&pattern]), [regex.is_match(&text).to_string()]);
        assert_eq!(ours("regex_split", &[&pattern]), Vec::from_iter(regex.split(&text)), "{pattern}");
        for replacement in ["-", "<${0}>"] {
            assert_eq!(
                ours("regex_replace", &[&pattern, replacement]),
                [regex.replace_all(&text, replacement)]
            );
        }
    }
}
