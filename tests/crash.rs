//! Loads that are killed, signalled, locked out or run twice at once.
//!
//! `ROWPUMP_KILLS=200 cargo test --test crash` kills more often than the usual few times.
#![cfg(unix)]

mod scratch;

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use scratch::{Scratch, assert_has};

/// It has state, rejects of three kinds, a lookup that creates keys, and an output in each keyed mode.
const JOB: &str = r#"
script = "row.rhai"
database = "out.db"
state = { total = 0, last = { id = 0 } }
source = { path = "in.csv", types = { id = "int", day = "date", amount = "decimal" } }
errors.path = "rejects.csv"

[lookups.city]
sql = "SELECT id FROM cities WHERE name = ?"
create = "INSERT INTO cities (name) VALUES (?)"

[destination]
table = "ledger"
mode = "append"
commit_every = 100
before = """
CREATE TABLE ledger (id INTEGER PRIMARY KEY, city INTEGER, total NUMERIC, previous INTEGER);
CREATE TABLE cities (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE latest (account TEXT, id INTEGER);
"""
after = "CREATE TABLE summary AS SELECT count(*) FROM ledger"

[outputs]
latest = { table = "latest", mode = "upsert", key = ["account"] }
homes = { table = "homes", mode = "dimension", key = ["account"], effective = "day", versioned = ["city"] }
"#;

const SCRIPT: &str = r#"
fn start() { state.total = 1000; }
fn finish() { emit("latest", #{ account: "last", id: state.last.id }); }

state.total += src.amount;
if src.amount == 0 { reject("nothing was paid"); }
if src.amount == 1 { skip(); }
dst.id = src.id;
dst.city = lookup("city", src.city);
dst.total = state.total;
dst.previous = state.last.id;
state.last = #{ id: src.id };
emit("latest", #{ account: src.account, id: src.id });
emit("homes", #{ account: src.account, day: src.day, city: src.city });
"#;

fn load(rows: u32) -> Scratch {
    let mut input = String::from("id,account,day,city,amount\n");
    for row in 0..rows {
        let id = if row % 41 == 40 { row - 3 } else { row };
        let amount = if row % 53 == 52 { "?".into() } else { format!("{}.{}", row % 7, row % 5) };
        input += &format!("{id},a{},2024-01-{:02},c{},{amount}\n", row % 61, 1 + row % 28, row / 130);
    }
    Scratch::with([("job.toml", JOB), ("row.rhai", SCRIPT), ("in.csv", &input)])
}

const RESUME: &str = "run job.toml --resume --report report.json";
const DONE_WITH_REJECTS: i32 = 3;

#[track_caller]
fn resume(scratch: &Scratch) -> String {
    scratch.expect(DONE_WITH_REJECTS, &format!("rowpump {RESUME}"))
}

/// All that a finished load leaves: tables, schema, rejects and counts.
fn result(scratch: &Scratch) -> Vec<String> {
    let tables =
        ["ledger", "cities", "latest", "homes", "summary"].map(|table| format!("SELECT * FROM {table}"));
    let queries = tables.into_iter().chain(["SELECT name FROM sqlite_schema ORDER BY 1".into()]);
    let mut lines: Vec<_> = queries.flat_map(|sql| scratch.query("out.db", &sql)).collect();
    lines.extend(scratch.read("rejects.csv").lines().map(String::from));
    let report: serde_json::Value = serde_json::from_str(&scratch.read("report.json")).unwrap();
    lines.extend(["read", "written", "skipped", "rejected"].map(|count| report["rows"][count].to_string()));
    lines.push(report["outputs"].to_string());
    lines
}

#[track_caller]
fn assert_leaves(scratch: &Scratch, expected: &[String]) {
    let found = result(scratch);
    found.iter().zip(expected).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
}

fn unbroken(rows: u32) -> Vec<String> {
    let scratch = load(rows);
    resume(&scratch);
    result(&scratch)
}

#[test]
fn a_load_that_is_killed_and_resumed_equals_an_unbroken_one() {
    const ROWS: u32 = 3000;
    let wanted = std::env::var("ROWPUMP_KILLS").map_or(6, |kills| kills.parse().unwrap());
    let started = Instant::now();
    let expected = unbroken(ROWS);
    let (mut longest, mut random, mut kills) = (started.elapsed(), fastrand::Rng::with_seed(4), 0);
    while kills < wanted {
        let (scratch, before) = (load(ROWS), kills);
        while kills < wanted {
            let mut child = scratch.rowpump(RESUME).spawn().unwrap();
            sleep(longest.mul_f64(random.f64() * 0.6));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            let Some(code) = output.status.code() else {
                kills += 1;
                continue;
            };
            assert_eq!(code, DONE_WITH_REJECTS, "{}", String::from_utf8_lossy(&output.stderr));
            break;
        }
        if kills == before {
            longest /= 2;
        }
        resume(&scratch);
        assert_leaves(&scratch, &expected);
    }
}

#[test]
fn two_runs_at_once_load_each_row_once() {
    const ROWS: u32 = 1500;
    let scratch = load(ROWS);
    for child in [(); 2].map(|()| scratch.rowpump(RESUME).spawn().unwrap()) {
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(DONE_WITH_REJECTS) || stderr.contains("another"), "{stderr}");
    }
    resume(&scratch);
    assert_leaves(&scratch, &unbroken(ROWS));
}

/// The fixture is `.dump` of this load, stopped at a commit after 12 rows. If it no longer resumes, loads
/// in the field will not either: raise `FORMAT` in src/restart.
#[test]
fn a_checkpoint_of_format_1_resumes() {
    const ROWS: u32 = 150;
    let scratch = load(ROWS);
    scratch.execute("out.db", include_str!("fixtures/checkpoint-1.sql"));
    scratch.expect(0, "rowpump check job.toml");
    assert!(resume(&scratch).contains("resumed after 12 rows"));
    assert_leaves(&scratch, &unbroken(ROWS));
}

#[test]
fn resuming_a_finished_load_only_writes_its_rejects_again() {
    let scratch = load(150);
    resume(&scratch);
    let (expected, database) = (result(&scratch), fs::read(scratch.path("out.db")).unwrap());
    fs::remove_file(scratch.path("rejects.csv")).unwrap();
    assert!(resume(&scratch).contains("loaded already"));
    assert_leaves(&scratch, &expected);
    assert!(fs::read(scratch.path("out.db")).unwrap() == database);
}

/// Each run stops at one more bad row, and the next goes on with a higher limit.
#[test]
fn a_resumed_load_knows_of_earlier_rejects_and_changes() {
    let input =
        "id,day,city,phone\na,2024-01-01,Hull,p1\nx\na,2024-03-01,Hull,p3\ny\nz\na,2024-02-01,Ely,p2\n";
    let job = "source.path = 'in.csv'
        destination = { database = 'out.db', table = 'd', mode = 'dimension', key = ['id'], commit_every = 1,
                        effective = 'day', versioned = ['city'] }";
    let scratch = Scratch::with([("in.csv", input)]);
    for (most, code, said) in [
        (1, 1, "the first: in.csv, line 3"),
        (2, 1, "the first since the resume: in.csv, line 5"),
        (3, DONE_WITH_REJECTS, "the first reject since the resume: in.csv, line 6"),
    ] {
        scratch.write("job.toml", format!("{job}\nerrors.max = {most}"));
        assert_has(&scratch.expect(code, "rowpump run job.toml --resume"), said);
    }
    assert_eq!(scratch.query("out.db", "SELECT phone FROM d ORDER BY version"), ["p1", "p2", "p3"]);
}

#[test]
fn no_other_job_writes_to_a_table_whose_load_is_unfinished() {
    let scratch = load(0);
    scratch.execute("out.db", include_str!("fixtures/checkpoint-1.sql"));
    let job =
        "source.path = 'in.csv'\ndestination = { database = 'out.db', table = 'Ledger', mode = 'replace' }";
    scratch.write("other.toml", job);
    assert!(scratch.expect(2, "rowpump run other.toml").contains("unfinished, after 12 source rows"));
}

/// A job that replaces a table and a file with what comes on stdin.
fn replacing() -> Scratch {
    let job = "database = 'out.db'\nscript = 'row.rhai'\nsource.path = '-'\nlimits.lock_wait = 0.2
        destination = { table = 't', mode = 'replace' }\noutputs.copy.path = 'copy.csv'";
    let script = r#"dst = src; emit("copy", src);"#;
    let scratch =
        Scratch::with([("job.toml", job), ("row.rhai", script), ("copy.csv", "old"), ("in.csv", "n\nnew\n")]);
    scratch.execute("out.db", "CREATE TABLE t(n); INSERT INTO t VALUES ('old')");
    scratch
}

#[track_caller]
fn assert_untouched(scratch: &Scratch) {
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 5, "a journal or scratch file is left");
    assert_eq!(scratch.query("out.db", "SELECT n FROM t"), ["old"]);
    assert_eq!(scratch.read("copy.csv"), "old");
}

#[test]
fn a_locked_database_fails_the_run_and_changes_nothing() {
    // A writer keeps the run from beginning; a reader keeps it from committing.
    for lock in ["BEGIN IMMEDIATE", "BEGIN; SELECT * FROM t"] {
        let scratch = replacing();
        let other = scratch.open("out.db");
        other.execute_batch(lock).unwrap();
        let stderr = scratch.expect(1, "rowpump run job.toml --source in.csv");
        assert!(stderr.contains("locked") && stderr.contains("lock_wait"), "{stderr}");
        drop(other);
        assert_untouched(&scratch);
    }
}

#[test]
fn a_signal_ends_the_run_and_changes_nothing() {
    for signal in [Signal::INT, Signal::TERM] {
        let scratch = replacing();
        let mut child = scratch.rowpump("run job.toml").stdin(Stdio::piped()).spawn().unwrap();
        // The pipe stays open, so the run cannot end by itself. The journal shows that it is writing.
        let mut input = child.stdin.take().unwrap();
        while !scratch.path("out.db-journal").exists() {
            input.write_all("n\n".repeat(10_000).as_bytes()).unwrap();
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        while child.try_wait().unwrap().is_none() {
            assert!(Instant::now() < deadline, "the run ignored {signal:?}");
            sleep(Duration::from_millis(10));
        }
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains("interrupted"), "{stderr}");
        assert_untouched(&scratch);
    }
}
