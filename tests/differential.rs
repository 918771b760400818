//! Gives generated scripts and rows to each engine, and compares their values and their errors.

mod generator;

use std::fs;
use std::path::Path;

use rowpump::{Engine, ErrorKind, Job, Options};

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
) -> Result<(String, String, u64), (ErrorKind, String)> {
    let report = job.run(options).map_err(|error| (error.kind(), error.message().to_string()))?;
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    Ok((read("out.csv"), read("rejects.csv"), report.rows.interpreted))
}

fn prepare() -> (tempfile::TempDir, Job) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("reference.sql"), REFERENCE).unwrap();
    fs::write(folder.path().join("in.csv"), ROWS).unwrap();
    let job = Job::parse(JOB, folder.path().join("job.toml")).unwrap();
    (folder, job)
}

/// `ROWPUMP_SCRIPTS=100000` makes this a long search.
#[test]
fn the_engines_agree_on_generated_scripts() {
    let scripts: u64 = std::env::var("ROWPUMP_SCRIPTS").map_or(150, |count| count.parse().unwrap());
    let (folder, mut job) = prepare();
    let (mut written, mut rejected) = (0, 0);
    for seed in 0..scripts {
        let script = generator::script(seed);
        job.set_script(&script);
        let compiled = outcome(&job, folder.path(), &Options::default());
        let interpreted =
            outcome(&job, folder.path(), &Options { engine: Engine::Interpreter, ..Options::default() });
        match (compiled, interpreted) {
            (Ok((rows, rejects, fell_back)), Ok((reference_rows, reference_rejects, _))) => {
                assert_eq!(
                    (&rows, &rejects),
                    (&reference_rows, &reference_rejects),
                    "seed {seed}:\n{script}"
                );
                assert_eq!(fell_back, 0, "seed {seed} was not compiled:\n{script}");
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
