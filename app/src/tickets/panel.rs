//! The tickets that need this person, for the home page.

use leptos::prelude::*;
use purser_domain::ticket::TicketState;
use purser_service::paging::Paging;
use purser_service::tickets::queue::{self, TicketFilter, TicketSummary, TicketView};
use purser_service::{Error, Power, Result};

use super::parts;
use crate::ui::layout::{Card, anchor};
use crate::web::PageRequest;

const SHOWN: i64 = 5;

pub struct Panel {
    title: &'static str,
    tickets: Vec<TicketSummary>,
}

pub async fn load(request: &PageRequest) -> Result<Panel> {
    let (portal, actor) = request.parts()?;
    let (title, view) = match actor.can(Power::Advise) {
        true => ("Tickets that are due next", TicketView::Open),
        false => ("Your tickets", TicketView::Asked),
    };
    let filter = TicketFilter { view: Some(view), ..Default::default() };
    let mut tickets = match queue::list(portal, actor, &filter, &Paging::first(SHOWN)).await {
        Err(Error::Forbidden(_)) => Vec::new(),
        page => page?.items,
    };
    tickets.retain(|ticket| ticket.state != TicketState::Resolved);
    Ok(Panel { title, tickets })
}

impl Panel {
    /// The card, or nothing if there are no tickets.
    pub fn view(&self) -> AnyView {
        let (title, table) = (self.title, parts::table(&self.tickets, false, ""));
        (!self.tickets.is_empty())
            .then(|| view! { <Card title more=anchor("/tickets", "All tickets")>{table}</Card> })
            .into_any()
    }
}
