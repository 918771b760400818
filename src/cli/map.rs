//! `rowpump map`.

use clap::Args;

use super::Exit;

#[derive(Args)]
pub struct Map {}

impl Map {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        anyhow::bail!("`map` is not built yet")
    }
}
