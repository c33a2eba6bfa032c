//! Checks whether a job fits the reservation that it names.

use std::collections::HashSet;

use chrono::Duration;
use purser_domain::amount::counted;
use purser_domain::calendar::moment;
use purser_domain::duration::slurm_limit;
use purser_domain::snapshot::Reservation;
use purser_domain::why::Cause::*;
use purser_slurm::hostlist;

use super::timing::announce;
use super::{Cluster, Job};
use crate::clue::Clue;
use crate::format::code;

/// The nodes of the job's partition that a reservation holds.
fn nodes<'a>(cluster: &'a Cluster, job: &Job<'a>, of: &Reservation) -> Option<HashSet<&'a str>> {
    let list = of.properties.get("Nodes")?;
    let named: HashSet<String> = hostlist::expand(list)?.into_iter().collect();
    let own = cluster.nodes_of(job.partition).map(|node| node.name.as_str());
    Some(own.filter(|name| list == "ALL" || named.contains(*name)).collect())
}

pub fn misfit(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let (all, name) = (cluster.snapshot.reservations.as_ref()?, job.request.text("reservation")?);
    // With `FLEX` or `ANY_NODES`, a job may reach beyond its reservation.
    let own = all.iter().find(|known| {
        known.name == name && !known.has_flag("FLEX") && !known.has_flag("ANY_NODES")
    })?;
    let (reserved, name) = (nodes(cluster, job, own)?, code(name));
    let (have, needed) = (reserved.len() as i64, job.shape.nodes);
    if have < needed {
        let partition = code(&job.partition.name);
        let (message, fix) = match have {
            0 => (
                format!("{name} has no node of {partition}."),
                "Name the reservation's partition with `--partition`.",
            ),
            _ => (
                format!(
                    "The job needs {needed} nodes, and {name} has {} of {partition}.",
                    counted(have, "node")
                ),
                "Ask for no more than the reservation has.",
            ),
        };
        let clue = Clue::new(UnsatisfiableRequest, "outside-reservation", message, fix);
        return Some(clue.warning().at_option(job.request, &["nodes", "partition", "reservation"]));
    }

    let start = own.starts_at.max(cluster.now);
    let (left, limit) =
        ((own.ends_at - start).num_minutes(), job.shape.minutes.unwrap_or(i64::MAX));
    let end = start + Duration::minutes(limit.min(left));
    let outage = all.iter().find(|other| {
        let is_closed =
            |closed: HashSet<&str>| (reserved.difference(&closed).count() as i64) < needed;
        other.name != own.name
            && other.has_flag("MAINT")
            && (other.starts_at < end && start < other.ends_at)
            && nodes(cluster, job, other).is_some_and(is_closed)
    });
    if let Some(outage) = outage {
        let message = format!(
            "Maintenance takes the nodes of {name}, and no job starts that would reach into it."
        );
        let clue = Clue::new(
            Maintenance,
            "maintenance-in-reservation",
            message,
            "Plan around it, or ask the centre to move the reservation.",
        );
        return Some(
            clue.warning()
                .facts([announce(cluster, outage)])
                .at_option(job.request, &["reservation"]),
        );
    }
    (0 < left && left < limit).then(|| {
        let message = format!(
            "{name} ends on {}, before the job's time limit, and its jobs are stopped then.",
            moment(own.ends_at, cluster.zone)
        );
        let fix = format!("Make sure that it needs no more than `--time={}`.", slurm_limit(left));
        Clue::new(TimeOverLimit, "outlasts-reservation", message, fix)
            .warning()
            .at_option(job.request, &["time", "reservation"])
    })
}
