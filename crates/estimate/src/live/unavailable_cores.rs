//! Reservations and maintenance, as times at which a pool has fewer cores.

use std::collections::{HashMap, HashSet};

use purser_sim::machine::{Cluster, Reservation};

use super::pools::{Pool, cores_up};
use crate::Job;
use crate::profile::NEVER;

/// A reservation or maintenance that closes some of a pool's cores. Times are seconds from now.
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
    /// Lists the pool's present and coming closures, the earliest first.
    pub(super) fn all(cluster: &Cluster, pool: &Pool, now: i64) -> Vec<Self> {
        let closure = |reservation: &Reservation| {
            let closed: HashSet<u32> = reservation.nodes.iter().copied().collect();
            let is_open = |node: &&u32| !closed.contains(*node);
            let open = cores_up(cluster, pool.nodes.iter().filter(is_open));
            let hit = pool
                .partitions(cluster)
                .filter(|partition| partition.nodes.iter().any(|node| closed.contains(node)));
            let open_in = hit.map(|partition| {
                (partition.name.clone(), cores_up(cluster, partition.nodes.iter().filter(is_open)))
            });
            let (name, start, end) = (
                reservation.name.clone(),
                reservation.start - now,
                (reservation.end - now).min(NEVER),
            );
            Self { name, start, end, open, open_in: open_in.collect() }
        };
        let coming = cluster.reservations.iter().filter(|reservation| {
            reservation.end > now.max(reservation.start) && reservation.start - now < NEVER
        });
        let cores = cores_up(cluster, &pool.nodes);
        let mut all: Vec<Self> =
            coming.map(closure).filter(|closure| closure.open < cores).collect();
        all.sort_by_key(|closure| closure.start);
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
        let blocking = closures.iter().filter(|closure| closure.bars(partitions, job.size));
        Self(blocking.map(|closure| closure.start - job.limit + 1..closure.end).collect())
    }

    /// The first moment from `wait` on that is in none of them.
    pub fn clear(&self, wait: i64) -> i64 {
        self.0.iter().fold(wait, |wait, span| if span.contains(&wait) { span.end } else { wait })
    }
}
