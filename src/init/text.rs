//! The text of the job and of the script.

use super::scan::Scan;
use super::types::Verdict;
use crate::Job;
use crate::compile::Script;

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

pub(super) fn types(names: &[String], verdicts: &[Verdict]) -> String {
    let mut lines = String::new();
    for (name, verdict) in names.iter().zip(verdicts) {
        let key = key(name);
        match verdict {
            Verdict::Typed(proposed) => lines += &format!("{key} = {}\n", quoted(&proposed.to_string())),
            Verdict::Doubtful(why) => lines += &format!("# {key} stays text: {why}\n"),
            Verdict::AsItIs => {}
        }
    }
    if lines.is_empty() { lines } else { format!("\n[source.types]\n{lines}") }
}

/// Copies each column by name, unless there are too many or two have one name.
pub(super) fn script(job: &Job, names: &[String], has_twins: bool) -> String {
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

/// What follows the source: sections for the user to fill in, mostly as comments.
pub(super) fn other_sections(scan: &Scan, rejects: &str) -> String {
    let is_nested = scan.columns.iter().any(|column| column.is_nested);
    let destination = if is_nested { NESTED_DESTINATION } else { NO_DESTINATION };
    let off = if scan.first_broken.is_some() { "" } else { "# " };
    let errors = format!("{off}[errors]\n{off}path = {}\n", quoted(rejects));
    format!("{destination}{LOOKUP}\n# Without this section, the first bad row fails the run:\n{errors}")
}

/// A column's name as a key of the job file.
pub(super) fn key(name: &str) -> String {
    if is_word(name) { name.into() } else { quoted(name) }
}

fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// A string literal that TOML and Rhai read alike.
pub(super) fn quoted(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}
