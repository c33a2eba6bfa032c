//! A cluster's nodes, why some are out of service, and what is about to take others.

use std::collections::{BTreeMap, BTreeSet};

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::Result;
use purser_service::machine::{self, Machine, NodeNow, NodeState, PartitionNodes};

use super::map;
use crate::ui::cluster_choice::ClusterChoice;
use crate::ui::layout::{Card, Heading, no_cluster};
use crate::ui::snapshot_age::snapshot_age;
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, rendering};

const MOST_REASONS: usize = 50;
const MOST_NAMES: usize = 12;

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let Some(choice) = ClusterChoice::load(&request).await? else {
        return Ok(request.page(
            "Machine",
            Section::Machine,
            || view! { <Heading title="Machine" />{no_cluster()} },
        ));
    };
    let cluster = &*choice.name;
    let mut machine = machine::get(portal, actor, cluster).await?;
    machine.partitions.sort_by_key(|partition| std::cmp::Reverse(partition.nodes.len()));
    Ok(request.page("Machine", Section::Machine, || {
        let others = choice.tabs("/machine");
        let taken_at = machine.taken_at.map_or(0, |time| time.timestamp());
        let cards = machine.partitions.iter().map(|partition| card(cluster, partition, taken_at));
        view! {
            <Heading title="Machine" about="Each square is a node: one computer of the cluster.">{others}</Heading>
            {snapshot_age(cluster, machine.taken_at)}
            <div class="columns top">{cards.collect_view()}</div>
            {out_of_service(&machine)}
        }
    }))
}

fn card(cluster: &str, partition: &PartitionNodes, taken_at: i64) -> AnyView {
    let sum = |part: fn(&NodeNow) -> i64| partition.nodes.iter().map(part).sum::<i64>();
    let types = BTreeSet::from_iter(partition.nodes.iter().flat_map(|node| node.gpu_types.clone()));
    let gpus = match sum(|node| node.gpus) {
        0 => String::new(),
        all => format!(" and {} of {}", grouped(sum(|node| node.gpus_in_use)), counted(all, "GPU")),
    };
    let types = types.into_iter().reduce(|all, next| format!("{all}, {next}"));
    let about = format!(
        "{}, with {} of {}{gpus}{} in use.",
        counted(partition.nodes.len() as i64, "node"),
        grouped(sum(|node| node.cpus_in_use)),
        counted(sum(|node| node.cpus), "core"),
        types.map(|types| format!(" ({types})")).unwrap_or_default()
    );
    let coming = (!partition.coming.is_empty()).then(|| {
        view! { <h3>"Set aside in the next two weeks"</h3>{crate::reservations::taken(&partition.coming, rendering().zone())} }
    });
    let (title, map) = (partition.name.clone(), map::view(cluster, partition, taken_at));
    view! { <Card title><p>{about}</p>{map}{coming}</Card> }.into_any()
}

fn out_of_service(machine: &Machine) -> Option<AnyView> {
    let mut groups: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    let nodes = machine.partitions.iter().flat_map(|partition| &partition.nodes);
    for node in nodes.filter(|node| node.state >= NodeState::Draining) {
        groups.entry((node.reason.as_deref(), node.state)).or_default().insert(&node.name);
    }
    let mut rows = Vec::from_iter(groups);
    rows.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    let rest: usize = rows.iter().skip(MOST_REASONS).map(|(_, names)| names.len()).sum();
    let rest = (rest > 0)
        .then(|| view! { <p class="hint">{format!("And {rest} more, which the map names.")}</p> });
    let table = Table::new("Nodes that take no jobs", &rows[..rows.len().min(MOST_REASONS)])
        .text("Reason", |((reason, _), _)| reason.unwrap_or("None is shown").to_owned())
        .class("wraps")
        .text("State", |((_, state), _)| map::label(*state))
        .text("Nodes", |(_, names)| {
            let first = Vec::from_iter(names.iter().copied().take(MOST_NAMES)).join(", ");
            match names.len().saturating_sub(MOST_NAMES) {
                0 => first,
                more => format!("{first} and {more} more"),
            }
        })
        .view("");
    (!rows.is_empty())
        .then(|| view! { <Card title="Nodes that take no jobs">{table}{rest}</Card> }.into_any())
}
