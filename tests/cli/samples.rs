//! The samples, each run in a scratch copy.

use crate::scratch::{Scratch, assert_has, files};

#[test]
fn each_sample_runs_by_itself_in_compiled_code() {
    let jobs = files("samples/*/job.toml");
    assert!(jobs.len() > 3);
    for job in jobs {
        let (scratch, expected) = (Scratch::with_samples(), job.with_file_name("expected.csv"));
        let (code, printed) =
            scratch.run(&format!("rowpump run {} --report report.json > out.csv", job.display()));
        assert!(matches!(code, 0 | 3), "{printed}");
        // A sample that writes a table prints nothing.
        let expected = std::fs::read_to_string(scratch.path(expected)).unwrap_or_default();
        assert_eq!(scratch.read("out.csv"), expected, "{job:?}");
        let report: serde_json::Value = serde_json::from_str(&scratch.read("report.json")).unwrap();
        assert_eq!(report["rows"]["interpreted"], 0, "{job:?}");
    }
}

#[test]
fn facts_refer_to_the_version_in_force_on_their_day() {
    let scratch = Scratch::with_samples();
    let query = |sql| scratch.query("samples/star-schema/warehouse.db", sql);
    assert_has(&scratch.expect(2, "rowpump run samples/star-schema/sales.toml"), "Run job.toml first");
    for _ in 0..2 {
        scratch.expect(0, "rowpump run samples/star-schema/job.toml");
        scratch.expect(0, "rowpump run samples/star-schema/sales.toml");
        assert_eq!(
            query("SELECT * FROM dim_customer"),
            [
                "0|Null|Unknown|Unknown|Null|Null|1|0001-01-01|9999-12-31|1",
                "1|C1|Ada Okafor|Hull|standard|01632 960001|1|2024-01-01|2024-03-01|0",
                "2|C2|Ben Larsen|Bath|standard|01632 960002|1|2024-01-01|2024-04-15|0",
                "3|C1|Ada Okafor|York|standard|01632 960777|2|2024-03-01|9999-12-31|1",
                "4|C2|Ben Larsen|Bath|gold|01632 960002|2|2024-04-15|9999-12-31|1",
                "5|C3|Chen Wei|Ely|standard|01632 960003|1|2024-05-20|9999-12-31|1",
            ]
        );
        assert_eq!(
            query(
                "SELECT sale_id, customer_key, sku, amount
                 FROM fact_sales JOIN dim_product USING (product_key) ORDER BY 1"
            ),
            ["1|1|TEA|9", "2|1|MUG|9", "3|3|TEA|13.5", "4|2|POT|24.95", "5|4|TEA|40.5", "6|0|MUG|18"]
        );
    }
}

#[test]
fn a_feed_inserts_updates_and_deletes() {
    let scratch = Scratch::with_samples();
    let query = |sql| scratch.query("samples/change-feed/stock.db", sql);
    for _ in 0..2 {
        scratch.expect(0, "rowpump run samples/change-feed/job.toml");
        assert_eq!(query("SELECT * FROM stock ORDER BY sku"), ["POT|Iron teapot|4", "TEA|Green tea|37"]);
        assert_eq!(
            query("SELECT line, action, sku FROM audit"),
            ["1|I|POT", "2|U|TEA", "3|D|MUG", "4|U|POT"]
        );
    }
}

#[test]
fn a_restartable_load_goes_on_after_a_failure_and_loads_nothing_twice() {
    const JOB: &str = "rowpump run samples/restartable-load/job.toml";
    const DATABASE: &str = "samples/restartable-load/ledger.db";
    let scratch = Scratch::with_samples();
    let balances = || scratch.query(DATABASE, "SELECT balance FROM ledger");
    let fail_at_five = "CREATE TABLE ledger(id, paid_on, amount, balance);
        CREATE TRIGGER outage BEFORE INSERT ON ledger WHEN new.id = 5 BEGIN SELECT RAISE(ROLLBACK, 'outage'); END";
    scratch.execute(DATABASE, fail_at_five);
    scratch.expect(1, JOB);
    assert_eq!(balances(), ["250", "230.01", "187.51"]);

    scratch.execute(DATABASE, "DROP TRIGGER outage");
    assert!(scratch.expect(2, JOB).contains("--resume"));
    for _ in 0..2 {
        scratch.expect(0, &format!("{JOB} --resume"));
        assert_eq!(balances(), ["250", "230.01", "187.51", "267.51", "147.51", "162.76", "102.76"]);
    }
    // A finished load does not hold the next one to its script.
    scratch.write("scripts/restartable-load.rhai", "dst = src;");
    scratch.expect(0, &JOB.replace("run ", "check "));
}
