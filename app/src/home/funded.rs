//! The home page of a funder's auditor: the current allocations of that funder's projects.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::queries::allocations;
use purser_service::queries::allocations::Filter;

use crate::accounts::email::Reminder;
use crate::allocations::summary;
use crate::ui::layout::{Card, Heading, button};
use crate::ui::table::pager;
use crate::web::{PageRequest, Section};

pub async fn page(request: &PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let current = Filter { current: true, ..Filter::default() };
    let found = allocations::list(portal, actor, &current, &request.paging()).await?;
    let title = format!("Projects funded by {}", actor.funder().unwrap_or_default());
    let reminder = Reminder::load(portal, actor).await?;
    Ok(request.page("Home", Section::Home, || {
        let table = summary::full_table(&found.items, "None of them has a current allocation.");
        view! {
            <Heading title>{button("/reports", "Reports")}</Heading>
            <Card title="Current allocations">{table}{pager(found.next)}</Card>
            {reminder.map(Reminder::view)}
            {crate::accounts::zone::offer()}
        }
    }))
}
