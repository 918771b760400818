//! The shortcut gives SQLite's rows, or none.

use fastrand::Rng;
use tempfile::TempDir;

use super::*;
use crate::job::Job;
use crate::sqlite::{self, Databases};

const COLUMNS: [&str; 7] = ["a", "b", "c", "id", "rowid", "NULL", "stored"];

fn any_value(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0 => "NULL".into(),
        1 => rng.i64(-1..3).to_string(),
        2 | 3 => (rng.i64(..) >> rng.u32(..64)).to_string(),
        4 => format!("{:?}", rng.f64() * 1e6),
        5 => format!("randomblob({})", rng.u32(..1500)),
        6 => format!("'é' || hex(randomblob({}))", rng.u32(..1500)),
        _ => "''".into(),
    }
}

/// A folder whose `ref.db` has a table `t` with gaps, long rows and pages out of order.
fn generated(rng: &mut Rng, page_size: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut sql = format!(
        "PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = {}; PRAGMA synchronous = OFF; BEGIN;
         CREATE TABLE t(a, doubled AS (a || a), id INTEGER PRIMARY KEY, b REAL, stored AS (-id) STORED, c TEXT);",
        rng.u8(..2)
    );
    for row in 0..rng.usize(..1200) {
        let id = if rng.u8(..8) == 0 { rng.i64(..) >> rng.u32(1..64) } else { row as i64 };
        let [a, b, c] = [(); 3].map(|()| any_value(rng));
        sql += &format!("REPLACE INTO t(id, a, b, c) VALUES ({id}, {a}, {b}, {c});");
    }
    sql += &format!("DELETE FROM t WHERE id % {} = 0; COMMIT", rng.u32(2..200));
    write(&folder, &sql);
    folder
}

fn write(folder: &TempDir, sql: &str) -> Connection {
    let connection = Connection::open(folder.path().join("ref.db")).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

/// Lends `work` the b-tree for `sql` if there is one, and the connection.
fn with_btree<T>(folder: &TempDir, sql: &str, work: impl FnOnce(Option<Btree>, &Connection) -> T) -> T {
    let text = "database = 'ref.db'\nsource.table = 't'";
    let job = Job::parse(text, folder.path().join("job.toml")).unwrap().settled().unwrap();
    let databases = Databases::open(&job, 1, false).unwrap();
    let database = databases.get(job.database.as_ref().unwrap());
    let handle = database.connect().unwrap();
    let connection = handle.lock();
    let projection = Projection::of(&connection, sql, |_| true);
    work(projection.as_ref().and_then(|projection| database.btree(&connection, projection)), &connection)
}

fn by_sqlite(connection: &Connection, sql: &str) -> Vec<String> {
    let mut statement = connection.prepare(sql).unwrap();
    let width = statement.column_count();
    let shown = |row: &rusqlite::Row| {
        Ok(format!("{:?}", Vec::from_iter((0..width).map(|column| sqlite::value(row, column).unwrap()))))
    };
    statement.raw_query().mapped(shown).map(Result::unwrap).collect()
}

fn scanned(btree: Option<Btree>) -> Option<Vec<String>> {
    let mut rows = Vec::new();
    btree?.scan(|row| Some(row).map(|row| rows.push(format!("{row:?}"))))?;
    Some(rows)
}

#[test]
fn scans_and_seeks_equal_sqlite() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let folder = generated(rng, [512, 512, 4096, 65_536][seed as usize % 4]);
        let columns: Vec<_> = (0..rng.usize(1..9)).map(|_| COLUMNS[rng.usize(..COLUMNS.len())]).collect();
        let sql = format!("SELECT {} FROM t", columns.join(", "));
        with_btree(&folder, &sql, |btree, connection| {
            let mut rowids: Vec<i64> =
                (0..100).map(|_| rng.i64(-20..1300)).chain([i64::MIN, i64::MAX]).collect();
            rowids.sort_unstable();
            let mut found = Vec::new();
            let keep = |row: Option<&[Value]>| found.push(row.map(|row| format!("{row:?}")));
            btree.as_ref().unwrap().seek(&rowids, keep).unwrap();
            let expected = |rowid| by_sqlite(connection, &format!("{sql} WHERE rowid = {rowid}")).pop();
            assert_eq!(found, Vec::from_iter(rowids.iter().map(expected)), "seed {seed}");
            assert_eq!(scanned(btree), Some(by_sqlite(connection, &sql)), "seed {seed}");
        });
    }
}

#[test]
fn the_unusual_is_left_to_sqlite() {
    let plain = "CREATE TABLE t(a, b); INSERT INTO t VALUES (1, 'x');";
    let cases = [
        (plain.into(), "SELECT a FROM t", true),
        (format!("{plain} CREATE VIEW v AS SELECT b AS c FROM t"), "SELECT * FROM v", true),
        (format!("PRAGMA journal_mode = WAL; {plain}"), "SELECT a FROM t", true),
        (plain.into(), "SELECT a FROM t WHERE b = 'y'", false),
        (plain.into(), "SELECT -a FROM t", false),
        (plain.into(), "SELECT DISTINCT a FROM t", false),
        (plain.into(), "SELECT a FROM t LIMIT 1", false),
        (plain.into(), "SELECT a FROM t ORDER BY rowid DESC", false),
        (plain.into(), "SELECT name FROM sqlite_schema", false),
        (format!("{plain} CREATE INDEX i ON t(b)"), "SELECT b FROM t INDEXED BY i", false),
        (format!("{plain} ALTER TABLE t ADD c DEFAULT 7"), "SELECT c FROM t", false),
        (format!("{plain} UPDATE t SET b = CAST(x'ff' AS TEXT)"), "SELECT b FROM t", false),
        (format!("PRAGMA encoding = 'UTF-16'; {plain}"), "SELECT b FROM t", false),
        ("CREATE TABLE t(a PRIMARY KEY, b) WITHOUT ROWID".into(), "SELECT b FROM t", false),
    ];
    for (setup, sql, is_read) in cases {
        let folder = TempDir::new().unwrap();
        write(&folder, &setup);
        assert_eq!(with_btree(&folder, sql, |btree, _| scanned(btree).is_some()), is_read, "{setup} {sql}");
    }
}

#[test]
fn a_write_ahead_log_is_never_overlooked() {
    let folder = TempDir::new().unwrap();
    write(&folder, "PRAGMA journal_mode = WAL; CREATE TABLE t(a); INSERT INTO t VALUES (1)");
    let writer = with_btree(&folder, "SELECT a FROM t", |btree, _| {
        let writer = write(&folder, "UPDATE t SET a = 2; PRAGMA wal_checkpoint");
        assert_eq!(scanned(btree).unwrap(), ["[Int(1)]"]);
        writer
    });
    writer.execute_batch("UPDATE t SET a = 3").unwrap();
    assert!(with_btree(&folder, "SELECT a FROM t", |btree, _| btree.is_none()));
}

#[test]
fn damaged_pages_end_the_walk() {
    let rng = &mut Rng::with_seed(1);
    let folder = generated(rng, 512);
    let path = folder.path().join("ref.db");
    let whole = std::fs::read(&path).unwrap();
    let is_refused = |_: &usize| {
        let mut bytes = whole.clone();
        for _ in 0..40 {
            // The start of a page holds its kind, its count and where its cells are.
            let within = if rng.bool() { rng.usize(..16) } else { rng.usize(..512) };
            bytes[rng.usize(1..whole.len() / 512) * 512 + within] = rng.u8(..);
        }
        std::fs::write(&path, bytes).unwrap();
        with_btree(&folder, "SELECT a, c FROM t", |btree, _| {
            let sought = btree.as_ref().unwrap().seek(&Vec::from_iter(0..300), |_| {});
            btree.unwrap().scan(|_| Some(())).and(sought).is_none()
        })
    };
    assert!((0..100).filter(is_refused).count() > 50);
}
