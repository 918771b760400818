//! Derived SQL as a text that a person can take over, and for scripts of a size that strains SQLite.

mod scratch;

use rowpump::{Job, Mode, Options};
use scratch::Scratch;

const JOB: &str = r#"
database = "reference.sql"
source = { path = "in.csv", types = { n = "int", price = "decimal" } }
destination.path = "out.csv"
errors.path = "rejects.csv"
lookups.next.sql = "SELECT next FROM chain WHERE id = ?"
"#;

fn folder() -> Scratch {
    let reference =
        "CREATE TABLE chain(id INTEGER PRIMARY KEY, next INTEGER); INSERT INTO chain VALUES (1, 2), (2, 1);";
    Scratch::with([
        ("reference.sql", reference),
        ("in.csv", "n,price\n1,1.50\n0,2\n2,12345678901234567890.10\n"),
    ])
}

fn job(folder: &Scratch, more: &str, script: &str) -> Job {
    let mut job = Job::parse(&format!("{JOB}{more}"), folder.path("job.toml")).unwrap();
    job.set_script(script);
    job
}

/// Checks that a staged run gives the row-wise files, and that the script ran only the rejects.
#[track_caller]
fn assert_staged_agrees(folder: &Scratch, job: &Job) {
    let [by_rows, staged] = [Mode::Rows, Mode::Staged].map(|mode| {
        let report = job.run(&Options { mode, ..Options::default() }).unwrap();
        assert!(
            report.rows.passed > 0 && report.left_to_script.is_none_or(|left| left == report.rows.rejected)
        );
        ["out.csv", "rejects.csv"].map(|name| folder.read(name))
    });
    assert_eq!(by_rows, staged);
}

#[test]
fn derived_sql_runs_when_pasted_into_the_job() {
    let script = r#"
        let total = src.price;
        for step in 0..src.n { total += step; }
        dst.total = total / src.n;
        dst.next = `${lookup("next", src.n)}` + "\n  it's";
    "#;
    let folder = folder();
    let explanation = job(&folder, "", script).explain(&Options::default()).unwrap();
    let sql = toml::Value::from(explanation.sections["Staged SQL"].join("\n    "));
    assert_staged_agrees(&folder, &job(&folder, &format!("staged.sql = {sql}"), script));
}

#[test]
fn long_scripts_stay_within_sqlites_limits() {
    let repeat = |count: i32, line: fn(i32) -> String| (0..count).map(line).collect::<String>();
    let scripts = [
        repeat(100, |_| "x = lookup(\"next\", x);".into()),
        repeat(200, |_| "x = (x + x + x) % 1000;".into()),
        repeat(100, |n| format!("if x > {n} {{ if x % 2 == 0 {{ x += 3; }} }} else {{ x += 1; }}")),
        repeat(100, |n| format!("if x * 2 == {} {{ skip(); }}", n + 4)),
        format!("x = switch x {{ {} _ => 0 }};", repeat(300, |n| format!("{n} => 7 / x, "))),
    ];
    let folder = folder();
    for script in scripts {
        assert_staged_agrees(&folder, &job(&folder, "", &format!("let x = src.n; {script} dst.x = x;")));
    }
}
