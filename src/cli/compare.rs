//! `rowpump compare`.

use clap::Args;

use super::Exit;

#[derive(Args)]
pub struct Compare {}

impl Compare {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        anyhow::bail!("`compare` is not built yet")
    }
}
