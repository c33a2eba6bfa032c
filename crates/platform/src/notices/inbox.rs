//! A user's own notices. Nobody reads another's, except by running as them.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Topic;
use crate::messages::Message;
use crate::paging::{Page, Paging};
use crate::{Actor, Error, Portal, Result};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Notice")]
pub struct Received {
    pub id: i64,
    pub topic: Topic,
    pub subject: String,
    pub body: String,
    /// The path of the page that it is about.
    pub link: String,
    pub created_at: DateTime<Utc>,
    pub read_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub unread: bool,
    pub topic: Option<Topic>,
}

/// Lists the actor's notices, newest first.
pub async fn list(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<Received>> {
    let (before, before_id) = paging.position()?;
    let rows = sqlx::query!(
        r#"select id, topic, subject as "subject: Message", body as "body: Message", link, created_at, read_at from notices
        where user_id = $1 and (not $2 or read_at is null) and ($3::text is null or topic = $3)
            and ($4::timestamptz is null or (created_at, id) < ($4, $5))
            -- Whoever runs as a user may have no right to read their tickets.
            and not ($7 and topic in ('ticket', 'desk'))
        order by created_at desc, id desc limit $6"#,
        actor.id.0,
        filter.unread,
        filter.topic.map(Topic::as_str),
        before,
        before_id,
        paging.rows_to_fetch(),
        actor.run_by.is_some()
    );
    let notices = rows.fetch_all(&portal.db).await?.into_iter().map(|row| {
        Ok(Received {
            id: row.id,
            topic: row.topic.parse().map_err(Error::internal)?,
            subject: row.subject.words(actor.zone_of_sentences()),
            body: row.body.words(actor.zone_of_sentences()),
            link: row.link,
            created_at: row.created_at,
            read_at: row.read_at,
        })
    });
    Ok(paging.by_position(notices.collect::<Result<_>>()?, |notice| (notice.created_at, notice.id)))
}

/// Marks a notice as read, except in a run-as, and returns its link.
pub async fn open(portal: &Portal, actor: &Actor, id: i64) -> Result<String> {
    let link = sqlx::query_scalar!(
        "update notices set read_at = coalesce(read_at, $3) where id = $1 and user_id = $2
        returning link",
        id,
        actor.id.0,
        actor.run_by.is_none().then(|| portal.now())
    );
    link.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("notice"))
}

/// Marks as read the notices that link to the page which the actor is viewing.
pub async fn read_about(portal: &Portal, actor: &Actor, link: &str) -> Result<()> {
    let update = sqlx::query!(
        "update notices set read_at = $3 where user_id = $1 and link = $2 and read_at is null",
        actor.id.0,
        link,
        portal.now()
    );
    if actor.run_by.is_none() {
        update.execute(&portal.db).await?;
    }
    Ok(())
}

/// Marks the actor's notices as read. With `up_to`, those after that id stay unread.
pub async fn read_all(portal: &Portal, actor: &Actor, up_to: Option<i64>) -> Result<()> {
    let update = sqlx::query!(
        "update notices set read_at = $2
        where user_id = $1 and read_at is null and ($3::bigint is null or id <= $3)",
        actor.id.0,
        portal.now(),
        up_to
    );
    update.execute(&portal.db).await?;
    Ok(())
}
