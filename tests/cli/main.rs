//! The commands as a user types them, and the samples.

mod init;
mod partition;
mod preview;
mod samples;
#[path = "../scratch/mod.rs"]
mod scratch;

use std::process::Stdio;

use scratch::{Scratch, assert_has};

#[test]
fn map_prints_only_rows_and_takes_what_a_job_would_say() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "id,qty\n1,2\n2,3\n");
    scratch.write("names.csv", "id,name\n1,Ada\n");
    scratch.write("copy.rhai", "dst = src;");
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
        ("--param at=12:30 'dst.at = params.at' in.csv", "at\n12:30\n12:30\n"),
        ("--no-header --null qty 'dst.none = src.column_2 == ()' in.csv", "none\ntrue\nfalse\nfalse\n"),
    ];
    for (arguments, expected) in cases {
        assert_eq!(scratch.expect(0, &format!("rowpump map {arguments}")), expected);
    }
    assert_has(&scratch.expect(2, "rowpump map 'dst.q = src.qyt' in.csv"), "did you mean `qty`");
    assert_has(&scratch.expect(2, "rowpump map copy.rhai in.csv --destination in.csv"), "also an input");
    scratch.expect(0, "rowpump map 'dst = src' in.csv --destination script --report options");
    assert_has(
        &scratch.expect(3, "rowpump map copy.rhai names.csv -t name=int --rejects bad.csv"),
        "1 rejected",
    );
    assert_has(&scratch.read("bad.csv"), "1,Ada,names.csv,2");
    assert_has(&scratch.expect(1, "rowpump map copy.rhai names.csv -t name=int"), "add --rejects");
}

#[test]
fn a_report_that_cannot_be_written_stops_the_run_before_it_starts() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "id\n1\n");
    let run = "rowpump map 'dst = src' in.csv --destination out.csv --report";
    assert_has(&scratch.expect(1, &format!("{run} nowhere/report.json")), "cannot write the report");
    scratch.expect(2, &format!("{run} report.json --type nothing=int"));
    assert_eq!(scratch.expect(0, "ls"), "in.csv\n");
}

#[test]
fn the_report_can_go_to_standard_output_if_the_rows_do_not() {
    let scratch = Scratch::with([("in.csv", "id\n1\n")]);
    let run = "rowpump map 'dst = src' in.csv --report -";
    assert_has(&scratch.expect(0, &format!("{run} --destination out.csv")), "\"read\": 1");
    assert_has(&scratch.expect(2, run), "standard output is also another output");
}

#[test]
fn corrected_rejects_do_not_replace_a_table() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "n\n1\nx\n");
    scratch.write(
        "job.toml",
        r#"source = { path = "in.csv", types = { n = "int" } }
        destination = { database = "out.db", table = "t", mode = "replace" }
        errors.path = "rejects.csv""#,
    );
    scratch.expect(3, "rowpump run job.toml");
    scratch.write("fixed.csv", scratch.read("rejects.csv").replace("\nx,", "\n2,"));
    assert_has(&scratch.expect(2, "rowpump run job.toml --source fixed.csv"), "replace the whole table");
    scratch.expect(0, "rowpump run job.toml --source fixed.csv --destination late.csv");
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
            let scratch = Scratch::with_samples();
            scratch.write("job.toml", job);
            scratch.write("row.rhai", script);
            let line = commands
                .map(|command| format!("rowpump {command} job.toml; cat report.json rejects.csv;"))
                .concat();
            let output = scratch.shell(&format!("exec 2>&1; {line}")).env("KEY", &secret).output().unwrap();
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
    let scratch = Scratch::with_samples();
    for (arguments, code) in cases {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let status =
            scratch.shell(&format!("rowpump {arguments}")).stdout(closed()).stderr(closed()).status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments}");
    }
}

#[test]
fn completions_know_the_options() {
    for (name, option) in [("bash", "--resume"), ("zsh", "--resume"), ("fish", "-l resume")] {
        assert_has(&Scratch::new().expect(0, &format!("rowpump completions {name}")), option);
    }
}

#[test]
fn a_reject_file_named_gz_is_compressed() {
    let job = "source = { path = 'in.csv', types.n = 'int' }\nerrors.path = 'rejects.csv.gz'";
    let scratch = Scratch::with([("in.csv", "n\n1\nx\n"), ("job.toml", job)]);
    scratch.expect(3, "rowpump run job.toml");
    assert_has(&scratch.expect(0, "gzip -dc rejects.csv.gz"), "_raw\nx,in.csv,3,");
}
