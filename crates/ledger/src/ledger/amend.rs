//! Changes an allocation's end, category or place in the order of use. Amounts change only by new entries.

use chrono::{DateTime, Duration, Utc};
use purser_domain::{AllocationId, EntryKind, Minutes, Resource};
use purser_platform::checks::Checks;
use purser_platform::error::broken_constraint;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::allocate::explain;
use super::books::{Books, Entry};
use super::credit::{check_cap, project_of, require_decider};
use super::rebook::{self, Affected};
use super::storage_booking;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Amendment {
    /// A later end takes back any expiry. After an earlier one, jobs that it no longer covers wait
    /// for another allocation.
    pub ends_at: Option<DateTime<Utc>>,
    pub category: Option<String>,
    pub reason: String,
}

pub async fn amend(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    change: &Amendment,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    amend_directly(&mut tx, actor, portal.now(), id, change).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

/// Amends without a request. Giving up future days is exempt from the own-case rule.
pub(super) async fn amend_directly(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    id: AllocationId,
    change: &Amendment,
) -> Result<()> {
    let only_gives_up = sqlx::query_scalar!(
        r#"select coalesce(lower($2), category) = category
            and coalesce($3, ends_at) between least($4, ends_at) and ends_at
            as "it!"
        from allocations where id = $1"#,
        id.0,
        change.category,
        change.ends_at,
        now
    );
    if only_gives_up.fetch_optional(&mut **tx).await? != Some(true) {
        require_decider(tx, (actor, now), &[id]).await?;
    }
    project_of(tx, actor, id).await?;
    actor.require(Power::MoveCredit)?;
    let nodes = sqlx::query_scalar!("select owned_nodes_id from allocations where id = $1", id.0);
    if nodes.fetch_one(&mut **tx).await?.is_some() {
        let message = "The grant for bought-in nodes ends with its month. Change their last day on the project's Nodes tab instead";
        return Err(Error::conflict("follows_nodes", "ends_at", message.to_owned()));
    }
    amend_in(tx, actor, now, id, change).await
}

pub async fn amend_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    id: AllocationId,
    change: &Amendment,
) -> Result<()> {
    let (project, name) = project_of(tx, actor, id).await?;
    actor.require(Power::MoveCredit)?;
    let books = Books::open(tx, actor.id, now, &[project]).await?;
    let before = books.find(id)?.clone();
    let ends_at = change.ends_at.unwrap_or(before.ends_at);
    let category = change.category.as_ref().unwrap_or(&before.category).trim().to_lowercase();
    Checks::default()
        .text("reason", &change.reason)
        .text("category", &category)
        .time("ends_at", ends_at)
        .that(ends_at > before.starts_at, "ends_at", "Enter an end after the start")
        .finish()?;
    if ends_at != before.ends_at && books.successor(&before).is_some() {
        let message = "The next allocation carries over from this one's end, so that has to stay. Cancel that one first";
        return Err(Error::conflict("has_successor", "ends_at", message.to_owned()));
    }

    let uncovered = sqlx::query_scalar!(
        "select min(reservation_id) from reservation_blocks
        where allocation_id = $1 and stage = 'booked' and starts_at >= $2",
        id.0,
        ends_at
    );
    if let Some(reservation) = uncovered.fetch_one(&mut **tx).await? {
        let message = format!(
            "It pays for reservation {reservation}, which would start after its end. Cancel that first, or choose a later end"
        );
        return Err(Error::conflict("has_reservation", "ends_at", message));
    }

    let update = sqlx::query!(
        "update allocations set ends_at = $2, category = $3, review_at = 'epoch' where id = $1",
        id.0,
        ends_at,
        category
    );
    update
        .execute(&mut **tx)
        .await
        .map_err(|error| explain(error, &name, &books.rules.units.label(before.resource)))?;
    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    if category != before.category {
        check_cap(tx, &books, id, Minutes::ZERO).await?;
    }
    if ends_at > now {
        books.reopen(id);
    }
    storage_booking::settle_under(tx, &mut books, id).await?;
    books.close(tx).await?;

    let action = acts::allocation_amended(id, &name, &category, ends_at, change.reason.trim());
    journal::record(tx, now, actor, &action).await?;
    let moved = (Some(ends_at.min(before.ends_at)), Some(ends_at.max(before.ends_at)));
    let runs =
        Affected { cluster: None, project: Some(project), starts_at: moved.0, ends_at: moved.1 };
    rebook::schedule(tx, actor, runs, "The allocation's end was moved").await
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct OrderOfUse {
    /// From 0 to 99. The lowest is used first.
    pub rank: i32,
    /// `null` removes it.
    pub name: Option<String>,
}

/// Jobs that were admitted stay where they are booked.
pub async fn reorder(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    order: &OrderOfUse,
) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let (project, name) = project_of(&mut tx, actor, id).await?;
    require_decider(&mut tx, (actor, now), &[id]).await?;
    let books = Books::open(&mut tx, actor.id, now, &[project]).await?;
    let before = books.find(id)?;
    Checks::default()
        .within("rank", order.rank.into(), 0..=99)
        .that(
            before.resource != Resource::Storage || order.rank == 1,
            "rank",
            "Storage has one allocation at a time, so leave it at 1",
        )
        .at_most("name", order.name.as_deref().unwrap_or_default(), 128)
        .finish()?;
    let update = sqlx::query!(
        "update allocations set rank = $2, name = nullif(trim($3), '') where id = $1",
        id.0,
        order.rank,
        order.name
    );
    update.execute(&mut *tx).await.map_err(|error| match broken_constraint(&error) {
        Some(_) => Error::conflict(
            "overlapping_allocation",
            "rank",
            format!("Another allocation of {name} has this place. Choose another number"),
        ),
        None => error.into(),
    })?;
    if order.rank != before.rank {
        journal::record(
            &mut tx,
            now,
            actor,
            &acts::allocation_reordered(id, &name, order.rank.to_string()),
        )
        .await?;
        let runs = Affected {
            cluster: None,
            project: Some(project),
            starts_at: Some(before.starts_at),
            ends_at: Some(before.ends_at),
        };
        rebook::schedule(&mut tx, actor, runs, "The order of use changed").await?;
    }
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

/// Ends an allocation now, so that what is left expires. One that has not begun is cancelled: its
/// grants are taken back, and its period is free for another.
pub async fn retire(portal: &Portal, actor: &Actor, id: AllocationId) -> Result<()> {
    let allocation =
        sqlx::query!("select project_id, starts_at, ends_at from allocations where id = $1", id.0);
    let allocation =
        allocation.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("allocation"))?;
    actor.require_sight(allocation.project_id.into(), "allocation")?;
    let now = portal.now();
    if allocation.starts_at > now {
        let mut tx = portal.db.begin().await?;
        cancel(&mut tx, actor, now, id).await?;
        return Ok(tx.commit().await?);
    }
    let ends_at = now.min(allocation.ends_at).max(allocation.starts_at + Duration::seconds(1));
    let change = Amendment { ends_at: Some(ends_at), category: None, reason: "Retired".to_owned() };
    amend(&portal.at(now), actor, id, &change).await
}

pub(crate) async fn cancel(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    id: AllocationId,
) -> Result<()> {
    let (project, name) = project_of(tx, actor, id).await?;
    actor.require(Power::MoveCredit)?;
    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    let allocation = books.find(id)?.clone();
    if allocation.credit != allocation.granted
        || allocation.balance() != allocation.credit
        || books.successor(&allocation).is_some()
    {
        let message = "It has transfers, usage, a reservation or a renewal of its own. Undo those first, or take back its credit instead";
        return Err(Error::Conflict {
            code: "allocation_in_use",
            field: None,
            message: message.to_owned(),
        });
    }
    let (kind, reason) = (EntryKind::Grant, "Cancelled".to_owned());
    books.post(Entry {
        allocation: id,
        kind,
        amount: -allocation.granted,
        run: None,
        reason,
        happened_at: now,
    });
    books.close(tx).await?;
    let update = sqlx::query!(
        "update allocations set cancelled = true, closed = true, carries_from = null, withheld = 0,
            ends_at = starts_at + interval '1 second'
        where id = $1",
        id.0
    );
    update.execute(&mut **tx).await.map_err(|error| {
        match explain(error, &name, allocation.resource.label()) {
            Error::Conflict { code, .. } => {
                let message =
                    "Storage lies within it. Cancel the storage of this period first".to_owned();
                Error::Conflict { code, field: None, message }
            }
            error => error,
        }
    })?;
    journal::record(tx, now, actor, &acts::allocation_cancelled(id, name)).await
}
