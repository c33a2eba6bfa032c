//! The help desk: tickets, their mail, triage and help articles.

mod access;
pub mod articles;
pub mod canned;
pub mod context;
pub mod conversation;
pub mod dashboard;
mod deadlines;
pub mod delivery;
mod diagnosis;
mod facts;
pub mod files;
pub mod filters;
pub mod hours;
pub mod inbound;
pub mod incidents;
pub mod leaving;
mod letters;
pub mod merges;
mod news;
pub mod open;
pub mod preview;
pub mod queue;
pub mod read;
mod readers;
pub mod reply_tokens;
pub mod settings;
pub mod splits;
mod ticket;
pub mod triage;
pub mod viewers;
mod work;

use std::str::FromStr;

use purser_domain::UnknownWord;
use purser_platform::messages::one_line;
use purser_platform::{Error, Portal, Result};

/// A ticket with this tag is resolved, causes no mail and no notice, and counts in no figure.
pub const SPAM: &str = "spam";

pub fn tasks() -> Vec<purser_platform::tasks::Task> {
    vec![purser_platform::tasks::Task::new("Tickets", |portal| Box::pin(upkeep(portal)))]
}

pub async fn upkeep(portal: &Portal) -> Result<()> {
    deadlines::report_missed(portal).await?;
    deadlines::resolve_abandoned(portal).await?;
    files::forget_unsent(portal).await
}

/// Parses an enum's value from the database, where an unknown word is an internal error.
fn stored<T: FromStr<Err = UnknownWord>>(word: &str) -> Result<T> {
    word.parse().map_err(Error::internal)
}
