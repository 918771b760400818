//! A first job and script for a file, with proposed types.

mod scan;
mod text;
mod types;

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use self::scan::Scan;
use self::text::quoted;
use self::types::Verdict;
use crate::job::{DecimalMark, is_not_a_file};
use crate::read::{Needs, Source};
use crate::report::grouped;
use crate::sqlite::Databases;
use crate::{Error, Job, Options, Result};

/// A job and its script, not yet written.
#[derive(Debug)]
pub struct Draft {
    pub job_path: PathBuf,
    pub job: String,
    pub script_path: PathBuf,
    pub script: String,
    /// What was found in the file, and what is left for the user to decide.
    pub notes: Vec<String>,
}

impl Draft {
    /// Reads the whole of `file`, and drafts `NAME.toml` and `NAME.rhai`. The default name is the file's.
    /// `settings` are further keys of `[source]`; with a `table` or `query`, the file is a database.
    pub fn new(file: &Path, name: Option<&Path>, mut settings: toml::Table) -> Result<Self> {
        let stem = name.map_or_else(|| default_name(file, &settings), Path::to_path_buf);
        let [job_path, script_path] = ["toml", "rhai"].map(|extension| stem.with_added_extension(extension));
        if let Some(taken) =
            [&job_path, &script_path].into_iter().find(|path| path.symlink_metadata().is_ok())
        {
            return Err(Error::mistake(format!("{} exists already", taken.display()))
                .remedy("remove it, or choose another name with --name"));
        }
        let location = locate(file, &job_path, &settings)?;
        let source_keys = |settings: &toml::Table| format!("[source]\n{location}\n{settings}");

        let plain = Job::parse(&source_keys(&settings), &job_path)?.settled()?;
        let databases = Databases::open(&plain, 1, true)?;
        // A database has types of its own, so its rows are not needed.
        let is_file = plain.source.path.is_some();
        let needs = Needs { names: Vec::new(), rows: is_file };
        let source = Source::open(&plain, &["source"], &plain.source, &needs, &databases)?;
        let written: Vec<String> = source.columns().iter().map(|column| column.name.clone()).collect();
        let names = distinct(&written);
        if names != written && is_file {
            settings.insert("columns".into(), names.clone().into());
        }
        let scan = Scan::new(source)?;
        let mark = plain.source.decimal.or_else(|| types::decimal_mark(&scan.columns));
        let verdicts: Vec<Verdict> = scan.columns.iter().map(|column| column.verdict(mark)).collect();
        if verdicts.iter().any(Verdict::is_decimal) {
            settings
                .insert("decimal".into(), if mark == Some(DecimalMark::Comma) { "," } else { "." }.into());
        }

        let rejects = file_name(&stem.with_added_extension("rejects.csv"));
        let job = [
            format!("script = {}\n\n", quoted(&file_name(&script_path))),
            source_keys(&settings),
            text::types(&names, &verdicts),
            text::other_sections(&scan, &rejects),
        ]
        .concat();
        let script = text::script(&plain, &names, names != written && !is_file);
        let notes = if is_file { notes(&scan, &names, &verdicts, &rejects) } else { Vec::new() };
        let mut drafted = Job::parse(&job, &job_path)?;
        drafted.set_script(&script);
        drafted.check(&Options::default())?;
        Ok(Self { job_path, job, script_path, script, notes })
    }

    /// Writes both files or neither, and replaces no file.
    pub fn write(&self) -> Result<()> {
        let create = |path: &Path, text: &str| {
            let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|cause| Error::io("write", path, cause))
        };
        create(&self.script_path, &self.script)?;
        create(&self.job_path, &self.job).inspect_err(|_| drop(std::fs::remove_file(&self.script_path)))
    }
}

/// What was found in a file, and what is left for the user to decide.
fn notes(scan: &Scan, names: &[String], verdicts: &[Verdict], rejects: &str) -> Vec<String> {
    let mut notes = vec![format!("read {} rows of {} columns", grouped(scan.rows), names.len())];
    if let Some(name) = names.iter().find(|name| types::is_number(name)) {
        notes.push(format!(
            "a column is named {name}; if the file has no header, start again with --no-header"
        ));
    }
    for (name, verdict) in names.iter().zip(verdicts) {
        if let Verdict::Doubtful(why) = verdict {
            notes.push(format!("{} stays text: {why}", text::key(name)));
        }
    }
    if let Some(first) = &scan.first_broken {
        let hint = "if the file was misread, start again with --encoding or --delimiter";
        notes.push(format!("broken records will go to {rejects}; the first is {}\n{hint}", first.message()));
    }
    notes
}

/// The table's name, or the file's without its extensions and wildcards.
fn default_name(file: &Path, settings: &toml::Table) -> PathBuf {
    let table = settings.get("table").and_then(toml::Value::as_str);
    let name = table.map(String::from).or_else(|| Some(file.file_prefix()?.to_string_lossy().into()));
    let name = name.unwrap_or_default();
    let words: Vec<&str> =
        name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "job".into() } else { words.join("_").into() }
}

/// The line of `[source]` that names `file`, as seen from the job's folder.
fn locate(file: &Path, job_path: &Path, settings: &toml::Table) -> Result<String> {
    if is_not_a_file(file) {
        return Err(Error::mistake(format!("{} is not a file that can be read twice", file.display()))
            .remedy("save the data, or a sample of it, to a file"));
    }
    let is_database = settings.contains_key("table") || settings.contains_key("query");
    let mut magic = [0; 16];
    if !is_database
        && File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && &magic == b"SQLite format 3\0"
    {
        return Err(Error::mistake(format!("{} is a database", file.display()))
            .remedy("say what to read with --table or --query"));
    }
    let path = match file.strip_prefix(job_path.parent().unwrap_or(Path::new(""))) {
        Ok(within) if !within.starts_with("..") || within == file => within.into(),
        _ => std::path::absolute(file).map_err(|cause| Error::io("find", file, cause))?,
    };
    Ok(format!("{} = {}", if is_database { "database" } else { "path" }, quoted(&path.to_string_lossy())))
}

/// The names, with a number after each that repeats an earlier one.
fn distinct(names: &[String]) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    let rename = |(position, name): (usize, &String)| {
        let mut free = (position + 1..).map(|number| format!("{name}_{number}"));
        let renamed = (!seen.insert(name.clone())).then(|| free.find(|other| taken.insert(other.clone())));
        renamed.flatten().unwrap_or_else(|| name.clone())
    };
    names.iter().enumerate().map(rename).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
