//! The parts of snapshots, each parsed once by a server for all who ask until it changes.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use purser_domain::ClusterId;
use purser_domain::snapshot::{Node, QueuedJob, Reservation, Snapshot};
use serde::de::DeserializeOwned;

use super::snapshots::Taken;
use crate::{Error, Portal, Result};

/// The version of its row, and its content.
type Part = (String, Arc<dyn Any + Send + Sync>);

#[derive(Default)]
pub(crate) struct Cache(Mutex<HashMap<(ClusterId, &'static str), Part>>);

impl Cache {
    fn lock(&self) -> MutexGuard<'_, HashMap<(ClusterId, &'static str), Part>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Asks for the row's version each time, because another server may have received a newer one.
async fn part<T: DeserializeOwned + Send + Sync + 'static>(
    portal: &Portal,
    cluster: ClusterId,
    name: &'static str,
) -> Result<Option<Taken<Arc<T>>>> {
    let (version, kept) = portal.snapshots.lock().get(&(cluster, name)).cloned().unzip();
    let row = sqlx::query!(
        r#"select taken_at, version as "version!",
            case when version is distinct from $3 then content::text end as changed
        from snapshots, concat(xmin, ' ', taken_at) version where cluster_id = $1 and part = $2"#,
        cluster.0,
        name,
        version
    );
    let Some(row) = row.fetch_optional(&portal.lookups).await? else { return Ok(None) };
    let content = match row.changed {
        None => kept.and_then(|it| it.downcast().ok()).expect("a part has one type"),
        Some(text) => {
            // Megabytes of it must not keep a thread from answering holds.
            let parsed = tokio::task::spawn_blocking(move || serde_json::from_str::<T>(&text));
            let content = Arc::new(parsed.await.map_err(Error::internal)??);
            portal.snapshots.lock().insert((cluster, name), (row.version, content.clone()));
            content
        }
    };
    Ok(Some(Taken { taken_at: row.taken_at, content }))
}

pub(crate) async fn queue(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<Option<Taken<Arc<Vec<QueuedJob>>>>> {
    part(portal, cluster, "queue").await
}

pub(crate) async fn nodes(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<Option<Taken<Arc<Vec<Node>>>>> {
    part(portal, cluster, "nodes").await
}

/// As `scontrol` shows them to anyone, with the portal's maintenance.
pub async fn reservations(
    portal: &Portal,
    cluster: ClusterId,
) -> Result<Option<Taken<Arc<Vec<Reservation>>>>> {
    part(portal, cluster, "reservations").await
}

/// A copy of all parts, dated as its queue is, or else as the newest of them.
pub(crate) async fn whole(portal: &Portal, cluster: ClusterId) -> Result<Snapshot> {
    fn copy<T: Clone>(part: Option<Taken<Arc<T>>>) -> Option<T> {
        part.map(|it| T::clone(&it.content))
    }
    let taken_at = sqlx::query_scalar!(
        "select coalesce(max(taken_at) filter (where part = 'queue'), max(taken_at))
        from snapshots where cluster_id = $1",
        cluster.0
    );
    Ok(Snapshot {
        taken_at: taken_at.fetch_one(&portal.lookups).await?.unwrap_or_default(),
        queue: copy(queue(portal, cluster).await?),
        nodes: copy(nodes(portal, cluster).await?),
        partitions: copy(part(portal, cluster, "partitions").await?),
        associations: copy(part(portal, cluster, "associations").await?),
        qos: copy(part(portal, cluster, "qos").await?),
        reservations: copy(reservations(portal, cluster).await?),
        shares: copy(part(portal, cluster, "shares").await?),
        settings: copy(part(portal, cluster, "settings").await?),
    })
}
