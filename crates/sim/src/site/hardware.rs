//! Reads a snapshot's nodes, partitions and reservations.

use std::collections::HashMap;

use purser_domain::snapshot::{Properties, Snapshot};
use purser_slurm::hostlist;

use super::Site;
use super::values::is_off;
use crate::machine::{Node, Partition, Reservation};

pub(super) fn count(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

impl Site {
    pub(super) fn read_hardware(&mut self, snapshot: &Snapshot) {
        let nodes = snapshot.nodes();
        for (index, node) in (0..).zip(nodes) {
            self.cluster.nodes.push(Node {
                cores: count(node.cpus),
                gpus: count(node.gpus),
                memory_mib: if self.counts_memory { count(node.memory_mib) } else { 0 },
                is_down: !node.is_up,
            });
            for name in &node.partitions {
                let partition = self
                    .cluster
                    .partition(name)
                    .unwrap_or_else(|| self.cluster.add_partition(name, 0, Node::default()));
                let partition = &mut self.cluster.partitions[partition as usize];
                partition.nodes.push(index);
                partition.is_exclusive = self.gives_whole_nodes;
            }
        }
        for state in snapshot.partitions.iter().flatten() {
            let Some(index) = self.cluster.partition(&state.name) else { continue };
            let max_time = state.max_time_minutes.map(|minutes| minutes.saturating_mul(60));
            self.read_partition(index as usize, max_time, &state.properties);
        }

        let indices: HashMap<&str, u32> =
            nodes.iter().map(|node| node.name.as_str()).zip(0..).collect();
        for reservation in snapshot.reservations.iter().flatten() {
            let list = reservation.properties.get("Nodes").map_or("", String::as_str);
            let nodes = match list {
                "ALL" => (0..nodes.len() as u32).collect(),
                _ => hostlist::expand(list)
                    .iter()
                    .flatten()
                    .filter_map(|name| indices.get(&**name).copied())
                    .collect(),
            };
            let (start, end) = (reservation.starts_at.timestamp(), reservation.ends_at.timestamp());
            self.cluster.reservations.push(Reservation {
                name: reservation.name.clone(),
                start,
                end,
                nodes,
            });
            let flags =
                reservation.properties.get("Flags").into_iter().flat_map(|list| list.split(','));
            let followed =
                ["MAINT", "SPEC_NODES", "ALL_NODES", "PART_NODES", "IGNORE_JOBS", "STATIC"];
            let others = flags.filter(|flag| !followed.contains(flag));
            self.ignored.extend(others.map(|flag| format!("Flags={flag} of a reservation")));
        }
    }

    fn read_partition(&mut self, index: usize, max_time: Option<i64>, properties: &Properties) {
        let text = |name: &str| properties.get(name).map_or("", String::as_str);
        let own = &mut self.cluster.partitions[index];
        *own = Partition {
            max_time,
            is_exclusive: own.is_exclusive || text("OverSubscribe") == "EXCLUSIVE",
            tier: text("PriorityTier").parse().unwrap_or(1),
            priority: text("PriorityJobFactor").parse().unwrap_or(1),
            ..std::mem::take(own)
        };
        for name in ["OverSubscribe", "ExclusiveUser", "LLN", "MaxCPUsPerNode", "QoS", "State"] {
            if !is_off(text(name)) && !["EXCLUSIVE", "UP"].contains(&text(name)) {
                self.ignored.insert(format!("{name}={} of partition {}", text(name), own.name));
            }
        }
    }
}
