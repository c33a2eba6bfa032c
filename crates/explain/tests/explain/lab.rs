//! The cluster that `rejections.jsonl` was recorded on.

use chrono::{DateTime, Duration};
use purser_domain::snapshot::{QueuedJob, Reservation, Snapshot};
use purser_explain::cluster::Cluster;
use purser_slurm::sacctmgr::limits;
use purser_slurm::scontrol;

pub fn lab(user: &str) -> Cluster {
    let settings = scontrol::settings(include_str!("../fixtures/lab/scontrol-config.txt")).unwrap();
    let partitions = include_str!("../fixtures/lab/scontrol-partition-oneliner.txt");
    let associations = include_str!("../fixtures/lab/sacctmgr-associations-parsable2.txt");
    let defaults = "User|Def Acct\nlab_ada|astro\nlab_ben|bio\nlab_cho|class\n";
    let mut nodes =
        scontrol::nodes(include_str!("../fixtures/lab/scontrol-node-oneliner.txt")).unwrap();
    nodes.iter_mut().for_each(|node| node.is_up = true);
    let snapshot = Snapshot {
        partitions: Some(scontrol::partitions(partitions, &settings).unwrap()),
        associations: Some(limits::associations(associations, defaults).unwrap().into()),
        qos: Some(limits::qos(include_str!("../fixtures/lab/sacctmgr-qos-parsable2.txt")).unwrap()),
        nodes: Some(nodes.into()),
        settings: Some(settings),
        queue: Some(Vec::new().into()),
        reservations: Some(vec![reservation(
            "workshop",
            24,
            &[("Users", "lab_cho"), ("Nodes", "cpu04")],
        )]),
        ..Snapshot::default()
    };
    Cluster {
        snapshot,
        user: user.to_owned(),
        visible_jobs: (0..1000).collect(),
        ..Cluster::default()
    }
}

pub fn reservation(name: &str, in_hours: i64, properties: &[(&str, &str)]) -> Reservation {
    let starts_at = DateTime::UNIX_EPOCH + Duration::hours(in_hours);
    let properties =
        properties.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Reservation {
        name: name.to_owned(),
        starts_at,
        ends_at: starts_at + Duration::hours(2),
        node_count: 1,
        properties,
    }
}

pub fn running(job: i64, user: &str, account: &str, qos: &str, cpus: i64) -> QueuedJob {
    QueuedJob {
        job,
        user: user.to_owned(),
        account: account.to_owned(),
        partition: "cpu".to_owned(),
        qos: Some(qos.to_owned()),
        nodes: 1,
        cpus,
        time_limit_minutes: Some(10),
        started_at: Some(DateTime::UNIX_EPOCH),
        ..QueuedJob::default()
    }
}
