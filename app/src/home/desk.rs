//! A consultant's home page: their tickets, those overdue, and the people who keep failing.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::describe;
use purser_domain::ticket::TicketState;
use purser_service::Result;
use purser_service::paging::Paging;
use purser_service::tickets::queue::{self, TicketFilter, TicketSummary, TicketView};
use purser_service::why::overview::{self, Person};

use super::machine::Machines;
use crate::ui::layout::{Card, Heading, Tone, anchor};
use crate::ui::needs::{self, Need};
use crate::web::{PageRequest, link, rendering};

const ROWS: i64 = 4;

pub struct Desk {
    /// Each list's view, how many it has, and its first few.
    lists: Vec<(TicketView, i64, Vec<TicketSummary>)>,
    failing: Vec<Person>,
    machines: Machines,
}

impl Desk {
    pub async fn load(request: &PageRequest) -> Result<Self> {
        let ((portal, actor), mut lists) = (request.parts()?, Vec::new());
        // An auditor who runs as a consultant reads no tickets.
        let counts = match queue::backlog(portal, actor).await {
            Err(purser_service::Error::Forbidden(_)) => Vec::new(),
            backlog => backlog.map(|all| {
                vec![
                    (TicketView::Overdue, all.overdue),
                    (TicketView::Mine, all.mine),
                    (TicketView::Unassigned, all.unassigned),
                ]
            })?,
        };
        for (view, count) in counts {
            let filter = TicketFilter { view: Some(view), ..Default::default() };
            lists.push((
                view,
                count,
                queue::list(portal, actor, &filter, &Paging::first(ROWS)).await?.items,
            ));
        }
        Ok(Self {
            lists,
            failing: overview::failures(portal, actor).await?.1,
            machines: Machines::load(request).await?,
        })
    }

    pub fn view(self) -> AnyView {
        let mut cards = self.lists.iter().map(|(view, count, tickets)| {
            let (title, id, empty) = match view {
                TicketView::Overdue => ("Overdue", "needs", "No ticket is late."),
                TicketView::Mine => ("Your tickets", "credit", "None is assigned to you."),
                _ => ("Nobody has taken these", "untaken", "Every ticket has an assignee."),
            };
            let more = (*count > 0)
                .then(|| {
                    anchor(format!("/tickets?view={view}"), format!("All {}", grouped(*count)))
                })
                .into_any();
            let list = needs::folded(tickets.iter().map(of_ticket).collect(), 2, empty);
            view! { <Card title id more>{list}</Card> }
        });
        let failing = self.failing.iter().take(2 * ROWS as usize).map(|person| Need {
            tone: Tone::Warn,
            what: format!(
                "{}: {} of {} failed",
                person.user,
                grouped(person.failed),
                counted(person.jobs, "job")
            ),
            detail: format!("Mostly: {}", person.commonest_cause.title()),
            action: "Look",
            address: link::person(&person.user),
        });
        let failing = needs::folded(failing.collect(), 3, "Nobody's jobs fail often.");
        let (overdue, mine, untaken) = (cards.next(), cards.next(), cards.next());
        view! {
            <Heading title="The help desk today" />
            <div class="home">
                <div class="stack">{overdue}{mine}{untaken}</div>
                <div class="stack">
                    <Card title="People who keep failing" id="jobs" more=anchor("/why/causes", "All causes")>{failing}</Card>
                    {self.machines.view()}
                </div>
            </div>
        }
        .into_any()
    }
}

fn of_ticket(ticket: &TicketSummary) -> Need {
    let due = ticket.triage.as_ref().and_then(|triage| triage.due_at);
    let (tone, state) = match due.map(|due| (due - rendering().portal().now()).num_minutes()) {
        Some(minutes @ ..=0) => (Tone::Bad, format!("{} late", describe(-60 * minutes.min(-1)))),
        Some(minutes) => (Tone::Busy, format!("due in {}", describe(60 * minutes))),
        None if ticket.state == TicketState::Waiting => {
            (Tone::Plain, "waiting on the user".to_owned())
        }
        None => (Tone::Plain, "open".to_owned()),
    };
    Need {
        tone,
        what: ticket.subject.clone(),
        detail: format!("#{} · {} · {state}", ticket.id, ticket.requester),
        action: if ticket.state == TicketState::Waiting { "Open" } else { "Answer" },
        address: format!("/tickets/{}", ticket.id),
    }
}
