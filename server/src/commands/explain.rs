//! `purser explain`.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Explain {}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        anyhow::bail!("this command is not built yet")
    }
}
