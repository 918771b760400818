//! The reference page, made from the table of built-ins.

use super::refusal::{is_operator, signature};
use super::{Builtin, GROUPS};

const OPENING: &str = "\
# Functions

Every operator and function that rowpump gives a script. `f(x, y)` can be written `x.f(y)`, and `f(x)`
as `x.f`. A *number* is an int, a float or a decimal. A value that a function cannot take rejects the
row, and null is such a value unless the function lists it: write `x?.f()` to pass null on.
";

/// The reference of all operators and functions, as Markdown.
pub(super) fn reference() -> String {
    let link = |title: &str| format!("- [{title}](#{})\n", title.to_lowercase().replace(' ', "-"));
    let mut page = format!("{OPENING}\n{}", GROUPS.iter().map(|group| link(group.title)).collect::<String>());
    for group in GROUPS {
        let introduction: Vec<_> = group.introduction.lines().map(str::trim).collect();
        page += &format!("\n## {}\n\n{}\n\n", group.title, introduction.join("\n"));
        page += "| Call | What it gives | Example |\n|---|---|---|\n";
        page.extend(group.rows.chunk_by(|a, b| a.summary == b.summary).map(entry));
    }
    page + "\n<!-- Made from src/functions. To rewrite it: ROWPUMP_BLESS=1 cargo test reference_page -->\n"
}

/// The table row of one function.
fn entry(overloads: &[Builtin]) -> String {
    let Builtin { name, summary, example: (example, result), .. } = overloads[0];
    let calls = match (name, overloads[0].params.len()) {
        // The introductions say which kinds an operator takes.
        ("[]", _) => vec!["`x[key]`".into()],
        ("[]=", _) => vec!["`x[key] = item`".into()],
        (_, 1) if is_operator(name) => vec![format!("`{name}a`")],
        _ if is_operator(name) => vec![format!("`a {name} b`")],
        _ => overloads
            .iter()
            .map(|builtin| format!("`{}` → {}", signature(builtin), builtin.returns))
            .collect(),
    };
    let cells = [calls.join("<br>"), summary.into(), format!("`{example}` → `{result}`")];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}
