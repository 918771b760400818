//! `compare` and `explain`, through the binary and the library.

mod scratch;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use rowpump::compare::{Settings, Variant};
use rowpump::{Job, Options};
use scratch::Scratch;
use serde_json::{Value, json};
use tempfile::TempDir;

const NAMES: &str = "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT, note TEXT);
                     INSERT INTO names VALUES (1, 'Ann', ''), (2, 'Bob', ''), (3, 'Cy', '');";
const LOOKUP: &str = "lookups.name.sql = 'SELECT name FROM names WHERE id = ?'\n";
const ENRICH: &str = r#"dst.id = src.id; dst.name = lookup("name", src.id);"#;
const SECRET: &str = "hunter<2>";

/// A job with four source rows and the table `names`, in a folder of its own.
struct Case {
    folder: Scratch,
    temporary: TempDir,
}

struct Ended {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Case {
    fn new(keys: &str, script: &str) -> Self {
        let source = "source = { path = 'in.csv', types = { id = 'int' } }";
        let job = format!("script = 'row.rhai'\ndatabase = 'ref.db'\n{source}\n{keys}");
        let input = "id,spare\n1,a\n2,b\n1,c\n3,d\n";
        let folder = Scratch::with([("job.toml", &*job), ("row.rhai", script), ("in.csv", input)]);
        folder.execute("ref.db", NAMES);
        Self { folder, temporary: TempDir::new().unwrap() }
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = fs::read_dir(self.folder.path("")).unwrap().map(|entry| entry.unwrap().path());
        // Every reader of a write-ahead log leaves its mark in the -shm file.
        let lasting = paths.filter(|path| !path.ends_with("ref.db-shm") && !path.ends_with("page.html"));
        lasting.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    /// Calls rowpump, and makes sure that it changes no file and leaves none behind.
    fn call(&self, arguments: &str, input: &str) -> Ended {
        let before = self.files();
        let mut child = self
            .folder
            .rowpump(arguments)
            .env("TMPDIR", self.temporary.path())
            .env("TOKEN", SECRET)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(self.files() == before, "the job's files have changed");
        assert_eq!(fs::read_dir(&self.temporary).unwrap().count(), 0, "scratch files are left");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended { code: output.status.code().unwrap(), stdout, stderr }
    }

    fn compare(&self, arguments: &str, code: i32) -> Ended {
        let ended = self.call(&format!("compare job.toml --runs 1 {arguments}"), "");
        assert_eq!(ended.code, code, "{}{}", ended.stdout, ended.stderr);
        ended
    }

    fn explain(&self) -> String {
        let ended = self.call("explain job.toml", "");
        assert_eq!(ended.code, 0, "{}", ended.stderr);
        ended.stdout
    }
}

impl Ended {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }

    /// One member of each variant.
    fn each(&self, member: &str) -> Value {
        self.json()["variants"].as_array().unwrap().iter().map(|variant| variant[member].clone()).collect()
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(squeezed.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Compares the enriching script with hand-written SQL that disagrees with it.
fn against_staged(keys: &str, sql: &str) -> String {
    let case = Case::new(&format!("{LOOKUP}{keys}\nstaged.sql = {sql:?}"), ENRICH);
    case.compare("--variants compiled,staged", 4).stderr
}

#[test]
fn every_variant_runs_with_its_own_engine_and_cache() {
    let keys = format!("{LOOKUP}staged.sql = 'SELECT id, name FROM stage LEFT JOIN names USING (id)'");
    let ended = Case::new(&keys, ENRICH).compare("--json", 0);
    let variants = ["classic", "interpreted", "none", "partial", "full", "auto", "staged"];
    assert_eq!(ended.each("variant"), json!(variants));
    assert_eq!(ended.each("as_written"), json!(variants.map(|variant| variant == "auto")));
    let rates = ended.each("hit_rate");
    assert_eq!(json!([rates[0], rates[2], rates[3], rates[4], rates[6]]), json!([0.0, 0.0, 0.25, 1.0, null]));
    assert_eq!((&ended.each("queries")[0], &ended.json()["rows"]), (&json!(4), &json!(4)));
    assert!(ended.each("load_seconds")[6].is_f64() && ended.each("query_seconds")[6].is_f64());
}

#[test]
fn the_table_ends_with_the_verdict() {
    let ended = Case::new(LOOKUP, ENRICH).compare("--variants classic,auto", 0);
    assert_holds(&ended.stdout, &["job.toml: 4 rows", "rows/s memory queries hit rate", "auto cache *", "█"]);
    assert!(ended.stdout.lines().last().unwrap().starts_with("All 2 variants agree"));
}

#[test]
fn runs_and_limit_are_obeyed() {
    let ended =
        Case::new(LOOKUP, ENRICH).call("compare job.toml --json --runs 3 --limit 2 --variants none,full", "");
    assert_eq!(ended.json()["rows"], 2);
    assert_eq!(ended.each("runs")[1].as_array().unwrap().len(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_is_not_charged_for_the_memory_of_the_one_before() {
    let case = Case::new("lookups.name.sql = 'SELECT name FROM names WHERE id = ?'", ENRICH);
    let fill = "WITH RECURSIVE n(i) AS (SELECT 4 UNION ALL SELECT i + 1 FROM n LIMIT 3000)
                INSERT INTO names SELECT i, hex(randomblob(5000)), '' FROM n";
    case.folder.execute("ref.db", fill);
    let peaks = case.compare("--json --variants full,auto", 0).each("peak_bytes");
    assert!(peaks[0].as_u64().unwrap() > peaks[1].as_u64().unwrap() + 15_000_000, "{peaks}");
}

#[test]
fn nothing_that_the_job_writes_is_touched() {
    let keys = "params.file = 'ref'
        lookups.name = { sql = 'SELECT name FROM names WHERE id = ?', cache_file = 'names.cache', database = 'read.sql' }
        lookups.log = { sql = 'UPDATE names SET note = note || ?', database = './ref.db' }
        destination = { database = '${file}.db', table = 'out', before = 'DELETE FROM names WHERE id = 3' }
        outputs.copy = { path = 'old.csv' }
        outputs.zipped = { path = 'new/copy.jsonl.gz' }
        outputs.stored = { database = 'new.db', table = 'copy' }
        errors.path = 'rejects.csv'";
    let script = r#"if src.id == 2 { reject("two"); }
        dst.name = lookup("name", src.id); dst.at = now(); lookup("log", src.spare);
        emit("copy", src); emit("zipped", src); emit("stored", src);"#;
    let case = Case::new(keys, script);
    case.folder.write("read.sql", NAMES);
    case.folder.write("old.csv", "yesterday\n");
    let ended = case.compare("--json", 0);
    assert_eq!(ended.json()["rejected"], 1);
    assert_holds(ended.each("declined")[6].as_str().unwrap(), &["row.rhai:"]);
}

#[test]
fn the_copy_of_a_database_includes_its_write_ahead_log() {
    let keys = format!("{LOOKUP}lookups.name.on_miss = 'reject'\ndestination.table = 'out'");
    let case = Case::new(&keys, ENRICH);
    let open = case.folder.open("ref.db");
    open.execute_batch("PRAGMA journal_mode = WAL; INSERT INTO names VALUES (4, 'Di', '')").unwrap();
    case.folder.write("in.csv", "id\n4\n");
    case.compare("--variants classic,auto", 0);
    drop(open);
    case.compare("--variants classic,auto", 0);
}

#[test]
fn standard_input_is_read_once_for_all_runs() {
    let case = Case::new(LOOKUP, ENRICH);
    assert_eq!(case.call("compare job.toml --json --source -", "id\n1\n2\n").json()["rows"], 2);
    case.folder.write("job.toml", "source = { path = '-', types = { id = 'int' } }");
    let ended = case.call("compare job.toml --variants interpreted,compiled", "id\n1\nx\n");
    assert_eq!(ended.code, 1);
    assert_holds(&ended.stderr, &["error: stdin"]);
}

#[test]
fn differing_rows_are_shown_side_by_side() {
    let sql = "SELECT id, replace(name, 'Bob', 'Rob') AS name FROM stage LEFT JOIN names USING (id)";
    for destination in ["", "destination.path = 'out.tsv.gz'", "destination.delimiter = ';'"] {
        let shown = against_staged(destination, sql);
        assert_holds(
            &shown,
            &["1 of 4 rows differs", "row 2 compiled, job's caches staged id 2 2 ≠ name Bob Rob"],
        );
    }
    assert_holds(&against_staged("destination.path = 'out.jsonl'", sql), &[r#"≠ name "Bob" "Rob""#]);
    assert_holds(
        &against_staged("destination.table = 'out'", sql),
        &["table out of ref.db", "≠ name 'Bob' 'Rob'"],
    );
}

#[test]
fn differences_that_are_hard_to_see_are_pointed_out() {
    let joined = "FROM stage LEFT JOIN names USING (id)";
    assert_holds(
        &against_staged("", &format!("SELECT id, name || ' ' AS name {joined}")),
        &[r#"Ann "Ann ""#],
    );
    let as_text = format!("SELECT id || '' AS id, name {joined}");
    assert_holds(&against_staged("destination.quote = 'text'", &as_text), &["differ in their quotes"]);
}

#[test]
fn order_count_and_columns_all_matter() {
    let joined = "FROM stage LEFT JOIN names USING (id)";
    assert_holds(
        &against_staged("", &format!("SELECT id, name {joined} ORDER BY id")),
        &["in another order"],
    );
    assert_holds(
        &against_staged("", &format!("SELECT id, name {joined} LIMIT 3")),
        &["3, not 4", "Cy (missing)"],
    );
    assert_holds(
        &against_staged("", &format!("SELECT id, name AS who {joined}")),
        &["id, who, not id, name"],
    );
}

#[test]
fn a_value_with_line_ends_is_one_row_and_is_shown_where_it_differs() {
    let script = r#"let text = "a\n"; dst.text = text.pad(200, "-") + "ours";"#;
    let sql = "SELECT 'a' || char(10) || printf('%.198c', '-') || char(27) AS text FROM stage";
    let shown = Case::new(&format!("staged.sql = {sql:?}"), script).compare("", 4).stderr;
    assert_holds(&shown, &["4 of 4 rows differ", "-ours", r"-\u{1b}"]);
}

#[test]
fn rejects_are_compared_even_without_a_reject_file() {
    let keys = "errors.max = 5\nstaged.sql = 'SELECT id FROM stage WHERE id < 3'";
    let case = Case::new(keys, r#"if src.id == 3 { reject("three"); } dst.id = src.id;"#);
    assert_holds(&case.compare("", 4).stderr, &["differs in rejects", "0, not 1", "three"]);
}

#[test]
fn what_a_lookup_writes_is_compared() {
    let keys = "lookups.mark.sql = 'UPDATE names SET note = random() WHERE id = ?'";
    let ended = Case::new(keys, r#"dst.n = lookup("mark", src.id);"#).call("compare job.toml --runs 2", "");
    assert_eq!(ended.code, 4);
    assert_holds(&ended.stderr, &["table names of ref.db", "≠ note"]);
    assert_holds(&ended.stdout, &["from one run to the next"]);
}

#[test]
fn a_column_left_to_a_random_default_is_passed_over_unless_the_script_writes_it() {
    let table = "destination = { table = 'out', before = \"CREATE TABLE out (id, tag DEFAULT (random()), at DEFAULT (datetime('now')))\" }";
    let ended = Case::new(table, "dst.id = src.id;").compare("", 0);
    assert_holds(&ended.stdout, &["not compared", "out.at, out.tag"]);
    let keys = format!("{table}\nstaged.sql = 'SELECT id, 2 AS tag FROM stage'");
    assert_holds(&Case::new(&keys, "dst.id = src.id; dst.tag = 1;").compare("", 4).stderr, &["≠ tag 1 2"]);
}

#[test]
fn a_failure_in_every_variant_is_that_failure() {
    let script = "dst.n = 6 / (src.id - 2);";
    assert_holds(&Case::new("", script).compare("", 1).stderr, &["in.csv", "row.rhai:1"]);
    let shown = Case::new("errors = { path = 'bad.csv', max = 0 }", script).compare("", 1).stderr;
    assert_holds(&shown, &["help: bad.csv has the rows"]);
}

#[test]
fn a_failure_in_some_variants_is_a_difference() {
    let case = Case::new("staged.sql = 'SELECT id FROM stage'", "dst.id = 6 / (src.id - 2);");
    assert_holds(&case.compare("", 4).stderr, &["\"staged\" differs in the outcome"]);
}

#[test]
fn what_run_refuses_is_refused() {
    for (keys, arguments, reason) in [
        ("destination.path = 'in.csv'", "", "also an input"),
        ("", "--html in.csv", "also an input"),
        ("destination = { database = 'names.sql', table = 'out' }", "", "cannot be written to"),
        ("destination = { database = 'nowhere/out.db', table = 'out' }", "", "does not exist"),
        ("destination.table = 'names'", "", "mode"),
        ("staged.sql = 'SELECT nothing_here FROM stage'", "", "nothing_here"),
    ] {
        let case = Case::new(keys, "dst.id = src.id;");
        case.folder.write("names.sql", NAMES);
        assert_holds(&case.compare(arguments, 2).stderr, &[reason]);
    }
}

#[test]
fn a_page_that_cannot_be_written_is_found_before_the_runs() {
    let ended = Case::new(LOOKUP, ENRICH).compare("--html nowhere/page.html", 1);
    assert_holds(&ended.stderr, &["cannot write the page"]);
    assert_eq!(ended.stdout, "");
}

#[test]
fn the_page_stands_alone_and_charts_cache_sizes() {
    let case = Case::new(&LOOKUP.replace(".name.", ".'<i>'."), r#"dst.name = lookup("<i>", src.id);"#);
    case.folder
        .write("in.csv", (0..100).fold("id\n".into(), |text: String, row| format!("{text}{}\n", row % 50)));
    let sizes = case.compare("--json --html page.html --variants auto", 0).json()["cache_sizes"].clone();
    assert_eq!(json!([sizes[0]["hit_rate"], sizes[1]["hit_rate"], sizes[2]]), json!([0.0, 0.5, null]));
    let page = case.folder.read("page.html");
    assert_holds(&page, &["Hit rate against cache size", "Time against cache size", "&lt;i&gt;"]);
    for unwanted in ["<i>", "<script", "http", "NaN"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn data_stays_text_and_secrets_stay_hidden() {
    let keys = "params.token = { env = 'TOKEN' }\ndestination.path = 'out-${token}.csv'
                staged.sql = 'SELECT id AS \"<b>\" FROM stage'";
    let case = Case::new(keys, r#"dst["<b>"] = "<script>" + params.token;"#);
    let ended = case.compare("--json --html page.html", 4);
    let page = case.folder.read("page.html");
    assert_holds(&page, &["&lt;script&gt;$TOKEN", "≠ &lt;b&gt;", "out-$TOKEN.csv"]);
    for text in [page, ended.stdout, ended.stderr, case.explain()] {
        assert!(!text.contains("hunter"), "{text}");
    }
}

#[test]
fn the_library_compares_in_its_own_process() {
    let case = Case::new(LOOKUP, "");
    let mut job = Job::load(case.folder.path("job.toml")).unwrap();
    job.set_script(ENRICH);
    let settings = Settings { variants: &[Variant::Full, Variant::Classic], ..Settings::default() };
    let comparison = job.compare(&Options::default(), &settings).unwrap();
    let classic = comparison.variants[0].figures.as_ref().unwrap();
    assert!(comparison.equal);
    assert_eq!((classic.queries, classic.peak_bytes), (Some(4), None));
}

#[test]
fn explain_shows_caches_sharing_and_unused_columns() {
    let keys = "lookups.a.sql = 'SELECT id, name, note FROM names WHERE id = ?'
        lookups.b.sql = 'SELECT id, name, note FROM names WHERE id = ?'
        lookups.slow = { sql = 'SELECT id FROM names WHERE name = ?', cache = 'none' }
        destination.table = 'out'";
    let script = r#"dst.a = lookup("a", src.id)?.name; dst.b = lookup("b", src.id)?.id; dst.c = lookup("slow", "Ann");"#;
    assert_holds(
        &Case::new(keys, script).explain(),
        &[
            "compiled to machine code Threads",
            "chunks run in parallel",
            "columns used: id columns never used: spare",
            "shares its cache with b",
            "INTEGER PRIMARY KEY",
            "columns never used: id, note",
            "CREATE INDEX",
            "Output to table out columns: a, b, c",
        ],
    );
}

#[test]
fn explain_quotes_the_lines_that_force_a_slower_plan() {
    let script = "dst.id = src.id;\nstate.total += src.id;";
    assert_holds(
        &Case::new("state.total = 0", script).explain(),
        &["one chunk at a time", "row.rhai:2 | state.total += src.id;", "Staged SQL none:"],
    );
}

#[test]
fn explain_shows_the_staged_sql() {
    let case = Case::new("staged.sql = 'SELECT id + 1 AS id FROM stage'", "dst.id = src.id + 1;");
    assert_holds(&case.explain(), &["Staged SQL SELECT id + 1 AS id FROM stage"]);
}

#[test]
fn staged_sql_is_derived_if_the_job_has_none() {
    let case = Case::new(LOOKUP, ENRICH);
    assert_holds(&case.explain(), &["Staged SQL", "JOIN names"]);
    assert_holds(&case.compare("--variants auto,staged", 0).stdout, &["Staged took", "All 2 variants agree"]);
}
