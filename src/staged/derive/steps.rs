//! The WITH clause: steps that each add named columns to the one before, join tables or drop rows.

use std::collections::{HashMap, HashSet};

use super::term::{all, is_number, list};
use crate::sqlite::{Connection, quote, rewrite, tokens, unquote};
use crate::staged::layout::ROW;
use crate::staged::pieces::PREFIX;
use crate::staged::stage::unused;

/// Words of our own SQL that SQLite would take as a column's name too.
const RESERVED: [&str; 10] =
    ["end", "by", "offset", "with", "true", "false", "rowid", "oid", "_rowid_", "stage"];

/// SQLite copies a column's expression to each of its uses. Beyond this cost of the copies, or this
/// size of one, or this many steps and joins, a step is made to compute its columns once.
const MOST_REPEATED: usize = 100;
const LARGEST: usize = 600;
const LONGEST_RUN: usize = 30;

pub struct Steps<'c> {
    connection: &'c Connection,
    steps: Vec<Step>,
    /// The step that defines each column.
    homes: HashMap<String, usize>,
    /// The column that holds each expression.
    holders: HashMap<String, String>,
    /// The names of columns and joins, in lower case.
    taken: HashSet<String>,
    /// The words of the lookups' SQL, which a step's name would hide.
    foreign: HashSet<String>,
    /// What a lookup's SQL calls the row that it is for.
    pub this: String,
}

#[derive(Default)]
struct Step {
    columns: Vec<(String, String)>,
    /// Each joined table's alias and clause. Such a step has only columns of these tables.
    joins: Vec<(String, String)>,
    filters: Vec<String>,
}

/// The steps without what nothing reads.
struct Live {
    steps: Vec<Step>,
    /// How often each column is read.
    counts: HashMap<String, usize>,
    /// For each step, the columns that are read after it.
    needed_later: Vec<HashSet<String>>,
}

impl<'c> Steps<'c> {
    pub fn new<'s>(
        connection: &'c Connection,
        rowid: &str,
        lookups: impl Iterator<Item = &'s String>,
    ) -> Self {
        let foreign: HashSet<_> =
            lookups.flat_map(|sql| tokens(sql)).map(|(_, word)| unquote(word).to_lowercase()).collect();
        let this = unused("this", |name| !foreign.contains(name));
        let taken = RESERVED.iter().copied().chain([&*this]).map(String::from).collect();
        let steps = vec![Step::default()];
        let mut steps =
            Self { connection, steps, homes: HashMap::new(), holders: HashMap::new(), taken, foreign, this };
        steps.source(ROW, rowid);
        steps
    }

    /// A name as SQL, in quotes only if it needs them.
    pub fn identifier(&self, name: &str) -> String {
        let is_word = name.starts_with(|first: char| !first.is_numeric())
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
            && !RESERVED.contains(&&*name.to_lowercase());
        let probe = format!("SELECT {name} + {name}.{name} FROM (SELECT 7 AS {name}) AS {name}");
        let is_free = is_word && self.connection.query_row(&probe, [], |row| row.get(0)) == Ok(14);
        if is_free { name.into() } else { quote(name) }
    }

    fn new_name(&mut self, wanted: &str) -> String {
        let name = unused(wanted, |name| self.taken.insert(name.to_lowercase()));
        self.identifier(&name)
    }

    fn add(&mut self, step: usize, wanted: &str, sql: &str) -> String {
        let name = self.new_name(wanted);
        self.steps[step].columns.push((name.clone(), sql.into()));
        self.homes.insert(name.clone(), step);
        name
    }

    /// Takes a column from the stage.
    pub fn source(&mut self, wanted: &str, column: &str) -> String {
        self.add(0, wanted, column)
    }

    /// The columns that `sql` reads, each as often as it does.
    fn references<'s>(&self, sql: &'s str) -> Vec<&'s str> {
        let words: Vec<&str> = tokens(sql).map(|(_, token)| token).collect();
        let is_reference = |at: &usize| {
            let is_of_another = *at > 1 && words[at - 1] == "." && words[at - 2] != self.this;
            self.homes.contains_key(words[*at])
                && !is_of_another
                && !matches!(words.get(at + 1), Some(&("(" | ".")))
        };
        (0..words.len()).filter(is_reference).map(|at| words[at]).collect()
    }

    /// `sql` for use beside other tables.
    pub fn qualified(&self, sql: &str) -> String {
        rewrite(sql, |token, next| {
            (self.homes.contains_key(token) && next != "(").then(|| format!("{}.{token}", self.this))
        })
    }

    /// The last step if `sql` can stand in it, or else a new one.
    fn step_for(&mut self, sql: &str, joins: bool) -> usize {
        let last = self.steps.len() - 1;
        let step = &self.steps[last];
        let is_suitable = last > 0 && step.joins.is_empty() != joins && step.joins.len() < LONGEST_RUN;
        if !is_suitable || self.references(sql).iter().any(|column| self.homes[*column] == last) {
            self.steps.push(Step::default());
        }
        self.steps.len() - 1
    }

    /// A column that holds `sql`, unless that is a single name or literal.
    pub fn bind(&mut self, wanted: &str, sql: &str) -> String {
        if tokens(sql).nth(1).is_none() || is_number(sql) {
            return sql.into();
        }
        if !self.holders.contains_key(sql) {
            let step = self.step_for(sql, false);
            let name = self.add(step, wanted, sql);
            self.holders.insert(sql.into(), name);
        }
        self.holders[sql].clone()
    }

    pub fn keep(&mut self, test: String) {
        let step = self.step_for(&test, false);
        self.steps[step].filters.push(test);
    }

    /// Joins a table, and gives the names of the `columns`. Each key is a column and what it must equal.
    pub fn join(
        &mut self,
        table: &str,
        wanted: &str,
        keys: &[(String, String)],
        columns: &[(String, String)],
    ) -> Vec<String> {
        let alias = self.new_name(wanted);
        let conditions =
            list(keys.iter().map(|(column, value)| format!("{alias}.{column} = {value}")), " AND ");
        let step = self.step_for(&conditions, true);
        self.steps[step].joins.push((alias.clone(), format!("LEFT JOIN {table} AS {alias} ON {conditions}")));
        columns
            .iter()
            .map(|(name, sql)| self.add(step, &format!("{wanted}_{name}"), &format!("{alias}.{sql}")))
            .collect()
    }

    /// The WITH clause for a statement that consists of `uses`, and the name of its last step.
    pub fn with_clause(&self, uses: &str) -> (String, String) {
        let Live { steps, counts, needed_later } = self.live(uses);
        let (mut clauses, mut previous) = (Vec::new(), "stage".to_owned());
        let (mut costs, mut run) = (HashMap::<&str, usize>::new(), 0);
        let mut visible: Vec<&str> = Vec::new();
        for (position, (step, needed)) in steps.iter().zip(&needed_later).enumerate() {
            if step.columns.is_empty() && step.filters.is_empty() {
                continue;
            }
            run += 1 + step.joins.len();
            let mut is_computed_once = run > LONGEST_RUN;
            for (name, sql) in step.columns.iter().filter(|_| position > 0 && step.joins.is_empty()) {
                let inherited =
                    self.references(sql).iter().filter_map(|column| costs.get(column)).sum::<usize>();
                let cost = cost(sql) + inherited;
                is_computed_once |= cost > LARGEST || cost * (counts[&**name] - 1) > MOST_REPEATED;
                costs.insert(name, cost);
            }
            if is_computed_once {
                visible.retain(|name| needed.contains(*name));
                (costs, run) = Default::default();
            }
            let carried = match position {
                0 => Carried::Nothing,
                _ if is_computed_once => Carried::Only(&visible),
                _ => Carried::All,
            };
            let lines = step.lines(&previous, &self.this, carried, is_computed_once);
            visible.extend(step.columns.iter().map(|(name, _)| name.as_str()));
            let wanted = if position == 0 { "src".into() } else { format!("step{}", clauses.len()) };
            previous = unused(&wanted, |name| !self.foreign.contains(name));
            clauses.push(format!("{previous} AS (\n  {}\n)", lines.join("\n  ")));
        }
        (format!("WITH {}", clauses.join(", ")), previous)
    }

    fn live(&self, uses: &str) -> Live {
        let mut counts = HashMap::from([(ROW.to_owned(), 1)]);
        let count = |sql: &str, counts: &mut HashMap<String, usize>| {
            self.references(sql)
                .into_iter()
                .for_each(|column| *counts.entry(column.into()).or_default() += 1);
        };
        count(uses, &mut counts);
        let (mut steps, mut needed_later) = (Vec::new(), Vec::new());
        for step in self.steps.iter().rev() {
            needed_later.push(counts.keys().cloned().collect());
            let columns: Vec<_> =
                step.columns.iter().filter(|(name, _)| counts.contains_key(name)).cloned().collect();
            let is_read = |(alias, _): &&(String, String)| {
                columns.iter().any(|(_, sql)| sql.starts_with(&format!("{alias}.")))
            };
            let step = Step {
                joins: step.joins.iter().filter(is_read).cloned().collect(),
                columns,
                filters: step.filters.clone(),
            };
            if steps.len() + 1 < self.steps.len() {
                step.texts().for_each(|sql| count(sql, &mut counts));
            }
            steps.push(step);
        }
        steps.reverse();
        needed_later.reverse();
        Live { steps, counts, needed_later }
    }
}

/// The columns that a step passes on from the one before.
enum Carried<'v> {
    Nothing,
    All,
    Only(&'v [&'v str]),
}

impl Step {
    /// The step's SELECT from `previous`, which a lookup's SQL calls `this`.
    fn lines(&self, previous: &str, this: &str, carried: Carried, is_computed_once: bool) -> Vec<String> {
        let qualify = |name: &str| if self.joins.is_empty() { name.into() } else { format!("{this}.{name}") };
        let own = self.columns.iter().map(|(name, sql)| named(sql, name));
        let after = |first: String| list([first].into_iter().chain(own.clone()), ",\n         ");
        let columns = match carried {
            Carried::Nothing => list(own, ", "),
            Carried::All => after(qualify("*")),
            Carried::Only(names) => after(list(names.iter().map(|name| qualify(name)), ", ")),
        };
        let alias = if self.uses_this(this) { format!(" AS {this}") } else { String::new() };
        let mut lines = vec![format!("SELECT {columns}"), format!("FROM {previous}{alias}")];
        lines.extend(self.joins.iter().map(|(_, clause)| clause.clone()));
        lines.extend((!self.filters.is_empty()).then(|| format!("WHERE {}", all(&self.filters))));
        lines.extend(
            is_computed_once.then(|| format!("ORDER BY {} LIMIT -1 OFFSET 0 -- computed once", qualify(ROW))),
        );
        lines
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().chain(&self.joins).map(|(_, sql)| sql).chain(&self.filters)
    }

    fn uses_this(&self, this: &str) -> bool {
        !self.joins.is_empty() || self.texts().any(|sql| tokens(sql).any(|(_, token)| token == this))
    }
}

pub fn named(sql: &str, name: &str) -> String {
    if sql == name { sql.into() } else { format!("{sql} AS {name}") }
}

/// Roughly what an expression takes to compute.
fn cost(sql: &str) -> usize {
    let cost = |(_, token): (usize, &str)| match token {
        _ if token.starts_with(PREFIX) || token.eq_ignore_ascii_case("select") => 200,
        _ if token.starts_with("rhai_") => 40,
        _ => 1,
    };
    tokens(sql).map(cost).sum()
}
