//! Lists each cluster's partitions, with buttons to confirm the resource guessed for each.

use std::collections::HashMap;

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::scheduler::{Cluster, Mode};
use purser_domain::{Minutes, PartitionId, Resource};
use purser_service::clusters::partitions::{self, Partition};
use purser_service::clusters::problems::{self, SetupProblem};
use purser_service::paging::Paging;
use purser_service::queries::allocations;
use purser_service::queries::allocations::Order;
use purser_service::{Power, Result, clusters};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton, folded, hidden, select};
use crate::ui::layout::{Card, Heading, Tone, anchor, badge, button, no_cluster, notice};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::ReadAllProjects)?;
    let clusters = clusters::list(portal, actor).await?;
    let partitions = partitions::list(portal, actor).await?;
    let problems = problems::list(portal, actor).await?;
    let may_change = actor.can(Power::ConfigurePartitions);
    let mut objections = HashMap::new();
    for partition in partitions.iter().filter(|partition| !partition.retired) {
        let objection = partitions::objection(portal, actor, partition, partition.resource).await?;
        objections.extend(objection.map(|words| (partition.id, words)));
    }
    Ok(request.page("Partitions", Section::Partitions, || {
        let none = clusters.is_empty().then(|| {
            no_cluster()
        });
        view! {
            <Heading title="Partitions" about="A job's partition decides which resource it spends. Usage is booked once that is confirmed.">
                {button("/factors", "Charge factors")}
                {button("/rules", "Charging rules")}
            </Heading>
            {none}
            {clusters.iter().map(|cluster| cluster_card(cluster, &partitions, &problems, &objections, may_change)).collect_view()}
        }
    }))
}

fn cluster_card(
    cluster: &Cluster,
    partitions: &[Partition],
    problems: &[SetupProblem],
    objections: &HashMap<PartitionId, String>,
    may_change: bool,
) -> AnyView {
    let partitions: Vec<_> =
        partitions.iter().filter(|partition| partition.cluster_id == cluster.id).collect();
    let table = Table::new(format!("Partitions of {}", cluster.name), &partitions)
        .text("Partition", |partition| match may_change {
            true => anchor(format!("/partitions/{}", partition.id), &partition.name),
            false => partition.name.clone().into_any(),
        })
        .text("Spends", |partition| centre::label(partition.unit))
        .text("Size", |partition| {
            partition.hardware.map_or("Not entered".to_owned(), super::hardware)
        })
        .wide_only()
        .number("Price multiplier", |partition| partition.factor.to_string())
        .wide_only()
        .text("Status", |partition| match (partition.confirmed, may_change) {
            _ if partition.retired => badge(Tone::Plain, "Retired"),
            (true, _) => badge(Tone::Good, "Confirmed"),
            (false, false) => badge(Tone::Warn, "Guessed"),
            (false, true) if objections.contains_key(&partition.id) => {
                button(format!("/partitions/{}", partition.id), "Review the cost")
            }
            (false, true) => view! {
                <PostButton action=format!("/partitions/{}/resource", partition.id) class="primary"
                    label=format!("Confirm {} as {}", partition.name, partition.resource.label())
                    value=("resource", partition.resource.to_string()) />
            }
            .into_any(),
        })
        .view("No partitions yet. They arrive with its jobs.");
    let (id, name) = (format!("cluster{}", cluster.id), cluster.name.clone());
    let action = format!("/clusters/{}/name", cluster.id);
    let (status, mode_form) = (mode_badge(cluster.mode), may_change.then(|| mode_form(cluster)));
    let partition_form = may_change.then(|| partition_form(cluster));
    let exceptions = cluster.project_modes.iter().filter(|(_, mode)| **mode != cluster.mode);
    let exceptions: Vec<_> = exceptions
        .map(|(project, mode)| view! { <li>{project.clone()}{mode_badge(*mode)}</li> })
        .collect();
    let problems = setup_problems(cluster, problems);
    let objections = partitions.iter().filter_map(|partition| objections.get(&partition.id));
    let objections = objections.map(|text| notice(Tone::Warn, text.clone())).collect_view();
    view! {
        <Card title=format!("Cluster “{}”", cluster.name) more=status>
            {problems}
            {objections}
            {table}
            {(!exceptions.is_empty()).then(|| view! { <h3>"Projects with a mode of their own"</h3><ul class="names">{exceptions}</ul> })}
            {mode_form}
            {partition_form}
            {may_change.then(|| folded(&id.clone(), "Rename the cluster", view! {
                <Form id action submit="Rename the cluster">
                    <Field name="name" label="Name" kind=Kind::Name default=name
                        hint="ClusterName in slurm.conf, so that exports with a Cluster column find it" />
                </Form>
            }))}
        </Card>
    }
    .into_any()
}

pub fn setup_problems(cluster: &Cluster, problems: &[SetupProblem]) -> AnyView {
    let own = problems.iter().filter(|problem| problem.cluster == cluster.name);
    own.map(|problem| notice(Tone::Bad, format!("Problem: {}", problem.message)))
        .collect_view()
        .into_any()
}

pub fn mode_badge(mode: Mode) -> AnyView {
    match mode {
        Mode::Observe => badge(Tone::Busy, "Observed"),
        Mode::Enforce => badge(Tone::Good, "Enforced"),
    }
}

fn partition_form(cluster: &Cluster) -> AnyView {
    let (id, cluster) = (format!("partition{}", cluster.id), cluster.name.clone());
    folded(
        &id.clone(),
        "Add a partition",
        view! {
            <Form id action="/partitions" submit="Add the partition">
                {hidden("cluster", cluster)}
                <Field name="name" label="Name in Slurm" kind=Kind::Name hint="To price it before its first job arrives" />
            </Form>
        },
    )
}

pub async fn add(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let [cluster, name] =
        ["cluster", "name"].map(|field| request.fields().optional_text(field).unwrap_or_default());
    let (id, is_new) = partitions::create(portal, actor, cluster, name).await?;
    let notice =
        if is_new { "is added. Confirm which resource it spends" } else { "is known already" };
    request.done(&format!("/partitions/{id}"), format!("{name} {notice}.")).await
}

fn mode_form(cluster: &Cluster) -> AnyView {
    let (id, action) = (format!("mode{}", cluster.id), format!("/clusters/{}/mode", cluster.id));
    let modes = select([
        (Mode::Observe, "Observe: record what would be refused"),
        (Mode::Enforce, "Enforce: refuse what cannot be paid for"),
    ]);
    let current = cluster.mode.to_string();
    folded(
        &id.clone(),
        "Observe or enforce",
        view! {
            <Form id action submit="Review the change">
                <Field name="mode" label="Mode" kind=modes default=current />
                <Field name="project" label="Only this project (optional)" kind=Kind::Name
                    hint="Empty sets all projects, also those with a mode of their own" />
            </Form>
        },
    )
}

pub async fn set_mode(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::ConfigurePartitions)?;
    let cluster = clusters::by_id(portal, actor, request.parameter::<i32>()?.into()).await?.name;
    let mut fields = request.fields();
    let (mode, project) =
        (fields.choice("mode", "Choose a mode", Mode::Observe), fields.optional_text("project"));
    fields.finish()?;
    let whose = project.unwrap_or("all projects");
    let (fate, verb) = if mode == Mode::Enforce {
        ("are refused", "Enforce")
    } else {
        ("run all the same", "Observe")
    };
    let effect = format!("On {cluster}, jobs of {whose} that cannot be paid for {fate}.");
    let figures = async {
        let spent = if mode == Mode::Enforce {
            spent_remark(&request, project).await?
        } else {
            String::new()
        };
        Ok((spent, format!("{verb} {whose}")))
    };
    if let Some(review) = request.review_with(&effect, figures).await? {
        return Ok(review);
    }
    clusters::set_mode(portal, actor, &cluster, project, mode).await?;
    request.done("/partitions", effect).await
}

/// Names the current allocations that could pay for no job.
async fn spent_remark(request: &PageRequest, project: Option<&str>) -> Result<String> {
    const NAMED: usize = 8;
    let (portal, actor) = request.parts()?;
    let (project, sort) = (project.map(str::to_owned), Some(Order::Spent));
    let filter = allocations::Filter { project, current: true, sort, ..Default::default() };
    let all = allocations::list(portal, actor, &filter, &Paging::default()).await?.items;
    let spent = all.iter().filter(|allocation| {
        allocation.resource != Resource::Storage
            && allocation.balance + allocation.overdraft <= Minutes::ZERO
    });
    let names = Vec::from_iter(spent.map(crate::allocations::name));
    let others = if names.len() > NAMED { " and others" } else { "" };
    Ok(match names.is_empty() {
        true => String::new(),
        false => {
            format!(" Nothing is left of {}{others}.", names[..names.len().min(NAMED)].join(", "))
        }
    })
}

pub async fn rename_cluster(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let name = request.fields().optional_text("name").unwrap_or_default();
    clusters::rename(portal, actor, request.parameter::<i32>()?.into(), name).await?;
    request.done("/partitions", "The cluster is renamed.").await
}
