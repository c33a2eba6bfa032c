//! One pool of a live cluster: its queue as the estimator takes it, and its reservations.

use std::cmp::Reverse;
use std::collections::HashMap;

use purser_domain::snapshot::QueuedJob;
use purser_sim::machine::Cluster;
use purser_sim::{Conditions, Dependency};

use super::pools::Pool;
use crate::campaign::Arrivals;
use crate::profile::NEVER;
use crate::{Closed, Job, Memory, Outlook, Queue, Running};

/// Keeps the ids of arrays apart from the places that stand for jobs in a simulation.
const ARRAYS: u64 = 1 << 48;

/// A reservation or a maintenance, in seconds from now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closure {
    pub name: String,
    pub start: i64,
    pub end: i64,
    /// The cores that stay open meanwhile.
    pub(crate) open: u32,
}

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
    /// The earliest first.
    pub closures: Vec<Closure>,
    /// The snapshot's index of each of the outlook's jobs, the running ones first.
    pub indices: Vec<usize>,
}

/// The stretches of time in which a job cannot start, because it would run into a closure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Barred(Vec<std::ops::Range<i64>>);

impl Barred {
    pub fn of(closures: &[Closure], job: &Job) -> Self {
        let blocking = closures.iter().filter(|it| job.size > it.open);
        Self(blocking.map(|it| it.start - job.limit + 1..it.end).collect())
    }

    /// The first moment from `wait` on that is in none of them.
    pub fn clear(&self, wait: i64) -> i64 {
        self.0.iter().fold(wait, |wait, it| if it.contains(&wait) { it.end } else { wait })
    }
}

/// Whether Slurm says that a limit of its owner keeps a job waiting.
pub fn is_limited(job: &QueuedJob) -> bool {
    job.reason
        .as_ref()
        .is_some_and(|it| it.starts_with("Assoc") || it.starts_with("QOS") || it.starts_with("Max"))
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
        let up = |node: &u32| {
            Some(&cluster.nodes[*node as usize])
                .filter(|it| !it.is_down && pool.nodes.contains(node))
                .map_or(0, |it| it.cores)
        };
        let cores = pool.nodes.iter().map(up).fold(0, u32::saturating_add);
        let closure = |it: &purser_sim::machine::Reservation| {
            let open = cores.saturating_sub(it.nodes.iter().map(up).fold(0, u32::saturating_add));
            (it.end > now.max(it.start) && it.start - now < NEVER && open < cores).then(|| {
                Closure {
                    name: it.name.clone(),
                    start: it.start - now,
                    end: (it.end - now).min(NEVER),
                    open,
                }
            })
        };
        let mut closures: Vec<Closure> = cluster.reservations.iter().filter_map(closure).collect();
        closures.sort_by_key(|it| it.start);

        entries.sort_by_key(|it| {
            (
                it.queued.started_at.is_none(),
                Reverse(it.queued.priority),
                it.job.submit,
                it.queued.job,
            )
        });
        let mut places: HashMap<u64, u64> =
            entries.iter().map(|it| it.queued.job as u64).zip(0..).collect();
        places.extend(
            entries
                .iter()
                .filter_map(|it| it.conditions.array)
                .map(|it| (it.id, ARRAYS + it.id % ARRAYS)),
        );
        let mut queue = Queue { now, processors: cores, ..Queue::default() };
        let mut free = i64::from(cores);
        for (place, Entry { queued, job, conditions, .. }) in entries.iter().enumerate() {
            let mut conditions = conditions.clone();
            conditions.array.iter_mut().for_each(|it| it.id = places[&it.id]);
            conditions.after.retain_mut(|(Dependency::Started(id) | Dependency::Ended(id))| {
                places.get(id).map(|it| *id = *it).is_some()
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
                    conditions.not_before.map(|it| it - now).filter(|it| *it > 0);
                queue.waiting.push(job);
            }
            queue
                .conditions
                .extend((conditions != Conditions::default()).then_some((place, conditions)));
        }
        // The model must not take nodes that are reserved now for free ones, unless some job needs them.
        let widest = queue.waiting.iter().map(|it| it.size).max().unwrap_or(1);
        let open =
            closures.iter().filter(|it| it.start <= 0 && it.open >= widest).map(|it| it.open).min();
        queue.processors = open.unwrap_or(cores);
        queue.reserved = cores - queue.processors;
        let closed =
            |it: &Closure| Closed { start: it.start, end: it.end, processors: cores - it.open };
        queue.closed = closures.iter().map(closed).collect();
        let indices = entries.iter().map(|it| it.index).collect();
        let (outlook, gpus_per_core) = (Outlook::new(queue, &memory), pool.gpus_per_core());
        Self { outlook, memory, arrivals, gpus_per_core, closures, indices }
    }
}
