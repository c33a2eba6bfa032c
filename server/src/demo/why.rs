//! The demo's part of: Why a submission failed, a job waits or a job died.

use anyhow::Result;
use purser_service::Portal;

/// Safe to repeat.
pub async fn seed(_: &Portal) -> Result<()> {
    Ok(())
}
