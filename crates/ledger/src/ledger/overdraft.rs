//! Lets a balance go below zero for a while.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, Minutes};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::books::{self, Books};
use super::credit::{Movement, project_of, require_decider, unit_of};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AllowedOverdraft")]
pub struct Overdraft {
    pub id: i32,
    pub amount: Minutes,
    /// It counts for jobs that start before this.
    pub until: DateTime<Utc>,
    pub reason: String,
}

/// Lowers or shortens an overdraft. Fields that are left out stay as they are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "OverdraftLowering")]
pub struct Lowering {
    /// The new amount. 0 withdraws it.
    pub amount: Option<Minutes>,
    /// An earlier end.
    pub until: Option<DateTime<Utc>>,
    pub reason: String,
}

/// Lets jobs that start before `until` take the balance below zero by this much more.
pub async fn grant(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    until: DateTime<Utc>,
    overdraft: &Movement,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    grant_in(&mut tx, (actor, portal.now()), allocation, until, overdraft).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn grant_in(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    allocation: AllocationId,
    until: DateTime<Utc>,
    overdraft: &Movement,
) -> Result<()> {
    let (project, name) = project_of(tx, actor, allocation).await?;
    require_decider(tx, (actor, now), &[allocation]).await?;
    overdraft.check()?;
    Checks::default()
        .time("until", until)
        .that(until > now, "until", "Enter a later date")
        .finish()?;
    let retry = overdraft.retry(actor, format!("overdraft of {allocation} until {until}"))?;

    let books = Books::open(tx, actor.id, now, &[project]).await?;
    if retry.earlier(tx).await?.is_some() {
        return Ok(());
    }
    if books.find(allocation)?.ends_at <= now {
        let message = "This allocation has ended, so no job could use an overdraft. Change its last day first";
        return Err(Error::conflict("allocation_ended", "until", message.to_owned()));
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
    insert.execute(&mut **tx).await?;
    let Movement { amount, reason, .. } = overdraft;
    let action = acts::overdraft_allowed(
        allocation,
        name,
        unit_of(tx, allocation).await?.exact(*amount),
        until,
        reason,
    );
    journal::record(tx, now, actor, &action).await?;
    retry.remember(tx, allocation).await
}

/// Returns the allocation that an overdraft belongs to.
pub async fn allocation_of(portal: &Portal, id: i32) -> Result<AllocationId> {
    let of = sqlx::query_scalar!("select allocation_id from overdrafts where id = $1", id);
    Ok(of.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("overdraft"))?.into())
}

/// Lowers, shortens or withdraws an overdraft. Jobs that have started keep their holds.
pub async fn lower(portal: &Portal, actor: &Actor, id: i32, to: &Lowering) -> Result<AllocationId> {
    let allocation = allocation_of(portal, id).await?;
    let mut tx = portal.db.begin().await?;
    let (project, name) =
        project_of(&mut tx, actor, allocation).await.map_err(|error| match error {
            Error::NotFound(_) => Error::NotFound("overdraft"),
            error => error,
        })?;
    actor.require(Power::MoveCredit)?;
    books::lock(&mut tx, &[project]).await?;
    let before = sqlx::query!(
        r#"select amount as "amount: Minutes", valid_until from overdrafts where id = $1"#,
        id
    );
    let before = before.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("overdraft"))?;
    let (amount, until) =
        (to.amount.unwrap_or(before.amount), to.until.unwrap_or(before.valid_until));
    let unit = unit_of(&mut tx, allocation).await?;
    let remedy =
        format!("Enter 0 to {}. For more, allow another overdraft", unit.exact(before.amount));
    Checks::default()
        .that((Minutes::ZERO..=before.amount).contains(&amount), "amount", remedy)
        .time("until", until)
        .that(until <= before.valid_until, "until", "Keep its last day, or enter an earlier one")
        .text("reason", &to.reason)
        .finish()?;
    if (amount, until) == (before.amount, before.valid_until) {
        return Ok(allocation);
    }
    let store = sqlx::query!(
        "with withdrawn as (delete from overdrafts where id = $1 and $2::bigint = 0)
        update overdrafts set amount = $2, valid_until = $3 where id = $1 and $2 > 0",
        id,
        amount.0,
        until
    );
    store.execute(&mut *tx).await?;
    let (before, reason) = (unit.exact(before.amount), to.reason.trim());
    let action = match amount {
        Minutes::ZERO => acts::overdraft_withdrawn(before, allocation, name, reason),
        _ => acts::overdraft_lowered(before, allocation, name, unit.exact(amount), until, reason),
    };
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    Ok(allocation)
}

/// What each allocation may overdraw at one moment.
pub(crate) async fn in_force(
    db: &mut sqlx::PgConnection,
    at: DateTime<Utc>,
) -> Result<std::collections::HashMap<AllocationId, Minutes>> {
    let sums = sqlx::query!(
        r#"select allocation_id, sum(amount)::bigint as "amount!: Minutes" from overdrafts
        where valid_until > $1 group by 1"#,
        at
    );
    Ok(sums
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| (row.allocation_id.into(), row.amount))
        .collect())
}
