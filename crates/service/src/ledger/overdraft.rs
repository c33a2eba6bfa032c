//! Lets a balance go below zero for a while.

use chrono::{DateTime, Utc};
use purser_domain::AllocationId;

use super::books;
use super::credit::{Movement, project_of};
use crate::checks::Checks;
use crate::{Actor, Portal, Power, Result, journal};

pub fn check_end(portal: &Portal, until: DateTime<Utc>) -> Result<()> {
    let is_ahead = until > portal.now();
    Checks::default().time("until", until).that(is_ahead, "until", "Enter a later date").finish()
}

/// Lets jobs that start before `until` take the balance below zero by this much.
pub async fn grant(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    until: DateTime<Utc>,
    overdraft: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let (project, name) = project_of(&mut tx, actor, allocation).await?;
    actor.require(Power::MoveCredit)?;
    overdraft.check()?;
    check_end(portal, until)?;
    let retry = overdraft.retry(actor, format!("overdraft of {allocation} until {until}"))?;

    books::lock(&mut tx, &[project]).await?;
    if retry.earlier(&mut tx).await?.is_some() {
        return Ok(());
    }
    let insert = sqlx::query!(
        "insert into overdrafts (allocation_id, amount, valid_until, actor_id, reason)
        values ($1, $2, $3, $4, $5)",
        allocation.0,
        overdraft.amount.0,
        until,
        actor.id.0,
        overdraft.reason.trim()
    );
    insert.execute(&mut *tx).await?;
    let Movement { amount, reason, .. } = overdraft;
    let action = format!(
        "Allocation {allocation} of {name} may overdraw by {amount} until {until}: {reason}"
    );
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    retry.remember(&mut tx, allocation).await?;
    Ok(tx.commit().await?)
}
