//! Sources, read through their public face from files in a scratch folder.

mod formats;
mod fuzz;
mod joins;
mod rejects;
mod values;

use super::{Chunk, Needs, Source};
use crate::data::Arena;
use crate::sqlite::Databases;
use crate::{ErrorKind, Job, Result};

struct Folder(tempfile::TempDir);

/// All that a source gave.
#[derive(Debug, Default, PartialEq)]
struct Reading {
    names: Vec<String>,
    /// Each record as the literals of its values, or as `! origin: message`. A failure ends the list.
    rows: Vec<String>,
    /// The chunk's file, for each record.
    files: Vec<String>,
    /// The reject file, had every record been rejected.
    rejects: Vec<u8>,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.put(name, content);
        self
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn database(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.0.path().join("in.db")).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        connection
    }

    /// Reads the job's source, which must be the same in chunks of any size.
    fn read(&self, job: &str, needed: &[&str]) -> Result<Reading> {
        let whole = self.read_in_chunks(job, needed, 1 << 17)?;
        for bytes in [1, 50] {
            assert_eq!(self.read_in_chunks(job, needed, bytes)?, whole, "in chunks of {bytes} bytes");
        }
        Ok(whole)
    }

    fn read_in_chunks(&self, job: &str, needed: &[&str], bytes: usize) -> Result<Reading> {
        let job = Job::parse(job, self.0.path().join("job.toml"))?.settled()?;
        let databases = Databases::open(&job, 2, true)?;
        let needs = Needs { names: needed.iter().map(|&name| name.into()).collect(), rows: true };
        let source = Source::open(&job, &["source"], &job.source, &needs, &databases)?;
        let columns = source.columns().to_vec();
        let (mut reader, decoder) = source.start(&Vec::from_iter(0..columns.len()), bytes)?;
        let names = columns.iter().map(|column| column.name.clone()).collect();
        let mut reading = Reading { names, rejects: decoder.reject_header(), ..Reading::default() };
        let mut chunk = Chunk::default();
        while reader.read(&mut chunk).map_err(|error| reading.rows.push(format!("!! {}", error.message())))
            == Ok(true)
        {
            let arena = Arena::new();
            let rows = decoder.decode(&chunk, &arena);
            for index in 0..rows.len() {
                rows.write_reject(index, "why", &mut reading.rejects);
                reading.files.push(rows.file().into());
                reading.rows.push(match rows.get(index) {
                    Ok(row) => {
                        assert!(
                            row.iter().zip(&columns).all(|(value, column)| column.kinds.has(value.kind())),
                            "{row:?} {columns:?}"
                        );
                        row.iter().map(|value| value.literal().to_string()).collect::<Vec<_>>().join(" ")
                    }
                    Err(error) if error.kind() == ErrorKind::Row => {
                        format!("! {}: {}", rows.origin(index), error.message())
                    }
                    Err(error) => format!("!! {}", error.message()),
                });
            }
        }
        Ok(reading)
    }
}

/// Reads `content` as in.csv, with more `keys` for the source.
fn csv(content: impl AsRef<[u8]>, keys: &str, needed: &[&str]) -> Result<Reading> {
    Folder::new().with("in.csv", content).read(&format!("[source]\npath = 'in.csv'\n{keys}"), needed)
}

/// Checks each row against its pattern. A pattern for a bad record need only be a part of the message.
#[track_caller]
fn assert_rows(reading: &Reading, patterns: &[&str]) {
    let fits = |(row, pattern): (&String, &&str)| match pattern.split_once(' ') {
        Some((marks @ ("!" | "!!"), part)) => row.split(' ').next() == Some(marks) && row.contains(part),
        _ => row == pattern,
    };
    let rows = &reading.rows;
    assert!(
        rows.len() == patterns.len() && rows.iter().zip(patterns).all(fits),
        "{rows:#?} is not {patterns:#?}"
    );
}

#[track_caller]
fn assert_refused(outcome: Result<Reading>, part: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(part), "{error}");
}
