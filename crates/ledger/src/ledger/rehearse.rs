//! Each fails as the change itself would, and changes nothing.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, RunId};
use purser_platform::{Actor, Portal, Result};

use super::amend::{Amendment, amend_directly};
use super::credit::{self, Movement};
use super::overdraft;
use super::refund::refund_in;

pub async fn grant(portal: &Portal, actor: &Actor, id: AllocationId, it: &Movement) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    credit::require_decider(&mut tx, (actor, portal.now()), &[id]).await?;
    credit::adjust_grants(&mut tx, actor, portal.now(), id, it, it.amount).await?;
    Ok(tx.rollback().await?)
}

pub async fn take_back(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    it: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    credit::adjust_grants(&mut tx, actor, portal.now(), id, it, it.reversed()).await?;
    Ok(tx.rollback().await?)
}

pub async fn transfer(
    portal: &Portal,
    actor: &Actor,
    between: (AllocationId, AllocationId),
    it: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    credit::require_decider(&mut tx, (actor, portal.now()), &[between.0, between.1]).await?;
    credit::transfer_in(&mut tx, actor, portal.now(), between, it).await?;
    Ok(tx.rollback().await?)
}

pub async fn refund(portal: &Portal, actor: &Actor, id: RunId, it: &Movement) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    refund_in(&mut tx, actor, portal.now(), id, it).await?;
    Ok(tx.rollback().await?)
}

pub async fn amend(portal: &Portal, actor: &Actor, id: AllocationId, it: &Amendment) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    amend_directly(&mut tx, actor, portal.now(), id, it).await?;
    Ok(tx.rollback().await?)
}

pub async fn overdraft(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    until: DateTime<Utc>,
    it: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    overdraft::grant_in(&mut tx, (actor, portal.now()), id, until, it).await?;
    Ok(tx.rollback().await?)
}

pub async fn remove_category(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    super::categories::remove_in(&mut tx, actor, name).await?;
    Ok(tx.rollback().await?)
}
