//! Caches each cluster's forecast, so that a snapshot is simulated once for all requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::estimate::Basis;
use purser_domain::scheduler::Cluster;
use purser_domain::snapshot::{Named, Snapshot};
use purser_estimate::Model;
use purser_estimate::live::{Forecast, Past};
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::clusters::{partitions, snapshots, stand_in};
use purser_platform::{Actor, Portal, Result};

use super::{compute, history};

const REMEMBERED_RUNS: usize = 10_000;
/// A forecast expires even without a new snapshot, because time passes.
const KEPT_SECONDS: i64 = 60;
/// Past runs are reread less often than snapshots arrive, because they change little.
const PAST_KEPT_SECONDS: i64 = 30;
const LATELY_SECONDS: i64 = 15;
const STALE_SECONDS: i64 = 5 * 60;

#[derive(Default)]
struct Cache(Mutex<HashMap<ClusterId, Arc<Slot>>>);

impl Cache {
    fn slot(&self, cluster: ClusterId) -> Arc<Slot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(cluster).or_default().clone()
    }
}

#[derive(Default)]
struct Slot {
    /// The newest runs, and when they were read. Whoever makes a forecast holds this lock.
    past: Arc<tokio::sync::Mutex<(Arc<Vec<Past>>, i64)>>,
    /// The latest forecast, and when it was last found to be current.
    latest: Mutex<Option<(Arc<Known>, i64)>>,
}

impl Slot {
    fn latest(&self) -> Option<(Arc<Known>, i64)> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn keep(&self, known: Arc<Known>, now: i64) -> Arc<Known> {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some((known.clone(), now));
        known
    }
}

pub(super) struct Known {
    pub cluster: Cluster,
    pub partitions: Vec<Partition>,
    pub forecast: Forecast,
    /// `None` if the cluster has never sent its queue.
    pub queue_taken_at: Option<DateTime<Utc>>,
    pub trained_at: Option<DateTime<Utc>>,
    /// Changes whenever a snapshot or partition row behind the forecast changes.
    stamp: String,
}

impl Known {
    pub fn facts(&self) -> &Snapshot {
        &self.forecast.snapshot
    }

    pub fn is_preemptible(&self, qos: &Named) -> bool {
        let lists =
            self.facts().qos.iter().flatten().filter_map(|other| other.properties.get("Preempt"));
        lists.flat_map(|list| list.split(',')).any(|name| name == qos.name)
            || qos
                .properties
                .get("PreemptMode")
                .is_some_and(|mode| ["requeue", "cancel"].contains(&&**mode))
    }

    pub fn basis(&self) -> Basis {
        let age = self.queue_taken_at.map(|at| (self.forecast.now - at.timestamp()).max(0));
        Basis {
            learned_from: self.forecast.model.as_ref().map_or(0, |model| model.learned_from),
            queue_age_seconds: age,
            is_stale: age.is_none_or(|age| age > STALE_SECONDS),
        }
    }
}

/// Returns the cached forecast if it was checked moments ago, without waiting for a simulation.
pub(super) async fn of_lately(portal: &Portal, cluster: &Cluster) -> Result<Arc<Known>> {
    let (latest, now) =
        (portal.shared::<Cache>().slot(cluster.id).latest(), portal.now().timestamp());
    match latest.filter(|cached| (0..LATELY_SECONDS).contains(&(now - cached.1))) {
        Some((known, _)) => Ok(known),
        None => of(portal, cluster).await,
    }
}

pub(super) async fn of(portal: &Portal, cluster: &Cluster) -> Result<Arc<Known>> {
    let slot = portal.shared::<Cache>().slot(cluster.id);
    let mut past = slot.past.clone().lock_owned().await;
    let state = sqlx::query!(
        r#"select concat(
                (select string_agg(xmin::text, ',' order by part) from snapshots where cluster_id = $1), ';',
                (select string_agg(xmin::text, ',' order by id) from partitions where cluster_id = $1)) as "stamp!",
            (select trained_at from wait_models where cluster_id = $1 and version = $2)"#,
        cluster.id.0,
        Model::VERSION
    );
    let (state, now) = (state.fetch_one(&portal.lookups).await?, portal.now().timestamp());
    let latest = slot.latest().map(|cached| cached.0);
    let trained_alike = latest.as_ref().filter(|known| known.trained_at == state.trained_at);
    let is_current = |known: &&Arc<Known>| {
        known.stamp == state.stamp
            && known.cluster == *cluster
            && (0..KEPT_SECONDS).contains(&(now - known.forecast.now))
    };
    if let Some(known) = trained_alike.filter(is_current) {
        return Ok(slot.keep(known.clone(), now));
    }

    let model = trained_alike.map(|known| known.forecast.model.clone());
    let stored = sqlx::query_scalar!(
        "select models from wait_models where cluster_id = $1 and version = $2",
        cluster.id.0,
        Model::VERSION
    );
    let stored =
        if model.is_some() { None } else { stored.fetch_optional(&portal.db).await?.flatten() };
    let mut facts = snapshots::whole(portal, cluster.id).await?;
    if past.0.is_empty() || model.is_none() || !(0..PAST_KEPT_SECONDS).contains(&(now - past.1)) {
        *past = (Arc::new(history::newest(portal, cluster.id, REMEMBERED_RUNS).await?), now);
    }
    let mut partitions = partitions::list(portal, &Actor::system()).await?;
    partitions.retain(|partition| partition.cluster_id == cluster.id);
    let cluster = cluster.clone();
    // The lock moves into the task, so a client that hangs up starts no second simulation.
    let known = compute(move || {
        let model = match stored {
            Some(text) => Some(Arc::new(serde_json::from_str(&text)?)),
            None => model.flatten(),
        };
        let has_no_agent = facts.partitions.is_none();
        stand_in::complete(&mut facts, &partitions);
        // A plan has to begin with some partition.
        if let Some(first) = facts.partitions.iter_mut().flatten().next().filter(|_| has_no_agent) {
            first.is_default = true;
        }
        let queue_taken_at = facts.queue.is_some().then_some(facts.taken_at);
        let forecast = Forecast::new(facts, &past.0, model, now);
        let known = Known {
            cluster,
            partitions,
            forecast,
            queue_taken_at,
            trained_at: state.trained_at,
            stamp: state.stamp,
        };
        Ok(slot.keep(Arc::new(known), now))
    });
    known.await?
}
