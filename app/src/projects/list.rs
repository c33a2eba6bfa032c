//! The projects that one may see.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::grouped;
use purser_service::projects::{self, ProjectSummary};
use purser_service::{Power, Result};

use crate::ui::form::{Field, Filters, select_or};
use crate::ui::layout::{Heading, Tone, anchor, aside, button, notice};
use crate::ui::table::Direction::{Ascending, Descending};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let filter: projects::Filter = request.query()?;
    let found = projects::list(portal, actor, &filter, &request.paging()).await?;
    let about = match filter {
        projects::Filter { without_lead: true, .. } => Some(
            "The last lead of these projects has left. Name another on a project's Members tab, or close it from its Settings.",
        ),
        projects::Filter { idle: true, .. } => {
            Some("These projects have run no job for a year. Close one from its Settings.")
        }
        _ => None,
    };
    let empty = match actor.can(Power::ReadAllProjects) {
        true => "No project matches. Projects come from imports and from new allocations.",
        false => "None of your projects matches. A project's lead can add you to it.",
    };
    Ok(request.page("Projects", Section::Projects, || {
        view! {
            <Heading title="Projects">{button("/join", "Ask to join one")}</Heading>
            {about.map(|text| notice(Tone::Plain, text))}
            <div class="card">
                <Filters keep=&["idle", "without_lead"] for_table=true>
                    <Field name="q" label="Name or title" />
                    <Field name="waiting" label="Show" kind=select_or("All", [(true, "With unbooked usage")]) />
                    <Field name="retired" label="State" kind=select_or("Active", [(true, "Retired")]) />
                </Filters>
                {table(&found.items).adjustable(true).view(empty)}
                {pager(found.next)}
            </div>
        }
    }))
}

pub fn table(projects: &[ProjectSummary]) -> Table<'_, ProjectSummary> {
    let waiting = |project: &ProjectSummary, resource| {
        project.waiting.get(&resource).copied().filter(|amount| *amount > Minutes::ZERO)
    };
    let mut unbooked = centre::resources();
    unbooked
        .retain(|resource| projects.iter().any(|project| waiting(project, *resource).is_some()));
    let table = Table::new("Projects", projects)
        .text("Project", |project| {
            (anchor(link::project(&project.name), &project.name), aside(project.title.clone()))
        })
        .sorted_by("name", Ascending)
        .usually(true)
        .text("Lead", |project| project.leads.join(", "))
        .hideable("lead")
        .sorted_by("lead", Ascending)
        .wide_only()
        .number("Members", |project| grouped(project.members))
        .hideable("members")
        .sorted_by("members", Descending)
        .wide_only()
        .number("Allocations", |project| match project.current_allocations {
            0 if project.exempt => "Exempt".to_owned(),
            count => grouped(count),
        })
        .hideable("allocations")
        .sorted_by("allocations", Descending)
        .only_if(unbooked.len() > 1, Table::wide_only);
    unbooked.into_iter().fold(table, |table, resource| {
        let unit = centre::unit(resource);
        let heading = if unit.is_named() {
            "Unbooked".to_owned()
        } else {
            format!("Unbooked {}", centre::label(resource))
        };
        table.amount(&heading, unit, |project| waiting(project, resource))
    })
}
