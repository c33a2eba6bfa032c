//! All the allocations that one may see, searchable and sortable.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::queries::allocations;
use purser_service::queries::allocations::Order;
use purser_service::{Power, Result};

use super::summary;
use crate::ui::form::{Field, Filters, select, select_or};
use crate::ui::layout::{Heading, button, primary_button};
use crate::ui::table::pager;
use crate::web::{PageRequest, Section, centre};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let filter = allocations::Filter { inherited: true, ..request.query()? };
    let found = allocations::list(portal, actor, &filter, &request.paging()).await?;
    let is_manager = actor.can(Power::MoveCredit);
    let empty = match is_manager {
        true => {
            "No allocation matches. Create one here, or import them with purser import allocations."
        }
        false => "No allocation matches. A project's lead asks for one under Requests.",
    };
    let orders = [
        (Order::Project, "Project"),
        (Order::Spent, "Nearly spent"),
        (Order::Expiring, "Expiring soonest"),
        (Order::Idle, "Idle longest"),
    ];
    Ok(request.page("Allocations", Section::Allocations, || {
        let resources = select_or("All", centre::resources().into_iter().map(|resource| (resource, centre::label(resource))));
        view! {
            <Heading title="Allocations">
                {is_manager.then(|| view! {
                    {button("/categories", "Categories")}
                    {button("/storage", "Storage")}
                    {button("/outage-refund", "Refund an outage")}
                    {primary_button("/allocations/new", "New allocation")}
                })}
            </Heading>
            <div class="card">
                <Filters keep=&["project", "mine"]>
                    <Field name="q" label="Project or lead" />
                    <Field name="resource" label="Resource" kind=resources />
                    <Field name="current" label="Period" kind=select_or("Any", [(true, "Current")]) />
                    <Field name="sort" label="Sort by" kind=select(orders) />
                </Filters>
                {summary::full_table(&found.items, empty)}
                {pager(found.next)}
            </div>
        }
    }))
}
