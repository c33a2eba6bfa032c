//! Changes an allocation's end or category. Amounts change only by new entries.

use chrono::{DateTime, Duration, Utc};
use purser_domain::{AllocationId, Minutes, Resource};
use schemars::JsonSchema;
use serde::Deserialize;

use super::allocate::explain;
use super::books::Books;
use super::credit::{Movement, check_cap, project_of, take_back};
use super::rebook::{self, Affected};
use crate::checks::Checks;
use crate::portal::Tx;
use crate::reports::allocations;
use crate::{Actor, Error, Portal, Power, Result, journal, storage};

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
    amend_in(&mut tx, actor, portal.now(), id, change).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

pub(crate) async fn amend_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    id: AllocationId,
    change: &Amendment,
) -> Result<()> {
    let (project, name) = project_of(tx, actor, id).await?;
    actor.require(Power::MoveCredit)?;
    let books = Books::open(tx, actor.id, now, &[project]).await?;
    let before = books.allocation(id).clone();
    let ends_at = change.ends_at.unwrap_or(before.ends_at);
    let category = change.category.as_ref().unwrap_or(&before.category).trim().to_lowercase();
    Checks::default()
        .text("reason", &change.reason)
        .time("ends_at", ends_at)
        .that(ends_at > before.starts_at, "ends_at", "Enter an end after the start")
        .finish()?;
    if ends_at != before.ends_at && books.successor(&before).is_some() {
        let message = "The next allocation carries over from this one's end, so that has to stay";
        return Err(Error::conflict("has_successor", "ends_at", message.to_owned()));
    }

    let update = sqlx::query!(
        "update allocations set ends_at = $2, category = $3 where id = $1",
        id.0,
        ends_at,
        category
    );
    update.execute(&mut **tx).await.map_err(|error| explain(error, &name, before.resource))?;
    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    if category != before.category {
        check_cap(tx, &books, id, Minutes::ZERO).await?;
    }
    if ends_at > now {
        books.reopen(id);
    }
    if before.resource == Resource::Storage {
        storage::booking::settle(tx, &mut books, project, before.starts_at.date_naive()).await?;
    }
    books.close(tx).await?;

    let action = format!(
        "Allocation {id} of {name} is {category} and ends at {ends_at}: {}",
        change.reason.trim()
    );
    journal::record(tx, now, actor, &action).await?;
    let moved = (Some(ends_at.min(before.ends_at)), Some(ends_at.max(before.ends_at)));
    let runs =
        Affected { cluster: None, project: Some(project), starts_at: moved.0, ends_at: moved.1 };
    rebook::schedule(tx, actor, runs, "The allocation's end was moved").await
}

/// Ends it now, so that what is left expires. One that has not begun is left with one second, and
/// its grants are taken back.
pub async fn retire(portal: &Portal, actor: &Actor, id: AllocationId) -> Result<()> {
    let allocation = allocations::get(portal, actor, id).await?;
    let (now, reason) = (portal.now(), "Retired".to_owned());
    let ends_at = now.min(allocation.ends_at).max(allocation.starts_at + Duration::seconds(1));
    let change = Amendment { ends_at: Some(ends_at), category: None, reason: reason.clone() };
    amend(portal, actor, id, &change).await?;
    let granted = sqlx::query_scalar!("select granted from allocations where id = $1", id.0);
    let amount = allocation.balance.min(granted.fetch_one(&portal.db).await?.into());
    if ends_at > now && amount > Minutes::ZERO {
        take_back(portal, actor, id, &Movement { amount, reason, retry_key: None }).await?;
    }
    Ok(())
}
