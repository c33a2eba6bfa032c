//! The projects that one may see.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::grouped;
use purser_service::projects::{self, ProjectSummary};
use purser_service::{Power, Result};

use crate::ui::form::{Field, Filters, select_or};
use crate::ui::layout::{Heading, anchor, aside};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let found = projects::list(portal, actor, &request.query()?, &request.paging()).await?;
    let empty = match actor.can(Power::ReadAllProjects) {
        true => "No project matches. Projects come from imports and from new allocations.",
        false => "None of your projects matches. A project's lead can add you to it.",
    };
    Ok(request.page("Projects", Section::Projects, || {
        view! {
            <Heading title="Projects" />
            <div class="card">
                <Filters>
                    <Field name="q" label="Name or title" />
                    <Field name="waiting" label="Show" kind=select_or("All", [(true, "With unbooked usage")]) />
                    <Field name="retired" label="State" kind=select_or("Active", [(true, "Retired")]) />
                </Filters>
                {table(&found.items, empty)}
                {pager(found.next)}
            </div>
        }
    }))
}

pub fn table(projects: &[ProjectSummary], empty: &str) -> AnyView {
    let some = |amount: Minutes| (amount > Minutes::ZERO).then_some(amount);
    let has = |amount: fn(&ProjectSummary) -> Minutes| {
        projects.iter().any(|project| some(amount(project)).is_some())
    };
    Table::new("Projects", projects)
        .text("Project", |project| {
            (anchor(link::project(&project.name), &project.name), aside(project.title.clone()))
        })
        .text("Lead", |project| project.leads.join(", "))
        .wide_only()
        .number("Members", |project| grouped(project.members))
        .wide_only()
        .number("Allocations", |project| match project.current_allocations {
            0 if project.exempt => "Exempt".to_owned(),
            count => grouped(count),
        })
        .only_if(
            has(|project| project.waiting_cpu) && has(|project| project.waiting_gpu),
            Table::wide_only,
        )
        .only_if(has(|project| project.waiting_cpu), |table| {
            table.amount("Unbooked CPU", |project| some(project.waiting_cpu))
        })
        .only_if(has(|project| project.waiting_gpu), |table| {
            table.amount("Unbooked GPU", |project| some(project.waiting_gpu))
        })
        .view(empty)
}
