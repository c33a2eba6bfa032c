//! "What if": what a job would cost, and when it would start on the present queue.

use chrono::{DateTime, Duration, Utc};
use purser_domain::amount::counted;
use purser_domain::duration::describe;
use purser_domain::plan::{Funding, Hardware, PlannedStart, Quote, WhatIf};
use purser_domain::price::{MAX_TIME_LIMIT_MINUTES, Size};
use purser_domain::run::Details;
use purser_domain::snapshot::QueuedJob;
use purser_domain::{Minutes, ProjectId, Rate, Resource};
use purser_sim::{Event, Job, Policy, Simulator};

use crate::checks::Checks;
use crate::clusters::partitions::{self, Partition};
use crate::clusters::snapshots::{self, Taken};
use crate::ledger::admission;
use crate::ledger::tariff::Tariff;
use crate::{Actor, Portal, Result, projects};

/// What Slurm shows for a job without a limit.
const NO_LIMIT_MINUTES: i64 = 365 * 24 * 60;
const ASKED: u64 = u64::MAX;

pub async fn what_if(portal: &Portal, actor: &Actor, job: &WhatIf) -> Result<Quote> {
    let partition = partitions::get(portal, actor, job.partition).await?;
    check(job, &partition)?;
    let project = match &job.project {
        Some(name) => Some(projects::get(portal, actor, name).await?.id),
        None => None,
    };
    let now = portal.now();
    let size = Size { cpus: job.cpus, memory_mib: job.memory_gib * 1024, gpus: job.gpus };
    let billing = partition.weights.unwrap_or_default().billing(size);

    let mut tx = portal.db.begin().await?;
    let tariff = Tariff::read(&mut tx, partition.cluster_id).await?;
    let rate = tariff.rate(partition.id, &Details::default(), now);
    let cost = rate.hold(billing, job.time_limit_minutes);
    tx.rollback().await?;
    let funding = match project {
        Some(project) => {
            Some(funding(portal, actor, project, &partition, rate, billing, cost).await?)
        }
        None => None,
    };

    let unknown = |because: &str| PlannedStart::Unknown { because: because.to_owned() };
    let start = match (partition.hardware, snapshots::queue(portal, partition.cluster_id).await?) {
        (None, _) => unknown("A manager has not yet entered the size of this partition."),
        (_, None) => unknown("The portal has not yet been sent this cluster's queue."),
        (Some(hardware), Some(snapshot)) => plan(job, &partition, hardware, &snapshot, now),
    };
    let time_limit_minutes = job.time_limit_minutes;
    Ok(Quote {
        resource: partition.resource,
        billing,
        has_weights: partition.weights.is_some(),
        time_limit_minutes,
        rate,
        cost,
        funding,
        start,
    })
}

/// Whether the project could pay `cost` now.
pub(crate) async fn funding(
    portal: &Portal,
    actor: &Actor,
    project: ProjectId,
    partition: &Partition,
    rate: Rate,
    billing: i64,
    cost: Minutes,
) -> Result<Funding> {
    let mut tx = portal.db.begin().await?;
    let tariff = Tariff::read(&mut tx, partition.cluster_id).await?;
    let room =
        admission::room_now(&mut tx, &tariff, actor, project, partition.id, portal.now()).await?;
    tx.rollback().await?;
    Ok(match fund(room, rate, billing, cost) {
        Funding::Short { .. } | Funding::NoAllocation if !tariff.enforces(project) => {
            Funding::NotNeeded
        }
        verdict => verdict,
    })
}

fn fund(room: Option<admission::Room>, rate: Rate, billing: i64, cost: Minutes) -> Funding {
    match room {
        Some(room) if room.allocation.is_some() => match room.refuses(cost) {
            None => Funding::Covered { available_after: room.available - cost },
            Some(_) => Funding::Short {
                available: room.available,
                longest_limit_minutes: rate.longest_limit(billing, room.available),
            },
        },
        Some(room) if room.refuses(cost).is_some() => Funding::NoAllocation,
        _ => Funding::NotNeeded,
    }
}

fn check(job: &WhatIf, partition: &Partition) -> Result<()> {
    let mut checks = Checks::default();
    checks
        .within("cpus", job.cpus, 1..=100_000_000)
        .within("gpus", job.gpus, 0..=1_000_000)
        .within("memory_gib", job.memory_gib, 0..=1_000_000_000)
        .within("time_limit_minutes", job.time_limit_minutes, 1..=MAX_TIME_LIMIT_MINUTES)
        .finish()?;
    let Some(hardware) = partition.hardware else { return Ok(()) };
    let name = &partition.name;
    for (field, asked, per_node, noun) in [
        ("cpus", job.cpus, hardware.cores_per_node, "core"),
        ("gpus", job.gpus, hardware.gpus_per_node, "GPU"),
    ] {
        let all = hardware.nodes * per_node;
        let remedy = format!("{name} has {}. Ask for that many or fewer", counted(all, noun));
        checks.that(asked <= all, field, remedy);
    }
    let memory = hardware.nodes * hardware.memory_gib_per_node;
    let remedy = format!("{name} has {memory} GiB of memory in all. Ask for that much or less");
    checks.that(memory == 0 || job.memory_gib <= memory, "memory_gib", remedy);
    if let Some(most) = hardware.max_time_minutes {
        let remedy = format!("{name} allows {}. Ask for that long or less", describe(most * 60));
        checks.that(job.time_limit_minutes <= most, "time_limit_minutes", remedy);
    }
    checks.finish()
}

/// EASY backfilling, with every job running to its limit and this one last in the queue.
fn plan(
    job: &WhatIf,
    partition: &Partition,
    hardware: Hardware,
    snapshot: &Taken<Vec<QueuedJob>>,
    now: DateTime<Utc>,
) -> PlannedStart {
    // The simulator has one kind of processor, so each job counts as the share of the partition
    // that its scarcest part takes, in cores.
    let cores = hardware.nodes * hardware.cores_per_node;
    let as_cores = |asked: i64, per_node: i64| match per_node {
        0 => 0,
        _ => (asked.saturating_mul(hardware.cores_per_node) + per_node - 1) / per_node,
    };
    let simulated = |id, submit: DateTime<Utc>, [cpus, gpus, memory]: [i64; 3], minutes: i64| {
        let gpus = if partition.resource == Resource::Gpu { gpus } else { 0 };
        let share = cpus
            .max(as_cores(gpus, hardware.gpus_per_node))
            .max(as_cores(memory, hardware.memory_gib_per_node));
        let limit = minutes.clamp(1, MAX_TIME_LIMIT_MINUTES) * 60;
        let processors = share.clamp(1, u32::MAX.into()) as u32;
        Job { id, submit: submit.min(now).timestamp(), processors, limit, runtime: limit }
    };

    let mut simulator = Simulator::new(cores as u32, Policy::Easy, now.timestamp());
    let (mut running, mut waiting) = (0, 0);
    let others = snapshot.content.iter().filter(|it| it.first_partition() == partition.name);
    for (id, other) in (0..).zip(others) {
        let minutes = other.time_limit_minutes.or(hardware.max_time_minutes);
        let size = [other.cpus, other.gpus, other.memory_mib / 1024];
        let job = simulated(id, other.submitted_at, size, minutes.unwrap_or(NO_LIMIT_MINUTES));
        match other.started_at {
            Some(started) => {
                simulator.resume(job, started.min(now).timestamp());
                running += 1;
            }
            // A job that is larger than the partition never starts, and delays nobody.
            None => waiting += usize::from(simulator.submit(job).is_ok()),
        }
    }
    let asked = simulated(ASKED, now, [job.cpus, job.gpus, job.memory_gib], job.time_limit_minutes);
    let start = simulator.submit(asked).ok().and_then(|()| {
        std::iter::from_fn(|| simulator.next_event(i64::MAX)).find_map(|event| match event {
            Event::Started { job, at } if job.id == ASKED => Some(at),
            _ => None,
        })
    });
    let wait_seconds = start.map(|at| at - now.timestamp());
    match wait_seconds
        .and_then(|it| Some((it, now.checked_add_signed(Duration::try_seconds(it)?)?)))
    {
        Some((wait_seconds, at)) => {
            let queue_age_seconds = (now - snapshot.taken_at).num_seconds().max(0);
            PlannedStart::At { at, wait_seconds, running, waiting, queue_age_seconds }
        }
        None => PlannedStart::Unknown { because: "It would never start on this queue.".to_owned() },
    }
}
