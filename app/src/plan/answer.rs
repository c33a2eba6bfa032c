//! An estimate in words: the start and the cost first, then how they come about.

use leptos::prelude::*;
use purser_domain::FieldError;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::slurm_limit;
use purser_domain::estimate::{Basis, Estimate, Timing, roughly};
use purser_domain::plan::Funding;

use crate::ui::format;
use crate::ui::layout::{Tone, facts, notice};
use crate::ui::price_words::{WHAT_SIZE_IS, multipliers};
use crate::web::centre;

pub(super) fn summary(estimate: &Estimate) -> AnyView {
    let unit = centre::unit(estimate.resource);
    let heading =
        if estimate.lacks_funding() { "Starts only if it can be paid for" } else { "Starts" };
    let start = start(heading, &estimate.timing, estimate.deadline_chance_percent, &estimate.basis);
    view! { <p class="planned">{estimate.job.describe()}</p>{refusal(estimate, unit)}{start}{cost(estimate, unit)} }
        .into_any()
}

pub(super) fn brief(estimate: &Estimate) -> String {
    let unit = estimate.cost_unit(centre::unit(estimate.resource));
    let start = match estimate.lacks_funding() {
        true => "Cannot be paid for".to_owned(),
        false => format!("Start: {}", estimate.timing.headline().to_lowercase()),
    };
    format!("At most {} · {start}", unit.short(estimate.most_cost()))
}

fn refusal(estimate: &Estimate, unit: purser_domain::Denomination) -> Option<AnyView> {
    let funding = estimate.funding.as_ref()?;
    let remedy = match *funding {
        Funding::Short { longest_limit_minutes: Some(limit), .. } => {
            format!(" A limit of {} would fit.", slurm_limit(limit))
        }
        _ => String::new(),
    };
    Some(notice(Tone::Bad, format!("{}.{remedy}", estimate.shortfall(unit)?)))
}

pub fn mistakes(errors: &[FieldError]) -> AnyView {
    view! { <h2>"No answer yet"</h2>{list(errors.iter().map(|error| error.message.clone()))} }
        .into_any()
}

pub fn list(sentences: impl IntoIterator<Item = String>) -> AnyView {
    let items = sentences.into_iter().map(|sentence| view! { <li>{sentence}</li> });
    view! { <ul class="reasons">{items.collect_view()}</ul> }.into_any()
}

pub fn warnings(basis: &Basis) -> AnyView {
    basis
        .warnings()
        .into_iter()
        .map(|warning| notice(Tone::Warn, warning))
        .collect_view()
        .into_any()
}

pub fn start(
    heading: &'static str,
    timing: &Timing,
    deadline_chance: Option<u8>,
    basis: &Basis,
) -> AnyView {
    let range = timing.wait_seconds.zip(timing.start).map(|(wait, start)| {
        let soonest = if wait.p10 < 60 { String::new() } else { format!(" Only 1 in 10 start within {}.", roughly(wait.p10)) };
        let bound = roughly(wait.p90.max(60));
        view! { <p class="about">{format!("9 in 10 such jobs start within {bound}, by {}.{soonest}", format::moment(start.p90))}</p> }
    });
    let moment = |time: Option<_>| time.map(|time| format::moment(time).into_any());
    let times = timing.start.is_some().then(|| {
        facts(vec![
            ("Likely start", moment(timing.start.map(|start| start.p50))),
            ("Likely end", moment(timing.end.map(|end| end.p50))),
            ("9 in 10 end by", moment(timing.end.map(|end| end.p90))),
            (
                "Chance to end in time",
                deadline_chance.map(|chance| format!("{chance}%").into_any()),
            ),
        ])
    });
    let warnings = timing.start.is_some().then(|| warnings(basis));
    view! {
        <div>
            <h2>{heading}</h2>
            <p class="figure">{timing.headline()}</p>
            {range}{super::timeline::view(timing)}{times}{list(timing.reasons.clone())}{warnings}
        </div>
    }
    .into_any()
}

fn cost(estimate: &Estimate, unit: purser_domain::Denomination) -> AnyView {
    let (tasks, held) = match (estimate.job.tasks, estimate.range) {
        (tasks @ 2.., _) => {
            (format!(" × {}", counted(tasks, "task")), "Each task's part is held at its start")
        }
        (_, Some(_)) => (String::new(), "Up to this much is held at the start"),
        _ => (String::new(), "This much is held at the start"),
    };
    let billing = grouped(estimate.range.map_or(estimate.job.billing, |range| range.most_billing));
    let by_billing = format!(
        "Size {billing} × {}{}",
        counted(estimate.job.time_limit_minutes, "minute"),
        multipliers(estimate.rate)
    );
    let arithmetic = format!(
        "{}{tasks}. {held}, and you pay only for the time used.{}",
        estimate.arithmetic.as_deref().map_or(by_billing, format::capitalized),
        match estimate.has_weights {
            true => "",
            false =>
                " The portal does not know how this partition weighs memory and GPUs, so it counts only the cores. Slurm may count more.",
        },
    );
    let paid = match estimate.funding {
        Some(Funding::Covered { available_after }) if available_after.0 < 0 => {
            Some("It goes past the award, which the project's ladder allows.".to_owned())
        }
        Some(Funding::Covered { available_after }) => Some(format!(
            "The project can pay: {} would remain available.",
            unit.short(available_after)
        )),
        Some(Funding::NotNeeded) => Some("The job would start whatever the balance.".to_owned()),
        _ => None,
    };
    let unit = estimate.cost_unit(unit);
    let figure = format!("{} {}", unit.figure(estimate.most_cost()), unit.name(estimate.resource));
    view! {
        <div>
            <h2>"Costs at most"</h2>
            <p class="figure">{figure}{estimate.money.as_ref().map(|money| view! { <span>{format!(" or {money}")}</span> })}</p>
            <p class="about">{arithmetic}</p>
            {estimate.arithmetic.is_none().then(|| view! { <p class="hint">{WHAT_SIZE_IS}</p> })}
            {estimate.range.map(|range| view! { <p class="about">{range.explain(unit, estimate.arithmetic.is_none())}</p> })}
            {paid.map(|text| notice(Tone::Good, text))}
        </div>
    }
    .into_any()
}
