//! The arithmetic of a run's hold and charge, step by step and in exact minutes.

use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::price::{Allotment, PricedJob};
use purser_domain::run::Waiver;
use purser_domain::{EntryKind, Factors, Minutes, Rate, Standing};
use purser_service::queries::job::JobRecord;

use crate::ui::layout::{Tone, anchor, aside, notice};
use crate::ui::price_words::{WHAT_SIZE_IS, multipliers};
use crate::ui::table::Table;
use crate::web::centre;

/// A step's name, its calculation, and its result.
type Step = (&'static str, String, String);

pub(super) fn view(record: &JobRecord) -> AnyView {
    let (job, unit) = (&record.job, centre::unit(record.job.resource));
    let is_holding = job.held > Minutes::ZERO;
    let (amount, verb) = if is_holding { (job.held, "held") } else { (job.debit, "in all") };
    let unit = unit.finest_if(amount.0 > 0 && unit.whole(amount) == 0);
    let is_known = is_holding || job.denied || !record.parts.is_empty();
    let figure = is_known.then(|| {
        let (figure, units) = (unit.figure(amount), unit.name(job.resource));
        let units = if figure == "1" { units.trim_end_matches('s') } else { &units[..] };
        view! { <p class="figure">{figure}<span>{format!(" {units} {verb}")}</span></p> }
    });
    let steps = Table::new("How the cost comes about", &steps(record))
        .text("Step", |(name, how, _)| (name.to_string(), aside(Some(how.clone()))))
        .class("wraps")
        .number("Result", |(_, _, result)| result.clone())
        .view(if job.denied { "It never ran." } else { "It is charged once its end is reported." });
    let names_a_size = self::steps(record).iter().any(|step| step.1.contains("size "));
    let size = names_a_size.then(|| view! { <p class="hint">{WHAT_SIZE_IS}</p> });
    view! { {figure}{steps}{size}{remark(record)} }.into_any()
}

fn factors(rate: Factors) -> String {
    if (rate.partition.0, rate.qos.0) == (0, 0) { " × 0".to_owned() } else { multipliers(rate) }
}

/// The steps in the centre's own terms.
fn steps_by_the_rules(record: &JobRecord) -> Vec<Step> {
    let exact = |amount| centre::unit(record.job.resource).finest_if(true).short(amount);
    let mut steps = Vec::new();
    if !record.parts.is_empty() {
        let how =
            record.waiver.map_or(record.arithmetic.join(" + "), |waiver| waived(waiver).to_owned());
        steps.push(("Charged", how, exact(record.charged)));
    }
    steps.extend(
        record
            .hold_arithmetic
            .clone()
            .filter(|_| record.job.allocation.is_some())
            .map(|how| ("Held until its time limit", how, exact(record.job.held))),
    );
    if record.refunded > Minutes::ZERO {
        steps.push(("Refunded", "see the entries below".to_owned(), exact(-record.refunded)));
    }
    steps
}

fn waived(waiver: Waiver) -> &'static str {
    match waiver {
        Waiver::Denied => "nothing, because the job was refused",
        Waiver::MachineFailure => "nothing, because the machine failed",
    }
}

fn steps(record: &JobRecord) -> Vec<Step> {
    if !record.arithmetic.is_empty() || record.hold_arithmetic.is_some() {
        return steps_by_the_rules(record);
    }
    let minutes = |amount| centre::unit(record.job.resource).finest_if(true).short(amount);
    let mut steps = Vec::new();
    if let Some(hold) = record.hold {
        let how = format!(
            "size {} × limit {} min{}",
            grouped(hold.billing),
            grouped(hold.minutes),
            factors(record.rate)
        );
        let amount = PricedJob {
            rate: Rate::billing(record.job.resource, record.rate),
            allotment: Allotment::new(hold.billing, None),
        }
        .hold(hold.minutes);
        let first = record.entries.iter().find(|entry| entry.kind == EntryKind::Hold);
        if let Some(first) = first.filter(|entry| entry.amount != amount) {
            let how = "before its time limit or its price was changed".to_owned();
            steps.push(("Held at the start", how, minutes(first.amount)));
        }
        let name = if first.is_none() {
            "Its whole time limit"
        } else if steps.is_empty() {
            "Held at the start"
        } else {
            "The whole limit after that change"
        };
        steps.push((name, how, minutes(amount)));
    }
    let mut billed_seconds = 0;
    for (index, part) in record.parts.iter().enumerate() {
        let source = if part.computed {
            " (guessed from the job's size: the export had no TRES)"
        } else {
            ""
        };
        let how = format!("size {}{source} × {} s", grouped(part.billing), grouped(part.seconds));
        let product = part.billing * part.seconds;
        steps.push((
            if index == 0 { "Used" } else { "Used after a resize" },
            how,
            format!("{}\u{a0}s", grouped(product)),
        ));
        billed_seconds += product;
    }
    if !record.parts.is_empty() {
        let how = match record.waiver {
            Some(waiver) => waived(waiver).to_owned(),
            None => {
                format!("{} s{} ÷ 60, rounded up", grouped(billed_seconds), factors(record.rate))
            }
        };
        steps.push(("Charged", how, minutes(record.charged)));
    }
    if let Some(part) = record.held_part.as_ref().filter(|_| !record.parts.is_empty()) {
        let (billing, seconds) = (grouped(part.billing), grouped(part.seconds));
        let how = format!("size {billing} × {seconds} s left{} ÷ 60", factors(record.rate));
        steps.push(("Held since the resize", how, minutes(record.job.held)));
    }
    if record.refunded > Minutes::ZERO {
        steps.push(("Refunded", "see the entries below".to_owned(), minutes(-record.refunded)));
    }
    steps
}

fn remark(record: &JobRecord) -> Option<AnyView> {
    if let Some(failure) =
        record.failure.filter(|_| record.hold.is_none() || record.ran_despite_refusal)
    {
        let words = match record.ran_despite_refusal {
            true => {
                "It was refused, but Slurm had already started it, so it pays for the time until it was stopped. "
            }
            false => "Its start was refused. ",
        };
        return Some(notice(Tone::Bad, (words, anchor(format!("/refusals/{failure}"), "See why"))));
    }
    let (tone, text) = match record.job.standing {
        Standing::Booked => return None,
        Standing::Unconfirmed => (
            Tone::Warn,
            "Not booked yet: a manager has to confirm which resource its partition spends.",
        ),
        Standing::Unpriced => (
            Tone::Warn,
            "Not booked yet: its rate needs more of its size. It is booked once it is imported with AllocTRES.",
        ),
        Standing::Exempt if centre::rules().is_without_balances => return None,
        Standing::Uncovered => (
            Tone::Warn,
            "Not booked yet: no allocation covers its start. It is booked as soon as one does.",
        ),
        Standing::Exempt => {
            (Tone::Plain, "Not booked: the project is exempt, and no allocation covers its start.")
        }
        Standing::BeforeCutover => (
            Tone::Plain,
            "Not booked again: it is part of what was spent before the portal took over the allocation's books.",
        ),
    };
    Some(notice(tone, text))
}
