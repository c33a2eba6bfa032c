//! A cluster as pools of cores. Partitions that share nodes compete, so they are one pool.

use std::collections::{BTreeSet, HashMap};

use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_sim::machine::{Cluster, Node, Partition};
use purser_sim::site::Site;

use crate::chance::mix;
use crate::profile::NEVER;
use crate::{Job, Log, Logged, key};

/// A job that has run, with the seconds that it took.
pub type Past = (QueuedJob, i64);

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub key: u32,
    /// Indices of the cluster's nodes.
    pub nodes: BTreeSet<u32>,
    /// Cores, GPUs and MiB of all its nodes.
    totals: [i64; 3],
}

#[derive(Clone, Debug, Default)]
pub struct Pools {
    pub(crate) all: Vec<Pool>,
    /// Each partition's pool index, longest time limit, and whether it gives whole nodes.
    by_partition: HashMap<String, (usize, Option<i64>, bool)>,
}

impl Pool {
    pub fn cores(&self) -> u32 {
        self.totals[0].min(u32::MAX.into()) as u32
    }

    pub fn partitions<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Partition> {
        let is_own = move |partition: &&Partition| {
            partition.nodes.first().is_some_and(|node| self.nodes.contains(node))
        };
        cluster.partitions.iter().filter(is_own)
    }

    pub fn gpus_per_core(&self) -> f64 {
        self.totals[1] as f64 / self.totals[0].max(1) as f64
    }

    /// The cores of this many of its nodes.
    pub fn whole(&self, nodes: i64) -> u32 {
        (u64::from(self.cores()) / self.nodes.len() as u64)
            .saturating_mul(nodes.max(0) as u64)
            .min(self.cores().into()) as u32
    }

    /// A job counts as the share of the pool that its scarcest part takes, in cores.
    fn size(&self, job: &QueuedJob) -> u32 {
        let parts = [job.cpus, job.gpus, job.memory_mib].into_iter().zip(self.totals);
        let in_cores = |(asked, all): (i64, i64)| {
            (asked.max(0) as u128 * self.totals[0] as u128).div_ceil(all as u128)
        };
        parts.filter(|part| part.1 > 0).map(in_cores).max().unwrap_or(1).clamp(1, u32::MAX.into())
            as u32
    }
}

/// The cores of those of these nodes that are up.
pub(super) fn cores_up<'a>(cluster: &Cluster, nodes: impl IntoIterator<Item = &'a u32>) -> u32 {
    let nodes = nodes.into_iter().map(|index| &cluster.nodes[*index as usize]);
    nodes.filter(|node| !node.is_down).map(|node| node.cores).fold(0, u32::saturating_add)
}

impl Pools {
    pub fn of_snapshot(snapshot: &Snapshot) -> Self {
        Self::of(&Site::of(snapshot).cluster)
    }

    pub(crate) fn of(cluster: &Cluster) -> Self {
        let mut groups: Vec<(BTreeSet<&str>, BTreeSet<u32>)> = Vec::new();
        for partition in cluster.partitions.iter().filter(|partition| !partition.nodes.is_empty()) {
            let mut own =
                (BTreeSet::from([&*partition.name]), BTreeSet::from_iter(partition.nodes.clone()));
            for (names, nodes) in groups
                .extract_if(.., |group| partition.nodes.iter().any(|node| group.1.contains(node)))
            {
                own.0.extend(names);
                own.1.extend(nodes);
            }
            groups.push(own);
        }
        let mut pools = Self::default();
        for (index, (names, nodes)) in groups.into_iter().enumerate() {
            let total = |part: fn(&Node) -> u32| {
                nodes.iter().map(|index| i64::from(part(&cluster.nodes[*index as usize]))).sum()
            };
            let totals =
                [total(|node| node.cores), total(|node| node.gpus), total(|node| node.memory_mib)];
            let own =
                cluster.partitions.iter().filter(|partition| names.contains(&*partition.name));
            pools.by_partition.extend(own.map(|partition| {
                (partition.name.clone(), (index, partition.max_time, partition.is_exclusive))
            }));
            pools.all.push(Pool { key: names.first().map_or(0, |name| key(name)), nodes, totals });
        }
        pools
    }

    /// Converts a job, and gives its pool's index. `None` if its partition has no known nodes.
    pub(crate) fn job(&self, job: &QueuedJob) -> Option<(usize, Job)> {
        let &(index, max_time, is_exclusive) = self.by_partition.get(job.first_partition())?;
        let limit = job.time_limit_minutes.map(|minutes| minutes.saturating_mul(60)).or(max_time);
        // Exports leave out the default QOS as often as they name it.
        let qos = job.qos.as_deref().filter(|name| *name != "normal").unwrap_or_default();
        let job = Job {
            id: mix(job.job as u64, key(job.label.as_deref().unwrap_or_default()).into()),
            submit: job.submitted_at.timestamp(),
            user: key(&job.user),
            class: key(job.first_partition()) ^ key(qos),
            pool: self.all[index].key,
            size: self.all[index].size(job).max(if is_exclusive {
                self.all[index].whole(job.nodes)
            } else {
                0
            }),
            limit: limit.unwrap_or(NEVER).clamp(60, NEVER),
        };
        Some((index, job))
    }

    /// Builds a log, without jobs inside reservations: their waits say nothing of the queue.
    pub fn log(&self, past: &[Past], queue: &[QueuedJob]) -> Log {
        let all = past
            .iter()
            .map(|(job, ran)| (job, Some(*ran)))
            .chain(queue.iter().map(|job| (job, None)));
        let logged =
            all.filter(|entry| entry.0.reservation.is_none()).filter_map(|(queued, ran)| {
                let (job, start) =
                    (self.job(queued)?.1, queued.started_at.map(|time| time.timestamp()));
                let end = start.zip(ran).map(|(start, ran)| start.saturating_add(ran));
                Some(Logged { job, left_queue: start, given: job.size, end })
            });
        Log::new(logged.collect(), self.all.iter().map(|pool| (pool.key, pool.cores())).collect())
    }
}
