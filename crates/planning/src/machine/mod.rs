//! A cluster's nodes by partition and state, for anyone. It names no job and no other user.

mod reason;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::snapshot::Node;
use purser_domain::text_enum;
use purser_ledger::clusters::{self, snapshots};
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::reason::Privacy;
use crate::reservations::capacity::{self, Taken};

text_enum! {
    pub enum NodeState {
        Idle = "idle",
        Mixed = "mixed",
        /// All its cores or all its GPUs are in use.
        Full = "full",
        /// Its jobs go on, and it takes no new ones.
        Draining = "draining",
        Down = "down",
    }
}

purser_domain::text_schema!(NodeState);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Machine {
    /// `null` if the cluster has never sent its nodes.
    pub taken_at: Option<DateTime<Utc>>,
    pub partitions: Vec<PartitionNodes>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PartitionNodes {
    pub name: String,
    pub nodes: Vec<NodeNow>,
    /// The reservations and the maintenance of the next two weeks.
    pub coming: Vec<Taken>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NodeNow {
    pub name: String,
    pub state: NodeState,
    pub cpus: i64,
    pub cpus_in_use: i64,
    pub gpus: i64,
    pub gpus_in_use: i64,
    /// Such as `a100`.
    pub gpu_types: Vec<String>,
    pub memory_mib: i64,
    pub memory_mib_in_use: i64,
    /// Why it takes no jobs. Only staff see the jobs and the other users that it names.
    pub reason: Option<String>,
}

impl NodeNow {
    fn of(node: &Node, privacy: &Privacy) -> Self {
        let is_used = node.cpus_in_use > 0 || node.gpus_in_use > 0;
        let state = match (node.is_up, is_used) {
            (false, true) if !node.state.contains("DOWN") => NodeState::Draining,
            (false, _) => NodeState::Down,
            (true, false) => NodeState::Idle,
            _ if node.cpus_in_use >= node.cpus || (1..=node.gpus_in_use).contains(&node.gpus) => {
                NodeState::Full
            }
            _ => NodeState::Mixed,
        };
        let types = node.gres.keys().filter_map(|name| name.strip_prefix("gpu:"));
        Self {
            name: node.name.clone(),
            state,
            cpus: node.cpus,
            cpus_in_use: node.cpus_in_use,
            gpus: node.gpus,
            gpus_in_use: node.gpus_in_use,
            gpu_types: types.map(str::to_owned).collect(),
            memory_mib: node.memory_mib,
            memory_mib_in_use: node.memory_mib_in_use,
            reason: node.reason.as_deref().and_then(|reason| privacy.shown(reason)),
        }
    }
}

pub async fn get(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Machine> {
    let cluster = clusters::get(portal, actor, cluster).await?;
    let Some(nodes) = snapshots::nodes(portal, cluster.id).await? else {
        return Ok(Machine { taken_at: None, partitions: Vec::new() });
    };
    let privacy = Privacy::of(portal, actor, cluster.id, &nodes.content).await?;
    let mut by_partition: BTreeMap<&String, Vec<NodeNow>> = BTreeMap::new();
    for node in nodes.content.iter() {
        for partition in &node.partitions {
            by_partition.entry(partition).or_default().push(NodeNow::of(node, &privacy));
        }
    }
    let mut partitions = Vec::new();
    for (name, nodes) in by_partition {
        let coming = match capacity::coming(portal, actor, &cluster.name, name).await {
            // The portal has retired this partition, or has not met it yet.
            Err(Error::Invalid(_)) => Vec::new(),
            coming => coming?,
        };
        partitions.push(PartitionNodes { name: name.clone(), nodes, coming });
    }
    Ok(Machine { taken_at: Some(nodes.taken_at), partitions })
}

/// The node at this place among those of a partition, in the order of [`get`].
pub async fn node_at(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    partition: &str,
    place: usize,
) -> Result<NodeNow> {
    let cluster = clusters::get(portal, actor, cluster).await?.id;
    let nodes =
        snapshots::nodes(portal, cluster).await?.map(|nodes| nodes.content).unwrap_or_default();
    let mut own = nodes.iter().filter(|node| node.partitions.iter().any(|name| name == partition));
    let node = own.nth(place).ok_or(Error::NotFound("node"))?;
    Ok(NodeNow::of(node, &Privacy::of(portal, actor, cluster, std::slice::from_ref(node)).await?))
}
