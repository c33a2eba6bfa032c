//! `purser backtest`.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Backtest {}

impl Backtest {
    pub fn run(self) -> Result<ExitCode> {
        anyhow::bail!("this command is not built yet")
    }
}
