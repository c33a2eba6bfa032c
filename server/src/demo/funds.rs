//! A department whose credit a small project draws on, an owner of nodes, a cost limit, and someone who asks to join.

use anyhow::{Context, Result};
use chrono::{DateTime, Duration, Months, Utc};
use purser_domain::scheduler::{RunRow, Settlement};
use purser_domain::{JobState, Minutes, Month, Resource};
use purser_service::ledger::allocate::{self, NewAllocation};
use purser_service::ledger::scheduler;
use purser_service::members::joining::{self, NewJoinRequest};
use purser_service::members::roster;
use purser_service::organisations::edit::Placement;
use purser_service::organisations::{self, edit};
use purser_service::projects::monthly_limit::{self, NewLimit};
use purser_service::projects::owned_nodes::{self, MonthlyGrant, NewOwnedNodes};
use purser_service::{Actor, Portal, projects, queries};

use super::cast::{CLUSTER, LARGE_MEMORY, MANAGER, PARTITIONS, STANDARD};

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let (manager, month) =
        (&super::actor(portal, MANAGER).await?, Month::from(portal.today().await?));
    let calendar = portal.rules().await?.calendar;
    let all = organisations::list(portal, manager).await?;
    let department = all
        .iter()
        .find(|one| one.name == "Energy and Flow")
        .context("the cast has this department")?;
    edit::set_account(portal, manager, department.id, "energy").await?;
    let first = month.previous().first_day();
    let pot = NewAllocation {
        project: "energy".to_owned(),
        resource: Resource::Cpu,
        category: "research".to_owned(),
        starts_at: calendar.midnight(first),
        ends_at: calendar.midnight(first + Months::new(12)),
        partitions: Vec::new(),
        fund: Default::default(),
        amount: Minutes(40_000 * 60),
        reason: "For the department's small projects".to_owned(),
        carry_over_percent: 0,
        cutover: None,
        retry_key: Some("demo-energy".to_owned()),
    };
    allocate::create(portal, manager, &pot).await?;
    small_project(portal, manager, (&department.name, pot.starts_at)).await?;

    if queries::owned_nodes::list(portal, manager, "genomes").await?.is_empty() {
        let partition = &PARTITIONS[LARGE_MEMORY];
        let nodes = NewOwnedNodes {
            name: "Large-memory nodes".to_owned(),
            cluster: CLUSTER.to_owned(),
            partition: Some(partition.name.to_owned()),
            cores: partition.hardware.nodes * partition.hardware.cores_per_node,
            first_day: month.previous().previous().first_day(),
            last_day: month.last_day() + Months::new(40),
            monthly_grant: Some(MonthlyGrant::default()),
            ..NewOwnedNodes::default()
        };
        owned_nodes::add(portal, manager, "genomes", &nodes).await?;
    }
    monthly_limit::set(
        portal,
        manager,
        "wind",
        &NewLimit { amount: Some("5000".to_owned()), currency: None },
    )
    .await?;
    let message = Some("I help with the exercises this term.".to_owned());
    joining::ask(
        portal,
        &super::actor(portal, "puffin").await?,
        &NewJoinRequest { project: "hpc101".to_owned(), message },
    )
    .await?;
    Ok(())
}

/// It has no allocation of its own. Its few jobs have ids below those of the simulated cluster.
async fn small_project(
    portal: &Portal,
    manager: &Actor,
    (department, since): (&str, DateTime<Utc>),
) -> Result<()> {
    let (project, lead) = ("tides", "walrus");
    roster::add_member(portal, manager, project, lead, true).await?;
    projects::describe(portal, manager, project, Some("Tidal turbines, a pilot study"), false)
        .await?;
    edit::move_project(
        portal,
        manager,
        project,
        &Placement { parent: Some(department.to_owned()), since: None },
    )
    .await?;
    let runs = (1..=12).map(|number| {
        let (started_at, seconds) = (since + Duration::hours(50 * number), 3600 * (3 + number % 4));
        RunRow {
            job: 90_000 + number,
            started_at,
            submitted_at: Some(started_at),
            ended_at: Some(started_at + Duration::seconds(seconds)),
            user: lead.to_owned(),
            account: project.to_owned(),
            partition: PARTITIONS[STANDARD].name.to_owned(),
            name: Some("rotor".to_owned()),
            state: Some(JobState::Completed),
            elapsed_seconds: Some(seconds),
            time_limit_minutes: Some(8 * 60),
            billing: Some(64),
            cpus: Some(64),
            nodes: Some(1),
            ..RunRow::default()
        }
    });
    scheduler::settle(
        portal,
        &Actor::system(),
        CLUSTER,
        Settlement { runs: runs.collect(), settled_until: None },
    )
    .await?;
    Ok(())
}
