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
        projects.iter().any(|it| some(amount(it)).is_some())
    };
    Table::new("Projects", projects)
        .text("Project", |it| (anchor(link::project(&it.name), &it.name), aside(it.title.clone())))
        .text("Lead", |it| it.leads.join(", "))
        .wide_only()
        .number("Members", |it| grouped(it.members))
        .wide_only()
        .number("Allocations", |it| match it.current_allocations {
            0 if it.exempt => "Exempt".to_owned(),
            count => grouped(count),
        })
        .only_if(has(|it| it.waiting_cpu) && has(|it| it.waiting_gpu), Table::wide_only)
        .only_if(has(|it| it.waiting_cpu), |table| {
            table.amount("Unbooked CPU", |it| some(it.waiting_cpu))
        })
        .only_if(has(|it| it.waiting_gpu), |table| {
            table.amount("Unbooked GPU", |it| some(it.waiting_gpu))
        })
        .view(empty)
}
