//! A cluster's queue and the load of its partitions, as its last snapshot shows them.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use purser_domain::snapshot::{Node, QueuedJob};
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::partitions::{self, Partition};
use super::snapshots;

/// An agent reports every half minute, so this much silence means that something is wrong.
pub const STALE_SECONDS: i64 = 5 * 60;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    pub user: Option<String>,
    pub project: Option<String>,
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Queue {
    /// `None` if the cluster has never sent its queue.
    pub taken_at: Option<DateTime<Utc>>,
    pub is_stale: bool,
    /// The load from all projects' jobs, whatever the filter.
    pub partitions: Vec<Load>,
    /// The jobs of the projects that one may see: waiting ones first, by priority.
    #[serde(flatten)]
    pub jobs: Page<QueuedJob>,
}

/// Counted in GPUs where the partition spends them and has some, and else in cores.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Load {
    pub partition: String,
    pub counts_gpus: bool,
    /// `None` where its size is not known.
    pub total: Option<i64>,
    /// Includes what jobs of other partitions use on shared nodes.
    pub in_use: i64,
    /// Free, but on nodes that take no jobs.
    pub down: i64,
    pub running_jobs: i64,
    pub waiting_jobs: i64,
    /// What the waiting jobs ask for.
    pub wanted: i64,
    /// The median of what the jobs that run now had waited.
    pub usual_wait_seconds: Option<i64>,
}

pub async fn queue(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    filter: &Filter,
    paging: &Paging,
) -> Result<Queue> {
    let cluster = super::get(portal, actor, cluster).await?.id;
    let (taken_at, jobs) = snapshots::queue(portal, cluster)
        .await?
        .map(|queue| (queue.taken_at, queue.content))
        .unzip();
    let jobs = jobs.unwrap_or_default();
    let nodes =
        snapshots::nodes(portal, cluster).await?.map(|nodes| nodes.content).unwrap_or_default();
    let partitions = partitions::list(portal, actor).await?;
    let partitions =
        partitions.iter().filter(|partition| partition.cluster_id == cluster && !partition.retired);
    let partitions = partitions.map(|partition| load(partition, &jobs, &nodes)).collect();

    let is_visible = actor.permit_to_see_jobs().for_queue(portal).await?;
    let mut jobs: Vec<&QueuedJob> = jobs.iter().filter(|job| is_visible(job)).collect();
    let allows = |wanted: &Option<String>, value: &str| {
        wanted.as_ref().is_none_or(|name| name.trim().eq_ignore_ascii_case(value))
    };
    jobs.retain(|job| {
        allows(&filter.user, &job.user)
            && allows(&filter.project, &job.account)
            && job.partition.split(',').any(|name| allows(&filter.partition, name))
    });
    jobs.sort_by_key(|job| (job.started_at, Reverse(job.priority), job.submitted_at, job.job));
    let rows =
        jobs.into_iter().skip(paging.offset()? as usize).take(paging.rows_to_fetch() as usize);
    let is_stale = taken_at.is_none_or(|at| (portal.now() - at).num_seconds() > STALE_SECONDS);
    Ok(Queue { taken_at, is_stale, partitions, jobs: paging.by_offset(rows.cloned().collect())? })
}

fn load(partition: &Partition, jobs: &[QueuedJob], nodes: &[Node]) -> Load {
    let has_gpus = partition.hardware.is_none_or(|hardware| hardware.gpus_per_node > 0);
    let counts_gpus = partition.resource == purser_domain::Resource::Gpu && has_gpus;
    let pick =
        |cores: i64, gpus: i64| if counts_gpus { gpus } else { cores }.clamp(0, u32::MAX.into());
    let own_jobs =
        jobs.iter().filter(|job| job.partition.split(',').any(|name| name == partition.name));
    let (running, waiting): (Vec<_>, Vec<_>) = own_jobs.partition(|job| job.started_at.is_some());
    let size_of = |jobs: &[&QueuedJob]| jobs.iter().map(|job| pick(job.cpus, job.gpus)).sum();

    let nodes: Vec<_> =
        nodes.iter().filter(|node| node.partitions.contains(&partition.name)).collect();
    let (size, used) = (
        |node: &Node| pick(node.cpus, node.gpus),
        |node: &Node| pick(node.cpus_in_use, node.gpus_in_use),
    );
    let (total, in_use) = match nodes.is_empty() {
        true => (
            partition
                .hardware
                .map(|size| size.nodes * pick(size.cores_per_node, size.gpus_per_node)),
            size_of(&running),
        ),
        false => (
            Some(nodes.iter().map(|node| size(node)).sum()),
            nodes.iter().map(|node| used(node)).sum(),
        ),
    };
    let mut waits = Vec::from_iter(
        running
            .iter()
            .filter_map(|job| Some(job.started_at? - job.eligible_at.unwrap_or(job.submitted_at))),
    );
    waits.sort_unstable();
    Load {
        usual_wait_seconds: waits.get(waits.len() / 2).map(|wait| wait.num_seconds().max(0)),
        partition: partition.name.clone(),
        counts_gpus,
        total,
        in_use,
        down: nodes.iter().filter(|node| !node.is_up).map(|node| size(node) - used(node)).sum(),
        running_jobs: running.len() as i64,
        waiting_jobs: waiting.len() as i64,
        wanted: size_of(&waiting),
    }
}
