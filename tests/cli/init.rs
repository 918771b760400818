//! `rowpump init`.

use crate::scratch::{Scratch, assert_has};

#[test]
fn init_proposes_a_type_only_if_no_value_suffers() {
    let late_zero = "7|".repeat(70_000) + "007";
    // The values of a column, the type proposed for it, and what the job then writes if that differs.
    let cases = [
        ("1|-20||0", "int", ""),
        ("1.50|-0.25|3", "decimal", ""),
        ("1,50|1.234,00", "decimal", "1.50|1234.00"),
        ("1,234.50|2.5", "decimal", "1234.50|2.5"),
        ("true|FALSE", "bool", "true|false"),
        ("2024-03-01|2024-12-31", "date", ""),
        ("01/03/2024|31/03/2024", "date:%d/%m/%Y", "2024-03-01|2024-03-31"),
        ("3/1/2024|3/31/2024", "date:%m/%d/%Y", "2024-03-01|2024-03-31"),
        ("1 March 2024|2 Jun 2024", "date", "2024-03-01|2024-06-02"),
        ("2024-03-01T09:30:00|2024-03-02", "datetime", "2024-03-01 09:30:00|2024-03-02 00:00:00"),
        ("31.03.2024 09:30", "datetime:%d.%m.%Y %H:%M", "2024-03-31 09:30:00"),
        ("20240301|20240302", "int", ""),
    ];
    let texts = [
        "1|007",
        &late_zero,
        "01.5|2.5",
        "12345678901234567890",
        "4111111111111111",
        "1.5|12345678901234567890",
        "+441632960001",
        "-0",
        "12E3|1.5",
        "1,234",
        "1.234",
        "1.5|2,5",
        "123 456 789",
        "192.168.100.200",
        "0.12345678901234567890123456789012",
        "1|NA",
        "NO|Y",
        "nan|inf",
        "03/04/2024|05/06/2024",
        "01/01/2024",
        "13/04/2024|04/13/2024",
        "01/03/24|31/03/24",
        "2024-02-30",
        "2024-03-01T09:30:00Z",
        "2024-03-01 09:30:00+02:00",
        "|",
    ];
    for (values, proposed, written) in cases.into_iter().chain(texts.map(|values| (values, "", ""))) {
        let scratch = Scratch::new();
        let file = |values: &str| {
            format!("k\tv\n{}", values.split('|').map(|value| format!("x\t{value}\n")).collect::<String>())
        };
        scratch.write("in.tsv", file(values));
        scratch.expect(0, "rowpump init in.tsv && rowpump run in.toml --destination out.tsv");
        let job: toml::Table = scratch.read("in.toml").parse().unwrap();
        let declared = job["source"].get("types").and_then(|types| types.get("v")?.as_str());
        assert_eq!(declared.unwrap_or(""), proposed, "{values:.60}");
        assert!(
            scratch.read("out.tsv") == file(if written.is_empty() { values } else { written }),
            "{values:.60}"
        );
    }
}

#[test]
fn init_says_what_it_leaves_to_the_user() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "Ship ZIP,day,qty\n90210,03/04/2024,1\n10001,05/04/2024,NA\n1,2,3,4\n");
    let notes = scratch.expect(0, "rowpump init in.csv");
    assert_has(&notes, "\"Ship ZIP\" stays text: a code can have leading zeros");
    assert_has(&notes, r#"day stays text: "03/04/2024" could be "date:%d/%m/%Y" or "date:%m/%d/%Y""#);
    assert_has(&notes, "qty stays text: a type would change or refuse \"NA\"");
    assert_has(&notes, "broken records will go to in.rejects.csv; the first is in.csv, line 4");
    scratch.expect(3, "rowpump run in.toml");
    scratch.expect(0, "rowpump init in.csv --null NA --name nulls");
    assert_has(&scratch.read("nulls.toml"), "qty = \"int\"");

    scratch.write("bare.csv", "1,a\n2,b\n");
    assert_has(&scratch.expect(0, "rowpump init bare.csv"), "--no-header");
    scratch.expect(0, "rowpump init bare.csv --no-header --name again");
    assert_eq!(scratch.expect(0, "rowpump run -q again.toml"), "column_1,column_2\n1,a\n2,b\n");
}

#[test]
fn init_takes_awkward_names() {
    let scratch = Scratch::new();
    let header = r#"Order ID,order_id,case,in,fn,this,true,len,tag,src,_,_1,1st,é,a.b,${x},"a""b\","two
lines",#,x,x,x_21"#;
    let row: Vec<String> = (1..=22).map(|number| number.to_string()).collect();
    scratch.write("it's [a] file.csv", format!("{header}\n{}\n", row.join(",")));
    scratch.expect(0, "mkdir jobs && rowpump init \"it's [a] file.csv\" --name jobs/first");
    let expected = format!("{}\n{}\n", header.replace("x,x,", "x,x_22,"), row.join(","));
    assert_eq!(scratch.expect(0, "cd jobs && rowpump run -q first.toml"), expected);
}

#[test]
fn init_reads_other_sources() {
    let scratch = Scratch::new();
    let run = |arguments: &str, job: &str| {
        scratch.expect(0, &format!("rowpump init {arguments}"));
        scratch.expect(0, &format!("rowpump run -q {job}.toml"))
    };
    let events = "{\"id\":\"12\",\"n\":1.50,\"tags\":[1]}\n";
    scratch.write("events.jsonl", events);
    assert_eq!(run("events.jsonl", "events"), events);
    scratch.write("latin.csv", b"Report\n\nname;price\nZo\xeb;1,50\n");
    assert_eq!(run("latin.csv --encoding windows-1252", "latin"), "name,price\nZoë,1.50\n");
    scratch.write("day-1.csv", "n\n1\n");
    scratch.write("day-2.csv", "n\n02\n");
    assert_eq!(run("'day-*.csv'", "day"), "n\n1\n02\n");
    scratch.expect(0, "rowpump run day.toml --destination packed.csv.gz");
    assert_eq!(run("packed.csv.gz", "packed"), "n\n1\n02\n");
    scratch.write("empty.csv", "a,b\n");
    assert_eq!(run("empty.csv", "empty"), "a,b\n");
    scratch.execute(
        "shop.db",
        "CREATE TABLE items(id INTEGER, \"a b\" TEXT); INSERT INTO items VALUES (1, '007')",
    );
    assert_has(&scratch.expect(2, "rowpump init shop.db"), "--table");
    assert_eq!(run("shop.db --table items", "items"), "id,a b\n1,007\n");
    assert_eq!(run("shop.db --query 'SELECT id, id FROM items'", "shop"), "id,id\n1,1\n");
}

#[test]
fn init_overwrites_nothing_and_leaves_nothing_when_it_fails() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "a\n1\n");
    for taken in ["in.toml", "in.rhai"] {
        scratch.write(taken, "mine");
        assert_has(&scratch.expect(2, "rowpump init in.csv"), "exists already");
        assert_eq!(scratch.expect(0, &format!("cat {taken} && rm {taken}")), "mine");
    }
    scratch.expect(1, "rowpump init missing.csv");
    scratch.expect(2, "rowpump init - < in.csv");
    assert_eq!(scratch.expect(0, "ls"), "in.csv\n");
}
