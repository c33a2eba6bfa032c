//! Idle nodes that backfill would give away now. In doubt a gap is made smaller: every waiting job
//! is taken to want the idle nodes first.

use purser_domain::estimate::Gap;
use purser_domain::snapshot::Snapshot;
use purser_sim::machine::{Cluster, Partition};

use super::lane::{Lane, is_limited};
use crate::profile::{NEVER, Profile};

/// Slurm plans in whole minutes, and the snapshot is already a little old.
const MARGIN_SECONDS: i64 = 120;
const MOST_GAPS: usize = 6;

/// When each waiting job is planned to start if all run to their limits, with its size and nodes.
pub(super) fn bookings(lane: &Lane, snapshot: &Snapshot) -> Vec<(i64, i64, i64)> {
    let (queue, jobs) = (&lane.outlook.queue, snapshot.queue());
    let queued = |place: usize| &jobs[lane.indices[place]];
    let plan = Profile::simulate(queue, |place| (!is_limited(queued(place))).then_some(NEVER));
    let planned =
        (queue.running.len()..).zip(&queue.waiting).zip(plan.waits).filter(|entry| entry.1 < NEVER);
    let mut bookings: Vec<_> =
        planned.map(|((place, job), at)| (at, job.size.into(), queued(place).nodes)).collect();
    bookings.sort_unstable();
    bookings
}

/// Lists a partition's gaps, the widest first, each lasting longer than the one before.
pub(super) fn of(
    partition: &Partition,
    cluster: &Cluster,
    snapshot: &Snapshot,
    bookings: &[(i64, i64, i64)],
    now: i64,
) -> Vec<Gap> {
    let mut reserved_in = vec![NEVER; cluster.nodes.len()];
    for reservation in cluster.reservations.iter().filter(|reservation| reservation.end > now) {
        reservation.nodes.iter().for_each(|&node| {
            reserved_in[node as usize] = reserved_in[node as usize].min(reservation.start - now)
        });
    }
    let nodes = snapshot.nodes();
    let own =
        partition.nodes.iter().map(|&index| (&nodes[index as usize], reserved_in[index as usize]));
    let idle: Vec<_> =
        own.filter(|(node, until)| node.is_up && node.cpus_in_use == 0 && *until > 0).collect();
    let Some(cores_per_node) = idle.iter().map(|entry| entry.0.cpus.max(1)).min() else {
        return Vec::new();
    };
    let gpus_per_node = idle.iter().map(|entry| entry.0.gpus).min().unwrap_or(0);

    let booked = bookings
        .iter()
        .take(idle.len())
        .map(|&(at, size, nodes)| (at, nodes.max((size + cores_per_node - 1) / cores_per_node)));
    let mut losses: Vec<(i64, i64)> = idle.iter().map(|entry| (entry.1, 1)).chain(booked).collect();
    losses.sort_unstable();
    let (mut nodes, mut gaps) = (idle.len() as i64, Vec::<Gap>::new());
    for (at, lost) in losses {
        let fitting = (at < NEVER).then_some((at - MARGIN_SECONDS) / 60);
        let minutes =
            fitting.into_iter().chain(partition.max_time.map(|seconds| seconds / 60)).min();
        let shorter = gaps.last().map_or(0, |gap| gap.minutes.unwrap_or(i64::MAX));
        if nodes > 0 && minutes.unwrap_or(i64::MAX) > shorter {
            gaps.push(Gap {
                partition: partition.name.clone(),
                nodes,
                cores_per_node,
                gpus_per_node,
                minutes,
            });
        }
        nodes = nodes.saturating_sub(lost);
    }
    gaps.truncate(MOST_GAPS);
    gaps
}
