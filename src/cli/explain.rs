//! `rowpump explain`.

use clap::Args;

use super::Exit;

#[derive(Args)]
pub struct Explain {}

impl Explain {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        anyhow::bail!("`explain` is not built yet")
    }
}
