//! The warnings and refusals that the demo's last days have brought.

use anyhow::Result;
use purser_service::{Portal, notices};

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    Ok(notices::upkeep(portal).await?)
}
