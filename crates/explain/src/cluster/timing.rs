//! Finds what will delay a valid job: nodes that are down, maintenance and dependencies.

use std::collections::HashSet;

use purser_domain::calendar::moment;
use purser_domain::duration::slurm_limit;
use purser_domain::snapshot::{Node, PartitionState, Reservation};
use purser_domain::why::Cause::*;
use purser_domain::why::Severity;
use purser_slurm::hostlist;

use super::{Cluster, Job, is_up};
use crate::clue::Clue;
use crate::format::{code, list, time};

pub fn clues(cluster: &Cluster, job: &Job) -> Vec<Clue> {
    let finders = [out_of_service, maintenance, super::reserved::misfit, forgotten_dependency];
    finders.into_iter().filter_map(|find| find(cluster, job)).collect()
}

/// The next maintenance. Given a partition and a count of nodes, the next that leaves fewer free.
pub fn next_maintenance<'a>(
    cluster: &'a Cluster,
    job: Option<(&PartitionState, i64)>,
) -> Option<&'a Reservation> {
    let blocks = |reservation: &Reservation| {
        let Some((partition, needed)) = job else { return true };
        let nodes = reservation
            .properties
            .get("Nodes")
            .filter(|list| *list != "ALL")
            .and_then(|list| hostlist::expand(list));
        let Some(reserved) = nodes.map(HashSet::<String>::from_iter) else { return true };
        (cluster.nodes_of(partition).filter(|node| !reserved.contains(&node.name)).count() as i64)
            < needed
    };
    let all = cluster.snapshot.reservations.iter().flatten();
    let coming = all.filter(|window| window.ends_at > cluster.now && window.has_flag("MAINT"));
    coming.filter(|window| blocks(window)).min_by_key(|window| window.starts_at)
}

pub fn announce(cluster: &Cluster, reservation: &Reservation) -> String {
    format!(
        "The maintenance {} lasts from {} to {}.",
        code(&reservation.name),
        moment(reservation.starts_at, cluster.zone),
        moment(reservation.ends_at, cluster.zone)
    )
}

pub fn maintenance(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let next = next_maintenance(cluster, Some((job.partition, job.shape.nodes)))
        .filter(|_| job.request.text("reservation").is_none())?;
    let (left, limit) =
        ((next.starts_at - cluster.now).num_minutes(), job.shape.minutes.unwrap_or(i64::MAX));
    if limit <= left {
        return None;
    }
    let (message, fix) = match left {
        ..10 => (
            "Its nodes are under maintenance, or about to be.".to_owned(),
            "Leave it to start afterwards.".to_owned(),
        ),
        _ => (
            format!(
                "A maintenance begins in {}, before the job's time limit would be over. It cannot \
                 start until afterwards.",
                time(left)
            ),
            format!(
                "Ask for `--time={}` or less, so that it can still run before, or leave it to \
                 wait.",
                slurm_limit(left - 5)
            ),
        ),
    };
    Some(
        Clue::new(Maintenance, "runs-into-maintenance", message, fix)
            .facts([announce(cluster, next)])
            .at_option(job.request, &["time"]),
    )
}

pub fn describe_down(nodes: &[&Node]) -> String {
    let described = nodes.iter().map(|node| {
        let reason = node.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{} ({}{reason})", code(&node.name), node.state)
    });
    format!("Out of service: {}.", list(described.collect()))
}

pub fn out_of_service(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let name = code(&job.partition.name);
    let (up, mut down): (Vec<&Node>, Vec<&Node>) =
        cluster.nodes_of(job.partition).partition(|node| node.is_up);
    let named: HashSet<String> =
        job.request.text("nodelist").and_then(hostlist::expand).into_iter().flatten().collect();
    let (rule, message) = if !is_up(job.partition) {
        ("partition-down", format!("{name} is down: it queues jobs, and starts none."))
    } else if down.iter().any(|node| named.contains(&node.name)) {
        down.retain(|node| named.contains(&node.name));
        ("named-node-down", "A node that the job names is out of service.".to_owned())
    } else if !down.is_empty() && job.shape.nodes > up.len() as i64 {
        (
            "too-few-nodes-up",
            format!("The job needs {} nodes; {name} has {} in service.", job.shape.nodes, up.len()),
        )
    } else {
        return None;
    };
    let clue = Clue::new(
        NodesUnavailable,
        rule,
        message,
        "Wait for the centre to bring them back, or ask for other nodes.",
    );
    let clue =
        clue.severity(Severity::Waiting).facts((!down.is_empty()).then(|| describe_down(&down)));
    Some(clue.at_option(job.request, &["nodelist", "nodes", "partition"]))
}

/// The first jobs that a dependency names. Each costs a search of the queue.
pub fn dependencies(list: &str) -> impl Iterator<Item = i64> {
    purser_slurm::dependency::job_ids(list).take(100)
}

fn forgotten_dependency(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let queue = cluster.snapshot.queue.as_ref()?;
    let is_queued = |id: &i64| {
        queue.iter().any(|queued| {
            queued.job == *id
                || queued.label.as_ref().is_some_and(|label| label.starts_with(&format!("{id}_")))
        })
    };
    let id = dependencies(job.request.text("dependency")?).find(|id| !is_queued(id))?;
    let message = format!(
        "Job {id} is not in the queue: it has ended, never existed, or is only seconds old. Once \
         Slurm has forgotten a job, some releases refuse a dependency on it and others start at \
         once."
    );
    let clue = Clue::new(
        DependencyUnsatisfiable,
        "unknown-dependency",
        message,
        "Check the id, or drop the dependency.",
    );
    Some(clue.warning().at_option(job.request, &["dependency"]))
}
