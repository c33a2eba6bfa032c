//! A partition's free nodes, a row for each day.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::local_time;
use purser_service::local_time::Span;
use purser_service::reservations::capacity::{Calendar, FreeSlot, HOURS_IN_A_SLOT, Taken, TakenBy};
use purser_service::reservations::schedule::overlap;

use super::form::TYPED_MOMENT;
use crate::ui::layout::{anchor, aside};

/// Renders the calendar, and marks the `chosen` blocks that somebody asks for.
/// With the time zone of a `form`, its slots can be dragged over to fill that form.
pub fn view(calendar: &Calendar, chosen: &[Span], now: DateTime<Utc>, form: Option<Tz>) -> AnyView {
    let zone = calendar.timezone.parse().unwrap_or(Tz::UTC);
    let cell = |slot: &FreeSlot| {
        if slot.ends_at <= now {
            return view! { <td></td> }.into_any();
        }
        let room = match slot.free_nodes {
            0 => "none",
            free if free < calendar.nodes => "some",
            _ => "all",
        };
        let figure = grouped(slot.free_nodes);
        let [from, to] = [slot.starts_at, slot.ends_at].map(|time| {
            form.filter(|_| slot.starts_at > now)
                .map(|zone| time.with_timezone(&zone).format(TYPED_MOMENT).to_string())
        });
        match chosen.iter().any(|span| overlap(span, &(slot.starts_at..slot.ends_at))) {
            true => {
                view! { <td class=format!("{room} chosen") data-from=from data-to=to><mark>{figure}</mark></td> }.into_any()
            }
            false => view! { <td class=room data-from=from data-to=to>{figure}</td> }.into_any(),
        }
    };
    let rows = calendar.days.iter().map(|day| {
        view! { <tr><th scope="row">{day.day.format("%a %-d %b").to_string()}</th>{day.slots.iter().map(cell).collect_view()}</tr> }
    });
    let hours = (0..24)
        .step_by(HOURS_IN_A_SLOT as usize)
        .map(|hour| view! { <th scope="col">{format!("{hour:02}")}</th> });
    let caption = format!(
        "Nodes of {} that are free to reserve, out of {}, in three-hour steps ({})",
        calendar.partition,
        grouped(calendar.nodes),
        calendar.timezone.replace('_', " ")
    );
    let keys = [
        ("all", "All free"),
        ("some", "Some taken"),
        ("none", "None free"),
        ("chosen", "Asked for"),
    ];
    let keys = keys.into_iter().take(3 + usize::from(!chosen.is_empty()));
    let keys = keys.map(|(class, words)| view! { <li><span class=class></span>{words}</li> });
    view! {
        <div class="calendar">
            <table tabindex=form.map(|_| 0) data-first-day=calendar.days.first().map(|day| day.day.to_string())>
                <caption>{caption}</caption>
                <thead><tr><th scope="col">"Day"</th>{hours.collect_view()}</tr></thead>
                <tbody>{rows.collect_view()}</tbody>
            </table>
            <ul class="keys">{keys.collect_view()}</ul>
            {form.map(|_| view! { <p class="hint gestures">"Drag over the hours that you want. By keyboard, the arrows move them, and with Shift their end."</p> })}
        </div>
        {taken(&calendar.taken, zone)}
    }
    .into_any()
}

const MOST_LISTED: usize = 12;

pub fn taken(taken: &[Taken], zone: Tz) -> AnyView {
    let item = |entry: &Taken| {
        let holder = match (entry.by, entry.name.clone(), entry.reservation) {
            (TakenBy::Project, Some(project), Some(id)) => {
                anchor(format!("/reservations/{id}"), format!("Reserved for {project}"))
            }
            (TakenBy::Project, ..) => "Reserved for another project".into_any(),
            (TakenBy::Maintenance, Some(title), _) if title != "Maintenance" => {
                format!("Maintenance: {title}").into_any()
            }
            (TakenBy::Maintenance, ..) => "Maintenance".into_any(),
            (TakenBy::Outside, Some(name), _) => format!("{name}, reserved in Slurm").into_any(),
            (TakenBy::Outside, ..) => "Reserved by the centre".into_any(),
        };
        let when = local_time::span(&(entry.starts_at..entry.ends_at), zone);
        view! { <li>{holder}{aside(Some(format!("{}, {when}", counted(entry.nodes, "node"))))}</li> }
    };
    let more = taken
        .len()
        .checked_sub(MOST_LISTED)
        .filter(|count| *count > 0)
        .map(|count| view! { <li class="hint">{format!("And {count} more")}</li> });
    let items = taken.iter().take(MOST_LISTED).map(item).collect_view();
    (!taken.is_empty()).then(|| view! { <ul class="history taken">{items}{more}</ul> }).into_any()
}
