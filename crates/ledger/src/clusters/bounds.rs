//! Brings a snapshot's numbers and times within bounds in which its readers' sums cannot overflow.
//!
//! Refusing it instead would let one absurd job hide the whole queue.

use chrono::{DateTime, TimeDelta, Utc};
use purser_domain::price::{MAX_BILLING, MAX_TIME_LIMIT_MINUTES};
use purser_domain::snapshot::Snapshot;

const MAX_MEMORY_MIB: i64 = 1 << 40;

fn within<'a>(most: i64, numbers: impl IntoIterator<Item = &'a mut i64>) {
    numbers.into_iter().for_each(|it| *it = (*it).clamp(0, most));
}

/// From 1970 to about 2199.
fn in_our_time<'a>(times: impl IntoIterator<Item = &'a mut DateTime<Utc>>) {
    let latest = DateTime::UNIX_EPOCH + TimeDelta::days(84_000);
    times.into_iter().for_each(|it| *it = (*it).clamp(DateTime::UNIX_EPOCH, latest));
}

pub(super) fn bounded(mut snapshot: Snapshot) -> Snapshot {
    in_our_time([&mut snapshot.taken_at]);
    for it in snapshot.queue.iter_mut().flatten() {
        within(MAX_BILLING, [&mut it.nodes, &mut it.cpus, &mut it.gpus, &mut it.billing]);
        within(MAX_MEMORY_MIB, [&mut it.memory_mib]);
        within(MAX_TIME_LIMIT_MINUTES, &mut it.time_limit_minutes);
        within(u32::MAX.into(), &mut it.priority);
        in_our_time([&mut it.submitted_at]);
        let times = [&mut it.started_at, &mut it.eligible_at, &mut it.expected_start];
        in_our_time(times.into_iter().flatten());
    }
    for it in snapshot.nodes.iter_mut().flatten() {
        within(MAX_BILLING, [&mut it.cpus, &mut it.cpus_in_use, &mut it.gpus, &mut it.gpus_in_use]);
        within(MAX_BILLING, it.threads_per_core.iter_mut().chain(&mut it.sockets));
        within(MAX_MEMORY_MIB, [&mut it.memory_mib, &mut it.memory_mib_in_use]);
        within(MAX_MEMORY_MIB, &mut it.tmp_disk_mib);
        within(MAX_MEMORY_MIB, it.gres.values_mut());
    }
    for it in snapshot.partitions.iter_mut().flatten() {
        within(MAX_TIME_LIMIT_MINUTES, &mut it.max_time_minutes);
        within(MAX_TIME_LIMIT_MINUTES, &mut it.default_time_minutes);
    }
    for it in snapshot.reservations.iter_mut().flatten() {
        within(MAX_BILLING, [&mut it.node_count]);
        in_our_time([&mut it.starts_at, &mut it.ends_at]);
    }
    snapshot
}
