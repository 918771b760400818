//! A scratch folder in which a test types commands as a user would, then looks at files and databases.
#![allow(dead_code, reason = "each test program uses a part")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PROGRAM: &str = env!("CARGO_BIN_EXE_rowpump");

pub struct Scratch(TempDir);

/// The files that match a pattern, as paths from the root of the project.
pub fn files(pattern: &str) -> Vec<PathBuf> {
    let found =
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap().map(Result::unwrap);
    found.filter(|path| path.is_file()).map(|path| path.strip_prefix(ROOT).unwrap().into()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with<'t>(files: impl IntoIterator<Item = (&'t str, &'t str)>) -> Self {
        let scratch = Self::new();
        files.into_iter().for_each(|(name, content)| scratch.write(name, content));
        scratch
    }

    /// A copy of samples/ and scripts/, without what a run may have left there.
    pub fn with_samples() -> Self {
        let scratch = Self::new();
        let is_output = |file: &Path| {
            file.extension().is_some_and(|end| end == "db")
                || file.iter().any(|part| part == "out" || part == "rejects.csv")
        };
        for file in [files("samples/**/*"), files("scripts/**/*")].concat() {
            if !is_output(&file) {
                scratch.write(&file, fs::read(Path::new(ROOT).join(&file)).unwrap());
            }
        }
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `rowpump` with no shell around it, so that a signal reaches it. Spaces separate the arguments.
    pub fn rowpump(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A line for `sh`, with `rowpump` on its path.
    pub fn shell(&self, line: &str) -> Command {
        let folder = Path::new(PROGRAM).parent().unwrap();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", line]).env("PATH", path).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// The exit code of a line, and all that it wrote to stdout and stderr.
    pub fn run(&self, line: &str) -> (i32, String) {
        let output = self.shell(&format!("exec 2>&1\n{line}")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }

    /// Checks the exit code of a line, and gives all that it printed.
    #[track_caller]
    pub fn expect(&self, code: i32, line: &str) -> String {
        let (ended, printed) = self.run(line);
        assert_eq!(ended, code, "{line}\n{printed}");
        printed
    }

    #[track_caller]
    pub fn execute(&self, database: &str, sql: &str) {
        self.open(database).execute_batch(sql).unwrap();
    }

    pub fn open(&self, database: &str) -> Connection {
        Connection::open(self.path(database)).unwrap()
    }

    /// The rows of a query, each as its values with `|` between them.
    #[track_caller]
    pub fn query(&self, database: &str, sql: &str) -> Vec<String> {
        let connection = self.open(database);
        let mut statement = connection.prepare(sql).unwrap();
        let width = statement.column_count();
        let text = |value| match value {
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            Value::Text(text) => text,
            other => format!("{other:?}"),
        };
        let rows = statement.query_map([], |row| {
            Ok((0..width).map(|column| text(row.get_unwrap(column))).collect::<Vec<_>>().join("|"))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }
}
