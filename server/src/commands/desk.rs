//! `purser desk`.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Desk {}

impl Desk {
    pub async fn run(self) -> Result<ExitCode> {
        anyhow::bail!("this command is not built yet")
    }
}
