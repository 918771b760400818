//! Keeps the READMEs and docs/*.md true. The words after a block's opening fence say what is tested:
//!
//! - `toml job`: a whole job file, which must parse. `rhai`: a script, which must parse.
//! - `console`: each `$ ` line (continued by a final `\`) runs in `sh`, and must print the lines below
//!   it, stdout and stderr together. Durations are masked, a line `...` stands for any lines, and
//!   `$ echo $?` shows the last exit code. Each page has its own copy of samples/ and scripts/, and each
//!   command starts at the top of it. Commands that must not run, such as `cargo`, go in `sh` blocks.
//! - `file=NAME`, as in `csv file=in.csv`: the block is written to that file, for the commands below it.
//!   `append=NAME` adds it to the end of the file.
//! - `shows=NAME`: the block must be a stretch of that file's lines, as the commands above have left it.
//!
//! Every relative link must lead to a file, and to a heading of it if it has a `#`.

mod scratch;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use scratch::{ROOT, Scratch, files};

struct Block {
    line: usize,
    tags: Vec<String>,
    text: String,
}

struct Page {
    path: PathBuf,
    /// The text outside the blocks.
    prose: String,
    blocks: Vec<Block>,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let text = fs::read_to_string(Path::new(ROOT).join(&path)).unwrap();
        let mut page = Self { path: path.as_ref().into(), prose: String::new(), blocks: Vec::new() };
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let Some(tags) = line.trim_start().strip_prefix("```") else {
                page.prose += &format!("{line}\n");
                continue;
            };
            let indent = &line[..line.len() - line.trim_start().len()];
            let inside = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
            let text =
                inside.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect();
            page.blocks.push(Block {
                line: number,
                tags: tags.split_whitespace().map(String::from).collect(),
                text,
            });
        }
        page
    }

    fn all() -> Vec<Self> {
        [files("README.md"), files("docs/*.md"), files("samples/*.md")]
            .concat()
            .iter()
            .map(Self::read)
            .collect()
    }

    /// The anchors that GitHub gives the headings.
    fn anchors(&self) -> Vec<String> {
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
        };
        headings.map(anchor).collect()
    }
}

impl Block {
    fn check(&self, scratch: &Scratch) -> Result<(), String> {
        let named = |tag: &str| self.tags.iter().find_map(|word| word.strip_prefix(tag));
        if let Some(name) = named("file=") {
            scratch.write(name, &self.text);
        }
        if let Some(name) = named("append=") {
            scratch.write(name, scratch.read(name) + self.text.as_str());
        }
        if let Some(name) = named("shows=").filter(|name| !scratch.read(name).contains(&self.text)) {
            return Err(format!("{name} holds:\n{}", scratch.read(name)));
        }
        match self.tags.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["toml", "job", ..] => {
                rowpump::Job::parse(&self.text, "job.toml").map(drop).map_err(|error| error.to_string())
            }
            ["rhai", ..] => {
                let mut engine = rhai::Engine::new_raw();
                engine
                    .set_max_expr_depths(0, 0)
                    .compile(&self.text)
                    .map(drop)
                    .map_err(|error| error.to_string())
            }
            ["console", ..] => replay(&self.text, scratch),
            _ => Ok(()),
        }
    }
}

fn replay(session: &str, scratch: &Scratch) -> Result<(), String> {
    let session = format!("\n{}", session.replace("\\\n", ""));
    if !session.starts_with("\n$ ") {
        return Err("a console block starts with `$ `".into());
    }
    let mut last_code = 0;
    for exchange in session.split("\n$ ").skip(1) {
        let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
        let (code, printed) = scratch.run(&format!("(exit {last_code}); {command}"));
        if !fits(expected, &printed) {
            return Err(format!("$ {command}\n{printed}"));
        }
        last_code = code;
    }
    Ok(())
}

fn fits(expected: &str, printed: &str) -> bool {
    let duration = Regex::new(r" *\b[0-9][0-9.,]* ?(µs|ms|s)\b").unwrap();
    let masked = |line: &str| format!("{}\n", duration.replace_all(line.trim_end(), "TIME"));
    let pattern = |line| if line == "..." { "(.*\n)*".into() } else { regex::escape(&masked(line)) };
    let pattern: String = expected.trim_end().lines().map(pattern).collect();
    Regex::new(&format!("^{pattern}$"))
        .unwrap()
        .is_match(&printed.trim_end().lines().map(masked).collect::<String>())
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn only_durations_and_elided_lines_may_differ() {
    assert!(fits("2 read (0.003 s)\n...\nend\n", "2 read (12.5 s)\na\nb\nend\n"));
    assert!(!fits("2 read (0.003 s)", "3 read (0.003 s)"));
    assert!(!fits("a", "a\nb") && !fits("", "error") && !fits("a\n...", "b\na"));
}

#[test]
fn examples_parse_and_print_what_they_show() {
    let mut faults = Vec::new();
    for page in Page::all() {
        let scratch = Scratch::with_samples();
        for block in &page.blocks {
            faults.extend(
                block
                    .check(&scratch)
                    .err()
                    .map(|why| format!("{}:{}: {why}", page.path.display(), block.line)),
            );
        }
    }
    assert_none(&faults);
}

#[test]
fn links_lead_somewhere() {
    let (code, link) =
        (Regex::new("`[^`\n]*`").unwrap(), Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap());
    let mut faults = Vec::new();
    for page in Page::all() {
        for found in link.captures_iter(&code.replace_all(&page.prose, "")) {
            let target =
                if found[1].is_empty() { page.path.clone() } else { page.path.with_file_name(&found[1]) };
            let has_heading =
                |anchor: regex::Match| Page::read(&target).anchors().contains(&anchor.as_str().into());
            if !Path::new(ROOT).join(&target).exists() || !found.get(2).is_none_or(has_heading) {
                faults.push(format!("{}: nothing at {}", page.path.display(), &found[0]));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn the_manual_has_exactly_the_commands_and_options() {
    let (scratch, manual) = (Scratch::with_samples(), Page::read("docs/commands.md").prose);
    let listed = |pattern: &str, text: &str| -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
    };
    let section = |title: &str| {
        manual.split("\n## ").find(|section| section.to_lowercase().starts_with(&format!("{title}\n")))
    };
    let help = scratch.run("rowpump -h").1;
    let commands = listed(r"(?m)^  ([a-z]+)  ", &help);
    assert!(commands.contains(&"run".into()), "{help}");
    let (mut faults, mut every_option) = (Vec::new(), Vec::new());
    for command in commands.iter().filter(|command| *command != "help") {
        let own = section(command).unwrap_or_else(|| panic!("docs/commands.md lacks `## {command}`"));
        // A command's options are in its own section, or in one that it links to.
        let linked =
            listed(r"\[([^]]*)\]\(#", own).iter().filter_map(|title| section(title)).collect::<String>();
        let documented = listed(r"`(--[a-z-]+)", &format!("{own}{linked}"));
        let options =
            listed(r"(?m)^ +(?:-., )?(--[a-z-]+)", &scratch.run(&format!("rowpump {command} -h")).1);
        let missing = options.iter().filter(|option| *option != "--help" && !documented.contains(option));
        faults.extend(missing.map(|option| format!("{command} {option} is not documented")));
        every_option.extend(options);
    }
    let stale =
        listed(r"(?m)^\| `(--[a-z-]+)", &manual).into_iter().filter(|option| !every_option.contains(option));
    faults.extend(stale.map(|option| format!("{option} does not exist")));
    assert_none(&faults);
}

#[test]
fn the_manual_has_every_field_of_the_report() {
    let (scratch, manual) = (Scratch::with_samples(), Page::read("docs/commands.md").prose);
    scratch.run("rowpump run samples/orders/job.toml --report orders.json");
    scratch.run("rowpump run samples/change-feed/job.toml --report feed.json");
    let reports = scratch.read("orders.json") + scratch.read("feed.json").as_str();
    // At the second level, an object is a lookup or an output, under the job's name for it.
    let field = Regex::new(r#"(?m)^(?:  | {6,})"(\w+)":|^    "(\w+)": [^{]"#).unwrap();
    let fields = field.captures_iter(&reports).map(|found| found.extract::<1>().1[0]);
    let is_documented =
        |name: &str| manual.contains(&format!("`{name}`")) || manual.contains(&format!(".{name}`"));
    assert!(reports.contains("cache_hits") && reports.contains("inserted"));
    assert_none(&fields.filter(|name| !is_documented(name)).map(String::from).collect::<Vec<_>>());
}
