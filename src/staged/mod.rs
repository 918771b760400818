//! The set-based run: the source is loaded into `stage`, and SQL does the script's work.
//!
//! Derived SQL runs as hand-written SQL does. It ties its rows to the source's, and flags those that
//! fail; the script runs just these, so that their rejects are worded in one place.

mod answers;
mod derive;
mod exact;
mod functions;
mod layout;
mod load;
mod pieces;
mod results;
mod site;
mod stage;
mod whole;

use self::answers::Answers;
use self::layout::{Layout, ROW};
use self::pieces::Pieces;
use self::site::Site;
use self::stage::Stage;
use crate::job::Key;
use crate::plan::Plan;
use crate::pump::{self, Input};
use crate::read::{Needs, Source};
use crate::runtime::State;
use crate::sqlite::{self, tokens};
use crate::{ErrorKind, Mode, Report, Result};

const KEY: Key = &["staged", "sql"];

/// The staged SQL of a job, with a connection that has its functions.
struct Query<'p> {
    plan: &'p Plan,
    site: Site,
    sql: String,
    pieces: Pieces,
    /// Whether the result starts with `_row`.
    by_row: bool,
}

pub(crate) fn run(mut plan: Plan, source: Source) -> Result<Report> {
    let outputs = is_by_row(&plan).then(|| plan.open_outputs()).transpose()?;
    if outputs.is_none() {
        plan.catalog.plan(&plan.program.effects.lookups, &Default::default())?;
    }
    let plan = &plan;
    if outputs.is_none() && plan.resuming {
        let error = plan.job.mistake(KEY, "this SQL works on the whole source, so it cannot resume a load");
        return Err(error.remedy("resume with --mode rows"));
    }
    check(plan)?;
    let query = Query::new(plan)?;
    let (stage, site) = (Stage::for_sql(plan, &query.sql), &query.site);
    site.make_room(plan)?;
    let mut input = Input::start(plan, source)?;
    let mut loaded = None;
    if stage.try_view(plan, site, &query.sql)? {
        // The pump finds the bad records by itself. Without it, they have to be kept out of the stage.
        loaded = Some(if query.by_row {
            Default::default()
        } else {
            load::load(plan, &stage, None, &mut input, false)?
        });
        if loaded.take_if(|loaded| loaded.rejects.rows.rejected > 0).is_some() {
            site.execute("DROP VIEW temp.stage")?;
            let needs = Needs { names: Vec::new(), rows: true };
            input = Input::start(
                plan,
                Source::open(&plan.job, &["source"], &plan.job.source, &needs, &plan.databases)?,
            )?;
        }
    }
    let mut loaded = match loaded {
        Some(loaded) => loaded,
        None => {
            stage.create(plan, site)?;
            load::load(plan, &stage, Some(site), &mut input, query.by_row)?
        }
    };
    let load_seconds = Some(plan.started.elapsed().as_secs_f64());

    let report = std::thread::scope(|scope| {
        let Some(outputs) = outputs else {
            let (layout, batches) = query.start(scope, &State::new(Vec::new()))?;
            return whole::deliver(plan, loaded, &input.decoder.reject_header(), &layout, batches);
        };
        loaded
            .unfit
            .take()
            .map_or(Ok(()), |error| Err(error.remedy("the stage has the exact value as \"src.NAME\"")))?;
        let answers = Answers::new(&query, scope);
        let mut report = pump::pump(plan, outputs, input, Some(&answers))?;
        answers.report(&mut report);
        Ok(report)
    });
    let report = report.map_err(|error| match error.kind() {
        ErrorKind::Row => error.into_kind(ErrorKind::Failure),
        _ => error,
    })?;
    Ok(Report { mode: Mode::Staged, engine: plan.options.engine, threads: 2, load_seconds, ..report })
}

/// Finds the mistakes in the job's `[staged]` SQL, if it has any. Nothing of it is run.
pub(crate) fn check(plan: &Plan) -> Result<()> {
    if plan.job.staged.is_none() {
        return Ok(());
    }
    let query = Query::new(plan)?;
    let mut stage = Stage::for_sql(plan, &query.sql);
    stage.add_the_rest(plan);
    stage.create(plan, &query.site)?;
    let checked = query.check();
    checked.and(query.site.execute("DROP TABLE temp.stage"))
}

/// The SQL that a staged run would use. A mistake gives the line and the reason why there is none.
pub(crate) fn sql(plan: &Plan) -> Result<String> {
    Ok(Query::new(plan)?.sql)
}

fn is_by_row(plan: &Plan) -> bool {
    plan.job.staged.as_ref().is_none_or(|staged| sqlite::mentions(&staged.sql, ROW))
}

/// The statements of `sql`, without their semicolons.
fn statements(sql: &str) -> Vec<&str> {
    let tokens: Vec<_> = tokens(sql).collect();
    let bounds = tokens.split(|(_, token)| *token == ";").filter_map(|all| all.first().zip(all.last()));
    bounds.map(|((start, _), (end, last))| &sql[*start..end + last.len()]).collect()
}

impl<'p> Query<'p> {
    fn new(plan: &'p Plan) -> Result<Self> {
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

    fn is_derived(&self) -> bool {
        self.plan.job.staged.is_none()
    }

    fn statements(&self) -> Vec<&str> {
        statements(&self.sql)
    }

    /// Prepares the statements, up to the first that makes something which the later ones may need.
    fn check(&self) -> Result<()> {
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
