//! What each cache saves, and when it gives way.

use Value::{Int, Null, Text};

use super::*;

const BY_ID: &str = "lookups.v.sql = 'SELECT v FROM r WHERE id = ?'\n";

/// A table `r` of `rows` rows, with an index on `id` and none on `k`.
fn numbered(rows: u32) -> TempDir {
    folder_with(&format!(
        "CREATE TABLE r(id INTEGER PRIMARY KEY, k TEXT, v INTEGER);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
         INSERT INTO r SELECT i, 'k' || i, i * 10 FROM n"
    ))
}

#[test]
fn a_partial_cache_remembers_misses_and_forgets_the_least_recent() {
    let folder = numbered(3);
    let mut run =
        Run::start(&folder, &format!("{BY_ID}lookups.v.cache_rows = 2"), Cache::Partial, 0).unwrap();
    let results = [9, 1, 9, 2, 9, 1].map(|id| run.row(&[Int(id)]));
    assert_eq!(results, ["()", "10", "()", "20", "()", "10"]);
    let report = run.report();
    assert_eq!((report.calls, report.cache_hits, report.queries, report.not_found), (6, 2, 4, 3));
}

#[test]
fn usual_statements_take_one_query_for_all_keys() {
    let folder = folder_with(
        "CREATE TABLE r(k TEXT, since TEXT, until TEXT, v INTEGER); CREATE INDEX by_k ON r(k, since);
         CREATE TABLE plain AS SELECT * FROM r; CREATE VIEW shown AS SELECT k AS code, v FROM r WHERE v = 1;
         INSERT INTO r VALUES ('a', '2024-01-01', '2024-03-01', 1), ('a', '2024-03-01', NULL, 2);
         INSERT INTO plain SELECT * FROM r ORDER BY v DESC",
    );
    for (sql, expected) in [
        ("SELECT v FROM r WHERE k = ?", "1"),
        ("SELECT v FROM plain WHERE k IS ?", "2"),
        ("SELECT sum(v) FROM plain WHERE k = ?", "3"),
        ("SELECT DISTINCT k FROM plain WHERE upper(k) = upper(?)", "\"a\""),
        ("SELECT [v] FROM \"shown\" WHERE code == :code; -- a view", "1"),
        ("SELECT v FROM r WHERE k = ? AND since <= ? ORDER BY since DESC LIMIT 1", "2"),
        ("SELECT v FROM r WHERE k = ? AND since <= ? AND ? < coalesce(until, '9999')", "2"),
        ("SELECT v FROM r WHERE k = ?1 AND since <= date(?2) AND (until IS NULL OR date(?2) < until)", "2"),
        ("SELECT v FROM plain WHERE ?2 BETWEEN since AND until", "()"),
    ] {
        let mut run = Run::start(&folder, &format!("lookups.v.sql = {sql:?}"), Cache::Full, 0).unwrap();
        for second in 0..60 {
            let time = format!("2024-03-01 00:00:{second:02}");
            assert_eq!(run.row(&[Text("a"), Text(&time), Text(&time)]), expected, "{sql}");
        }
        let report = run.report();
        assert_eq!((report.queries, report.cache_hits), (1, 60), "{sql}: {}", run.catalog.describe()[0]);
    }
}

#[test]
fn auto_loads_for_many_keys_and_not_for_a_few() {
    let folder = numbered(20_000);
    for (distinct, loads) in [(20, false), (20_000, true)] {
        let mut run = Run::start(&folder, BY_ID, Cache::Auto, 20_000).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for id in (0..2000).map(|_| rng.i64(1..=distinct)) {
            assert_eq!(run.row(&[Int(id)]), (id * 10).to_string());
        }
        assert_eq!(run.report().preload.is_some(), loads);
    }
}

#[test]
fn a_table_that_does_not_fit_is_queried() {
    let folder = numbered(5000);
    let mut run = Run::start(&folder, &format!("memory = '10KB'\n{BY_ID}"), Cache::Full, 0).unwrap();
    assert!((1..=5000).all(|id| run.row(&[Int(id)]) == (id * 10).to_string()));
    let report = run.report();
    assert!(report.preload.unwrap().contains("does not fit") && report.out_of_memory);
}

#[test]
fn answers_fetched_ahead_are_the_same() {
    let folder = numbered(50_000);
    let mut run = Run::start(&folder, BY_ID, Cache::Auto, 900).unwrap();
    for chunk in 0..3 {
        let ids: Vec<i64> = (0..300).map(|call| 1 + (chunk * 300 + call) * 7919 % 50_000).collect();
        run.lookups.anticipate(&run.catalog, 0, ids.iter().map(|id| [Int(*id)].into_iter()));
        // In the last chunk the script passes over most rows, and their keys are not fetched.
        let called: Vec<_> = ids.iter().step_by(if chunk == 2 { 3 } else { 1 }).collect();
        for (part, queries) in called.chunks(50).zip(if chunk == 2 { [50, 50, 0] } else { [300, 0, 0] }) {
            assert!(part.iter().all(|id| run.row(&[Int(**id)]) == (*id * 10).to_string()));
            assert_eq!(run.report().queries, queries);
        }
    }
}

#[test]
fn a_lookup_without_an_index_is_preloaded_and_gets_advice() {
    let folder = numbered(100);
    let keys = "lookups.v.sql = 'SELECT v FROM r t WHERE t.k = ?'\nlookups.w.sql = 'SELECT max(v) FROM r WHERE k = ? GROUP BY id'";
    let mut run = Run::start(&folder, keys, Cache::Auto, 0).unwrap();
    assert_eq!([run.row(&[Text("k1")]), run.row(&[Text("k2")])], ["10", "20"]);
    assert_eq!(run.report().queries, 1);
    assert_eq!(
        run.catalog.advice().iter().filter(|advice| advice.contains("CREATE INDEX r_k ON r(k);")).count(),
        2
    );
}

#[test]
fn create_keeps_the_cache() {
    let folder = numbered(3);
    let keys =
        "lookups.id = { sql = 'SELECT id FROM r WHERE k = ?', create = 'INSERT INTO r(k) VALUES (?)' }";
    for (cache, queries) in [(Cache::Partial, 8), (Cache::Full, 5)] {
        let mut run = Run::start(&folder, keys, cache, 0).unwrap();
        let results = [Text("k1"), Text("x"), Text("k1"), Null, Text("y"), Text("x"), Text("k1")]
            .map(|key| run.row(&[key]));
        assert_eq!(results, ["1", "4", "1", "()", "5", "4", "1"]);
        let report = run.report();
        assert_eq!((report.queries, report.created, report.not_found), (queries, 2, 1));
        assert!(report.cache_hits <= report.calls - report.created);
    }
}

#[test]
fn hot_keys_serve_text_arguments_too() {
    let folder = numbered(9);
    let keys = format!("{BY_ID}lookups.v.preload = 'SELECT id FROM r WHERE id < 3'");
    let mut run = Run::start(&folder, &keys, Cache::Auto, 1_000_000).unwrap();
    assert_eq!(["1", "2", "3"].map(|id| run.row(&[Text(id)])), ["10", "20", "30"]);
    assert_eq!(run.report().cache_hits, 2);
}

#[test]
fn the_same_sql_shares_one_cache() {
    let folder = numbered(3);
    let keys = format!("{BY_ID}lookups.w = {{ sql = 'SELECT v  FROM r WHERE id = :id', on_miss = 'skip' }}");
    let mut run = Run::start(&folder, &keys, Cache::Partial, 0).unwrap();
    assert_eq!([run.call(1, &[Int(9)], false), run.call(0, &[Int(9)], false)], ["skip", "()"]);
    assert_eq!(run.report().queries, 0);
    assert_eq!(run.catalog.describe()[0].shared_with, ["w"]);
}

#[test]
fn a_cache_file_is_used_only_while_it_is_true() {
    for journal in ["delete", "wal"] {
        let folder = numbered(3);
        let writer = Connection::open(folder.path().join("ref.db")).unwrap();
        writer.execute_batch(&format!("PRAGMA journal_mode = {journal}")).unwrap();
        let run = |sql: &str| {
            let mut run =
                Run::start(&folder, &format!("{sql}lookups.v.cache_file = 'v.cache'"), Cache::Auto, 0)
                    .unwrap();
            format!("{} in {}", run.row(&[Int(2)]), run.report().queries)
        };
        assert_eq!([run(BY_ID), run(BY_ID)], ["20 in 1", "20 in 0"]);
        writer.execute_batch("UPDATE r SET v = 21 WHERE id = 2").unwrap();
        assert_eq!([run(BY_ID), run(BY_ID)], ["21 in 1", "21 in 0"]);
        let file = folder.path().join("v.cache");
        let whole = std::fs::read(&file).unwrap();
        for damaged in [14, whole.len() - 20] {
            let mut bytes = whole.clone();
            bytes[damaged] ^= 1;
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(run(BY_ID), "21 in 1");
        }
        assert_eq!(run(&BY_ID.replace("SELECT v", "SELECT -v")), "-21 in 1");
    }
}

#[test]
fn a_common_missing_key_shows_among_many_rare_ones() {
    let folder = numbered(1);
    let mut run = Run::start(&folder, BY_ID, Cache::Full, 0).unwrap();
    for call in 0..20_000 {
        run.row(&[if call > 10_000 && call % 100 == 0 { Text("n/a ") } else { Int(-call) }]);
    }
    assert_eq!(run.report().missing_keys[0].key, "\"n/a \"");
}

#[test]
fn a_large_table_finds_keys_of_every_length() {
    let folder = folder_with(
        "CREATE TABLE r(k, v); CREATE INDEX by_k ON r(k);
         WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 119999)
         INSERT INTO r SELECT CASE i % 4 WHEN 0 THEN i % 100000 WHEN 1 THEN i % 100000 * 1000003
             WHEN 2 THEN 'k' || (i % 100000) ELSE printf('%040d', i % 100000) END, i FROM n",
    );
    let mut run =
        Run::start(&folder, "lookups.v.sql = 'SELECT v FROM r WHERE k = ?'", Cache::Full, 0).unwrap();
    for i in (0..100_400).step_by(37) {
        let (short, long) = (format!("k{i}"), format!("{i:040}"));
        let key = [Int(i), Int(i * 1_000_003), Text(&short), Text(&long)][i as usize % 4];
        let rows = Vec::from_iter([i, i + 100_000].into_iter().filter(|v| i < 100_000 && *v < 120_000));
        assert_eq!(run.call(0, &[key], true), format!("{rows:?}"));
    }
    assert_eq!(run.report().queries, 1);
}

#[test]
fn a_thread_waits_for_the_table_that_another_loads() {
    let folder = numbered(50_000);
    let keys = "lookups.v.sql = 'SELECT v FROM r WHERE ? BETWEEN id AND id + 0'";
    let Run { catalog, .. } = &Run::start(&folder, keys, Cache::Auto, 3000).unwrap();
    let queries = || {
        let (mut lookups, arena) = (Lookups::new(catalog).unwrap(), Arena::new());
        lookups.anticipate(catalog, 0, (9000..10_000).map(|id: i32| [Int(id.into())].into_iter()));
        for id in 9000..10_000 {
            assert_eq!(lookups.first(catalog, 0, &[Int(id)], &arena).unwrap(), Some(Int(id * 10)));
        }
        lookups.take_tally().report(0).queries
    };
    let most = std::thread::scope(|scope| {
        [scope.spawn(queries), scope.spawn(queries)].map(|thread| thread.join().unwrap())
    });
    assert!(most.iter().all(|queries| *queries < 100), "{most:?}");
}

#[test]
fn a_scan_is_never_run_for_a_call_that_the_script_may_not_make() {
    let folder = numbered(50);
    let mut run =
        Run::start(&folder, "lookups.v.sql = 'SELECT v FROM r WHERE k LIKE ?'", Cache::Auto, 1000).unwrap();
    run.lookups.anticipate(&run.catalog, 0, (0..1000).map(|key: i32| [Int(key.into())].into_iter()));
    assert!((0..100).all(|key| run.row(&[Int(key)]) == "()"));
    assert_eq!(run.report().queries, 100);
}

#[test]
fn a_busy_number_is_forgotten_with_its_answer() {
    let folder = numbered(3);
    let keys = format!("{BY_ID}lookups.raise.sql = 'UPDATE r SET v = v + 1 WHERE id = ?'");
    let mut run = Run::start(&folder, &keys, Cache::Partial, 0).unwrap();
    let often = |run: &mut Run, expected| assert!((0..9).all(|_| run.call(0, &[Int(1)], false) == expected));
    often(&mut run, "10");
    run.call(1, &[Int(1)], false);
    often(&mut run, "11");
    run.lookups.end_row(&run.catalog, false).unwrap();
    often(&mut run, "10");
}
