//! An allocation's checkpoints and the steps of its ladder.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::forecast::Forecast;
use purser_service::ledger::lapses::{self, CutWaiver};
use purser_service::queries::allocations::Allocation;
use purser_service::queries::outlook::{self, Checkpoint, Outlook};
use purser_service::{Error, Power, Result};

use crate::ui::form::{Field, Form, folded, select};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, anchor, aside, badge, notice};
use crate::ui::table::Table;
use crate::web::{PageRequest, rendering};

/// `Use 4,000 h more by 31 Mar 2030, or 1,200 h lapse.`
pub fn warning(allocation: &Allocation, outlook: &Outlook) -> Option<AnyView> {
    let next = outlook
        .next_checkpoint()
        .filter(|next| next.threatens() && allocation.forecast != Forecast::NotStarted)?;
    let unit = allocation.denomination(rendering().unit);
    let (more, day, cut) =
        (unit.short(next.shortfall), format::date(next.last_day), unit.short(next.cut));
    Some(notice(Tone::Warn, format!("Use {more} more by {day}, or {cut} lapse.")))
}

pub fn cards(allocation: &Allocation, outlook: &Outlook) -> AnyView {
    let cards = [schedule(allocation, outlook), ladder(allocation, outlook)];
    cards.into_iter().flatten().collect_view().into_any()
}

fn schedule(allocation: &Allocation, outlook: &Outlook) -> Option<AnyView> {
    let title = format!(
        "Schedule: {}",
        allocation.schedule.as_ref().filter(|_| !outlook.checkpoints.is_empty())?
    );
    let (unit, next) = (
        allocation.denomination(rendering().unit),
        outlook.next_checkpoint().map(|next| next.last_day),
    );
    let state = |row: &Checkpoint| match (&row.waived_because, row.is_past, row.cut > Minutes::ZERO)
    {
        (Some(reason), ..) => (badge(Tone::Good, "Waived"), aside(Some(reason.clone()))).into_any(),
        (None, true, true) => badge(Tone::Bad, format!("{} lapsed", unit.short(row.cut))),
        (None, true, false) => "Nothing lapsed".into_any(),
        (None, false, true) if next == Some(row.last_day) => {
            badge(Tone::Warn, format!("Use {} more", unit.short(row.shortfall)))
        }
        (None, false, false) if next == Some(row.last_day) => {
            badge(Tone::Good, "Nothing would lapse")
        }
        (None, false, _) => "To come".into_any(),
    };
    let table = Table::new("Checkpoints", &outlook.checkpoints)
        .text("Until", |row| format::date(row.last_day))
        .amount("Not yet released", unit, |row| row.kept_for_later)
        .text("Checkpoint", state)
        .class("wraps")
        .view("");
    let open = Vec::from_iter(
        outlook
            .checkpoints
            .iter()
            .filter(|row| row.waived_because.is_none() && row.cut > Minutes::ZERO),
    );
    let form = (rendering().can(Power::MoveCredit) && !open.is_empty()).then(|| {
        let days = select(open.iter().map(|row| (row.last_day, format::date(row.last_day))));
        let action = format!("/allocations/{}/waivers", allocation.id);
        let form = view! {
            <Form id="waive" action submit="Review the waiver">
                <Field name="last_day" label="Checkpoint" kind=days />
                <Field name="reason" label="Reason" hint="The project reads it" />
            </Form>
        };
        folded("waive", "Waive a cut", form)
    });
    Some(view! { <Card title more=anchor("/costs", "The rules")>{table}{form}</Card> }.into_any())
}

fn ladder(allocation: &Allocation, outlook: &Outlook) -> Option<AnyView> {
    let title = format!("Ladder: {}", allocation.ladder.as_ref()?);
    let table = Table::new("Steps", &outlook.steps)
        .text("Once used", |step| {
            (step.at.percent(), " ", step.is_reached.then(|| badge(Tone::Warn, "Reached")))
        })
        .amount("Spent", allocation.denomination(rendering().unit), |step| step.at_debit)
        .text("What happens", |step| format::capitalized(&step.effect))
        .class("wraps grows")
        .view("Jobs stop when the award is used up.");
    let surcharges = outlook.surcharges.iter().map(|(qos, factor)| {
        notice(Tone::Warn, format!("Jobs under the QOS {qos} now cost {factor} times as much."))
    });
    let surcharges = surcharges.collect_view();
    Some(
        view! { <Card title more=anchor("/costs", "The rules")>{table}{surcharges}</Card> }
            .into_any(),
    )
}

pub async fn waive(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let allocation = crate::allocations::visited(&request).await?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let waiver = CutWaiver {
        last_day: fields.date("last_day", "Choose a checkpoint"),
        reason: fields.text("reason", "Enter a reason"),
    };
    fields.finish()?;
    let checkpoints = outlook::of(portal, actor, &allocation).await?.checkpoints;
    let chosen = checkpoints.iter().find(|row| row.last_day == waiver.last_day);
    let chosen = chosen.ok_or_else(|| Error::invalid("last_day", "Choose a checkpoint"))?;
    let (project, day) = (&allocation.project, format::date(waiver.last_day));
    let effect = match chosen.is_past {
        true => format!(
            "{project} gets back the {} that lapsed on {day}. This cannot be undone.",
            allocation.denomination(request.unit).short(chosen.cut)
        ),
        false => format!("Nothing of {project} will lapse on {day}. This cannot be undone."),
    };
    if let Some(review) = request.review(effect, "Waive the cut".to_owned()).await? {
        return Ok(review);
    }
    lapses::waive(portal, actor, allocation.id, &waiver).await?;
    request
        .done(&crate::allocations::address(&allocation), format!("The cut of {day} is waived."))
        .await
}
