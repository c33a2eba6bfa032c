//! The home page: what needs this person today.

mod centre;
mod funded;
mod newcomer;
mod own;

use axum::response::Response;
use leptos::prelude::*;
use purser_service::{Power, Result};

use crate::accounts::email::Reminder;
use crate::ui::layout::{Card, Heading};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let actor = request.actor()?;
    if actor.funder().is_some() && !actor.can(Power::ReadAllProjects) && !actor.has_projects() {
        return funded::page(&request).await;
    }
    let is_staff = actor.can(Power::ReadAllProjects);
    let centre = if is_staff { Some(centre::Centre::load(&request).await?) } else { None };
    let own = if actor.has_projects() || !(is_staff || actor.is_head()) {
        Some(own::Own::load(&request).await?)
    } else {
        None
    };
    let headed = match actor.is_head() && !is_staff {
        true => Some(purser_service::organisations::list(request.portal(), actor).await?),
        false => None,
    };
    let advice = crate::why::panel::load(&request).await?;
    let tickets = crate::tickets::panel::load(&request).await?;
    let reservations = crate::reservations::panel::load(&request).await?;
    let reminder = Reminder::load(request.portal(), actor).await?;
    Ok(request.page("Home", Section::Home, || {
        // A consultant's day begins with the tickets.
        let is_consultant = actor.can(Power::Advise) && !actor.can(Power::MoveCredit);
        let mut tickets = Some(tickets.view());
        let centre = centre.map(|centre| centre.view(tickets.take_if(|_| is_consultant)));
        let own = own.map(own::Own::view);
        let notes = (crate::accounts::zone::offer(), reminder.map(Reminder::view));
        let headed = headed.map(|all| {
            let table = crate::organisations::list::table(&all);
            view! { <Card title="Your organisations">{table}</Card> }
        });
        let heading =
            (centre.is_none() && own.is_none()).then(|| view! { <Heading title="Home" /> });
        (notes, heading, centre, own, headed, reservations.view(), tickets, advice.view())
    }))
}
