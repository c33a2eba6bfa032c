//! All the allocations that one may see, searchable and sortable.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Resource;
use purser_service::reports::allocations::{self, Order};
use purser_service::{Power, Result};

use super::summary;
use crate::ui::form::{Field, Filters, select, select_or};
use crate::ui::layout::{Heading, button, primary_button};
use crate::ui::table::pager;
use crate::web::{Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let found = allocations::list(portal, actor, &visit.query()?, &visit.paging()).await?;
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
    Ok(visit.page("Allocations", Section::Allocations, || {
        let resources = select_or("All", Resource::ALL.iter().map(|it| (it, it.label())));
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
