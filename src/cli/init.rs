//! `rowpump init`.

use std::path::PathBuf;

use clap::Args;
use rowpump::init::Draft;

use super::source::SourceArgs;
use super::{Exit, say};

/// Write a first job and script for a file, with proposed types
#[derive(Args)]
#[command(after_help = "Examples:
  rowpump init orders.csv
  rowpump init export.txt --encoding windows-1252 --name partner
  rowpump init shop.db --table orders")]
pub struct Init {
    /// A CSV, JSON Lines or .xlsx file, a pattern of such files, or a SQLite database
    file: PathBuf,
    /// Write NAME.toml and NAME.rhai [default: the name of the file or table]
    #[arg(long)]
    name: Option<PathBuf>,
    /// The table to read, if the file is a database
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// The query to read, if the file is a database
    #[arg(long, value_name = "SQL", conflicts_with = "table")]
    query: Option<String>,
    #[command(flatten)]
    source: SourceArgs,
}

impl Init {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        let mut settings = self.source.keys()?;
        for (key, value) in [("table", &self.table), ("query", &self.query)] {
            settings.extend(value.as_deref().map(|value| (key.into(), value.into())));
        }
        let draft = Draft::new(&self.file, self.name.as_deref(), settings)?;
        draft.write()?;
        draft.notes.iter().for_each(say);
        let (job, script) = (draft.job_path.display(), draft.script_path.display());
        say(format_args!("wrote {job} and {script}; next: rowpump preview {job}"));
        Ok(Exit::Done)
    }
}
