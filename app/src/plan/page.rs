//! The page around the island, and the reading of its form.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::plan::WhatIf;
use purser_service::clusters::partitions::{self, Partition};
use purser_service::paging::{self, Paging};
use purser_service::{Error, Result, plan, projects};

use super::island::{Answer, WhatIfForm};
use crate::ui::layout::Heading;
use crate::web::{Fields, Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let mut partitions = partitions::list(portal, actor).await?;
    partitions.retain(|it| !it.retired);
    let filter = projects::Filter { mine: actor.has_projects(), ..Default::default() };
    let projects = projects::list(portal, actor, &filter, &Paging::first(paging::MAX_SIZE)).await?.items;

    let mut values = visit.values.clone();
    let first_project = projects.first().filter(|_| actor.has_projects() && values.is_empty());
    let first_project = first_project.map(|it| ("project", it.name.clone()));
    let first_partition = partitions.first().map(|it| ("partition", it.id.to_string()));
    let defaults = [("cpus", "1".to_owned()), ("time_limit_minutes", "4".to_owned())];
    for (name, value) in defaults.into_iter().chain(first_partition).chain(first_project) {
        if visit.value(name).is_none() {
            values.push((name.to_owned(), value));
        }
    }
    let first_answer = answer(&visit, &values).await?;

    let has_clusters = partitions.iter().any(|it| it.cluster != partitions[0].cluster);
    let partitions: Vec<_> = partitions.iter().map(|it| (it.id.to_string(), label(it, has_clusters))).collect();
    let no_project = (String::new(), "None: only the cost".to_owned());
    let projects = projects.into_iter().map(|it| (it.name.clone(), it.name)).chain([no_project]).collect();
    Ok(visit.page("What if", Section::Plan, || {
        let form = match partitions.is_empty() {
            true => view! { <p class="card empty">"No partition is known yet. They arrive with the first import of sacct output."</p> }.into_any(),
            false => view! { <WhatIfForm partitions projects values first_answer unit=visit.unit /> }.into_any(),
        };
        view! {
            <Heading title="What if" about="What a job would cost, and when it would start on the present queue." />
            {form}
        }
    }))
}

fn label(partition: &Partition, names_cluster: bool) -> String {
    let cluster = if names_cluster { format!("{}: ", partition.cluster) } else { String::new() };
    let hardware = partition.hardware.map(|it| format!(" ({})", crate::partitions::hardware(it)));
    format!("{cluster}{}{}", partition.name, hardware.unwrap_or_default())
}

/// Mistakes in the form are an answer too; only other failures are errors.
pub(super) async fn answer(visit: &Visit, values: &[(String, String)]) -> Result<Answer> {
    let (portal, actor) = visit.parts()?;
    let mut fields = Fields::new(values);
    let job = WhatIf {
        partition: fields.choice("partition", "Choose a partition", 0).into(),
        project: fields.optional_text("project").map(str::to_owned),
        cpus: fields.count("cpus", "Enter the number of cores"),
        gpus: fields.optional_count("gpus").unwrap_or(0),
        memory_gib: fields.optional_count("memory_gib").unwrap_or(0),
        time_limit_minutes: fields.time_limit("time_limit_minutes"),
    };
    let quote = match fields.finish() {
        Ok(()) => plan::what_if(portal, actor, &job).await,
        Err(error) => Err(error),
    };
    match quote {
        Ok(quote) => Ok(Ok(quote)),
        Err(Error::Invalid(errors)) => Ok(Err(errors)),
        Err(error @ Error::NotFound(field)) => Ok(Err(vec![purser_domain::FieldError::new(field, error)])),
        Err(error) => Err(error),
    }
}
