//! The demo's part of: Readings of file systems, and what they cost.

use anyhow::Result;
use purser_service::Portal;

/// Safe to repeat.
pub async fn seed(_: &Portal) -> Result<()> {
    Ok(())
}
