//! The threads of a run: what they share, and which of them holds the script's state and caches.

use std::ops::Range;

use super::feed::Feed;
use super::input::Input;
use super::ledger::Ledger;
use super::runner::StandIn;
use super::schedule::Schedule;
use super::threads::{Seats, spawn_worker};
use super::turnstile::Turnstile;
use super::worker::Worker;
use crate::Result;
use crate::lookup::Lookups;
use crate::native::Native;
use crate::plan::Plan;
use crate::read::Decoder;
use crate::runtime::Session;
use crate::write::Batch;

/// How the rows are to be run.
pub(super) struct Crew<'r> {
    pub plan: &'r Plan,
    pub schedule: Schedule,
    pub native: Option<&'r Native<'r>>,
    pub stand_in: Option<&'r dyn StandIn>,
    pub threads: usize,
}

/// What all the threads of a run use.
pub(super) struct Shared<'r> {
    pub plan: &'r Plan,
    pub schedule: Schedule,
    pub native: Option<&'r Native<'r>>,
    pub stand_in: Option<&'r dyn StandIn>,
    pub feed: Feed,
    pub decoder: Decoder,
    /// The records to run, counted from 0.
    pub window: Range<u64>,
    /// The number of records in the chunks so far, if anything depends on it.
    pub numbering: Option<Turnstile<u64>>,
    /// `None` if the source has a thread of its own, whose processor a worker would mistake for a free one.
    pub seats: Option<Seats>,
    /// An empty batch, for each thread to copy.
    pub batch: Batch,
    pub ledger: Turnstile<Ledger<'r>>,
}

impl<'r> Crew<'r> {
    /// Runs all the rows, on this thread and the others. Gives the ledger and the session back.
    pub fn run(
        self,
        input: Input,
        mut ledger: Ledger<'r>,
        session: Session,
    ) -> Result<(Ledger<'r>, Session)> {
        let is_parallel = self.schedule == Schedule::Parallel;
        let copy =
            || Ok(Session { lookups: Lookups::new(&self.plan.catalog)?, state: session.state.clone() });
        let others: Vec<Option<Session>> =
            (1..self.threads).map(|_| is_parallel.then(copy).transpose()).collect::<Result<_>>()?;
        let own;
        (own, ledger.session) = if is_parallel { (Some(session), None) } else { (None, Some(session)) };
        let shared = self.share(input, ledger);
        let own = std::thread::scope(|scope| {
            let shared = &shared;
            for (session, number) in others.into_iter().zip(1..) {
                spawn_worker(scope, move || drop(Worker::new(shared, session).work(number)));
            }
            Worker::new(shared, own).work(0)
        });
        let mut ledger = shared.ledger.into_inner();
        let session = own.or(ledger.session.take()).expect("either this thread or the ledger has it");
        Ok((ledger, session))
    }

    fn share(self, input: Input, ledger: Ledger<'r>) -> Shared<'r> {
        let Self { plan, schedule, native, stand_in, threads } = self;
        let Input { reader, decoder, window, .. } = input;
        let is_numbered = plan.program.effects.numbers_rows
            || plan.restart.is_some()
            || stand_in.is_some()
            || window != (0..u64::MAX);
        let is_file = plan.job.source.path.as_ref().is_some_and(|path| path.is_file());
        Shared {
            plan,
            schedule,
            native,
            stand_in,
            feed: Feed::new(reader, plan),
            decoder,
            window,
            numbering: is_numbered.then(|| Turnstile::new(0)),
            seats: is_file.then(|| Seats::new(threads)),
            batch: ledger.outputs.batch(),
            ledger: Turnstile::new(ledger),
        }
    }
}
