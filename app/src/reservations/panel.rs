//! The home page's card of reservations: those to decide, or else those of one's own projects.

use leptos::prelude::*;
use purser_domain::reservation::ReservationState;
use purser_service::paging::Paging;
use purser_service::reservations::read::{self, Filter, Reservation};
use purser_service::{Power, Result};

use crate::ui::layout::{Card, anchor};
use crate::web::PageRequest;

const ROWS: i64 = 5;

pub struct Panel(&'static str, Vec<Reservation>);

pub async fn load(request: &PageRequest) -> Result<Panel> {
    let (portal, actor) = request.parts()?;
    let open = Filter { open: Some(true), ..Filter::default() };
    let (title, filter) = match (actor.can(Power::Decide), actor.has_projects()) {
        (true, _) => {
            ("Reservations to decide", Filter { state: Some(ReservationState::Requested), ..open })
        }
        (false, true) => ("Your reservations", Filter { mine: true, ..open }),
        (false, false) => return Ok(Panel("", Vec::new())),
    };
    Ok(Panel(title, read::list(portal, actor, &filter, &Paging::first(ROWS)).await?.items))
}

impl Panel {
    pub fn view(self) -> Option<AnyView> {
        let Self(title, reservations) = self;
        let table =
            (!reservations.is_empty()).then(|| super::parts::table(title, &reservations, ""))?;
        Some(
            view! { <Card title more=anchor("/reservations", "All reservations")>{table}</Card> }
                .into_any(),
        )
    }
}
