//! What each op of the IR does. Both engines call this, so they cannot disagree about one.

mod edits;
mod host;
mod pure;
mod state;

pub(crate) use edits::{ArrayEdit, MapEdit};
pub(crate) use host::{Exit, Host, Session, SourceRow, check_arity, no_source_row};
pub(crate) use pure::{apply_pure, call, discarded, rehome, unexpected};
pub(crate) use state::State;
