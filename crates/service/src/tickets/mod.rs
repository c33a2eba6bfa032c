//! The help desk.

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
pub mod passes;
pub mod preview;
pub mod queue;
pub mod read;
mod readers;
pub mod splits;
mod ticket;
pub mod triage;
mod work;

use std::str::FromStr;

use purser_domain::UnknownWord;
use purser_domain::amount::grouped;

use crate::checks::Checks;
use crate::{Error, Portal, Result};

/// A ticket with this tag is resolved, causes no mail and no notice, and counts in no figure.
pub const SPAM: &str = "spam";

pub async fn upkeep(portal: &Portal) -> Result<()> {
    deadlines::report_missed(portal).await?;
    deadlines::resolve_abandoned(portal).await?;
    files::forget_unsent(portal).await
}

/// A word that we stored ourselves.
fn stored<T: FromStr<Err = UnknownWord>>(word: &str) -> Result<T> {
    word.parse().map_err(Error::internal)
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
}

impl Checks {
    fn at_most(&mut self, field: &str, text: &str, chars: usize) -> &mut Self {
        let remedy = format!("Shorten the {field} to {} characters", grouped(chars as i64));
        self.that(text.chars().count() <= chars, field, remedy)
    }

    fn written(&mut self, field: &str, text: &str, missing: &str, chars: usize) -> &mut Self {
        self.that(!text.trim().is_empty(), field, missing).at_most(field, text, chars)
    }

    fn retry_key(&mut self, key: Option<&str>) -> &mut Self {
        self.at_most("retry_key", key.unwrap_or_default(), 128)
    }
}
