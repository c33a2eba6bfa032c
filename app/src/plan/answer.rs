//! A quote in words: the cost and the start first, then how they come about.

use leptos::prelude::*;
use purser_domain::Unit;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::{describe, slurm_limit};
use purser_domain::plan::{Funding, PlannedStart, Quote};

use super::island::Answer;
use crate::ui::words;

/// A queue older than this may have changed beyond recognition.
const STALE_SECONDS: i64 = 15 * 60;

pub fn answer_view(answer: &Answer, unit: Unit) -> AnyView {
    match answer {
        Ok(quote) => view! { {cost(quote, unit)}{start(&quote.start)} }.into_any(),
        Err(errors) => {
            let items = errors.iter().map(|it| view! { <li>{it.message.clone()}</li> });
            view! { <h2>"No answer yet"</h2><ul>{items.collect_view()}</ul> }.into_any()
        }
    }
}

fn part(
    title: &'static str,
    figure: String,
    detail: String,
    note: Option<(&str, String)>,
) -> AnyView {
    view! {
        <div>
            <h2>{title}</h2>
            <p class="figure">{figure}</p>
            <p class="about">{detail}</p>
            {note.map(|(tone, text)| view! { <p class=format!("notice {tone}")>{text}</p> })}
        </div>
    }
    .into_any()
}

fn cost(quote: &Quote, unit: Unit) -> AnyView {
    let arithmetic = format!(
        "Billing {} × {} × factor {}. This much is held at the start, and you pay only for the time used.{}",
        grouped(quote.billing),
        counted(quote.time_limit_minutes, "minute"),
        quote.rate.partition,
        match quote.has_weights {
            true => "",
            false =>
                " The portal knows no billing weights for this partition, so it counts only the cores; Slurm may also bill memory or GPUs.",
        },
    );
    let funding = quote.funding.as_ref().map(|funding| match *funding {
        Funding::Covered { available_after } => (
            "good",
            format!("The project can pay: {} would remain available.", unit.short(available_after)),
        ),
        Funding::NotNeeded => ("good", "The job would start whatever the balance.".to_owned()),
        Funding::NoAllocation => (
            "bad",
            "It would be refused: the project has no current allocation for this partition."
                .to_owned(),
        ),
        Funding::Short { available, longest_limit_minutes } => {
            let remedy = longest_limit_minutes
                .map_or("Not even a minute would fit.".to_owned(), |it| {
                    format!("A limit of {} would fit.", slurm_limit(it))
                });
            (
                "bad",
                format!(
                    "It would be refused: {} is available to you. {remedy}",
                    unit.short(available)
                ),
            )
        }
    });
    let unit = if quote.cost.0 > 0 && quote.cost.hours() < 2 { Unit::Minutes } else { unit };
    let figure = format!("{} {}", unit.figure(quote.cost), quote.resource.unit_name(unit));
    part("Costs at most", figure, arithmetic, funding)
}

fn start(start: &PlannedStart) -> AnyView {
    match *start {
        PlannedStart::Unknown { ref because } => {
            part("Planned start", "Unknown".to_owned(), because.clone(), None)
        }
        PlannedStart::At { at, wait_seconds, running, waiting, queue_age_seconds } => {
            let figure = match wait_seconds {
                0 => "At once".to_owned(),
                _ => format!("In {}", describe((wait_seconds + 59) / 60 * 60)),
            };
            let age = describe(queue_age_seconds);
            let detail = format!(
                "{}, with {} running and {} waiting on this partition {age} ago. The plan lets every \
                job run to its limit, first come first served with backfilling. Jobs that end early \
                bring the start forward; those of higher priority push it back.",
                words::moment(at),
                counted(running as i64, "job"),
                grouped(waiting as i64),
            );
            let stale = format!(
                "The portal last saw the queue {age} ago, so it may look very different now."
            );
            part(
                "Planned start",
                figure,
                detail,
                (queue_age_seconds > STALE_SECONDS).then_some(("warn", stale)),
            )
        }
    }
}
