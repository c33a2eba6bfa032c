//! The newest known queue of a cluster.

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::plan::QueuedJob;
use sqlx::types::Json;

use crate::{Actor, Portal, Result};

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub taken_at: DateTime<Utc>,
    pub jobs: Vec<QueuedJob>,
}

/// A snapshot older than the stored one is dropped.
pub async fn record(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    snapshot: &Snapshot,
) -> Result<()> {
    let cluster = super::scheduled_by(&portal.db, actor, cluster).await?;
    let upsert = sqlx::query!(
        "insert into queue_snapshots as s values ($1, $2, $3)
        on conflict (cluster_id) do update set taken_at = $2, jobs = $3 where s.taken_at <= $2",
        cluster.0,
        snapshot.taken_at,
        Json(&snapshot.jobs) as _
    );
    upsert.execute(&portal.db).await?;
    Ok(())
}

/// What the cluster's own scheduler last sent.
pub async fn last_recorded(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
) -> Result<Option<Snapshot>> {
    latest(portal, super::scheduled_by(&portal.db, actor, cluster).await?).await
}

pub(crate) async fn latest(portal: &Portal, cluster: ClusterId) -> Result<Option<Snapshot>> {
    let row = sqlx::query!(
        r#"select taken_at, jobs as "jobs: Json<Vec<QueuedJob>>"
        from queue_snapshots where cluster_id = $1"#,
        cluster.0
    );
    let row = row.fetch_optional(&portal.db).await?;
    Ok(row.map(|row| Snapshot { taken_at: row.taken_at, jobs: row.jobs.0 }))
}
