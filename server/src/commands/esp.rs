//! `purser esp`.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Esp {}

impl Esp {
    pub fn run(self) -> Result<ExitCode> {
        anyhow::bail!("this command is not built yet")
    }
}
