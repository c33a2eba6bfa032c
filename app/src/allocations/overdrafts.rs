//! A manager allows, lowers and withdraws overdrafts.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_service::ledger::overdraft::{self, Lowering, Overdraft};
use purser_service::ledger::rehearse;
use purser_service::queries::allocations;
use purser_service::queries::allocations::Allocation;
use purser_service::{Power, Result};

use super::amount::Measure;
use super::credit::{managed, movement};
use super::{address, name};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form};
use crate::ui::format;
use crate::ui::layout::Card;
use crate::web::{PageRequest, centre};

/// Shows a card for each overdraft in force, with a form to lower or withdraw it.
pub(super) fn cards(allocation: &Allocation) -> AnyView {
    let unit = centre::unit(allocation.resource);
    let card = |Overdraft { id, amount, until, reason }| {
        let label = Measure::Units(allocation.resource).short_label();
        view! {
            <Card title=format!("Overdraft of {}", unit.exact(amount))>
                <p class="as-typed">{reason}</p>
                <Form id=format!("overdraft-{id}") action=format!("/overdrafts/{id}") submit="Lower it" also=vec![("withdraw", "Withdraw it")]>
                    <div class="row">
                        <Field name="amount" label kind=Kind::Number default=unit.typed(amount) />
                        <Field name="until" label="Last day" kind=Kind::Date default=format::last_day(until).to_string() />
                    </div>
                    <Field name="reason" label="Reason" hint="Jobs that have started go on" />
                </Form>
            </Card>
        }
    };
    allocation.overdrafts.iter().cloned().map(card).collect_view().into_any()
}

pub async fn allow(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (allocation, measure) = managed(&request).await?;
    let mut fields = request.fields();
    let last = fields.date("until", "Enter the last day of the overdraft");
    let overdraft = movement(&request, fields, measure)?;
    let (amount, until) = (measure.said(overdraft.amount), centre::calendar().end_of(last));
    let mut others = allocation.overdrafts.clone();
    // Ignore an identical overdraft, or the second half of a double click would get a new review.
    others.retain(|other| {
        (other.amount, other.until, &other.reason) != (overdraft.amount, until, &overdraft.reason)
    });
    let beside = match others.iter().map(|other| other.amount).sum() {
        Minutes::ZERO => String::new(),
        sum => format!(" That adds to the overdraft of {} that it has.", measure.said(sum)),
    };
    let (name, day) = (name(&allocation), format::date(last));
    let effect = format!("Jobs may take {name} {amount} further below zero until {day}.{beside}");
    let rehearsal = rehearse::overdraft(portal, actor, allocation.id, until, &overdraft);
    if let Some(review) = request.review_after(rehearsal, effect, format!("Allow {amount}")).await?
    {
        return Ok(review);
    }
    overdraft::grant(portal, actor, allocation.id, until, &overdraft).await?;
    request.done(&address(&allocation), "The overdraft is in force.").await
}

pub async fn lower(request: PageRequest) -> Result<Response> {
    let ((portal, actor), id) = (request.parts()?, request.parameter()?);
    let of = allocations::get(portal, actor, overdraft::allocation_of(portal, id).await?).await?;
    actor.require(Power::MoveCredit)?;
    let shown_end = of
        .overdrafts
        .iter()
        .find(|overdraft| overdraft.id == id)
        .map(|overdraft| format::last_day(overdraft.until));
    let mut fields = request.fields();
    let (amount, until) = match request.value("action") {
        Some("withdraw") => (Minutes::ZERO, None),
        _ => (fields.amount("amount", centre::unit(of.resource)), fields.optional_end("until")),
    };
    let until = until.filter(|end| Some(format::last_day(*end)) != shown_end);
    let to =
        Lowering { amount: Some(amount), until, reason: fields.text("reason", "Enter a reason") };
    fields.finish()?;
    overdraft::lower(portal, actor, id, &to).await?;
    let left = allocations::get(portal, actor, of.id).await?.overdrafts;
    let notice = left.iter().find(|overdraft| overdraft.id == id).map_or(
        "The overdraft is withdrawn.".into(),
        |lowered| {
            format!(
                "The overdraft is {} until {}.",
                centre::unit(of.resource).exact(lowered.amount),
                format::date(format::last_day(lowered.until))
            )
        },
    );
    request.done(&address(&of), notice).await
}
