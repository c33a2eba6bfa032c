//! Grants and transfers.

use purser_domain::{AllocationId, EntryKind, Minutes, ProjectId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::books::{Books, Entry};
use super::retry::Retry;
use crate::checks::Checks;
use crate::portal::Tx;
use crate::{Actor, Error, Portal, Power, Result};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Movement {
    pub amount: Minutes,
    pub reason: String,
    pub retry_key: Option<String>,
}

impl Movement {
    pub fn check(&self) -> Result<()> {
        Checks::default().amount("amount", self.amount).text("reason", &self.reason).finish()
    }

    pub(super) fn retry<'a>(&'a self, actor: &'a Actor, what: String) -> Result<Retry<'a>> {
        Retry::new(actor, self.retry_key.as_deref(), format!("{what}: {}", self.amount.0))
    }
}

/// An allocation's project, if the actor may see it.
pub(super) async fn project_of(
    tx: &mut Tx,
    actor: &Actor,
    allocation: AllocationId,
) -> Result<(ProjectId, String)> {
    let project = sqlx::query!(
        "select p.id, p.name from allocations a join projects p on p.id = a.project_id
        where a.id = $1",
        allocation.0
    );
    let project = project.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound("allocation"))?;
    actor.require_sight(project.id.into(), "allocation")?;
    Ok((project.id.into(), project.name))
}

pub async fn grant(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    grant: &Movement,
) -> Result<()> {
    adjust_grants(portal, actor, allocation, grant, grant.amount).await
}

/// Corrects a grant that was too large. It cannot take what is spent or held.
pub async fn take_back(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    taken: &Movement,
) -> Result<()> {
    adjust_grants(portal, actor, allocation, taken, Minutes(taken.amount.0.saturating_neg())).await
}

async fn adjust_grants(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    movement: &Movement,
    amount: Minutes,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let (project, _) = project_of(&mut tx, actor, allocation).await?;
    actor.require(Power::MoveCredit)?;
    movement.check()?;
    let retry = movement.retry(actor, format!("grant of {} to {allocation}", amount.0))?;

    let mut books = Books::open(&mut tx, actor.id, portal.now(), &[project]).await?;
    if retry.earlier(&mut tx).await?.is_some() {
        return Ok(());
    }
    let before = books.allocation(allocation);
    let unused = (before.balance() + before.expired).min(before.granted).max(Minutes::ZERO);
    if amount > Minutes::ZERO {
        check_cap(&mut tx, &books, allocation, amount).await?;
    } else if -amount > unused {
        let message =
            format!("Of its grants, {unused} is neither spent nor held. Take back that or less");
        return Err(Error::conflict("insufficient_credit", "amount", message));
    }
    books.post(Entry {
        allocation,
        kind: EntryKind::Grant,
        amount,
        run: None,
        reason: movement.reason.trim().to_owned(),
        happened_at: books.now,
    });
    books.close(&mut tx).await?;
    retry.remember(&mut tx, allocation).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn check_cap(
    tx: &mut Tx,
    books: &Books,
    allocation: AllocationId,
    amount: Minutes,
) -> Result<()> {
    let allocation = books.allocation(allocation);
    let cap = sqlx::query_scalar!(
        "select cap from category_caps where category = $1 and resource = $2",
        allocation.category,
        allocation.resource.as_str()
    );
    let cap = cap.fetch_optional(&mut **tx).await?.map_or(Minutes::MAX, Minutes);
    let room = (cap - allocation.granted).max(Minutes::ZERO);
    if allocation.granted + amount <= cap {
        return Ok(());
    }
    let (category, resource) = (&allocation.category, allocation.resource.label());
    let message = format!(
        "The {category} category allows {cap} of {resource}, so at most {room} can still be \
        granted. Enter less, or raise the category's cap"
    );
    Err(Error::conflict("over_category_cap", "amount", message))
}

pub async fn transfer(
    portal: &Portal,
    actor: &Actor,
    (from, to): (AllocationId, AllocationId),
    transfer: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let (giver, giver_name) = project_of(&mut tx, actor, from).await?;
    actor.require(Power::MoveCredit)?;
    let (taker, taker_name) = project_of(&mut tx, actor, to).await?;
    transfer.check()?;
    let retry = transfer.retry(actor, format!("transfer from {from} to {to}"))?;

    let mut books = Books::open(&mut tx, actor.id, portal.now(), &[giver, taker]).await?;
    if retry.earlier(&mut tx).await?.is_some() {
        return Ok(());
    }
    let (source, target) = (books.allocation(from), books.allocation(to));
    Checks::default()
        .that(from != to, "to", "Choose another allocation than the one that gives")
        .that(source.resource == target.resource, "to", "Choose an allocation of the same resource")
        .finish()?;
    if source.balance() < transfer.amount {
        let available = source.balance().max(Minutes::ZERO);
        let message = format!("{giver_name} has {available} available. Transfer that or less");
        return Err(Error::conflict("insufficient_credit", "amount", message));
    }
    let reason = transfer.reason.trim();
    for (allocation, amount, reason) in [
        (from, -transfer.amount, format!("To {taker_name}: {reason}")),
        (to, transfer.amount, format!("From {giver_name}: {reason}")),
    ] {
        let (kind, happened_at) = (EntryKind::Transfer, books.now);
        books.post(Entry { allocation, kind, amount, run: None, reason, happened_at });
    }
    books.close(&mut tx).await?;
    retry.remember(&mut tx, from).await?;
    Ok(tx.commit().await?)
}
