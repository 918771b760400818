//! `rowpump init`.

use clap::Args;

use super::Exit;

#[derive(Args)]
pub struct Init {}

impl Init {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        anyhow::bail!("`init` is not built yet")
    }
}
