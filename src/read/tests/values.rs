//! Typed columns, and the one spelling that each has.

use super::{Folder, Reading, assert_refused, assert_rows, csv};

/// Reads `values` as a column of the type, in a file with the delimiter.
fn column(declared: &str, delimiter: char, values: &[&str]) -> Reading {
    let rows: String = values.iter().map(|value| format!("\"{value}\"{delimiter}x\n")).collect();
    let mut reading = csv(format!("v{delimiter}w\n{rows}"), &format!("types.v = '{declared}'"), &[]).unwrap();
    reading.rows.iter_mut().for_each(|row| *row = row.trim_end_matches(" \"x\"").into());
    reading
}

#[test]
fn ints_are_exact() {
    let values =
        ["007", " +5 ", "-9223372036854775808", "12.0", "", "9223372036854775808", "1.5", "1E+3", "-", "0x1"];
    let bad = "! is not an int";
    assert_rows(
        &column("int", ',', &values),
        &["7", "5", "-9223372036854775808", "12", "()", bad, bad, bad, bad, bad],
    );
}

#[test]
fn decimals_keep_every_digit_or_are_refused() {
    let values = [
        "1.50",
        "-0.05",
        ".5",
        "1.25E+03",
        "1e-3",
        "−2",
        "0.12345678901234567890123456789012",
        "1e40",
        "1_0",
    ];
    let bad = "! is not a decimal";
    assert_rows(
        &column("decimal", ',', &values),
        &["1.50", "-0.05", "0.5", "1250", "0.001", "-2", bad, bad, bad],
    );
}

#[test]
fn floats_do_not_overflow_and_bools_have_several_words() {
    assert_rows(&column("float", ',', &["1.5e3", "-inf", "1e999"]), &["1500.0", "-inf", "! is not a float"]);
    assert_rows(
        &column("bool", ',', &["TRUE", "no", "1", "2"]),
        &["true", "false", "true", "! is not a bool"],
    );
}

#[test]
fn one_value_settles_the_spelling_of_all() {
    assert_rows(&column("decimal", ';', &["1.234", "0,75"]), &["1234", "0.75"]);
    assert_rows(&column("decimal", ';', &["1.234", "0.75"]), &["1.234", "0.75"]);
    assert_rows(&column("decimal", ',', &["1,234", "1,234.5"]), &["1234", "1234.5"]);
    assert_rows(&column("decimal", '\t', &["1\u{a0}234,5", "1 000"]), &["1234.5", "1000"]);
    assert_rows(&column("int", ',', &["1,234", "1,234,567"]), &["1234", "1234567"]);
    assert_rows(&column("decimal", ';', &["0,5", "1,5", "2.5"]), &["0.5", "1.5", "! with a decimal comma"]);
    assert_rows(&column("date", ',', &["03/04/2024", "13/04/2024"]), &["2024-04-03", "2024-04-13"]);
    assert_rows(&column("date", ',', &["3/4/2024", "4/13/2024"]), &["2024-03-04", "2024-04-13"]);
}

#[test]
fn what_is_ambiguous_is_not_guessed() {
    let doubt = "! `decimal = ";
    assert_rows(&column("decimal", ',', &["1,234", "5", "1.234"]), &[doubt, "5", "1.234"]);
    assert_rows(&column("float", ';', &["1.234"]), &[doubt]);
    assert_rows(&column("int", ',', &["1,000", "1.000"]), &[doubt, doubt]);
    assert_rows(
        &column("date", ',', &["01/01/2024", "03/04/2024"]),
        &["2024-01-01", "!! %d/%m/%Y or %m/%d/%Y"],
    );
    let mixed = column("date", ',', &["13/04/2024", "14/04/2024", "04/13/2024", "03/04/2024"]);
    assert_rows(&mixed, &["2024-04-13", "2024-04-14", "! not a date", "!! could be"]);
    let other_column = csv("a\tb\n1.234\t0,5\n", "types = { a = 'decimal', b = 'decimal' }", &[]).unwrap();
    assert_rows(&other_column, &[doubt]);
    assert_rows(&csv("a;b\n1.234;x\n", "types.a = 'int'\ndecimal = ','", &[]).unwrap(), &["1234 \"x\""]);
}

#[test]
fn the_deciding_value_may_come_late() {
    let values = [&["03/04/2024"; 1000][..], &["25/04/2024"]].concat();
    assert_eq!(column("date", ',', &values).rows[0], "2024-04-03");
    let values = [&["5"; 1000][..], &["0,5"]].concat();
    assert_eq!(column("decimal", ';', &values).rows[1000], "0.5");
}

#[test]
fn dates_have_several_clear_spellings() {
    for text in [
        "2024-01-31",
        "2024/1/31",
        "20240131",
        "31.01.2024",
        "31 Jan 2024",
        "31-JAN-2024",
        "January 31, 2024",
        "2024-01-31 00:00:00",
    ] {
        assert_rows(&column("date", ',', &[text]), &["2024-01-31"]);
    }
    for text in ["31/01/24", "2024-02-30", "2024-01-31 09:30", "45322", "2024131"] {
        assert_rows(&column("date", ',', &[text]), &["! is not a date"]);
    }
    for text in ["2024-01-31T21:30:00", "2024-01-31 21:30", "1/31/2024 9:30 PM", "2024-01-31T21:30:00.000Z"] {
        assert_rows(&column("datetime", ',', &[text]), &["2024-01-31 21:30:00"]);
    }
    assert_rows(&column("datetime", ',', &["2024-01-31T21:30:00+02:00"]), &["! is not a datetime"]);
}

#[test]
fn a_stated_format_is_kept_to() {
    assert_rows(
        &column("date:%d/%m/%y", ',', &["03/04/24", "2024-04-03"]),
        &["2024-04-03", "! of the form %d/%m/%y"],
    );
    assert_rows(&column("date:%d/%m/%Y", ',', &["03/04/24"]), &["! of the form"]);
    assert_rows(&column("datetime:%FT%T%:z", ',', &["2024-01-31T21:30:00+02:00"]), &["2024-01-31 19:30:00"]);
    assert_rows(&column("datetime:%s", ',', &["86400"]), &["1970-01-02 00:00:00"]);
    assert_refused(csv("v\n", "types.v = 'date:dd/mm/yyyy'", &[]), "%d/%m/%Y");
}

#[test]
fn nulls_apply_to_every_column() {
    let reading = csv("a,b\nNA, NA \n,\"\"x\n NA,1\n", "nulls = ['NA']\ntypes.b = 'int'", &[]).unwrap();
    assert_rows(&reading, &["() ()", "! column `b`", "\" NA\" 1"]);
}

#[test]
fn sqlite_values_keep_their_kinds_unless_declared() {
    let folder = Folder::new();
    let rows = "(1, 1.5, '2024-03-01', 1), ('x', 2, 20, 0), (x'00ff', NULL, NULL, 2.0), (CAST(x'ff' AS TEXT), 1, '', 1)";
    folder
        .database()
        .execute_batch(&format!("CREATE TABLE t(a, b, c, d); INSERT INTO t VALUES {rows}"))
        .unwrap();
    let job = "[source]\ndatabase = 'in.db'\ntable = 't'\ntypes = { b = 'decimal', c = 'date', d = 'int' }";
    let expected = ["1 1.5 2024-03-01 1", "! t, row 2: column `c`", "00ff () () 2", "! t, row 4"];
    assert_rows(&folder.read(job, &[]).unwrap(), &expected);
    let written = format!("{job}\n[destination]\ndatabase = 'in.db'\ntable = 'u'");
    assert_rows(&folder.read(&written, &[]).unwrap(), &expected);
    assert_refused(folder.read("[source]\ndatabase = 'in.db'\nquery = 'SELECT ?'", &[]), "$name");
}
