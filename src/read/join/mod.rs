//! `[source.join]`: a merge join of two sources, which is a source itself.
//!
//! Each side has a thread that delivers its rows in key order. A third thread merges them.

mod key;
mod merge;
mod plan;
mod side;
mod sort;

use std::ops::Range;

use super::batches::{Batches, Frames, Producer};
use super::query::Query;
use super::{Needs, Source};
use crate::Result;
use crate::job::{Job, JoinKind, Key, SourceSpec};
use crate::sqlite::Databases;
use merge::Merge;
use plan::Plan;
use side::{Arrival, Side};

/// One side, as the job describes it.
struct Half<'j> {
    job: &'j Job,
    key: Key<'j>,
    spec: &'j SourceSpec,
    on: &'j [String],
    /// The names that the job uses, its keys among them.
    needed: Vec<String>,
    databases: &'j Databases,
}

pub(super) fn open(
    job: &Job,
    key: Key,
    spec: &SourceSpec,
    join: &SourceSpec,
    needs: &Needs,
    databases: &Databases,
) -> Result<Source> {
    let join_key = &[key, &["join"]].concat();
    join.check(job, join_key)?;
    let place = |name| job.place(&[join_key, &[name][..]].concat());
    let (on, right_on) = key_names(job, join_key, join)?;
    let prefix = join.prefix.as_deref().unwrap_or_default();
    let right_names = needs.names.iter().filter_map(|name| name.strip_prefix(prefix)).map(String::from);
    let left = Half { job, key, spec, on, needed: [on, &needs.names].concat(), databases };
    let needed = right_on.iter().cloned().chain(right_names).collect();
    let right = Half { key: join_key, spec: join, on: right_on, needed, ..left };

    let left_source = left.open()?;
    if left_source.is_rejects {
        return rejoined(left_source, &left, &right, prefix);
    }
    let right_source = right.open()?;
    let left_keys = left.positions(&left_source).map_err(|error| error.at(place("on")))?;
    let right_place = || place(if join.right_on.is_some() { "right_on" } else { "on" });
    let right_keys = right.positions(&right_source).map_err(|error| error.at(right_place()))?;
    let pairs: Vec<_> = left_keys.iter().copied().zip(right_keys.iter().copied()).collect();
    let kind = join.kind.unwrap_or(JoinKind::Inner);
    let plan = Plan::new(&left_source.columns, &right_source.columns, &pairs, kind, prefix)
        .map_err(|error| error.at(place("on")))?;

    let (label, by_file) = (left_source.label.clone(), left_source.files.len() > 1);
    let files = [left_source.files(), right_source.files()].concat();
    let estimated_rows = left_source.estimated_rows.max(right_source.estimated_rows);
    let mut left = left.prepare(left_source, &left_keys, needs.rows)?;
    let mut right = right.prepare(right_source, &right_keys, needs.rows)?;
    left.usual_file = if by_file { String::new() } else { label.clone() };
    right.given.clone_from(&plan.added);
    right.shared = plan.shared.iter().map(|&(_, right)| right).collect();
    let fields = plan.fields(&left.decoder.fields, &right.decoder.fields);
    let rows = joined_rows(job, kind, &plan, left, right);
    let mut feed = Batches::new(&label, rows.take(if needs.rows { usize::MAX } else { 0 }));
    feed.by_file = by_file;
    Ok(Source { fields, files, estimated_rows, ..Source::new(label, plan.columns, Box::new(feed)) })
}

/// The key columns of the left and of the right side.
fn key_names<'j>(job: &Job, key: Key, join: &'j SourceSpec) -> Result<(&'j [String], &'j [String])> {
    let mistake = |name, message: &str| job.mistake(&[key, &[name][..]].concat(), message);
    let on = join.on.as_deref().filter(|on| !on.is_empty());
    let on = on.ok_or_else(|| mistake("on", "a join needs its key columns, as in `on = [\"id\"]`"))?;
    let right_on = join.right_on.as_deref().unwrap_or(on);
    if right_on.len() != on.len() {
        return Err(mistake("right_on", "`right_on` needs as many columns as `on`"));
    }
    Ok((on, right_on))
}

fn joined_rows(job: &Job, kind: JoinKind, plan: &Plan, left: Side, right: Side) -> Producer {
    // Each side sorts in a quarter of the budget. The other half is left to the lookups' caches.
    let memory = (job.memory.as_u64() / 4) as usize;
    let merge = Merge {
        kind,
        left_width: left.given.len(),
        right_width: plan.added.len(),
        shared: plan.shared.iter().map(|&(left, _)| left).collect(),
        memory: memory / 8,
    };
    Producer::new(move |outbox| {
        let mut sides = [left, right].map(|side| side.into_entries(memory));
        sides.iter_mut().for_each(Producer::start);
        let [left, right] = sides.map(Frames::new);
        merge.run(left, right, outbox)
    })
}

impl Half<'_> {
    /// A query yields no rows yet: it is run once its order is decided.
    fn open(&self) -> Result<Source> {
        let needs = Needs { names: self.needed.clone(), rows: false };
        self.finish(Source::open_single(self.job, self.key, self.spec, &needs, self.databases)?)
    }

    fn finish(&self, mut source: Source) -> Result<Source> {
        if !source.is_rejects {
            source.declare(self.job, self.key, self.spec)?;
        }
        source.window = self.window();
        Ok(source)
    }

    /// The left side's `first_row` and `last_row` count joined rows.
    fn window(&self) -> Option<Range<u64>> {
        super::window(self.spec).filter(|_| self.spec.join.is_none())
    }

    fn positions(&self, source: &Source) -> Result<Vec<usize>> {
        self.on.iter().map(|name| source.position(name)).collect()
    }

    /// Starts reading the side. Without `rows`, none will be asked for.
    fn prepare(&self, source: Source, keys: &[usize], rows: bool) -> Result<Side> {
        if self.spec.path.is_some() {
            let can_reread =
                rows && !source.files.is_empty() && source.files.iter().all(|file| file.is_file());
            let trial = can_reread.then(|| Side::new(self.open()?, keys, Arrival::Unsorted)).transpose()?;
            let arrival = trial.map_or(Arrival::Unsorted, |trial| Arrival::Untested(Box::new(trial)));
            return Side::new(source, keys, arrival);
        }
        // A database's order is that of its own values, which a declared type or `nulls` can upset.
        let as_stored =
            keys.iter().all(|&column| source.fields[column].kind.is_none()) && self.spec.nulls.is_empty();
        let mut query = Query::new(self.job, self.key, self.spec, self.databases)?;
        let is_sorted = as_stored && self.window().is_none() && query.order_by(keys);
        let arrival = if is_sorted { Arrival::Sorted } else { Arrival::Unsorted };
        Side::new(self.finish(query.into_source(rows)?)?, keys, arrival)
    }
}

/// The rows of a reject file have been joined already. They need only the types of both sides.
fn rejoined(mut source: Source, left: &Half, right: &Half, prefix: &str) -> Result<Source> {
    let added = right.spec.types.iter().map(|(name, declared)| (format!("{prefix}{name}"), declared.clone()));
    let types =
        added.filter(|(name, _)| source.position(name).is_ok()).chain(left.spec.types.clone()).collect();
    source.declare(left.job, left.key, &SourceSpec { types, ..SourceSpec::default() })?;
    Ok(source)
}
