//! What the pages of reservations word alike.

use chrono::{DateTime, Utc};
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::reservation::ReservationState;
use purser_service::local_time;
use purser_service::local_time::Span;
use purser_service::reservations::read::Reservation;
use purser_service::reservations::schedule::{Every, Repeat};

use crate::ui::layout::{Tone, anchor, aside, badge};
use crate::ui::table::Table;
use crate::web::rendering;

pub fn address(it: &Reservation) -> String {
    format!("/reservations/{}", it.id)
}

/// `4 nodes of gpu`
pub fn size(it: &Reservation) -> String {
    format!("{} of {}", counted(it.slot.nodes, "node"), it.partition)
}

/// In the reader's zone.
pub fn when(span: &Span) -> String {
    local_time::span(span, rendering().zone())
}

pub fn repetition(Repeat { every, times }: Repeat) -> String {
    match every {
        Every::Day => format!("On {times} days in a row"),
        Every::Week => format!("Each week, {times} times"),
    }
}

pub fn names(text: Option<&str>) -> Vec<String> {
    let names =
        text.unwrap_or_default().split(|it: char| it.is_whitespace() || it == ',' || it == ';');
    names.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

pub fn state_badge(it: &Reservation, now: DateTime<Utc>) -> AnyView {
    let (tone, word) = match it.state {
        ReservationState::Requested => (Tone::Busy, "Waits for a decision"),
        _ if it.proposal.is_some() => (Tone::Warn, "New time proposed"),
        _ if it.troubled_blocks().any(|it| it.granted_nodes == Some(0)) => {
            (Tone::Bad, "Not granted")
        }
        _ if it.troubled_blocks().any(|block| block.granted_nodes < Some(it.slot.nodes)) => {
            (Tone::Warn, "Granted in part")
        }
        _ if it.next_block(now).is_some_and(|it| it.meets_maintenance) => {
            (Tone::Warn, "Meets maintenance")
        }
        _ if it.next_block(now).is_some_and(|it| it.starts_at <= now) => (Tone::Good, "On now"),
        ReservationState::Proposed | ReservationState::Approved => (Tone::Good, "Approved"),
        ReservationState::Ended => (Tone::Plain, "Ended"),
        ReservationState::Declined => (Tone::Bad, "Declined"),
        ReservationState::Withdrawn => (Tone::Plain, "Withdrawn"),
        ReservationState::Lapsed => (Tone::Plain, "Lapsed"),
        ReservationState::Cancelled => (Tone::Plain, "Cancelled"),
    };
    badge(tone, word)
}

pub fn table(caption: &str, reservations: &[Reservation], empty: &str) -> AnyView {
    let now = rendering().portal().now();
    let times = |it: &Reservation| when(&it.next_block(now).map_or(it.slot.span(), |it| it.span()));
    Table::new(caption, reservations)
        .text("Reservation", |it| {
            let times = view! { <small class="phone-only">{times(it)}</small> };
            (anchor(address(it), size(it)), aside(Some(it.project.clone())), times)
        })
        .class("wraps")
        .text("When", |it| (times(it), aside(it.repeat.map(repetition))))
        .wide_only()
        .amount(
            "Cost",
            |it| if it.state <= ReservationState::Approved { it.cost } else { it.debit },
        )
        .wide_only()
        .text("State", |it| state_badge(it, now))
        .view(empty)
}
