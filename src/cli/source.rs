//! The keys of `[source]` as options, for the commands that have no job file.

use clap::Args;

#[derive(Args, serde::Serialize)]
#[command(next_help_heading = "Reading the file")]
pub struct SourceArgs {
    /// [default: by the file's extension, or else csv]
    #[arg(long, value_parser = ["csv", "jsonl", "xlsx"])]
    format: Option<String>,
    /// The sign between fields [default: found from the first lines]
    #[arg(long, value_name = "SIGN")]
    delimiter: Option<String>,
    /// Such as windows-1252 [default: UTF-8, or what a byte order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The line that has the column names [default: found from the first lines]
    #[arg(long, value_name = "N")]
    header_line: Option<u32>,
    /// The file has no column names: they are column_1, column_2 and so on
    #[arg(long = "no-header", action = clap::ArgAction::SetFalse)]
    #[serde(skip_serializing_if = "Clone::clone")]
    header: bool,
    /// The decimal mark
    #[arg(long, value_name = "SIGN", value_parser = [".", ","])]
    decimal: Option<String>,
    /// A text that means null, such as NA
    #[arg(long = "null", value_name = "TEXT")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nulls: Vec<String>,
}

impl SourceArgs {
    pub fn keys(&self) -> anyhow::Result<toml::Table> {
        Ok(toml::Table::try_from(self)?)
    }
}
