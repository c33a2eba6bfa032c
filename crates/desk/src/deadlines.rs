//! Background work that reports missed targets and resolves abandoned tickets.

use chrono::Duration;
use purser_domain::amount::counted;
use purser_domain::ticket::TicketState;
use purser_platform::messages::history;
use purser_platform::{Actor, Portal, Result};

use crate::hours::DeskSettings;
use crate::work::Work;

/// How many tickets one round handles. The rest wait for the next.
const BATCH_SIZE: i64 = 50;

/// Warns of tickets that have missed a target, once for each target.
pub async fn report_missed(portal: &Portal) -> Result<()> {
    let mut work = Work::begin(portal).await?;
    let late = sqlx::query_scalar!(
        "update tickets set missed_at = due_at where id = any(array(
            select id from tickets
            where state <> 'resolved' and due_at <= $1 and missed_at is distinct from due_at
            limit $2 for no key update skip locked))
        returning id",
        work.now,
        BATCH_SIZE
    );
    for id in late.fetch_all(&mut *work.tx).await? {
        let mut ticket = work.lock(id).await?;
        let event = work.log(&mut ticket, Actor::system().id, &history::target_missed()).await?;
        work.warn(&ticket, event, history::has_missed_target()).await?;
    }
    work.commit().await
}

/// Resolves the tickets whose requester has stopped answering.
pub async fn resolve_abandoned(portal: &Portal) -> Result<()> {
    let desk = DeskSettings::read(&mut *portal.db.acquire().await?).await?;
    let Some(days) = desk.resolve_after_days else { return Ok(()) };
    let mut work = Work::begin(portal).await?;
    let silent = sqlx::query_scalar!(
        "select id from tickets where state <> 'resolved' and state = 'waiting' and updated_at <= $1
        limit $2 for no key update skip locked",
        work.now - Duration::days(days),
        BATCH_SIZE
    );
    let text = history::resolved_in_silence(counted(days, "day"));
    for id in silent.fetch_all(&mut *work.tx).await? {
        let mut ticket = work.lock(id).await?;
        ticket.enter(TicketState::Resolved, &desk, work.now);
        let event = work.tell(&mut ticket, Actor::system().id, &text).await?;
        work.save(&ticket).await?;
        work.spread(&ticket, event).await?;
    }
    work.commit().await
}
