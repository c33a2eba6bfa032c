//! What waits for a researcher or a lead: jobs in trouble, questions to answer, and one piece of advice.

use leptos::prelude::*;
use purser_domain::request::RequestState;
use purser_domain::reservation::ReservationState;
use purser_domain::ticket::TicketState;
use purser_domain::why::Habit;
use purser_service::members::joining::{self, JoinRequest};
use purser_service::paging::Paging;
use purser_service::requests::read::{self as requests, Request};
use purser_service::reservations::read::{self as reservations, Reservation};
use purser_service::storage::usage::{self, PurgeWarning};
use purser_service::tickets::queue::{self, TicketFilter, TicketSummary, TicketView};
use purser_service::why::habits;
use purser_service::why::troubles::{self, Trouble, TroubleKind};
use purser_service::{Error, Result};

use crate::reservations::parts;
use crate::ui::layout::{Card, Tone};
use crate::ui::needs::{self, Need};
use crate::web::{PageRequest, centre, link, rendering};

/// Of each kind. One that waits for the reader need not be among the newest few.
const ROWS: i64 = 30;

pub struct Needs {
    pub troubles: Vec<Trouble>,
    asking_to_join: Vec<JoinRequest>,
    requests: Vec<Request>,
    reservations: Vec<Reservation>,
    tickets: Vec<TicketSummary>,
    purges: Vec<PurgeWarning>,
    advice: Option<Habit>,
}

impl Needs {
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let ((portal, actor), few) = (request.parts()?, &Paging::first(ROWS));
        let open = requests::Filter { open: true, mine: true, ..Default::default() };
        let coming = reservations::Filter { open: Some(true), mine: true, ..Default::default() };
        let asked = TicketFilter { view: Some(TicketView::Asked), ..Default::default() };
        Ok(Self {
            troubles: troubles::own(portal, actor).await?,
            asking_to_join: joining::to_decide(portal, actor).await?,
            requests: requests::list(portal, actor, &open, few).await?.items,
            reservations: reservations::list(portal, actor, &coming, few).await?.items,
            tickets: match queue::list(portal, actor, &asked, few).await {
                Err(Error::Forbidden(_)) => Vec::new(),
                page => page?.items,
            },
            purges: usage::purge_warnings(portal, actor).await?,
            advice: habits::own(portal, actor).await?.into_iter().next(),
        })
    }

    /// The card of what needs the reader, and that of what only waits for others.
    pub fn view(&self) -> (AnyView, Option<AnyView>) {
        let questions = (self.asking_to_join.iter().map(of_joining))
            .chain(self.reservations.iter().map(of_reservation))
            .chain(self.requests.iter().map(of_request))
            .chain(self.purges.iter().map(of_purge))
            .chain(self.tickets.iter().filter_map(of_ticket));
        let (waiting, mut questions): (Vec<_>, Vec<_>) =
            questions.partition(|need| need.tone == Tone::Plain);
        // Ten failures must not hide a refusal or a question.
        let is_pressing = |at: usize| {
            let kind = self.troubles[at].kind;
            let earlier = self.troubles[..at].iter().filter(|earlier| earlier.kind == kind).count();
            earlier < if kind == TroubleKind::NeverStarts { 2 } else { 1 }
        };
        let [pressing, rest] = [true, false].map(|wanted| {
            let chosen = (0..self.troubles.len()).filter(|at| is_pressing(*at) == wanted);
            Vec::from_iter(chosen.map(|at| Need::of_trouble(&self.troubles[at])))
        });
        // A job that has died is past, and a question still waits.
        let (stopped, died): (Vec<_>, Vec<_>) =
            pressing.into_iter().partition(|need| need.tone == Tone::Bad);
        let later = questions.split_off(questions.len().min(4 - stopped.len()));
        let first = Vec::from_iter(stopped.into_iter().chain(questions).chain(died));
        let shown = first.len().max(3);
        let all = needs::folded(
            first.into_iter().chain(later).chain(rest).collect(),
            shown,
            "Nothing needs you now.",
        );
        let advice = self.advice.as_ref().map(|habit| needs::list([of_advice(habit)]));
        let waiting =
            (!waiting.is_empty()).then(|| needs::card("Under way", ().into_any(), waiting, ""));
        (view! { <Card title="Needs you" id="needs">{all}{advice}</Card> }.into_any(), waiting)
    }
}

fn of_joining(asked: &JoinRequest) -> Need {
    Need {
        tone: Tone::Busy,
        what: format!("{} asks to join {}", asked.user, asked.project),
        detail: asked.message.clone().or(asked.full_name.clone()).unwrap_or_default(),
        action: "Decide",
        address: format!("{}/members", link::project(&asked.project)),
    }
}

fn of_request(request: &Request) -> Need {
    let (tone, detail, action) = match request.state {
        RequestState::ChangesRequested if request.is_own => {
            (Tone::Busy, "A manager asks for changes", "Revise")
        }
        RequestState::Draft => (Tone::Plain, "A draft that you have not sent", "Finish"),
        _ => (Tone::Plain, "It waits for a decision", "Open"),
    };
    Need {
        tone,
        what: request.title(),
        detail: detail.to_owned(),
        action,
        address: format!("/requests/{}", request.id),
    }
}

fn of_reservation(reservation: &Reservation) -> Need {
    let leads = rendering().actor().is_ok_and(|actor| actor.leads(reservation.project_id));
    let (tone, state, action) = match reservation.state {
        ReservationState::Proposed if leads => {
            (Tone::Busy, "A manager proposes another time", "Answer")
        }
        ReservationState::Approved => (Tone::Plain, "Reserved for", "Open"),
        _ => (Tone::Plain, "Asked for", "Open"),
    };
    Need {
        tone,
        what: format!("{} for {}", parts::size(reservation), reservation.project),
        detail: match tone {
            Tone::Busy => state.to_owned(),
            _ => format!("{state} {}", parts::when(&reservation.slot.span())),
        },
        action,
        address: parts::address(reservation),
    }
}

fn of_ticket(ticket: &TicketSummary) -> Option<Need> {
    let (tone, detail, action) = match ticket.state {
        TicketState::Waiting => (Tone::Busy, "The help desk has answered", "Read"),
        TicketState::Open => (Tone::Plain, "It is the help desk's turn", "Open"),
        TicketState::Resolved => return None,
    };
    let (what, address) = (ticket.subject.clone(), format!("/tickets/{}", ticket.id));
    Some(Need { tone, what, detail: detail.to_owned(), action, address })
}

fn of_purge(warning: &PurgeWarning) -> Need {
    Need {
        tone: Tone::Warn,
        what: format!(
            "{} of {} will be deleted",
            crate::storage::size(warning.near_purge_bytes),
            warning.project
        ),
        detail: format!(
            "{} removes files after {} days, so move what you need",
            warning.file_system, warning.purge_days
        ),
        action: "Look",
        address: format!("{}/storage", link::project(&warning.project)),
    }
}

fn of_advice(habit: &Habit) -> Need {
    Need {
        tone: Tone::Good,
        what: format!("{} {}", centre::amount_of(habit.at_stake, habit.resource), habit.stake),
        detail: habit
            .directive
            .as_ref()
            .map_or(format!("Advice: {}", habit.fix), |line| format!("Advice: `{line}`")),
        action: "See how",
        address: "/why#advice".to_owned(),
    }
}
