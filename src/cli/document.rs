//! A file that a command writes once its work is done, such as the report.

use std::fs::File;
use std::path::Path;

use anyhow::Context;

pub struct Document<'d> {
    what: &'d str,
    path: &'d Path,
}

impl<'d> Document<'d> {
    /// Finds out whether the file can be written, and leaves it as it is.
    pub fn new(what: &'d str, path: &'d Path) -> anyhow::Result<Self> {
        let tried = match path.symlink_metadata() {
            _ if path == "-" => Ok(()),
            Err(_) => File::create_new(path).and_then(|_| std::fs::remove_file(path)),
            Ok(found) if found.is_file() || found.is_dir() => {
                File::options().append(true).open(path).map(drop)
            }
            // Opening a pipe would end it for its reader.
            Ok(_) => Ok(()),
        };
        let document = Self { what, path };
        document.explain(tried).map(|()| document)
    }

    pub fn write(&self, text: &str) -> anyhow::Result<()> {
        if self.path == "-" { super::print(text) } else { self.explain(std::fs::write(self.path, text)) }
    }

    fn explain(&self, result: std::io::Result<()>) -> anyhow::Result<()> {
        result.with_context(|| format!("cannot write {} {}", self.what, self.path.display()))
    }
}
