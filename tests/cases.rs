//! Runs each case in `tests/cases/*.toml` through the binary, in every way that must give one answer.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};
use rusqlite::Connection;
use rusqlite::types::Value as Sql;
use serde::Deserialize;
use serde_json::Value as Json;

const STAGED: &str = "--mode staged";
const VARIANTS: [&str; 6] = [
    "",
    "--engine interpreter --threads 1 --cache none",
    "--engine interpreter --threads 2 --chunk-size 24 --cache full",
    "--threads 3 --chunk-size 1 --cache partial",
    "--threads 1 --chunk-size 40 --cache full",
    STAGED,
];

/// A scratch folder with job.toml, row.rhai, in.csv and ref.db, and what a run there must give.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Case {
    input: Option<String>,
    script: Option<String>,
    /// The SQL that builds ref.db.
    setup: Option<String>,
    /// More lines for `[source]`, and for the rest of the job file.
    source: String,
    job: String,
    files: BTreeMap<String, String>,
    /// A command to run once, in place of `run` in every variant.
    command: Option<String>,
    /// More arguments.
    args: Vec<String>,
    runs: Option<usize>,
    /// False if the staged path may decline the job.
    staged: Option<bool>,

    exit: i32,
    output: Option<String>,
    /// Texts that standard error must hold.
    stderr: Vec<String>,
    /// Files, and texts that each must hold.
    written: BTreeMap<String, Vec<String>>,
    absent: Vec<String>,
    /// SQL to run on ref.db afterwards, and its result.
    query: Option<String>,
    rows: Vec<Vec<toml::Value>>,
    /// Values that the report must hold, by JSON pointer.
    report: BTreeMap<String, Json>,
    /// How many rows the compiled engine leaves to the interpreter.
    interpreted: u64,
}

fn main() -> Result<()> {
    let mut trials = Vec::new();
    for path in glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/*.toml"))? {
        let path = path?;
        let cases: BTreeMap<String, Case> =
            toml::from_str(&fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;
        for (name, case) in cases {
            let name = format!("{}/{name}", path.file_stem().unwrap_or_default().display());
            trials.push(Trial::test(name, move || case.holds().map_err(|error| format!("{error:#}").into())));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

impl Case {
    fn holds(&self) -> Result<()> {
        let variants = if self.command.is_some() { &VARIANTS[..1] } else { &VARIANTS };
        let mut first_rejects = None;
        for variant in variants {
            let folder = tempfile::tempdir()?;
            self.lay_out(folder.path())?;
            if self.run(folder.path(), variant).with_context(|| format!("with [{variant}]"))? {
                let rejects = fs::read_to_string(folder.path().join("rejects.csv")).ok();
                let first = first_rejects.get_or_insert_with(|| rejects.clone());
                ensure!(rejects == *first, "with [{variant}] the rejects are {rejects:?}, not {first:?}");
            }
        }
        Ok(())
    }

    fn lay_out(&self, folder: &Path) -> Result<()> {
        let mut files = self.files.clone();
        files.extend(self.script.clone().map(|script| ("row.rhai".into(), script)));
        files.extend(self.input.clone().map(|input| ("in.csv".into(), input)));
        let script = if self.script.is_some() { "script = \"row.rhai\"\n" } else { "" };
        let path = if files.contains_key("in.csv") { "path = \"in.csv\"\n" } else { "" };
        files.insert(
            "job.toml".into(),
            format!("database = \"ref.db\"\n{script}{}\n[source]\n{path}{}\n", self.job, self.source),
        );
        for (name, text) in files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        Ok(Connection::open(folder.join("ref.db"))?
            .execute_batch(self.setup.as_deref().unwrap_or("PRAGMA user_version = 1"))?)
    }

    /// False if the staged path declined the job, as the case allows.
    fn run(&self, folder: &Path, variant: &str) -> Result<bool> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowpump"));
        command
            .current_dir(folder)
            .args([self.command.as_deref().unwrap_or("run"), "job.toml"])
            .args(&self.args)
            .args(variant.split_whitespace());
        if self.command.is_none() {
            command.args(["--report", "report.json"]);
        }
        for _ in 1..self.runs.unwrap_or(1) {
            command.output()?;
        }
        let done = command.output()?;
        let (stdout, stderr) = (String::from_utf8(done.stdout)?, String::from_utf8(done.stderr)?);
        if variant == STAGED && done.status.code() == Some(2) && self.staged == Some(false) {
            return Ok(false);
        }
        ensure!(done.status.code() == Some(self.exit), "{}, not {}:\n{stderr}", done.status, self.exit);
        ensure!(
            self.output.as_ref().is_none_or(|output| *output == stdout),
            "printed {stdout:?}, not {:?}",
            self.output
        );
        for text in &self.stderr {
            ensure!(stderr.contains(text), "the message lacks {text:?}:\n{stderr}");
        }
        for (name, texts) in &self.written {
            let content = fs::read_to_string(folder.join(name)).with_context(|| name.clone())?;
            ensure!(
                texts.iter().all(|text| content.contains(text)),
                "{name} holds {content:?}, without all of {texts:?}"
            );
        }
        for name in &self.absent {
            ensure!(!folder.join(name).exists(), "{name} exists");
        }
        if let Some(query) = &self.query {
            let rows = query_rows(&Connection::open(folder.join("ref.db"))?, query)?;
            ensure!(rows == self.rows, "the query gave {rows:?}, not {:?}", self.rows);
        }
        if self.command.is_none() && matches!(self.exit, 0 | 3) {
            self.check_report(
                &serde_json::from_str(&fs::read_to_string(folder.join("report.json"))?)?,
                variant,
            )?;
        }
        Ok(true)
    }

    fn check_report(&self, report: &Json, variant: &str) -> Result<()> {
        let count = |name: &str| {
            report["rows"][name].as_u64().with_context(|| format!("the report lacks rows.{name}"))
        };
        ensure!(
            count("read")? == count("passed")? + count("skipped")? + count("rejected")?,
            "the counts do not add up: {report}"
        );
        let of_other_mode = if variant == STAGED { "/lookups" } else { "/left_to_script" };
        for (pointer, wanted) in self.report.iter().filter(|(pointer, _)| !pointer.starts_with(of_other_mode))
        {
            ensure!(report.pointer(pointer) == Some(wanted), "{pointer} is not {wanted} in {report}");
        }
        // Otherwise a silent fallback would pass every case.
        match (variant.contains("interpreter"), count("interpreted")?) {
            _ if variant == STAGED => ensure!(report["mode"] == "staged", "the run was not staged"),
            (true, interpreted) => ensure!(interpreted >= count("passed")?, "rows were compiled"),
            (false, interpreted) => {
                ensure!(interpreted == self.interpreted, "{interpreted} rows were interpreted")
            }
        }
        Ok(())
    }
}

fn query_rows(database: &Connection, query: &str) -> Result<Vec<Vec<toml::Value>>> {
    let mut statement = database.prepare(query)?;
    let width = statement.column_count();
    let as_toml = |value: Sql| match value {
        Sql::Integer(number) => number.into(),
        Sql::Real(number) => number.into(),
        Sql::Text(text) => text.into(),
        // TOML has neither null nor blobs.
        other => format!("{other:?}").into(),
    };
    let rows =
        statement.query_map([], |row| (0..width).map(|column| row.get(column).map(as_toml)).collect())?;
    Ok(rows.collect::<Result<_, _>>()?)
}
