//! The commands as a user types them, and the samples.

mod shell;

use std::process::Stdio;

use shell::{Shell, files};

impl Shell {
    /// Checks the exit code of a line, and gives all that it printed.
    #[track_caller]
    fn expect(&self, code: i32, line: &str) -> String {
        let (ended, printed) = self.run(line);
        assert_eq!(ended, code, "{line}\n{printed}");
        printed
    }

    fn sql(&self, database: &str, sql: &str) {
        rusqlite::Connection::open(self.path(database)).unwrap().execute_batch(sql).unwrap();
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn samples_give_their_expected_output_in_compiled_code() {
    let samples = files("samples/*/expected.csv");
    assert!(samples.len() > 3);
    for expected in samples {
        let (shell, job) = (Shell::new(), expected.with_file_name("job.toml"));
        let (code, printed) =
            shell.run(&format!("rowpump run {} --report report.json > out.csv", job.display()));
        assert!(matches!(code, 0 | 3), "{printed}");
        assert_eq!(shell.read("out.csv"), shell.read(&expected), "{job:?}");
        let report: serde_json::Value = serde_json::from_str(&shell.read("report.json")).unwrap();
        assert_eq!(report["rows"]["interpreted"], 0, "{job:?}");
    }
}

#[test]
fn init_proposes_a_type_only_if_no_value_suffers() {
    let late_zero = "7|".repeat(70_000) + "007";
    // The values of a column, the type proposed for it, and what the job then writes if that differs.
    let cases = [
        ("1|-20||0", "int", ""),
        ("1.50|-0.25|3", "decimal", ""),
        ("1,50|1.234,00", "decimal", "1.50|1234.00"),
        ("1,234.50|2.5", "decimal", "1234.50|2.5"),
        ("true|FALSE", "bool", "true|false"),
        ("2024-03-01|2024-12-31", "date", ""),
        ("01/03/2024|31/03/2024", "date:%d/%m/%Y", "2024-03-01|2024-03-31"),
        ("3/1/2024|3/31/2024", "date:%m/%d/%Y", "2024-03-01|2024-03-31"),
        ("1 March 2024|2 Jun 2024", "date", "2024-03-01|2024-06-02"),
        ("2024-03-01T09:30:00|2024-03-02", "datetime", "2024-03-01 09:30:00|2024-03-02 00:00:00"),
        ("31.03.2024 09:30", "datetime:%d.%m.%Y %H:%M", "2024-03-31 09:30:00"),
        ("20240301|20240302", "int", ""),
    ];
    let texts = [
        "1|007",
        &late_zero,
        "01.5|2.5",
        "12345678901234567890",
        "4111111111111111",
        "1.5|12345678901234567890",
        "+441632960001",
        "-0",
        "12E3|1.5",
        "1,234",
        "1.234",
        "1.5|2,5",
        "123 456 789",
        "192.168.100.200",
        "0.12345678901234567890123456789012",
        "1|NA",
        "NO|Y",
        "nan|inf",
        "03/04/2024|05/06/2024",
        "01/01/2024",
        "13/04/2024|04/13/2024",
        "01/03/24|31/03/24",
        "2024-02-30",
        "2024-03-01T09:30:00Z",
        "2024-03-01 09:30:00+02:00",
        "|",
    ];
    for (values, proposed, written) in cases.into_iter().chain(texts.map(|values| (values, "", ""))) {
        let shell = Shell::new();
        let file = |values: &str| {
            format!("k\tv\n{}", values.split('|').map(|value| format!("x\t{value}\n")).collect::<String>())
        };
        shell.write("in.tsv", file(values));
        shell.expect(0, "rowpump init in.tsv && rowpump run in.toml --destination out.tsv");
        let job: toml::Table = shell.read("in.toml").parse().unwrap();
        let declared = job["source"].get("types").and_then(|types| types.get("v")?.as_str());
        assert_eq!(declared.unwrap_or(""), proposed, "{values:.60}");
        assert!(
            shell.read("out.tsv") == file(if written.is_empty() { values } else { written }),
            "{values:.60}"
        );
    }
}

#[test]
fn init_says_what_it_leaves_to_the_user() {
    let shell = Shell::new();
    shell.write("in.csv", "Ship ZIP,day,qty\n90210,03/04/2024,1\n10001,05/04/2024,NA\n1,2,3,4\n");
    let notes = shell.expect(0, "rowpump init in.csv");
    assert_has(&notes, "\"Ship ZIP\" stays text: a code can have leading zeros");
    assert_has(&notes, r#"day stays text: "03/04/2024" could be "date:%d/%m/%Y" or "date:%m/%d/%Y""#);
    assert_has(&notes, "qty stays text: a type would change or refuse \"NA\"");
    assert_has(&notes, "broken records will go to in.rejects.csv; the first is in.csv, line 4");
    shell.expect(3, "rowpump run in.toml");
    shell.expect(0, "rowpump init in.csv --null NA --name nulls");
    assert_has(&shell.read("nulls.toml"), "qty = \"int\"");

    shell.write("bare.csv", "1,a\n2,b\n");
    assert_has(&shell.expect(0, "rowpump init bare.csv"), "--no-header");
    shell.expect(0, "rowpump init bare.csv --no-header --name again");
    assert_eq!(shell.expect(0, "rowpump run -q again.toml"), "column_1,column_2\n1,a\n2,b\n");
}

#[test]
fn init_takes_awkward_names() {
    let shell = Shell::new();
    let header = r#"Order ID,order_id,case,in,fn,this,true,len,tag,src,_,_1,1st,é,a.b,${x},"a""b\","two
lines",#,x,x,x_21"#;
    let row: Vec<String> = (1..=22).map(|number| number.to_string()).collect();
    shell.write("it's [a] file.csv", format!("{header}\n{}\n", row.join(",")));
    shell.expect(0, "mkdir jobs && rowpump init \"it's [a] file.csv\" --name jobs/first");
    let expected = format!("{}\n{}\n", header.replace("x,x,", "x,x_22,"), row.join(","));
    assert_eq!(shell.expect(0, "cd jobs && rowpump run -q first.toml"), expected);
}

#[test]
fn init_reads_other_sources() {
    let shell = Shell::new();
    let run = |arguments: &str, job: &str| {
        shell.expect(0, &format!("rowpump init {arguments}"));
        shell.expect(0, &format!("rowpump run -q {job}.toml"))
    };
    let events = "{\"id\":\"12\",\"n\":1.50,\"tags\":[1]}\n";
    shell.write("events.jsonl", events);
    assert_eq!(run("events.jsonl", "events"), events);
    shell.write("latin.csv", b"Report\n\nname;price\nZo\xeb;1,50\n");
    assert_eq!(run("latin.csv --encoding windows-1252", "latin"), "name,price\nZoë,1.50\n");
    shell.write("day-1.csv", "n\n1\n");
    shell.write("day-2.csv", "n\n02\n");
    assert_eq!(run("'day-*.csv'", "day"), "n\n1\n02\n");
    shell.expect(0, "rowpump run day.toml --destination packed.csv.gz");
    assert_eq!(run("packed.csv.gz", "packed"), "n\n1\n02\n");
    shell.write("empty.csv", "a,b\n");
    assert_eq!(run("empty.csv", "empty"), "a,b\n");
    shell.sql("shop.db", "CREATE TABLE items(id INTEGER, \"a b\" TEXT); INSERT INTO items VALUES (1, '007')");
    assert_has(&shell.expect(2, "rowpump init shop.db"), "--table");
    assert_eq!(run("shop.db --table items", "items"), "id,a b\n1,007\n");
    assert_eq!(run("shop.db --query 'SELECT id, id FROM items'", "shop"), "id,id\n1,1\n");
}

#[test]
fn init_overwrites_nothing_and_leaves_nothing_when_it_fails() {
    let shell = Shell::new();
    shell.write("in.csv", "a\n1\n");
    for taken in ["in.toml", "in.rhai"] {
        shell.write(taken, "mine");
        assert_has(&shell.expect(2, "rowpump init in.csv"), "exists already");
        assert_eq!(shell.expect(0, &format!("cat {taken} && rm {taken}")), "mine");
    }
    shell.expect(1, "rowpump init missing.csv");
    shell.expect(2, "rowpump init - < in.csv");
    assert_eq!(shell.expect(0, "ls"), "in.csv\nsamples\nscripts\n");
}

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
    let shell = Shell::new();
    shell.sql("shop.db", "CREATE TABLE t(n UNIQUE); INSERT INTO t VALUES (1); CREATE TABLE log(n)");
    shell.write("job.toml", PREVIEWED_JOB);
    shell.write("row.rhai", PREVIEWED_SCRIPT);
    shell.write("in.csv", "unused,n\na,1\nb,0\nc,x\nd,1\ne,9\nf,10\n");
    let before = shell.expect(0, "ls -a; cksum shop.db");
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
    assert_eq!(shell.expect(0, "rowpump preview job.toml"), expected);
    let first_row = &expected[..expected.find("in.csv, line 3").unwrap()];
    assert_eq!(shell.expect(0, "rowpump preview job.toml -n 1 2> /dev/null"), first_row);
    assert_eq!(shell.expect(0, "ls -a; cksum shop.db"), before);
    assert_has(&shell.expect(3, "rowpump run job.toml"), "5 read: 2 passed, 1 skipped, 2 rejected");
}

#[test]
fn preview_keeps_to_the_rows_of_the_job_and_shows_the_row_that_fails() {
    let shell = Shell::new();
    shell.write("job.toml", "script = 'row.rhai'\nsource = { path = 'in.csv', first_row = 2 }");
    shell.write("row.rhai", "dst.row = row_number(); if src.a == \"z\" { abort(\"enough\"); }");
    shell.write("in.csv", "a\nx\ny\nz\n");
    let shown = shell.expect(1, "rowpump preview job.toml");
    assert!(shown.starts_with("in.csv, line 3\n  src      a = \"y\"\n  dst      row = 2\n"), "{shown}");
    assert_has(&shown, "  src      a = \"z\"\nerror: in.csv, line 4: enough");
}

#[test]
fn map_prints_only_rows_and_takes_what_a_job_would_say() {
    let shell = Shell::new();
    shell.write("in.csv", "id,qty\n1,2\n2,3\n");
    shell.write("names.csv", "id,name\n1,Ada\n");
    shell.write("copy.rhai", "dst = src;");
    let cases = [
        ("'dst.q = src.qty * 2' -t qty=int < in.csv", "q\n4\n6\n"),
        ("copy.rhai in.csv --to jsonl --type id=int", "{\"id\":1,\"qty\":\"2\"}\n{\"id\":2,\"qty\":\"3\"}\n"),
        (
            "--param a=007 --param b=2 --state n=0 'state.n += params.b; dst.v = `${params.a} ${state.n}`' in.csv",
            "v\n007 2\n007 4\n",
        ),
        (
            "--table names=names.csv --lookup 'n=SELECT name FROM names WHERE id = ?' 'dst = src; dst.qty = lookup(\"n\", src.id)' in.csv",
            "id,qty\n1,Ada\n2,\n",
        ),
        ("--no-header --null qty 'dst.none = src.column_2 == ()' in.csv", "none\ntrue\nfalse\nfalse\n"),
    ];
    for (arguments, expected) in cases {
        assert_eq!(shell.expect(0, &format!("rowpump map {arguments}")), expected);
    }
    assert_has(&shell.expect(2, "rowpump map 'dst.q = src.qyt' in.csv"), "did you mean `qty`");
    assert_has(&shell.expect(2, "rowpump map copy.rhai in.csv --destination in.csv"), "also an input");
    assert_has(
        &shell.expect(3, "rowpump map copy.rhai names.csv -t name=int --rejects bad.csv"),
        "1 rejected",
    );
    assert_has(&shell.read("bad.csv"), "1,Ada,names.csv,2");
    assert_has(&shell.expect(1, "rowpump map copy.rhai names.csv -t name=int"), "add --rejects");
}

#[test]
fn a_report_that_cannot_be_written_stops_the_run_before_it_starts() {
    let shell = Shell::new();
    shell.write("in.csv", "id\n1\n");
    let run = "rowpump map 'dst = src' in.csv --destination out.csv --report";
    assert_has(&shell.expect(1, &format!("{run} nowhere/report.json")), "cannot write the report");
    shell.expect(2, &format!("{run} report.json --type nothing=int"));
    assert_eq!(shell.expect(0, "ls"), "in.csv\nsamples\nscripts\n");
}

#[test]
fn corrected_rejects_do_not_replace_a_table() {
    let shell = Shell::new();
    shell.write("in.csv", "n\n1\nx\n");
    shell.write(
        "job.toml",
        r#"source = { path = "in.csv", types = { n = "int" } }
        destination = { database = "out.db", table = "t", mode = "replace" }
        errors.path = "rejects.csv""#,
    );
    shell.expect(3, "rowpump run job.toml");
    shell.write("fixed.csv", shell.read("rejects.csv").replace("\nx,", "\n2,"));
    assert_has(&shell.expect(2, "rowpump run job.toml --source fixed.csv"), "replace the whole table");
    shell.expect(0, "rowpump run job.toml --source fixed.csv --destination late.csv");
}

#[test]
fn a_job_whose_rows_depend_on_each_other_is_not_partitioned() {
    let shell = Shell::new();
    shell.sql("shop.db", "CREATE TABLE t(id INTEGER PRIMARY KEY, n)");
    let create =
        "lookups.id = { sql = 'SELECT id FROM t WHERE n = ?', create = 'INSERT INTO t(n) VALUES (?)' }";
    let cases = [
        ("state.n += 1;", "state.n = 0", "changes state"),
        ("lookup(\"id\", src.n);", create, "a lookup writes"),
        ("", "destination.table = 't'", "writes a table"),
        ("dst.row = row_number();", "", "row_number()"),
        ("if src.n == 1 { stop(); }", "", "stop()"),
        ("dst.file = file_name();", "", "no file name"),
        ("fn finish() { dst.n = 0; emit(); }", "", "finish()"),
        ("", "source.last_row = 5", "`last_row` needs the whole source"),
    ];
    for (script, keys, reason) in cases {
        shell.write(
            "job.toml",
            format!("script = 'row.rhai'\ndatabase = 'shop.db'\nsource.path = 'in.csv'\n{keys}"),
        );
        shell.write("row.rhai", format!("dst.n = src.n; {script}"));
        assert_has(&shell.expect(2, "rowpump partition job.toml --column int=n --describe"), reason);
        assert_has(&shell.expect(2, "rowpump partition job.toml --column int=n"), reason);
    }
    shell.write("job.toml", "source = { path = 'in.csv', types = { n = 'decimal' } }");
    assert_has(&shell.expect(2, "rowpump partition job.toml --column text=n"), "decimal mark of `n`");
    shell.expect(0, "rowpump partition job.toml --column float=n");
}

#[test]
fn a_partition_gets_one_answer_for_each_row() {
    let shell = Shell::new();
    shell.write("job.toml", "script = 'row.rhai'\nsource.path = 'in.csv'\noutputs.more.path = 'more.jsonl'");
    shell.write(
        "row.rhai",
        "if src.n == 0 { skip(); } dst.n = 6 / src.n; dst.none = (); emit(\"more\", #{ at: \"a:b\" });",
    );
    shell.write("in.jsonl", "{\"n\":2}\n{\"n\":0}\n{\"n\":\"x\"}\n");
    let answers = shell.expect(0, "rowpump partition job.toml --column int=n < in.jsonl");
    assert_eq!(
        answers,
        "[[0,[\"int:3\",null]],[1,[\"text:a:b\"]]]\n[]\n\"column `n`: \\\"x\\\" is not an int\"\n"
    );
}

#[test]
fn values_from_the_environment_are_never_shown() {
    const MARK: &str = "hush";
    let job = r#"script = "row.rhai"
        database = "samples/orders/reference.sql"
        params.key = { env = "KEY" }
        source.path = "samples/orders/orders.csv"
        lookups.customer.sql = "SELECT name FROM customers WHERE name = ?"
        lookups.echo.sql = "SELECT $key || ?"
        destination.path = "out-${key}.csv"
        errors.path = "rejects.csv""#;
    let scripts = [
        r#"dst.name = lookup("customer", params.key) ?? lookup("echo", src.sku); print(params.key); debug(params);"#,
        r#"dst.name = lookup("customer", src.sku + params.key) ?? params.key;"#,
        r#"dst.n = to_int(params.key + src.sku);"#,
        r#"dst = src; reject(to_json([params.key]));"#,
        r#"dst = src; abort(params.key);"#,
        r#"dst.n = parse_date(src.sku, params.key);"#,
    ];
    let commands =
        ["run --report report.json", "run --mode staged", "preview", "check", "explain", "compare --runs 1"];
    // Messages escape quotes, and cut a long value short.
    for secret in [format!("{MARK}-1"), format!("{MARK}'\"\\2"), format!("{MARK}{}", "3".repeat(100))] {
        for script in scripts {
            let shell = Shell::new();
            shell.write("job.toml", job);
            shell.write("row.rhai", script);
            let line = commands
                .map(|command| format!("rowpump {command} job.toml; cat report.json rejects.csv;"))
                .concat();
            let output = shell.command(&format!("exec 2>&1; {line}")).env("KEY", &secret).output().unwrap();
            let shown = String::from_utf8(output.stdout).unwrap();
            assert_has(&shown, "$KEY");
            assert_eq!(shown.lines().find(|line| line.contains(MARK)), None, "{script}");
        }
    }
}

#[test]
fn closed_streams_change_no_exit_code() {
    let cases = [
        ("--help", 0),
        ("completions bash", 0),
        ("init samples/orders/orders.csv", 0),
        ("map 'dst = src; print(1)' samples/orders/orders.csv", 0),
        ("run samples/orders/job.toml --destination out.csv", 0),
        ("run samples/orders/job.toml", 0),
        ("preview samples/orders/job.toml -n 1", 0),
        ("check samples/orders/job.toml", 0),
        ("explain samples/orders/job.toml", 0),
        ("compare samples/orders/job.toml --runs 1", 0),
        ("run missing.toml", 2),
        ("nonsense", 2),
    ];
    let shell = Shell::new();
    for (arguments, code) in cases {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let status =
            shell.command(&format!("rowpump {arguments}")).stdout(closed()).stderr(closed()).status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments}");
    }
}

#[test]
fn completions_know_the_options() {
    for (name, option) in [("bash", "--resume"), ("zsh", "--resume"), ("fish", "-l resume")] {
        assert_has(&Shell::new().expect(0, &format!("rowpump completions {name}")), option);
    }
}
