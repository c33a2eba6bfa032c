//! Computes the nodes, CPUs, memory and time that Slurm would give a request on an idle cluster.

use purser_domain::snapshot::{Node, PartitionState};
use purser_domain::weights::Size;
use purser_slurm::script::Request;
use purser_slurm::script::values::TimeLimit;

use super::Cluster;
use super::demand::{Demand, Grain, PLENTY, has_room, share, times};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub nodes: i64,
    pub cpus: i64,
    pub gpus: i64,
    pub memory_mib: i64,
    /// The billing with the cheapest type of GPU.
    pub billing: i64,
    /// The time limit, or `None` if there is none.
    pub minutes: Option<i64>,
    /// The CPUs, memory in MiB and GPUs that one node must have.
    pub node_needs: [i64; 3],
}

impl Shape {
    pub fn size(&self) -> Size {
        Size { cpus: self.cpus, memory_mib: self.memory_mib, gpus: self.gpus, nodes: self.nodes }
    }
}

pub fn of(cluster: &Cluster, request: &Request, partition: &PartitionState) -> Shape {
    let demand = Demand::of(cluster, request, partition);
    let all: Vec<&Node> = cluster.nodes_of(partition).collect();
    let largest = |part: fn(&Node) -> i64| {
        all.iter().map(|node| part(node)).max().filter(|most| *most > 0).unwrap_or(PLENTY)
    };
    let nodes = demand.packed_nodes([
        largest(|node| node.cpus),
        largest(|node| node.memory_mib),
        largest(|node| node.gpus),
    ]);
    let node_needs = demand.node_needs(nodes);

    // Of the nodes that would do, Slurm prefers the small ones.
    let fitting = all.iter().filter(|node| has_room(node, node_needs));
    let node = fitting.min_by_key(|node| (node.cpus, node.memory_mib)).or(all.first());
    let (mut cpus, mut gpus) = (demand.cpus(nodes), demand.gpus(nodes));
    if let Some(node) = node {
        let grain = demand.threads_in_grain(node);
        cpus = match demand.grain {
            Grain::Node => cpus.max(times(node.cpus, nodes)),
            _ => times(share(demand.threads_taken(nodes, node), grain).max(nodes), grain),
        };
        if demand.grain == Grain::Node {
            gpus = gpus.max(times(node.gpus, nodes));
        }
    }
    let threads = node.and_then(|node| node.threads_per_core).filter(|_| demand.uses_one_thread);
    let used_cpus = share(cpus, threads.unwrap_or(1)).max(demand.cpus(nodes));
    let whole_memory = times(node.map_or(0, |node| node.memory_mib), nodes);
    let memory_mib = demand.memory_mib([nodes, used_cpus, gpus], whole_memory);
    let weights = partition.billing_weights().unwrap_or_default();
    Shape {
        nodes,
        cpus,
        gpus,
        memory_mib,
        billing: weights.billing(Size { cpus, memory_mib, gpus, nodes }),
        minutes: match request.time {
            Some(TimeLimit::Minutes(minutes)) => Some(minutes),
            Some(TimeLimit::Unlimited) => None,
            None => partition.default_time_minutes.or(partition.max_time_minutes),
        },
        node_needs,
    }
}
