//! What several of the desk's pages show.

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
use crate::ui::table::Table;
use crate::web::{Fields, rendering};

pub const MULTIPART: &str = "multipart/form-data";

pub fn address(ticket: i64) -> String {
    format!("/tickets/{ticket}")
}

pub fn desk() -> AnyView {
    anchor("/tickets", "Help desk")
}

pub fn state_badge(ticket: &TicketSummary) -> AnyView {
    let is_own = rendering().actor().is_ok_and(|it| it.name == ticket.requester);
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

/// With `ticks`, it has to stand in a form, whose `ids` they are.
pub fn table(tickets: &[TicketSummary], ticks: bool, empty: &str) -> AnyView {
    let now = rendering().portal().now();
    let for_desk = tickets.iter().any(|it| it.triage.is_some());
    let table = Table::new("Tickets", tickets)
        .text("Ticket", |it| {
            let tick = it.triage.as_ref().filter(|_| ticks).map(|_| tick("ids", it.id.to_string(), format!("Select ticket {}", it.id)));
            let sorted = it.triage.iter().flat_map(|it| it.cause.map(|it| it.title().to_owned()).into_iter().chain(it.tags.clone()));
            let about = Vec::from_iter([format!("#{}", it.id), it.requester.clone()].into_iter().chain(sorted)).join(" · ");
            view! { <div>{tick}<div><a class="subject" href=address(it.id)>{it.subject.clone()}</a>{aside(Some(about))}</div></div> }
        })
        .class("wraps")
        .text("State", |it| {
            let pressing = it.triage.as_ref().map(|it| it.priority).filter(|it| *it < TicketPriority::Normal);
            let more = [pressing.map(priority_badge), it.triage.as_ref().and_then(due)].into_iter().flatten();
            (state_badge(it), more.map(|it| view! { <small class="phone-only">{it}</small> }).collect_view())
        })
        .only_if(for_desk, |table| {
            table
                .text("Priority", |it| it.triage.as_ref().map(|it| priority_badge(it.priority)))
                .wide_only()
                .text("Assignee", |it| it.triage.as_ref().map(|it| it.assignee.clone().map_or(aside(Some("Nobody".to_owned())), IntoAny::into_any)))
                .wide_only()
                .text("Due", |it| it.triage.as_ref().and_then(due))
                .wide_only()
        })
        .text(&format::zoned("Updated"), |it| format::brief_moment(it.updated_at, now))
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
    all.iter().map(|it| (it.to_string(), format::capitalized(&it.to_string()))).collect()
}

pub fn causes(none: &str) -> Kind {
    select_or(none, Cause::ALL.iter().map(|it| (it, it.title())))
}

/// What is typed with commas or spaces between.
pub fn list_in(fields: &Fields, name: &str) -> Vec<String> {
    let words = fields.optional_text(name).unwrap_or_default().split([',', ' ', '\r', '\n']);
    words.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

/// Those that are ticked.
pub fn ids_in(fields: &Fields, name: &str) -> Vec<i64> {
    fields.all(name).iter().filter_map(|it| it.parse().ok()).collect()
}

/// As it was typed. A browser sends every line end as CRLF, whatever was pasted.
pub fn lines_in(values: &[(String, String)], name: &str) -> Option<String> {
    values
        .iter()
        .find(|it| it.0 == name && !it.1.trim().is_empty())
        .map(|it| it.1.replace("\r\n", "\n"))
}
