//! Telling people what concerns them, in the portal and by mail.

mod alerts;
pub mod inbox;
mod post;
pub mod preferences;

use chrono::{DateTime, Utc};
use purser_domain::{UserId, text_enum};
use sqlx::PgConnection;

pub use post::DIGEST_HOUR;

use crate::{Portal, Result, mail};

text_enum! {
    pub enum Topic {
        /// A request waits for a manager.
        Request = "request",
        Decision = "decision",
        Membership = "membership",
        /// A threshold of an allocation's credit is spent.
        Spending = "spending",
        RunningOut = "running_out",
        Expiry = "expiry",
        Refusal = "refusal",
        /// News of a ticket that one has asked, is in copy of, or is assigned.
        Ticket = "ticket",
        /// A ticket that is nobody's waits for a consultant.
        Desk = "desk",
        /// One is about to start, or Slurm has not granted it.
        Reservation = "reservation",
        Maintenance = "maintenance",
    }
}

purser_domain::text_schema!(Topic);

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
        select id, $2, $3, $4, $5, $6, $7 from users where id = any($1) and id <> 0 and not retired
        order by id on conflict do nothing",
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

/// Raises the alerts that are due, and puts notices in the outbox.
pub async fn upkeep(portal: &Portal) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    // One server at a time: two would each make a digest of half a person's notices.
    let turn = sqlx::query_scalar!(
        r#"select pg_try_advisory_xact_lock(hashtext('notices')) as "is_ours!""#
    );
    if turn.fetch_one(&mut *tx).await? {
        alerts::raise(portal, &mut tx).await?;
        post::post(portal, &mut tx).await?;
    }
    tx.commit().await?;
    mail::outbox::forget_old(portal).await
}
