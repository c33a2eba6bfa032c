//! A cluster of four nodes with eight cores each.

use chrono::{DateTime, Utc};
use purser_domain::snapshot::{Node, PartitionState, QueuedJob, Reservation, Snapshot};
use purser_estimate::live::Forecast;

pub const HOUR: i64 = 3600;
const NOW: i64 = 1_900_000_020;

pub fn at(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(NOW + seconds, 0).unwrap()
}

pub fn waiting(job: i64, nodes: i64, minutes: i64) -> QueuedJob {
    let (user, partition) = ("otter".to_owned(), "main".to_owned());
    QueuedJob {
        job,
        user,
        partition,
        nodes,
        cpus: 8 * nodes,
        time_limit_minutes: Some(minutes),
        submitted_at: at(0),
        ..QueuedJob::default()
    }
}

pub fn running(job: i64, nodes: i64, minutes: i64) -> QueuedJob {
    QueuedJob { started_at: Some(at(0)), ..waiting(job, nodes, minutes) }
}

pub fn snapshot(queue: Vec<QueuedJob>) -> Snapshot {
    let busy: i64 = queue.iter().filter(|job| job.started_at.is_some()).map(|job| job.nodes).sum();
    let node = |index: i64| Node {
        name: format!("n{index}"),
        partitions: vec!["main".to_owned()],
        is_up: true,
        cpus: 8,
        cpus_in_use: if index < busy { 8 } else { 0 },
        ..Node::default()
    };
    let partition = PartitionState {
        name: "main".to_owned(),
        max_time_minutes: Some(1440),
        ..Default::default()
    };
    Snapshot {
        queue: Some(queue.into()),
        nodes: Some((0..4).map(node).collect()),
        partitions: Some(vec![partition]),
        ..Snapshot::default()
    }
}

pub fn with_maintenance(snapshot: Snapshot, start: i64, end: i64) -> Snapshot {
    let properties = [("Nodes".to_owned(), "ALL".to_owned())].into();
    let maintenance = Reservation {
        name: "upgrade".to_owned(),
        starts_at: at(start),
        ends_at: at(end),
        node_count: 4,
        properties,
    };
    Snapshot { reservations: Some(vec![maintenance]), ..snapshot }
}

/// The first node is also the partition `big`, and it alone has a maintenance.
pub fn with_big_closed(snapshot: Snapshot, start: i64, end: i64) -> Snapshot {
    let mut snapshot = with_maintenance(snapshot, start, end);
    snapshot.nodes.as_mut().unwrap()[0].partitions.push("big".to_owned());
    snapshot.reservations.as_mut().unwrap()[0]
        .properties
        .insert("Nodes".to_owned(), "n0".to_owned());
    snapshot
}

pub fn forecast(snapshot: Snapshot) -> Forecast {
    Forecast::new(snapshot, &[], Default::default(), NOW)
}
