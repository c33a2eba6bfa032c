//! Keeps the newest of each part of a cluster's snapshot, and follows what it says of members and
//! partitions.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::plan::Hardware;
use purser_domain::snapshot::{Association, Node, PartitionState, Snapshot};
use purser_domain::{ClusterId, ProjectId, UserId};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;

pub use super::parsed::reservations;
pub(crate) use super::parsed::{nodes, queue, whole};
use super::partitions::{self, Description};
use crate::checks::is_name;
use crate::{Actor, Portal, Power, Result, directory};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Taken<T> {
    pub taken_at: DateTime<Utc>,
    pub content: T,
}

/// A part that is older than the stored one is dropped.
pub async fn record(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    snapshot: &Snapshot,
) -> Result<()> {
    let cluster = super::scheduled_by(&portal.db, actor, cluster).await?;
    let snapshot = &super::bounds::bounded(snapshot.clone());
    let fresh = sqlx::query_scalar!(
        "insert into snapshots as s select $1, key, $2, value from jsonb_each($3)
        where key <> 'taken_at' and value <> 'null' order by key
        on conflict (cluster_id, part) do update set taken_at = $2, content = excluded.content
            where s.taken_at <= $2
        returning part",
        cluster.0,
        // One from a clock that runs ahead would keep out all that follow.
        snapshot.taken_at.min(portal.now()),
        sqlx::types::Json(snapshot) as _
    )
    .fetch_all(&portal.db)
    .await?;
    let is_fresh = |part: &str| fresh.iter().any(|it| it == part);
    if is_fresh("reservations") {
        let mut tx = portal.db.begin().await?;
        crate::status::maintenance::add_to_snapshot(&mut tx, cluster, portal.now()).await?;
        tx.commit().await?;
    }
    if let Some(associations) = snapshot.associations.as_ref().filter(|_| is_fresh("associations"))
    {
        follow_members(&mut *portal.db.acquire().await?, cluster, associations).await?;
    }
    if let Some(states) = snapshot.partitions.as_ref().filter(|_| is_fresh("partitions")) {
        let nodes = nodes(portal, cluster).await?.map(|it| it.content).unwrap_or_default();
        follow_partitions(portal, cluster, states, &nodes).await?;
    }
    Ok(())
}

/// Who has left an account on every cluster is no member any more, unless they lead it.
async fn follow_members(
    db: &mut PgConnection,
    cluster: ClusterId,
    associations: &[Association],
) -> Result<()> {
    let pairs =
        associations.iter().filter_map(|it| Some((it.account.to_lowercase(), it.user.as_deref()?)));
    let pairs: Vec<_> = pairs
        .filter(|(account, user)| {
            is_name(account) && is_name(user) && (&**account, *user) != ("root", "root")
        })
        .collect();
    let projects =
        directory::projects(db, &pairs.iter().map(|it| &*it.0).collect::<Vec<_>>()).await?;
    let users = directory::users(db, &pairs.iter().map(|it| it.1).collect::<Vec<_>>()).await?;
    let members: Vec<_> =
        pairs.iter().map(|(account, user)| (projects[account], users[*user])).collect();
    directory::memberships(db, &members, None).await?;

    let (projects, users): (Vec<ProjectId>, Vec<UserId>) = members.into_iter().unzip();
    sqlx::query!(
        "with listed as (select distinct * from unnest($2::int[], $3::int[]) l (project_id, user_id)),
        joined as (insert into slurm_members select $1, * from listed on conflict do nothing),
        gone as (
            delete from slurm_members s where cluster_id = $1 and not exists (
                select from listed l where l.project_id = s.project_id and l.user_id = s.user_id)
            returning project_id, user_id)
        delete from memberships m using gone
        where (m.project_id, m.user_id) = (gone.project_id, gone.user_id) and not is_lead
            and m.project_id not in (select id from portal_owned_projects)
            and not exists (select from slurm_members s
                where cluster_id <> $1 and (s.project_id, s.user_id) = (m.project_id, m.user_id))",
        cluster.0,
        &projects as _,
        &users as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Where a partition's nodes differ, its size is that of their mean.
async fn follow_partitions(
    portal: &Portal,
    cluster: ClusterId,
    states: &[PartitionState],
    nodes: &[Node],
) -> Result<()> {
    let system = &Actor::system();
    for state in states.iter().filter(|it| is_name(&it.name)) {
        let own: Vec<&Node> =
            nodes.iter().filter(|it| it.partitions.contains(&state.name)).collect();
        let count = own.len() as i64;
        let mean = |part: fn(&Node) -> i64| {
            own.iter().map(|it| part(it)).fold(0, i64::saturating_add) / count.max(1)
        };
        let hardware = (count > 0).then(|| Hardware {
            nodes: count,
            cores_per_node: mean(|it| it.cpus),
            gpus_per_node: mean(|it| it.gpus),
            memory_gib_per_node: mean(|it| it.memory_mib) / 1024,
            max_time_minutes: state.max_time_minutes,
        });
        let met = [(&*state.name, count > 0 && own.iter().all(|it| it.gpus > 0))].into();
        let id = directory::partitions(&mut *portal.db.acquire().await?, cluster, &met).await?
            [&state.name];
        let described = partitions::describe(
            portal,
            system,
            id,
            Description { hardware, weights: state.weights },
        );
        match described.await {
            Err(crate::Error::Invalid(why)) => {
                tracing::warn!("partition {} is not as expected: {why:?}", state.name)
            }
            described => described?,
        }
    }
    Ok(())
}

/// Every part as it was sent, for staff and for the cluster's own scheduler.
pub async fn all(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
) -> Result<BTreeMap<String, Taken<Value>>> {
    if actor.scheduled_cluster(cluster).is_none() {
        actor.require(Power::ReadAllProjects)?;
    }
    let cluster = super::get(portal, actor, cluster).await?.id;
    let rows = sqlx::query!(
        "select part, taken_at, content from snapshots where cluster_id = $1",
        cluster.0
    );
    let rows = rows.fetch_all(&portal.db).await?.into_iter();
    Ok(rows.map(|row| (row.part, Taken { taken_at: row.taken_at, content: row.content })).collect())
}
