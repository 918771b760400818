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
mod query;
mod results;
mod site;
mod stage;
mod view;
mod whole;

use self::answers::Answers;
use self::load::Loaded;
use self::query::{Query, is_by_row, statements};
use self::stage::Stage;
use crate::job::Key;
use crate::plan::Plan;
use crate::pump::{self, Input};
use crate::read::{Needs, Source};
use crate::runtime::State;
use crate::{ErrorKind, Mode, Report, Result};

const KEY: Key = &["staged", "sql"];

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
    let (input, loaded) = fill_stage(&query, source)?;
    let load_seconds = Some(plan.started.elapsed().as_secs_f64());

    let report = std::thread::scope(|scope| {
        let Some(outputs) = outputs else {
            let (layout, batches) = query.start(scope, &State::new(Vec::new()))?;
            return whole::deliver(plan, loaded, &input.decoder.reject_header(), &layout, batches);
        };
        if let Some(error) = loaded.unfit {
            return Err(error.remedy("the stage has the exact value as \"src.NAME\""));
        }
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

/// Makes `stage` a view of the source if it can be one, and else loads the source into a table.
fn fill_stage(query: &Query, source: Source) -> Result<(Input, Loaded)> {
    let Query { plan, site, sql, by_row, .. } = query;
    let stage = Stage::for_sql(plan, sql);
    site.make_room(plan)?;
    let mut input = Input::start(plan, source)?;
    if view::try_create(&stage, query)? {
        // The pump finds the bad records by itself. Without it, they have to be kept out of the stage.
        let scanned = if *by_row { Loaded::default() } else { load::load(query, &stage, None, &mut input)? };
        if scanned.rejects.rows.rejected == 0 {
            return Ok((input, scanned));
        }
        site.execute("DROP VIEW temp.stage")?;
        let needs = Needs { names: Vec::new(), rows: true };
        let again = Source::open(&plan.job, &["source"], &plan.job.source, &needs, &plan.databases)?;
        input = Input::start(plan, again)?;
    }
    stage.create(plan, site)?;
    let loaded = load::load(query, &stage, Some(site), &mut input)?;
    Ok((input, loaded))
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
