//! `rowpump map`: the options become the text of a job file.

use clap::Args;
use rowpump::{Job, Options};
use toml::{Table, Value};

use super::run::RunArgs;
use super::source::SourceArgs;
use super::{Exit, assignment};

/// Run a one-line script without a job file
#[derive(Args)]
#[command(after_help = r#"Examples:
  rowpump map 'dst = src; dst.name = src.name.to_upper()' people.csv
  cat orders.csv | rowpump map --type qty=int --param least=2 'if src.qty >= params.least { dst = src }'
  rowpump map --database shop.db --lookup 'name=SELECT name FROM customers WHERE id = ?' \
      'dst = src; dst.customer = lookup("name", src.customer_id)' orders.csv"#)]
pub struct Map {
    /// The script, or the name of a .rhai file
    script: String,
    /// The file to read; - is standard input
    #[arg(default_value = "-")]
    file: String,
    /// Declare the type of a column, which is otherwise text
    #[arg(long = "type", short, value_name = "COLUMN=TYPE", value_parser = assignment)]
    types: Vec<(String, String)>,
    /// The database of the lookups
    #[arg(long, value_name = "FILE")]
    database: Option<String>,
    /// Define a lookup
    #[arg(long = "lookup", value_name = "NAME=SQL", value_parser = assignment)]
    lookups: Vec<(String, String)>,
    /// A file that lookups can query as a table
    #[arg(long = "table", value_name = "NAME=FILE", value_parser = assignment)]
    tables: Vec<(String, String)>,
    /// Define params.NAME: a number, bool or date if it is written as TOML writes one, and else text
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,
    /// Define state.NAME, with its first value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    state: Vec<(String, String)>,
    /// The format to write [default: by the destination's extension, or else csv]
    #[arg(long, value_name = "FORMAT", value_parser = ["csv", "jsonl"])]
    to: Option<String>,
    /// Set bad rows aside in this file, and go on
    #[arg(long, value_name = "FILE")]
    rejects: Option<String>,
    #[command(flatten)]
    how: RunArgs,
    #[command(flatten)]
    source: SourceArgs,
}

impl Map {
    pub fn execute(mut self) -> anyhow::Result<Exit> {
        let is_file = self.script.ends_with(".rhai");
        let mut source = self.source.keys()?;
        source.insert("path".into(), self.file.into());
        source.insert("types".into(), section(&self.types, |text| text.into()));
        let keys = [
            ("script", is_file.then(|| self.script.as_str().into())),
            ("database", self.database.map(Value::from)),
            ("params", Some(section(&self.params, literal))),
            ("state", Some(section(&self.state, literal))),
            ("source", Some(source.into())),
            ("tables", Some(section(&self.tables, |file| single("path", file)))),
            ("lookups", Some(section(&self.lookups, |sql| single("sql", sql)))),
            ("destination", self.to.map(|format| single("format", &format))),
            ("errors", self.rejects.as_deref().map(|file| single("path", file))),
        ];
        let keys: Table = keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        let mut job = Job::from_options(&keys.to_string())?;
        if !is_file {
            job.set_script(self.script);
        }
        // In a pipeline the rows say it all. A summary is for what went elsewhere.
        self.how.quiet |= self.how.destination.is_none() && self.rejects.is_none();
        self.how.run(&job, Options::default())
    }
}

fn section(assignments: &[(String, String)], value: impl Fn(&str) -> Value) -> Value {
    Value::Table(assignments.iter().map(|(name, text)| (name.clone(), value(text))).collect())
}

fn single(key: &str, text: &str) -> Value {
    Value::Table(Table::from_iter([(key.into(), text.into())]))
}

/// TOML has no number such as `007`, and a script no time of day or offset, so these stay text.
fn literal(text: &str) -> Value {
    match text.parse() {
        Ok(Value::Datetime(time)) if time.date.is_none() || time.offset.is_some() => text.into(),
        parsed => parsed.unwrap_or_else(|_| text.into()),
    }
}
