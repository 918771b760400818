//! The row-by-row run: threads, order, rejects and commits.
//!
//! Each thread cuts a chunk from the source, decodes it, runs the script on its rows, and then
//! waits for its turn at the `Ledger` to write them. Turns go in source order, so nothing that a
//! run writes depends on the threads. If rows depend on each other, the script runs in the turn too.

mod crew;
mod feed;
mod input;
mod ledger;
mod lookahead;
mod runner;
mod schedule;
mod segment;
mod threads;
mod turnstile;
mod worker;

pub(crate) use feed::Feed;
pub(crate) use input::{Input, chunk_size, window};
pub(crate) use ledger::Ledger;
pub(crate) use runner::{Ending, Runner, StandIn};
pub(crate) use schedule::Schedule;
pub(crate) use segment::Segment;
pub(crate) use threads::{STACK_SIZE, with_large_stack};
pub(crate) use worker::write_row;

use self::crew::Crew;
use crate::compile::ir::Phase;
use crate::lookup::Lookups;
use crate::native::Native;
use crate::plan::Plan;
use crate::read::Source;
use crate::runtime::{Session, State};
use crate::write::Outputs;
use crate::{Engine, Mode, Report, Result};

pub(crate) fn run(mut plan: Plan, source: Source) -> Result<Report> {
    let outputs = plan.open_outputs()?;
    crate::staged::check(&plan)?;
    pump(&plan, outputs, Input::start(&plan, source)?, None)
}

/// Takes every row to the outputs. With a `stand_in`, the script runs only the rows that it leaves.
pub(crate) fn pump(
    plan: &Plan,
    outputs: Outputs,
    input: Input,
    stand_in: Option<&dyn StandIn>,
) -> Result<Report> {
    let schedule = Schedule::choose(plan, &outputs);
    let mut ledger = Ledger::start(plan, outputs, &input.decoder.reject_header())?;
    let native = compile(plan, &mut ledger);
    let mut runner = Runner::new(plan, native.as_ref());
    let mut session =
        Session { lookups: Lookups::new(&plan.catalog)?, state: State::new(plan.position.state.clone()) };
    let threads = if stand_in.is_some() { 1 } else { input.thread_count(&plan.options) };
    if !plan.position.finished {
        if stand_in.is_none() {
            plan.catalog.preload(input.rows)?;
        }
        if !plan.resuming {
            ledger.run_phase(Phase::Start, &mut runner, &mut session)?;
        }
        if let Some(stand_in) = stand_in.filter(|_| !ledger.is_over()) {
            stand_in.begin(&session.state)?;
        }
        let crew = Crew { plan, schedule, native: native.as_ref(), stand_in, threads };
        (ledger, session) = crew.run(input, ledger, session)?;
        if ledger.check()? {
            ledger.run_phase(Phase::Finish, &mut runner, &mut session)?;
        }
    }
    let report = ledger.finish(&session.state.values)?;
    Ok(Report { mode: Mode::Rows, engine: plan.options.engine, threads, ..report })
}

/// The script as machine code. If compiling fails, the interpreter runs it and the report says so.
fn compile<'p>(plan: &'p Plan, ledger: &mut Ledger) -> Option<Native<'p>> {
    let compiled = (plan.options.engine == Engine::Compiled).then(|| Native::compile(&plan.program))?;
    compiled
        .map_err(|why| ledger.note(format!("the script was interpreted, because compiling failed: {why}")))
        .ok()
}
