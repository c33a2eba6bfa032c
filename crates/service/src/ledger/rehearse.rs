//! Each fails as the change itself would, and changes nothing.

use purser_domain::{AllocationId, RunId};

use super::amend::{Amendment, amend_in};
use super::credit::{self, Movement};
use super::refund::refund_in;
use crate::{Actor, Portal, Result};

pub async fn grant(portal: &Portal, actor: &Actor, id: AllocationId, it: &Movement) -> Result<()> {
    let mut tx = portal.db.begin().await?;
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
    amend_in(&mut tx, actor, portal.now(), id, it).await?;
    Ok(tx.rollback().await?)
}
