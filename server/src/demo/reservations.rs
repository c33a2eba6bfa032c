//! Reservations in each state, maintenance, and an agent that grants them.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Duration, Utc};
use purser_domain::reservation::{Grant, NAME_PREFIX, Order};
use purser_domain::run::{Details, RunFacts, Segment};
use purser_domain::snapshot::{Reservation, Snapshot};
use purser_domain::{JobState, ReservationId};
use purser_service::clusters::{self, snapshots};
use purser_service::ledger::report::{RunReport, report_runs};
use purser_service::reservations::ask::{self, NewReservation};
use purser_service::reservations::decide::{self, Decision, Proposal};
use purser_service::reservations::schedule::{Every, Repeat};
use purser_service::reservations::{self, orders, read};
use purser_service::status::announcements::{self, NewAnnouncement};
use purser_service::status::maintenance::{self, NewMaintenance};
use purser_service::{Portal, settings};

use super::actor;
use super::cast::{self, CLUSTER, HELPDESK, MANAGER, MEMBER, PROJECTS, SCHEDULER};
use super::workload::Workload;

/// Safe to repeat: each step is skipped if it has been taken.
pub async fn seed(portal: &Portal) -> Result<()> {
    let began: DateTime<Utc> =
        settings::get(portal, super::BEGAN).await?.unwrap_or_default().parse()?;
    let at = |day, hour| {
        purser_domain::Calendar::UTC.midnight(began.date_naive())
            + Duration::days(day)
            + Duration::hours(hour)
    };
    let manager = &actor(portal, MANAGER).await?;
    let ask = async |day, new: NewReservation| -> Result<Option<ReservationId>> {
        let project = PROJECTS.iter().position(|project| project.name == new.project).unwrap_or(0);
        let lead = actor(portal, &cast::members(project)[0]).await?;
        let new =
            NewReservation { retry_key: Some(format!("demo{}", new.starts_at.timestamp())), ..new };
        let (id, _) = ask::create(&portal.at(at(day, 9)), &lead, &new).await?;
        Ok((read::get(portal, manager, id).await?.revision == 1).then_some(id))
    };
    let wish = |project: &str, partition: &str, nodes, (starts_at, ends_at), reason: &str| {
        NewReservation {
            project: project.to_owned(),
            partition: partition.to_owned(),
            reason: reason.to_owned(),
            nodes,
            starts_at,
            ends_at,
            ..NewReservation::default()
        }
    };

    let course = wish(
        "climate",
        "standard",
        2,
        (at(-12, 9), at(-12, 17)),
        "A one-day course: twenty students run the ocean model.",
    );
    if let Some(id) = ask(-24, course).await? {
        decide::approve(&portal.at(at(-23, 10)), manager, id, &Decision::default()).await?;
        follow(&portal.at(at(-23, 10))).await?;
        let name = read::get(portal, manager, id).await?.blocks.remove(0).name;
        let jobs = [(9, 3), (10, 2), (13, 4), (14, 2)]
            .map(|(hour, hours)| course_job(began, &name, at(-12, hour), hours));
        let evening = &portal.at(at(-12, 17));
        report_runs(evening, &actor(portal, SCHEDULER).await?, CLUSTER, jobs.into()).await?;
        reservations::upkeep(evening).await?;
    }
    let nights = NewReservation {
        repeat: Some(Repeat { every: Every::Day, times: 3 }),
        ..wish(
            "climate",
            "large-mem",
            1,
            (at(9, 20), at(10, 2)),
            "Each night of the field campaign, the day's soundings go into the next morning's forecast.",
        )
    };
    if let Some(id) = ask(-4, nights).await? {
        decide::approve(&portal.at(at(-3, 10)), manager, id, &Decision::default()).await?;
    }
    let scaling = wish(
        "quarks",
        "standard",
        32,
        (at(12, 8), at(12, 20)),
        "A scaling study for a paper. The timings need nodes that nobody else uses.",
    );
    ask(-1, scaling).await?;
    let workshop = wish(
        "climate",
        "standard",
        4,
        (at(16, 9), at(16, 13)),
        "A live demonstration at the department's open day.",
    );
    if let Some(id) = ask(-2, workshop).await? {
        let reason = "Mornings are the busiest. The afternoon delays far fewer jobs.".to_owned();
        let later = Proposal {
            starts_at: at(16, 14),
            ends_at: at(16, 18),
            nodes: None,
            reason,
            revision: None,
        };
        decide::propose(&portal.at(at(-1, 11)), manager, id, &later).await?;
    }

    let outage = NewMaintenance {
        cluster: CLUSTER.to_owned(),
        partition: None,
        starts_at: at(6, 6),
        ends_at: at(6, 14),
        title: "Upgrade of the scratch file system".to_owned(),
        details: "Logins stay open, but /scratch is away. Queued jobs keep their place.".to_owned(),
    };
    maintenance::save(portal, manager, None, &outage).await?;
    let news = NewAnnouncement {
        title: "Applications for next year's large allocations are open".to_owned(),
        details: "Ask under Requests. The help desk can help with the estimate.".to_owned(),
        starts_at: Some(at(-5, 9)),
        ends_at: Some(at(21, 0)),
        ..NewAnnouncement::default()
    };
    announcements::save(portal, &actor(portal, HELPDESK).await?, None, &news).await?;

    let properties = [("Nodes", "gpu-11,gpu-12"), ("Users", "root")]
        .map(|(name, text)| (name.to_owned(), text.to_owned()));
    let outside = Reservation {
        name: "vendor-test".to_owned(),
        starts_at: at(4, 8),
        ends_at: at(4, 18),
        node_count: 2,
        properties: properties.into(),
    };
    record(portal, vec![outside]).await?;
    follow(portal).await
}

fn course_job(
    began: DateTime<Utc>,
    reservation: &str,
    start: DateTime<Utc>,
    hours: i64,
) -> RunReport {
    let (elapsed, end) = (hours * 3600, Some(start + Duration::hours(hours)));
    let segment = Segment {
        state: JobState::Completed,
        elapsed,
        billing: 64,
        tres: None,
        computed_from: None,
        submit: Some(start),
        end,
    };
    let details = Details {
        reservation: Some(reservation.to_owned()),
        name: Some("course".to_owned()),
        nodes: Some(1),
        cpus: Some(64),
        time_limit_minutes: Some(hours * 60),
        ..Details::default()
    };
    RunReport {
        wckey: None,
        job: Workload::new(began).spare_id(start, 3) as i64,
        started_at: start,
        user: MEMBER.to_owned(),
        account: "climate".to_owned(),
        partition: "standard".to_owned(),
        already_runs: false,
        facts: RunFacts { details, segments: vec![segment], ..RunFacts::default() },
    }
}

async fn record(portal: &Portal, reservations: Vec<Reservation>) -> Result<()> {
    let snapshot = Snapshot {
        taken_at: portal.now(),
        reservations: Some(reservations),
        ..Snapshot::default()
    };
    Ok(snapshots::record(portal, &actor(portal, SCHEDULER).await?, CLUSTER, snapshot).await?)
}

/// Carries out the portal's orders as the agent and Slurm would. The made-up jobs ignore them.
pub async fn follow(portal: &Portal) -> Result<()> {
    let scheduler = &actor(portal, SCHEDULER).await?;
    let stored =
        snapshots::reservations(portal, clusters::get(portal, scheduler, CLUSTER).await?.id)
            .await?;
    let stored = stored.map(|stored| stored.content).unwrap_or_default();
    let mut made: Vec<Reservation> =
        stored.iter().filter(|known| !known.name.starts_with(NAME_PREFIX)).cloned().collect();
    let mut grants = Vec::new();
    for order in orders::list(portal, scheduler, CLUSTER).await? {
        let mut grant = Grant {
            name: order.name.clone(),
            revision: order.revision,
            exists: order.is_wanted,
            ..Grant::default()
        };
        if order.is_wanted {
            let reservation = make(&order, &made);
            (grant.nodes, grant.node_list) =
                (reservation.node_count, reservation.properties.get("Nodes").cloned());
            // The portal adds its maintenance to the snapshot itself.
            made.extend(order.holder.is_some().then_some(reservation));
        }
        grants.push(grant);
    }
    orders::report(portal, scheduler, CLUSTER, &grants).await?;
    if !stored.iter().filter(|known| !known.has_flag("MAINT")).eq(&made) {
        record(portal, made).await?;
    }
    Ok(())
}

/// Makes a reservation on the partition's last nodes that no other one has at that time.
fn make(order: &Order, made: &[Reservation]) -> Reservation {
    let rivals = made.iter().filter(|other| {
        order.holder.is_some() && other.starts_at < order.ends_at && order.starts_at < other.ends_at
    });
    let taken: BTreeSet<&str> = rivals
        .filter_map(|other| other.properties.get("Nodes"))
        .flat_map(|list| list.split(','))
        .collect();
    let mut nodes = super::why::nodes(&[]);
    nodes.retain(|node| {
        order.partition.as_ref().is_none_or(|name| node.partitions.contains(name))
            && !taken.contains(&*node.name)
    });
    let spare =
        order.holder.as_ref().map_or(0, |holder| nodes.len().saturating_sub(holder.nodes as usize));
    let names: Vec<String> = nodes.into_iter().skip(spare).map(|node| node.name).collect();
    let holder = order.holder.iter().flat_map(|holder| {
        [("Accounts", holder.account.clone()), ("Users", holder.users.join(","))]
    });
    let properties = holder.chain([("Nodes", names.join(","))]).filter(|pair| !pair.1.is_empty());
    Reservation {
        name: order.name.clone(),
        starts_at: order.starts_at,
        ends_at: order.ends_at,
        node_count: names.len() as i64,
        properties: properties.map(|(name, text)| (name.to_owned(), text)).collect(),
    }
}
