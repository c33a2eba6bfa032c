//! The help desk.

use anyhow::Result;
use purser_service::Portal;

/// Safe to repeat.
pub async fn seed(_: &Portal) -> Result<()> {
    Ok(())
}
