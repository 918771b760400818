//! Gives generated scripts and rows to each engine and to derived SQL, and compares their values and their errors.

mod generator;

use std::fs;
use std::path::Path;

use rowpump::{Engine, ErrorKind, Job, Mode, Options, Report, RowCounts};

const JOB: &str = r#"
database = "reference.sql"
source = { path = "in.csv", types = { i = "int", j = "int", f = "float", d = "decimal", b = "bool", day = "date" } }
destination.path = "out.csv"
errors.path = "rejects.csv"
state = { count = 0, seen = {} }
limits = { operations = 5000, text_size = "10KB", array_size = 1000 }
lookups.value.sql = "SELECT v FROM things WHERE k = ?"
lookups.thing.sql = "SELECT v, name FROM things WHERE k = ?"
"#;

/// `v` is declared INTEGER and holds every kind.
const REFERENCE: &str = "CREATE TABLE things(k INTEGER, v INTEGER, name TEXT);
    INSERT INTO things VALUES (0, 5, 'zero'), (1, 2.5, 'one'), (2, 'n/a', NULL), (3, NULL, 'ñ'), (3, 7, 'again'), (-1, -9, '');";

const ROWS: &str = "i,j,f,d,b,day,s,t
0,1,0.5,1.50,true,2024-01-31,abc,12
1,0,-2.25,-0.005,false,2024-02-29,, x
2,-1,1e300,100,true,1999-12-31,añb,abc
3,3,0,0,false,2024-01-31,\"a,b\",-7
-1,7,3,2.665,true,2030-06-15,A b C,3.5
,,,,,,,
9223372036854775807,2,0.1,79228162514264337593543950335,false,9999-12-31,zero,0
-9223372036854775808,-1,-0.0,0.1,true,2000-01-01,abcdefghijk,é
";

/// What a run gave: its rows and rejects, or its error.
fn outcome(
    job: &Job,
    folder: &Path,
    options: &Options,
) -> Result<(String, String, Report), (ErrorKind, String)> {
    let report = job.run(options).map_err(|error| (error.kind(), error.message().to_string()))?;
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    Ok((read("out.csv"), read("rejects.csv"), report))
}

fn prepare() -> (tempfile::TempDir, Job) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("reference.sql"), REFERENCE).unwrap();
    fs::write(folder.path().join("in.csv"), ROWS).unwrap();
    let job = Job::parse(JOB, folder.path().join("job.toml")).unwrap();
    (folder, job)
}

/// `ROWPUMP_SCRIPTS=100000` makes for a long search.
fn scripts() -> u64 {
    std::env::var("ROWPUMP_SCRIPTS").map_or(150, |count| count.parse().unwrap())
}

#[test]
fn the_engines_agree_on_generated_scripts() {
    let scripts = scripts();
    let (folder, mut job) = prepare();
    let (mut written, mut rejected) = (0, 0);
    for seed in 0..scripts {
        let script = generator::script(seed);
        job.set_script(&script);
        let compiled = outcome(&job, folder.path(), &Options::default());
        let interpreted =
            outcome(&job, folder.path(), &Options { engine: Engine::Interpreter, ..Options::default() });
        match (compiled, interpreted) {
            (Ok((rows, rejects, report)), Ok((reference_rows, reference_rejects, _))) => {
                assert_eq!(
                    (&rows, &rejects),
                    (&reference_rows, &reference_rejects),
                    "seed {seed}:\n{script}"
                );
                assert_eq!(report.rows.interpreted, 0, "seed {seed} was not compiled:\n{script}");
                written += rows.lines().count() as u64 - 1;
                rejected += rejects.lines().count() as u64 - 1;
            }
            (compiled, interpreted) => {
                assert_eq!(compiled.err(), interpreted.err(), "seed {seed}:\n{script}")
            }
        }
    }
    assert!(
        written > 2 * scripts && rejected > scripts / 2,
        "too little was compared: {written} rows and {rejected} rejects"
    );
}

#[test]
fn the_engines_agree_on_decimals_of_every_size() {
    let (folder, mut job) = prepare();
    let rng = &mut fastrand::Rng::with_seed(1);
    let decimal = |rng: &mut fastrand::Rng| {
        let edges = [0, 5, 15, 1 << 63, (1 << 63) - 1, 1 << 64, rng.i128(0..) >> rng.u8(32..127)];
        let digits = edges[rng.usize(..14).min(6)] * [1, -1][rng.usize(..2)];
        let scale = if rng.bool() { rng.u32(..4) } else { rng.u32(..=28) };
        rust_decimal::Decimal::from_i128_with_scale(digits, scale)
    };
    let row = |_| {
        format!("{},{},,{},,,{},\n", rng.i64(..) >> rng.u8(..64), rng.i8(-1..31), decimal(rng), decimal(rng))
    };
    fs::write(
        folder.path().join("in.csv"),
        format!("i,j,f,d,b,day,s,t\n{}", String::from_iter((0..400).map(row))),
    )
    .unwrap();
    let pairs = [
        ("src.d", "e"),
        ("src.d", "src.d"),
        ("src.d", "src.i"),
        ("src.i", "e"),
        ("e", "0.19"),
        ("-1.5", "e"),
        ("e", "1e-9"),
    ];
    let calls = ["+", "-", "*", "==", "!=", "<", "<=", ">", ">="]
        .iter()
        .flat_map(|sign| pairs.map(|(a, b)| format!("{a} {sign} {b}")));
    let calls = calls.chain(
        ["e.round(2)", "e.round(src.j)", "{ let sum = e; sum += src.d; sum += 0.5; sum }"].map(String::from),
    );
    let columns = calls
        .enumerate()
        .map(|(n, call)| format!("try {{ dst.c{n} = {call}; }} catch (error) {{ dst.c{n} = error; }}\n"));
    job.set_script(format!("let e = src.s.to_decimal();\n{}", String::from_iter(columns)));
    let [compiled, interpreted] = [Engine::Compiled, Engine::Interpreter]
        .map(|engine| outcome(&job, folder.path(), &Options { engine, ..Options::default() }).unwrap());
    assert_eq!((compiled.2.rows.written, compiled.2.rows.interpreted), (400, 0));
    compiled.0.lines().zip(interpreted.0.lines()).for_each(|(ours, reference)| assert_eq!(ours, reference));
}

#[test]
fn derived_sql_agrees_with_the_script() {
    let (folder, mut job) = prepare();
    let (mut good, mut left_to_script) = (0, 0);
    for seed in 0..scripts() {
        // With a unique key the lookups become joins, and without one, subqueries.
        let unique = "DELETE FROM things WHERE name = 'again'; CREATE UNIQUE INDEX by_key ON things(k);";
        let reference = format!("{REFERENCE} {}", if seed % 2 == 0 { unique } else { "" });
        fs::write(folder.path().join("reference.sql"), reference).unwrap();
        let script = generator::script(seed);
        job.set_script(&script);
        let by_rows = outcome(&job, folder.path(), &Options::default());
        match (by_rows, outcome(&job, folder.path(), &Options { mode: Mode::Staged, ..Options::default() })) {
            (Ok((rows, rejects, report)), Ok((staged_rows, staged_rejects, staged))) => {
                assert_eq!((rows, rejects), (staged_rows, staged_rejects), "seed {seed}:\n{script}");
                assert_eq!(report.rows, RowCounts { interpreted: report.rows.interpreted, ..staged.rows });
                good += report.rows.read - report.rows.rejected;
                left_to_script += staged.left_to_script.unwrap() - report.rows.rejected;
            }
            (_, Err((ErrorKind::Mistake, why))) if why.contains("changes the state") => {
                assert!(script.contains("state."), "seed {seed}:\n{script}");
            }
            (by_rows, staged) => assert_eq!(by_rows.err(), staged.err(), "seed {seed}:\n{script}"),
        }
    }
    // What is left is mostly rows whose errors the script catches.
    assert!(left_to_script * 4 < good, "the script ran {left_to_script} of {good} good rows");
}

#[test]
fn every_example_of_the_reference_holds_in_derived_sql() {
    let (folder, mut job) = prepare();
    for examples in rowpump::examples().chunks(40) {
        let assign =
            |(column, (code, _)): (usize, &(&str, &str))| format!("dst.c{column} = to_debug({code});\n");
        job.set_script(examples.iter().enumerate().map(assign).collect::<String>());
        let options =
            Options { mode: Mode::Staged, now: "2024-03-01T09:30:00Z".parse().ok(), ..Options::default() };
        let (rows, _, report) = outcome(&job, folder.path(), &options).unwrap();
        let first = csv::Reader::from_reader(rows.as_bytes()).into_records().next().unwrap().unwrap();
        assert_eq!(Vec::from_iter(&first), Vec::from_iter(examples.iter().map(|(_, result)| *result)));
        assert_eq!(report.left_to_script, Some(0), "{examples:?}");
    }
}

#[test]
fn every_example_of_the_reference_holds_on_both_engines() {
    let (folder, mut job) = prepare();
    let examples = rowpump::examples();
    for examples in examples.chunks(40) {
        let lines: String = examples.iter().map(|(code, _)| format!("print(to_debug({code}));\n")).collect();
        job.set_script(format!("dst.n = 1; stop();\n{lines}"));
        for engine in [Engine::Compiled, Engine::Interpreter] {
            let printed = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
            let sink = printed.clone();
            let on_print = std::sync::Arc::new(move |text: &str| sink.lock().unwrap().push_str(text));
            let options = Options {
                engine,
                on_print: Some(on_print),
                now: "2024-03-01T09:30:00Z".parse().ok(),
                ..Options::default()
            };
            let (_, rejects, _) = outcome(&job, folder.path(), &options).unwrap();
            assert_eq!(rejects.lines().count(), 1, "{rejects}");
            let printed = printed.lock().unwrap();
            assert_eq!(printed.lines().count(), examples.len());
            for ((code, result), printed) in examples.iter().zip(printed.lines()) {
                assert_eq!(printed, *result, "{code} on {engine:?}");
            }
        }
    }
}
