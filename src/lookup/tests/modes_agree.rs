//! Every cache mode gives what `none` gives, for generated tables, statements, calls and writes.

use fastrand::Rng;

use super::*;

const TYPES: [&str; 8] = ["INTEGER", "TEXT", "TEXT", "REAL", "NUMERIC", "", "BLOB", "DATE"];
const COLLATIONS: [&str; 4] = ["", "", "COLLATE NOCASE", "COLLATE RTRIM"];
const INDEXES: [&str; 12] = [
    "",
    "",
    "",
    "k",
    "k, lo",
    "k, v DESC",
    "lo",
    "v, k",
    "k COLLATE NOCASE, hi",
    "k, lo, hi, v",
    "lower(k)",
    "hi DESC, lo",
];
const SELECTS: [&str; 10] = [
    "SELECT n FROM r",
    "SELECT n, v FROM r",
    "SELECT v, n FROM r AS t",
    "SELECT * FROM r",
    "SELECT v AS label FROM r",
    "SELECT DISTINCT v FROM r",
    "SELECT count(*), min(v), group_concat(n) FROM r",
    "SELECT n, w FROM r JOIN other USING (v)",
    "SELECT n, w FROM r LEFT JOIN other ON other.v = r.v",
    "SELECT n, v FROM seen",
];
const CONDITIONS: [&str; 22] = [
    "k = ?",
    "k = ?",
    "? = k",
    "k IS :key",
    "k = ? AND lo = ?",
    "k = ?1 AND v IS ?2 AND n > $least",
    "n % 3 <> $least AND k = ?1",
    "k = ? COLLATE NOCASE",
    "lower(k) = lower(?)",
    "CAST(k AS INTEGER) = ?",
    "+k = ? AND v IN (7, 'a', 'B')",
    "rowid = ?",
    "k = ? AND lo <= ?",
    "k = ?1 AND lo <= ?2 AND ?2 < hi",
    "k = ? AND lo < ? AND ? <= hi",
    "? BETWEEN lo AND hi",
    "lo > ?",
    "k = ?1 AND lo <= ?2 AND (hi IS NULL OR hi > ?2)",
    "lo <= ?1 AND ?1 < coalesce(hi, 'zz')",
    "hi >= trim(?)",
    "k = ?1 OR lo = ?1",
    "k BETWEEN ? AND ?",
];
const ORDERS: [&str; 13] = [
    "",
    "",
    "",
    "LIMIT 1",
    "LIMIT 2",
    "ORDER BY lo DESC LIMIT 1",
    "ORDER BY lo",
    "ORDER BY lo DESC",
    "ORDER BY hi LIMIT 1",
    "ORDER BY 1 DESC",
    "ORDER BY v COLLATE NOCASE, hi LIMIT 2",
    "ORDER BY k DESC",
    "ORDER BY n DESC",
];
const WRITES: [&str; 5] = [
    "INSERT INTO r(k, lo, v) VALUES (?1, ?2, ?3)",
    "UPDATE r SET v = ?2, lo = ?3 WHERE k = ?1",
    "DELETE FROM r WHERE k = ?1",
    "INSERT INTO other VALUES (?1, ?2)",
    "INSERT INTO inbox VALUES (?1)",
];
const CREATES: [&str; 5] = [
    "INSERT INTO r(k, lo, hi, v, n) VALUES (?1, ?2, 'zz', ?2, 100)",
    "INSERT INTO r(k, lo, v, n) VALUES (?1, -1, 'a', 101)",
    "INSERT INTO r(k, n) VALUES (?1, 102), (?2, 103)",
    "REPLACE INTO r(rowid, k, lo, n) VALUES (1, ?1, ?2, 104)",
    "INSERT INTO inbox VALUES (?1)",
];

const VALUES: [Value; 36] = {
    use Value::*;
    [
        Null,
        Int(7),
        Int(0),
        Int(1),
        Int(2),
        Int(-3),
        Int(i64::MAX),
        Int(9_007_199_254_740_993),
        Float(7.0),
        Float(1.5),
        Float(-0.0),
        Float(9_007_199_254_740_992.0),
        Float(1e300),
        Text("7"),
        Text("007"),
        Text(" 7 "),
        Text("7.0"),
        Text("+7"),
        Text("7x"),
        Text("1.5"),
        Text("1e0"),
        Text(""),
        Text("a"),
        Text("A"),
        Text("a "),
        Text("B"),
        Text("é"),
        Text("É"),
        Text("a\0b"),
        Text("A\0c"),
        Text("2024-03-01"),
        Text("2024-03-01 09:"),
        Text("2024-03-01 09:30:00"),
        Text("2024-03-01 09:30:01"),
        Blob(b"7"),
        Blob(b""),
    ]
};

fn any<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn table(rng: &mut Rng, values: &[Value]) -> TempDir {
    let mut declared = || format!("{} {}", any(rng, &TYPES), any(rng, &COLLATIONS));
    let (k, lo, v) = (declared(), declared(), declared());
    let hi = Some(declared()).filter(|_| rng.u8(..4) == 0).unwrap_or(lo.clone());
    let folder = folder_with(&format!(
        "CREATE TABLE r(n INTEGER, k {k}, lo {lo}, hi {hi}, v {v}); CREATE TABLE other(v {v}, w);
         CREATE VIEW seen AS SELECT n, k, lo, hi, v FROM r WHERE n <> 2; CREATE TABLE inbox(k);
         CREATE TRIGGER relay AFTER INSERT ON inbox BEGIN INSERT INTO r(k, n) VALUES (new.k, 0), (7, 0); END"
    ));
    let connection = Connection::open(folder.path().join("ref.db")).unwrap();
    connection.execute_batch("PRAGMA synchronous = OFF; BEGIN").unwrap();
    for (sql, rows) in [
        ("INSERT INTO r VALUES (?, ?, ?, ?, ?)", rng.i64(0..25)),
        ("INSERT INTO other(w, v) VALUES (?, ?)", 5),
    ] {
        let mut insert = connection.prepare(sql).unwrap();
        for row in 0..rows {
            for index in 1..=insert.parameter_count() {
                let value = if index == 1 { Value::Int(row) } else { any(rng, values) };
                crate::sqlite::bind(&mut insert, index, value).unwrap();
            }
            insert.raw_execute().unwrap();
        }
    }
    for name in ["one", "two"] {
        if let columns @ [_, ..] = any(rng, &INDEXES).as_bytes() {
            let columns = str::from_utf8(columns).unwrap();
            connection.execute_batch(&format!("CREATE INDEX {name} ON r({columns})")).unwrap();
        }
    }
    connection.execute_batch(any(rng, &["COMMIT", "COMMIT", "ANALYZE; COMMIT"])).unwrap();
    folder
}

/// The results of a seeded series of calls, writes and rollbacks.
fn transcript(run: &mut Run, mut rng: Rng, values: &[Value], writes: bool) -> Vec<String> {
    let mut results = Vec::new();
    for _ in 0..10 {
        run.catalog.databases.savepoint().unwrap();
        for _ in 0..12 {
            let id = if writes && rng.u8(..25) == 0 { 1 } else { 0 };
            let mut args = [(); 3].map(|()| any(&mut rng, values));
            if rng.u8(..4) > 0 {
                args[2] = args[1];
            }
            results.push(format!("{id} {args:?}: {}", run.call(id, &args, rng.u8(..3) == 0)));
            if rng.bool() {
                run.lookups.end_row(&run.catalog, rng.u8(..4) > 0).unwrap();
            }
        }
        run.lookups.end_row(&run.catalog, true).unwrap();
        let keep = rng.u8(..4) > 0;
        run.catalog.databases.release(keep).unwrap();
        if !keep {
            run.lookups.rolled_back(&run.catalog);
        }
    }
    results
}

#[test]
fn every_cache_mode_equals_none() {
    let seeds = std::env::var("ROWPUMP_SEEDS").map_or(400, |seeds| seeds.parse().unwrap());
    let mut preloaded = 0;
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        // A few neighbouring values make for matches, duplicates and near misses.
        let start = rng.usize(..VALUES.len() - 4);
        let mut values = VALUES[start..start + 4].to_vec();
        values.extend((0..rng.usize(..6)).map(|_| any(rng, &VALUES)));
        let folder = table(rng, &values);
        let sql = format!("{} WHERE {} {}", any(rng, &SELECTS), any(rng, &CONDITIONS), any(rng, &ORDERS));
        if sql.contains("rowid") && (sql.contains("JOIN") || sql.contains("seen"))
            || sql.contains("LEFT") && sql.matches(" v ").count() > 0
        {
            continue;
        }
        let mut keys = format!(
            "params.least = 1\n[lookups.read]\nsql = {sql:?}\ncache_rows = {}\n",
            any(rng, &[2, 100])
        );
        keys += any(rng, &["", "", "on_many = 'reject'\n"]);
        if rng.u8(..3) == 0 {
            keys += &format!("create = {:?}\n", any(rng, &CREATES));
        }
        if rng.u8(..4) == 0 && sql.matches(['?', ':']).count() == 1 {
            keys += "preload = 'SELECT k FROM r WHERE n < 9'\n";
        }
        let writes = rng.u8(..3) == 0;
        if writes {
            keys += &format!("[lookups.write]\nsql = {:?}\n", any(rng, &WRITES));
        }
        let mut results = |cache| {
            let mut run =
                Run::start(&folder, &keys, cache, seed % 2 * 3000).unwrap_or_else(|error| panic!("{error}"));
            let results = transcript(&mut run, rng.clone(), &values, writes);
            preloaded += u64::from(cache == Cache::Full && run.catalog.queries[0].table.get().is_some());
            results
        };
        let expected = results(Cache::None);
        for cache in [Cache::Partial, Cache::Full, Cache::Auto] {
            for (got, expected) in results(cache).iter().zip(&expected) {
                assert_eq!(got, expected, "seed {seed}, {cache:?}\n{keys}");
            }
        }
    }
    assert!(preloaded > seeds / 2, "only {preloaded} statements were preloaded");
}

#[test]
fn a_batch_equals_single_calls() {
    let mut batched = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (key, options) = (any(rng, &["PRIMARY KEY", "UNIQUE"]), any(rng, &COLLATIONS));
        let folder = folder_with(&format!(
            "CREATE TABLE r(k {} {options} {key}, n); WITH RECURSIVE up(i) AS (VALUES (10) UNION ALL SELECT i + 1 FROM up LIMIT 5000)
             INSERT INTO r SELECT i, i FROM up", any(rng, &TYPES)));
        let connection = Connection::open(folder.path().join("ref.db")).unwrap();
        let mut insert = connection.prepare("INSERT INTO r VALUES (?, random())").unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        for _ in 0..20 {
            crate::sqlite::bind(&mut insert, 1, any(rng, &VALUES)).unwrap();
            insert.raw_execute().unwrap_or_default();
        }
        let condition = any(rng, &["k = ?", "? = k", "k IS ?", "k = trim(?) AND n > $least"]);
        let keys = format!("params.least = 1\nlookups.v.sql = 'SELECT k, n FROM r WHERE {condition}'");
        let calls: Vec<_> = (10..160).map(Value::Int).chain(VALUES).collect();
        let mut results = |cache| {
            let mut run = Run::start(&folder, &keys, cache, 100).unwrap();
            run.lookups.anticipate(&run.catalog, 0, calls.iter().map(|arg| [*arg].into_iter()));
            let results: Vec<_> = calls.iter().map(|arg| run.row(&[*arg])).collect();
            let query = &run.catalog.queries[0];
            batched += u64::from(
                cache == Cache::Auto && query.table.get().is_none() && query.batch(&connection).is_some(),
            );
            results
        };
        assert_eq!(results(Cache::Auto), results(Cache::None), "seed {seed}");
    }
    assert_eq!(batched, 60);
}

#[test]
fn rows_sorted_by_their_bound_come_in_sqlites_order() {
    let mut sorted_here = 0;
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let values = Vec::from_iter((0..8).map(|_| any(rng, &VALUES)));
        let folder = table(rng, &values);
        let connection = Connection::open(folder.path().join("ref.db")).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF; CREATE INDEX by_bound ON r(lo)").unwrap();
        let (sign, way) =
            (any(rng, &["<", "<=", ">", ">="]), any(rng, &["", "DESC", "DESC LIMIT 1", "ASC LIMIT 2"]));
        let keys = format!(
            "lookups.v.sql = 'SELECT n FROM r WHERE {} lo {sign} ? ORDER BY lo {way}'",
            any(rng, &["", "k = ? AND"])
        );
        let [mut full, mut none] =
            [Cache::Full, Cache::None].map(|cache| Run::start(&folder, &keys, cache, 0).unwrap());
        let order = &full.catalog.queries[0].preload.as_ref().unwrap().order;
        sorted_here += u32::from(matches!(order, preload::Order::ByBound { .. }));
        let [got, expected] = [&mut full, &mut none].map(|run| transcript(run, rng.clone(), &values, false));
        assert_eq!(got, expected, "seed {seed}: {keys}");
    }
    assert!(sorted_here > 50, "{sorted_here}");
}
