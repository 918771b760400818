//! A first job and script for a file, with proposed types.

mod types;

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use self::types::{Evidence, Verdict};
use crate::compile::Script;
use crate::data::Arena;
use crate::job::{DecimalMark, is_not_a_file};
use crate::read::{Chunk, Needs, Source};
use crate::sqlite::Databases;
use crate::{Error, ErrorKind, Job, Options, Result};

/// With more columns than this, a line for each would bury the script.
const MOST_LISTED: usize = 200;

const NO_DESTINATION: &str = r#"
# The rows go to standard output, unless the job names a file or a table:
# [destination]
# path = "out.csv"
"#;
const NESTED_DESTINATION: &str = r#"
# CSV cannot hold the nested values. The rows go to standard output, unless there is a `path`.
[destination]
format = "jsonl"
"#;
const LOOKUP: &str = r#"
# A query that the script calls as lookup("customer", src.customer_id):
# [lookups.customer]
# database = "reference.db"
# sql = "SELECT name, segment FROM customers WHERE id = ?"
"#;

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

/// What one pass over the source has shown.
struct Scan {
    rows: u64,
    columns: Vec<Evidence>,
    first_broken: Option<Error>,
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
        let needs = Needs { names: Vec::new(), rows: plain.source.path.is_some() };
        let source = Source::open(&plain, &["source"], &plain.source, &needs, &databases)?;
        let written: Vec<String> = source.columns().iter().map(|column| column.name.clone()).collect();
        let names = distinct(&written);
        if names != written && needs.rows {
            settings.insert("columns".into(), names.clone().into());
        }
        let scan = Scan::new(source)?;
        let mark = plain.source.decimal.or_else(|| types::decimal_mark(&scan.columns));
        let verdicts: Vec<Verdict> = scan.columns.iter().map(|column| column.verdict(mark)).collect();
        if verdicts.iter().any(Verdict::is_decimal) {
            settings
                .insert("decimal".into(), if mark == Some(DecimalMark::Comma) { "," } else { "." }.into());
        }

        let mut notes =
            Vec::from_iter(needs.rows.then(|| {
                format!("read {} rows of {} columns", crate::report::grouped(scan.rows), names.len())
            }));
        if let Some(name) = written.iter().find(|name| needs.rows && types::is_number(name)) {
            notes.push(format!(
                "a column is named {name}; if the file has no header, start again with --no-header"
            ));
        }
        let mut job = format!("script = {}\n\n{}", quoted(&file_name(&script_path)), source_keys(&settings));
        job += &type_lines(&names, &verdicts, &mut notes);
        job += if scan.columns.iter().any(|column| column.is_nested) {
            NESTED_DESTINATION
        } else {
            NO_DESTINATION
        };
        job += LOOKUP;
        let rejects = file_name(&stem.with_added_extension("rejects.csv"));
        let off = if scan.first_broken.is_some() { "" } else { "# " };
        job += "\n# Without this section, the first bad row fails the run:\n";
        job += &format!("{off}[errors]\n{off}path = {}\n", quoted(&rejects));
        let hint = "if the file was misread, start again with --encoding or --delimiter";
        notes.extend(scan.first_broken.map(|first| {
            format!("broken records will go to {rejects}; the first is {}\n{hint}", first.message())
        }));

        let script = script(&plain, &names, names != written && !needs.rows);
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

impl Scan {
    fn new(source: Source) -> Result<Self> {
        let columns: Vec<Evidence> = source.columns().iter().map(Evidence::new).collect();
        let (mut reader, decoder) = source.start(&Vec::from_iter(0..columns.len()), 128 << 10)?;
        let mut scan = Self { rows: 0, columns, first_broken: None };
        let (mut chunk, mut arena) = (Chunk::default(), Arena::new());
        while reader.read(&mut chunk)? {
            arena.reset();
            let rows = decoder.decode(&chunk, &arena);
            scan.rows += rows.len() as u64;
            for index in 0..rows.len() {
                match rows.get(index) {
                    Ok(values) => {
                        scan.columns.iter_mut().zip(values).for_each(|(column, value)| column.add(*value))
                    }
                    Err(error) if error.kind() == ErrorKind::Row => {
                        scan.first_broken.get_or_insert_with(|| error.clone().during(rows.origin(index)));
                    }
                    Err(error) => return Err(error.clone()),
                }
            }
        }
        Ok(scan)
    }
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

fn type_lines(names: &[String], verdicts: &[Verdict], notes: &mut Vec<String>) -> String {
    let mut lines = String::new();
    for (name, verdict) in names.iter().zip(verdicts) {
        let key = if is_word(name) { name.clone() } else { quoted(name) };
        match verdict {
            Verdict::Typed(proposed) => lines += &format!("{key} = {}\n", quoted(&proposed.to_string())),
            Verdict::Doubtful(why) => {
                lines += &format!("# {key} stays text: {why}\n");
                notes.push(format!("{key} stays text: {why}"));
            }
            Verdict::AsItIs => {}
        }
    }
    if lines.is_empty() { lines } else { format!("\n[source.types]\n{lines}") }
}

fn script(job: &Job, names: &[String], has_twins: bool) -> String {
    let mut script =
        String::from("// Runs once for every row: src is the row that was read, dst the row to write.\n");
    if names.is_empty() || names.len() > MOST_LISTED || has_twins {
        return script + "dst = src;\n";
    }
    let mut trial = job.clone();
    for name in names {
        // Only the parser knows all the words that cannot follow a dot.
        trial.set_script(format!("dst.{name} = src.{name};"));
        let is_field = is_word(name) && Script::load(&trial).is_ok();
        let column = if is_field { format!(".{name}") } else { format!("[{}]", quoted(name)) };
        script += &format!("dst{column} = src{column};\n");
    }
    script
}

fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// A string literal that TOML and Rhai read alike.
fn quoted(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
