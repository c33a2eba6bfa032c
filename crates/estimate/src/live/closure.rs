//! Reservations and maintenance, as times at which a pool has fewer cores.

use std::collections::{HashMap, HashSet};

use purser_sim::machine::{Cluster, Reservation};

use super::pools::{Pool, cores_up};
use crate::Job;
use crate::profile::NEVER;

/// In seconds from now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closure {
    pub name: String,
    pub start: i64,
    pub end: i64,
    /// The cores that stay open meanwhile: of the pool, and of each partition that loses some.
    pub(crate) open: u32,
    open_in: HashMap<String, u32>,
}

impl Closure {
    /// The earliest first.
    pub(super) fn all(cluster: &Cluster, pool: &Pool, now: i64) -> Vec<Self> {
        let closure = |it: &Reservation| {
            let closed: HashSet<u32> = it.nodes.iter().copied().collect();
            let is_open = |node: &&u32| !closed.contains(*node);
            let open = cores_up(cluster, pool.nodes.iter().filter(is_open));
            let hit = pool
                .partitions(cluster)
                .filter(|it| it.nodes.iter().any(|node| closed.contains(node)));
            let open_in =
                hit.map(|it| (it.name.clone(), cores_up(cluster, it.nodes.iter().filter(is_open))));
            let (name, start, end) = (it.name.clone(), it.start - now, (it.end - now).min(NEVER));
            Self { name, start, end, open, open_in: open_in.collect() }
        };
        let coming = cluster
            .reservations
            .iter()
            .filter(|it| it.end > now.max(it.start) && it.start - now < NEVER);
        let cores = cores_up(cluster, &pool.nodes);
        let mut all: Vec<Self> = coming.map(closure).filter(|it| it.open < cores).collect();
        all.sort_by_key(|it| it.start);
        all
    }

    /// Whether it leaves too little for a job of this size, in each of the partitions of a list.
    pub(crate) fn bars(&self, partitions: &str, size: u32) -> bool {
        partitions.split(',').all(|name| size > *self.open_in.get(name).unwrap_or(&self.open))
    }
}

/// The stretches of time in which a job cannot start, because it would run into a closure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Barred(Vec<std::ops::Range<i64>>);

impl Barred {
    pub fn of(closures: &[Closure], partitions: &str, job: &Job) -> Self {
        let blocking = closures.iter().filter(|it| it.bars(partitions, job.size));
        Self(blocking.map(|it| it.start - job.limit + 1..it.end).collect())
    }

    /// The first moment from `wait` on that is in none of them.
    pub fn clear(&self, wait: i64) -> i64 {
        self.0.iter().fold(wait, |wait, it| if it.contains(&wait) { it.end } else { wait })
    }
}
