//! Telling people what concerns them, in the portal and by mail.

use chrono::{DateTime, Utc};
use purser_domain::{UserId, text_enum};
use sqlx::PgConnection;

use crate::{Portal, Result};

text_enum! {
    pub enum Topic {
        /// A request waits for a manager.
        Request = "request",
        Decision = "decision",
        Membership = "membership",
    }
}

pub(crate) struct Notice<'a> {
    pub topic: Topic,
    /// Nobody is told twice under one key.
    pub key: &'a str,
    pub subject: &'a str,
    pub body: &'a str,
    /// A path of the portal.
    pub link: &'a str,
}

/// Saved with the change that it tells of.
pub(crate) async fn tell(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    people: &[UserId],
    notice: Notice<'_>,
) -> Result<()> {
    let insert = sqlx::query!(
        "insert into notices (user_id, topic, key, subject, body, link, created_at)
        select unnest($1::int[]), $2, $3, $4, $5, $6, $7 on conflict do nothing",
        people as _,
        notice.topic.as_str(),
        notice.key,
        notice.subject,
        notice.body,
        notice.link,
        now
    );
    insert.execute(db).await?;
    Ok(())
}

pub(crate) async fn upkeep(_: &Portal) -> Result<()> {
    Ok(())
}
