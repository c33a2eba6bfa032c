//! Caches parsed snapshots, so that a server parses each part only once until it changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::snapshot::{Node, QueuedJob, Reservation, Shared, Snapshot};
use purser_platform::{Error, Portal, Result};
use tokio::sync::OwnedMutexGuard;

use super::snapshots::Taken;

const PARTS: [&str; 8] =
    ["queue", "nodes", "partitions", "associations", "qos", "reservations", "shares", "settings"];

#[derive(Default)]
struct Cache(Mutex<HashMap<ClusterId, Arc<tokio::sync::Mutex<Kept>>>>);

#[derive(Default)]
struct Kept {
    snapshot: Snapshot,
    /// The version of each part's database row.
    versions: HashMap<String, String>,
}

impl Kept {
    fn replace(&mut self, part: String, version: String, text: &str) -> serde_json::Result<()> {
        let snapshot = &mut self.snapshot;
        match part.as_str() {
            "queue" => snapshot.queue = serde_json::from_str(text)?,
            "nodes" => snapshot.nodes = serde_json::from_str(text)?,
            "partitions" => snapshot.partitions = serde_json::from_str(text)?,
            "associations" => snapshot.associations = serde_json::from_str(text)?,
            "qos" => snapshot.qos = serde_json::from_str(text)?,
            "reservations" => snapshot.reservations = serde_json::from_str(text)?,
            "shares" => snapshot.shares = serde_json::from_str(text)?,
            _ => snapshot.settings = serde_json::from_str(text)?,
        }
        self.versions.insert(part, version);
        Ok(())
    }
}

async fn kept(portal: &Portal, cluster: ClusterId) -> OwnedMutexGuard<Kept> {
    let cache = portal.shared::<Cache>();
    let clusters = || cache.0.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = clusters().entry(cluster).or_default().clone();
    kept.lock_owned().await
}

/// Keeps the large parts that this server has just stored, so that it need not read them back.
pub(super) async fn keep(
    portal: &Portal,
    cluster: ClusterId,
    stored: &Snapshot,
    versions: &HashMap<String, String>,
) {
    let mut kept = kept(portal, cluster).await;
    for (part, version) in versions {
        let snapshot = &mut kept.snapshot;
        match part.as_str() {
            "queue" => snapshot.queue.clone_from(&stored.queue),
            "nodes" => snapshot.nodes.clone_from(&stored.nodes),
            "associations" => snapshot.associations.clone_from(&stored.associations),
            "shares" => snapshot.shares.clone_from(&stored.shares),
            _ => continue,
        }
        kept.versions.insert(part.clone(), version.clone());
    }
}

/// Returns a snapshot with these parts up to date, dated like the first part or else the newest. It
/// checks their versions each time, because another server may have received newer ones.
async fn current(portal: &Portal, cluster: ClusterId, parts: &[&str]) -> Result<Snapshot> {
    let mut kept = kept(portal, cluster).await;
    let known: Vec<Option<&String>> = parts.iter().map(|part| kept.versions.get(*part)).collect();
    let rows = sqlx::query!(
        r#"select k.part as "part!", taken_at as "taken_at?", version as "version!",
            case when version is distinct from known then coalesce(content::text, 'null') end as changed
        from unnest($2::text[], $3::text[]) with ordinality k (part, known, place)
        left join snapshots s on s.cluster_id = $1 and s.part = k.part,
            concat(s.xmin, ' ', taken_at) version
        order by place"#,
        cluster.0,
        parts as _,
        known as _
    );
    let rows = rows.fetch_all(&portal.lookups).await?;
    let newest = rows.iter().filter_map(|row| row.taken_at).max();
    let taken_at: DateTime<Utc> = rows[0].taken_at.or(newest).unwrap_or_default();
    let has_changed = rows.iter().any(|row| row.changed.is_some());
    let update = move || {
        for row in rows {
            row.changed.map_or(Ok(()), |text| kept.replace(row.part, row.version, &text))?;
        }
        Ok(Snapshot { taken_at, ..kept.snapshot.clone() })
    };
    match has_changed {
        // Parsing megabytes must not block a thread that answers holds.
        true => tokio::task::spawn_blocking(update).await.map_err(Error::internal)?,
        false => update(),
    }
}

async fn part<T>(
    portal: &Portal,
    cluster: ClusterId,
    name: &str,
    content: fn(Snapshot) -> Option<T>,
) -> Result<Option<Taken<T>>> {
    let snapshot = current(portal, cluster, &[name]).await?;
    let taken_at = snapshot.taken_at;
    Ok(content(snapshot).map(|content| Taken { taken_at, content }))
}

pub async fn queue(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<Option<Taken<Shared<QueuedJob>>>> {
    part(portal, cluster, "queue", |snapshot| snapshot.queue).await
}

pub async fn nodes(portal: &Portal, cluster: ClusterId) -> Result<Option<Taken<Shared<Node>>>> {
    part(portal, cluster, "nodes", |snapshot| snapshot.nodes).await
}

/// Returns the reservations that `scontrol` shows to anyone, plus the portal's maintenance.
pub async fn reservations(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<Option<Taken<Vec<Reservation>>>> {
    part(portal, cluster, "reservations", |snapshot| snapshot.reservations).await
}

/// Returns the whole snapshot, dated like its queue or else like its newest part.
pub async fn whole(portal: &Portal, cluster: ClusterId) -> Result<Snapshot> {
    current(portal, cluster, &PARTS).await
}
