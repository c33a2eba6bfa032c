//! One request: what it asks, what became of it, and the facts beside it.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::request::RequestState;
use purser_service::requests::read::{self, Event, Request};
use purser_service::requests::{ask, decide};
use purser_service::{Power, Result};

use super::evidence::Beside;
use super::list::{amounts, headroom, state_badge};
use crate::outputs::renewal::YearsOutputs;
use crate::ui::form::Form;
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, facts, notice, primary_button};
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(page_request: PageRequest) -> Result<Response> {
    let request = super::visited(&page_request).await?;
    let history = read::history(page_request.portal(), &request).await?;
    let beside = Beside::load(&page_request, &request).await?;
    let (portal, actor) = page_request.parts()?;
    let outputs =
        YearsOutputs::load(&page_request, request.kind, request.terms.project.as_deref()).await?;
    let mut obstacle = None;
    if request.is_decidable {
        let rehearsal = decide::rehearse(portal, actor, request.id, &Default::default()).await;
        obstacle = rehearsal.err().map(|error| format!("It cannot be approved as it stands, so approve less, send it back or decline it. {error}."));
    }
    let is_manager = page_request.actor()?.can(Power::Decide);

    Ok(page_request.page(&request.title(), Section::Requests, || {
        let here = format!("/requests/{}", request.id);
        let edit = (request.is_own && request.state.is_editable())
            .then(|| primary_button(format!("{here}/edit"), "Edit and submit"));
        let withdraw = (request.is_own && request.state.is_open()).then(|| {
            let submit = if request.state == RequestState::Draft { "Delete the draft" } else { "Withdraw the request" };
            view! { <div class="secondary"><Form id="withdraw" action=format!("{here}/withdraw") submit /></div> }
        });
        let own = (is_manager && request.state == RequestState::Submitted && !request.is_decidable)
            .then(|| notice(Tone::Plain, "This is your own request or your project's, so another manager has to decide it."));
        let left = request.requester_has_left.then(|| {
            let text = format!("{} asked for this, but no longer leads the project. Its lead can confirm or withdraw it.", request.requester);
            notice(Tone::Warn, text)
        });
        let (details, history, state) = (details(&request), history_card(history), state_badge(&request));
        let decision = request.is_decidable.then(|| super::decide::forms(&request));
        view! {
            <Heading title=request.title() parent=anchor("/requests", "Requests")
                about=format!("Request {} by {}", request.id, request.requester)>{edit}</Heading>
            {own}
            {left}
            {obstacle.map(|text| notice(Tone::Warn, text))}
            <div class="columns top">
                <div class="stack"><Card title="The request" more=state>{details}{withdraw}</Card>{history}{decision}</div>
                <div class="stack">{beside.view(&request)}{outputs.map(|outputs| outputs.view(false))}</div>
            </div>
        }
    }))
}

fn details(request: &Request) -> AnyView {
    let terms = &request.terms;
    let text = |value: &Option<String>| value.clone().map(IntoAny::into_any);
    let project = terms.project.as_ref().map(|name| match request.project_id {
        Some(_) => anchor(link::project(name), name),
        None => name.clone().into_any(),
    });
    let period = request.approved.as_ref().unwrap_or(terms).period();
    let facts = facts(vec![
        ("Asks for", Some(amounts(request, terms))),
        ("Approved", request.approved.as_ref().map(|approved| amounts(request, approved))),
        ("Headroom after it", (!request.headroom.is_empty()).then(|| headroom(request))),
        (
            "Period",
            period.map(|period| {
                format::days(centre::day(period.start), format::last_day(period.end)).into_any()
            }),
        ),
        (
            "Category",
            terms.category.as_deref().map(|category| format::capitalized(category).into_any()),
        ),
        ("Project", project),
        ("Title", text(&terms.title)),
        ("Funding source", text(&terms.funder)),
        ("Grant number", text(&terms.grant_number)),
    ]);
    view! { {facts}<p class="as-typed">{terms.justification.clone()}</p> }.into_any()
}

fn history_card(history: Vec<Event>) -> Option<AnyView> {
    let is_empty = history.is_empty();
    let events = history.into_iter().map(|event| {
        view! {
            <li>
                <strong>{event.state.label()}</strong>{format!(" by {}", event.actor)}
                <small>{format::moment(event.happened_at)}</small>
                {event.note.map(|note| view! { <p class="as-typed">{note}</p> })}
            </li>
        }
    });
    let events = events.collect_view();
    (!is_empty).then(|| {
        view! { <Card title="History"><ol class="history">{events}</ol></Card> }.into_any()
    })
}

pub async fn withdraw(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let request = super::visited(&page_request).await?;
    let (effect, button) = match request.state {
        RequestState::Draft => ("The draft and its text will be gone.", "Delete it"),
        _ => ("It will not be decided, and cannot be submitted again.", "Withdraw it"),
    };
    if request.is_own
        && let Some(review) = page_request.review(effect.to_owned(), button.to_owned()).await?
    {
        return Ok(review);
    }
    match ask::withdraw(portal, actor, request.id).await? {
        true => page_request.done("/requests", "The draft is deleted.").await,
        false => {
            page_request
                .done(&format!("/requests/{}", request.id), "The request is withdrawn.")
                .await
        }
    }
}
