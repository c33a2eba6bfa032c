//! `purser person` exports or pseudonymises what the portal holds about someone.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use futures_util::TryStreamExt;
use purser_domain::amount::counted;
use purser_service::privacy::export;
use purser_service::privacy::pseudonyms::{self, Outcome, Pseudonymising};
use purser_service::{Actor, Portal};

use super::admin::or_unknown;
use crate::database::DataFolder;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Person {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    data: DataFolder,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print all that the portal holds about them, as JSON
    Export { user: String },
    /// Take their name off their records, leaving every balance. Without --confirm, a preview
    Pseudonymise {
        user: String,
        /// The user name again. This cannot be undone
        #[arg(long, value_name = "USER")]
        confirm: Option<String>,
        /// For a name such as max: leave it inside all sentences, their own too
        #[arg(long)]
        ordinary_word: bool,
        /// Other people's sentences to rewrite, by their ids in the preview
        #[arg(long, value_name = "ID,…", value_delimiter = ',')]
        rewrite: Vec<String>,
    },
}

impl Person {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        let portal = &database.portal().await?;
        match self.action {
            Action::Export { user } => print_export(portal, &user).await?,
            Action::Pseudonymise { user, confirm, ordinary_word, rewrite } => {
                let request = Pseudonymising { confirm, ordinary_word, rewrite };
                let outcome =
                    pseudonyms::pseudonymise(portal, &Actor::system(), &user, &request).await;
                print_outcome(&user, &or_unknown(outcome, &user)?);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn print_export(portal: &Portal, user: &str) -> Result<()> {
    let chunks = or_unknown(export::export(portal, &Actor::system(), user).await, user)?;
    let mut chunks = std::pin::pin!(chunks);
    while let Some(chunk) = chunks.try_next().await? {
        std::io::stdout().write_all(chunk.as_bytes())?;
    }
    Ok(())
}

fn print_outcome(user: &str, outcome: &Outcome) {
    for mention in &outcome.mentions {
        let fate = if mention.replaced { "" } else { ", kept as the name of something else" };
        say(format!("{}: {}{fate}", mention.place, counted(mention.rows, "row")));
    }
    if !outcome.passages.is_empty() {
        say("Other people's sentences are kept, unless their ids are given to --rewrite:");
    }
    for passage in &outcome.passages {
        let fate = if passage.rewritten { "rewrite" } else { "keep" };
        say(format!(
            "  {} {fate} {}: {}«{}»{}",
            passage.id, passage.place, passage.before, passage.name, passage.after
        ));
    }
    let (pseudonym, tickets) = (&outcome.pseudonym, counted(outcome.deleted_tickets, "ticket"));
    if outcome.done {
        return say(format!("{user} is now {pseudonym}. Deleted {tickets} of theirs."));
    }
    say(format!("Nothing was changed. {user} would become {pseudonym}, and lose {tickets}."));
    match outcome.obstacles.is_empty() {
        true => say(format!("To do it for good, add: --confirm {user}")),
        false => outcome.obstacles.iter().for_each(|obstacle| say(format!("First: {obstacle}"))),
    }
}
