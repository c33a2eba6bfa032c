//! Checks whether a partition's nodes and limits can ever hold a job.

use purser_domain::amount::counted;
use purser_domain::duration::slurm_limit;
use purser_domain::snapshot::Node;
use purser_domain::why::Cause::*;
use purser_slurm::hostlist;
use purser_slurm::script::values::{self, TimeLimit};
use purser_slurm::script::{Gres, Memory};

use super::{Cluster, Job, MISFITS, number};
use crate::clue::Clue;
use crate::format::{code, memory, memory_value, names, time};

const CPU_OPTIONS: [&str; 5] =
    ["cpus-per-task", "ntasks-per-node", "ntasks", "cpus-per-gpu", "mincpus"];
const MEMORY_OPTIONS: [&str; 3] = ["mem", "mem-per-cpu", "mem-per-gpu"];
const GRES_OPTIONS: [&str; 4] = ["gres", "gpus-per-node", "gpus", "gpus-per-task"];

pub fn features_in(constraint: &str) -> impl Iterator<Item = &str> {
    let terms = constraint.split(['&', '|', ',', '(', ')', '[', ']']).take(64);
    terms.filter_map(|term| term.split('*').next()).filter(|name| !name.is_empty())
}

/// Whether a node meets a constraint. With `|` or counts in it, any one feature is taken as enough.
pub fn has_features(node: &Node, constraint: &str) -> bool {
    let has = |feature: &str| node.features.iter().any(|own| own == feature);
    match constraint.contains(['|', '*', '[']) {
        true => features_in(constraint).any(has),
        false => features_in(constraint).all(has),
    }
}

pub fn amount_on(node: &Node, asked: &Gres) -> i64 {
    let is_asked = |key: &str| {
        let (name, kind) = key.split_once(':').unwrap_or((key, ""));
        name == asked.name && asked.kind.as_ref().is_none_or(|wanted| wanted == kind)
    };
    match node.gres.is_empty() && asked.name == "gpu" {
        true => node.gpus,
        false => node
            .gres
            .iter()
            .filter(|gres| is_asked(gres.0))
            .fold(0, |sum, gres| gres.1.saturating_add(sum)),
    }
}

pub fn misfit(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let nodes: Vec<&Node> = cluster.nodes_of(job.partition).collect();
    let physical = || {
        Some(&nodes)
            .filter(|nodes| !nodes.is_empty())
            .and_then(|nodes| over_total(job, nodes).or_else(|| on_one_node(cluster, job, nodes)))
    };
    over_partition_limit(cluster, job).or_else(|| physical().map(|clue| clue.explaining(&MISFITS)))
}

/// Checks the partition's limits on a job's time and number of nodes.
pub fn over_partition_limit(cluster: &Cluster, job: &Job) -> Option<Clue> {
    let (name, request, limit) =
        (code(&job.partition.name), job.request, |key| number(&job.partition.properties, key));
    let flags = job.qos.as_ref().and_then(|qos| cluster.qos(qos)?.get("Flags"));
    let holds = |flag: &str| flags.is_none_or(|flags| !flags.contains(flag));
    let shortest = request.text("time-min").and_then(values::time_limit).or(request.time);
    let asked =
        match (shortest, job.partition.max_time_minutes.filter(|_| holds("PartitionTimeLimit"))) {
            (Some(TimeLimit::Minutes(asked)), Some(most)) if asked > most => {
                Some((time(asked), most))
            }
            (Some(TimeLimit::Unlimited), Some(most)) => {
                Some(("unlimited time, which is what 0 means".to_owned(), most))
            }
            _ => None,
        };
    if let Some((asked, most)) = asked {
        let (message, fix) = (
            format!("The job asks for {asked}; {name} allows {}.", time(most)),
            format!("Ask for `--time={}` or less.", slurm_limit(most)),
        );
        return Some(
            Clue::new(TimeOverLimit, "time-over-partition", message, fix)
                .explaining(&[UnsatisfiableRequest])
                .at_option(request, &["time"]),
        );
    }
    let (asked, present) = (job.shape.nodes, cluster.nodes_of(job.partition).count() as i64);
    let (cause, rule, verb, bound) = match (limit("MinNodes"), limit("MaxNodes")) {
        _ if request.nodes.is_some() && present > 0 && asked > present => {
            (UnsatisfiableRequest, "nodes-over-cluster", "has", present)
        }
        (_, Some(most)) if asked > most && holds("PartitionMaxNodes") => {
            (JobSizeLimit, "nodes-over-partition", "allows one job", most)
        }
        (Some(least), _) if asked < least && holds("PartitionMinNodes") => {
            (JobSizeLimit, "nodes-under-partition", "takes only jobs of at least", least)
        }
        _ => return None,
    };
    let message = format!("The job needs {}; {name} {verb} {bound}.", counted(asked, "node"));
    let clue = Clue::new(cause, rule, message, format!("Ask for `--nodes={bound}`."));
    Some(clue.explaining(&MISFITS).at_option(request, &["nodes", "ntasks"]))
}

fn over_total(job: &Job, nodes: &[&Node]) -> Option<Clue> {
    let sum =
        |part: fn(&Node) -> i64| nodes.iter().map(|node| part(node)).fold(0, i64::saturating_add);
    let (cpus, gpus) = (sum(|node| node.cpus), sum(|node| node.gpus));
    let (rule, asked, all, options) = match job.request.nodes {
        None if job.request.tasks > Some(1) && job.shape.cpus > cpus => {
            ("cpus-over-cluster", counted(job.shape.cpus, "CPU"), cpus, &CPU_OPTIONS[2..])
        }
        None if job.request.gpus.is_some() && gpus > 0 && job.shape.gpus > gpus => {
            ("gpus-over-cluster", counted(job.shape.gpus, "GPU"), gpus, &GRES_OPTIONS[..])
        }
        _ => return None,
    };
    let message =
        format!("The job asks for {asked}; {} has {all} in all.", code(&job.partition.name));
    Some(
        Clue::new(UnsatisfiableRequest, rule, message, "Ask for fewer.")
            .at_option(job.request, options),
    )
}

/// Filters the partition's nodes by each demand in turn, and names the one that leaves too few.
fn on_one_node(cluster: &Cluster, job: &Job, all: &[&Node]) -> Option<Clue> {
    let (request, [cpus, mib, gpus]) = (job.request, job.shape.node_needs);
    let default = if request.partitions.is_empty() { ", the default partition," } else { "" };
    let name = format!("{}{default}", code(&job.partition.name));
    let unfit = |rule, message: String, fix: &str, options: &[&str]| {
        Some(Clue::new(UnsatisfiableRequest, rule, message, fix).at_option(request, options))
    };
    let mut nodes = all.to_vec();
    let named = request
        .text("nodelist")
        .filter(|list| !list.contains(['/', '$']))
        .and_then(hostlist::expand)
        .unwrap_or_default();
    if let Some(outside) =
        named.iter().take(1000).find(|name| all.iter().all(|node| node.name != **name))
    {
        let message = format!("{name} does not have the node {}.", code(outside));
        return unfit("node-outside-partition", message, "Name one of its nodes.", &["nodelist"]);
    }
    if let Some(constraint) = request.text("constraint").filter(|wanted| {
        !wanted.is_empty() && !wanted.contains('$') && all[0].threads_per_core.is_some()
    }) {
        nodes.retain(|node| has_features(node, constraint));
        if nodes.is_empty() {
            let message = format!("No node of {name} has {}.", names(features_in(constraint)));
            return unfit(
                "feature-not-in-partition",
                message,
                "Drop the constraint.",
                &["constraint"],
            );
        }
    }

    // Drops the nodes that have too little. If none is left, gives the most that one had.
    let mut narrow = |needed: i64, has: &dyn Fn(&Node) -> i64| {
        let most = nodes.iter().map(|node| has(node)).max().unwrap_or(0);
        let such = if nodes.len() < all.len() { "that meet its other demands " } else { "" };
        nodes.retain(|node| has(node) >= needed);
        nodes.is_empty().then_some((most, format!("nodes of {name} {such}have")))
    };
    for asked in request.all_gres().take(16) {
        let needed =
            if asked.name == "gpu" && request.gres.len() <= 1 { gpus } else { asked.count };
        let Some((most, have)) = narrow(needed, &|node| amount_on(node, asked)) else { continue };
        let what = code(
            &asked
                .kind
                .as_ref()
                .map_or(asked.name.clone(), |kind| format!("{}:{kind}", asked.name)),
        );
        return match most {
            0 => unfit(
                "gres-not-in-partition",
                format!("The job asks for {what}; {have} none."),
                "Leave it out.",
                &GRES_OPTIONS,
            ),
            _ => unfit(
                "gres-over-node",
                format!("The job asks for {needed} of {what} on one node; {have} {most}."),
                "Ask for fewer, or spread them over more nodes.",
                &GRES_OPTIONS,
            ),
        };
    }
    let most_cpus = number(&job.partition.properties, "MaxCPUsPerNode").unwrap_or(i64::MAX);
    if let Some((most, have)) = narrow(cpus, &|node| node.cpus.min(most_cpus)) {
        let fix = "Ask for fewer on each node. Only separate tasks can be spread over nodes.";
        return unfit(
            "cpus-over-node",
            format!("The job needs {cpus} CPUs on one node; {have} {most}."),
            fix,
            &CPU_OPTIONS,
        );
    }
    let asked = match request.memory {
        Some(Memory::PerCpu(each)) => format!("{cpus} × {} = {}", memory(each), memory(mib)),
        _ => memory(mib),
    };
    let less = |most: i64| match request.memory {
        Some(Memory::PerCpu(_)) => {
            format!("Ask for `--mem-per-cpu={}` or less.", memory_value(most / cpus.max(1)))
        }
        _ => format!("Ask for `--mem={}` or less.", memory_value(most)),
    };
    // Where the portal knows no size of memory, it has stored 0.
    if let Some((most, have)) =
        narrow(mib, &|node| if node.memory_mib > 1 { node.memory_mib } else { i64::MAX })
    {
        return unfit(
            "memory-over-node",
            format!("The job asks for {asked} on one node; {have} {}.", memory(most)),
            &less(most),
            &MEMORY_OPTIONS,
        );
    }
    let general = || number(cluster.snapshot.settings.as_ref()?, "MaxMemPerNode");
    if let Some(most) = number(&job.partition.properties, "MaxMemPerNode")
        .or_else(general)
        .filter(|most| (1..mib).contains(most))
    {
        let message =
            format!("The job asks for {asked} on one node; {name} allows {}.", memory(most));
        return Some(
            Clue::new(JobSizeLimit, "memory-over-partition", message, less(most))
                .at_option(request, &MEMORY_OPTIONS),
        );
    }
    let disk = request.text("tmp").and_then(values::mebibytes).unwrap_or(0);
    if let Some((most, have)) = narrow(disk, &|node| node.tmp_disk_mib.unwrap_or(i64::MAX)) {
        let message = format!(
            "The job asks for {} of temporary disk; {have} {}.",
            memory(disk),
            memory(most)
        );
        return unfit("tmp-over-node", message, "Lower or remove `--tmp`.", &["tmp"]);
    }
    let is_uniform = request.text("constraint").is_none_or(|wanted| !wanted.contains(['*', '[']));
    let message = format!(
        "The job needs {} nodes; {name} has {} that are large enough.",
        job.shape.nodes,
        nodes.len()
    );
    unfit(
        "too-few-such-nodes",
        message,
        "Ask for fewer nodes, or for less on each.",
        &["nodes", "ntasks"],
    )
    .filter(|_| is_uniform && job.shape.nodes > nodes.len() as i64)
}
