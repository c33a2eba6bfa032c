//! Checks that a job's account and QOS may use its partition.

use purser_domain::why::Cause::*;

use super::unknown::{is_literal, unknown};
use super::{Cluster, Job};
use crate::clue::Clue;
use crate::format::{code, names};

/// Describes the partition's `Allow…` or `Deny…` list, if it shuts out the names in `own`.
fn excluded_by(job: &Job, subject: &str, own: &[&str]) -> Option<String> {
    let list = |kind: &str| {
        job.partition.properties.get(&format!("{kind}{subject}")).filter(|list| *list != "ALL")
    };
    let has_own = |list: &&String| list.split(',').any(|name| own.contains(&name));
    let allowed = list("Allow")
        .filter(|list| !has_own(list))
        .map(|list| format!("admits only {}", names(list.split(','))));
    allowed.or(list("Deny")
        .filter(has_own)
        .map(|list| format!("does not admit {}", names(list.split(',')))))
}

pub fn refusal(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let (partition, request) = (code(&job.partition.name), job.request);
    let refused = |cause, rule, message: String, fix: &str, option| {
        Some(Clue::new(cause, rule, message, fix).at_option(request, &[option, "partition"]))
    };
    if let Some(state) = job
        .partition
        .properties
        .get("State")
        .filter(|state| ["DRAIN", "INACTIVE"].contains(&state.as_str()))
    {
        let message = format!("{partition} takes no new jobs: its state is {state}.");
        return refused(
            NodesUnavailable,
            "partition-closed",
            message,
            "Wait until it is up again.",
            "partition",
        );
    }
    let account = job.account.as_deref().filter(|account| is_literal(account))?;
    let lineage: Vec<&str> =
        cluster.lineage(account).iter().map(|row| row.account.as_str()).chain([account]).collect();
    if let Some(rule) = excluded_by(job, "Accounts", &lineage) {
        let message =
            format!("Of accounts, {partition} {rule}, and the job's is {}.", code(account));
        return refused(
            InvalidAccount,
            "partition-account",
            message,
            "Use an account that it admits.",
            "account",
        );
    }
    let Some(association) = cluster.association(job) else {
        let own = cluster.associations_of(job.user).filter(|row| row.account == account);
        let partitions: Vec<&String> = own.filter_map(|row| row.partition.as_ref()).collect();
        let message = format!(
            "You may use {} only in {}, and not in {partition}.",
            code(account),
            names(&partitions)
        );
        return refused(
            InvalidAccount,
            "association-partition",
            message,
            "Use another account.",
            "account",
        )
        .filter(|_| !partitions.is_empty());
    };
    let qos = job
        .qos
        .as_deref()
        .filter(|qos| is_literal(qos) && !qos.contains(',') && cluster.enforces("qos"))?;
    let (rule, what) = match cluster.qos(qos) {
        None if cluster.snapshot.qos.is_some() => ("unknown-qos", "a QOS".to_owned()),
        _ => ("qos-not-granted", format!("granted to you in {}", code(account))),
    };
    let granted = association
        .properties
        .get("QOS")
        .and_then(|list| unknown((InvalidQos, rule), (qos, &what), "you have", list.split(',')));
    granted.map(|clue| clue.at_option(request, &["qos"])).or_else(|| {
        let message = format!(
            "Of QOS, {partition} {}, and the job's is {}.",
            excluded_by(job, "Qos", &[qos])?,
            code(qos)
        );
        refused(InvalidQos, "partition-qos", message, "Give `--qos` one that it admits.", "qos")
    })
}

/// Notes a partition's `AllowGroups`. Only a suspicion: the portal does not know Unix groups.
pub fn groups(job: &Job) -> Option<Clue> {
    let groups = job.partition.properties.get("AllowGroups").filter(|groups| *groups != "ALL")?;
    let message = format!(
        "Of Unix groups, {} admits only {}.",
        code(&job.partition.name),
        names(groups.split(','))
    );
    let fix = "`id` shows your groups. If none is listed, use another partition or ask the help \
               desk for access.";
    Some(
        Clue::new(InvalidPartition, "partition-group", message, fix)
            .suspicion()
            .at_option(job.request, &["partition"]),
    )
}
