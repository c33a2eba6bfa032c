//! The demo's part of: Who belongs to a project, and how much each may spend.

use anyhow::Result;
use purser_service::Portal;

/// Safe to repeat.
pub async fn seed(_: &Portal) -> Result<()> {
    Ok(())
}
