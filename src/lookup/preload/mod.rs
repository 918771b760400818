//! The one statement that fetches a lookup's answers for all arguments.

pub mod batch;
pub mod matcher;
pub mod shape;
mod steps;

use self::matcher::{Matcher, Rule};
use self::shape::{Obstacle, Relation, Shape, Sort, Term, UNUSUAL};
pub use self::steps::is_scan;
use self::steps::{fixes_whole_index, holds, index_of, is_unique};
use super::statement::Statement;
use crate::sqlite::{Connection, Projection, quote, tokens};

pub struct Preload {
    /// Gives the lookup's own columns, then the keys, the bounds, and what is sorted on.
    pub sql: String,
    /// For each of those columns, whether a table needs it.
    pub needed: Vec<bool>,
    /// The same rows straight from the database's pages, if `sql` only copies columns.
    pub projection: Option<Projection>,
    pub matcher: Matcher,
    /// How each bound relates to the point, and whether a null bound is an open end.
    pub bounds: Vec<(Relation, bool)>,
    pub order: Order,
    pub distinct: bool,
    pub limit: usize,
    /// For an aggregate, what it gives when no row matches.
    pub otherwise: Option<String>,
    /// Whether each row of the result is one row of one table, whatever the other rows are.
    pub row_by_row: bool,
    /// The lookup, confined to the row that was inserted last.
    pub newest: Option<String>,
    /// The lookup for many keys at once, if a unique index serves it.
    pub batch: Option<String>,
    /// The table, and the expressions that an index for the lookup would have.
    pub index: Option<(String, Vec<String>)>,
    /// Whether `sql` sorts or groups.
    pub is_sorted: bool,
}

/// How the order of the rows that `Preload::sql` gives for a key relates to the lookup's own.
pub enum Order {
    Same,
    /// The same, but for rows that tie in these columns.
    SortedOn(Vec<usize>),
    /// They are yet to be sorted by their one bound, which takes far less time outside SQLite.
    ByBound {
        descending: bool,
    },
}

const AGGREGATE: Obstacle = "it is an aggregate";

impl Preload {
    /// `plan` is SQLite's for the lookup itself, and `used` says which of its columns are read.
    pub fn of(
        statement: &Statement,
        plan: &[String],
        used: &[bool],
        connection: &Connection,
    ) -> Result<Self, Obstacle> {
        let shape = Shape::of(&statement.sql, statement.arity)?;
        let lookup = Lookup::new(statement, &shape, plan, connection)?;
        let Lookup { keys, bounds, table, step, .. } = &lookup;
        let matcher = lookup.matcher()?;
        let otherwise = lookup.aggregate_of_nothing()?;
        let aggregates = otherwise.is_some();
        if aggregates && !(bounds.is_empty() && step.is_some_and(is_scan)) {
            return Err(AGGREGATE);
        }
        if shape.distinct && !bounds.is_empty() {
            return Err("it has both DISTINCT and a range");
        }

        let (columns, sorted_on) =
            select_list(&shape, used, keys.iter().chain(bounds).map(|term| &*term.column));
        let by_bound = lookup.order_by_bound();
        let ending = match by_bound {
            _ if aggregates => lookup.group_by(),
            Some(_) => String::new(),
            None => shape.order_by.clone(),
        };
        let (sql, own_plan) = lookup.for_all_arguments(&columns, &ending)?;
        let same_way =
            step.is_some() && own_plan.first().is_some_and(|own| index_of(own) == lookup.ordering_index);
        if aggregates && !same_way {
            return Err(AGGREGATE);
        }
        let in_order = !shape.distinct
            && (own_plan == plan || same_way && shape.order_by.is_empty() && own_plan.len() == 1);

        let selects =
            tokens(&statement.sql).filter(|(_, token)| token.eq_ignore_ascii_case("select")).count();
        let row_by_row = table.is_some() && !aggregates && selects == 1;
        let is_by_key = row_by_row && bounds.is_empty();
        let indexed =
            keys.iter().chain(bounds.first()).map(|term| format!("{}{}", term.column, term.collate));
        let is_needed = |column: usize| {
            shape.distinct || used.get(column).is_none_or(|used| *used) || sorted_on.contains(&column)
        };
        let width = statement.ready(connection, &sql).map_err(|_| UNUSUAL)?.column_count();
        Ok(Self {
            projection: Projection::of(connection, &sql, is_needed),
            needed: (0..width).map(is_needed).collect(),
            sql,
            matcher,
            bounds: bounds.iter().map(|term| (term.relation, term.or_null)).collect(),
            order: by_bound.unwrap_or(if in_order { Order::Same } else { Order::SortedOn(sorted_on) }),
            distinct: shape.distinct,
            limit: shape.limit.unwrap_or(usize::MAX),
            otherwise,
            row_by_row,
            batch: is_by_key.then(|| lookup.batch()).flatten(),
            newest: is_by_key.then(|| lookup.newest()).flatten(),
            index: table.map(|table| (table.into(), indexed.collect())),
            is_sorted: !ending.is_empty(),
        })
    }
}

/// A lookup's statement taken apart, with SQLite's way of answering it.
struct Lookup<'l> {
    statement: &'l Statement,
    shape: &'l Shape,
    connection: &'l Connection,
    /// The select list.
    items: String,
    keys: Vec<&'l Term>,
    bounds: Vec<&'l Term>,
    /// What it reads, if that is one ordinary table.
    table: Option<&'l str>,
    /// How it reads that table, if the plan has no other step than to sort.
    step: Option<&'l str>,
    /// The index in whose order it meets the rows of a key, unless that is the order of their rowids.
    ordering_index: Option<&'l str>,
}

impl<'l> Lookup<'l> {
    fn new(
        statement: &'l Statement,
        shape: &'l Shape,
        plan: &'l [String],
        connection: &'l Connection,
    ) -> Result<Self, Obstacle> {
        let is_odd =
            |step: &String| ["COMPOUND", "UNION", "VIRTUAL TABLE"].iter().any(|word| step.contains(word));
        if plan.iter().any(is_odd) {
            return Err("it reads a compound view or a virtual table");
        }
        if !holds(connection, "SELECT 1 FROM pragma_encoding WHERE encoding = ?", "UTF-8") {
            return Err("the database is not in UTF-8");
        }
        let (bounds, keys): (Vec<&Term>, Vec<&Term>) =
            shape.terms.iter().partition(|term| term.relation.is_range());
        let has_rival =
            |one: &&Term| bounds.iter().any(|other| one.column == other.column && one.arg != other.arg);
        if bounds.iter().any(has_rival) {
            return Err("it asks for the rows between two arguments");
        }
        let is_table =
            |name: &&str| holds(connection, "SELECT 1 FROM pragma_table_list(?) WHERE type = 'table'", name);
        let table = shape.table.as_deref().filter(is_table);
        let mut steps = plan.iter().map(String::as_str).filter(|step| !step.starts_with("USE TEMP B-TREE"));
        let step = table.and(steps.next()).filter(|_| steps.next().is_none());
        let meets_rowid_order = shape.filters.is_empty()
            && shape.order_by.is_empty()
            && table.zip(step).is_some_and(|(table, step)| fixes_whole_index(step, table, connection));
        let ordering_index = step.and_then(index_of).filter(|_| !meets_rowid_order);
        let items = shape.items.iter().map(|item| &*item.sql).collect::<Vec<_>>().join(", ");
        Ok(Self { statement, shape, connection, items, keys, bounds, table, step, ordering_index })
    }

    fn matcher(&self) -> Result<Matcher, Obstacle> {
        let rule = |term: &&Term| Rule::of(term, &self.shape.with, &self.shape.from, self.connection);
        let rules = |terms: &[&Term]| terms.iter().map(rule).collect::<Option<_>>();
        let matcher =
            rules(&self.keys).zip(rules(&self.bounds)).and_then(|(keys, bounds)| Matcher::new(keys, bounds));
        matcher.ok_or("its comparisons cannot be made outside SQLite")
    }

    /// The statement with no row matching, if it gives a row all the same, as an aggregate does.
    fn aggregate_of_nothing(&self) -> Result<Option<String>, Obstacle> {
        let sql = format!("{} SELECT {} FROM {} WHERE 0", self.shape.with, self.items, self.shape.from);
        let mut prepared = self.statement.ready(self.connection, &sql).map_err(|_| UNUSUAL)?;
        Ok(matches!(prepared.raw_query().next(), Ok(Some(_))).then_some(sql))
    }

    /// The order of an as-of lookup that sorts on just what it compares. SQLite is asked about rows
    /// that tie, so an index has to serve it.
    fn order_by_bound(&self) -> Option<Order> {
        let ([bound], [Sort::Expression(sorted)]) = (&self.bounds[..], &self.shape.sorts[..]) else {
            return None;
        };
        let is_indexed = self.step.is_some_and(|step| !is_scan(step));
        (is_indexed && *sorted == bound.column && bound.collate.is_empty() && !bound.or_null).then_some(())?;
        match self.shape.order_by.strip_prefix("ORDER BY ")?.strip_prefix(sorted)? {
            "" | " ASC" => Some(Order::ByBound { descending: false }),
            " DESC" => Some(Order::ByBound { descending: true }),
            _ => None,
        }
    }

    fn group_by(&self) -> String {
        let groups = self.keys.iter().map(|term| format!("({}){}", term.column, term.collate));
        format!("GROUP BY {}", groups.collect::<Vec<_>>().join(", "))
    }

    /// The statement without the conditions that use arguments, and its plan.
    fn for_all_arguments(&self, columns: &str, ending: &str) -> Result<(String, Vec<String>), Obstacle> {
        let Shape { with, from, filters, .. } = self.shape;
        let filters = filters.iter().fold("1".to_owned(), |all, filter| format!("{all} AND {filter}"));
        let planned = |hint: &str| {
            let sql = format!("{with} SELECT {columns} FROM {from} {hint} WHERE {filters} {ending}");
            self.statement.plan(self.connection, &sql).ok().map(|plan| (sql, plan))
        };
        self.index_hint().as_deref().and_then(planned).or_else(|| planned("")).ok_or(UNUSUAL)
    }

    /// Going the lookup's own way through the table brings duplicates in its order. Through an index it
    /// is the slower way, and so is taken only where duplicates are likely and asking again is dear.
    fn index_hint(&self) -> Option<String> {
        let step = self.step?;
        let Some(index) = self.ordering_index else { return Some("NOT INDEXED".into()) };
        let is_unordered = self.shape.order_by.is_empty() && self.bounds.is_empty();
        (is_scan(step) || is_unordered && !self.is_unique(index))
            .then(|| format!("INDEXED BY {}", quote(index)))
    }

    fn is_unique(&self, index: &str) -> bool {
        is_unique(index, self.keys.len(), self.connection)
    }

    fn batch(&self) -> Option<String> {
        let step = self.step.filter(|step| !is_scan(step))?;
        let has_star = self.shape.items.iter().any(|item| item.sql.ends_with('*'));
        (!has_star && index_of(step).is_none_or(|index| self.is_unique(index)))
            .then(|| batch::sql(self.statement, self.shape, &self.items))
    }

    fn newest(&self) -> Option<String> {
        let Shape { from, conditions, .. } = self.shape;
        let sql = format!(
            "SELECT {} FROM {from} WHERE _rowid_ = last_insert_rowid() AND ({conditions})",
            self.items
        );
        self.connection.prepare(&sql).is_ok().then_some(sql)
    }
}

/// The select list, and which of its columns are sorted on.
fn select_list<'s>(
    shape: &'s Shape,
    used: &[bool],
    compared: impl Iterator<Item = &'s str>,
) -> (String, Vec<usize>) {
    let can_prune = shape.items.len() == used.len() && shape.sorts.is_empty() && !shape.distinct;
    let pruned = |position: usize| can_prune && shape.items[position].is_column && !used[position];
    let own = shape
        .items
        .iter()
        .enumerate()
        .map(|(position, item)| if pruned(position) { "NULL" } else { &*item.sql });
    let mut columns: Vec<&str> = own.chain(compared).collect();
    let mut sorted_on = Vec::new();
    for sort in &shape.sorts {
        match sort {
            Sort::Position(position) => sorted_on.push(*position),
            Sort::Expression(sql) => {
                // A `*` is one item and several columns.
                sorted_on.push(columns.len() + used.len() - shape.items.len());
                columns.push(sql);
            }
        }
    }
    (columns.join(", "), sorted_on)
}
