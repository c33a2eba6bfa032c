//! The demo's part of: The policy lab: what a change to the scheduler or the machine would do.

use anyhow::Result;
use purser_service::Portal;

/// Safe to repeat.
pub async fn seed(_: &Portal) -> Result<()> {
    Ok(())
}
