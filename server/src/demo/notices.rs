//! The demo's part of: Telling people what concerns them, in the portal and by mail.

use anyhow::Result;
use purser_service::Portal;

/// Safe to repeat.
pub async fn seed(_: &Portal) -> Result<()> {
    Ok(())
}
