//! `rowpump preview`.

use clap::Args;

use super::Exit;

#[derive(Args)]
pub struct Preview {}

impl Preview {
    pub fn execute(&self) -> anyhow::Result<Exit> {
        anyhow::bail!("`preview` is not built yet")
    }
}
