//! The manager's forms.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::counted;
use purser_domain::reservation::ReservationState;
use purser_service::reservations::cancel::{self, Refund};
use purser_service::reservations::decide::{self, Decision, Proposal};
use purser_service::reservations::quote::{self, Quote};
use purser_service::reservations::read::Reservation;
use purser_service::reservations::schedule::Slot;
use purser_service::{Error, Power, Result, local_time};

use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::Card;
use crate::web::PageRequest;

pub fn cards(request: &PageRequest, it: &Reservation, quote: Option<&Quote>) -> AnyView {
    let is_movable =
        it.is_decidable && (it.state.is_undecided() || it.slot.starts_at > request.portal().now());
    let may_refund =
        it.debit > Minutes::ZERO && request.actor().is_ok_and(|it| it.can(Power::MoveCredit));
    let decision = (it.is_decidable && it.state == ReservationState::Requested)
        .then(|| decision_card(it, quote));
    (
        decision,
        is_movable.then(|| proposal_card(request, it, quote)),
        may_refund.then(|| refund_card(it)),
    )
        .into_any()
}

fn decision_card(it: &Reservation, quote: Option<&Quote>) -> AnyView {
    let (action, revision) = (format!("{}/decision", parts::address(it)), it.revision);
    let hint = match quote.is_some_and(|it| it.is_short_notice) {
        true => {
            "It was asked for at short notice, so approving needs a reason too. The lead reads it"
        }
        false => "Needed to decline. The lead reads it",
    };
    view! {
        <Card title="Decide">
            <Form id="decision" action submit="Review the approval" also=vec![("decline", "Decline")]>
                {hidden("revision", revision)}
                <Field name="reason" label="Reason" hint />
            </Form>
        </Card>
    }
    .into_any()
}

fn proposal_card(request: &PageRequest, it: &Reservation, quote: Option<&Quote>) -> AnyView {
    // The one that the conflict's message names.
    let distance =
        |slot: &Slot| (slot.nodes != it.slot.nodes, (slot.starts_at - it.slot.starts_at).abs());
    let free = quote.and_then(|quote| quote.alternatives.iter().copied().min_by_key(distance));
    let slot = free.or(it.proposal).unwrap_or(it.slot);
    let (action, revision) = (format!("{}/proposal", parts::address(it)), it.revision);
    let is_open = free.is_some() || request.returned().is_some_and(|it| it.form == "proposal");
    let hint = match it.state.is_undecided() {
        true => "If the lead accepts, it is approved for that time",
        false => "It stays as it is until the lead accepts",
    };
    view! {
        <details class="card folded" open=is_open>
            <summary>"Propose another time"</summary>
            <Form id="proposal" action submit="Propose it">
                {hidden("revision", revision)}
                <div class="row moments">
                    <Field name="starts_at" label=format::zoned("Start") kind=Kind::Moment default=format::typed_moment(slot.starts_at) />
                    <Field name="ends_at" label=format::zoned("End") kind=Kind::Moment default=format::typed_moment(slot.ends_at) />
                </div>
                <Field name="nodes" label="Nodes" kind=Kind::Number default=slot.nodes.to_string() />
                <Field name="reason" label="Why" hint />
            </Form>
        </details>
    }
    .into_any()
}

fn refund_card(it: &Reservation) -> AnyView {
    let (action, revision) = (format!("{}/refund", parts::address(it)), it.revision);
    let (label, default) =
        (format!("{} hours", it.resource.measure()), format::typed_hours(it.debit));
    let is_open = crate::web::rendering().returned().is_some_and(|it| it.form == "refund");
    view! {
        <details class="card folded" open=is_open>
            <summary>"Refund"</summary>
            <Form id="refund" defaults=Defaults::Suggested action submit="Review the refund">
                {hidden("revision", revision)}
                <Field name="amount" label kind=Kind::Number default />
                <Field name="reason" label="Reason for the refund" />
            </Form>
        </details>
    }
    .into_any()
}

pub fn decision(request: &PageRequest) -> Decision {
    Decision {
        reason: request.value("reason").map(str::to_owned),
        revision: request.value("revision").and_then(|it| it.parse().ok()),
    }
}

pub async fn decide(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (it, decision) = (super::visited(&request).await?, decision(&request));
    let is_declined = request.value("action") == Some("decline");
    let (effect, button) = match is_declined {
        true => ("A declined reservation cannot be approved later.".to_owned(), "Decline it"),
        false => {
            let quote = quote::of_waiting(portal, actor, it.id).await?;
            let is_askable = it.is_decidable && it.state == ReservationState::Requested;
            if let Some(obstacle) = quote.iter().flat_map(|it| &it.obstacles).find(|_| is_askable) {
                return Err(Error::invalid("", &obstacle.message));
            }
            let price = quote.map_or(it.cost, |it| it.cost);
            let blocks = if it.blocks.len() > 1 {
                format!(" in {}, the first", counted(it.blocks.len() as i64, "block"))
            } else {
                String::new()
            };
            let when = local_time::span(&it.slot.span(), request.zone());
            (
                format!(
                    "Reserves {}{blocks} on {when}, and holds {} of {}.",
                    parts::size(&it),
                    request.unit.short(price),
                    it.project
                ),
                "Approve",
            )
        }
    };
    if it.is_decidable
        && it.state.is_undecided()
        && (decision.reason.is_some() || !is_declined)
        && let Some(review) = request.review(effect, button.to_owned()).await?
    {
        return Ok(review);
    }
    if is_declined {
        decide::decline(portal, actor, it.id, &decision).await?;
        return request.done(&parts::address(&it), "The reservation is declined.").await;
    }
    decide::approve(portal, actor, it.id, &decision).await?;
    request.done(&parts::address(&it), "The reservation is approved, and its price is held.").await
}

pub async fn propose(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let it = super::visited(&request).await?;
    actor.require(Power::Decide)?;
    let mut fields = request.fields();
    let proposal = Proposal {
        starts_at: fields.moment("starts_at", "Enter the start"),
        ends_at: fields.moment("ends_at", "Enter the end"),
        nodes: fields.optional_count("nodes"),
        reason: fields.text("reason", "Say why another time is better"),
        revision: decision(&request).revision,
    };
    fields.finish()?;
    decide::propose(portal, actor, it.id, &proposal).await?;
    request.done(&parts::address(&it), "The other time is proposed to the lead.").await
}

pub async fn refund(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let it = super::visited(&request).await?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let refund = Refund {
        amount: fields.hours("amount"),
        reason: fields.text("reason", "Enter a reason"),
        revision: decision(&request).revision,
    };
    fields.finish()?;
    let amount = request.unit.short(refund.amount);
    let latest = it.blocks.iter().rfind(|it| it.debit > Minutes::ZERO).and_then(|it| it.allocation);
    let remark = crate::allocations::credit::expiry_remark_of(&request, latest).await?;
    let effect =
        format!("Gives {amount} back to {}.{remark} A refund cannot be taken back.", it.project);
    if let Some(review) = request.review(effect, format!("Refund {amount}")).await? {
        return Ok(review);
    }
    cancel::refund(portal, actor, it.id, &refund).await?;
    request.done(&parts::address(&it), format!("{amount} is refunded.")).await
}
