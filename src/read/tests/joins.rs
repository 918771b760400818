//! Joins, against those of SQLite.

use fastrand::Rng;
use rusqlite::types::Value as Sql;

use super::{Folder, assert_refused, assert_rows};

fn rows(
    connection: &rusqlite::Connection,
    sql: &str,
    show: impl Fn(Sql) -> String,
    separator: &str,
) -> Vec<String> {
    let mut statement = connection.prepare(sql).unwrap();
    let width = statement.column_count();
    let row = |row: &rusqlite::Row| {
        Ok(Vec::from_iter((0..width).map(|column| show(row.get_unwrap(column)))).join(separator))
    };
    statement.query_map([], row).unwrap().map(Result::unwrap).collect()
}

fn literal(value: Sql) -> String {
    match value {
        Sql::Null => "()".into(),
        Sql::Integer(number) => number.to_string(),
        Sql::Real(number) => crate::data::Value::Float(number).to_string(),
        Sql::Text(text) => format!("{text:?}"),
        Sql::Blob(bytes) => hex::encode(bytes),
    }
}

/// Fills the table `name`, and returns the keys of a source that has its rows: in a file or in the table.
fn side(rng: &mut Rng, folder: &Folder, name: &str, mixed: bool) -> String {
    let connection = folder.database();
    let numbers = [
        "NULL",
        "0",
        "1",
        "10",
        "2",
        "-1",
        "-10",
        "9007199254740993",
        "1.0",
        "0.05",
        "-0.5",
        "9007199254740992.0",
        "1e300",
        "2e19",
        "-1e300",
        "-1.25",
        "'1'",
        "x'00'",
        "x''",
    ];
    let texts =
        ["NULL", "''", "'a'", "'A'", "'é'", "'a long key that is alike 1'", "'a long key that is alike 0'"];
    let row = |id| {
        format!(
            "({}, {}, {id})",
            numbers[rng.usize(..if mixed { numbers.len() } else { 8 })],
            texts[rng.usize(..texts.len())]
        )
    };
    let values: Vec<String> = (0..60).map(row).collect();
    let (count, order) = (rng.usize(..=60), if rng.bool() { "1, 2, 3" } else { "3" });
    let sql = format!(
        "DROP TABLE IF EXISTS {name}; CREATE TABLE {name}(k, t TEXT COLLATE NOCASE, {name}_id INT);
         INSERT INTO {name} SELECT * FROM (VALUES {}) ORDER BY {order} LIMIT {count}",
        values.join(", ")
    );
    connection.execute_batch(&sql).unwrap();
    if mixed || rng.u8(..3) == 0 {
        // With `nulls`, rowpump does the sorting.
        return format!(
            "database = 'in.db'\ntable = '{name}'\n{}",
            if rng.bool() { "nulls = ['?']" } else { "" }
        );
    }
    let order = if rng.bool() { "k, t COLLATE BINARY, 3" } else { "3" };
    let lines = rows(&connection, &format!("SELECT * FROM {name} ORDER BY {order}"), literal, ",");
    folder.put(&format!("{name}.csv"), format!("k,t,{name}_id\n{}", lines.join("\n")));
    format!("path = '{name}.csv'\nnulls = ['()']\ntypes = {{ k = 'int', {name}_id = 'int' }}")
}

#[test]
fn joins_equal_those_of_sqlite() {
    let folder = Folder::new();
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (kind, memory, mixed) = (
            ["inner", "left", "right", "full"][rng.usize(..4)],
            [1, 2000, 1 << 30][rng.usize(..3)],
            rng.u8(..3) == 0,
        );
        let (left, right) = (side(&mut rng, &folder, "a", mixed), side(&mut rng, &folder, "b", mixed));
        let both = "coalesce(a.t, b.t)";
        let (on, columns, condition, order) = match rng.bool() {
            true => (
                "['k', 't']",
                format!("{both}, a_id, b_id"),
                "AND a.t = b.t COLLATE BINARY",
                format!(", {both} COLLATE BINARY"),
            ),
            false => ("['k']", "a.t, a_id, b.t, b_id".into(), "", String::new()),
        };
        let job = format!(
            "memory = {memory}\n[source]\n{left}\n[source.join]\n{right}\non = {on}\nkind = '{kind}'\nprefix = 'r_'"
        );
        let sql = format!(
            "SELECT coalesce(a.k, b.k), {columns} FROM a {kind} JOIN b ON a.k = b.k {condition}
             ORDER BY 1 {order}, a_id NULLS LAST, b_id"
        );
        let reading = folder.read_in_chunks(&job, &[], rng.usize(1..500)).unwrap();
        let (mut ours, mut theirs) = (reading.rows, rows(&folder.database(), &sql, literal, " "));
        // SQL promises no order among rows with one key.
        let keys = |rows: &[String]| {
            rows.iter()
                .map(|row| row.split(' ').next().unwrap().trim_end_matches(".0").to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(keys(&ours), keys(&theirs), "{job}");
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs, "{job}");
    }
}

fn join(left: &str, right: &str, keys: &str) -> crate::Result<super::Reading> {
    let folder = Folder::new().with("a.csv", left).with("b.csv", right);
    folder.read(
        &format!("memory = 400\n[source]\npath = 'a.csv'\njoin.path = 'b.csv'\njoin.on = ['k']\n{keys}"),
        &[],
    )
}

#[test]
fn rows_with_one_key_keep_their_order() {
    let reading =
        join("k,x\n2,1\n1,2\n2,3\n", "k,y\n2,4\n3,5\n2,6\n", "types.x = 'int'\njoin.types.y = 'int'")
            .unwrap();
    assert_rows(&reading, &["\"2\" 1 4", "\"2\" 1 6", "\"2\" 3 4", "\"2\" 3 6"]);
}

#[test]
fn disorder_is_noticed_far_into_a_file() {
    let left: String = (1..40_000).chain([0]).map(|key| format!("{key}\n")).collect();
    let folder = Folder::new().with("a.csv", format!("k\n{left}")).with("b.csv", "k\n0\n7\n");
    let job =
        "[source]\npath = 'a.csv'\ntypes.k = 'int'\njoin = { path = 'b.csv', types.k = 'int', on = ['k'] }";
    assert_rows(&folder.read_in_chunks(job, &[], 1 << 16).unwrap(), &["0", "7"]);
}

#[test]
fn numbers_and_dates_match_by_value() {
    let numbers = join("k\n1.50\n2.0\n", "k\n2\n", "types.k = 'decimal'\njoin.types.k = 'int'").unwrap();
    assert_rows(&numbers, &["2.0"]);
    let dates = join(
        "k\n13/01/2024\n",
        "k\n2024-01-13 00:00\n2024-01-13 09:00\n",
        "types.k = 'date'\njoin.types.k = 'datetime'",
    );
    assert_rows(&dates.unwrap(), &["2024-01-13"]);
}

#[test]
fn bad_records_of_either_side_are_rejected_with_their_place() {
    let keys = "types = { k = 'int', x = 'int' }\njoin.types.k = 'int'";
    let reading = join("k,x\n1,1\nz,2\n1,y\n", "k,y\n1,a\n1\n", keys).unwrap();
    assert_rows(
        &reading,
        &["! b.csv, line 3", "1 1 \"a\"", "! a.csv, line 3: column `k`", "! a.csv, line 4: column `x`"],
    );
}

#[test]
fn a_side_may_be_many_files_or_a_window() {
    let folder = Folder::new()
        .with("a1.csv", "k\n3\n1\n")
        .with("a2.csv", "k\n2\n4\n")
        .with("b.csv", "k\n4\n1\n2\n3\n5\n");
    let job = "[source]\npath = 'a?.csv'\njoin = { path = 'b.csv', on = ['k'], first_row = 2, last_row = 4 }";
    assert_eq!(folder.read(job, &[]).unwrap().files, ["a1.csv", "a2.csv", "a1.csv"]);
}

#[test]
fn mistakes_name_their_remedy() {
    assert_refused(join("k,v\n", "k,v\n", ""), "prefix");
    assert_refused(join("k\n", "k\n", "types.k = 'int'"), "same type");
    assert_refused(join("k\n", "j\n", ""), "b.csv has no column `k`");
    assert_refused(join("k\n", "k\n", "join.right_on = ['k', 'j']"), "as many");
    assert_refused(join("k\n", "k\n", "kind = 'left'"), "belongs in [source.join]");
}
