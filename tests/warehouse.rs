//! The samples that write tables, each run in a scratch copy.

mod scratch;

use std::fs;
use std::path::{Path, PathBuf};

use scratch::Scratch;

/// A copy of a sample's jobs, data and script, without what a run may have left beside them.
fn sample(name: &str) -> Scratch {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = Path::new("samples").join(name);
    let files =
        fs::read_dir(root.join(&folder)).unwrap().map(|entry| folder.join(entry.unwrap().file_name()));
    let files = files.filter(|file| file.extension().is_some_and(|end| end == "toml" || end == "csv"));
    let files = files.chain([PathBuf::from(format!("scripts/{name}.rhai"))]);
    Scratch::with(files.map(|file| (file.clone(), fs::read(root.join(file)).unwrap())))
}

#[test]
fn facts_refer_to_the_version_in_force_on_their_day() {
    let scratch = sample("star-schema");
    let query = |sql| scratch.query("samples/star-schema/warehouse.db", sql);
    for _ in 0..2 {
        scratch.run("run samples/star-schema/customers.toml", 0);
        scratch.run("run samples/star-schema/job.toml", 0);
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
    let scratch = sample("change-feed");
    let query = |sql| scratch.query("samples/change-feed/stock.db", sql);
    for _ in 0..2 {
        scratch.run("run samples/change-feed/job.toml", 0);
        assert_eq!(query("SELECT * FROM stock ORDER BY sku"), ["POT|Iron teapot|4", "TEA|Green tea|37"]);
        assert_eq!(
            query("SELECT line, action, sku FROM audit"),
            ["1|I|POT", "2|U|TEA", "3|D|MUG", "4|U|POT"]
        );
    }
}

#[test]
fn a_restartable_load_goes_on_after_a_failure_and_loads_nothing_twice() {
    const JOB: &str = "run samples/restartable-load/job.toml";
    const DATABASE: &str = "samples/restartable-load/ledger.db";
    let scratch = sample("restartable-load");
    let balances = || scratch.query(DATABASE, "SELECT balance FROM ledger");
    let fail_at_five = "CREATE TABLE ledger(id, paid_on, amount, balance);
        CREATE TRIGGER outage BEFORE INSERT ON ledger WHEN new.id = 5 BEGIN SELECT RAISE(ROLLBACK, 'outage'); END";
    scratch.open(DATABASE).execute_batch(fail_at_five).unwrap();
    scratch.run(JOB, 1);
    assert_eq!(balances(), ["250", "230.01", "187.51"]);

    scratch.open(DATABASE).execute_batch("DROP TRIGGER outage").unwrap();
    assert!(scratch.run(JOB, 2).contains("--resume"));
    for _ in 0..2 {
        scratch.run(&format!("{JOB} --resume"), 0);
        assert_eq!(balances(), ["250", "230.01", "187.51", "267.51", "147.51", "162.76", "102.76"]);
    }
    // A finished load does not hold the next one to its script.
    fs::write(scratch.path("scripts/restartable-load.rhai"), "dst = src;").unwrap();
    scratch.run(&JOB.replace("run ", "check "), 0);
}
