//! Grants credit, takes it back, and transfers it between allocations.

use chrono::{DateTime, Utc};
use purser_domain::amount::{counted, grouped};
use purser_domain::{AllocationId, EntryKind, Minutes, ProjectId, Resource};
use purser_platform::checks::Checks;
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, own_case};
use schemars::JsonSchema;
use serde::Deserialize;

use super::books::{Allocation, Books, Entry};
use super::categories::{Category, SiteRules};
use super::retry::Retry;
use super::storage_booking;

pub const TIED_TO_NODES: &str =
    "The grant for bought-in nodes stays with its nodes and its month. Choose another allocation";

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

    pub(super) fn reversed(&self) -> Minutes {
        Minutes(self.amount.0.saturating_neg())
    }

    pub(super) fn retry<'a>(&'a self, actor: &'a Actor, what: String) -> Result<Retry<'a>> {
        Retry::new(actor, self.retry_key.as_deref(), format!("{what}: {}", self.amount.0))
    }
}

/// An allocation's project, if the actor may see it.
pub(crate) async fn project_of(
    tx: &mut Tx,
    actor: &Actor,
    allocation: AllocationId,
) -> Result<(ProjectId, String)> {
    let project = sqlx::query!(
        "select p.id, p.name from allocations a join projects p on p.id = a.project_id
        where a.id = $1 and not cancelled",
        allocation.0
    );
    let project = project.fetch_optional(&mut **tx).await?.ok_or(Error::NotFound("allocation"))?;
    actor.require_sight(project.id.into(), "allocation")?;
    Ok((project.id.into(), project.name))
}

/// What an allocation's amounts are worded in.
pub(crate) async fn unit_of(
    tx: &mut Tx,
    allocation: AllocationId,
) -> Result<purser_domain::Denomination> {
    let resource = sqlx::query_scalar!(
        r#"select resource as "it: Resource" from allocations where id = $1"#,
        allocation.0
    );
    let resource = resource.fetch_one(&mut **tx).await?;
    Ok(purser_platform::rules::current(tx).await?.units.of(resource))
}

pub async fn grant(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    grant: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let by = (actor, portal.now());
    require_decider(&mut tx, by, &[allocation]).await?;
    adjust_grants(&mut tx, actor, by.1, allocation, grant, grant.amount).await?;
    Ok(tx.commit().await?)
}

/// Applies the own-case rule to a direct decision. Approving a request has its own check.
pub(super) async fn require_decider(
    tx: &mut Tx,
    by: (&Actor, DateTime<Utc>),
    allocations: &[AllocationId],
) -> Result<()> {
    let mut projects = Vec::new();
    for id in allocations {
        projects.push(project_of(tx, by.0, *id).await?.0);
        by.0.require(Power::MoveCredit)?;
    }
    own_case::require(tx, by, Power::MoveCredit, Case::of(&projects)).await
}

/// Corrects a grant that was too large. It cannot take what is spent or held.
pub async fn take_back(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    taken: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    adjust_grants(&mut tx, actor, portal.now(), allocation, taken, taken.reversed()).await?;
    Ok(tx.commit().await?)
}

pub async fn adjust_grants(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    allocation: AllocationId,
    movement: &Movement,
    amount: Minutes,
) -> Result<()> {
    let (project, _) = project_of(tx, actor, allocation).await?;
    actor.require(Power::MoveCredit)?;
    movement.check()?;
    let retry = movement.retry(actor, format!("grant of {} to {allocation}", amount.0))?;

    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    if retry.earlier(tx).await?.is_some() {
        return Ok(());
    }
    let before = books.find(allocation)?;
    let unused = (before.balance() + before.expired).min(before.granted).max(Minutes::ZERO);
    if amount > Minutes::ZERO {
        check_covers_debt(&books, before, amount)?;
        check_cap(tx, &books, allocation, amount).await?;
    } else if -amount > unused {
        let unused = as_typed(&books, before, unused);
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
    books.close(tx).await?;
    retry.remember(tx, allocation).await
}

/// Limits a grant to an ended allocation to its debt, since any more would expire at once.
fn check_covers_debt(books: &Books, of: &Allocation, amount: Minutes) -> Result<()> {
    let debt = -of.balance();
    if of.ends_at > books.now || amount <= debt {
        return Ok(());
    }
    let message = match debt > Minutes::ZERO {
        true => format!(
            "This allocation has ended, so a grant can only cover its debt of {}. Enter that or less",
            as_typed(books, of, debt)
        ),
        false => "This allocation has ended without a debt, so a grant would expire at once. \
            Change its last day first, or grant it to a current allocation"
            .to_owned(),
    };
    Err(Error::conflict("allocation_ended", "amount", message))
}

/// Formats an amount in the unit that people type, rounded down so that typing it works.
fn as_typed(books: &Books, of: &Allocation, amount: Minutes) -> String {
    match of.resource {
        Resource::Storage => {
            let gib = amount.0
                / storage_booking::one_gib(
                    of.starts_at..of.ends_at,
                    books.now,
                    books.rules.calendar,
                )
                .0;
            format!("{} GiB to its end", grouped(gib))
        }
        _ => books.rules.units.of(of.resource).exact(amount),
    }
}

/// Grants what waited for a progress report. The caps have counted it all along.
pub async fn release_withheld(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    of: &Allocation,
    reason: &str,
) -> Result<()> {
    let mut books = Books::open(tx, actor.id, now, &[of.project_id]).await?;
    let (allocation, amount) = (of.id, books.allocation(of.id).withheld);
    let (kind, reason) = (EntryKind::Grant, reason.to_owned());
    books.post(Entry { allocation, kind, amount, run: None, reason, happened_at: now });
    let update = sqlx::query!("update allocations set withheld = 0 where id = $1", allocation.0);
    update.execute(&mut **tx).await?;
    books.close(tx).await
}

/// Returns an allocation's category and, if that has a cap, how much more may be granted.
pub async fn room(
    tx: &mut Tx,
    books: &Books,
    id: AllocationId,
) -> Result<(Category, Option<Minutes>)> {
    let own = books.allocation(id);
    let (category, rules) = (Category::named(tx, &own.category).await?, SiteRules::read(tx).await?);
    let awarded =
        |allocation: &Allocation| (allocation.resource, allocation.granted + allocation.withheld);
    let beside = (books.allocations_of(own.project_id)).filter(|other| {
        other.id != id
            && other.category == own.category
            && other.starts_at < own.ends_at
            && other.ends_at > own.starts_at
    });
    let room = category.room(
        (rules, &books.rules),
        own.ends_at - own.starts_at,
        awarded(own),
        beside.map(awarded),
    );
    Ok((category, room))
}

pub(super) async fn check_cap(
    tx: &mut Tx,
    books: &Books,
    id: AllocationId,
    amount: Minutes,
) -> Result<()> {
    let allocation = books.allocation(id);
    let (category, room) = room(tx, books, id).await?;
    let awarded = allocation.granted + allocation.withheld;
    let room = room.unwrap_or(Minutes::MAX - awarded);
    if amount <= room {
        return Ok(());
    }
    let (resource, length) = (allocation.resource, allocation.ends_at - allocation.starts_at);
    // In the units that people type, and rounded down so that typing it works.
    let typed = |amount: Minutes| match resource {
        Resource::Storage => {
            format!("{} GiB for the period", grouped(amount.0 / length.num_minutes().max(1)))
        }
        _ => {
            let one = books.rules.units.parts(resource);
            books.rules.units.amount_of(
                if amount.0 < one { amount } else { Minutes(amount.0 / one * one) },
                resource,
            )
        }
    };
    let cap = category.cap(resource, length);
    let allowed = match category.credits.filter(|_| cap.is_none_or(|cap| cap - awarded > room)) {
        Some(credits) => format!("{} for all resources together", counted(credits, "credit")),
        None => typed(cap.unwrap_or(Minutes::MAX)),
    };
    let room = typed(room.max(Minutes::ZERO));
    let message = format!(
        "The {} category allows {allowed}, which leaves room for {room}. Enter that or less; \
        more needs another category or a higher cap",
        category.name
    );
    Err(Error::conflict("over_category_cap", "amount", message))
}

pub async fn transfer(
    portal: &Portal,
    actor: &Actor,
    between: (AllocationId, AllocationId),
    transfer: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    require_decider(&mut tx, (actor, portal.now()), &[between.0, between.1]).await?;
    transfer_in(&mut tx, actor, portal.now(), between, transfer).await?;
    Ok(tx.commit().await?)
}

pub async fn transfer_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    (from, to): (AllocationId, AllocationId),
    transfer: &Movement,
) -> Result<()> {
    let (giver, _) = project_of(tx, actor, from).await?;
    actor.require(Power::MoveCredit)?;
    let (taker, _) = project_of(tx, actor, to).await?;
    transfer.check()?;
    let retry = transfer.retry(actor, format!("transfer from {from} to {to}"))?;

    let mut books = Books::open(tx, actor.id, now, &[giver, taker]).await?;
    if retry.earlier(tx).await?.is_some() {
        return Ok(());
    }
    post_transfer(&mut books, (from, to), transfer)?;
    books.close(tx).await?;
    retry.remember(tx, from).await
}

pub(super) fn post_transfer(
    books: &mut Books,
    (from, to): (AllocationId, AllocationId),
    transfer: &Movement,
) -> Result<()> {
    let (source, target) = (books.find(from)?, books.find(to)?);
    let (giver_name, taker_name) = (source.account.clone(), target.account.clone());
    Checks::default()
        .that(from != to, "to", "Choose another allocation than the one that gives")
        .that(source.owned_nodes_id.is_none(), "amount", TIED_TO_NODES)
        .that(source.resource == target.resource, "to", "Choose an allocation of the same resource")
        .finish()?;
    if target.ends_at <= books.now {
        let message = format!(
            "That allocation of {taker_name} has ended, so the credit would expire at once. Choose a current one"
        );
        return Err(Error::conflict("allocation_ended", "to", message));
    }
    if source.balance() < transfer.amount {
        let available = as_typed(books, source, source.balance().max(Minutes::ZERO));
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
    Ok(())
}
