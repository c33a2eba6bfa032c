//! Keeps the newest of each part of a cluster's snapshot.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::snapshot::Snapshot;
use purser_platform::bulk::column;
use purser_platform::{Actor, Portal, Power, Result, directory};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::follow;
pub use super::parsed::{nodes, queue, reservations, whole};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Taken<T> {
    pub taken_at: DateTime<Utc>,
    pub content: T,
}

/// Stores a snapshot, except for any part that is older than the stored one.
pub async fn record(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    snapshot: Snapshot,
) -> Result<()> {
    let cluster = directory::scheduled_cluster(&portal.db, actor, cluster).await?;
    let snapshot = &respelled(portal, super::bounds::bounded(snapshot)).await?;
    let fresh = sqlx::query!(
        r#"insert into snapshots as s select $1, key, $2, value from jsonb_each($3)
        where key <> 'taken_at' and value <> 'null' order by key
        on conflict (cluster_id, part) do update set taken_at = $2, content = excluded.content
            where s.taken_at <= $2
        returning part, concat(xmin, ' ', taken_at) as "version!""#,
        cluster.0,
        // A snapshot dated in the future would block all that follow.
        snapshot.taken_at.min(portal.now()),
        sqlx::types::Json(snapshot) as _
    )
    .fetch_all(&portal.db)
    .await?;
    let versions = fresh.into_iter().map(|row| (row.part, row.version)).collect();
    super::parsed::keep(portal, cluster, snapshot, &versions).await;
    let is_fresh = |part: &str| versions.contains_key(part);
    if is_fresh("reservations") {
        let mut tx = portal.db.begin().await?;
        super::maintenance::add_to_snapshot(&mut tx, cluster, portal.now()).await?;
        tx.commit().await?;
    }
    if let Some(associations) = snapshot.associations.as_ref().filter(|_| is_fresh("associations"))
    {
        follow::members(&mut *portal.db.acquire().await?, cluster, associations).await?;
        let accounts = associations.iter().filter(|row| row.user.is_none());
        let parents = Vec::from_iter(
            accounts.filter_map(|row| Some((&*row.account, row.parent.as_deref()?))),
        );
        crate::organisations::sources::follow_slurm(portal, Some(cluster), &parents).await?;
    }
    if let Some(states) = snapshot.partitions.as_ref().filter(|_| is_fresh("partitions")) {
        let nodes = nodes(portal, cluster).await?.map(|nodes| nodes.content).unwrap_or_default();
        follow::partitions(portal, cluster, states, &nodes).await?;
    }
    Ok(())
}

/// Gives user names the portal's spelling: `squeue` and `sacctmgr` differ in letter case.
async fn respelled(portal: &Portal, mut snapshot: Snapshot) -> Result<Snapshot> {
    let Snapshot { queue, associations, shares, .. } = &mut snapshot;
    let queued = queue.iter_mut().flatten().map(|job| &mut job.user);
    let associated =
        associations.iter_mut().flatten().filter_map(|association| association.user.as_mut());
    let sharing = shares.iter_mut().flatten().filter_map(|share| share.user.as_mut());
    let users: Vec<&mut String> = queued.chain(associated).chain(sharing).collect();
    let spellings = directory::spellings(&portal.db, &column(&users, |user| user.as_str())).await?;
    for user in users {
        if let Some(spelling) = spellings.get(user) {
            user.clone_from(spelling);
        }
    }
    Ok(snapshot)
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
