//! The demo's part of "Why?": the cluster's configuration, jobs that are stuck, habits worth advice,
//! and the centre's own rules.

use anyhow::Result;
use chrono::{DateTime, Duration, Utc};
use purser_domain::JobState;
use purser_domain::run::{Details, Readings, RunFacts, Segment};
use purser_domain::snapshot::{
    Association, Named, Node, PartitionState, Properties, QueuedJob, Share, Snapshot,
};
use purser_domain::why::{Cause, SiteRule};
use purser_service::clusters::snapshots;
use purser_service::ledger::report::{RunReport, report_runs};
use purser_service::why::rules;
use purser_service::{Portal, settings};

use super::cast::{self, CLUSTER, HELPDESK, MEMBER, PARTITIONS, PROJECTS, SCHEDULER, STANDARD};
use super::workload::Workload;

const PROJECT: &str = "climate";

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let began = settings::get(portal, super::BEGAN).await?.unwrap_or_default().parse()?;
    let scheduler = &super::actor(portal, SCHEDULER).await?;
    snapshots::record(portal, scheduler, CLUSTER, configuration(portal.now())).await?;
    report_runs(portal, scheduler, CLUSTER, habits(&Workload::new(began))).await?;

    let helpdesk = &super::actor(portal, HELPDESK).await?;
    for (cause, phrase, fix) in [
        (Cause::OutOfMemory, None, "The nodes of `large-mem` have 2 TiB each, at twice the price."),
        (
            Cause::SiteRule,
            Some((
                "jobs may not be submitted from * archive",
                "The archive is not mounted on the compute nodes.",
            )),
            "Copy the input to `/scratch`, and submit from there.",
        ),
    ] {
        let (phrase, message) = phrase
            .map(|(phrase, message): (&str, &str)| (phrase.to_owned(), message.to_owned()))
            .unzip();
        rules::add(portal, helpdesk, SiteRule { cause, phrase, message, fix: fix.to_owned() })
            .await?;
    }
    Ok(())
}

fn properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn configuration(taken_at: DateTime<Utc>) -> Snapshot {
    let partitions = PARTITIONS.iter().enumerate().map(|(index, partition)| {
        PartitionState {
            name: partition.name.to_owned(),
            is_default: index == STANDARD,
            max_time_minutes: partition.hardware.max_time_minutes,
            default_time_minutes: Some(60),
            properties: properties(&[("State", "UP")]),
            ..PartitionState::default()
        }
        .with_weights(Some(partition.billing_weights()))
    });
    let (mut associations, mut shares): (Vec<Association>, Vec<Share>) = Default::default();
    for (index, project) in PROJECTS.iter().enumerate() {
        let account = project.name.to_owned();
        associations.push(Association {
            account: account.clone(),
            parent: Some("root".to_owned()),
            ..Default::default()
        });
        for (place, user) in cast::members(index).into_iter().enumerate() {
            let is_default = associations.iter().all(|other| other.user.as_ref() != Some(&user));
            let (account, user) = (account.clone(), Some(user));
            // The first few of a project do most of its work.
            let fair_share = Some((0.1 + 0.12 * place as f64).min(0.95));
            shares.push(Share {
                account: account.clone(),
                user: user.clone(),
                fair_share,
                ..Default::default()
            });
            let properties =
                properties(&[("QOS", "debug,normal,scavenger"), ("DefaultQOS", "normal")]);
            associations.push(Association {
                account,
                user,
                is_default,
                properties,
                ..Default::default()
            });
        }
    }
    let qos = |name: &str, limits| Named { name: name.to_owned(), properties: properties(limits) };
    Snapshot {
        taken_at,
        partitions: Some(partitions.collect()),
        associations: Some(associations.into()),
        shares: Some(shares.into()),
        qos: Some(vec![
            qos("debug", &[("MaxWall", "00:30:00"), ("MaxTRES", "cpu=128"), ("MaxJobsPU", "2")]),
            qos(cast::NORMAL.0, &[]),
            qos(cast::SCAVENGER.0, &[("PreemptMode", "requeue")]),
        ]),
        settings: Some(properties(&[
            ("ClusterName", CLUSTER),
            ("AccountingStorageEnforce", "associations,limits,qos"),
            ("DefMemPerCPU", "2048"),
            ("MaxArraySize", "1001"),
            ("PrologSlurmctld", "/usr/sbin/purser-slurm"),
            ("PriorityWeightAge", "10080"),
            ("PriorityWeightFairShare", "1000"),
        ])),
        ..Snapshot::default()
    }
}

/// The simulator places no job on a node, so each partition is filled from its first node on.
pub fn nodes(queue: &[QueuedJob]) -> Vec<Node> {
    let mut nodes = Vec::new();
    for partition in &PARTITIONS {
        let running =
            queue.iter().filter(|job| job.started_at.is_some() && job.partition == partition.name);
        let (cpus, gpus) = running.fold((0, 0), |sum, job| (sum.0 + job.cpus, sum.1 + job.gpus));
        let hardware = partition.hardware;
        nodes.extend((0..hardware.nodes).map(|index| {
            let share = |used: i64, each: i64| (used - index * each).clamp(0, each);
            let cpus_in_use = share(cpus, hardware.cores_per_node);
            let is_drained = partition.name == "large-mem" && index == hardware.nodes - 1;
            let state = if cpus_in_use > 0 { "MIXED" } else { "IDLE" };
            Node {
                name: format!("{}-{:02}", partition.name, index + 1),
                partitions: vec![partition.name.to_owned()],
                state: format!("{state}{}", if is_drained { "+DRAIN" } else { "" }),
                is_up: !is_drained,
                reason: is_drained.then(|| "Memory errors, waiting for a part".to_owned()),
                cpus: hardware.cores_per_node,
                cpus_in_use,
                gpus: hardware.gpus_per_node,
                gpus_in_use: share(gpus, hardware.gpus_per_node),
                memory_mib: hardware.memory_gib_per_node * 1024,
                gres: Some(("gpu".to_owned(), hardware.gpus_per_node))
                    .filter(|gres| gres.1 > 0)
                    .into_iter()
                    .collect(),
                features: match partition.name {
                    "gpu" => vec!["a100".to_owned()],
                    "gpu-next" => vec!["h200".to_owned()],
                    _ => Vec::new(),
                },
                threads_per_core: Some(1),
                ..Node::default()
            }
        }));
    }
    nodes
}

fn hours_before(workload: &Workload, hours: i64) -> DateTime<Utc> {
    workload.began - Duration::hours(hours)
}

/// Two of the member's jobs that will wait for ever.
pub fn stuck_jobs(workload: &Workload) -> [QueuedJob; 2] {
    let job = |hours_ago, name: &str, qos: &str, reason: &str| QueuedJob {
        job: workload.spare_id(hours_before(workload, hours_ago), 2) as i64,
        name: Some(name.to_owned()),
        user: MEMBER.to_owned(),
        account: PROJECT.to_owned(),
        partition: PARTITIONS[STANDARD].name.to_owned(),
        qos: Some(qos.to_owned()),
        nodes: 1,
        cpus: 4,
        billing: 4,
        time_limit_minutes: Some(120),
        submitted_at: hours_before(workload, hours_ago),
        priority: Some(1000),
        reason: Some(reason.to_owned()),
        ..QueuedJob::default()
    };
    let failed = workload.spare_id(hours_before(workload, 6), 1);
    [
        job(3, "quick-look", "debug", "QOSMaxWallDurationPerJobLimit"),
        QueuedJob {
            dependency: Some(format!("afterok:{failed}(failed)")),
            ..job(6, "plot-tiles", cast::NORMAL.0, "DependencyNeverSatisfied")
        },
    ]
}

/// The member's `regrid` asks for far too much, and their `tiles` keeps running out of memory.
fn habits(workload: &Workload) -> Vec<RunReport> {
    let run = |hours_ago: i64, name: String, state, [memory_gib, peak_gib]: [i64; 2]| {
        let (started_at, elapsed) = (hours_before(workload, hours_ago), 2400 + hours_ago * 7);
        let details = Details {
            qos: Some(cast::NORMAL.0.to_owned()),
            name: Some(name),
            exit_code: Some(if state == JobState::Completed { "0:0" } else { "0:125" }.to_owned()),
            submitted_at: Some(started_at),
            time_limit_minutes: Some(24 * 60),
            nodes: Some(1),
            cpus: Some(8),
            memory_mib: Some(memory_gib * 1024),
            readings: Readings {
                peak_memory_mib: Some(peak_gib * 1024),
                cpu_seconds: Some(elapsed * 7),
                ..Readings::default()
            },
            ..Details::default()
        };
        let (submit, end) = (Some(started_at), Some(started_at + Duration::seconds(elapsed)));
        let segments = vec![Segment {
            state,
            elapsed,
            billing: 8.max(memory_gib / 4),
            tres: None,
            computed_from: None,
            submit,
            end,
        }];
        RunReport {
            wckey: None,
            job: workload.spare_id(started_at, 1) as i64,
            started_at,
            user: MEMBER.to_owned(),
            account: PROJECT.to_owned(),
            partition: PARTITIONS[STANDARD].name.to_owned(),
            facts: RunFacts { details, segments, ..RunFacts::default() },
            already_runs: false,
        }
    };
    let regrid = (1..=6).map(|day| {
        run(day * 24 + 2, format!("regrid-{:02}", 7 - day), JobState::Completed, [200, 19])
    });
    let tiles =
        (0..4).map(|turn| run(6 + turn * 2, "tiles".to_owned(), JobState::OutOfMemory, [16, 16]));
    regrid.chain(tiles).collect()
}
