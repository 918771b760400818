//! The one statement that fetches a lookup's answers for all arguments.

pub mod batch;
pub mod matcher;
pub mod shape;

use self::matcher::{Matcher, Rule};
use self::shape::{Obstacle, Relation, Shape, Sort, Term, UNUSUAL};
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
    /// The columns that order the rows of a key; `None` if they come in the lookup's own order.
    pub sorted_on: Option<Vec<usize>>,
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
    pub is_sorted: bool,
}

/// Whether a step of a query plan reads a whole table, or builds an index just for one query.
pub fn is_scan(step: &str) -> bool {
    let of_table = !["CONSTANT ROW", "VIRTUAL TABLE", "(subquery"].iter().any(|other| step.contains(other));
    step.starts_with("SCAN ") && of_table || step.contains("AUTOMATIC")
}

/// The index that a step of a query plan goes through.
fn index_of(step: &str) -> Option<&str> {
    let (_, name) = step.split_once(" USING INDEX ").or(step.split_once(" USING COVERING INDEX "))?;
    Some(name.rsplit_once(" (").map_or(name, |(name, _)| name))
}

/// Whether a step seeks one value in every column of an index, and so meets its rows in rowid order.
fn fixes_whole_index(step: &str, table: &str, connection: &Connection) -> bool {
    let sql =
        "SELECT ' (' || group_concat(name || '=?', ' AND ' ORDER BY seqno) || ')' FROM pragma_index_info(?1)
               HAVING count(name) = count(*) AND NOT EXISTS (SELECT 1 FROM pragma_table_list(?2) WHERE wr)";
    let terms = |index| connection.query_row(sql, [index, table], |row| row.get::<_, String>(0)).ok();
    index_of(step).and_then(terms).is_some_and(|terms| step.ends_with(&terms))
}

impl Preload {
    /// `plan` is SQLite's for the lookup itself, and `used` says which of its columns are read.
    pub fn of(
        statement: &Statement,
        plan: &[String],
        used: &[bool],
        connection: &Connection,
    ) -> Result<Self, Obstacle> {
        let shape = Shape::of(&statement.sql, statement.arity)?;
        let Shape { with, from, order_by, .. } = &shape;
        let holds = |sql: &str, name: &str| {
            connection.prepare(sql).and_then(|mut test| test.exists([name])).unwrap_or(false)
        };
        if plan
            .iter()
            .any(|step| ["COMPOUND", "UNION", "VIRTUAL TABLE"].iter().any(|word| step.contains(word)))
        {
            return Err("it reads a compound view or a virtual table");
        }
        if !holds("SELECT 1 FROM pragma_encoding WHERE encoding = ?", "UTF-8") {
            return Err("the database is not in UTF-8");
        }
        let (bounds, keys): (Vec<&Term>, Vec<&Term>) =
            shape.terms.iter().partition(|term| term.relation.is_range());
        if bounds
            .iter()
            .any(|one| bounds.iter().any(|other| one.column == other.column && one.arg != other.arg))
        {
            return Err("it asks for the rows between two arguments");
        }
        let rules = |terms: &[&Term]| {
            terms.iter().map(|term| Rule::of(term, with, from, connection)).collect::<Option<_>>()
        };
        let matcher = rules(&keys).zip(rules(&bounds)).and_then(|(keys, bounds)| Matcher::new(keys, bounds));
        let matcher = matcher.ok_or("its comparisons cannot be made outside SQLite")?;

        let items = shape.items.iter().map(|item| &*item.sql).collect::<Vec<_>>().join(", ");
        let no_rows = format!("{with} SELECT {items} FROM {from} WHERE 0");
        let aggregates = matches!(
            statement.ready(connection, &no_rows).map_err(|_| UNUSUAL)?.raw_query().next(),
            Ok(Some(_))
        );
        let is_table =
            |name: &&String| holds("SELECT 1 FROM pragma_table_list(?) WHERE type = 'table'", name);
        let table = shape.table.as_ref().filter(is_table);
        let steps: Vec<&String> = plan.iter().filter(|step| !step.starts_with("USE TEMP B-TREE")).collect();
        let step = table.and(steps.first()).filter(|_| steps.len() == 1);
        if aggregates && !(bounds.is_empty() && step.is_some_and(|step| is_scan(step))) {
            return Err("it is an aggregate");
        }
        if shape.distinct && !bounds.is_empty() {
            return Err("it has both DISTINCT and a range");
        }

        // Going the lookup's own way through the table brings duplicates in its order. It is the
        // slower way, and so is taken only where duplicates are likely and asking again is dear.
        let is_unique = |index: &str| {
            let sql = "SELECT 1 FROM pragma_table_list t, pragma_index_list(t.name) i WHERE i.name = ? AND i.\"unique\"";
            holds(sql, index)
                && !holds(&format!("SELECT 1 FROM pragma_index_info(?) WHERE seqno >= {}", keys.len()), index)
        };
        let meets_rowid_order = shape.filters.is_empty()
            && order_by.is_empty()
            && table.zip(step).is_some_and(|(table, step)| fixes_whole_index(step, table, connection));
        let hint = step.and_then(|step| match index_of(step).filter(|_| !meets_rowid_order) {
            None => Some("NOT INDEXED".into()),
            Some(index) if is_scan(step) || order_by.is_empty() && bounds.is_empty() && !is_unique(index) => {
                Some(format!("INDEXED BY {}", quote(index)))
            }
            Some(_) => None,
        });
        let (columns, sorted_on) =
            select_list(&shape, used, keys.iter().chain(&bounds).map(|term| &*term.column));
        let filters = shape.filters.iter().fold("1".to_owned(), |all, filter| format!("{all} AND {filter}"));
        let groups: Vec<String> =
            keys.iter().map(|term| format!("({}){}", term.column, term.collate)).collect();
        let last = if aggregates { format!("GROUP BY {}", groups.join(", ")) } else { order_by.clone() };
        let planned = |hint: &str| {
            let sql = format!("{with} SELECT {columns} FROM {from} {hint} WHERE {filters} {last}");
            Some((statement.plan(connection, &sql).ok()?, sql))
        };
        let (own_plan, sql) = hint.as_deref().and_then(planned).or_else(|| planned("")).ok_or(UNUSUAL)?;
        let same_way = step
            .zip(own_plan.first())
            .is_some_and(|(step, own)| index_of(step).filter(|_| !meets_rowid_order) == index_of(own));
        if aggregates && !same_way {
            return Err("it is an aggregate");
        }
        let in_order =
            !shape.distinct && (own_plan == plan || same_way && order_by.is_empty() && own_plan.len() == 1);

        let selects =
            tokens(&statement.sql).filter(|(_, token)| token.eq_ignore_ascii_case("select")).count();
        let row_by_row = table.is_some() && !aggregates && selects == 1;
        let newest = format!(
            "SELECT {items} FROM {from} WHERE _rowid_ = last_insert_rowid() AND ({})",
            shape.conditions
        );
        let is_by_key = |step: &&&String| {
            row_by_row && bounds.is_empty() && !is_scan(step) && index_of(step).is_none_or(is_unique)
        };
        let batch =
            step.filter(is_by_key).filter(|_| !shape.items.iter().any(|item| item.sql.ends_with('*')));
        let batch = batch.map(|_| batch::sql(statement, &shape, &items));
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
            sorted_on: (!in_order).then_some(sorted_on),
            distinct: shape.distinct,
            limit: shape.limit.unwrap_or(usize::MAX),
            otherwise: aggregates.then_some(no_rows),
            row_by_row,
            batch,
            newest: (row_by_row && bounds.is_empty() && connection.prepare(&newest).is_ok())
                .then_some(newest),
            index: table.map(|table| (table.clone(), indexed.collect())),
            is_sorted: !last.is_empty(),
        })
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
