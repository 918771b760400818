//! Regular expressions, each compiled once for a thread.

use std::ops::Range;

use regex_automata::meta::{Cache, Regex};
use regex_automata::util::iter::Searcher;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, Match, PatternID};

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
    "regex_match" (text: TEXT, pattern: TEXT) -> BOOL = with(pattern, |it| Ok(it.is_match(text)))?;
    /// The first match, or one of its groups by number or name. It is null if there is none.
    /// "AB-12".regex_extract(#"-(\d+)"#, 1) => "12"
    "regex_extract" (text: TEXT, pattern: TEXT) -> TEXT | NULL =
            with(pattern, |it| Ok(it.matches(text).next().map(|found| &text[found])))?,
        (text: TEXT, pattern: TEXT, group: INT | TEXT) -> TEXT | NULL = with(pattern, |it| {
            let group = it.group_number(cx.text_of(group)?)?;
            Ok(it.capture(&Input::new(text)).and_then(|_| it.groups(text).nth(group)?))
        })?;
    /// Every match.
    /// "1, 22".regex_extract_all(#"\d+"#) => ["1", "22"]
    "regex_extract_all" (text: TEXT, pattern: TEXT) -> ARRAY =
        with(pattern, |it| cx.array(it.matches(text).map(|found| &text[found])))?;
    /// The first match, then each of its groups. It is null if there is no match.
    /// "a=1".regex_groups("(.)=(.)") => ["a=1", "a", "1"]
    "regex_groups" (text: TEXT, pattern: TEXT) -> ARRAY | NULL = with(pattern, |it| {
        it.capture(&Input::new(text)).map(|_| cx.array(it.groups(text))).transpose()
    })?;
    /// Replaces every match. `$1` and `${name}` stand for groups, and `$$` for a dollar sign.
    /// "Lee, Ann".regex_replace("(.+), (.+)", "$2 $1") => "Ann Lee"
    "regex_replace" (text: TEXT, pattern: TEXT, replacement: TEXT) -> TEXT =
        with(pattern, |it| replace(cx, it, text, replacement))?;
    /// The parts between the matches.
    /// "a; b,c".regex_split("[,;] ?") => ["a", "b", "c"]
    "regex_split" (text: TEXT, pattern: TEXT) -> ARRAY = with(pattern, |it| cx.array(it.split(text)))?;
}

/// The regex crate's engine, with scratch space of its own: a search takes no lock and allocates nothing.
struct Pattern {
    source: String,
    regex: Regex,
    cache: Cache,
    /// Where each group of the last capture starts and ends.
    bounds: Vec<Option<NonMaxUsize>>,
}

#[inline(always)]
fn with<R>(pattern: &str, work: impl FnOnce(&mut Pattern) -> Result<R>) -> Result<R> {
    thread_local!(static PATTERNS: Recent<Pattern> = Recent::new(Pattern::compile));
    PATTERNS.with(|patterns| patterns.lend(pattern, work))
}

pub(super) fn check(pattern: &str) -> Result<()> {
    with(pattern, |_| Ok(()))
}

impl Pattern {
    fn compile(source: &str) -> Result<Self> {
        let regex = Regex::new(source).map_err(|cause| {
            // The lines before the last draw the pattern.
            let cause = cause.syntax_error().map_or("it is too large".into(), ToString::to_string);
            let reason = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::row(format!(
                "{} is not a valid regular expression: {reason}",
                Value::Text(source).quoted()
            ))
        })?;
        let bounds = vec![None; regex.group_info().slot_len()];
        Ok(Self { source: source.into(), cache: regex.create_cache(), bounds, regex })
    }

    fn is_match(&mut self, text: &str) -> bool {
        self.regex.search_half_with(&mut self.cache, &Input::new(text).earliest(true)).is_some()
    }

    fn find(&mut self, input: &Input) -> Option<Match> {
        self.regex.search_with(&mut self.cache, input)
    }

    /// Finds a match, and notes its groups.
    fn capture(&mut self, input: &Input) -> Option<Match> {
        self.regex.search_slots_with(&mut self.cache, input, &mut self.bounds)?;
        Some(Match::must(0, self.bounds[0]?.get()..self.bounds[1]?.get()))
    }

    /// The groups of the last capture, which was in `text`.
    fn groups<'t>(&self, text: &'t str) -> impl Iterator<Item = Option<&'t str>> {
        self.bounds.as_chunks().0.iter().map(|&[start, end]| text.get(start?.get()..end?.get()))
    }

    fn matches(&mut self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut searcher = Searcher::new(Input::new(text));
        std::iter::from_fn(move || searcher.advance(|input| Ok(self.find(input))).map(|found| found.range()))
    }

    fn split<'t>(&mut self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let gaps = self.matches(text).chain(std::iter::once(text.len()..text.len()));
        gaps.scan(0, |start, gap| Some(&text[std::mem::replace(start, gap.end)..gap.start]))
    }

    fn group_number(&self, group: &str) -> Result<usize> {
        let numbered = group.parse().ok().filter(|number| *number < self.bounds.len() / 2);
        numbered.or_else(|| self.regex.group_info().to_index(PatternID::ZERO, group)).ok_or_else(|| {
            let (pattern, group) = (Value::Text(&self.source).quoted(), Value::Text(group).quoted());
            Error::row(format!("the pattern {pattern} has no group {group}"))
                .remedy("groups count from 1; a replacement has `$1`, `${name}`, and `$$` for a dollar sign")
        })
    }
}

fn replace<'a>(cx: &'a Context, pattern: &mut Pattern, text: &'a str, replacement: &str) -> Result<&'a str> {
    let has_groups = replacement.bytes().any(|sign| sign == b'$');
    let search = if has_groups { Pattern::capture } else { Pattern::find };
    let (mut replaced, mut done) = (cx.builder(text.len())?, 0);

    let mut searcher = Searcher::new(Input::new(text));
    while let Some(found) = searcher.advance(|input| Ok(search(pattern, input))) {
        replaced.push(&text[done..found.start()])?;
        if has_groups {
            let group = |name: &str| Ok(pattern.groups(text).nth(pattern.group_number(name)?).flatten());
            expand(replacement, group, &mut replaced)?;
        } else {
            replaced.push(replacement)?;
        }
        done = found.end();
    }
    replaced.push(&text[done..])?;
    Ok(replaced.finish())
}

/// The regex crate's own expansion reads `$1_x` as a name, and puts nothing for a name it lacks.
fn expand<'a>(
    mut template: &str,
    group: impl Fn(&str) -> Result<Option<&'a str>>,
    out: &mut TextBuilder,
) -> Result<()> {
    while let Some((before, rest)) = template.split_once('$') {
        out.push(before)?;
        let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let (name, after) = braced.unwrap_or(rest.split_at(if digits > 0 { digits } else { rest.len() }));
        let (insert, after) = match rest.strip_prefix('$') {
            Some(after) => ("$", after),
            None => (group(name)?.unwrap_or_default(), after),
        };
        out.push(insert)?;
        template = after;
    }
    out.push(template)
}
