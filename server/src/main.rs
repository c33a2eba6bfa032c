use std::process::ExitCode;

use clap::Parser;

/// Unlike glibc's allocator, it gives back what a training or a large report has freed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().expect("threads can be started");
    let outcome = runtime.block_on(purser::commands::Command::parse().run());
    // Dropping it would wait for every calculation that is under way, which nobody needs any more.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    outcome.unwrap_or_else(purser::terminal::report)
}
