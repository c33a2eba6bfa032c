//! One project: its allocations, all of its usage whether booked or not, and how to submit.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Resource;
use purser_service::clusters::partitions;
use purser_service::paging::{self, Paging};
use purser_service::projects::Project;
use purser_service::queries::allocations::Filter;
use purser_service::queries::usage::{Scope, Share};
use purser_service::queries::{allocations, usage};
use purser_service::{Power, Result};

use crate::allocations::summary;
use crate::ui::layout::{Card, anchor, switch};
use crate::usage::panel::Panel;
use crate::web::{PageRequest, Section, centre, link};

/// The resource that the query names, or else the first that the project has used.
pub async fn chosen_resource(
    request: &PageRequest,
    project: &Project,
) -> Result<(Resource, Vec<Share>)> {
    let (portal, actor) = request.parts()?;
    let shares = usage::by_standing(portal, actor, project).await?;
    let named = request.query::<Filter>()?.resource;
    Ok((
        named
            .or(shares.first().map(|share| share.resource))
            .unwrap_or(request.rules.default_unit()),
        shares,
    ))
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = crate::projects::visited(&request).await?;
    let filter =
        Filter { project: Some(project.name.clone()), inherited: true, ..Filter::default() };
    let allocations =
        allocations::list(portal, actor, &filter, &Paging::first(paging::MAX_SIZE)).await?.items;
    let partitions = partitions::list(portal, actor).await?;
    let (resource, shares) = chosen_resource(&request, &project).await?;
    let usage = Panel::load(&request, Scope::Project(&project, resource)).await?;

    Ok(request.page(&project.name, Section::Projects, || {
        let here = link::project(&project.name);
        let is_manager = actor.can(Power::MoveCredit);
        let new = link::to("/allocations/new", &[("project", &project.name)]);
        let ask = link::to("/requests/new", &[("kind", "allocation"), ("project", &project.name)]);
        let has_own = allocations
            .iter()
            .any(|one| one.project_id == project.id && one.ends_at > portal.now());
        let beside = (is_manager && has_own)
            .then(|| anchor(format!("{new}&beside=true"), "Add one beside these"))
            .map(
                |link| view! { <p class="hint">{link}", such as a grant that is used first."</p> },
            );
        let new = match is_manager {
            _ if project.closed_at.is_some() => None,
            true => Some(anchor(&new, "New allocation")),
            false => actor.leads(project.id).then(|| anchor(ask, "Ask for an allocation")),
        }
        .into_any();
        let empty = match project.exempt {
            _ if project.closed_at.is_some() => "It has none.",
            _ if request.rules.is_without_balances => "Jobs need no allocation at this centre.",
            true => "This project is exempt: its jobs need no allocation.",
            false => "No allocation yet. The project's lead asks for one.",
        };
        let submitting = project
            .closed_at
            .is_none()
            .then(|| super::submitting::card(&project, &allocations, &partitions));
        let allocations = summary::full_table(&allocations, empty);
        let mut resources: Vec<Resource> = shares.iter().map(|share| share.resource).collect();
        resources.dedup();
        let resources = (resources.len() > 1).then(|| {
            let link = |other: Resource| {
                let to = request.link_with(&here, &[("resource", Some(other.to_string()))]);
                (to, format!("{} usage", centre::label(other)), other == resource)
            };
            switch("Resource", resources.into_iter().map(link).collect())
        });
        view! {
            {crate::projects::heading(&project)}
            {crate::projects::unbooked::notices(&project.name, &shares)}
            <Card title="Allocations" more=new>{allocations}{beside}</Card>
            {resources}
            {usage.view()}
            {submitting}
        }
    }))
}
