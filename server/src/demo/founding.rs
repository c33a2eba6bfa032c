//! Sets the centre up and plays its first year, through the same use cases as a real one.

use anyhow::Result;
use chrono::{DateTime, Duration, Utc};
use purser_domain::scheduler::Mode;
use purser_domain::{Factor, JobState, Minutes, Resource, Role};
use purser_service::accounts::people;
use purser_service::clusters::partitions::{self, Description};
use purser_service::import::statistics;
use purser_service::ledger::credit::{self, Movement};
use purser_service::ledger::factors::{self, NewFactor, Subject};
use purser_service::ledger::report::report_runs;
use purser_service::ledger::{allocate, categories, overdraft, refund};
use purser_service::members::roster;
use purser_service::paging::Paging;
use purser_service::queries::jobs;
use purser_service::{Actor, Portal, clusters, projects, staff};

use super::cast::{self, CLUSTER, NEW, PARTITIONS, PEOPLE, PROJECTS, Story};
use super::cluster::{Cluster, Happening};
use super::workload::{Workload, time};
use super::{actor, awards};

/// The last days go job by job through holds. The rest of the year is booked as an import would.
const ENFORCED_FOR: Duration = Duration::days(5);
const HISTORY_BATCH: usize = 2000;

pub async fn found(portal: &Portal, workload: Workload) -> Result<Cluster> {
    let (first_hour, began) = (workload.first_hour, workload.began);
    let enforced_from = began - ENFORCED_FOR;
    let simulation = tokio::task::spawn_blocking(move || {
        let mut cluster = Cluster::empty(workload, first_hour);
        let mut history = cluster.simulate(enforced_from)?;
        history.retain(|run| run.ended.is_some());
        let allocations = awards::allocations(&cluster.workload, &history, enforced_from);
        anyhow::Ok((cluster, history, allocations))
    });

    let at_first = &portal.at(first_hour);
    install_machine(at_first).await?;
    enrol_people(at_first).await?;
    let (mut cluster, history, allocations) = simulation.await??;
    let manager = &actor(portal, cast::MANAGER).await?;
    for allocation in allocations {
        allocate::create(at_first, manager, &allocation).await?;
    }
    // Two lanes that share no project keep both the server and the database busy.
    let (even, odd): (Vec<_>, _) = history.into_iter().partition(|run| run.job.project % 2 == 0);
    tokio::try_join!(book(portal, &even), book(portal, &odd))?;
    manage_the_year(portal, manager, enforced_from).await?;
    statistics::refresh(portal).await?;

    cluster.begin_enforcing();
    super::estimates::seed(portal, &mut cluster).await?;
    cluster.run_until(portal, portal.now()).await?;
    Ok(cluster)
}

async fn book(portal: &Portal, history: &[Happening]) -> Result<()> {
    let scheduler = &actor(portal, cast::SCHEDULER).await?;
    for runs in history.chunks(HISTORY_BATCH) {
        let then = runs.last().and_then(|run| run.ended).map_or(portal.now(), time);
        let reports = runs.iter().map(Happening::report).collect();
        report_runs(&portal.at(then), scheduler, CLUSTER, reports).await?;
    }
    Ok(())
}

async fn install_machine(portal: &Portal) -> Result<()> {
    let system = &Actor::system();
    clusters::get_or_create(portal, system, CLUSTER).await?;
    people::make_scheduler(portal, system, CLUSTER).await?;
    clusters::set_mode(portal, system, CLUSTER, None, Mode::Enforce).await?;
    let mut factors = vec![(Subject::Qos, cast::SCAVENGER.0, cast::SCAVENGER.1)];
    for (index, partition) in PARTITIONS.iter().enumerate() {
        let id = partitions::get_or_create(portal, system, CLUSTER, partition.name).await?;
        let description = Description {
            hardware: Some(partition.hardware),
            weights: Some(partition.billing_weights()),
        };
        partitions::describe(portal, system, id, description).await?;
        if index != NEW {
            partitions::confirm(portal, system, id, partition.resource).await?;
        }
        factors.extend((partition.factor != Factor::ONE).then_some((
            Subject::Partition,
            partition.name,
            partition.factor,
        )));
    }
    for (subject, name, factor) in factors {
        let (cluster, name) = (CLUSTER.to_owned(), name.to_owned());
        factors::set(
            portal,
            system,
            &NewFactor { cluster, subject, name, factor, valid_from: None, valid_until: None },
            false,
        )
        .await?;
    }
    for (category, resource, hours) in [
        ("research", Resource::Cpu, 20_000_000),
        ("startup", Resource::Cpu, 750_000),
        ("startup", Resource::Gpu, 75_000),
        ("education", Resource::Cpu, 100_000),
    ] {
        categories::cap(portal, system, category, resource, Some(Minutes::from_hours(hours)))
            .await?;
    }
    Ok(())
}

async fn enrol_people(portal: &Portal) -> Result<()> {
    let system = &Actor::system();
    for person in PEOPLE {
        let role = person.role.parse::<Role>().ok();
        people::add(portal, system, person.user).await?;
        staff::describe(portal, system, person.user, None, role.as_slice()).await?;
    }
    for (index, project) in PROJECTS.iter().enumerate() {
        for (rank, member) in cast::members(index).iter().enumerate() {
            roster::add_member(portal, system, project.name, member, rank == 0).await?;
        }
        projects::describe(
            portal,
            system,
            project.name,
            Some(project.title),
            project.story == Story::Exempt,
        )
        .await?;
    }
    Ok(())
}

/// The supplements, transfers and refunds that a year brings.
async fn manage_the_year(portal: &Portal, manager: &Actor, now: DateTime<Utc>) -> Result<()> {
    let days_ago = |days| portal.at(now - Duration::days(days));
    let movement = |hours, reason: &str| Movement {
        amount: Minutes::from_hours(hours),
        reason: reason.to_owned(),
        retry_key: Some(reason.replace(' ', "-")),
    };
    let current =
        async |project| anyhow::Ok(super::current(portal, project, Resource::Cpu).await?.id);

    let climate = current("climate").await?;
    let supplement = movement(400_000, "Supplement for the high-resolution ensemble");
    credit::grant(&days_ago(70), manager, climate, &supplement).await?;
    let transfer = movement(120_000, "Unused while the new mesh is built");
    credit::transfer(
        &days_ago(18),
        manager,
        (current("wind").await?, current("plasma").await?),
        &transfer,
    )
    .await?;
    let overdraft = movement(50_000, "Bridge until the renewal");
    overdraft::grant(
        &days_ago(2),
        manager,
        current("turbulence").await?,
        now + Duration::days(40),
        &overdraft,
    )
    .await?;

    let timed_out = jobs::Filter {
        allocation: Some(climate),
        state: Some(JobState::Timeout),
        ..Default::default()
    };
    let found = jobs::list(portal, manager, &timed_out, &Paging::first(200)).await?;
    let is_small = |debit| (Minutes(1)..=Minutes::from_hours(1000)).contains(&debit);
    if let Some(job) = found.items.iter().find(|job| is_small(job.debit)) {
        let outage = Movement {
            amount: job.debit,
            retry_key: None,
            ..movement(0, "Stalled by a file system outage")
        };
        refund::refund(&portal.at(now), &actor(portal, cast::HELPDESK).await?, job.id, &outage)
            .await?;
    }
    Ok(())
}
