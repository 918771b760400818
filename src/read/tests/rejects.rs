//! A reject file, read under the job that wrote it, gives the same values again.

use super::formats::workbook;
use super::{Folder, assert_rows, csv};

/// Rejects every record of the source, and reads each of them back on its own, twice over.
#[track_caller]
fn assert_round_trip(folder: &Folder, source: &str, keys: &str) {
    let first = folder.read(&format!("[source]\n{source}\n{keys}"), &[]).unwrap();
    assert!(!first.rows.is_empty() && first.rows.iter().all(|row| !row.starts_with('!')), "{:?}", first.rows);
    let text = String::from_utf8(first.rejects).unwrap();
    let (header, records) = text.split_once('\n').unwrap();
    for (record, row) in records.lines().zip(&first.rows) {
        let mut rejects = format!("{header}\n{record}\n").into_bytes();
        for _ in 0..2 {
            folder.put("fixed.csv", rejects);
            let again = folder.read(&format!("[source]\npath = 'fixed.csv'\n{keys}"), &[]).unwrap();
            assert_eq!(
                (&again.names, &again.rows[..]),
                (&first.names, std::slice::from_ref(row)),
                "{header}\n{record}"
            );
            rejects = again.rejects;
        }
    }
}

#[test]
fn a_reject_is_the_record_as_it_came_with_its_place() {
    let reading = csv(b"a,b\n 07,\"x,y\"\n\n1,\xe9,3\n", "types.a = 'int'", &[]).unwrap();
    let expected = "a,b,_file,_line,_error,_raw\n 07,\"x,y\",in.csv,2,why,\n,,in.csv,4,why,\"1,\\xe9,3\"\n";
    assert_eq!(String::from_utf8_lossy(&reading.rejects), expected);
    let again = csv(expected, "types.a = 'int'", &[]).unwrap();
    assert_rows(&again, &["7 \"x,y\"", "! still broken"]);
    assert!(again.rejects.ends_with(b"\"1,\\xe9,3\"\n"));
}

#[test]
fn a_job_that_names_the_bookkeeping_gets_it() {
    assert_eq!(csv("a,_file,_line,_error\n", "", &["_error"]).unwrap().names.len(), 4);
    assert_eq!(csv("a;_file;_line;_error\r\n", "", &[]).unwrap().names, ["a"]);
}

#[test]
fn a_name_may_have_a_line_break() {
    let rejects = csv("\"unit\nprice\"\n1\n", "", &[]).unwrap().rejects;
    assert_eq!(csv(rejects, "", &[]).unwrap().names, ["unit\nprice"]);
}

#[test]
fn spellings_and_dialects_survive() {
    let folder = Folder::new().with("in.txt", b"Zo\xeb;1.234;03/04/2024\nNA;0,750;13/04/2024\n");
    let keys =
        "header = false\ncolumns = ['a', 'b', 'c']\ndelimiter = ';'\nencoding = 'latin1'\nnulls = ['NA']
        types = { b = 'decimal', c = 'date' }";
    assert_round_trip(&folder, "path = 'in.txt'", keys);
    folder.put("in.csv", "a,b\n\"1,234\",1\n\"1,234.5\",2\n");
    assert_round_trip(&folder, "path = 'in.csv'", "types.a = 'decimal'");
}

#[test]
fn a_number_that_means_null_still_does() {
    let folder = Folder::new().with("in.csv", "a;b\n-1;0,5\n").with("in.jsonl", "{\"a\":-1}");
    assert_round_trip(&folder, "path = 'in.csv'", "nulls = ['-1']\ntypes.a = 'int'");
    assert_rows(&folder.read("source = { path = 'in.jsonl', nulls = ['-1'] }", &[]).unwrap(), &["()"]);
}

#[test]
fn a_mended_record_is_read_as_the_others_were() {
    let keys = "types.b = 'decimal'";
    let rejects = String::from_utf8(csv("a;b\nx;0,5\n;1.234;\n", keys, &[]).unwrap().rejects).unwrap();
    assert_rows(&csv(rejects.replace("\n,,", "\n,1.234,"), keys, &[]).unwrap(), &["\"x\" 0.5", "\"\" 1234"]);
}

#[test]
fn the_kinds_of_typed_sources_survive() {
    let folder = Folder::new()
        .with(
            "in.data",
            "{\"a\":1,\"b\":\"1\",\"c\":1.234}\n{\"a\":[1.50,\"x\"],\"b\":null}\n{\"a\":true,\"b\":\"\"}\n",
        )
        .with("in.xlsx", workbook(&[("S", &["'a|'b|'c", "7|1.234|@45352", "'x|'1,5|'03/04/2024"])]));
    assert_round_trip(&folder, "path = 'in.data'", "format = 'jsonl'\ntypes.c = 'decimal'");
    assert_round_trip(&folder, "path = 'in.xlsx'", "types = { b = 'decimal', c = 'date:%d/%m/%Y' }");
    let rows = "(1, '007', x'00'), (NULL, NULL, 1e300), ('x', '', 'y')";
    folder
        .database()
        .execute_batch(&format!("CREATE TABLE t(a INT, b TEXT, c); INSERT INTO t VALUES {rows}"))
        .unwrap();
    assert_round_trip(&folder, "database = 'in.db'\ntable = 't'", "");
}

#[test]
fn joined_rows_are_not_joined_again() {
    let folder = Folder::new().with("a.csv", "id,v\n1,x\n2,\n").with("b.csv", "id;v\n1;0,5\n3;1.000\n");
    let keys = "types.id = 'int'\n[source.join]\npath = 'b.csv'\non = ['id']\nkind = 'full'\nprefix = 'b_'
        types = { id = 'int', v = 'decimal' }";
    assert_round_trip(&folder, "path = 'a.csv'", keys);
}
