//! For a manager: the decisions that are due, and the projects that will need one.

use leptos::prelude::*;
use purser_domain::duration::describe;
use purser_domain::forecast::Forecast;
use purser_domain::request::RequestState;
use purser_domain::reservation::ReservationState;
use purser_service::Result;
use purser_service::paging::Paging;
use purser_service::queries::allocations::Allocation;
use purser_service::queries::at_risk::{self, AtRisk};
use purser_service::requests::read::{self as requests, Request};
use purser_service::reservations::read::{self as reservations, Reservation};

use crate::allocations::{address, name};
use crate::reservations::parts;
use crate::ui::format;
use crate::ui::layout::{Card, Tone, anchor};
use crate::ui::needs::{self, Need};
use crate::web::{PageRequest, rendering};

const ROWS: i64 = 8;
const SHOWN_AT_FIRST: usize = 3;

pub struct Decisions {
    requests: Vec<Request>,
    reservations: Vec<Reservation>,
    at_risk: Option<AtRisk>,
}

impl Decisions {
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let ((portal, actor), few) = (request.parts()?, &Paging::first(ROWS));
        let submitted =
            requests::Filter { state: Some(RequestState::Submitted), ..Default::default() };
        let asked = reservations::Filter {
            open: Some(true),
            state: Some(ReservationState::Requested),
            ..Default::default()
        };
        Ok(Self {
            requests: requests::list(portal, actor, &submitted, few).await?.items,
            reservations: reservations::list(portal, actor, &asked, few).await?.items,
            at_risk: match request.rules.is_without_balances {
                true => None,
                false => Some(at_risk::get(portal, actor).await?),
            },
        })
    }

    /// Reservations come first, because they lapse at their start.
    pub fn due(&self) -> AnyView {
        let (now, action) = (rendering().portal().now(), |may| if may { "Decide" } else { "Open" });
        let reservations = self.reservations.iter().map(|reservation| Need {
            tone: Tone::Busy,
            what: format!("{} for {}", parts::size(reservation), reservation.project),
            detail: parts::when(&reservation.slot.span()),
            action: action(reservation.is_decidable),
            address: parts::address(reservation),
        });
        let requests = self.requests.iter().map(|request| {
            let hours = (now - request.submitted_at.unwrap_or(now)).num_hours().max(1);
            Need {
                tone: Tone::Busy,
                what: request.title(),
                detail: format!("{} has waited {}", request.requester, describe(hours * 3600)),
                action: action(request.is_decidable),
                address: format!("/requests/{}", request.id),
            }
        });
        let list = needs::folded(
            reservations.chain(requests).collect(),
            SHOWN_AT_FIRST,
            "Nothing waits for a decision.",
        );
        view! { <Card title="Decisions due" id="needs" more=anchor("/requests", "All requests")>{list}</Card> }.into_any()
    }

    pub fn at_risk(&self) -> Option<AnyView> {
        let (AtRisk { running_out, lapsing }, unit) = (self.at_risk.as_ref()?, rendering().unit);
        let words = |one: &Allocation, amount| {
            let unit = one.denomination(unit);
            format!("{} {}", unit.brief(amount), unit.name(one.resource))
        };
        let mut short = running_out.iter().map(|one| {
            let (tone, detail) = match one.forecast {
                Forecast::RunsOut { on } => (
                    Tone::Warn,
                    format!(
                        "Runs out on {}, with {} left now",
                        format::date(on),
                        words(one, one.balance)
                    ),
                ),
                _ => (
                    Tone::Bad,
                    format!("Has run out, and ends on {}", format::date(one.period().to)),
                ),
            };
            Need { tone, what: name(one), detail, action: "Open", address: address(one) }
        });
        let mut unused = lapsing.iter().map(|lapse| Need {
            tone: Tone::Plain,
            what: name(&lapse.allocation),
            detail: format!(
                "Unused: {} by {}",
                words(&lapse.allocation, lapse.unused),
                format::date(lapse.allocation.period().to)
            ),
            action: "Open",
            address: address(&lapse.allocation),
        });
        let mut all = Vec::from_iter(short.by_ref().take(SHOWN_AT_FIRST - 1).chain(unused.next()));
        all.extend(short.chain(unused));
        let list = needs::folded(
            all,
            SHOWN_AT_FIRST,
            "At the recent rates, no credit runs out or goes unused.",
        );
        Some(
            view! { <Card title="Running out or going unused" id="credit">{list}</Card> }
                .into_any(),
        )
    }
}
