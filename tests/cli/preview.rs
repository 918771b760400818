//! `rowpump preview`.

use crate::scratch::{Scratch, assert_has};

const PREVIEWED_JOB: &str = r#"
script = "row.rhai"
database = "shop.db"
source = { path = "in.csv", types = { n = "int" } }
lookups.loaded.sql = "SELECT count(*) AS n, 'unread' AS other FROM t"
lookups.log.sql = "INSERT INTO log VALUES (?)"
destination = { table = "t", mode = "replace" }
outputs.extra.path = "extra.jsonl.gz"
errors.path = "rejects.csv"
"#;

const PREVIEWED_SCRIPT: &str = r#"fn finish() { print("done"); }
if src.n == 0 { skip(); }
dst.n = src.n;
if lookup("loaded").n == 0 { emit("extra", #{ logged: [lookup("log", src.n)] }); }
if src.n == 9 { stop(); }"#;

#[test]
fn preview_shows_what_a_run_would_do_and_changes_nothing() {
    let scratch = Scratch::new();
    scratch.execute("shop.db", "CREATE TABLE t(n UNIQUE); INSERT INTO t VALUES (1); CREATE TABLE log(n)");
    scratch.write("job.toml", PREVIEWED_JOB);
    scratch.write("row.rhai", PREVIEWED_SCRIPT);
    scratch.write("in.csv", "unused,n\na,1\nb,0\nc,x\nd,1\ne,9\nf,10\n");
    let before = scratch.expect(0, "ls -a; cksum shop.db");
    let expected = r#"in.csv, line 2
  src      unused = "a", n = 1
  lookup   loaded() → #{"n": 0, "other": "unread"}
  lookup   log(1) → 1
  dst      n = 1
  extra    {"logged":[1]}
in.csv, line 3
  src      unused = "b", n = 0
  skipped
in.csv, line 4
  rejected column `n`: "x" is not an int
in.csv, line 5
  src      unused = "d", n = 1
  lookup   loaded() → #{"n": 1, "other": "unread"}
  rejected table `t` refused the row (n = 1): UNIQUE constraint failed: t.n
in.csv, line 6
  src      unused = "e", n = 9
  lookup   loaded() → #{"n": 1, "other": "unread"}
  dst      n = 9
  stopped
finish()
  print    done
"#;
    assert_eq!(scratch.expect(0, "rowpump preview job.toml"), expected);
    let first_row = &expected[..expected.find("in.csv, line 3").unwrap()];
    assert_eq!(scratch.expect(0, "rowpump preview job.toml -n 1 2> /dev/null"), first_row);
    assert_eq!(scratch.expect(0, "ls -a; cksum shop.db"), before);
    assert_has(&scratch.expect(3, "rowpump run job.toml"), "5 read: 2 passed, 1 skipped, 2 rejected");
}

#[test]
fn preview_keeps_to_the_rows_of_the_job_and_shows_the_row_that_fails() {
    let scratch = Scratch::new();
    scratch.write("job.toml", "script = 'row.rhai'\nsource = { path = 'in.csv', first_row = 2 }");
    scratch.write("row.rhai", "dst.row = row_number(); if src.a == \"z\" { abort(\"enough\"); }");
    scratch.write("in.csv", "a\nx\ny\nz\n");
    let shown = scratch.expect(1, "rowpump preview job.toml");
    assert!(shown.starts_with("in.csv, line 3\n  src      a = \"y\"\n  dst      row = 2\n"), "{shown}");
    assert_has(&shown, "  src      a = \"z\"\nerror: in.csv, line 4: enough");
}
