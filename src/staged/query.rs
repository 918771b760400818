//! The SQL of a staged run: the job's own, or else derived from the script.

use rusqlite::Statement;

use super::layout::{Layout, ROW};
use super::pieces::{self, Pieces};
use super::site::Site;
use super::{KEY, derive, functions};
use crate::Result;
use crate::plan::Plan;
use crate::sqlite::{self, Connection, tokens};

/// The staged SQL of a job, with a connection that has its functions.
pub(super) struct Query<'p> {
    pub plan: &'p Plan,
    pub site: Site,
    pub sql: String,
    pub pieces: Pieces,
    /// Whether the result starts with `_row`.
    pub by_row: bool,
}

/// Whether the SQL ties each row of its result to a source row.
pub(super) fn is_by_row(plan: &Plan) -> bool {
    plan.job.staged.as_ref().is_none_or(|staged| sqlite::mentions(&staged.sql, ROW))
}

/// The statements of `sql`, without their semicolons.
pub(super) fn statements(sql: &str) -> Vec<&str> {
    let tokens: Vec<_> = tokens(sql).collect();
    let bounds = tokens.split(|(_, token)| *token == ";").filter_map(|all| all.first().zip(all.last()));
    bounds.map(|((start, _), (end, last))| &sql[*start..end + last.len()]).collect()
}

impl<'p> Query<'p> {
    pub fn new(plan: &'p Plan) -> Result<Self> {
        let site = Site::open(plan)?;
        let (sql, pieces) = match &plan.job.staged {
            None => derive::derive(plan, &site)?,
            Some(staged) => {
                // SQL that was derived and then edited still calls parts of the script.
                let derived =
                    pieces::are_called(&staged.sql).then(|| derive::derive(plan, &site)).transpose()?;
                site.attach_others()?;
                (staged.sql.clone(), derived.map(|(_, pieces)| pieces).unwrap_or_default())
            }
        };
        if statements(&sql).is_empty() {
            return Err(plan.job.mistake(KEY, "the SQL is empty"));
        }
        let connection = site.handle.lock();
        let registered =
            functions::register(&connection, plan, &sql).and_then(|()| pieces.register(&connection));
        drop(connection);
        registered.map_err(|cause| site.database.failure(cause))?;
        Ok(Self { plan, site, sql, pieces, by_row: is_by_row(plan) })
    }

    pub fn is_derived(&self) -> bool {
        self.plan.job.staged.is_none()
    }

    pub fn statements(&self) -> Vec<&str> {
        statements(&self.sql)
    }

    pub fn prepare<'c>(&self, connection: &'c Connection, sql: &str) -> Result<Statement<'c>> {
        let statement = sqlite::prepare(connection, &self.plan.job, KEY, sql)?;
        sqlite::require_filled(&statement, &self.plan.job, KEY)?;
        Ok(statement)
    }

    /// Prepares the statements, up to the first that makes something which the later ones may need.
    pub fn check(&self) -> Result<()> {
        let (connection, statements) = (self.site.handle.lock(), self.statements());
        for (position, sql) in statements.iter().enumerate() {
            let statement = self.prepare(&connection, sql)?;
            let words = sqlite::words(sql);
            if position + 1 == statements.len() {
                Layout::of(self.plan, &statement, self.by_row)?;
            } else if ["CREATE", "ALTER", "DROP"].contains(&&*words[0])
                && !words.iter().any(|word| word == "INDEX")
            {
                break;
            }
        }
        Ok(())
    }
}
