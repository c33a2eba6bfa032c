//! The planner's page, and the server code that turns its form into an estimate.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::FieldError;
use purser_domain::estimate::{Estimate, Question};
use purser_domain::plan::Hardware;
use purser_service::clusters::partitions::{self, Partition};
use purser_service::estimates::planner;
use purser_service::paging::{self, Paging};
use purser_service::why::check::{self, NewCheck};
use purser_service::{Error, Result, projects};

use super::island::{Answer, WhatIfForm};
use super::{address, answer, options};
use crate::estimates::frame;
use crate::ui::findings::explanation;
use crate::ui::layout::{Card, button};
use crate::web::csv::{self, Row};
use crate::web::{Fields, PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut partitions = partitions::list(portal, actor).await?;
    partitions.retain(|partition| !partition.retired);
    let projects = own_projects(&request).await?;

    let mut values = request.values.clone();
    let first_project = projects.first().filter(|_| actor.has_projects() && values.is_empty());
    let first_project = first_project.map(|option| ("project", option.0.clone()));
    values.extend(first_project.map(|(name, value)| (name.to_owned(), value)));
    if request.value("time_limit_minutes").or(request.value("script")).is_none() {
        values.push(("time_limit_minutes".to_owned(), "4".to_owned()));
    }
    let first = partitions
        .iter()
        .find(|partition| request.value("cluster").is_none_or(|name| name == partition.cluster));
    if let Some(first) =
        first.or(partitions.first()).filter(|_| request.value("partition").is_none())
    {
        let id =
            planner::default_partition(portal, actor, &first.cluster).await?.unwrap_or(first.id);
        values.push(("partition".to_owned(), id.to_string()));
    }
    let first_answer = answer(&request, &values).await?;

    let has_clusters = partitions.iter().any(|other| other.cluster != partitions[0].cluster);
    let partitions: Vec<_> = partitions
        .iter()
        .map(|partition| (partition.id.to_string(), label(partition, has_clusters)))
        .collect();
    Ok(request.page("Plan a job", Section::Plan, || {
        let form = match partitions.is_empty() {
            true => crate::ui::layout::no_cluster(),
            false => view! { <WhatIfForm partitions projects values first_answer /> }.into_any(),
        };
        view! {
            {frame("Plan a job", "Whether it can run, what it costs, when it will start, and what would make it sooner.")}
            {form}
        }
    }))
}

/// The options of a field that chooses a project.
pub async fn own_projects(request: &PageRequest) -> Result<Vec<(String, String)>> {
    let (portal, actor) = request.parts()?;
    let filter = projects::Filter { mine: actor.has_projects(), ..Default::default() };
    let projects =
        projects::list(portal, actor, &filter, &Paging::first(paging::MAX_SIZE)).await?.items;
    let default = (String::new(), "Your default, if any".to_owned());
    Ok(projects
        .into_iter()
        .map(|project| (project.name.clone(), project.name))
        .chain([default])
        .collect())
}

pub fn label(partition: &Partition, names_cluster: bool) -> String {
    let cluster = if names_cluster { format!("{}: ", partition.cluster) } else { String::new() };
    let hardware =
        partition.hardware.map(|hardware| format!(" ({})", crate::partitions::hardware(hardware)));
    format!("{cluster}{}{}", partition.name, hardware.unwrap_or_default())
}

/// Mistakes in the form are an answer too; only other failures are errors.
pub(super) async fn answer(request: &PageRequest, values: &[(String, String)]) -> Result<Answer> {
    let partitions = partitions::list(request.portal(), request.actor()?).await?;
    let findings = findings(request, &partitions, values).await?;
    let hardware = chosen(&partitions, values).and_then(|partition| partition.hardware);
    let sliders = super::sliders::of(hardware, values);
    Ok(match estimate(request, &partitions, values).await {
        Ok(estimate) => Answer {
            brief: answer::brief(&estimate),
            summary_html: answer::summary(&estimate).to_html(),
            details_html: findings + &options::view(&estimate, &partitions, values).to_html(),
            errors: Vec::new(),
            sliders,
        },
        Err(error) => {
            let errors = mistakes(error)?;
            Answer {
                brief: "A field needs correcting.".to_owned(),
                summary_html: answer::mistakes(&errors).to_html(),
                details_html: findings,
                errors,
                sliders,
            }
        }
    })
}

fn chosen<'a>(partitions: &'a [Partition], values: &[(String, String)]) -> Option<&'a Partition> {
    let fields = Fields::new(values);
    partitions
        .iter()
        .find(|partition| fields.optional_text("partition") == Some(&partition.id.to_string()))
}

/// What the script checker says of a whole script, as HTML.
async fn findings(
    request: &PageRequest,
    partitions: &[Partition],
    values: &[(String, String)],
) -> Result<String> {
    let fields = Fields::new(values);
    let Some(script) = fields.optional_text("script").filter(|script| script.starts_with("#!"))
    else {
        return Ok(String::new());
    };
    let new = NewCheck {
        script: script.replace("\r\n", "\n"),
        cluster: chosen(partitions, values).map(|partition| partition.cluster.clone()),
    };
    let checked = match check::check(request.portal(), request.actor()?, new).await {
        Err(Error::Invalid(_)) => return Ok(String::new()),
        checked => checked?.explanation,
    };
    if checked.findings.is_empty() && checked.advice.is_empty() {
        return Ok(String::new());
    }
    let list = explanation(&checked);
    Ok(view! { <Card title="What the script checker finds">{list}</Card> }.to_html())
}

/// A link to the plan of a script. Only its directives go into the URL.
pub fn link_for(script: &str, cluster: Option<&str>) -> AnyView {
    let Some(lines) = address::directives(script) else { return ().into_any() };
    let query: Vec<_> =
        [("script", &*lines)].into_iter().chain(cluster.map(|name| ("cluster", name))).collect();
    view! { <p class="actions">{button(link::to("/plan", &query), "When would it start?")}</p> }
        .into_any()
}

pub fn mistakes(error: Error) -> Result<Vec<FieldError>> {
    match error {
        Error::Invalid(errors) => Ok(errors),
        Error::NotFound(field) => Ok(vec![FieldError::new(field, error)]),
        error => Err(error),
    }
}

async fn estimate(
    request: &PageRequest,
    partitions: &[Partition],
    values: &[(String, String)],
) -> Result<Estimate> {
    let (portal, actor) = request.parts()?;
    let mut fields = Fields::new(values);
    let id: i32 = fields.choice("partition", "Choose a partition", 0);
    let partition = partitions.iter().find(|partition| partition.id.0 == id);
    let text = |name| Fields::new(values).optional_text(name).map(str::to_owned);
    let nodes = fields.optional_count("nodes");
    let whole = |each: fn(Hardware) -> i64| Some(nodes?.saturating_mul(each(partition?.hardware?)));
    let (cpus, gpus) = (fields.optional_count("cpus"), fields.optional_count("gpus"));
    let question = Question {
        cluster: partition.map(|partition| partition.cluster.clone()),
        partition: partition.map(|partition| partition.name.clone()),
        account: text("project"),
        qos: text("qos"),
        nodes,
        cpus: cpus.or(whole(|hardware| hardware.cores_per_node)),
        gpus: gpus.or(whole(|hardware| hardware.gpus_per_node)
            .filter(|_| cpus.is_none() && text("script").is_none())),
        memory_mib: fields.optional_count("memory_gib").map(|gib| gib.saturating_mul(1024)),
        time_limit_minutes: fields.optional_time_limit("time_limit_minutes"),
        runtime_minutes: fields.optional_time_limit("runtime_minutes"),
        deadline: fields
            .optional_time_limit("deadline")
            .map(|minutes| portal.now() + chrono::Duration::minutes(minutes)),
        script: text("script"),
        ..Question::default()
    };
    fields.finish()?;
    partition.ok_or(Error::NotFound("partition"))?;
    planner::estimate_script_first(portal, actor, question).await
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let partitions = partitions::list(request.portal(), request.actor()?).await?;
    let chart = estimate(&request, &partitions, &request.values).await?.chart;
    let rows = chart.sizes.iter().flat_map(|size| {
        let cells = chart.time_limits_minutes.iter().zip(&size.wait_seconds);
        cells.map(|(limit, wait)| {
            Row::new().value(size.cpus).value(size.gpus).value(limit).optional(*wait)
        })
    });
    Ok(csv::file("waits", "cpus,gpus,time_limit_minutes,median_wait_seconds", rows))
}
