//! A partition's nodes as squares. Each state is one path, so the page does not grow in elements.

use std::fmt::Write;

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::machine::{NodeNow, NodeState, PartitionNodes};

use super::pointer::{Grid, NodePointer};

pub fn label(state: NodeState) -> &'static str {
    match state {
        NodeState::Idle => "Idle",
        NodeState::Mixed => "Partly in use",
        NodeState::Full => "Full",
        NodeState::Draining => "Finishing its jobs",
        NodeState::Down => "Out of service",
    }
}

pub fn sentence(node: &NodeNow) -> String {
    let types = node.gpu_types.iter().map(|name| format!(" {name}")).collect::<String>();
    let gpus = match node.gpus {
        0 => String::new(),
        all => format!(", {} of {all}{types} GPUs", node.gpus_in_use),
    };
    let [used, memory] = [node.memory_mib_in_use, node.memory_mib].map(|mib| grouped(mib / 1024));
    format!(
        "{}: {}. In use are {} of {}{gpus} and {used} of {memory} GiB.{}",
        node.name,
        label(node.state).to_lowercase(),
        node.cpus_in_use,
        counted(node.cpus, "core"),
        node.reason.as_ref().map(|reason| format!(" Reason: {reason}")).unwrap_or_default()
    )
}

pub fn view(cluster: &str, partition: &PartitionNodes, taken_at: i64) -> AnyView {
    let nodes = &partition.nodes;
    let columns = (3 * nodes.len().isqrt() / 2).clamp(24, 120);
    let corners = |is_drawn: &dyn Fn(&NodeNow) -> bool, shape: &str| {
        let places = (0..nodes.len()).filter(|place| is_drawn(&nodes[*place]));
        places.fold(String::new(), |mut path, place| {
            _ = write!(path, "M{} {}{shape}", 8 * (place % columns), 8 * (place / columns));
            path
        })
    };
    let states = NodeState::ALL.iter().map(|&state| {
        let count = nodes.iter().filter(|node| node.state == state).count() as i64;
        let key = (count > 0).then(|| {
            view! { <li><span class=format!("key node-{state}")></span>{format!("{}: {}", label(state), grouped(count))}</li> }
        });
        (view! { <path class=format!("node-{state}") d=corners(&|node| node.state == state, "h7v7h-7z") /> }, key)
    });
    let (squares, keys): (Vec<_>, Vec<_>) = states.unzip();
    // These marks do not rely on colour.
    let crosses = corners(&|node| node.state >= NodeState::Draining, "m2 2 3 3m0-3-3 3");
    let dots = corners(
        &|node| node.state < NodeState::Draining && node.gpus_in_use < node.gpus,
        "m3.5 3.5h0",
    );
    let dot_key = (!dots.is_empty()).then(|| view! { <li>"● Has a free GPU"</li> });
    let size = format!("0 0 {} {}", 8 * columns, 8 * nodes.len().div_ceil(columns));
    let (cluster, partition) = (cluster.to_owned(), partition.name.clone());
    let props = Grid { cluster, partition, nodes: nodes.len(), columns, taken_at };
    view! {
        <ul class="legend">{keys}{dot_key}</ul>
        <div class="node-map">
            <svg viewBox=size aria-hidden="true">{squares}<path class="crosses" d=crosses /><path class="dots" d=dots /></svg>
            <NodePointer props />
        </div>
    }
    .into_any()
}
