//! Transactions, snapshots, messages and footprints, on real database files.

use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::ErrorKind;
use crate::data::{Arena, Value};

const READS: &str = "lookups.v.sql = 'SELECT 1'";
const WRITES: &str = "destination.table = 't'";

/// A folder with `ref.db`, built by `setup` unless that is empty, and a job that uses it.
fn job_on(setup: &str, keys: &str) -> (TempDir, PathBuf, Job) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("ref.db");
    if !setup.is_empty() {
        Connection::open(&file).unwrap().execute_batch(setup).unwrap();
    }
    let text = format!("database = 'ref.db'\nsource.path = '-'\nlimits.lock_wait = 0.01\n{keys}");
    let job = Job::parse(&text, folder.path().join("job.toml")).unwrap().settled().unwrap();
    (folder, file, job)
}

fn count(connection: &Connection) -> i64 {
    connection.query_row("SELECT count(*) FROM t", [], |row| row.get(0)).unwrap()
}

#[test]
fn a_new_database_stays_only_once_committed() {
    let (_folder, file, job) = job_on("", WRITES);
    for (rehearsal, commit) in [(true, false), (false, false), (false, true)] {
        let databases = Databases::open(&job, 1, rehearsal).unwrap();
        databases.get(&file).run_script(&job, &[], "CREATE TABLE t(n)").unwrap();
        assert_eq!(file.exists(), !rehearsal);
        if commit {
            databases.commit(false).unwrap();
        }
        drop(databases);
        assert_eq!(file.exists(), commit);
    }
}

#[test]
fn a_database_that_is_only_read_is_never_created() {
    let (_folder, file, job) = job_on("", READS);
    assert_eq!(Databases::open(&job, 1, false).err().unwrap().kind(), ErrorKind::Mistake);
    assert!(!file.exists());
}

#[test]
fn all_readers_see_one_snapshot() {
    for mode in ["wal", "delete"] {
        let (_folder, file, job) = job_on(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE t(n)"), READS);
        let databases = Databases::open(&job, 2, false).unwrap();
        let other = Connection::open(&file).unwrap();
        other.busy_timeout(std::time::Duration::ZERO).unwrap();
        assert_eq!(other.execute("INSERT INTO t VALUES (1)", []).is_ok(), mode == "wal");
        let handles: Vec<_> = (0..20).map(|_| databases.get(&file).connect().unwrap()).collect();
        assert!(handles.iter().all(|handle| count(&handle.lock()) == 0));
    }
}

#[test]
fn a_second_writer_is_told_of_the_lock() {
    let (_folder, _, job) = job_on("CREATE TABLE t(n)", WRITES);
    let _first = Databases::open(&job, 1, false).unwrap();
    assert!(Databases::open(&job, 1, false).err().unwrap().to_string().contains("lock_wait"));
}

#[test]
fn nothing_is_written_after_sqlite_rolls_back() {
    let (_folder, file, job) = job_on("CREATE TABLE t(n UNIQUE ON CONFLICT ROLLBACK)", WRITES);
    let databases = Databases::open(&job, 1, false).unwrap();
    let database = databases.get(&file);
    let handle = database.connect().unwrap();
    let insert =
        || handle.lock().execute("INSERT INTO t VALUES (1)", []).map_err(|cause| database.error(cause));
    insert().unwrap();
    assert_eq!(insert().unwrap_err().kind(), ErrorKind::Failure);
    assert_eq!(insert().unwrap_err().kind(), ErrorKind::Failure);
    assert!(databases.commit(false).is_err());
    assert_eq!(count(&Connection::open(&file).unwrap()), 0);
}

#[test]
fn savepoints_nest() {
    let (_folder, file, job) = job_on("CREATE TABLE t(n)", WRITES);
    let databases = Databases::open(&job, 1, false).unwrap();
    for _ in 0..2 {
        databases.savepoint().unwrap();
        databases.get(&file).run_script(&job, &[], "INSERT INTO t VALUES (1)").unwrap();
    }
    databases.release(false).unwrap();
    databases.release(true).unwrap();
    databases.commit(true).unwrap();
    assert_eq!(count(&Connection::open(&file).unwrap()), 1);
}

#[test]
fn mistakes_in_sql_are_explained() {
    let (_folder, file, job) = job_on("CREATE TABLE orders(amount)", WRITES);
    let databases = Databases::open(&job, 1, false).unwrap();
    for (sql, expected) in [
        ("SELECT * FROM ordres", "did you mean `orders`"),
        ("SELECT \"amuont\" FROM orders", "did you mean `amount`"),
        ("INSERT INTO orders(amuont) VALUES (1)", "did you mean `amount`"),
        ("SELECT 1; /* done */ commit", "COMMIT is not allowed"),
        ("ATTACH 'other.db' AS other", "ATTACH is not allowed"),
        ("SELECT $missing", "no parameter `missing`"),
        ("SELECT ?", "nothing fills"),
    ] {
        let error = databases.get(&file).run_script(&job, &["destination"], sql).unwrap_err();
        assert!(error.kind() == ErrorKind::Mistake && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_footprint_reaches_through_views_triggers_and_foreign_keys() {
    let setup = "CREATE TABLE a(id PRIMARY KEY); CREATE TABLE b(id REFERENCES a ON DELETE CASCADE);
        CREATE TABLE Log(id); CREATE VIEW ab AS SELECT id FROM a JOIN b USING (id);
        CREATE TRIGGER note AFTER DELETE ON b BEGIN INSERT INTO log VALUES (old.id); END";
    let (_folder, file, job) = job_on(setup, WRITES);
    let databases = Databases::open(&job, 1, false).unwrap();
    let database = databases.get(&file);
    let of = |sql| database.footprint(&database.connect().unwrap().lock(), sql).unwrap();
    let names = |tables: Tables| tables.into_iter().map(|(_, name)| name).collect::<Vec<_>>();
    assert_eq!(names(of("SELECT 1 FROM ab WHERE id = ?").reads), ["a", "b"]);
    assert_eq!(names(of("DELETE FROM a WHERE id = ?").writes), ["a", "b", "log"]);
    assert_eq!(names(of("DELETE FROM log").writes), ["log"]);
    assert!(
        of("INSERT INTO log VALUES (?)").only_adds && !of("REPLACE INTO log(rowid) VALUES (?)").only_adds
    );
    for sql in [
        "SELECT random()",
        "SELECT date('NOW')",
        "SELECT time()",
        "SELECT strftime('%f')",
        "SELECT CURRENT_TIME",
    ] {
        assert!(!of(sql).deterministic, "{sql}");
    }
    assert!(of("SELECT date(?), strftime('%Y', id), upper(id) FROM a").deterministic);
}

#[test]
fn a_decimal_becomes_a_number_only_with_all_its_digits() {
    let arena = Arena::new();
    let form = |text: &str| stored(Value::Decimal(text.parse().unwrap()), &arena).ok();
    assert_eq!(form("5.00"), Some(Value::Float(5.0)));
    assert_eq!(form("0.30000000000000004"), Some(Value::Float(0.1 + 0.2)));
    assert_eq!(form("9007199254740993"), Some(Value::Int(9_007_199_254_740_993)));
    assert_eq!(form("12345678901234567.89"), None);
}
