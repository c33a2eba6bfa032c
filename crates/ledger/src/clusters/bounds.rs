//! Clamps a snapshot's numbers and times, so that sums over them cannot overflow.
//!
//! Refusing it instead would let one absurd job hide the whole queue.

use chrono::{DateTime, TimeDelta, Utc};
use purser_domain::price::{MAX_BILLING, MAX_TIME_LIMIT_MINUTES};
use purser_domain::snapshot::Snapshot;

const MAX_MEMORY_MIB: i64 = 1 << 40;

fn within<'a>(most: i64, numbers: impl IntoIterator<Item = &'a mut i64>) {
    numbers.into_iter().for_each(|number| *number = (*number).clamp(0, most));
}

/// Clamps times to between 1970 and about 2199.
fn clamp_times<'a>(times: impl IntoIterator<Item = &'a mut DateTime<Utc>>) {
    let latest = DateTime::UNIX_EPOCH + TimeDelta::days(84_000);
    times.into_iter().for_each(|time| *time = (*time).clamp(DateTime::UNIX_EPOCH, latest));
}

pub(super) fn bounded(mut snapshot: Snapshot) -> Snapshot {
    clamp_times([&mut snapshot.taken_at]);
    for job in snapshot.queue.iter_mut().flatten() {
        within(MAX_BILLING, [&mut job.nodes, &mut job.cpus, &mut job.gpus, &mut job.billing]);
        within(MAX_MEMORY_MIB, [&mut job.memory_mib]);
        within(MAX_TIME_LIMIT_MINUTES, &mut job.time_limit_minutes);
        within(u32::MAX.into(), &mut job.priority);
        clamp_times([&mut job.submitted_at]);
        let times = [&mut job.started_at, &mut job.eligible_at, &mut job.expected_start];
        clamp_times(times.into_iter().flatten());
    }
    for node in snapshot.nodes.iter_mut().flatten() {
        within(
            MAX_BILLING,
            [&mut node.cpus, &mut node.cpus_in_use, &mut node.gpus, &mut node.gpus_in_use],
        );
        within(MAX_BILLING, node.threads_per_core.iter_mut().chain(&mut node.sockets));
        within(MAX_MEMORY_MIB, [&mut node.memory_mib, &mut node.memory_mib_in_use]);
        within(MAX_MEMORY_MIB, &mut node.tmp_disk_mib);
        within(MAX_MEMORY_MIB, node.gres.values_mut());
    }
    for partition in snapshot.partitions.iter_mut().flatten() {
        within(MAX_TIME_LIMIT_MINUTES, &mut partition.max_time_minutes);
        within(MAX_TIME_LIMIT_MINUTES, &mut partition.default_time_minutes);
    }
    for reservation in snapshot.reservations.iter_mut().flatten() {
        within(MAX_BILLING, [&mut reservation.node_count]);
        clamp_times([&mut reservation.starts_at, &mut reservation.ends_at]);
    }
    snapshot
}
