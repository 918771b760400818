//! Generated input, against the csv crate and against itself. For a long run:
//! `ROWPUMP_FUZZ_SECONDS=600 cargo test --release read::tests::fuzz -- --ignored --nocapture`

use std::io::Cursor;
use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use fastrand::Rng;

use super::Folder;
use crate::data::{Arena, Kind, Value};
use crate::functions::json;
use crate::read::chunk::{Chunk, Feed, Layout};
use crate::read::cut::Cutter;
use crate::read::field::Spelling;

fn scramble(rng: &mut Rng, parts: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

/// Each record's line and fields, or `None` for the fields if a quote is not closed.
fn split(text: &str, delimiter: u8, chunk_bytes: usize) -> Vec<(u64, Option<Vec<String>>)> {
    let layout = || crate::read::csv::Layout::unshaped(delimiter);
    let mut cutter = Cutter::new(Box::new(Cursor::new(text.to_owned())), "in".into(), ByteSize::mib(1));
    cutter.layout = Arc::new(Layout::Csv(layout()));
    let (mut chunk, layout, mut all) = (Chunk::default(), layout(), Vec::new());
    while cutter.read(&mut chunk, chunk_bytes).unwrap() {
        let arena = Arena::new();
        let records = crate::read::csv::Records::new(&chunk, &layout, &arena);
        all.extend((0..records.len()).map(|index| {
            let fields =
                records.check_text(index).ok().map(|()| records.fields(index).map(String::from).collect());
            (records.origin(index).number, fields)
        }));
    }
    all
}

fn well_formed(rng: &mut Rng, delimiter: u8) -> String {
    let style = [csv::QuoteStyle::Necessary, csv::QuoteStyle::Always][rng.usize(..2)];
    let end =
        [csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')][rng.usize(..3)];
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .quote_style(style)
        .terminator(end)
        .flexible(true)
        .from_writer(vec![]);
    for _ in 0..rng.usize(..20) {
        let fields = (0..rng.usize(1..8))
            .map(|_| scramble(rng, &["a", "word", "é", " ", ",", ";", "\"", "\n", "\r"], 5));
        writer.write_record(fields.collect::<Vec<_>>()).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn splitting(rng: &mut Rng) {
    let (delimiter, is_well_formed) = (b",;"[rng.usize(..2)], rng.bool());
    let parts = ["a", "some words", "é", " ", ",", ",", ";", "\n", "\r\n", "\r", ",\"x\",", "\"\"", "\""];
    let parts = &parts[..rng.usize(10..=parts.len())];
    let text = if is_well_formed { well_formed(rng, delimiter) } else { scramble(rng, parts, 120) };
    let ours = split(&text, delimiter, 1 << 16);
    assert_eq!(split(&text, delimiter, rng.usize(1..200)), ours, "{text:?}");
    assert!(!is_well_formed || ours.iter().all(|(_, fields)| fields.is_some()), "{text:?}");

    let mut reference = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let has_content = |fields: &Vec<String>| fields.iter().any(|field| !field.trim().is_empty());
    let theirs = reference.records().map(|record| {
        let record = record.unwrap();
        let start = record.position().unwrap().byte() as usize;
        let before = &text[..text.len() - text[start..].trim_start_matches(['\r', '\n']).len()];
        let line = before.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64 + 1;
        (line, record.iter().map(String::from).collect())
    });
    // The two part ways at a quote that is not closed.
    let parting = ours.iter().find(|(_, fields)| fields.is_none()).map_or(u64::MAX, |(line, _)| *line);
    let comparable = |(line, fields): &(u64, Vec<String>)| *line < parting && has_content(fields);
    let ours = ours.into_iter().filter_map(|(line, fields)| Some((line, fields?)));
    assert_eq!(
        Vec::from_iter(ours.filter(comparable)),
        Vec::from_iter(theirs.filter(comparable)),
        "{text:?}"
    );
}

fn parsing(rng: &mut Rng) {
    let text =
        scramble(rng, &["0", "1", "9", "250", "999999999", ".", ",", "-", "+", "e", " ", "−", ":", "/"], 7);
    let float: Option<f64> = text.parse().ok();
    for kind in [Kind::Int, Kind::Float, Kind::Decimal] {
        let ours = Spelling::POINT.parse(kind, &text);
        let swapped: String = text
            .chars()
            .map(|letter| match letter {
                '.' => ',',
                ',' => '.',
                other => other,
            })
            .collect();
        assert_eq!(Spelling::COMMA.parse(kind, &swapped), ours, "{text:?}");
        if let Some((ours, float)) = ours.zip(float) {
            assert_eq!(ours.to_string().parse(), Ok(float), "{text:?}");
        }
    }
    if let Ok(number) = text.parse() {
        assert_eq!(Spelling::POINT.parse(Kind::Int, &text), Some(Value::Int(number)));
    }
    let text = scramble(
        rng,
        &["2024", "2024-02-29", "03", "31", "1", "-", "/", ".", ":", " ", "T", "09:30:00", "Z", "May", "é"],
        6,
    );
    for spelling in Spelling::candidates(Kind::DateTime) {
        if let Some((Value::DateTime(ours), theirs)) =
            spelling.parse(Kind::DateTime, &text).zip(text.parse().ok())
        {
            assert_eq!(ours, theirs, "{text:?}");
        }
    }
}

fn json_objects(rng: &mut Rng) {
    let values = [
        "1",
        "-0",
        "01",
        "2.50",
        "1e",
        "null",
        "true",
        "nul",
        "\"x\"",
        "\"é, and a long text\"",
        "\"\\\"\"",
        "\"\t\"",
        "\"\\x\"",
        "[1]",
        "[]",
        "[ {}, [true, -1 ] ,\"]\"]",
        "[1,]",
        "{\"b\": [1], \"a\":{\"c\":null}, \"b\": 2}",
        "99999999999999999999",
        "",
    ];
    let member =
        |rng: &mut Rng| format!("{}\"k\": {}", scramble(rng, &[" "], 1), values[rng.usize(..values.len())]);
    let mut line = format!("{{{}}}", Vec::from_iter((0..rng.usize(..4)).map(|_| member(rng))).join(","));
    let at = line.floor_char_boundary(rng.usize(..=line.len()));
    line.insert_str(at, &scramble(rng, &["", " ", ",", "\"", "}", "]", "[", ":", "\u{c}"], 1));
    let (arena, mut ours) = (Arena::new(), Vec::new());
    let visit = |key, value| {
        ours.push((key, value));
        Some(())
    };
    if json::scan::each_member(&line, &arena, visit).is_some() {
        let theirs = json::members(&line, &arena)
            .unwrap()
            .iter()
            .map(|&(key, text)| (key, json::member(text, &arena).unwrap()));
        assert_eq!(ours, Vec::from_iter(theirs), "{line}");
    }
}

/// Any bytes at all give the same rows or the same error in chunks of any size.
fn whole_files(rng: &mut Rng, folder: &Folder) {
    let csv = [
        "a",
        "b",
        "1",
        "1,234",
        "2.5",
        "03/04/2024",
        "13/04/2024",
        ",",
        ",",
        ";",
        "\t",
        "\n",
        "\n",
        "\r",
        "\"",
        " ",
        "é",
        "sep=;\n",
        ",_file,_line,_error,_raw,_types\n",
    ];
    let jsonl = [
        "{\"a\":1}\n",
        "{\"b\":\"2,5\",\"a\":[{}]}\n",
        "{\"A\":",
        "null",
        "1e999",
        "\"\\ud800\"",
        "}",
        "\n",
        "\r",
        "é",
    ];
    let (name, parts) = if rng.u8(..4) == 0 { ("in.jsonl", &jsonl[..]) } else { ("in.csv", &csv[..]) };
    let mut bytes = (["", "a,b\n", "\u{feff}"][rng.usize(..3)].to_owned()
        + scramble(rng, parts, 30).as_str())
    .into_bytes();
    if !bytes.is_empty() && rng.bool() {
        let at = rng.usize(..bytes.len());
        bytes[at] = rng.u8(..);
    }
    folder.put(name, &bytes);
    let keys = [
        "",
        "types.a = 'decimal'",
        "types.b = 'date'",
        "header = false",
        "header_line = 2",
        "encoding = 'utf-16le'",
        "encoding = 'sjis'",
        "columns = ['x', 'y']",
    ];
    let limit = [12, 1000][rng.usize(..2)];
    let job =
        format!("limits.record_size = {limit}\n[source]\npath = '{name}'\n{}", keys[rng.usize(..keys.len())]);
    let read = |size| folder.read_in_chunks(&job, &[], size).map_err(|error| error.to_string());
    assert_eq!(read(rng.usize(1..40)), read(1 << 12), "{job}\n{}", bytes.escape_ascii());
}

fn round(seed: u64, folder: &Folder) {
    let mut rng = Rng::with_seed(seed);
    for _ in 0..10 {
        splitting(&mut rng);
        parsing(&mut rng);
        json_objects(&mut rng);
    }
    whole_files(&mut rng, folder);
}

#[test]
fn generated_input_reads_as_the_references_read_it() {
    let folder = Folder::new();
    (0..300).for_each(|seed| round(seed, &folder));
}

#[test]
#[ignore = "runs for ROWPUMP_FUZZ_SECONDS, from ROWPUMP_FUZZ_SEED"]
fn at_length() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text: String| text.parse::<u64>().unwrap());
    let (seconds, first) = (setting("ROWPUMP_FUZZ_SECONDS", 60), setting("ROWPUMP_FUZZ_SEED", 1000));
    let (started, folder) = (Instant::now(), Folder::new());
    let rounds = (first..)
        .take_while(|_| started.elapsed().as_secs() < seconds)
        .map(|seed| round(seed, &folder))
        .count();
    println!(
        "{} texts split, as many numbers, dates and objects parsed, {rounds} whole files read",
        rounds * 10
    );
}
