//! Deletes resolved tickets once the site's period for them has passed.

use chrono::{DateTime, Duration, Utc};
use purser_domain::amount::counted;
use purser_platform::messages::{Message, acts};
use purser_platform::{Actor, Error, Portal, Power, Result, journal, settings};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

const KEEP_DAYS: &str = "keep_tickets_days";
/// The shortest retention: it suits any policy, yet a typing slip cannot empty the desk.
const SHORTEST_DAYS: i64 = 30;
const LONGEST_DAYS: i64 = 36_500;
const AT_ONCE: i64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Retention {
    /// How long a resolved ticket is kept; 0 for ever.
    pub keep_days: i64,
    /// The tickets that are older than that, and are deleted next.
    pub due: i64,
}

pub fn check(keep_days: i64) -> Result<()> {
    if keep_days == 0 || (SHORTEST_DAYS..=LONGEST_DAYS).contains(&keep_days) {
        return Ok(());
    }
    let remedy = format!("Give {SHORTEST_DAYS} days to 100 years, or 0 to keep tickets for ever");
    Err(Error::invalid("keep_days", remedy))
}

pub fn in_words(keep_days: i64) -> String {
    rule(keep_days).into()
}

fn rule(keep_days: i64) -> Message {
    match keep_days {
        0 => acts::tickets_kept_for_ever(),
        days => acts::tickets_kept(counted(days, "day")),
    }
}

async fn stored(portal: &Portal) -> Result<i64> {
    Ok(settings::get(portal, KEEP_DAYS).await?.and_then(|days| days.parse().ok()).unwrap_or(0))
}

fn limit(portal: &Portal, keep_days: i64) -> Option<DateTime<Utc>> {
    (keep_days > 0).then(|| portal.now() - Duration::days(keep_days))
}

pub async fn get(portal: &Portal, actor: &Actor) -> Result<Retention> {
    preview(portal, actor, stored(portal).await?).await
}

/// Counts the tickets that this retention period would delete.
pub async fn preview(portal: &Portal, actor: &Actor, keep_days: i64) -> Result<Retention> {
    actor.require(Power::Administer)?;
    check(keep_days)?;
    let due = sqlx::query_scalar!(
        r#"select count(*) as "count!" from tickets
        where state = 'resolved' and merged_into is null and resolved_at < $1 and updated_at < $1"#,
        limit(portal, keep_days)
    );
    Ok(Retention { keep_days, due: due.fetch_one(&portal.db).await? })
}

pub async fn set(portal: &Portal, actor: &Actor, keep_days: i64) -> Result<Retention> {
    let retention = preview(portal, actor, keep_days).await?;
    let mut tx = portal.db.begin().await?;
    let upsert = sqlx::query!(
        "insert into settings as s values ($1, $2)
        on conflict (name) do update set value = $2 where s.value <> $2",
        KEEP_DAYS,
        keep_days.to_string()
    );
    if upsert.execute(&mut *tx).await?.rows_affected() > 0 {
        journal::record(&mut tx, portal.now(), actor, &rule(keep_days)).await?;
    }
    tx.commit().await?;
    Ok(retention)
}

pub(crate) async fn upkeep(portal: &Portal) -> Result<()> {
    let Some(limit) = limit(portal, stored(portal).await?) else { return Ok(()) };
    let mut tx = portal.db.begin().await?;
    let due = sqlx::query_scalar!(
        "select id from tickets
        where state = 'resolved' and merged_into is null and resolved_at < $1 and updated_at < $1
        order by resolved_at limit $2 for update skip locked",
        limit,
        AT_ONCE
    );
    let due = due.fetch_all(&mut *tx).await?;
    if due.is_empty() {
        return Ok(());
    }
    delete_tickets(&mut tx, &due).await?;
    let action = acts::tickets_deleted(counted(due.len() as i64, "ticket"));
    journal::record(&mut tx, portal.now(), &Actor::system(), &action).await?;
    Ok(tx.commit().await?)
}

/// Deletes tickets, those merged into them, and every copy of their text in notices and mail.
pub(super) async fn delete_tickets(db: &mut PgConnection, ids: &[i64]) -> Result<()> {
    let delete = sqlx::query!(
        "with doomed as (select id from tickets where id = any($1) or merged_into = any($1)),
        messages as (
            delete from ticket_messages where ticket_id in (select id from doomed) returning id),
        files as (delete from ticket_files where message_id in (select id from messages)),
        mail as (delete from desk_mail where message_id in (select id from messages)),
        told as (delete from notices
            where split_part(link, '#', 1) in (select '/tickets/' || id from doomed)),
        letters as (delete from outbox where split_part(thread, '#', 1) in (
            select prefix || id from doomed, unnest(array['ticket ', '/tickets/']) prefix))
        delete from tickets where id in (select id from doomed)",
        ids
    );
    delete.execute(db).await?;
    Ok(())
}
