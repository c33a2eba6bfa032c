//! One search over jobs, projects, people, tickets and articles, within what the actor may see.

mod directory;
mod help;
mod jobs;

pub use jobs::NAMED_JOBS;
use purser_domain::text_enum;
use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most hits of each kind. That kind's own list page shows the rest.
pub const MOST_OF_A_KIND: i64 = 8;
const MAX_CHARS: usize = 500;

text_enum! {
    pub enum HitKind {
        Project = "project",
        Organisation = "organisation",
        Person = "person",
        Job = "job",
        Ticket = "ticket",
        Article = "article",
    }
}

purser_domain::text_schema!(HitKind);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SearchText {
    /// A job's id, part of a name, a ticket's number such as `#12`, or words.
    pub q: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Hit {
    pub kind: HitKind,
    pub title: String,
    pub detail: String,
    /// Its page, on the portal's address.
    pub path: String,
    /// Whether the search is its whole name or number.
    pub is_exact: bool,
}

/// Searches everything. The hits are grouped by kind, with the best of each kind first.
pub async fn search(portal: &Portal, actor: &Actor, text: &str) -> Result<Vec<Hit>> {
    let text = text.trim();
    let too_long = format!("Search for at most {MAX_CHARS} characters");
    Checks::default()
        .that(!text.is_empty(), "q", "Enter something to search for")
        .that(text.chars().count() <= MAX_CHARS, "q", too_long)
        .finish()?;
    let hits = [
        directory::projects(portal, actor, text).await?,
        directory::organisations(portal, actor, text).await?,
        directory::people(portal, actor, text).await?,
        jobs::find(portal, actor, text).await?,
        help::tickets(portal, actor, text).await?,
        help::articles(portal, actor, text).await?,
    ];
    Ok(hits.concat())
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
