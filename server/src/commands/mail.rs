//! The flags that name a mail server.

use std::time::Duration;

use anyhow::{Context, Result};
use purser_service::Portal;
use purser_service::mail::{self, Mailer, outbox, switch};

use crate::terminal::remark;

const INTERVAL: Duration = Duration::from_secs(1);
const INTERVAL_IN_AN_OUTAGE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct MailFlags {
    /// Mail server: smtp://HOST, smtp://USER:PASSWORD@HOST?tls=required or smtps://…
    #[arg(
        long,
        value_name = "URL",
        env = "PURSER_SMTP",
        hide_env_values = true,
        requires = "mail_from"
    )]
    smtp: Option<String>,
    /// Sender of the portal's mail, such as 'HPC portal <hpc@example.org>'
    #[arg(long, value_name = "ADDRESS", env = "PURSER_MAIL_FROM", requires = "smtp")]
    mail_from: Option<String>,
}

impl MailFlags {
    /// Empties the outbox in the background.
    pub async fn start(&self, portal: &Portal) -> Result<()> {
        let is_on = mail::is_on(portal).await?;
        let (Some(url), Some(from)) = (&self.smtp, &self.mail_from) else {
            if is_on {
                remark("Mail is switched on, but without --smtp this server sends none.");
            }
            return Ok(());
        };
        let mailer = Mailer::new(url, from).context("--smtp or --mail-from cannot be used")?;
        switch::announce(portal, &mailer).await?;
        if !is_on {
            remark("Mail stays off until an admin has seen what would go out, on the page /mail.");
        }
        tokio::spawn(keep_sending(portal.clone(), mailer));
        Ok(())
    }
}

async fn keep_sending(portal: Portal, mailer: Mailer) {
    let mut last_logged = None;
    loop {
        let trouble =
            outbox::deliver(&portal, &mailer).await.unwrap_or_else(|it| Some(it.to_string()));
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_logged) {
            tracing::warn!("mail waits in the outbox, and will be tried again: {cause}");
        }
        tokio::time::sleep(if trouble.is_some() { INTERVAL_IN_AN_OUTAGE } else { INTERVAL }).await;
        last_logged = trouble;
    }
}
