//! Closes a project, after a review of what that does, and reopens it.

use std::cmp::Reverse;

use chrono::{DateTime, Duration, Utc};
use purser_domain::{AllocationId, Minutes, Resource, UserId};
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::{self, Case};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, notices, paths};
use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::amend::{self, Amendment};
use crate::ledger::{books, rebook};
use crate::projects::{self, Project};

/// What closing a project now would leave behind.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ClosingReview")]
pub struct Review {
    pub credit: Vec<CreditLeft>,
    /// They run to their end, and are charged.
    pub running_jobs: i64,
    /// They are refused when their turn comes, where the project is enforced.
    pub waiting_jobs: i64,
    /// They can still read the project.
    pub members: i64,
    /// Whether its members are taken out of its Slurm account.
    pub empties_slurm_account: bool,
    /// As last read. Nothing is deleted.
    pub stored_bytes: i64,
    /// The projects that draw on its credit, and would lose it.
    pub dependants: Vec<String>,
    /// These have to be cancelled first.
    pub reservations: Vec<i64>,
    /// The cost centres that get its last bill, for this month.
    pub payers: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CreditLeft {
    pub allocation: AllocationId,
    pub name: Option<String>,
    pub resource: Resource,
    pub balance: Minutes,
    /// One that has begun ends, and reopening brings it back. Any other is cancelled for good.
    pub has_begun: bool,
}

async fn managed(portal: &Portal, actor: &Actor, name: &str) -> Result<Project> {
    let project = projects::get(portal, actor, name).await?;
    actor.require(Power::MoveCredit)?;
    Ok(project)
}

pub async fn review(portal: &Portal, actor: &Actor, name: &str) -> Result<Review> {
    let project = managed(portal, actor, name).await?;
    read(&mut portal.db.begin().await?, &project, portal.now()).await
}

async fn read(tx: &mut Tx, project: &Project, now: DateTime<Utc>) -> Result<Review> {
    let mut open = books::allocations_of(tx, &[project.id]).await?;
    open.retain(|allocation| allocation.ends_at > now);
    // The order in which they can end: a renewal before what it renews, and storage before the rest.
    open.sort_by_key(|allocation| {
        Reverse((allocation.resource == Resource::Storage, allocation.starts_at))
    });
    let facts = sqlx::query!(
        r#"select (select count(*) from runs where state = 'RUNNING' and hold_minutes is not null
                and (project_id = $1 or allocation_id = any($4))) as "running!",
            (select count(*) from snapshots, jsonb_array_elements(content) job
                where part = 'queue' and job ->> 'account' = $2 and job ->> 'started_at' is null) as "waiting!",
            (select count(*) from memberships where project_id = $1) as "members!",
            (select coalesce(sum(used_bytes), 0)::bigint from (
                select distinct on (file_system) used_bytes from storage_readings where project_id = $1
                order by file_system, day desc) latest) as "bytes!",
            array(select distinct p.name from inherited_allocations i join projects p on p.id = i.project_id
                join allocations a on a.id = allocation_id
                where a.project_id = $1 and during @> $3::timestamptz and not retired order by 1) as "dependants!",
            array(select distinct r.id::bigint from reservation_blocks b join reservations r on r.id = reservation_id
                where (project_id = $1 or allocation_id = any($4)) and stage = 'booked' order by 1) as "reservations!",
            array(select name from project_payers join cost_centres c on c.id = cost_centre_id
                where project_id = $1 and since = (
                    select max(since) from project_payers where project_id = $1 and since <= $3::date)
                order by 1) as "payers!""#,
        project.id.0,
        project.name,
        now,
        &Vec::from_iter(open.iter().map(|allocation| allocation.id.0))
    );
    let facts = facts.fetch_one(&mut **tx).await?;
    let left = |allocation: &books::Allocation| CreditLeft {
        allocation: allocation.id,
        name: allocation.name.clone(),
        resource: allocation.resource,
        balance: allocation.balance(),
        has_begun: allocation.starts_at <= now,
    };
    Ok(Review {
        credit: open.iter().map(left).collect(),
        running_jobs: facts.running,
        waiting_jobs: facts.waiting,
        members: facts.members,
        empties_slurm_account: project.portal_owns_membership,
        stored_bytes: facts.bytes,
        dependants: facts.dependants,
        reservations: facts.reservations,
        payers: facts.payers,
    })
}

/// Ends its allocations, refuses its jobs and retires it, all or nothing. Closing it again changes nothing.
pub async fn close(portal: &Portal, actor: &Actor, name: &str, reason: &str) -> Result<()> {
    let project = managed(portal, actor, name).await?;
    Checks::default().text("reason", reason).finish()?;
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    if !mark(&mut tx, &project, Some(now)).await? {
        return Ok(());
    }
    let review = read(&mut tx, &project, now).await?;
    if let Some(id) = review.reservations.first() {
        let message =
            format!("The reservation {id} depends on {name}, and is not over. Cancel that first");
        return Err(Error::conflict("has_reservation", "reason", message));
    }
    for left in review.credit.iter().filter(|left| !left.has_begun) {
        amend::cancel(&mut tx, actor, now, left.allocation).await?;
    }
    for left in review.credit.iter().filter(|left| left.has_begun) {
        let remember = sqlx::query_scalar!(
            "update allocations set ended_early_from = ends_at where id = $1 returning starts_at",
            left.allocation.0
        );
        let ends_at = now.max(remember.fetch_one(&mut *tx).await? + Duration::seconds(1));
        let change = Amendment {
            ends_at: Some(ends_at),
            category: None,
            reason: "The project is closed".to_owned(),
        };
        amend::amend_in(&mut tx, actor, now, left.allocation, &change).await?;
    }
    sqlx::query!(
        "with asked as (delete from join_requests where project_id = $1) delete from invitations where project_id = $1",
        project.id.0
    )
    .execute(&mut *tx)
    .await?;
    journal::record(&mut tx, now, actor, &acts::project_closed(&project.name, reason.trim()))
        .await?;
    tell_members(
        &mut tx,
        &project,
        now,
        (&news::project_is_closed(&project.name), &news::remark(&actor.name, reason.trim())),
    )
    .await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

/// Also gives the allocations that closing ended their time and their credit back.
pub async fn reopen(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    let project = managed(portal, actor, name).await?;
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    if !mark(&mut tx, &project, None).await? {
        return Ok(());
    }
    own_case::require(&mut tx, (actor, now), Power::MoveCredit, Case::of(&[project.id])).await?;
    let ended = sqlx::query!(
        r#"with ended as (select id, resource, ended_early_from from allocations where project_id = $1 and ended_early_from is not null),
        forgotten as (update allocations set ended_early_from = null where id in (select id from ended))
        select id, ended_early_from from ended order by resource = 'storage', id"#,
        project.id.0
    );
    for row in ended.fetch_all(&mut *tx).await? {
        let change = Amendment {
            ends_at: row.ended_early_from,
            category: None,
            reason: "The project is reopened".to_owned(),
        };
        amend::amend_in(&mut tx, actor, now, row.id.into(), &change).await?;
    }
    journal::record(&mut tx, now, actor, &acts::project_reopened(&project.name)).await?;
    tell_members(
        &mut tx,
        &project,
        now,
        (&news::project_is_reopened(&project.name), &news::changed_by(&actor.name)),
    )
    .await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

/// Returns whether that is news.
async fn mark(tx: &mut Tx, project: &Project, closed_at: Option<DateTime<Utc>>) -> Result<bool> {
    books::lock(tx, &[project.id]).await?;
    let update = sqlx::query!(
        "update projects set closed_at = $2, retired = $2 is not null
        where id = $1 and (closed_at is null) <> ($2::timestamptz is null)",
        project.id.0,
        closed_at
    );
    Ok(update.execute(&mut **tx).await?.rows_affected() == 1)
}

async fn tell_members(
    tx: &mut Tx,
    project: &Project,
    now: DateTime<Utc>,
    (subject, body): (&Message, &Message),
) -> Result<()> {
    let members = sqlx::query_scalar!(
        r#"select user_id as "id: UserId" from memberships where project_id = $1"#,
        project.id.0
    );
    let members = members.fetch_all(&mut **tx).await?;
    let key = &format!("closing:{}:{}:{now}", project.name, project.closed_at.is_some());
    notices::tell(
        tx,
        now,
        &members,
        Notice {
            topic: Topic::Membership,
            key,
            subject,
            body,
            link: &paths::project(&project.name),
        },
    )
    .await
}
