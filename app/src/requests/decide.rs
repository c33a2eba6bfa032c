//! The forms with which a manager approves, sends back or declines one request or several.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::{FieldError, Minutes};
use purser_service::requests::decide::{self, Approval, Decision, Decisions, Objection};
use purser_service::requests::read::{self, Request};
use purser_service::{Error, Power, Result};

use crate::allocations::amount::Measure;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::Card;
use crate::web::PageRequest;

pub fn forms(request: &Request) -> AnyView {
    let (terms, revision) = (request.terms.clone(), request.revision);
    let [approve, object] =
        ["approve", "objection"].map(|path| format!("/requests/{}/{path}", request.id));
    let measure = Measure::of(request.resource, request.one_gib);
    let hint = match request.kind {
        RequestKind::ProgressReport => "Approving grants what waits for this report",
        _ => "To approve in part, lower the figures and say why",
    };
    let amounts = move || {
        let awarded =
            terms.amounts().into_iter().filter(|pair| pair.0 != purser_domain::Resource::Storage);
        let awarded = awarded.map(|(unit, amount)| {
            (
                super::award_fields::field_of(unit),
                Measure::Units(unit).label(),
                Some(Measure::Units(unit).typed(amount)),
            )
        });
        let typed = [("amount", measure.label(), terms.amount.map(|amount| measure.typed(amount)))]
            .into_iter()
            .chain(awarded);
        let storage = (
            "storage_gib",
            "Storage (GiB)".to_owned(),
            terms.storage_gib.filter(|gib| *gib > 0).map(grouped),
        );
        let fields = typed.chain([storage]).map(|(name, label, value)| {
            value.map(|default| view! { <Field name label kind=Kind::Number default /> })
        });
        let last = terms.ends_at.map(|end| view! { <Field name="ends_at" label="Last day" kind=Kind::Date default=format::last_day(end).to_string() /> });
        view! { <div class="row wide">{fields.collect_view()}{last}</div> }
    };
    view! {
        <Card title="Approve">
            <Form id="approve" action=approve submit="Review the approval">
                {hidden("revision", revision)}
                {amounts()}
                <Field name="reason" label="Note (optional)" hint />
            </Form>
        </Card>
        <Card title="Or send it back">
            <div class="secondary">
                <Form id="objection" action=object submit="Ask for changes" also=vec![("decline", "Decline")]>
                    {hidden("revision", revision)}
                    <Field name="reason" label="Reason" kind=Kind::Lines hint="The requester reads it" />
                </Form>
            </div>
        </Card>
    }
    .into_any()
}

/// Ignores the conflict when a double click repeats the decision that was just made. A repeat with
/// other terms or another note stays an error.
async fn ignore_repeat(
    page_request: &PageRequest,
    outcome: Result<()>,
    state: RequestState,
    is_same: impl Fn(&Request, &str) -> bool,
) -> Result<()> {
    let Err(error @ Error::Conflict { .. }) = outcome else { return outcome };
    let (request, name) = (super::visited(page_request).await?, &page_request.actor()?.name);
    let last = read::history(page_request.portal(), &request).await?.pop();
    let note = last
        .filter(|event| event.state == state && event.actor == *name)
        .map(|event| event.note.unwrap_or_default());
    if note.is_some_and(|note| is_same(&request, &note)) { Ok(()) } else { Err(error) }
}

pub async fn approve(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let request = super::visited(&page_request).await?;
    let mut fields = page_request.fields();
    // An emptied field approves none of it.
    let amount =
        Measure::of(request.resource, request.one_gib).read(&mut fields, request.terms.amount);
    let mut given = super::award_fields::amounts_in(&mut fields);
    let [amount, cpu, gpu] = [
        amount,
        given.remove(&purser_domain::Resource::Cpu),
        given.remove(&purser_domain::Resource::Gpu),
    ]
    .map(|amount| amount.or(Some(Minutes::ZERO)));
    let units = request
        .terms
        .units
        .keys()
        .map(|unit| (*unit, given.get(unit).copied().unwrap_or_default()))
        .collect();
    let asked_end = request.terms.ends_at.map(format::last_day);
    let approval = Approval {
        amount,
        cpu,
        gpu,
        units,
        storage_gib: fields.optional_gib("storage_gib").or(request.terms.storage_gib.map(|_| 0)),
        ends_at: fields
            .optional_end("ends_at")
            .filter(|end| Some(format::last_day(*end)) != asked_end),
        reason: fields.optional_text("reason").map(str::to_owned),
        revision: fields.optional("revision", str::parse),
    };
    fields.finish()?;
    let outcome = match decide::rehearse(portal, actor, request.id, &approval).await {
        Ok(effect) => match page_request.review(effect, "Approve".to_owned()).await? {
            Some(review) => return Ok(review),
            None => decide::approve(portal, actor, request.id, &approval).await,
        },
        Err(error) => Err(error),
    };
    let reason = approval.reason.as_deref().unwrap_or_default();
    let is_same = |current: &Request, note: &str| {
        approval.has_been_given(&page_request.rules, current) && note.ends_with(reason)
    };
    ignore_repeat(&page_request, outcome, RequestState::Approved, is_same).await?;
    page_request.done(&format!("/requests/{}", request.id), "The request is approved.").await
}

pub async fn object(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let request = super::visited(&page_request).await?;
    let mut fields = page_request.fields();
    let reason = fields.optional_text("reason").unwrap_or_default().to_owned();
    let why = Objection { revision: fields.optional("revision", str::parse), reason };
    fields.finish()?;
    let here = format!("/requests/{}", request.id);
    let is_same = |_: &Request, note: &str| note == why.reason.trim();
    if page_request.value("action") != Some("decline") {
        let outcome = decide::request_changes(portal, actor, request.id, &why).await;
        ignore_repeat(&page_request, outcome, RequestState::ChangesRequested, is_same).await?;
        return page_request
            .done(&here, format!("{} is asked for changes.", request.requester))
            .await;
    }
    let effect = "A declined request cannot be submitted again.".to_owned();
    if request.is_decidable
        && !why.reason.is_empty()
        && let Some(review) = page_request.review(effect, "Decline it".to_owned()).await?
    {
        return Ok(review);
    }
    ignore_repeat(
        &page_request,
        decide::decline(portal, actor, request.id, &why).await,
        RequestState::Declined,
        is_same,
    )
    .await?;
    page_request.done(&here, "The request is declined.").await
}

pub async fn several(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    actor.require(Power::Decide)?;
    let fields = page_request.fields();
    let chosen = fields.all("requests").into_iter().filter_map(|choice| {
        let (id, revision) = choice.split_once(':')?;
        Some((purser_domain::RequestId(id.parse().ok()?), revision.parse::<i32>().ok()?))
    });
    let (requests, revisions) = chosen.unzip();
    let decision = page_request
        .value("action")
        .and_then(|action| action.parse().ok())
        .unwrap_or(Decision::Approve);
    let all = Decisions {
        requests,
        revisions,
        decision,
        reason: fields.optional_text("reason").map(str::to_owned),
    };
    all.check(actor)?;
    let (verb, done) = match decision {
        Decision::Approve => ("Approve", "Approved"),
        Decision::RequestChanges => ("Send back", "Sent back"),
        Decision::Decline => ("Decline", "Declined"),
    };
    let mut titles = Vec::new();
    for id in &all.requests {
        let request = read::get(portal, actor, *id).await?;
        let summary = Some(request.terms.summary(
            &page_request.rules,
            request.kind,
            request.resource,
            request.one_gib,
        ))
        .filter(|summary| !summary.is_empty());
        titles.push(format!(
            "{} ({})",
            request.title(),
            summary.as_deref().unwrap_or("the rest of the award")
        ));
    }
    let button = format!("{verb} {}", counted(titles.len() as i64, "request"));
    if let Some(review) =
        page_request.review(format!("{verb}: {}.", titles.join("; ")), button).await?
    {
        return Ok(review);
    }
    let outcome = decide::several(portal, actor, &all).await?;
    let summary = format!("{done} {}.", counted(outcome.decided.len() as i64, "request"));
    if outcome.refused.is_empty() {
        return page_request.done("/requests", summary).await;
    }
    let refused = outcome.refused.iter().map(|refusal| {
        format!("Request {} was left as it is: {}", refusal.request, refusal.message)
    });
    Err(Error::Invalid(
        std::iter::once(summary)
            .chain(refused)
            .map(|message| FieldError::new("", message))
            .collect(),
    ))
}
