//! Partitions, their prices, and the clusters that they belong to.

pub mod factors;
pub mod list;
pub mod page;

use purser_domain::amount::{counted, grouped};
use purser_domain::plan::Hardware;

/// `48 nodes × 64 cores, 4 GPUs`
pub fn hardware(size: Hardware) -> String {
    let gpus =
        (size.gpus_per_node > 0).then(|| format!(", {}", counted(size.gpus_per_node, "GPU")));
    format!(
        "{} × {} cores{}",
        counted(size.nodes, "node"),
        grouped(size.cores_per_node),
        gpus.unwrap_or_default()
    )
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/partitions" => list::page,
        GET "/partitions/{id}" => page::page,
        POST "/partitions" => list::add,
        POST "/partitions/{id}/retired" => page::retire,
        POST "/partitions/{id}/resource" => page::confirm,
        POST "/partitions/{id}/description" => page::describe,
        GET "/factors" => factors::page,
        POST "/factors" => factors::set,
        POST "/clusters/{id}/mode" => list::set_mode,
        POST "/clusters/{id}/name" => list::rename_cluster,
    }
}
