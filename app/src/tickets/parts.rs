//! Badges, the ticket table and form helpers that the help desk's pages share.

use std::fmt::Display;

use leptos::prelude::*;
use purser_domain::duration::describe;
use purser_domain::ticket::{TicketPriority, TicketState};
use purser_domain::why::Cause;
use purser_service::tickets::queue::{TicketSummary, Triage};

use super::keys::{DeskKeys, KEYS};
use crate::ui::control::Kind;
use crate::ui::form::{select_or, tick};
use crate::ui::format;
use crate::ui::layout::{Tone, anchor, aside, badge};
use crate::ui::table::Direction::{Ascending, Descending};
use crate::ui::table::Table;
use crate::web::{Fields, rendering};

pub const MULTIPART: &str = "multipart/form-data";

pub fn address(ticket: i64) -> String {
    format!("/tickets/{ticket}")
}

pub fn desk() -> AnyView {
    match rendering().can(purser_service::Power::Advise) {
        true => anchor("/tickets", "Help desk"),
        false => anchor("/tickets", "Your tickets"),
    }
}

pub fn state_badge(ticket: &TicketSummary) -> AnyView {
    let is_own = rendering().actor().is_ok_and(|actor| actor.name == ticket.requester);
    match ticket.state {
        TicketState::Open => badge(Tone::Busy, "Open"),
        TicketState::Waiting if is_own => badge(Tone::Warn, "Waiting on you"),
        TicketState::Waiting => badge(Tone::Plain, "Waiting on user"),
        TicketState::Resolved => badge(Tone::Good, "Resolved"),
    }
}

pub fn priority_badge(priority: TicketPriority) -> AnyView {
    let tone = match priority {
        TicketPriority::Urgent => Tone::Bad,
        TicketPriority::High => Tone::Warn,
        TicketPriority::Normal | TicketPriority::Low => Tone::Plain,
    };
    badge(tone, format::capitalized(priority.as_str()))
}

pub fn due(triage: &Triage) -> Option<AnyView> {
    let seconds = (triage.due_at? - rendering().portal().now()).num_seconds();
    let length = describe(seconds.abs().max(60) / 60 * 60);
    Some(if seconds > 0 {
        format!("in {length}").into_any()
    } else {
        badge(Tone::Bad, format!("{length} late"))
    })
}

/// A table of tickets. `ticks` adds checkboxes named `ids`, so the table must then be in a form.
pub fn table(tickets: &[TicketSummary], ticks: bool, empty: &str) -> AnyView {
    let (now, is_the_list) = (rendering().portal().now(), rendering().route() == "/tickets");
    let for_desk = tickets.iter().any(|ticket| ticket.triage.is_some());
    let table = Table::new("Tickets", tickets).adjustable(is_the_list)
        .text("Ticket", |ticket| {
            let tick = ticket.triage.as_ref().filter(|_| ticks).map(|_| tick("ids", ticket.id.to_string(), format!("Select ticket {}", ticket.id)));
            let sorted = ticket.triage.iter().flat_map(|triage| triage.cause.map(|cause| cause.title().to_owned()).into_iter().chain(triage.tags.clone()));
            let about = Vec::from_iter([format!("#{}", ticket.id), ticket.requester.clone()].into_iter().chain(sorted)).join(" · ");
            view! { <div>{tick}<div><a class="subject" href=address(ticket.id)>{ticket.subject.clone()}</a>{aside(Some(about))}</div></div> }
        })
        .class("wraps").sorted_by("subject", Ascending)
        .text("State", |ticket| {
            let pressing = ticket.triage.as_ref().map(|triage| triage.priority).filter(|priority| *priority < TicketPriority::Normal);
            let more = [pressing.map(priority_badge), ticket.triage.as_ref().and_then(due)].into_iter().flatten();
            (state_badge(ticket), more.map(|mark| view! { <small class="phone-only">{mark}</small> }).collect_view())
        })
.hideable("state").sorted_by("state", Ascending)
        .only_if(for_desk, |table| {
            table
                .text("Priority", |ticket| ticket.triage.as_ref().map(|triage| priority_badge(triage.priority)))
.hideable("priority").sorted_by("priority", Ascending)
                .wide_only()
                .text("Assignee", |ticket| ticket.triage.as_ref().map(|triage| triage.assignee.clone().map_or(aside(Some("Nobody".to_owned())), IntoAny::into_any)))
.hideable("assignee").sorted_by("assignee", Ascending)
                .wide_only()
                .text("Due", |ticket| ticket.triage.as_ref().and_then(due))
.hideable("due").sorted_by("due", Ascending)
                .wide_only()
        })
        .text(&format::zoned("Updated"), |ticket| format::brief_moment(ticket.updated_at, now))
.hideable("updated").sorted_by("updated", Descending)
        .wide_only();
    view! { <div class="tickets">{table.view(empty)}</div> }.into_any()
}

pub fn shortcuts() -> AnyView {
    let keys = KEYS.map(|(key, _, does)| view! { <li><kbd>{key}</kbd>" "{does}</li> });
    view! {
        <details class="shortcuts">
            <summary>"Keyboard shortcuts"</summary>
            <ul class="names">{keys.into_iter().collect_view()}</ul>
            <div class="choices"><DeskKeys /></div>
        </details>
    }
    .into_any()
}

pub fn labelled<T: Display>(all: &[T]) -> Vec<(String, String)> {
    all.iter()
        .map(|option| (option.to_string(), format::capitalized(&option.to_string())))
        .collect()
}

pub fn causes(none: &str) -> Kind {
    select_or(none, Cause::ALL.iter().map(|cause| (cause, cause.title())))
}

/// Splits a field's text at commas, spaces and line ends.
pub fn list_in(fields: &Fields, name: &str) -> Vec<String> {
    let words = fields.optional_text(name).unwrap_or_default().split([',', ' ', '\r', '\n']);
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The ids of the ticked checkboxes of this name.
pub fn ids_in(fields: &Fields, name: &str) -> Vec<i64> {
    fields.all(name).iter().filter_map(|id| id.parse().ok()).collect()
}

/// A field's untrimmed text with LF line ends. Browsers send CRLF, whatever was pasted.
pub fn lines_in(values: &[(String, String)], name: &str) -> Option<String> {
    values
        .iter()
        .find(|pair| pair.0 == name && !pair.1.trim().is_empty())
        .map(|pair| pair.1.replace("\r\n", "\n"))
}
