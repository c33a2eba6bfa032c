//! Shows how much a reservation would delay other people's jobs.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::describe;
use purser_service::reservations::impact::{self, Effect, Impact, ImpactBasis};
use purser_service::reservations::read::Reservation;
use purser_service::{Error, Result};

use super::form::{self, Values};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, anchor, badge, facts};
use crate::ui::table::Table;
use crate::web::{PageRequest, link};

const TITLE: &str = "The effect on others";

fn hours(seconds: i64) -> String {
    grouped((seconds + 1800) / 3600)
}

fn to_the_minute(seconds: i64) -> String {
    if seconds < 30 { "None".to_owned() } else { describe((seconds + 30) / 60 * 60) }
}

/// What the reservation in the form would do to others. `None` while the form has a mistake.
pub async fn delay(request: &PageRequest, values: &Values) -> Result<Option<Impact>> {
    let (portal, actor) = request.parts()?;
    match async { impact::of_new(portal, actor, &form::read(values, request.zone())?).await }.await
    {
        Err(error @ (Error::Unavailable | Error::Internal { .. })) => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

pub async fn delay_to_others(request: &PageRequest, values: &Values) -> Result<AnyView> {
    Ok(summary(delay(request, values).await?.as_ref()))
}

/// The effect in a sentence, for whoever is asking for the nodes.
pub fn summary(impact: Option<&Impact>) -> AnyView {
    let Some(impact) = impact else {
        return view! { <div><h2>{TITLE}</h2><p class="empty">"It is worked out when the times have been checked."</p></div> }.into_any();
    };
    let text = match middle(impact) {
        Err(why) => why.to_owned(),
        Ok(effect) if effect.delay.delayed_jobs == 0 => {
            "No other project's job would wait noticeably longer.".to_owned()
        }
        Ok(Effect { delay, jobs, .. }) => format!(
            "About {} of {} would start later, by {} at most.",
            grouped(delay.delayed_jobs),
            counted(*jobs, "other job"),
            to_the_minute(delay.longest_delay_seconds)
        ),
    };
    let basis = match impact.basis {
        ImpactBasis::Queue => "This is simulated with the jobs that run and wait now.",
        ImpactBasis::History => {
            "This is simulated with the jobs of the same hours in recent weeks."
        }
        _ => "",
    };
    let blocks = (impact.blocks_simulated > 1)
        .then(|| format!(" It counts {} blocks.", impact.blocks_simulated));
    view! { <div><h2>{TITLE}</h2><p>{text}</p><p class="hint">{basis}{blocks}</p></div> }.into_any()
}

/// The middle one of the simulations by added wait, or why there is none.
fn middle(impact: &Impact) -> std::result::Result<&Effect, &'static str> {
    let mut by_wait: Vec<&Effect> = impact.effects.iter().collect();
    by_wait.sort_by_key(|effect| effect.delay.added_wait_seconds);
    by_wait.get(by_wait.len() / 2).copied().ok_or(match impact.basis {
        ImpactBasis::TooLarge => "The effect is not known: there are too many jobs to simulate in half a minute.",
        _ => "Nothing could be simulated: the portal has neither a queue that reaches this far, nor jobs from recent weeks.",
    })
}

pub fn card(impact: &Impact, reservation: &Reservation) -> AnyView {
    let middle = match middle(impact) {
        Ok(middle) => middle,
        Err(why) => {
            return view! { <Card title=TITLE><p class="empty">{why}</p></Card> }.into_any();
        }
    };
    let (label, basis) = match impact.basis {
        ImpactBasis::Queue => ("From today's queue", "The jobs that run and wait now, simulated with and without it. Jobs yet to come are not in it.".to_owned()),
        _ => (
            "From comparable weeks",
            format!(
                "It lies beyond today's queue, so it was placed at the same hours of {}, and their jobs were simulated with and without it.{}",
                counted(impact.effects.len() as i64, "recent week"),
                if impact.effects.len() > 1 { format!(" The figures above are for {}, the middle one.", format::date(middle.day)) } else { String::new() }
            ),
        ),
    };
    let partly = (impact.blocks_simulated < reservation.blocks.len()).then(|| {
        format!(" Only the first {} are counted.", counted(impact.blocks_simulated as i64, "block"))
    });
    let text = |text: String| Some(text.into_any());
    let totals = facts(vec![
        ("Left empty beforehand", text(format!("{} node-hours", hours(middle.idle_node_seconds)))),
        (
            "Others' jobs delayed",
            text(format!("{} of {}", grouped(middle.delay.delayed_jobs), grouped(middle.jobs))),
        ),
        (
            "Added wait, less what some gain",
            text(format!("{} h", hours(middle.delay.added_wait_seconds))),
        ),
        ("Longest delay", text(to_the_minute(middle.delay.longest_delay_seconds))),
    ]);
    let weeks = (impact.effects.len() > 1).then(|| {
        Table::new("The effect in each week", &impact.effects)
            .text("Placed on", |effect| format::date(effect.day))
            .number("Idle (node-h)", |effect| hours(effect.idle_node_seconds))
            .number("Jobs delayed", |effect| grouped(effect.delay.delayed_jobs))
            .wide_only()
            .number("Added wait (h)", |effect| hours(effect.delay.added_wait_seconds))
            .view("")
    });
    let mut projects: Vec<_> = middle.projects.iter().collect();
    projects.sort_by_key(|row| -row.1.added_wait_seconds);
    let projects = Table::new("The projects that wait most", &projects)
        .text("Project", |row| anchor(link::project(row.0), row.0))
        .number("Jobs delayed", |row| grouped(row.1.delayed_jobs))
        .number("Added wait (h)", |row| hours(row.1.added_wait_seconds))
        .view("No other project would wait noticeably longer.");
    view! {
        <Card title=TITLE more=badge(Tone::Plain, label)>
            <div class="totals">{totals}</div>
            {projects}
            <p class="hint">{basis}{partly}</p>
            {weeks}
        </Card>
    }
    .into_any()
}
