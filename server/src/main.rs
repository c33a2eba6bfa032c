use std::process::ExitCode;

use clap::Parser;

/// Unlike glibc's allocator, it gives back what a training or a large report has freed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    purser::commands::Command::parse().run().await.unwrap_or_else(purser::terminal::report)
}
