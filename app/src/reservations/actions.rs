//! The lead's forms: answering a proposal, saying who may use it, and cancelling.

use axum::response::Response;
use chrono::Duration;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::counted;
use purser_domain::reservation::{BlockStage, ReservationState};
use purser_service::reservations::cancel::{self, Cancellation};
use purser_service::reservations::quote::Quote;
use purser_service::reservations::read::Reservation;
use purser_service::reservations::{ask, decide};
use purser_service::{Power, Result};

use super::parts::{self, when};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden, select_or};
use crate::ui::layout::Card;
use crate::web::{PageRequest, centre};

pub fn proposal(
    request: &PageRequest,
    reservation: &Reservation,
    quote: Option<&Quote>,
) -> Option<AnyView> {
    let (slot, actor) = (reservation.proposal?, request.actor().ok()?);
    let price = quote
        .map(|quote| format!(", for {}", centre::unit(reservation.resource).short(quote.cost)))
        .unwrap_or_default();
    let is_late = quote.is_some_and(|quote| {
        quote.cost > Minutes::ZERO
            && slot.starts_at - Duration::hours(quote.rules.free_cancel_hours)
                <= request.portal().now()
    });
    let terms = if is_late { ". It would start too soon to be cancelled for free" } else { "" };
    let offer = format!("{}{price}{terms}", counted(slot.nodes, "node"));
    let (action, revision, times) = (
        format!("{}/answer", parts::address(reservation)),
        reservation.revision,
        when(&slot.span()),
    );
    let answer = match actor.leads(reservation.project_id) || actor.can(Power::Administer) {
        true => view! {
            <Form id="answer" action submit="Accept, and book the nodes" also=vec![("reject", "Turn it down")]>
                {hidden("revision", revision)}
                <Field name="reason" label="Note (optional)" hint="If you turn it down, say what would work" />
            </Form>
        }
        .into_any(),
        false => view! { <p class="hint">"It waits for the lead's answer, and keeps no nodes meanwhile."</p> }.into_any(),
    };
    let why = reservation
        .proposal_reason
        .clone()
        .map(|reason| view! { <p class="as-typed">{reason}</p> });
    Some(view! { <Card title="Another time is proposed"><p class="lead times">{times}<small>{offer}</small></p>{why}{answer}</Card> }.into_any())
}

pub fn card(request: &PageRequest, reservation: &Reservation) -> Option<AnyView> {
    let actor = request.actor().ok().filter(|actor| {
        actor.manages(reservation.project_id) && reservation.state <= ReservationState::Approved
    })?;
    let is_lead = actor.leads(reservation.project_id);
    let [users, cancel] =
        ["users", "cancel"].map(|path| format!("{}/{path}", parts::address(reservation)));
    let to_come: Vec<_> = reservation
        .blocks
        .iter()
        .filter(|block| block.stage == BlockStage::Booked)
        .map(|block| (block.number, when(&block.span())))
        .collect();
    let which = (to_come.len() > 1).then(|| select_or("All that are left", to_come));
    let submit = if reservation.state.is_undecided() {
        "Withdraw the request"
    } else {
        "Review the cancellation"
    };
    let label = if is_lead { "Why (optional)" } else { "Why the centre cancels it" };
    let cancelling = (is_lead || !reservation.state.is_undecided()).then(|| {
        view! {
            <div class="secondary">
                <Form id="cancel" action=cancel submit>
                    {which.map(|kind| view! { <Field name="block" label="Blocks to cancel" kind /> })}
                    <Field name="reason" label />
                </Form>
            </div>
        }
    });
    let (default, is_open) = (
        reservation.users.join(" "),
        request
            .returned()
            .is_some_and(|returned| returned.form == "users" || returned.form == "cancel"),
    );
    Some(
        view! {
            <details class="card folded" open=is_open>
                <summary>{if cancelling.is_some() { "Change or cancel" } else { "Change who may use it" }}</summary>
                <div class="secondary">
                    <Form id="users" action=users submit="Save the users">
                        <Field name="users" label="Who may use it" kind=Kind::Name default hint="User names. Empty is the whole project" />
                    </Form>
                </div>
                {cancelling}
            </details>
        }
        .into_any(),
    )
}

pub async fn answer(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (reservation, answer) =
        (super::visited(&request).await?, super::decide::decision(&request));
    if request.value("action") == Some("reject") {
        decide::reject(portal, actor, reservation.id, &answer).await?;
        return request.done(&parts::address(&reservation), "The other time is turned down.").await;
    }
    decide::accept(portal, actor, reservation.id, &answer).await?;
    request
        .done(&parts::address(&reservation), "The reservation is approved, and its price is held.")
        .await
}

pub async fn set_users(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let reservation = super::visited(&request).await?;
    ask::set_users(portal, actor, reservation.id, &parts::names(request.value("users"))).await?;
    request.done(&parts::address(&reservation), "The users are saved.").await
}

pub async fn cancel(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let reservation = super::visited(&request).await?;
    let mut fields = request.fields();
    let asked = Cancellation {
        block: fields.optional("block", str::parse),
        reason: request.value("reason").map(str::to_owned),
        dry_run: true,
    };
    fields.finish()?;
    let outcome = cancel::cancel(portal, actor, reservation.id, &asked).await?;
    // The text has no figure that changes by the second, or the review could never be confirmed.
    let cost = match (outcome.has_begun, outcome.charged, outcome.released) {
        (true, _, Minutes::ZERO) => "It has begun, so all of it is charged.".to_owned(),
        (true, ..) => "It has begun. The time that it has had is charged, and so is any block that is too near to be cancelled for free.".to_owned(),
        (false, Minutes::ZERO, _) => "This costs nothing.".to_owned(),
        (false, charged, _) => format!("It is too near to be cancelled for free: {} is charged.", centre::unit(reservation.resource).short(charged)),
    };
    let effect =
        format!("{cost} Jobs that run inside are stopped, and those that wait for it are held.");
    let block = reservation.blocks.iter().find(|block| Some(block.number) == asked.block);
    let (effect, button, done) = match block {
        _ if reservation.state.is_undecided() => {
            ("It will not be decided.".to_owned(), "Withdraw it", "The request is withdrawn.")
        }
        Some(block) => (
            format!("Only the block of {} is cancelled. {effect}", when(&block.span())),
            "Cancel this block",
            "That block is cancelled, and the others stay as they were.",
        ),
        None => (effect, "Cancel the reservation", "The reservation is cancelled."),
    };
    if let Some(review) = request.review(effect, button.to_owned()).await? {
        return Ok(review);
    }
    cancel::cancel(portal, actor, reservation.id, &Cancellation { dry_run: false, ..asked })
        .await?;
    request.done(&parts::address(&reservation), done).await
}
