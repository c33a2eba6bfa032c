//! The home page of a funder's auditor: the current allocations of that funder's projects.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;

use super::credit::Credit;
use crate::accounts::email::Reminder;
use crate::ui::layout::{Heading, button};
use crate::web::{PageRequest, Section};

pub async fn page(request: &PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let credit = Credit::load(request, false).await?;
    let title = format!("Projects funded by {}", actor.funder().unwrap_or_default());
    let reminder = Reminder::load(portal, actor).await?;
    Ok(request.page("Home", Section::Home, || {
        let none = || {
            view! { <p class="card empty">"None of them has a current allocation."</p> }.into_any()
        };
        view! {
            <Heading title>{button("/reports", "Reports")}</Heading>
            {credit.view().unwrap_or_else(none)}
            {reminder.map(Reminder::view)}
            {crate::accounts::zone::offer()}
        }
    }))
}
