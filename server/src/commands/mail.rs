//! Sends the portal's mail.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use purser_service::Portal;
use purser_service::mail::{self, Mailer, outbox, switch};

use crate::terminal::remark;

const INTERVAL: Duration = Duration::from_secs(1);
const INTERVAL_IN_AN_OUTAGE: Duration = Duration::from_secs(5);

/// Empties the outbox in the background.
pub async fn start(portal: &Portal, mailer: Option<Mailer>) -> Result<()> {
    let is_on = mail::is_on(portal).await?;
    let Some(mailer) = mailer else {
        if is_on {
            remark("Mail is switched on, but without mail.smtp (--smtp) this server sends none.");
        }
        return Ok(());
    };
    switch::announce(portal, &mailer).await?;
    if !is_on {
        remark("Mail stays off until an admin has seen what would go out, on the page /mail.");
    }
    tokio::spawn(keep_sending(portal.clone(), mailer));
    Ok(())
}

async fn keep_sending(portal: Portal, mailer: Mailer) {
    let mut last_logged = None;
    loop {
        let round = AssertUnwindSafe(outbox::deliver(&portal, &mailer)).catch_unwind().await;
        let trouble = match round {
            Ok(outcome) => outcome.unwrap_or_else(|it| Some(it.to_string())),
            Err(_) => Some("sending panicked".to_owned()),
        };
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_logged) {
            tracing::warn!("mail waits in the outbox, and will be tried again: {cause}");
        }
        tokio::time::sleep(if trouble.is_some() { INTERVAL_IN_AN_OUTAGE } else { INTERVAL }).await;
        last_logged = trouble;
    }
}
