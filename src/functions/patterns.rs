//! Regular expressions, each compiled once for a thread.

use regex::{CaptureLocations, Regex};

use super::Context;
use super::context::TextBuilder;
use super::recent::Recent;
use crate::data::Value;
use crate::{Error, Result};

group! {
    /// Patterns have the syntax of the [regex crate](https://docs.rs/regex/latest/regex/#syntax), which has
    /// no look-around and no backreferences. Write them as raw strings, `#"\d+"#`, to keep the backslashes.
    /// A pattern matches anywhere unless it has `^` and `$`; `(?i)` ignores case.
    "Regular expressions", cx;

    /// Whether the pattern matches.
    /// "AB-12".regex_match(#"^[A-Z]+-\d+$"#) => true
    "regex_match" (text: TEXT, pattern: TEXT) -> BOOL = with(pattern, |it| Ok(it.regex.is_match(text)))?;
    /// The first match, or one of its groups by number or name. It is null if there is none.
    /// "AB-12".regex_extract(#"-(\d+)"#, 1) => "12"
    "regex_extract" (text: TEXT, pattern: TEXT) -> TEXT | NULL =
            with(pattern, |it| Ok(it.regex.find(text).map(|found| found.as_str())))?,
        (text: TEXT, pattern: TEXT, group: INT | TEXT) -> TEXT | NULL = with(pattern, |it| {
            let group = group_number(&it.regex, cx.text_of(group)?)?;
            Ok(it.regex.captures_read(&mut it.groups, text).and_then(|_| part(&it.groups, group, text)))
        })?;
    /// Every match.
    /// "1, 22".regex_extract_all(#"\d+"#) => ["1", "22"]
    "regex_extract_all" (text: TEXT, pattern: TEXT) -> ARRAY =
        with(pattern, |it| cx.array(it.regex.find_iter(text).map(|found| found.as_str())))?;
    /// The first match, then each of its groups. It is null if there is no match.
    /// "a=1".regex_groups("(.)=(.)") => ["a=1", "a", "1"]
    "regex_groups" (text: TEXT, pattern: TEXT) -> ARRAY | NULL = with(pattern, |it| {
        let found = it.regex.captures_read(&mut it.groups, text);
        found.map(|_| cx.array((0..it.groups.len()).map(|group| part(&it.groups, group, text)))).transpose()
    })?;
    /// Replaces every match. `$1` and `${name}` stand for groups, and `$$` for a dollar sign.
    /// "Lee, Ann".regex_replace("(.+), (.+)", "$2 $1") => "Ann Lee"
    "regex_replace" (text: TEXT, pattern: TEXT, replacement: TEXT) -> TEXT =
        with(pattern, |it| replace(cx, it, text, replacement))?;
    /// The parts between the matches.
    /// "a; b,c".regex_split("[,;] ?") => ["a", "b", "c"]
    "regex_split" (text: TEXT, pattern: TEXT) -> ARRAY = with(pattern, |it| cx.array(it.regex.split(text)))?;
}

struct Pattern {
    regex: Regex,
    /// Kept so that a match allocates nothing.
    groups: CaptureLocations,
}

fn with<R>(pattern: &str, work: impl FnOnce(&mut Pattern) -> Result<R>) -> Result<R> {
    thread_local!(static PATTERNS: Recent<Pattern> = Recent::new(compile));
    PATTERNS.with(|patterns| patterns.lend(pattern, work))
}

pub(super) fn check(pattern: &str) -> Result<()> {
    with(pattern, |_| Ok(()))
}

fn compile(pattern: &str) -> Result<Pattern> {
    let regex = Regex::new(pattern).map_err(|cause| {
        // The lines before the last draw the pattern.
        let cause = cause.to_string();
        let reason = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::row(format!("{} is not a valid regular expression: {reason}", Value::Text(pattern).quoted()))
    })?;
    Ok(Pattern { groups: regex.capture_locations(), regex })
}

fn part<'a>(groups: &CaptureLocations, group: usize, text: &'a str) -> Option<&'a str> {
    groups.get(group).map(|(start, end)| &text[start..end])
}

fn group_number(regex: &Regex, group: &str) -> Result<usize> {
    let numbered = group.parse().ok().filter(|number| *number < regex.captures_len());
    numbered.or_else(|| regex.capture_names().position(|name| name == Some(group))).ok_or_else(|| {
        let (pattern, group) = (Value::Text(regex.as_str()).quoted(), Value::Text(group).quoted());
        Error::row(format!("the pattern {pattern} has no group {group}"))
            .remedy("groups count from 1; a replacement has `$1`, `${name}`, and `$$` for a dollar sign")
    })
}

fn replace<'a>(cx: &'a Context, pattern: &mut Pattern, text: &'a str, replacement: &str) -> Result<&'a str> {
    let Pattern { regex, groups } = pattern;
    let has_groups = replacement.contains('$');
    let mut replaced = cx.builder(text.len())?;
    let mut done = 0;
    for found in regex.find_iter(text) {
        replaced.push(&text[done..found.start()])?;
        if has_groups {
            regex.captures_read_at(groups, text, found.start());
        }
        let group = |name: &str| Ok(part(groups, group_number(regex, name)?, text).unwrap_or_default());
        expand(replacement, group, &mut replaced)?;
        done = found.end();
    }
    replaced.push(&text[done..])?;
    Ok(replaced.finish())
}

/// The regex crate's own expansion reads `$1_x` as a name, and puts nothing for a name it lacks.
fn expand<'a>(
    mut template: &str,
    group: impl Fn(&str) -> Result<&'a str>,
    out: &mut TextBuilder,
) -> Result<()> {
    while let Some((before, rest)) = template.split_once('$') {
        out.push(before)?;
        let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let (name, after) = braced.unwrap_or(rest.split_at(if digits > 0 { digits } else { rest.len() }));
        let (insert, after) = match rest.strip_prefix('$') {
            Some(after) => ("$", after),
            None => (group(name)?, after),
        };
        out.push(insert)?;
        template = after;
    }
    out.push(template)
}
