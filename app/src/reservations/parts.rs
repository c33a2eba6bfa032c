//! Labels, badges and the table that the reservation pages share.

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
use crate::web::{centre, rendering, zone};

pub fn address(reservation: &Reservation) -> String {
    format!("/reservations/{}", reservation.id)
}

/// `4 nodes of gpu`
pub fn size(reservation: &Reservation) -> String {
    format!("{} of {}", counted(reservation.slot.nodes, "node"), reservation.partition)
}

/// Formats a span of time in the reader's zone.
pub fn when(span: &Span) -> String {
    local_time::span(span, zone::current())
}

pub fn repetition(Repeat { every, times }: Repeat) -> String {
    match every {
        Every::Day => format!("On {times} days in a row"),
        Every::Week => format!("Each week, {times} times"),
    }
}

pub fn names(text: Option<&str>) -> Vec<String> {
    let names = text
        .unwrap_or_default()
        .split(|letter: char| letter.is_whitespace() || letter == ',' || letter == ';');
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub fn state_badge(reservation: &Reservation, now: DateTime<Utc>) -> AnyView {
    let (tone, word) = match reservation.state {
        ReservationState::Requested => (Tone::Busy, "Waits for a decision"),
        _ if reservation.proposal.is_some() => (Tone::Warn, "New time proposed"),
        _ if reservation.troubled_blocks().any(|block| block.granted_nodes == Some(0)) => {
            (Tone::Bad, "Not granted")
        }
        _ if reservation
            .troubled_blocks()
            .any(|block| block.granted_nodes < Some(reservation.slot.nodes)) =>
        {
            (Tone::Warn, "Granted in part")
        }
        _ if reservation.next_block(now).is_some_and(|block| block.meets_maintenance) => {
            (Tone::Warn, "Meets maintenance")
        }
        _ if reservation.next_block(now).is_some_and(|block| block.starts_at <= now) => {
            (Tone::Good, "On now")
        }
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
    let times = |reservation: &Reservation| {
        when(&reservation.next_block(now).map_or(reservation.slot.span(), |block| block.span()))
    };
    Table::new(caption, reservations)
        .text("Reservation", |reservation| {
            let times = view! { <small class="phone-only">{times(reservation)}</small> };
            (
                anchor(address(reservation), size(reservation)),
                aside(Some(reservation.project.clone())),
                times,
            )
        })
        .class("wraps")
        .text("When", |reservation| (times(reservation), aside(reservation.repeat.map(repetition))))
        .wide_only()
        .credit("Cost", |reservation| {
            let is_ahead = reservation.state <= ReservationState::Approved;
            (
                if is_ahead { reservation.cost } else { reservation.debit },
                centre::unit(reservation.resource),
            )
        })
        .wide_only()
        .text("State", |reservation| state_badge(reservation, now))
        .view(empty)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The review of a cancellation names its block before any page is rendered.
    #[test]
    fn a_span_is_in_the_readers_zone_also_outside_a_page() {
        let [start, end] = [0, 3600].map(|seconds| DateTime::from_timestamp_secs(seconds).unwrap());
        let words = zone::within(chrono_tz::Tz::Europe__Oslo, || when(&(start..end)));
        assert!(words.ends_with("01:00–02:00 CET"), "{words}");
    }
}
