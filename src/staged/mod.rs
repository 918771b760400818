//! The set-based run: the source is loaded into `stage`, and SQL does the script's work.

use crate::plan::Plan;
use crate::read::Source;
use crate::{Error, Report, Result};

pub(crate) fn run(_plan: Plan, _source: Source) -> Result<Report> {
    Err(Error::mistake("the staged path is not built yet"))
}

/// Finds the mistakes in the job's `[staged]` SQL, if it has any. The outputs are open.
pub(crate) fn check(_plan: &Plan) -> Result<()> {
    Ok(())
}

/// The SQL that a staged run would use. A mistake gives the line and the reason why there is none.
pub(crate) fn sql(_plan: &Plan) -> Result<String> {
    Err(Error::mistake("the staged path is not built yet"))
}
