//! How far rows may run side by side without changing the answer.

use std::fmt;

use crate::plan::Plan;
use crate::write::Outputs;

/// The slower schedules carry what forced them.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Schedule {
    Parallel,
    /// One chunk at a time runs the script. Reading and decoding still overlap with it.
    InOrder(String),
    /// As `InOrder`, and each row reaches its tables before the next one runs.
    RowByRow(String),
}

impl Schedule {
    pub fn choose(plan: &Plan, outputs: &Outputs) -> Self {
        let (effects, script) = (&plan.program.effects, &plan.program.script);
        let tables = outputs.tables();
        let entangled = tables.clone().any(|table| table.is_entangled());
        let overlapping =
            tables.clone().map(|table| table.written().len()).sum::<usize>() > outputs.written_tables().len();
        if let Some(lookup) = plan.catalog.reader_of_destination() {
            Self::RowByRow(format!("lookup `{lookup}` sees a table that the job writes"))
        } else if overlapping || (entangled && (tables.count() > 1 || effects.writes.is_some())) {
            Self::RowByRow("the order of writes to the job's tables matters: they are the same, or have triggers or foreign keys".into())
        } else if let Some(span) = effects.writes {
            Self::InOrder(format!("a lookup writes, at {}", script.place(span)))
        } else if let Some(span) = effects.changes_state {
            Self::InOrder(format!("the state changes, at {}", script.place(span)))
        } else {
            Self::Parallel
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parallel => f.write_str("chunks run in parallel"),
            Self::InOrder(reason) => write!(f, "the script runs on one chunk at a time, because {reason}"),
            Self::RowByRow(reason) => {
                write!(f, "each row is written before the next one runs, because {reason}")
            }
        }
    }
}
