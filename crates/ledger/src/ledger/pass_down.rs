//! A head gives part of their organisation's credit to a project under it.

use purser_domain::{AllocationId, Minutes, ProjectId, Resource};
use purser_platform::own_case::{self, Case};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::allocate::explain;
use super::books::{Allocation, Books};
use super::credit::{Movement, post_transfer, project_of};
use super::rebook::{self, Affected};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Share {
    /// The Slurm account of a project under the allocation's.
    pub project: String,
    #[serde(flatten)]
    pub movement: Movement,
}

pub struct Passed {
    pub to: AllocationId,
    /// The project had none of its own. From now on it spends this one, and no longer the shared pot.
    pub is_new: bool,
}

/// Whether the actor heads the organisation whose account this is, or is a manager.
async fn may_pass_down(db: &mut sqlx::PgConnection, actor: &Actor, account: &str) -> Result<bool> {
    let own = sqlx::query_scalar!("select id from organisations where account = $1", account);
    Ok(own
        .fetch_optional(db)
        .await?
        .is_some_and(|id| actor.can(Power::MoveCredit) || actor.heads(id.into())))
}

pub async fn is_open_to(portal: &Portal, actor: &Actor, account: &str) -> Result<bool> {
    may_pass_down(&mut *portal.lookups.acquire().await?, actor, account).await
}

/// Fails unless the actor may pass this allocation's credit down.
pub async fn require(portal: &Portal, actor: &Actor, from: AllocationId) -> Result<()> {
    giver(&mut portal.db.begin().await?, actor, from).await.map(drop)
}

async fn giver(tx: &mut Tx, actor: &Actor, from: AllocationId) -> Result<(ProjectId, String)> {
    let (id, account) = project_of(tx, actor, from).await?;
    match may_pass_down(tx, actor, &account).await? {
        true => Ok((id, account)),
        false => Err(Error::Forbidden(
            "Only a head or a manager can pass credit down, from an organisation's own account.",
        )),
    }
}

pub async fn pass_down(
    portal: &Portal,
    actor: &Actor,
    from: AllocationId,
    share: &Share,
) -> Result<AllocationId> {
    let mut tx = portal.db.begin().await?;
    let passed = pass_in(&mut tx, portal, actor, from, share).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await?;
    Ok(passed.to)
}

/// Fails as [`pass_down`] would, and changes nothing.
pub async fn rehearse(
    portal: &Portal,
    actor: &Actor,
    from: AllocationId,
    share: &Share,
) -> Result<Passed> {
    pass_in(&mut portal.db.begin().await?, portal, actor, from, share).await
}

async fn pass_in(
    tx: &mut Tx,
    portal: &Portal,
    actor: &Actor,
    from: AllocationId,
    share: &Share,
) -> Result<Passed> {
    let ((giver, account), now) = (giver(tx, actor, from).await?, portal.now());
    share.movement.check()?;
    let taker = sqlx::query_scalar!(
        r#"select id as "id: ProjectId" from projects join parent_accounts on project_id = id
        where name = lower($1) and parent_id = $2 and days @> ($3::timestamptz at time zone centre_zone())::date and not retired"#,
        share.project.trim(),
        giver.0,
        now
    );
    let unknown =
        || Error::invalid("project", format!("Enter a project that lies under {account}"));
    let taker = taker.fetch_optional(&mut **tx).await?.ok_or_else(unknown)?;
    own_case::require_of_head(tx, (actor, now), Case::of(&[taker])).await?;
    let retry = share.movement.retry(actor, format!("passing down from {from} to {taker}"))?;
    let books = Books::open(tx, actor.id, now, &[giver, taker]).await?;
    if let Some(to) = retry.earlier(tx).await? {
        return Ok(Passed { to, is_new: false });
    }

    let source = books.find(from)?;
    let is_current =
        |allocation: &Allocation| (allocation.starts_at..allocation.ends_at).contains(&now);
    if source.resource == Resource::Storage
        || source.owned_nodes_id.is_some()
        || !is_current(source)
    {
        let message = "Only a current allocation for jobs can be passed down, and not the monthly grant of bought-in nodes".to_owned();
        return Err(Error::conflict("not_passable", "amount", message));
    }
    let released =
        source.limits(&books.rules, Minutes::ZERO, now).released - source.held - source.debit;
    if released < share.movement.amount {
        let available = books.rules.units.of(source.resource).exact(released.max(Minutes::ZERO));
        return Err(Error::conflict(
            "insufficient_credit",
            "amount",
            format!("{account} has {available} available now. Pass that or less"),
        ));
    }
    // On the same terms, or a head could turn credit for one partition or one month into any other.
    let is_alike = |own: &&Allocation| {
        is_current(own)
            && own.owned_nodes_id.is_none()
            && (own.resource, &own.pool, &own.qos, own.is_billed)
                == (source.resource, &source.pool, &source.qos, source.is_billed)
            && own.ends_at <= source.ends_at
    };
    let passed = match books.allocations_of(taker).find(is_alike) {
        Some(own) => Passed { to: own.id, is_new: false },
        None => {
            let is_new = !books
                .allocations_of(taker)
                .any(|own| is_current(own) && own.resource == source.resource);
            Passed { to: add_like(tx, &books, source, (taker, &share.project)).await?, is_new }
        }
    };
    let mut books = Books::open(tx, actor.id, now, &[giver, taker]).await?;
    post_transfer(&mut books, (from, passed.to), &share.movement)?;
    books.close(tx).await?;
    retry.remember(tx, passed.to).await?;
    let runs = Affected { project: Some(taker), starts_at: Some(now), ..Affected::default() };
    rebook::schedule(tx, actor, runs, "An allocation now covers the job").await?;
    Ok(passed)
}

/// Adds an empty allocation for the rest of the source's period, to be used after the project's others.
async fn add_like(
    tx: &mut Tx,
    books: &Books,
    source: &Allocation,
    (taker, name): (ProjectId, &str),
) -> Result<AllocationId> {
    let insert = sqlx::query_scalar!(
        "insert into allocations (project_id, resource, category, starts_at, ends_at, pool, review_at, name, rank, qos, is_billed)
        select $2, resource, category, date_trunc('second', $3::timestamptz), ends_at, pool, 'epoch', $4,
            (select coalesce(max(rank), 0) + 1 from allocations
                where project_id = $2 and not cancelled and starts_at < source.ends_at and ends_at > $3),
            qos, is_billed
        from allocations source where id = $1 returning id",
        source.id.0,
        taker.0,
        books.now,
        format!("From {}", source.account)
    );
    let label = books.rules.units.label(source.resource);
    Ok(insert.fetch_one(&mut **tx).await.map_err(|error| explain(error, name, &label))?.into())
}
