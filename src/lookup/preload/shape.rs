//! Recognises a SELECT whose arguments only choose rows: by equality, or by a point in a range.

use std::fmt::Display;
use std::ops::ControlFlow;

use sqlparser::ast::{
    self, BinaryOperator as Op, Expr, GroupByExpr, LimitClause, OrderByKind, SelectItem, SetExpr, TableFactor,
};
use sqlparser::dialect::SQLiteDialect;
use sqlparser::parser::Parser;

use crate::sqlite::{mentions, rewrite, tokens};

/// The parts of such a statement, as SQL text.
#[derive(Debug, Default)]
pub struct Shape {
    pub with: String,
    pub distinct: bool,
    pub items: Vec<Item>,
    pub from: String,
    /// The name in FROM, if there is just one.
    pub table: Option<String>,
    pub conditions: String,
    /// The conditions that use no argument.
    pub filters: Vec<String>,
    pub terms: Vec<Term>,
    pub order_by: String,
    pub sorts: Vec<Sort>,
    pub limit: Option<usize>,
}

/// An entry of the select list.
#[derive(Debug)]
pub struct Item {
    pub sql: String,
    pub is_column: bool,
}

#[derive(Debug)]
pub enum Sort {
    /// A result column, counted from 0.
    Position(usize),
    Expression(String),
}

/// A condition of the form `column <relation> argument`.
#[derive(Debug, Clone)]
pub struct Term {
    /// An expression of the row.
    pub column: String,
    pub relation: Relation,
    pub arg: usize,
    /// The function calls around the argument, as in `upper(?1)`.
    pub through: Option<String>,
    /// ` COLLATE name`, if the argument has that.
    pub collate: String,
    /// Whether a null in the column passes too, as in `(valid_to IS NULL OR ? < valid_to)`.
    pub or_null: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Is,
    Below,
    AtMost,
    AtLeast,
    Above,
}

impl Relation {
    pub fn is_range(self) -> bool {
        !matches!(self, Self::Equal | Self::Is)
    }

    /// The relation of an operator, and the one that holds with its sides swapped.
    fn of(operator: &Op) -> Option<(Self, Self)> {
        Some(match operator {
            Op::Eq => (Self::Equal, Self::Equal),
            Op::Spaceship => (Self::Is, Self::Is),
            Op::Lt => (Self::Below, Self::Above),
            Op::LtEq => (Self::AtMost, Self::AtLeast),
            Op::GtEq => (Self::AtLeast, Self::AtMost),
            Op::Gt => (Self::Above, Self::Below),
            _ => return None,
        })
    }
}

/// Why a statement cannot be preloaded.
pub type Obstacle = &'static str;

pub const UNUSUAL: Obstacle = "it is not a plain SELECT";
const NOT_A_KEY: Obstacle = "an argument is used for more than =, IS or a range in WHERE";

/// The parser lacks SQLite's `a IS b`, and is given MySQL's operator for it.
const IS: &str = "<=>";

fn text(node: &impl Display) -> String {
    rewrite(&node.to_string(), |token, _| (token == IS).then(|| "IS".into()))
}

/// The query, if printing it gives back what was written. The parser is not SQLite's own.
fn parse(sql: &str) -> Option<Box<ast::Query>> {
    let is_test = |next: &str| ["null", "not", "true", "false", "distinct"].contains(&&*next.to_lowercase());
    let sql =
        rewrite(sql, |token, next| (token.eq_ignore_ascii_case("is") && !is_test(next)).then(|| IS.into()));
    let ast::Statement::Query(query) = Parser::parse_sql(&SQLiteDialect {}, &sql).ok()?.pop()? else {
        return None;
    };
    let essence = |sql: &str| -> Vec<String> {
        let all = tokens(sql).map(|(_, token)| token.to_lowercase().replace("==", "=").replace("!=", "<>"));
        all.filter(|token| !["as", "outer", ";"].contains(&token.as_str())).collect()
    };
    (essence(&sql) == essence(&query.to_string())).then_some(query)
}

fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

fn is_column(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

impl Shape {
    /// `sql` has `?1` to `?arity` for its arguments.
    pub fn of(sql: &str, arity: usize) -> Result<Self, Obstacle> {
        let query = parse(sql).ok_or(UNUSUAL)?;
        let SetExpr::Select(select) = &*query.body else {
            return Err(UNUSUAL);
        };
        let grouped = !matches!(&select.group_by, GroupByExpr::Expressions(terms, _) if terms.is_empty());
        if grouped || select.having.is_some() || mentions(sql, "over") {
            return Err("it has GROUP BY, HAVING or a window");
        }
        let item = |item: &SelectItem| Item {
            sql: text(item),
            is_column: matches!(item, SelectItem::UnnamedExpr(expr) if is_column(expr)),
        };
        let mut shape = Shape {
            with: query.with.as_ref().map(text).unwrap_or_default(),
            distinct: matches!(select.distinct, Some(ast::Distinct::Distinct)),
            items: select.projection.iter().map(item).collect(),
            from: select.from.iter().map(text).collect::<Vec<_>>().join(", "),
            table: only_table(&select.from).filter(|_| query.with.is_none()),
            conditions: select.selection.as_ref().map(text).unwrap_or_default(),
            order_by: query.order_by.as_ref().map(text).unwrap_or_default(),
            limit: query.limit_clause.as_ref().map(limit).transpose()?,
            ..Shape::default()
        };
        if let Some(OrderByKind::Expressions(terms)) = query.order_by.as_ref().map(|order| &order.kind) {
            shape.sorts = terms.iter().map(|term| sort(&term.expr, &select.projection)).collect();
        }
        let arguments = Arguments { arity };
        if let Some(condition) = &select.selection {
            arguments.split(condition, &mut shape).ok_or(NOT_A_KEY)?;
        }
        let rest =
            shape.items.iter().map(|item| &item.sql).chain([&shape.with, &shape.from, &shape.order_by]);
        let only_in_conditions = rest.flat_map(|sql| arguments.within(sql)).next().is_none();
        match (only_in_conditions, shape.terms.is_empty()) {
            (false, _) => Err(NOT_A_KEY),
            (true, true) => Err("it takes no arguments"),
            (true, false) => Ok(shape),
        }
    }
}

fn only_table(from: &[ast::TableWithJoins]) -> Option<String> {
    match from {
        [ast::TableWithJoins { relation: TableFactor::Table { name, args: None, .. }, joins }]
            if joins.is_empty() =>
        {
            Some(name.0.last()?.as_ident()?.value.clone())
        }
        _ => None,
    }
}

fn limit(clause: &LimitClause) -> Result<usize, Obstacle> {
    let rows = match clause {
        LimitClause::LimitOffset { limit: Some(rows), offset: None, .. } => rows.to_string().parse().ok(),
        _ => None,
    };
    rows.filter(|rows| *rows > 0).ok_or("it has an OFFSET, or a LIMIT that is not a plain number")
}

/// What an ORDER BY term sorts on. A number or an alias means an entry of the select list.
fn sort(expr: &Expr, items: &[SelectItem]) -> Sort {
    match bare(expr) {
        Expr::Collate { expr, .. } => sort(expr, items),
        Expr::Identifier(name) => {
            let aliased = items.iter().find_map(|item| match item {
                SelectItem::ExprWithAlias { expr, alias }
                    if alias.value.eq_ignore_ascii_case(&name.value) =>
                {
                    Some(expr)
                }
                _ => None,
            });
            Sort::Expression(text(aliased.unwrap_or(expr)))
        }
        other => match other.to_string().parse::<usize>() {
            Ok(position @ 1..) => Sort::Position(position - 1),
            _ => Sort::Expression(text(other)),
        },
    }
}

/// Tells arguments from the job's parameters, which are constants.
struct Arguments {
    arity: usize,
}

impl Arguments {
    fn within(&self, sql: &str) -> Vec<usize> {
        let numbers = tokens(sql).filter_map(|(_, token)| token.strip_prefix('?')?.parse::<usize>().ok());
        numbers.filter(|number| *number <= self.arity).map(|number| number - 1).collect()
    }

    fn split(&self, condition: &Expr, shape: &mut Shape) -> Option<()> {
        match bare(condition) {
            fixed if self.within(&text(fixed)).is_empty() => shape.filters.push(format!("({})", text(fixed))),
            Expr::BinaryOp { left, op: Op::And, right } => {
                self.split(left, shape)?;
                self.split(right, shape)?;
            }
            Expr::Between { expr, negated: false, low, high } => {
                shape.terms.push(self.compare(expr, &Op::GtEq, low)?);
                shape.terms.push(self.compare(expr, &Op::LtEq, high)?);
            }
            Expr::BinaryOp { left, op: Op::Or, right } => {
                let ((Expr::IsNull(tested), other) | (other, Expr::IsNull(tested))) =
                    (bare(left), bare(right))
                else {
                    return None;
                };
                let term = self
                    .term(other)
                    .filter(|term| term.relation.is_range() && term.column == text(tested))?;
                shape.terms.push(Term { or_null: true, ..term });
            }
            other => shape.terms.push(self.term(other)?),
        }
        Some(())
    }

    fn term(&self, comparison: &Expr) -> Option<Term> {
        let Expr::BinaryOp { left, op, right } = comparison else {
            return None;
        };
        self.compare(left, op, right)
    }

    fn compare(&self, left: &Expr, operator: &Op, right: &Expr) -> Option<Term> {
        let (relation, swapped) = Relation::of(operator)?;
        let (column, relation, argument, arg) =
            match (&self.within(&text(left))[..], &self.within(&text(right))[..]) {
                ([], [arg]) => (left, relation, right, *arg),
                ([arg], []) => (right, swapped, left, *arg),
                _ => return None,
            };
        let (argument, collate) = match bare(argument) {
            Expr::Collate { expr, collation } => (bare(expr), format!(" COLLATE {collation}")),
            plain => (plain, String::new()),
        };
        let through = match argument {
            Expr::Value(_) => None,
            call if is_plain_call(call) => {
                Some(rewrite(&text(call), |token, _| token.starts_with('?').then(|| "?1".into())))
            }
            _ => return None,
        };
        let sql = text(column);
        // With a COLLATE on each side the left one counts, and the sides are not kept apart.
        (binds_tightly(column) && (collate.is_empty() || !mentions(&sql, "collate"))).then_some(Term {
            column: sql,
            relation,
            arg,
            through,
            collate,
            or_null: false,
        })
    }
}

/// Whether SQLite, whose precedences differ from the parser's, takes all of `expr` as one operand.
fn binds_tightly(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryOp { left, op, right } => {
            matches!(op, Op::Plus | Op::Minus | Op::Multiply | Op::Divide | Op::Modulo | Op::StringConcat)
                && binds_tightly(left)
                && binds_tightly(right)
        }
        Expr::Collate { expr, .. } => binds_tightly(expr),
        Expr::Nested(inner) => !matches!(**inner, Expr::Tuple(_)),
        Expr::Cast { .. } | Expr::Value(_) => true,
        other => is_column(other) || is_call(other),
    }
}

fn is_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(_) | Expr::Trim { .. } | Expr::Substring { .. })
}

/// Whether `expr` is function calls around one placeholder. Those give it no affinity or collation.
fn is_plain_call(expr: &Expr) -> bool {
    let mut placeholders = 0;
    let walk = ast::visit_expressions(expr, |part| {
        placeholders += usize::from(matches!(part, Expr::Value(value) if value.to_string().starts_with('?')));
        if is_call(part) || matches!(part, Expr::Value(_)) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    walk.is_continue() && placeholders == 1
}
