use std::process::ExitCode;

use clap::Parser;

#[tokio::main]
async fn main() -> ExitCode {
    purser::commands::Command::parse().run().await.unwrap_or_else(purser::terminal::report)
}
