//! Fills the gaps in a snapshot from the partition details that a manager has entered.

use purser_domain::snapshot::{Node, PartitionState, QueuedJob, Shared, Snapshot};

use super::partitions::Partition;

const MOST_MADE_UP_NODES: i64 = 200_000;

/// Adds missing partitions and nodes. An added partition is the default only if it is the only one.
pub fn complete(facts: &mut Snapshot, partitions: &[Partition]) {
    let partitions: Vec<&Partition> =
        partitions.iter().filter(|partition| !partition.retired).collect();
    let states = facts.partitions.get_or_insert_default();
    for partition in &partitions {
        if states.iter().all(|state| state.name != partition.name) {
            states.push(
                PartitionState {
                    name: partition.name.clone(),
                    is_default: states.is_empty() && partitions.len() == 1,
                    max_time_minutes: partition
                        .hardware
                        .and_then(|hardware| hardware.max_time_minutes),
                    ..PartitionState::default()
                }
                .with_weights(partition.weights.clone()),
            );
        }
    }
    if facts.nodes.is_none() {
        let nodes: Shared<Node> = partitions
            .iter()
            .flat_map(|partition| made_up_nodes(partition, facts.queue()))
            .collect();
        facts.nodes = (!nodes.is_empty()).then_some(nodes);
    }
}

/// Invents a partition's nodes, with the running jobs packed onto as few as possible.
fn made_up_nodes(partition: &Partition, queue: &[QueuedJob]) -> Vec<Node> {
    let Some(hardware) = partition.hardware else { return Vec::new() };
    let (cpus, gpus, memory_mib) =
        (hardware.cores_per_node, hardware.gpus_per_node, hardware.memory_gib_per_node * 1024);
    let running =
        queue.iter().filter(|job| job.started_at.is_some() && job.partition == partition.name);
    let share = |job: &QueuedJob| {
        let parts = [(job.cpus, cpus), (job.gpus, gpus), (job.memory_mib, memory_mib)].into_iter();
        parts
            .filter(|part| part.1 > 0)
            .map(|(used, all)| used as f64 / all as f64)
            .fold(0.0, f64::max)
    };
    let busy = running.map(share).sum::<f64>().ceil() as i64;
    let node = |index: i64| Node {
        name: format!("{}-{index}", partition.name),
        partitions: vec![partition.name.clone()],
        is_up: true,
        cpus,
        cpus_in_use: if index < busy { cpus } else { 0 },
        gpus,
        memory_mib,
        ..Node::default()
    };
    (0..hardware.nodes.min(MOST_MADE_UP_NODES)).map(node).collect()
}
