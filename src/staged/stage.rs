//! The columns of `stage`.

use std::collections::HashSet;

use rusqlite::limits::Limit;

use super::site::Site;
use crate::Result;
use crate::data::{Column, Kind, Kinds};
use crate::plan::Plan;
use crate::sqlite::{self, quote, tokens, unquote};

pub(super) struct Stage {
    pub columns: Vec<(String, Content)>,
    /// The name by which SQL reaches the row number. A source column may be called `rowid` too.
    pub rowid: &'static str,
    /// Whether the SQL can see columns without naming them.
    pub takes_all: bool,
    /// Whether the SQL has any of the names of the row number.
    pub names_rowid: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// The source column at this position, in SQLite's form.
    Plain(usize),
    /// The same as the script sees it: with a decimal's trailing zeros, say.
    Exact(usize),
    File,
}

/// The names of the columns that a stage can have. SQL ignores case, so a twin gets a number.
pub(super) struct Names {
    pub plain: Vec<String>,
    pub exact: Vec<String>,
    pub file: String,
}

impl Content {
    pub fn source_position(self) -> Option<usize> {
        match self {
            Self::Plain(position) | Self::Exact(position) => Some(position),
            Self::File => None,
        }
    }
}

impl Names {
    pub fn of(columns: &[Column]) -> Self {
        let mut taken = HashSet::from([rowid(columns).to_owned()]);
        let mut name = |wanted: &str| unused(wanted, |name| taken.insert(name.to_lowercase()));
        let plain: Vec<String> = columns.iter().map(|column| name(&column.name)).collect();
        let exact = plain.iter().map(|plain| name(&format!("src.{plain}"))).collect();
        Self { plain, exact, file: name("_file") }
    }
}

/// The first of `name`, `name_2`, `name_3` and so on that is accepted.
pub(super) fn unused(name: &str, mut accept: impl FnMut(&str) -> bool) -> String {
    let mut candidates =
        std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
    candidates.find(|candidate| accept(candidate)).expect("there is no last number")
}

/// The name of the row number: the first that no source column has. If they have all, the last gives way.
pub(super) fn rowid(columns: &[Column]) -> &'static str {
    let is_free = |alias: &&str| !columns.iter().any(|column| column.name.eq_ignore_ascii_case(alias));
    ["rowid", "_rowid_"].into_iter().find(is_free).unwrap_or("oid")
}

/// What a derived statement takes from the stage: the first word of each item of its first SELECT.
fn first_select_list(sql: &str) -> Vec<&str> {
    let list: Vec<&str> = tokens(sql).map(|(_, token)| token).take_while(|token| *token != "FROM").collect();
    list.windows(2).filter(|pair| ["SELECT", ","].contains(&pair[0])).map(|pair| pair[1]).collect()
}

impl Stage {
    /// The columns that `sql` can read.
    pub fn for_sql(plan: &Plan, sql: &str) -> Self {
        let words = match plan.job.staged {
            Some(_) => tokens(sql).map(|(_, token)| token).collect(),
            None => super::statements(sql).into_iter().flat_map(first_select_list).collect::<Vec<_>>(),
        };
        let words: Vec<String> = words.into_iter().map(|token| unquote(token).to_lowercase()).collect();
        let is_star =
            |pair: &[String]| pair[1] == "*" && ["select", "distinct", "all", ",", "."].contains(&&*pair[0]);
        let takes_all =
            plan.job.staged.is_some() && words.windows(2).any(|pair| is_star(pair) || pair[1] == "natural");
        let words: HashSet<String> = words.into_iter().collect();
        let Names { plain, exact, file } = Names::of(&plan.program.inputs.columns);
        let is_named = |(name, _): &(String, Content)| words.contains(&name.to_lowercase());
        let plain =
            plain.into_iter().zip((0..).map(Content::Plain)).filter(|column| takes_all || is_named(column));
        let others = exact.into_iter().zip((0..).map(Content::Exact)).chain([(file, Content::File)]);
        let columns = plain.chain(others.filter(is_named)).collect();
        let rowid = rowid(&plan.program.inputs.columns);
        Self {
            columns,
            rowid,
            takes_all,
            names_rowid: ["rowid", "_rowid_", "oid"].iter().any(|alias| words.contains(*alias)),
        }
    }

    /// Adds the columns that the SQL does not name, so that a misspelt one can be suggested.
    pub fn add_the_rest(&mut self, plan: &Plan) {
        const ENOUGH: usize = 1000;
        let all =
            Names::of(&plan.program.inputs.columns).plain.into_iter().zip((0..ENOUGH).map(Content::Plain));
        let rest: Vec<_> = all.filter(|column| !self.columns.contains(column)).collect();
        self.columns.extend(rest);
    }

    pub fn create(&self, plan: &Plan, site: &Site) -> Result<()> {
        let most = site
            .handle
            .lock()
            .limit(Limit::SQLITE_LIMIT_COLUMN)
            .map_err(|cause| site.database.failure(cause))?;
        if self.columns.len() > most as usize {
            let message = format!(
                "the stage needs {} columns, and an SQLite table has {most} at most",
                self.columns.len()
            );
            return Err(plan
                .job
                .mistake(&["source"], message)
                .remedy("use fewer of them, or run the job row by row"));
        }
        let declare = |(name, content): &(String, Content)| {
            let kinds = match content {
                Content::Plain(position) => plan.program.inputs.columns[*position].kinds,
                Content::Exact(_) | Content::File => Kinds::ANY,
            };
            // NUMERIC would turn the decimal 5.00 into an int, and `price / 2` into a division of ints.
            format!(
                "{} {}",
                quote(name),
                if kinds.has(Kind::Decimal) { "" } else { sqlite::column_type(kinds) }
            )
        };
        let columns: Vec<String> = self.columns.iter().map(declare).collect();
        let columns = if columns.is_empty() { "_nothing".into() } else { columns.join(", ") };
        site.execute(&format!("CREATE TEMP TABLE stage({columns})"))
    }
}
