//! A scratch copy of samples/ and scripts/, in which a test types commands as a user would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Shell(TempDir);

/// The files that match a pattern, as paths from the root of the project.
pub fn files(pattern: &str) -> Vec<PathBuf> {
    let found =
        glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap().map(Result::unwrap);
    found.filter(|path| path.is_file()).map(|path| path.strip_prefix(ROOT).unwrap().into()).collect()
}

impl Shell {
    pub fn new() -> Self {
        let shell = Self(TempDir::new().unwrap());
        let is_output = |file: &Path| {
            file.extension().is_some_and(|end| end == "db")
                || file.iter().any(|part| part == "out" || part == "rejects.csv")
        };
        for file in [files("samples/**/*"), files("scripts/**/*")].concat() {
            if !is_output(&file) {
                shell.write(&file, fs::read(Path::new(ROOT).join(&file)).unwrap());
            }
        }
        shell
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

    /// A line for `sh`, with `rowpump` on its path.
    pub fn command(&self, line: &str) -> Command {
        let folder = Path::new(env!("CARGO_BIN_EXE_rowpump")).parent().unwrap();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", line]).env("PATH", path).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// The exit code of a line, and all that it wrote to stdout and stderr.
    pub fn run(&self, line: &str) -> (i32, String) {
        let output = self.command(&format!("exec 2>&1\n{line}")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }
}
