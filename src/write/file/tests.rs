//! What is written, and how it reaches the disk.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use super::{Encoder, OutputFile};
use crate::data::Value;
use crate::{Job, Result};

fn encoder(keys: &str, names: &[&str]) -> Result<Encoder> {
    let job = Job::parse(&format!("source.path = '-'\n[destination]\n{keys}"), "job.toml")?;
    Encoder::new(
        &job,
        &["destination"],
        &job.destination,
        &Vec::from_iter(names.iter().map(|&name| name.into())),
    )
}

fn encode(encoder: &Encoder, row: &[Value]) -> String {
    let mut out = Vec::new();
    encoder.header(&mut out);
    encoder.row(row, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn rows_are_written_as_the_csv_crate_writes_them() {
    let (ours, mut rng) = (encoder("header = false", &[]).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..20_000 {
        let letter = |rng: &mut fastrand::Rng| {
            let letters = if rng.u8(..20) == 0 { [',', '"', '\n', '\r'] } else { ['a', 'é', ' ', '\0'] };
            rng.choice(letters)
        };
        let text: String = (0..rng.usize(..40)).filter_map(|_| letter(&mut rng)).collect();
        let row = [
            Value::Text(&text),
            Value::Int(rng.i64(..) >> rng.u8(..64)),
            Value::Int(rng.i64(0..100_000_000)),
            Value::Null,
        ];
        let mut theirs = csv::Writer::from_writer(Vec::new());
        theirs.write_record(row.map(|value| value.to_string())).unwrap();
        assert_eq!(encode(&ours, &row).as_bytes(), theirs.into_inner().unwrap());
    }
}

#[test]
fn digits_equal_the_text_of_the_value() {
    let (ours, mut rng) = (encoder("header = false", &[]).unwrap(), fastrand::Rng::with_seed(2));
    for _ in 0..20_000 {
        let decimal =
            rust_decimal::Decimal::from_i128_with_scale(rng.i128(..) >> rng.u8(33..128), rng.u32(..=28));
        let day = jiff::civil::date(rng.i16(-500..=9999), rng.i8(1..=12), rng.i8(1..=28));
        let time = day.at(rng.i8(0..24), rng.i8(0..60), rng.i8(0..60), rng.i32(0..2) * 500);
        for value in [
            Value::Decimal(decimal),
            Value::Decimal(-decimal),
            Value::Date(day),
            Value::DateTime(time),
            Value::Float(f64::from_bits(rng.u64(..))),
            Value::Bool(rng.bool()),
            Value::Int(i64::MIN),
        ] {
            assert_eq!(encode(&ours, &[value]), format!("{value}\n"));
        }
    }
}

#[test]
fn options_shape_the_file() {
    let row = [Value::Text("=1;2"), Value::Int(-1), Value::Null, Value::Text("NA"), Value::Text("-5")];
    let expected = [
        ("delimiter = ';'\nline_end = 'crlf'\nbom = true", "\u{feff}a\r\n\"=1;2\";-1;;NA;-5\r\n"),
        ("path = 'out.TSV'\nheader = false", "=1;2\t-1\t\tNA\t-5\n"),
        ("quote = 'text'", "\"a\"\n\"=1;2\",-1,,\"NA\",\"-5\"\n"),
        ("quote = 'always'", "\"a\"\n\"=1;2\",\"-1\",,\"NA\",\"-5\"\n"),
        ("null = 'NA'", "a\n=1;2,-1,NA,\"NA\",-5\n"),
        ("spreadsheet = true", "a\n\"'=1;2\",-1,,NA,-5\n"),
    ];
    for (keys, text) in expected {
        assert_eq!(encode(&encoder(keys, &["a"]).unwrap(), &row), text);
    }
    assert_eq!(encode(&encoder("", &["a"]).unwrap(), &[Value::Null]), "a\n\"\"\n");
    let json = encoder("path = 'out.jsonl'", &["a\"", "b"]).unwrap();
    assert_eq!(
        encode(&json, &[Value::Array(&row[..2]), Value::Unassigned]),
        "{\"a\\\"\":[\"=1;2\",-1],\"b\":null}\n"
    );
    for keys in ["delimiter = 'ab'", "null = ','", "path = 'out.xlsx'", "format = 'jsonl'\nnull = ''"] {
        assert!(encoder(keys, &["a"]).is_err(), "{keys}");
    }
}

#[test]
fn sealed_runs_make_one_gzip_file() {
    let (encoder, mut runs) =
        (encoder("path = 'out.csv.gz'", &[]).unwrap(), [b"a\n".to_vec(), vec![], b"1\n".to_vec()]);
    runs.iter_mut().for_each(|run| encoder.seal(run));
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(&runs.concat()[..]).read_to_string(&mut text).unwrap();
    assert_eq!(text, "a\n1\n");
}

fn started(path: &Path, text: &str) -> OutputFile {
    let mut file = OutputFile::create(Some(path), Duration::from_secs(60)).unwrap();
    assert!(file.write(text.as_bytes()).unwrap());
    file.finish().unwrap();
    file
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_file_is_replaced_whole_through_its_link_and_with_its_mode() {
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real.csv"), folder.path().join("link.csv"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.csv", &link).unwrap();
    drop(started(&link, "lost"));
    let file = started(&link, "new");
    assert_eq!(fs::read_to_string(&real).unwrap(), "old");
    file.publish().unwrap();
    assert_eq!(fs::read_to_string(&real).unwrap(), "new");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink() && entries(folder.path()) == 2);
}

#[test]
fn missing_folders_stay_only_if_the_file_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a/b/out.csv");
    drop(started(&path, "x"));
    assert_eq!(entries(folder.path()), 0);
    started(&path, "x").publish().unwrap();
    assert!(path.is_file());
}

#[test]
fn a_second_writer_waits_or_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let first = started(&path, "first");
    let refused = OutputFile::create(Some(&path), Duration::ZERO).err().unwrap();
    assert!(refused.message().contains("another run"));
    std::thread::scope(|scope| {
        scope.spawn(|| started(&path, "second").publish().unwrap());
        first.publish().unwrap();
    });
    assert_eq!((fs::read_to_string(&path).unwrap().as_str(), entries(folder.path())), ("second", 1));
}

#[test]
fn the_draft_of_a_killed_run_is_cleared_away() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let file = started(&path, "");
    let draft = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    drop(file);
    fs::write(draft, "half of an earlier run").unwrap();
    started(&path, "new").publish().unwrap();
    assert_eq!((fs::read_to_string(&path).unwrap().as_str(), entries(folder.path())), ("new", 1));
}

#[test]
fn a_pipe_is_written_directly_until_its_reader_goes() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut file = started(Path::new(&format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&writer))), "x");
    reader.read_exact(&mut [0]).unwrap();
    drop(reader);
    // More than a pipe holds, in case another test's child process has the reading end for a moment.
    assert!(!file.write(&vec![0; 1 << 21]).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error() {
    let mut file = OutputFile::create(Some(Path::new("/dev/full")), Duration::ZERO).unwrap();
    assert!(file.write(b"x").unwrap_err().message().starts_with("cannot write /dev/full"));
}
