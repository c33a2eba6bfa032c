//! One pool of a live cluster: its queue as the estimator takes it, and its reservations.

use std::cmp::Reverse;
use std::collections::HashMap;

use purser_domain::snapshot::QueuedJob;
use purser_sim::machine::Cluster;
use purser_sim::{Conditions, Dependency};

use super::pools::{Pool, cores_up};
use super::unavailable_cores::{Barred, Closure};
use crate::campaign::Arrivals;
use crate::{Closed, Job, Memory, Outlook, Queue, Running};

/// Keeps the ids of arrays apart from the places that stand for jobs in a simulation.
const ARRAYS: u64 = 1 << 48;

/// A job of the snapshot.
pub(super) struct Entry<'a> {
    pub index: usize,
    pub queued: &'a QueuedJob,
    pub job: Job,
    pub conditions: Conditions,
}

#[derive(Debug)]
pub(crate) struct Lane {
    pub memory: Memory,
    pub outlook: Outlook,
    pub arrivals: Arrivals,
    /// The GPUs that go with each core.
    pub gpus_per_core: f64,
    /// The cores that are up, by partition.
    pub cores_of: HashMap<String, u32>,
    /// The earliest first.
    pub closures: Vec<Closure>,
    /// The snapshot's index of each of the outlook's jobs, the running ones first.
    pub indices: Vec<usize>,
}

/// Whether Slurm says that a limit of its owner keeps a job waiting.
pub fn is_limited(job: &QueuedJob) -> bool {
    job.reason.as_ref().is_some_and(|reason| {
        reason.starts_with("Assoc") || reason.starts_with("QOS") || reason.starts_with("Max")
    })
}

impl Lane {
    pub(super) fn new(
        cluster: &Cluster,
        pool: &Pool,
        mut entries: Vec<Entry>,
        memory: Memory,
        arrivals: Arrivals,
        now: i64,
    ) -> Self {
        let (cores, closures) = (cores_up(cluster, &pool.nodes), Closure::all(cluster, pool, now));
        let own = pool.partitions(cluster);
        let cores_of = own
            .map(|partition| (partition.name.clone(), cores_up(cluster, &partition.nodes)))
            .collect();

        entries.sort_by_cached_key(|entry| {
            (
                entry.queued.started_at.is_none(),
                Reverse(entry.queued.priority),
                entry.job.submit,
                entry.queued.job,
            )
        });
        let mut places: HashMap<u64, u64> =
            entries.iter().map(|entry| entry.queued.job as u64).zip(0..).collect();
        places.extend(
            entries
                .iter()
                .filter_map(|entry| entry.conditions.array)
                .map(|array| (array.id, ARRAYS + array.id % ARRAYS)),
        );
        let mut queue = Queue { now, processors: cores, ..Queue::default() };
        let mut free = i64::from(cores);
        for (place, Entry { queued, job, conditions, .. }) in entries.iter().enumerate() {
            let mut conditions = conditions.clone();
            conditions.array.iter_mut().for_each(|array| array.id = places[&array.id]);
            conditions.after.retain_mut(|(Dependency::Started(id) | Dependency::Ended(id))| {
                places.get(id).map(|place| *id = *place).is_some()
            });
            let mut job = Job { submit: job.submit.min(now), ..*job };
            if let Some(start) = queued.started_at {
                free -= i64::from(job.size);
                queue.running.push(Running { job, start: start.timestamp().min(now) });
            } else {
                // `squeue` does not show `--exclusive`. A job that lacks resources although its cores
                // are free must need more of its nodes than that.
                if queued.reason.as_deref() == Some("Resources") && i64::from(job.size) <= free {
                    job.size = job.size.max(pool.whole(queued.nodes).min(cores));
                }
                conditions.not_before =
                    conditions.not_before.map(|time| time - now).filter(|wait| *wait > 0);
                // The simulation has only the pool, and would not see a partition within it close.
                if closures.iter().any(|closure| {
                    job.size <= closure.open && closure.bars(&queued.partition, job.size)
                }) {
                    let barred = Barred::of(&closures, &queued.partition, &job);
                    let earliest = barred.clear(conditions.not_before.unwrap_or(0));
                    conditions.not_before = (earliest > 0).then_some(earliest);
                }
                queue.waiting.push(job);
            }
            queue
                .conditions
                .extend((conditions != Conditions::default()).then_some((place, conditions)));
        }
        // The model must not take nodes that are reserved now for free ones, unless some job needs them.
        let widest = queue.waiting.iter().map(|job| job.size).max().unwrap_or(1);
        let open = closures
            .iter()
            .filter(|closure| closure.start <= 0 && closure.open >= widest)
            .map(|closure| closure.open)
            .min();
        queue.processors = open.unwrap_or(cores);
        queue.reserved = cores - queue.processors;
        let closed = |closure: &Closure| Closed {
            start: closure.start,
            end: closure.end,
            processors: cores - closure.open,
        };
        queue.closed = closures.iter().map(closed).collect();
        let indices = entries.iter().map(|entry| entry.index).collect();
        let (outlook, gpus_per_core) = (Outlook::new(queue, &memory), pool.gpus_per_core());
        Self { outlook, memory, arrivals, gpus_per_core, cores_of, closures, indices }
    }
}
