//! `purser desk`: what the site's mail server runs for each mail to the help desk.

use std::io::Read;
use std::process::ExitCode;

use anyhow::Result;
use purser_service::operations::reseal;
use purser_service::tickets::inbound::{self, MAX_MAIL_BYTES, MailReceipt};
use purser_service::tickets::reply_tokens;
use purser_service::{Actor, Error};

use crate::database::DataFolder;
use crate::terminal::{report, say};

/// Exit codes of sysexits.h: the mail server returns the mail to its sender, or tries again later.
const UNREADABLE: u8 = 65;
const TRY_AGAIN: u8 = 75;

#[derive(clap::Args)]
pub struct Desk {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    data: DataFolder,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read one mail from standard input. Exits 65 if it is unreadable, and 75 to be tried again
    Receive {
        /// The address that it was delivered to
        #[arg(long, value_name = "ADDRESS")]
        recipient: Option<String>,
    },
    /// Replace the secret that signs reply addresses. Answers to earlier letters are then not trusted
    ReplaceSecret,
}

impl Desk {
    pub async fn run(self) -> Result<ExitCode> {
        let Action::Receive { recipient } = &self.action else {
            let database = self.data.open_existing().await?;
            reply_tokens::replace_secret(&database.portal().await?, &Actor::system()).await?;
            say("The secret is replaced.");
            return Ok(ExitCode::SUCCESS);
        };
        match self.receive(recipient.as_deref()).await {
            Ok(MailReceipt { outcome, ticket }) => {
                say(ticket.map_or(outcome.to_string(), |id| format!("{outcome}: ticket {id}")));
                Ok(ExitCode::SUCCESS)
            }
            Err(error) => {
                let is_final = matches!(error.downcast_ref(), Some(Error::Invalid(_)));
                report(error);
                Ok(ExitCode::from(if is_final { UNREADABLE } else { TRY_AGAIN }))
            }
        }
    }

    async fn receive(&self, recipient: Option<&str>) -> Result<MailReceipt> {
        let mut raw = Vec::new();
        std::io::stdin().take(MAX_MAIL_BYTES as u64 + 1).read_to_end(&mut raw)?;
        let database = self.data.open_existing().await?;
        let portal = database.portal().await?.with_vault(self.data.key_ring()?.present);
        reseal::require_desk_key(&portal).await?;
        Ok(inbound::receive(&portal, &Actor::system(), &raw, recipient).await?)
    }
}
