//! The forms with which a manager decides or refunds a reservation, or proposes another time.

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
use crate::allocations::amount::Measure;
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::Card;
use crate::web::{PageRequest, centre};

pub fn cards(request: &PageRequest, reservation: &Reservation, quote: Option<&Quote>) -> AnyView {
    let is_movable = reservation.is_decidable
        && (reservation.state.is_undecided()
            || reservation.slot.starts_at > request.portal().now());
    let may_refund = reservation.debit > Minutes::ZERO
        && request.actor().is_ok_and(|actor| actor.can(Power::MoveCredit));
    let decision = (reservation.is_decidable && reservation.state == ReservationState::Requested)
        .then(|| decision_card(reservation, quote));
    (
        decision,
        is_movable.then(|| proposal_card(request, reservation, quote)),
        may_refund.then(|| refund_card(reservation)),
    )
        .into_any()
}

fn decision_card(reservation: &Reservation, quote: Option<&Quote>) -> AnyView {
    let (action, revision) =
        (format!("{}/decision", parts::address(reservation)), reservation.revision);
    let hint = match quote.is_some_and(|quote| quote.is_short_notice) {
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

fn proposal_card(
    request: &PageRequest,
    reservation: &Reservation,
    quote: Option<&Quote>,
) -> AnyView {
    // Suggests the nearest free slot, which is the one that the conflict's message names.
    let distance = |slot: &Slot| {
        (slot.nodes != reservation.slot.nodes, (slot.starts_at - reservation.slot.starts_at).abs())
    };
    let free = quote.and_then(|quote| quote.alternatives.iter().copied().min_by_key(distance));
    let slot = free.or(reservation.proposal).unwrap_or(reservation.slot);
    let (action, revision) =
        (format!("{}/proposal", parts::address(reservation)), reservation.revision);
    let is_open =
        free.is_some() || request.returned().is_some_and(|returned| returned.form == "proposal");
    let hint = match reservation.state.is_undecided() {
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

fn refund_card(reservation: &Reservation) -> AnyView {
    let (action, revision) =
        (format!("{}/refund", parts::address(reservation)), reservation.revision);
    let (label, default) = (
        Measure::Units(reservation.resource).label(),
        centre::unit(reservation.resource).typed(reservation.debit),
    );
    let is_open =
        crate::web::rendering().returned().is_some_and(|returned| returned.form == "refund");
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
        revision: request.value("revision").and_then(|text| text.parse().ok()),
    }
}

pub async fn decide(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (reservation, decision) = (super::visited(&request).await?, decision(&request));
    let is_declined = request.value("action") == Some("decline");
    let (effect, button) = match is_declined {
        true => ("A declined reservation cannot be approved later.".to_owned(), "Decline it"),
        false => {
            let quote = quote::of_waiting(portal, actor, reservation.id).await?;
            let is_askable =
                reservation.is_decidable && reservation.state == ReservationState::Requested;
            if let Some(obstacle) =
                quote.iter().flat_map(|quote| &quote.obstacles).find(|_| is_askable)
            {
                return Err(Error::invalid("", &obstacle.message));
            }
            let price = quote.map_or(reservation.cost, |quote| quote.cost);
            let blocks = if reservation.blocks.len() > 1 {
                format!(" in {}, the first", counted(reservation.blocks.len() as i64, "block"))
            } else {
                String::new()
            };
            let when = local_time::span(&reservation.slot.span(), request.zone());
            (
                format!(
                    "Reserves {}{blocks} on {when}, and holds {} of {}.",
                    parts::size(&reservation),
                    centre::unit(reservation.resource).short(price),
                    reservation.project
                ),
                "Approve",
            )
        }
    };
    if reservation.is_decidable
        && reservation.state.is_undecided()
        && (decision.reason.is_some() || !is_declined)
        && let Some(review) = request.review(effect, button.to_owned()).await?
    {
        return Ok(review);
    }
    if is_declined {
        decide::decline(portal, actor, reservation.id, &decision).await?;
        return request.done(&parts::address(&reservation), "The reservation is declined.").await;
    }
    decide::approve(portal, actor, reservation.id, &decision).await?;
    request
        .done(&parts::address(&reservation), "The reservation is approved, and its price is held.")
        .await
}

pub async fn propose(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let reservation = super::visited(&request).await?;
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
    decide::propose(portal, actor, reservation.id, &proposal).await?;
    request.done(&parts::address(&reservation), "The other time is proposed to the lead.").await
}

pub async fn refund(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let reservation = super::visited(&request).await?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let refund = Refund {
        amount: fields.amount("amount", centre::unit(reservation.resource)),
        reason: fields.text("reason", "Enter a reason"),
        revision: decision(&request).revision,
    };
    fields.finish()?;
    let amount = centre::unit(reservation.resource).short(refund.amount);
    let latest = reservation
        .blocks
        .iter()
        .rfind(|block| block.debit > Minutes::ZERO)
        .and_then(|block| block.allocation);
    let remark = crate::allocations::credit::expiry_remark_of(&request, latest).await?;
    let effect = format!(
        "Gives {amount} back to {}.{remark} A refund cannot be taken back.",
        reservation.project
    );
    if let Some(review) = request.review(effect, format!("Refund {amount}")).await? {
        return Ok(review);
    }
    cancel::refund(portal, actor, reservation.id, &refund).await?;
    request.done(&parts::address(&reservation), format!("{amount} is refunded.")).await
}
