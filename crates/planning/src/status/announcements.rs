//! Notices to everyone, such as a slow file system.

use chrono::{DateTime, Utc};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Announcement {
    pub id: i32,
    pub title: String,
    pub details: String,
    pub is_urgent: bool,
    pub starts_at: DateTime<Utc>,
    pub ends_at: Option<DateTime<Utc>>,
}

/// Anyone can read it, without signing in.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewAnnouncement {
    pub title: String,
    /// Plain text.
    #[serde(default)]
    pub details: String,
    #[serde(default)]
    pub is_urgent: bool,
    /// Now by default.
    pub starts_at: Option<DateTime<Utc>>,
    /// By default it stays until it is taken down.
    pub ends_at: Option<DateTime<Utc>>,
}

async fn select(portal: &Portal, with_future: bool) -> Result<Vec<Announcement>> {
    let announcements = sqlx::query_as!(
        Announcement,
        "select * from announcements where ($2 or starts_at <= $1) and (ends_at is null or ends_at > $1)
        order by is_urgent desc, starts_at desc, id desc",
        portal.now(),
        with_future
    );
    Ok(announcements.fetch_all(&portal.db).await?)
}

pub(super) async fn current(portal: &Portal) -> Result<Vec<Announcement>> {
    select(portal, false).await
}

/// Lists current announcements. Those who may post them also see the ones yet to appear.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Announcement>> {
    select(portal, actor.can(Power::Advise)).await
}

/// Posts an announcement, or with `id` replaces one. Posting a duplicate changes nothing.
pub async fn save(
    portal: &Portal,
    actor: &Actor,
    id: Option<i32>,
    new: &NewAnnouncement,
) -> Result<Announcement> {
    actor.require(Power::Advise)?;
    let (now, standing) = (portal.now(), list(portal, actor).await?);
    let (title, details) = (new.title.trim(), new.details.trim().replace("\r\n", "\n"));
    let before = match id {
        Some(id) => Some(
            standing.iter().find(|other| other.id == id).ok_or(Error::NotFound("announcement"))?,
        ),
        None => standing.iter().find(|other| other.title == title && other.details == details),
    };
    let starts_at = new.starts_at.unwrap_or(before.map_or(now, |before| before.starts_at.min(now)));
    super::check_words(&mut Checks::default(), title, &details)
        .time("starts_at", starts_at)
        .time("ends_at", new.ends_at.unwrap_or(now))
        .that(
            new.ends_at.is_none_or(|end| end > starts_at.max(now)),
            "ends_at",
            "Enter an end in the future, and after the start",
        )
        .finish()?;
    let wanted = (title, &details, new.is_urgent, starts_at, new.ends_at);
    if let Some(same) = before.filter(|before| {
        (&*before.title, &before.details, before.is_urgent, before.starts_at, before.ends_at)
            == wanted
    }) {
        return Ok(same.clone());
    }
    let mut tx = portal.db.begin().await?;
    let upsert = sqlx::query_as!(
        Announcement,
        "insert into announcements overriding system value
        values (coalesce($1::int, nextval('announcements_id_seq')), $2, $3, $4, $5, $6)
        on conflict (id) do update set (title, details, is_urgent, starts_at, ends_at) = ($2, $3, $4, $5, $6)
        returning *",
        before.map(|before| before.id),
        title,
        details,
        new.is_urgent,
        starts_at,
        new.ends_at
    );
    let saved = upsert.fetch_one(&mut *tx).await?;
    journal::record(&mut tx, now, actor, &acts::announced(title)).await?;
    tx.commit().await?;
    Ok(saved)
}

pub async fn take_down(portal: &Portal, actor: &Actor, id: i32) -> Result<()> {
    actor.require(Power::Advise)?;
    let mut tx = portal.db.begin().await?;
    let delete = sqlx::query_scalar!("delete from announcements where id = $1 returning title", id);
    let title = delete.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("announcement"))?;
    journal::record(&mut tx, portal.now(), actor, &acts::announcement_removed(title)).await?;
    Ok(tx.commit().await?)
}
