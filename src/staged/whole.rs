//! SQL that takes the place of the whole script. Its rows are not tied to source rows.

use super::layout::{Layout, ROW};
use super::load::Loaded;
use super::results::{Batches, unpack};
use crate::data::Arena;
use crate::plan::Plan;
use crate::pump::{Ledger, Segment};
use crate::read::packed;
use crate::write::Outputs;
use crate::{Error, ErrorKind, Report, Result};

/// Writes the bad records and then the result, all in one transaction.
pub(super) fn deliver(
    plan: &Plan,
    mut loaded: Loaded,
    reject_header: &[u8],
    layout: &Layout,
    batches: Batches,
) -> Result<Report> {
    let outputs = Outputs::open(&plan.job, &layout.outputs, &plan.databases, &plan.position, plan.resuming)?;
    let mut ledger = Ledger::start(plan, outputs, reject_header)?;
    let (mut batch, mut arena, mut results) = (ledger.outputs.batch(), Arena::new(), 0);
    loaded.reject_lines.take().try_for_each(|lines| ledger.outputs.write_rejects(&lines?))?;
    let good = loaded.read - loaded.rejects.rows.rejected;
    ledger.record(loaded.rejects, &mut batch, &[])?;
    ledger.rows.read += loaded.read;
    ledger.check()?;

    for bytes in batches {
        let write = || {
            let bytes = bytes?;
            let mut rest = &bytes[..];
            while let Some(row) = packed::take_framed(&mut rest) {
                arena.reset();
                results += 1;
                let written = layout.write(unpack(row, layout, &arena), &arena, &mut batch);
                written.map_err(|error| error.during(format_args!("row {results} of the SQL's result")))?;
            }
            ledger.outputs.write_tables(&mut batch)
        };
        write().map_err(without_source_row)?;
        batch.seal();
        ledger.record(Segment::default(), &mut batch, &[])?;
        if ledger.is_over() {
            break;
        }
    }
    ledger.rows.passed += good.min(results);
    ledger.rows.skipped += good.saturating_sub(results);
    ledger.finish(&plan.position.state)
}

fn without_source_row(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Row => error.remedy(format!(
            "only a source row can be rejected: see `{ROW}` in docs/staged.md, or leave out [staged] to have the SQL derived"
        )),
        _ => error,
    }
}
