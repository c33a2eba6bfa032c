//! Partitions, their prices, and the clusters that they belong to.

pub mod factors;
pub mod list;
pub mod page;

use purser_domain::amount::{counted, grouped};
use purser_domain::plan::Hardware;

/// `48 nodes × 64 cores, 4 GPUs`
pub fn hardware(it: Hardware) -> String {
    let gpus = (it.gpus_per_node > 0).then(|| format!(", {}", counted(it.gpus_per_node, "GPU")));
    format!("{} × {} cores{}", counted(it.nodes, "node"), grouped(it.cores_per_node), gpus.unwrap_or_default())
}
