//! What the made-up cluster's agent would send.

use chrono::{DateTime, Duration, Utc};
use purser_domain::snapshot::{Association, Node, PartitionState, QueuedJob, Share, Snapshot};
use purser_domain::weights::RoundedWeights;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::centre::{CORES_PER_NODE, Centre, PARTITIONS, project_name, user_name};

/// Above the ids of the history.
pub const FIRST_QUEUED: i64 = 2_000_000_000;
const RUNNING: usize = 3_000;
const WAITING: usize = 5_000;

/// The running jobs come first.
pub fn queue(centre: &Centre, now: DateTime<Utc>) -> Vec<QueuedJob> {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let job = |index: usize| {
        let burst = centre.burst(random, false);
        let is_running = index < centre.scaled(RUNNING);
        let started_at = now - Duration::minutes(random.random_range(3..burst.limit_minutes));
        let cpus = if is_running { burst.cores.min(256) } else { burst.cores };
        QueuedJob {
            job: FIRST_QUEUED + index as i64,
            name: Some(burst.name.to_owned()),
            user: user_name(burst.user),
            account: project_name(burst.project),
            partition: burst.partition.to_owned(),
            qos: Some("normal".to_owned()),
            nodes: (cpus + CORES_PER_NODE - 1) / CORES_PER_NODE,
            cpus,
            gpus: burst.gpus,
            memory_mib: cpus * 2048,
            billing: burst.billing().min(cpus),
            time_limit_minutes: Some(burst.limit_minutes),
            submitted_at: started_at - Duration::minutes(random.random_range(0..600)),
            started_at: is_running.then_some(started_at),
            priority: Some(random.random_range(1..100_000)),
            reason: (!is_running).then(|| "Priority".to_owned()),
            ..QueuedJob::default()
        }
    };
    (0..centre.scaled(RUNNING + WAITING)).map(job).collect()
}

pub fn whole(centre: &Centre, now: DateTime<Utc>) -> Snapshot {
    let nodes = PARTITIONS.iter().flat_map(|&(partition, count)| {
        (0..centre.scaled(count)).map(move |index| {
            let (gpus, is_busy) = (if partition == "gpu" { 4 } else { 0 }, index % 10 > 0);
            Node {
                name: format!("{partition}{index:04}"),
                partitions: vec![partition.to_owned()],
                state: if is_busy { "ALLOCATED" } else { "IDLE" }.to_owned(),
                is_up: true,
                cpus: CORES_PER_NODE,
                cpus_in_use: CORES_PER_NODE * i64::from(is_busy),
                gpus,
                gpus_in_use: gpus * i64::from(is_busy),
                memory_mib: 512 * 1024,
                features: vec!["milan".to_owned()],
                ..Node::default()
            }
        })
    });
    let partitions = PARTITIONS.map(|(name, _)| PartitionState {
        name: name.to_owned(),
        is_default: name == "standard",
        max_time_minutes: Some(48 * 60),
        weights: (name == "gpu").then_some(RoundedWeights {
            cpu: 0,
            memory_gib: 0,
            gpu: 1000,
            max_tres: false,
        }),
        ..PartitionState::default()
    });
    let associations = centre.members.iter().enumerate().flat_map(|(project, users)| {
        let users = users.iter().map(|user| Some(user_name(*user))).chain([None]);
        users.map(move |user| Association {
            account: project_name(project),
            parent: user.is_none().then(|| "root".to_owned()),
            user,
            properties: [("QOS".to_owned(), "normal".to_owned())].into(),
            ..Association::default()
        })
    });
    let associations: Vec<_> = associations.collect();
    let shares = associations.iter().map(|association| Share {
        account: association.account.clone(),
        user: association.user.clone(),
        normalized_shares: Some(0.001),
        raw_usage: 1_000_000,
        effective_usage: Some(0.001),
        fair_share: Some(0.5),
    });
    Snapshot {
        taken_at: now,
        queue: Some(queue(centre, now).into()),
        nodes: Some(nodes.collect()),
        partitions: Some(partitions.into()),
        shares: Some(shares.collect()),
        associations: Some(associations.into()),
        ..Snapshot::default()
    }
}
