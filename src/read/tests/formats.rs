//! Dialects, headers, encodings and file formats.

use std::io::{Cursor, Write};

use super::{Folder, assert_refused, assert_rows, csv};

fn gzip(text: &str) -> Vec<u8> {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(text.as_bytes()).unwrap();
    member.finish().unwrap()
}

#[test]
fn what_people_save_reads_as_the_clean_file() {
    let saved = [
        "id;qty\r\na;1\r\nb;2",
        "id\tqty\ra\t1\rb\t2\r",
        "id|qty\na|1\n\n  \n|\nb|2\n\n",
        "\u{feff}\"id\",\"qty\"\n\"a\",\"1\"\n\"\",\"\"\n\"b\",\"2\"\n",
        "sep=;\r\nid;qty\na;1\nb;2\n",
        "Stock report\n\nid,qty\na,1\nb,2\n",
        "Stock report;\nid;qty\na;1\nb;2\n",
        "Stock, March\nMade by,Ana\n\nid,qty\na,1\nb,2\n",
        "# a note\nid,qty\na,1\nb,2\n",
        " ID , Qty\na,1\nb,2\n",
        "id,qty,\na,1,\nb,2,\n",
        "id,qty,\na,1\nb,2\n",
        "id,qty\na,1,\nb,2,\n",
        ",id,,qty\n,a,,1\n,b,,2\n",
    ];
    for text in saved {
        let reading = csv(text, "", &["id", "qty"]).unwrap();
        assert_eq!(reading.names, ["id", "qty"], "{text:?}");
        assert_eq!(reading.rows, [r#""a" "1""#, r#""b" "2""#], "{text:?}");
    }
}

#[test]
fn without_names_only_clear_titles_are_passed_over() {
    let names = |text| csv(text, "", &[]).unwrap().names;
    assert_eq!(names("Report\n\na,b\nx,y\n"), ["a", "b"]);
    assert_eq!(names("Report\na;b\n1;2\n"), ["a", "b"]);
    assert_eq!(names("a,b\nx,y,z\nu,v,w\n"), ["a", "b"]);
    assert_eq!(names("name\nBerg, Ana\nIto, Mei\n"), ["name"]);
    assert_eq!(names(",a\n0,x\n1,y\n"), ["column_1", "a"]);
    assert_eq!(csv("\"x\ny,z\r\na,b\n1,2\n", "header_line = 3", &[]).unwrap().names, ["a", "b"]);
}

#[test]
fn any_number_of_blank_lines_may_come_first() {
    assert_rows(&csv(format!("{}a,b\n1\n", "\r\n".repeat(50_000)), "", &[]).unwrap(), &["! line 50002"]);
}

#[test]
fn a_value_is_not_taken_for_a_misspelt_name() {
    assert_eq!(csv("a,b,c\n1,2,3\nx,total,y\n", "", &["total"]).unwrap().names, ["a", "b", "c"]);
    assert_eq!(csv("id,kind\n1,x\n2,total\n3,y\n", "", &["total"]).unwrap().names, ["id", "kind"]);
}

#[test]
fn a_delimiter_in_doubt_is_asked_for() {
    assert_refused(csv("a;b,c\n1;2,5\n", "", &[]), "delimiter = ");
    assert_eq!(csv("a;b,c\n1;2,5\n", "", &["a"]).unwrap().names, ["a", "b,c"]);
    assert_rows(&csv("v\n1,5\n2\n", "types.v = 'decimal'", &[]).unwrap(), &["1.5", "2"]);
    assert_rows(&csv("v\n1,5\n2\n", "", &[]).unwrap(), &["! 2 fields, not 1", "\"2\""]);
}

#[test]
fn columns_name_a_file_without_a_header_or_rename_one_with() {
    let reading = csv("1;2\n3;4\n", "header = false\ncolumns = ['x', 'y']", &[]).unwrap();
    assert_rows(&reading, &[r#""1" "2""#, r#""3" "4""#]);
    assert_eq!(csv("1,2\n", "header = false", &[]).unwrap().names, ["column_1", "column_2"]);
    assert_eq!(csv("a,a\n1,2\n", "columns = ['x', 'y']", &[]).unwrap().names, ["x", "y"]);
    assert_rows(&csv("", "header = false\ncolumns = ['x']", &[]).unwrap(), &[]);
    assert_refused(csv("a,b\n", "columns = ['x']", &[]), "has 2 columns");
    assert_refused(csv("\n", "", &[]), "empty");
}

#[test]
fn in_one_column_a_blank_line_is_no_row_but_quotes_or_spaces_are() {
    assert_rows(&csv("a\nx\n\n\"\"\n \n", "", &[]).unwrap(), &["\"x\"", "\"\"", "\" \""]);
}

#[test]
fn a_broken_record_costs_its_own_line_and_names_it() {
    let text = b"a,b\r\n\r\n\"1\r\n\",2\r\n3\r\n4,\"open\r\n5,\"x\"\r\n\xe9,6\r\n7,\"open\r\n8,9";
    let expected = [
        r#""1\r\n" "2""#,
        "! line 5: the record has 1 field,",
        "! line 6: a quote",
        r#""5" "x""#,
        "! line 8: the record has bytes",
        "! line 9: a quote",
        r#""8" "9""#,
    ];
    assert_rows(&csv(text, "", &[]).unwrap(), &expected);
    let late = csv(format!("a,\n{}y,z\n", "x,\n".repeat(200)), "", &[]).unwrap();
    assert!(late.rows[200].contains("no name in the header"));
}

#[test]
fn limits_end_the_run_where_they_are_passed() {
    let long = csv(format!("a\nx\n{}\ny\n", "z".repeat(99)), "[limits]\nrecord_size = 50", &[]).unwrap();
    assert_rows(&long, &["\"x\"", "!! line 3: the record is longer"]);
    assert_refused(csv("z".repeat(99), "[limits]\nrecord_size = 50", &[]), "limits.record_size");
    assert_refused(csv("a,b,c\n", "[limits]\ncolumns = 2", &[]), "limits.columns");
}

#[test]
fn encodings_are_what_the_mark_or_the_job_says() {
    let utf16 = |units: &[u16]| units.iter().flat_map(|unit| unit.to_le_bytes()).collect::<Vec<_>>();
    let mut units: Vec<u16> = "\u{feff}a\nZoë\n".encode_utf16().collect();
    units.extend([0xd800, 10, 120]);
    assert_rows(&csv(utf16(&units), "encoding = 'latin1'", &[]).unwrap(), &["\"Zoë\"", "! line 3", "\"x\""]);
    assert_rows(&csv(b"a\nZo\xeb\n", "encoding = 'windows-1252'", &[]).unwrap(), &["\"Zoë\""]);
    assert_refused(csv(b"Zo\xeb\n1\n", "", &[]), "encoding = ");
}

#[test]
fn gzip_may_have_several_members_but_may_not_be_cut_short() {
    let whole = [gzip("a\n1\n"), gzip("2\n")].concat();
    assert_rows(&csv(&whole, "", &[]).unwrap(), &["\"1\"", "\"2\""]);
    assert_refused(csv(&whole[..whole.len() - 3], "", &[]), "cannot read");
}

#[test]
fn a_pattern_reads_its_files_in_order_and_by_column_name() {
    let folder = Folder::new()
        .with("in[1]/2.csv", "B;a\n4;3\n")
        .with("in[1]/1.csv", "a,b\n1,2")
        .with("in[1]/.3.csv", "x");
    let job = "[source]\npath = 'in[1]/*.csv'\ntypes = { a = 'int', b = 'int' }";
    let reading = folder.read(job, &[]).unwrap();
    assert_rows(&reading, &["1 2", "3 4"]);
    assert_eq!(reading.files, ["1.csv", "2.csv"]);
    folder.put("in[1]/4.csv", "a,b,c\n");
    assert_rows(&folder.read(job, &[]).unwrap(), &["1 2", "3 4", "!! 4.csv has a column `c`"]);
    assert_refused(folder.read("source.path = '*.txt'", &[]), "no file matches");
}

#[test]
fn json_lines_keep_their_values() {
    let text = "{\"Order ID\":1,\"v\":1.50}\r\n\n{\"v\":[1,{\"x\":null}],\"w\":\"\\u00e9\"}\n[1]\n{\"v\":1,\"v\":2}\n{\"v\":";
    let folder = Folder::new().with("in.jsonl", text).with("in.json", "[\n1\n]");
    let reading = folder.read("source.path = 'in.jsonl'", &["order_id"]).unwrap();
    assert_eq!(reading.names, ["order_id", "v", "w"]);
    assert_rows(&reading, &["1 1.50 ()", r#"() [1, #{"x": ()}] "é""#, "! line 4", "! twice", "! line 6"]);
    let chosen =
        folder.read("source = { path = 'in.jsonl', columns = ['v'], types.v = 'text' }", &[]).unwrap();
    assert_eq!(chosen.rows[..2], [r#""1.50""#, r#""[1,{\"x\":null}]""#]);
    assert_refused(folder.read("source.path = 'in.json'", &[]), "one whole object on each line");
}

#[test]
fn a_json_key_that_comes_late_is_not_dropped() {
    let early = format!("{{\"a\":\"{}\"}}\n", "x".repeat(100_000)).repeat(12);
    let folder = Folder::new().with("in.jsonl", early + "{\"b\":1}\n");
    let reading = folder.read_in_chunks("source.path = 'in.jsonl'", &[], 1 << 16).unwrap();
    assert!(reading.rows[12].contains("the key `b` is not among"));
}

/// A workbook with these sheets. In a row, `'x` is text, `@1` a date and anything else a number.
pub(super) fn workbook(sheets: &[(&str, &[&str])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut list, mut links) = (String::new(), String::new());
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    for (id, (name, rows)) in (1..).zip(sheets) {
        list += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links +=
            &format!(r#"<Relationship Id="r{id}" Type="{kind}/worksheet" Target="worksheets/{id}.xml"/>"#);
        let cell = |text: &str| match text.split_at_checked(1) {
            Some(("'", text)) => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
            Some(("@", serial)) => format!(r#"<c s="1"><v>{serial}</v></c>"#),
            Some(_) => format!("<c><v>{text}</v></c>"),
            None => "<c/>".into(),
        };
        let rows: String = rows
            .iter()
            .map(|row| format!("<row>{}</row>", row.split('|').map(cell).collect::<String>()))
            .collect();
        add(
            &format!("xl/worksheets/{id}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    add(
        "_rels/.rels",
        format!(
            r#"<Relationships><Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
        ),
    );
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{kind}"><sheets>{list}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#.into(),
    );
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_sheet_reads_as_its_csv_would() {
    let rows = [
        "|'Stock",
        "",
        "|'id|'price|'day",
        "|7|0.30000000000000004|@45352",
        "",
        "|'007|1.234|",
        "|@45352.5|'x|",
    ];
    let folder = Folder::new().with("in.xlsx", workbook(&[("Notes", &["'Read me"]), ("Data", &rows)]));
    let job = "[source]\npath = 'in.xlsx'\ntypes = { price = 'decimal', day = 'date:%d/%m/%Y' }";
    assert_rows(
        &folder.read(job, &[]).unwrap(),
        &["\"7\" 0.3 2024-03-01", "\"007\" 1.234 ()", "! in.xlsx, row 7"],
    );
    let untyped = folder.read("source = { path = 'in.xlsx', sheet = 'data' }", &[]).unwrap();
    assert_eq!(untyped.rows[2], r#""2024-03-01 12:00:00" "x" """#);
    assert_refused(folder.read(&format!("{job}\nsheet = 'Dta'"), &[]), "did you mean `Data`");
    assert_refused(folder.read("source = { path = 'in.xlsx', format = 'csv' }", &[]), "zip file");
}

#[test]
fn sqlite_takes_over_where_a_tables_pages_do_not_suffice() {
    let folder = Folder::new();
    let older_row_between = "CREATE TABLE t(a); INSERT INTO t(rowid, a) VALUES (2, 'old');
        ALTER TABLE t ADD b DEFAULT 7; INSERT INTO t(rowid, a, b) VALUES (1, 'first', 1), (3, 'last', 3)";
    folder.database().execute_batch(older_row_between).unwrap();
    let reading = folder.read("source = { database = 'in.db', table = 't' }", &[]).unwrap();
    assert_rows(&reading, &[r#""first" 1"#, r#""old" 7"#, r#""last" 3"#]);
}
