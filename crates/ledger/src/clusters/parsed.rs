//! The parts of snapshots, each parsed once by a server for all who ask until it changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::snapshot::{Node, QueuedJob, Reservation, Shared, Snapshot};
use purser_platform::{Error, Portal, Result};

use super::snapshots::Taken;

const PARTS: [&str; 8] =
    ["queue", "nodes", "partitions", "associations", "qos", "reservations", "shares", "settings"];

#[derive(Default)]
struct Cache(Mutex<HashMap<ClusterId, Arc<tokio::sync::Mutex<Kept>>>>);

#[derive(Default)]
struct Kept {
    snapshot: Snapshot,
    /// Of each part's row.
    versions: HashMap<String, String>,
}

impl Kept {
    fn replace(&mut self, part: String, version: String, text: &str) -> serde_json::Result<()> {
        let it = &mut self.snapshot;
        match part.as_str() {
            "queue" => it.queue = serde_json::from_str(text)?,
            "nodes" => it.nodes = serde_json::from_str(text)?,
            "partitions" => it.partitions = serde_json::from_str(text)?,
            "associations" => it.associations = serde_json::from_str(text)?,
            "qos" => it.qos = serde_json::from_str(text)?,
            "reservations" => it.reservations = serde_json::from_str(text)?,
            "shares" => it.shares = serde_json::from_str(text)?,
            _ => it.settings = serde_json::from_str(text)?,
        }
        self.versions.insert(part, version);
        Ok(())
    }
}

/// A snapshot in which these parts are current, dated as the first of them is, or else as the
/// newest. It asks for their versions each time, because another server may have received newer ones.
async fn current(portal: &Portal, cluster: ClusterId, parts: &[&str]) -> Result<Snapshot> {
    let cache = portal.shared::<Cache>();
    let clusters = || cache.0.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = clusters().entry(cluster).or_default().clone();
    let mut kept = kept.lock_owned().await;
    let known: Vec<Option<&String>> = parts.iter().map(|it| kept.versions.get(*it)).collect();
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
    let newest = rows.iter().filter_map(|it| it.taken_at).max();
    let taken_at: DateTime<Utc> = rows[0].taken_at.or(newest).unwrap_or_default();
    let has_changed = rows.iter().any(|it| it.changed.is_some());
    let update = move || {
        for row in rows {
            row.changed.map_or(Ok(()), |text| kept.replace(row.part, row.version, &text))?;
        }
        Ok(Snapshot { taken_at, ..kept.snapshot.clone() })
    };
    match has_changed {
        // Megabytes of it must not keep a thread from answering holds.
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
    part(portal, cluster, "queue", |it| it.queue).await
}

pub async fn nodes(portal: &Portal, cluster: ClusterId) -> Result<Option<Taken<Shared<Node>>>> {
    part(portal, cluster, "nodes", |it| it.nodes).await
}

/// As `scontrol` shows them to anyone, with the portal's maintenance.
pub async fn reservations(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<Option<Taken<Vec<Reservation>>>> {
    part(portal, cluster, "reservations", |it| it.reservations).await
}

/// Dated as its queue is, or else as the newest of its parts.
pub async fn whole(portal: &Portal, cluster: ClusterId) -> Result<Snapshot> {
    current(portal, cluster, &PARTS).await
}
