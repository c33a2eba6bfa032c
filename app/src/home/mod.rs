//! The home page: what needs this person today.

mod centre;
mod funded;
mod newcomer;
mod own;

use axum::response::Response;
use purser_service::{Power, Result};

use crate::accounts::email::Reminder;
use crate::web::{Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let actor = visit.actor()?;
    if actor.funder().is_some() && !actor.can(Power::ReadAllProjects) && !actor.has_projects() {
        return funded::page(&visit).await;
    }
    let is_staff = actor.can(Power::ReadAllProjects);
    let centre = if is_staff { Some(centre::Centre::load(&visit).await?) } else { None };
    let own =
        if actor.has_projects() || !is_staff { Some(own::Own::load(&visit).await?) } else { None };
    let advice = crate::why::panel::load(&visit).await?;
    let tickets = crate::tickets::panel::load(&visit).await?;
    let reservations = crate::reservations::panel::load(&visit).await?;
    let reminder = Reminder::load(visit.portal(), actor).await?;
    Ok(visit.page("Home", Section::Home, || {
        // A consultant's day begins with the tickets.
        let is_consultant = actor.can(Power::Advise) && !actor.can(Power::MoveCredit);
        let mut tickets = Some(tickets.view());
        let centre = centre.map(|it| it.view(tickets.take_if(|_| is_consultant)));
        let own = own.map(own::Own::view);
        let notes = (crate::accounts::zone::offer(), reminder.map(Reminder::view));
        (notes, centre, own, reservations.view(), tickets, advice.view())
    }))
}
