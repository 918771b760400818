//! From the script's IR to SQL.

use super::pieces::Pieces;
use super::site::Site;
use crate::plan::Plan;
use crate::{Error, Result};

pub(super) fn derive(_plan: &Plan, _site: &Site) -> Result<(String, Pieces)> {
    Err(Error::mistake("the staged path is not built yet"))
}
