//! The command line.

mod admin;
mod backtest;
mod cluster;
mod desk;
mod esp;
mod explain;
mod import;
mod import_sacct;
mod import_storage;
mod input;
mod mail;
mod serve;
mod simulate;

use std::process::ExitCode;

use anyhow::Result;

/// The allocation portal for a computing centre that runs Slurm
#[derive(clap::Parser)]
#[command(name = "purser", version)]
pub enum Command {
    /// Run the portal
    Serve(serve::Serve),
    /// Run the portal of a made-up centre
    Demo(serve::Demo),
    /// Read accounting history, accounts, allocations or storage readings into the portal
    #[command(subcommand)]
    Import(import::Import),
    /// Recompute every balance and summary from the entries; fail on any difference
    Audit(admin::Audit),
    /// Print a one-time link with which a user sets their password
    Link(admin::Link),
    /// Print a new API token of a user
    Token(admin::Token),
    /// Connect a cluster, and choose whether its balances are enforced
    Cluster(cluster::Cluster),
    /// Replay a job trace under a scheduling policy
    Simulate(simulate::Simulate),
    /// Estimate the waits of a job trace as the portal would have
    Backtest(backtest::Backtest),
    /// Take mail for the help desk
    Desk(desk::Desk),
    /// Run the ESP2 benchmark under a scheduling policy
    Esp(esp::Esp),
    /// Say why a submission failed, a job waits or a job died
    Explain(explain::Explain),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Serve(command) => command.run().await,
            Self::Demo(command) => command.run().await,
            Self::Import(command) => unless_interrupted(command.run()).await,
            Self::Audit(command) => unless_interrupted(command.run()).await,
            Self::Link(command) => command.run().await,
            Self::Token(command) => command.run().await,
            Self::Cluster(command) => command.run().await,
            Self::Simulate(command) => command.run(),
            Self::Backtest(command) => command.run(),
            Self::Desk(command) => command.run().await,
            Self::Esp(command) => command.run(),
            Self::Explain(command) => command.run(),
        }
    }
}

/// Ctrl-C drops the work instead of killing the process, so that the private PostgreSQL stops.
async fn unless_interrupted(work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let stop = serve::stop_signal()?;
    tokio::select! {
        outcome = work => return outcome,
        () = stop => {}
    }
    crate::terminal::remark(
        "Interrupted. What is booked stays, and running it again books the rest.",
    );
    // Not a return: that would wait for a thread that may be reading standard input.
    std::process::exit(130)
}

/// Exit status 3: some of the input was taken, and the rest was reported.
fn status(is_complete: bool) -> ExitCode {
    ExitCode::from(if is_complete { 0 } else { 3 })
}
