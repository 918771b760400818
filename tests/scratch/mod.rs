//! A scratch folder in which a test runs the binary, then looks at its databases.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;

pub struct Scratch(TempDir);

impl Scratch {
    /// A folder with these files.
    pub fn with(files: impl IntoIterator<Item = (impl Into<PathBuf>, impl AsRef<[u8]>)>) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name.into());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `rowpump` with arguments that spaces separate.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowpump"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        command
    }

    /// Runs to the end, checks the exit code, and gives what went to stderr.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> String {
        let output = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{stderr}");
        stderr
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
