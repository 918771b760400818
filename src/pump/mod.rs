//! The row-by-row run: threads, order, rejects and commits.
//!
//! Each thread cuts a chunk from the source, decodes it, runs the script on its rows, and then
//! waits for its turn at the `Ledger` to write them. Turns go in source order, so nothing that a
//! run writes depends on the threads. If rows depend on each other, the script runs in the turn too.

mod feed;
mod ledger;
mod lookahead;
mod runner;
mod schedule;
mod threads;
mod turnstile;
mod worker;

use std::ops::Range;

pub(crate) use feed::Feed;
pub(crate) use ledger::{Ledger, Segment};
pub(crate) use runner::{Ending, Runner, StandIn};
pub(crate) use schedule::Schedule;
pub(crate) use threads::{STACK_SIZE, with_large_stack};
pub(crate) use worker::{Shared, Worker, write_row};

use self::turnstile::Turnstile;
use crate::compile::ir::Phase;
use crate::lookup::Lookups;
use crate::native::Native;
use crate::plan::Plan;
use crate::read::{Decoder, Reader, Source};
use crate::runtime::{Session, State};
use crate::write::Outputs;
use crate::{Engine, Mode, Report, Result};

/// A source that has started, with the columns that the script reads.
pub(crate) struct Input {
    pub reader: Reader,
    pub decoder: Decoder,
    /// The records to run, counted from 0.
    pub window: Range<u64>,
    /// An estimate of their number.
    pub rows: Option<u64>,
}

impl Input {
    pub fn start(plan: &Plan, source: Source) -> Result<Self> {
        let (window, rows) = (window(plan, &source), source.estimated_rows());
        let (reader, decoder) = source.start(&plan.program.used_columns, chunk_size(plan, rows))?;
        Ok(Self { reader, decoder, window, rows })
    }
}

pub(crate) fn run(mut plan: Plan, source: Source) -> Result<Report> {
    let outputs = plan.open_outputs()?;
    crate::staged::check(&plan)?;
    pump(&plan, outputs, Input::start(&plan, source)?, None)
}

/// Takes every row to the outputs. With a `stand_in`, the script runs only the rows that it leaves.
pub(crate) fn pump(
    plan: &Plan,
    outputs: Outputs,
    Input { reader, decoder, window, rows }: Input,
    stand_in: Option<&dyn StandIn>,
) -> Result<Report> {
    let options = &plan.options;
    let schedule = Schedule::choose(plan, &outputs);
    let mut ledger = Ledger::start(plan, outputs, &decoder.reject_header())?;

    let compiled = (options.engine == Engine::Compiled).then(|| Native::compile(&plan.program));
    let native = compiled.and_then(|compiled| {
        compiled
            .map_err(|why| {
                ledger.note(format!("the script was interpreted, because compiling failed: {why}"))
            })
            .ok()
    });
    let mut session =
        Session { lookups: Lookups::new(&plan.catalog)?, state: State::new(plan.position.state.clone()) };
    let mut runner = Runner::new(plan, native.as_ref());
    let threads = options.thread_count().min(if options.chunk_size.is_some() {
        usize::MAX
    } else {
        rows.map_or(usize::MAX, |rows| 1 + rows as usize / 1024)
    });
    let threads = if stand_in.is_some() { 1 } else { threads };
    if !plan.position.finished {
        if stand_in.is_none() {
            plan.catalog.preload(rows)?;
        }
        if !plan.resuming {
            ledger.run_phase(Phase::Start, &mut runner, &mut session)?;
        }
        stand_in
            .iter()
            .filter(|_| !ledger.is_over())
            .try_for_each(|stand_in| stand_in.begin(&session.state))?;
        let own_session =
            |_| Ok(Session { lookups: Lookups::new(&plan.catalog)?, state: session.state.clone() });
        let mut sessions: Vec<Option<Session>> = match schedule {
            Schedule::Parallel => {
                (1..threads).map(own_session).map(|session| session.map(Some)).collect::<Result<_>>()?
            }
            Schedule::InOrder(_) | Schedule::RowByRow(_) => (1..threads).map(|_| None).collect(),
        };
        let (first, shared_session) =
            if schedule == Schedule::Parallel { (Some(session), None) } else { (None, Some(session)) };
        ledger.session = shared_session;
        let is_numbered = plan.program.effects.numbers_rows || plan.restart.is_some() || stand_in.is_some();
        let numbering = (is_numbered || window != (0..u64::MAX)).then(|| Turnstile::new(0));
        let batch = ledger.outputs.batch();
        let is_file = plan.job.source.path.as_ref().is_some_and(|path| path.is_file());
        let shared = Shared {
            plan,
            schedule: &schedule,
            native: native.as_ref(),
            stand_in,
            feed: Feed::new(reader, plan),
            decoder,
            window,
            numbering,
            seats: is_file.then(|| threads::Seats::new(threads)),
            batch,
            ledger: Turnstile::new(ledger),
        };
        let first = std::thread::scope(|scope| {
            for (session, number) in sessions.drain(..).zip(1..) {
                let shared = &shared;
                threads::spawn_worker(scope, move || drop(Worker::new(shared, session).work(number)));
            }
            Worker::new(&shared, first).work(0)
        });
        ledger = shared.ledger.into_inner();
        session = first.or(ledger.session.take()).expect("one of the two has the session");
        if ledger.check()? {
            ledger.run_phase(Phase::Finish, &mut runner, &mut session)?;
        }
    }
    let report = ledger.finish(&session.state.values)?;
    Ok(Report { mode: Mode::Rows, engine: options.engine, threads, ..report })
}

/// The records to run, counted from 0.
pub(crate) fn window(plan: &Plan, source: &Source) -> std::ops::Range<u64> {
    let window = if source.is_rejects() {
        0..u64::MAX
    } else {
        plan.job.source.first_row.unwrap_or(1) - 1..plan.job.source.last_row.unwrap_or(u64::MAX)
    };
    window.start + plan.position.read..window.end
}

/// Small enough to stay in the processor's cache, and to share a short source between the threads.
pub(crate) fn chunk_size(plan: &Plan, rows: Option<u64>) -> usize {
    let usual = if rows.is_some_and(|rows| rows < 200_000) { 32 << 10 } else { 256 << 10 };
    // Lookups that fetch a chunk's keys together want the opposite: few chunks, shared out evenly.
    let large = || {
        let bytes = plan.job.source.path.as_ref()?.metadata().ok()?.len() as usize;
        let chunks = bytes.div_ceil(1 << 20).next_multiple_of(plan.options.thread_count()).max(1);
        Some(bytes / chunks + 1024)
            .filter(|size| *size > usual && rows.is_some_and(|rows| plan.catalog.prefers_large_chunks(rows)))
    };
    plan.options.chunk_size.map_or_else(|| large().unwrap_or(usual), |size| size.get())
}
