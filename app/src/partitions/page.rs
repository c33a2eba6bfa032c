//! One partition: its resource, its nodes and its billing weights.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Resource;
use purser_domain::duration::slurm_limit;
use purser_domain::plan::Hardware;
use purser_domain::weights::{BillingRule, Weights};
use purser_service::clusters::partitions::{self, Description, Partition};
use purser_service::{Error, Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton, select};
use crate::ui::layout::{Card, Heading, Tone, anchor, badge};
use crate::web::{PageRequest, Section, centre};

async fn visited(request: &PageRequest) -> Result<Partition> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::ConfigurePartitions)?;
    partitions::get(portal, actor, request.parameter::<i32>()?.into()).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let partition = visited(&request).await?;
    let title = format!("{} on {}", partition.name, partition.cluster);
    let has_rate = request
        .rules
        .rates
        .iter()
        .any(|row| row.per_hour.is_some() && row.is_for(&partition.cluster, &partition.name));
    let has_unit = request
        .rules
        .usual_unit(&partition.cluster, &partition.name, request.portal().now())
        .is_some();
    let Partition { id, resource, confirmed, hardware, weights, retired, .. } = partition;
    let size = move |part: fn(Hardware) -> i64| {
        hardware.map(|hardware| part(hardware).to_string()).unwrap_or_default()
    };
    let max_time = hardware
        .and_then(|hardware| hardware.max_time_minutes)
        .map(slurm_limit)
        .unwrap_or_default();
    let weights = weights.unwrap_or(Weights::usual_for(resource));
    let (list, rule) = (weights.list().to_owned(), weights.rule().to_string());
    let rules = select([
        (BillingRule::Sum, "The sum of all parts"),
        (BillingRule::MaxTres, "The dearest part (MAX_TRES)"),
        (BillingRule::MaxTresGres, "GPUs plus the dearest other part (MAX_TRES_GRES)"),
    ]);

    Ok(request.page(&title, Section::Partitions, || {
        let status = if confirmed { badge(Tone::Good, "Confirmed") } else { badge(Tone::Warn, "Guessed") };
        let resources = select([Resource::Cpu, Resource::Gpu].map(|resource| (resource, centre::label(resource))));
        view! {
            <Heading title=title.clone() parent=anchor("/partitions", "Partitions")
                about=if retired { "Retired: left out of the queue page and of what-ifs. Its jobs are still booked." } else { "" }>
                <PostButton action=format!("/partitions/{id}/retired") value=("retired", (!retired).to_string())
                    label=if retired { "Bring the partition back" } else { "Retire the partition" } />
            </Heading>
            <div class="columns lead-in">
                <Card title="Resource" more=status>
                    <Form id="resource" action=format!("/partitions/{id}/resource") submit="Confirm the resource">
                        <Field name="resource" label=if has_unit { "Its kind of hardware" } else { "Its jobs spend" } kind=resources default=resource.to_string()
                            hint="If your exports have no AllocTRES, save the weights first" />
                    </Form>
                </Card>
                <Card title="Nodes and weights">
                    <Form id="description" action=format!("/partitions/{id}/description") submit="Save the partition">
                        <p class="hint">"What-ifs use these. "{if has_rate { "The price of a job follows the centre's rules." } else { "A job that has run is charged by the size that Slurm counted for it." }}</p>
                        <div class="row">
                            <Field name="nodes" label="Nodes" kind=Kind::Number default=size(|hardware| hardware.nodes) />
                            <Field name="cores_per_node" label="Cores each" kind=Kind::Number default=size(|hardware| hardware.cores_per_node) />
                            <Field name="gpus_per_node" label="GPUs each" kind=Kind::Number default=size(|hardware| hardware.gpus_per_node) />
                            <Field name="memory_gib_per_node" label="GiB each" kind=Kind::Number default=size(|hardware| hardware.memory_gib_per_node) />
                        </div>
                        <Field name="max_time_minutes" label="Longest time limit (optional)" default=max_time
                            hint="Hours, or as MaxTime in slurm.conf: 2-00:00:00" />
                        <Field name="weights" label="Billing weights" default=list
                            hint="As TRESBillingWeights in slurm.conf: CPU=1,Mem=0.25G,GRES/gpu=8" />
                        <Field name="rule" label="A job is billed for" kind=rules default=rule
                            hint="As PriorityFlags in slurm.conf" />
                    </Form>
                </Card>
            </div>
        }
    }))
}

pub async fn confirm(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let partition = visited(&request).await?;
    let mut fields = request.fields();
    let resource = fields.choice("resource", "Choose CPU or GPU", Resource::Cpu);
    fields.finish()?;
    let (name, label) = (&partition.name, resource.label());
    let is_moved = partition.confirmed && partition.resource != resource;
    let moving = is_moved.then(|| {
        format!(
            "Every job that has ever run on {name} is moved to its project's {label} allocation."
        )
    });
    let objection = partitions::objection(portal, actor, &partition, resource).await?;
    let effects: Vec<String> = moving.into_iter().chain(objection).collect();
    if !effects.is_empty() {
        let button = match is_moved {
            true => format!("Move them to {label}"),
            false => format!("Confirm as {label} at this cost"),
        };
        if let Some(review) = request.review(effects.join(" "), button).await? {
            return Ok(review);
        }
    }
    partitions::confirm_at_any_cost(portal, actor, partition.id, resource).await?;
    request
        .done(
            "/partitions",
            format!("{name} spends {label}. Its usage is booked wherever an allocation covers it."),
        )
        .await
}

pub async fn retire(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (partition, retired) = (visited(&request).await?, request.value("retired") == Some("true"));
    partitions::retire(portal, actor, partition.id, retired).await?;
    request
        .done(
            "/partitions",
            format!("{} is {}.", partition.name, if retired { "retired" } else { "back" }),
        )
        .await
}

pub async fn describe(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let partition = visited(&request).await?;
    let mut fields = request.fields();
    let sizes =
        ["nodes", "cores_per_node", "gpus_per_node", "memory_gib_per_node", "max_time_minutes"];
    let hardware = sizes.iter().any(|name| request.value(name).is_some()).then(|| Hardware {
        nodes: fields.count("nodes", "Enter the number of nodes"),
        cores_per_node: fields.count("cores_per_node", "Enter the cores of one node"),
        gpus_per_node: fields.optional_count("gpus_per_node").unwrap_or(0),
        memory_gib_per_node: fields.optional_count("memory_gib_per_node").unwrap_or(0),
        max_time_minutes: fields.optional_time_limit("max_time_minutes"),
    });
    let rule = fields.choice("rule", "Choose how the parts add up", BillingRule::Sum);
    fields.finish()?;
    let weights = Weights::parse(request.value("weights").unwrap_or("CPU=1"), rule)
        .map_err(|error| Error::invalid("weights", error.to_string()))?;
    let ignores_gpus = partition.resource == Resource::Gpu && !weights.counts_gpus();
    partitions::describe(
        portal,
        actor,
        partition.id,
        Description { hardware, weights: Some(weights) },
    )
    .await?;
    let doubt = match ignores_gpus {
        true => {
            " Its jobs spend GPU credit, but a GPU weighs 0, so quotes will not count GPUs. Check TRESBillingWeights."
        }
        false => "",
    };
    request.done("/partitions", format!("{} is saved.{doubt}", partition.name)).await
}
