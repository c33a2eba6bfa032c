//! Stores the centre's rules with their history, and brings the books into line with a change.

mod apply;
pub mod costs;
mod preview;
mod replay;

use chrono::{DateTime, Utc};
use purser_domain::FieldError;
use purser_domain::price::RateRow;
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Power, Result};
pub use purser_rules::MAX_BYTES;
use purser_rules::page_factors;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::apply::{NewRules, apply};
pub use self::preview::{Preview, ProjectChange, preview};
use crate::ledger::tariff::Tariff;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "RulesVersion")]
pub struct Version {
    pub id: i32,
    pub author: String,
    pub applied_at: DateTime<Utc>,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RulesFile {
    /// The version in force. It is 0 before the first.
    pub version: i32,
    /// As it was applied, followed by the factors that are set under Partitions.
    pub text: String,
}

/// Reads a file. Each mistake is an error of the field `text`.
pub fn parse(text: &str) -> Result<Rules> {
    Rules::parse(text).map_err(|problems| {
        Error::Invalid(problems.iter().map(|problem| FieldError::new("text", problem)).collect())
    })
}

/// The factors that are set under Partitions, as rate rows. Like all prices, they are public.
pub async fn page_rows(portal: &Portal) -> Result<Vec<RateRow>> {
    let (db, mut rows) = (&mut *portal.db.acquire().await?, Vec::new());
    for cluster in
        sqlx::query_scalar!("select id from clusters order by name").fetch_all(&mut *db).await?
    {
        rows.extend_from_slice(Tariff::read_unlocked(db, cluster.into()).await?.page_rows());
    }
    Ok(rows)
}

pub async fn show(portal: &Portal, actor: &Actor) -> Result<RulesFile> {
    actor.require(Power::ReadAllProjects)?;
    let newest = sqlx::query!("select id, text from rules order by id desc limit 1");
    let (version, text) =
        newest.fetch_optional(&portal.db).await?.map(|row| (row.id, row.text)).unwrap_or_default();
    Ok(RulesFile { version, text: page_factors::added_to(&text, &page_rows(portal).await?) })
}

/// The versions that were applied, newest first.
pub async fn history(portal: &Portal, actor: &Actor) -> Result<Vec<Version>> {
    actor.require(Power::ReadAllProjects)?;
    let versions = sqlx::query_as!(
        Version,
        "select r.id, u.name as author, applied_at, text
        from rules r join users u on u.id = actor_id order by r.id desc"
    );
    Ok(versions.fetch_all(&portal.db).await?)
}
