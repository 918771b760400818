//! Properties of the keyed modes, and the facts about SQLite that they rely on.

use rusqlite::types::{Value as SqlValue, ValueRef};
use tempfile::TempDir;

use super::field::Field;
use super::schema::Schema;
use super::*;
use crate::data::Kinds;
use crate::sqlite::Connection;

type Rows = Vec<Vec<Value<'static>>>;

/// A database, and a job that writes these columns to its table `t`.
struct Bench {
    job: Job,
    columns: Vec<Column>,
    databases: Databases,
    _folder: TempDir,
}

impl Bench {
    fn new(setup: &str, memory: &str, destination: &str, columns: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let text = format!(
            "database = 't.db'\nmemory = '{memory}'\nsource.path = '-'\n[destination]\ntable = 't'\n{destination}"
        );
        let job = Job::parse(&text, folder.path().join("job.toml")).unwrap().settled().unwrap();
        let columns =
            columns.iter().map(|&name| Column { name: name.into(), kinds: Kinds::ANY, likely: Kinds::ANY });
        let databases = Databases::open(&job, 1, true).unwrap();
        let bench = Self { columns: columns.collect(), databases, job, _folder: folder };
        bench.handle().lock().execute_batch(setup).unwrap();
        bench
    }

    fn handle(&self) -> Handle {
        self.databases.get(self.job.database.as_ref().unwrap()).connect().unwrap()
    }

    fn query(&self, sql: &str) -> Vec<Vec<SqlValue>> {
        select(&self.handle().lock(), sql)
    }

    fn table(&self) -> Table {
        let Self { job, columns, databases, .. } = self;
        let now = jiff::Timestamp::UNIX_EPOCH;
        let mut table =
            Table::open(job, &["destination"], &job.destination, columns, databases, now, false).unwrap();
        table.start().unwrap();
        table
    }

    /// Writes as the pump does, `batch` rows at a time. Gives the counts and the refused rows.
    fn load(&self, rows: &Rows, batch: usize) -> (TableReport, Vec<usize>) {
        let (Self { columns, databases, .. }, mut table) = (self, self.table());
        let (mut report, mut refused) = (TableReport::default(), Vec::new());
        let mut attempt = |rows: &[Vec<Value>]| {
            let mut buffer = RowBuffer::new(columns.len());
            rows.iter().flatten().for_each(|value| buffer.push(*value).unwrap());
            databases.savepoint().unwrap();
            let written = table.write(&buffer);
            databases.release(written.is_ok()).unwrap();
            match &written {
                Ok(counts) => report += *counts,
                Err(error) if error.kind() == ErrorKind::Row => table.rolled_back(),
                Err(error) => panic!("{error}"),
            }
            written.is_ok()
        };
        for (number, chunk) in rows.chunks(batch).enumerate() {
            if !attempt(chunk) {
                let failed = (0..chunk.len()).filter(|&row| !attempt(&chunk[row..=row]));
                refused.extend(failed.map(|row| number * batch + row));
            }
        }
        table.finish().unwrap();
        assert!(self.query("SELECT name FROM sqlite_schema WHERE name LIKE 'rowpump%'").is_empty());
        (report, refused)
    }
}

fn select(connection: &Connection, sql: &str) -> Vec<Vec<SqlValue>> {
    let mut statement = connection.prepare(sql).unwrap();
    let width = statement.column_count();
    let rows = statement.query_map([], |row| (0..width).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Batch sizes with memory budgets: row by row, with the snapshot, without it, and outgrowing it.
const WAYS: [(usize, &str); 4] = [(1, "1GB"), (70, "1GB"), (1000, "0B"), (9, "4KB")];

#[rustfmt::skip]
const TRICKY: &[Value] = {
    use Value::{Blob, Float, Int, Text};
    &[
        Int(7), Int(0), Int(-7), Int(1 << 53), Int(i64::MAX), Int(i64::MIN),
        Float(7.0), Float(-0.0), Float(7.5), Float(0.1),
        Text("7"), Text("007"), Text(" 7 "), Text("\t7\r\n"), Text("+7"), Text("7.0"), Text("7."), Text(".7e1"),
        Text("7.50"), Text("0.1"), Text("-0"), Text("0e9"), Text("9007199254740993"), Text("7 "), Text("7e"),
        Text("7x"), Text("0x7"), Text("- 7"), Text("."), Text(""), Text(" "), Text("inf"), Text("2024-03-01"),
        Text("a"), Text("A"), Text("a  "), Text("é"), Text("É"), Text("a\0b"), Text("A\0c"), Text("a\0"),
        Blob(b"7"), Blob(b"a"),
    ]
};

#[test]
fn values_are_stored_and_matched_as_sqlite_does_it() {
    let arena = Arena::new();
    for declared in ["INTEGER", "REAL", "NUMERIC", "TEXT", "", "TEXT COLLATE NOCASE", "COLLATE RTRIM"] {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(&format!("CREATE TABLE t(k {declared})")).unwrap();
        let field: Field = Schema::read(&connection, "t").unwrap().unwrap().fields.remove(0);
        let kept = TRICKY.iter().filter_map(|&value| Some((value, field.convert(value, &arena).ok()?)));
        // A float becomes the text that a CSV file would show, and SQLite drops the sign of zero.
        let kept: Vec<_> = kept.filter(|(_, form)| *form != ValueRef::Text(b"-0.0")).collect();
        assert!(kept.len() >= TRICKY.len() - 3);
        let mut insert = connection.prepare("INSERT INTO t VALUES (?)").unwrap();
        for (value, _) in &kept {
            crate::sqlite::bind(&mut insert, 1, *value).unwrap();
            insert.raw_execute().unwrap();
        }
        let held = select(&connection, "SELECT k FROM t");
        let mut equal = connection.prepare("SELECT k = ? FROM t").unwrap();
        for ((value, form), own) in kept.iter().zip(&held) {
            assert!(!field::differs(&[(&own[0]).into()], &[Some(*form)], 0..1), "{value:?} in {declared}");
            crate::sqlite::bind(&mut equal, 1, *value).unwrap();
            let answers = equal.raw_query().mapped(|row| row.get::<_, bool>(0));
            for (answer, other) in answers.zip(&held) {
                let matches = field.matches(*form, (&other[0]).into());
                assert_eq!(matches, answer.unwrap(), "{value:?} = {other:?} in {declared}");
            }
        }
    }
}

#[test]
fn an_upsert_equals_an_update_then_an_insert_for_each_row() {
    let tables = [
        "(k INTEGER, v CHECK (v < 4), w DEFAULT 9)",
        "(k INTEGER PRIMARY KEY, v, w DEFAULT 9)",
        "(k TEXT COLLATE NOCASE PRIMARY KEY, v, w DEFAULT 9) WITHOUT ROWID",
        "(k COLLATE RTRIM, v, w DEFAULT 9); CREATE INDEX by_key ON t(k)",
        "(k NUMERIC UNIQUE, v NOT NULL ON CONFLICT IGNORE, w DEFAULT 9); CREATE UNIQUE INDEX one ON t(v) WHERE v = 3",
    ];
    for (seed, table) in tables.iter().cycle().take(15).enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut row = || {
            let key = if random.bool() {
                Value::Int(random.i64(..200).rem_euclid(200))
            } else {
                pick(&mut random, TRICKY)
            };
            let mut value = || {
                pick(
                    &mut random,
                    &[1, 1, 1, 2, 3, 4]
                        .map(Value::Int)
                        .into_iter()
                        .chain([Value::Null, Value::Unassigned])
                        .collect::<Vec<_>>(),
                )
            };
            vec![if key == Value::Float(-0.0) { Value::Int(0) } else { key }, value(), value()]
        };
        let runs: [Rows; 2] = [(); 2].map(|()| (0..300).map(|_| row()).collect());
        let setup = format!("CREATE TABLE t{table}; INSERT OR IGNORE INTO t VALUES (5, 1, 1), (5, 2, 2)");

        let model = Connection::open_in_memory().unwrap();
        model.execute_batch(&setup).unwrap();
        let run = |sql: String, row: &[Value]| {
            let mut statement = model.prepare(&sql).unwrap();
            for index in 1..=statement.parameter_count() {
                crate::sqlite::bind(&mut statement, index, row[index - 1]).unwrap();
            }
            statement.raw_execute()
        };
        let apply = |row: &Vec<Value>| {
            let or = |column: usize, other| {
                if row[column] == Value::Unassigned { other } else { ["", "?2", "?3"][column] }
            };
            match run(
                format!("UPDATE OR ABORT t SET v = {}, w = {} WHERE k = ?1", or(1, "v"), or(2, "w")),
                row,
            )? {
                0 => run(format!("INSERT OR ABORT INTO t VALUES (?1, ?2, {})", or(2, "9")), row),
                changed => Ok(changed),
            }
        };
        let refused = runs
            .each_ref()
            .map(|rows| (0..rows.len()).filter(|&row| apply(&rows[row]).is_err()).collect::<Vec<_>>());

        let mut reports = Vec::new();
        for (batch, memory) in WAYS {
            let bench = Bench::new(&setup, memory, "mode = 'upsert'\nkey = ['k']", &["k", "v", "w"]);
            let loads = runs.each_ref().map(|rows| bench.load(rows, batch));
            assert_eq!(loads.clone().map(|(_, refused)| refused), refused, "seed {seed}");
            assert_eq!(bench.query("SELECT * FROM t"), select(&model, "SELECT * FROM t"), "seed {seed}");
            reports.push(loads);
        }
        assert!(reports.iter().all(|report| *report == reports[0]), "seed {seed}");
    }
}

#[test]
fn batches_keep_each_rows_defaults_and_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows = Rows::new();
    while rows.len() < 1000 {
        let shape = [(); 2].map(|()| pick(&mut random, &[Value::Int(1), Value::Null, Value::Unassigned]));
        rows.extend(vec![shape.to_vec(); pick(&mut random, &[1, 2, 64, 150])]);
    }
    let bench = Bench::new("CREATE TABLE t(a DEFAULT (2 + 3), b DEFAULT 5)", "1GB", "", &["a", "b"]);
    assert_eq!(bench.load(&rows, 500).0.inserted, rows.len() as u64);
    let stored = |value: &Value| match *value {
        Value::Int(number) => SqlValue::Integer(number),
        Value::Unassigned => SqlValue::Integer(5),
        _ => SqlValue::Null,
    };
    let expected: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(stored).collect()).collect();
    assert_eq!(bench.query("SELECT * FROM t"), expected);
}

#[test]
fn a_row_cannot_refer_to_a_later_row_of_its_batch() {
    let rows: Rows =
        (0..200).map(|id| vec![Value::Int(id), Value::Int(if id == 3 { 4 } else { 0 })]).collect();
    let bench = Bench::new("CREATE TABLE t(id PRIMARY KEY, boss REFERENCES t)", "1GB", "", &["id", "boss"]);
    assert_eq!(bench.load(&rows, 200).1, [3]);
}

const DIMENSION: &str = "mode = 'dimension'\nkey = ['k']\neffective = 'day'\nversioned = ['city']
overwrite = ['email']\ncurrent = 'now'";
const CHANGES: [&str; 5] = ["k", "day", "city", "email", "phone"];

/// Each of these queries finds a fault in a dimension.
const FAULTS: [&str; 4] = [
    "SELECT k FROM t GROUP BY k HAVING sum(now) != 1 OR count(DISTINCT quote(email)) != 1",
    "SELECT k FROM t WHERE valid_from >= valid_to OR now != (valid_to = '9999-12-31')",
    "SELECT k FROM (SELECT *, row_number() OVER by_date AS position,
     lead(valid_from, 1, '9999-12-31') OVER by_date AS next
     FROM t WINDOW by_date AS (PARTITION BY k ORDER BY valid_from)) WHERE version != position OR valid_to != next",
    "SELECT id FROM t GROUP BY id HAVING count(*) > 1 OR id IS NULL",
];

/// Each version has the city of each of its days' last rows, the phone of its own last row, and the email
/// of its key's last row.
fn assert_last_rows_win(bench: &Bench, loaded: &[&[Value]]) {
    let query = "SELECT k, valid_from, valid_to, concat(city), concat(email), concat(phone) FROM t";
    for version in bench.query(query) {
        let [SqlValue::Integer(key), SqlValue::Text(from), SqlValue::Text(to), held @ ..] = &version[..]
        else {
            panic!("{version:?}");
        };
        let holds = |row: &[Value], column: usize| {
            assert_eq!(held[column - 2], row[column].to_string().into(), "{row:?} in {version:?}")
        };
        let of_key: Vec<_> = loaded.iter().filter(|row| row[0] == Value::Int(*key)).collect();
        let mut own: Vec<_> = of_key.iter().filter(|row| (from..to).contains(&&row[1].to_string())).collect();
        holds(of_key[of_key.len() - 1], 3);
        holds(own[own.len() - 1], 4);
        own.sort_by_key(|row| row[1].to_string());
        own.chunk_by(|a, b| a[1] == b[1]).for_each(|day| holds(day[day.len() - 1], 2));
    }
}

#[test]
fn a_dimension_holds_each_keys_history_in_whatever_order_it_comes() {
    const COLUMNS: &str = "k, city CHECK (city IS NOT 3), email, phone, version, valid_from, valid_to, now";
    let setups = [
        String::new(),
        format!("CREATE TABLE t(id, {COLUMNS})"),
        format!(
            "CREATE TABLE t(id, {COLUMNS}, PRIMARY KEY (k, version)) WITHOUT ROWID;
             CREATE UNIQUE INDEX one ON t(k) WHERE now"
        ),
    ];
    for (seed, setup) in setups.iter().cycle().take(18).enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut row = || {
            let (key, day) =
                (Value::Int(random.i64(0..40)), Value::Date(jiff::civil::date(2024, 1, random.i8(1..10))));
            let mut value = || {
                pick(&mut random, &[Value::Null, Value::Int(1), Value::Int(1), Value::Int(1), Value::Int(3)])
            };
            vec![key, day, value(), value(), value()]
        };
        let mut rows: Rows = (0..300).map(|_| row()).collect();
        if seed % 2 == 0 {
            rows.sort_by_key(|row| row[1].to_string());
        }
        let mut results = Vec::new();
        for (batch, memory) in WAYS {
            let bench = Bench::new(setup, memory, &format!("{DIMENSION}\nsurrogate = 'id'"), &CHANGES);
            let (report, refused) = bench.load(&rows, batch);
            assert_eq!(
                (report.inserted + report.updated + report.unchanged) as usize + refused.len(),
                rows.len()
            );
            FAULTS.iter().for_each(|query| assert_eq!(bench.query(query), [[]; 0], "seed {seed}: {query}"));
            let table = bench.query("SELECT * FROM t");
            assert_eq!(bench.load(&rows, batch).1, refused, "seed {seed}");
            assert_eq!(bench.query("SELECT * FROM t"), table, "seed {seed}: a rerun changed the table");

            let loaded = (0..rows.len()).filter(|row| !refused.contains(row)).map(|row| &rows[row][..]);
            assert_last_rows_win(&bench, &loaded.collect::<Vec<_>>());
            results.push((report, refused, table));
        }
        assert!(results.iter().all(|result| *result == results[0]), "seed {seed}");
    }
}

#[test]
fn values_of_every_kind_and_length_are_found_unchanged() {
    let long: &str = "x".repeat(300).leak();
    let sized = (0..long.len())
        .flat_map(|length| [Value::Text(&long[..length]), Value::Blob(&long.as_bytes()[..length])]);
    let rows: Rows = sized
        .chain([Value::Float(0.5), Value::Int(i64::MIN)])
        .map(|value| vec![value, Value::Null, value])
        .collect();
    let bench =
        Bench::new("CREATE TABLE t(k, n, v)", "1GB", "mode = 'upsert'\nkey = ['k']", &["k", "n", "v"]);
    assert_eq!(bench.load(&rows, 500).0.inserted, rows.len() as u64);
    assert_eq!(bench.load(&rows, 500).0.unchanged, rows.len() as u64);
}

#[test]
fn an_upsert_sees_what_another_program_wrote_between_commits() {
    let mut bench = Bench::new("", "1GB", "mode = 'upsert'\nkey = ['k']\ncommit_every = 1", &["k"]);
    bench.databases = Databases::open(&bench.job, 1, false).unwrap();
    bench.handle().lock().execute_batch("CREATE TABLE t(k)").unwrap();
    let mut table = bench.table();
    let mut write = |key| {
        let mut rows = RowBuffer::new(1);
        rows.push(Value::Int(key)).unwrap();
        table.write(&rows).unwrap()
    };
    assert_eq!(write(1), TableReport::INSERTED);
    bench.databases.commit(false).unwrap();
    Connection::open(bench.job.database.as_ref().unwrap())
        .unwrap()
        .execute("INSERT INTO t VALUES (2)", [])
        .unwrap();
    assert_eq!(write(2), TableReport::UNCHANGED);
}
