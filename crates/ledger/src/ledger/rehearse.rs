//! Dry runs of ledger changes. Each fails as the real change would, and is then rolled back.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, RunId};
use purser_platform::{Actor, Portal, Result};

use super::amend::{Amendment, amend_directly};
use super::credit::{self, Movement};
use super::overdraft;
use super::refund::refund_in;

pub async fn grant(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    movement: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    credit::require_decider(&mut tx, (actor, portal.now()), &[id]).await?;
    credit::adjust_grants(&mut tx, actor, portal.now(), id, movement, movement.amount).await?;
    Ok(tx.rollback().await?)
}

pub async fn take_back(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    taken: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    credit::adjust_grants(&mut tx, actor, portal.now(), id, taken, taken.reversed()).await?;
    Ok(tx.rollback().await?)
}

pub async fn transfer(
    portal: &Portal,
    actor: &Actor,
    between: (AllocationId, AllocationId),
    movement: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    credit::require_decider(&mut tx, (actor, portal.now()), &[between.0, between.1]).await?;
    credit::transfer_in(&mut tx, actor, portal.now(), between, movement).await?;
    Ok(tx.rollback().await?)
}

pub async fn refund(portal: &Portal, actor: &Actor, id: RunId, movement: &Movement) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    refund_in(&mut tx, actor, portal.now(), id, movement).await?;
    Ok(tx.rollback().await?)
}

pub async fn amend(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    change: &Amendment,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    amend_directly(&mut tx, actor, portal.now(), id, change).await?;
    Ok(tx.rollback().await?)
}

pub async fn overdraft(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    until: DateTime<Utc>,
    movement: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    overdraft::grant_in(&mut tx, (actor, portal.now()), id, until, movement).await?;
    Ok(tx.rollback().await?)
}

pub async fn remove_category(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    super::categories::remove_in(&mut tx, actor, name).await?;
    Ok(tx.rollback().await?)
}
