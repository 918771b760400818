//! `rowpump partition`.

use crate::scratch::{Scratch, assert_has};

#[test]
fn a_job_whose_rows_depend_on_each_other_is_not_partitioned() {
    let scratch = Scratch::new();
    scratch.execute("shop.db", "CREATE TABLE t(id INTEGER PRIMARY KEY, n)");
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
        scratch.write(
            "job.toml",
            format!("script = 'row.rhai'\ndatabase = 'shop.db'\nsource.path = 'in.csv'\n{keys}"),
        );
        scratch.write("row.rhai", format!("dst.n = src.n; {script}"));
        assert_has(&scratch.expect(2, "rowpump partition job.toml --column int=n --describe"), reason);
        assert_has(&scratch.expect(2, "rowpump partition job.toml --column int=n"), reason);
    }
    scratch.write("job.toml", "source = { path = 'in.csv', types = { n = 'decimal' } }");
    assert_has(&scratch.expect(2, "rowpump partition job.toml --column text=n"), "decimal mark of `n`");
    scratch.expect(0, "rowpump partition job.toml --column float=n");
}

#[test]
fn a_partition_gets_one_answer_for_each_row() {
    let scratch = Scratch::new();
    scratch
        .write("job.toml", "script = 'row.rhai'\nsource.path = 'in.csv'\noutputs.more.path = 'more.jsonl'");
    scratch.write(
        "row.rhai",
        "if src.n == 0 { skip(); } dst.n = 6 / src.n; dst.none = (); emit(\"more\", #{ at: \"a:b\" });",
    );
    scratch.write("in.jsonl", "{\"n\":2}\n{\"n\":0}\n{\"n\":\"x\"}\n");
    let answers = scratch.expect(0, "rowpump partition job.toml --column int=n < in.jsonl");
    assert_eq!(
        answers,
        "[[0,[\"int:3\",null]],[1,[\"text:a:b\"]]]\n[]\n\"column `n`: \\\"x\\\" is not an int\"\n"
    );
}
