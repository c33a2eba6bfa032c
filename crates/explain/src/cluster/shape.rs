//! What Slurm would give a request, and so what it would bill.

use purser_domain::price::Size;
use purser_domain::snapshot::{Node, PartitionState};
use purser_slurm::script::values::{self, TimeLimit};
use purser_slurm::script::{Memory, Request};

use super::{Cluster, number};

/// More of anything than a cluster has. Keeps the arithmetic from overflowing.
const PLENTY: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub nodes: i64,
    pub cpus: i64,
    pub gpus: i64,
    pub memory_mib: i64,
    pub billing: i64,
    /// `None` without any limit.
    pub minutes: Option<i64>,
    /// The least that one node must have.
    pub node_needs: [i64; 3],
}

fn times(one: i64, other: i64) -> i64 {
    one.saturating_mul(other).min(PLENTY)
}

fn share(whole: i64, parts: i64) -> i64 {
    (whole.min(PLENTY) + parts.max(1) - 1) / parts.max(1)
}

pub fn of(cluster: &Cluster, request: &Request, partition: &PartitionState) -> Shape {
    let gpus_per_node = request
        .gres
        .iter()
        .filter(|it| it.name == "gpu")
        .fold(0, |sum, it| sum + it.count.min(PLENTY));
    let nodes: Vec<&Node> = cluster.nodes_of(partition).collect();
    let largest = |part: fn(&Node) -> i64| {
        nodes.iter().map(|it| part(it)).max().filter(|it| *it > 0).unwrap_or(PLENTY)
    };
    let setting = |name: &str| number(&partition.properties, name);
    let general = |name: &str| cluster.snapshot.settings.as_ref().and_then(|it| number(it, name));
    let for_each_gpu = |name: &str| {
        let defaults = partition.properties.get("JobDefaults")?.split(',');
        { defaults }
            .find_map(|it| values::number(it.strip_prefix(name)?.strip_prefix('=')?))
            .filter(|_| request.asks_for_gpus())
    };
    let default = |of: &dyn Fn(&str) -> Option<i64>| {
        of("DefMemPerCPU").map(Memory::PerCpu).or(of("DefMemPerNode").map(Memory::PerNode))
    };
    let mut memory = (request.memory.or(for_each_gpu("DefMemPerGPU").map(Memory::PerGpu)))
        .or(default(&setting))
        .or(default(&general))
        .unwrap_or(Memory::PerCpu(0));

    // Memory above the most for a CPU is paid for with more CPUs.
    let most_per_cpu = setting("MaxMemPerCPU").or(general("MaxMemPerCPU")).filter(|it| *it > 0);
    let mut cpus_per_task = request.cpus_per_task.unwrap_or(1);
    if let (Memory::PerCpu(each), Some(most)) = (memory, most_per_cpu) {
        let factor = share(each, most).max(1);
        (cpus_per_task, memory) =
            (times(cpus_per_task, factor), Memory::PerCpu(share(each, factor)));
    }

    let gpus_per_task = request.gpus_per_task.as_ref().map_or(0, |it| it.count.min(PLENTY));
    let gpus_in_all = request.gpus.as_ref().map_or(0, |it| it.count.min(PLENTY));
    let by_memory = if let Memory::PerCpu(each @ 1..) = memory {
        largest(|it| it.memory_mib) / each
    } else {
        PLENTY
    };
    let by_gpus = largest(|it| it.gpus).checked_div(gpus_per_task).unwrap_or(PLENTY);
    let tasks_that_fit = request
        .tasks_per_node
        .unwrap_or((largest(|it| it.cpus).min(by_memory) / cpus_per_task).min(by_gpus));
    let needed_nodes = share(request.tasks.unwrap_or(1), tasks_that_fit)
        .max(share(gpus_in_all, largest(|it| it.gpus)));
    let named_nodes = request
        .text("nodelist")
        .and_then(purser_slurm::hostlist::expand)
        .map_or(1, |it| it.len() as i64);
    let node_count = match request.text("nodes").and_then(values::nodes) {
        // sbatch gives no job more nodes than it has tasks.
        Some((least, most)) => needed_nodes.clamp(least, most).min(request.tasks.unwrap_or(PLENTY)),
        None => request
            .nodes
            .unwrap_or(needed_nodes.max(named_nodes).max(setting("MinNodes").unwrap_or(1))),
    }
    .max(1);
    let tasks = request.tasks.unwrap_or(times(node_count, request.tasks_per_node.unwrap_or(1)));
    let mut gpus =
        times(gpus_per_node, node_count).max(gpus_in_all).max(times(gpus_per_task, tasks));

    let cpus_per_gpu = request
        .cpus_per_gpu
        .or(for_each_gpu("DefCpuPerGPU").filter(|_| request.cpus_per_task.is_none()));
    let least_cpus = match (memory, most_per_cpu) {
        (Memory::PerNode(each), Some(most)) => share(each, most),
        _ => 1,
    };
    let least_cpus = least_cpus.max(request.text("mincpus").and_then(values::number).unwrap_or(1));
    let mut cpus = times(tasks, cpus_per_task)
        .max(times(gpus, cpus_per_gpu.unwrap_or(0)))
        .max(times(least_cpus, node_count));
    let tasks_on_node = request
        .tasks_per_node
        .filter(|_| request.tasks.is_none())
        .unwrap_or(share(tasks, node_count));
    let node_cpus = times(tasks_on_node, cpus_per_task).max(share(cpus, node_count));
    let memory_of = |cpus, gpus, nodes, whole_node| match memory {
        Memory::PerNode(0) => times(whole_node, nodes),
        Memory::PerNode(each) => times(each, nodes),
        Memory::PerCpu(each) => times(each, cpus),
        Memory::PerGpu(each) => times(each, gpus),
    };
    let node_gpus = share(gpus, node_count);
    let node_needs = [node_cpus, memory_of(node_cpus, node_gpus, 1, 0), node_gpus];

    // Of the nodes that would do, Slurm prefers the small ones.
    let fits = |node: &&&Node| {
        node.cpus >= node_needs[0] && node.memory_mib >= node_needs[1] && node.gpus >= node_needs[2]
    };
    let node =
        nodes.iter().filter(fits).min_by_key(|it| (it.cpus, it.memory_mib)).or(nodes.first());
    let is_exclusive = request.is_exclusive
        || partition.properties.get("OverSubscribe").is_some_and(|it| it == "EXCLUSIVE")
        || cluster.setting("SelectType") == Some("select/linear");
    if let Some(node) = node.filter(|_| is_exclusive) {
        (cpus, gpus) =
            (cpus.max(times(node.cpus, node_count)), gpus.max(times(node.gpus, node_count)));
    } else if cluster.setting("SelectTypeParameters").is_some_and(|it| it.contains("CR_CORE")) {
        let threads = node.and_then(|it| it.threads_per_core).unwrap_or(1).max(1);
        let uses_one_thread = request.text("hint") == Some("nomultithread")
            || request.text("threads-per-core") == Some("1");
        cpus = times(
            if uses_one_thread { cpus } else { share(cpus, threads).max(node_count) },
            threads,
        );
    }
    let memory_mib = memory_of(cpus, gpus, node_count, node.map_or(0, |it| it.memory_mib));
    Shape {
        nodes: node_count,
        cpus,
        gpus,
        memory_mib,
        billing: partition.weights.unwrap_or_default().billing(Size { cpus, memory_mib, gpus }),
        minutes: match request.time {
            Some(TimeLimit::Minutes(minutes)) => Some(minutes),
            Some(TimeLimit::Unlimited) => None,
            None => partition.default_time_minutes.or(partition.max_time_minutes),
        },
        node_needs,
    }
}
