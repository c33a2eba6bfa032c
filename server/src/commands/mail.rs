//! The flags that name a mail server.

use anyhow::Result;
use purser_service::Portal;

#[derive(clap::Args)]
pub struct MailFlags {}

impl MailFlags {
    /// Empties the outbox in the background.
    pub async fn start(&self, _: &Portal) -> Result<()> {
        Ok(())
    }
}
