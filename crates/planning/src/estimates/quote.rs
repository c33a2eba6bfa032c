//! The short form of an estimate: a job's cost and its likely start, without alternatives.

use purser_domain::amount::counted;
use purser_domain::duration::describe;
use purser_domain::estimate::Question;
use purser_domain::plan::{PlannedStart, Quote, WhatIf};
use purser_domain::price::MAX_TIME_LIMIT_MINUTES;
use purser_estimate::live::Start;
use purser_ledger::clusters;
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Partition;
use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result, turns};

use super::cluster_context::ClusterContext;
use super::funding;
use super::request::Options;

pub async fn of(portal: &Portal, actor: &Actor, job: &WhatIf) -> Result<Quote> {
    let partition = partitions::get(portal, actor, job.partition).await?;
    check(job, &partition)?;
    let options = Options::of(&Question {
        account: job.project.clone(),
        partition: Some(partition.name),
        cpus: Some(job.cpus),
        gpus: Some(job.gpus),
        memory_mib: Some(job.memory_gib * 1024),
        time_limit_minutes: Some(job.time_limit_minutes),
        ..Question::default()
    })?;
    let cluster = clusters::get(portal, actor, &partition.cluster).await?;
    let turn = turns::for_questions(portal, actor).await?;
    let context = ClusterContext::of(portal, actor, &cluster, job.project.as_deref()).await?;
    let (placed, context) = turn.run(move || (context.place(options, None), context)).await?;
    let mut placed = placed?;
    let project = funding::project(portal, actor, &placed).await?.filter(|_| job.project.is_some());
    funding::follow_ladder(portal, actor, project, (&mut placed, &context)).await?;
    let funding = funding::of(portal, actor, project, &placed).await?;
    let money = funding::in_money(portal, actor, project, &placed).await?;
    turn.run(move || Quote {
        resource: placed.rate().resource,
        billing: placed.job.billing,
        has_weights: placed.partition.weights.is_some() || !placed.rate().weighs_billing(),
        time_limit_minutes: placed.job.time_limit_minutes,
        rate: placed.rate().page,
        arithmetic: placed.arithmetic(),
        cost: placed.cost,
        range: placed.range,
        funding,
        money,
        start: match context.start(&placed.queued) {
            _ if !placed.refusal.is_empty() => {
                PlannedStart::Unknown { because: placed.refusal.join(" ") }
            }
            Start::Likely(prospect) => PlannedStart::At {
                at: context.known.after(prospect.wait.p50),
                wait_seconds: prospect.wait.p50,
                running: prospect.ahead.running,
                waiting: prospect.ahead.waiting,
                queue_age_seconds: context.known.basis().queue_age_seconds.unwrap_or(0),
            },
            start => PlannedStart::Unknown {
                because: context.known.timing(&start, context.rules.zone).reasons.join(" "),
            },
        },
    })
    .await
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
