//! The manager's queue, and everyone's list of requests.

use axum::response::Response;
use chrono::Months;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::{Denomination, Minutes, Resource};
use purser_service::requests::read::{self, Filter, Request};
use purser_service::requests::{Terms, evidence};
use purser_service::{Power, Result};

use crate::allocations::amount::Measure;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, Form, select_or, tick};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, aside, badge, primary_button, switch};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, centre, rendering};

/// A request that has waited this long is highlighted.
const LONG_WAIT_DAYS: i64 = 7;

pub async fn page(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let is_staff = actor.can(Power::ReadAllProjects);
    let is_queue = is_staff && page_request.values.iter().all(|pair| pair.0 == "cursor");
    let filter = if is_queue {
        Filter { state: Some(RequestState::Submitted), ..Filter::default() }
    } else {
        page_request.query()?
    };
    let found = read::list(portal, actor, &filter, &page_request.paging()).await?;
    let year = portal.now()..portal.now() + Months::new(12);
    let machine =
        if is_queue { evidence::commitments(portal, actor, year).await? } else { Vec::new() };

    Ok(page_request.page("Requests", Section::Requests, || {
        let views = [("/requests", "Waiting", is_queue), ("/requests?all=true", "All", !is_queue)];
        let views = is_staff.then(|| switch("Requests", views.map(|(to, label, is)| (to.to_owned(), label.to_owned(), is)).into()));
        let pager = pager(found.next);
        let body = match is_queue {
            true => {
                let machine = machine.iter().filter(|promise| promise.promised > Minutes::ZERO || promise.capacity.is_some());
                let machine = machine.map(|promise| view! { <div class="card">{super::evidence::commitment(promise, Minutes::ZERO)}</div> });
                let (machine, queue) = (machine.collect_view(), queue(found.items));
                view! { <div class="columns">{machine}</div><Card title="Waiting for a decision, oldest first">{queue}{pager}</Card> }.into_any()
            }
            false => {
                let states = select_or("Any", RequestState::ALL.iter().map(|state| (state, state.label())));
                let kinds = select_or("Any", RequestKind::ALL.iter().map(|kind| (kind, kind.label())));
                view! {
                    <div class="card">
                        <Filters keep=&["all"]>
                            <Field name="project" label="Project" kind=Kind::Name />
                            <Field name="state" label="State" kind=states />
                            <Field name="kind" label="Kind" kind=kinds />
                        </Filters>
                        {table("Requests", &found.items, "No request matches. Ask for a project or for more credit with New request.")}
                        {pager}
                    </div>
                }
                .into_any()
            }
        };
        view! { <Heading title="Requests" about="For a project, more credit or more time.">{views}{primary_button("/requests/new", "New request")}</Heading>{body} }
    }))
}

pub fn state_badge(request: &Request) -> AnyView {
    let tone = match request.state {
        RequestState::Draft | RequestState::Withdrawn => Tone::Plain,
        RequestState::Submitted => Tone::Busy,
        RequestState::ChangesRequested => Tone::Warn,
        RequestState::Approved => Tone::Good,
        RequestState::Declined => Tone::Bad,
    };
    badge(
        tone,
        if request.is_approved_in_part() { "Approved in part" } else { request.state.label() },
    )
}

/// One line for each thing that the terms ask for.
pub fn amounts(request: &Request, terms: &Terms) -> AnyView {
    let of = |amount: Option<Minutes>, resource: Resource| {
        amount.map(|amount| centre::unit(resource).named(amount, resource))
    };
    let lines = [
        match request.one_gib.map(Measure::Gib) {
            Some(measure) => {
                terms.amount.map(|amount| format!("{}\u{a0}GiB", measure.typed(amount)))
            }
            None => of(terms.amount, request.resource.unwrap_or(Resource::Cpu)),
        },
        terms.to_project.as_ref().map(|project| format!("to {project}")),
        of(terms.cpu, Resource::Cpu),
        of(terms.gpu, Resource::Gpu),
        terms
            .units
            .iter()
            .filter_map(|(unit, amount)| of(Some(*amount), *unit))
            .reduce(|all, one| format!("{all}, {one}")),
        terms.storage_gib.filter(|gib| *gib > 0).map(|gib| format!("{}\u{a0}GiB", grouped(gib))),
        terms
            .ends_at
            .filter(|_| request.kind == RequestKind::Extension)
            .map(|end| format!("Until {}", format::date(format::last_day(end)))),
        (request.kind == RequestKind::ProgressReport).then(|| "The rest of the award".to_owned()),
    ];
    lines.into_iter().flatten().map(|line| view! { <div>{line}</div> }).collect_view().into_any()
}

pub fn headroom(request: &Request) -> AnyView {
    let unit = rendering().unit;
    let capped: Vec<_> =
        request.headroom.iter().filter_map(|room| Some((room.resource, room.amount?))).collect();
    if capped.iter().any(|room| room.1 < Minutes::ZERO) {
        return badge(Tone::Bad, "Over the cap");
    }
    let lines = capped.iter().filter(|room| room.0 != Resource::Storage || capped.len() == 1);
    let lines = lines.map(|&(resource, amount)| {
        let of_award = request
            .terms
            .period()
            .map(|period| centre::rules().units.over(resource, period).in_unit(unit));
        let unit =
            request.one_gib.map(Denomination::Gib).or(of_award).unwrap_or(centre::unit(resource));
        view! { <div>{format!("{} {}", unit.figure(amount), unit.name(resource))}</div> }
    });
    (lines.collect_view(), (capped.is_empty() && !request.headroom.is_empty()).then_some("No cap"))
        .into_any()
}

fn name(request: &Request) -> AnyView {
    (
        anchor(format!("/requests/{}", request.id), request.title()),
        aside(Some(format!("by {}", request.requester))),
        request.requester_has_left.then(|| badge(Tone::Warn, "No longer a lead")),
    )
        .into_any()
}

pub fn table(caption: &str, requests: &[Request], empty: &str) -> AnyView {
    Table::new(caption, requests)
        .text("Request", name)
        .class("wraps")
        .number("Amount", |request| {
            amounts(request, request.approved.as_ref().unwrap_or(&request.terms))
        })
        .wide_only()
        .text("State", state_badge)
        .text("Since", |request| {
            format::day_of(
                request.decided_at.or(request.submitted_at).unwrap_or(request.created_at),
            )
        })
        .wide_only()
        .view(empty)
}

fn queue(requests: Vec<Request>) -> AnyView {
    let can_decide = requests.iter().any(|request| request.is_decidable);
    let table = move || {
        let now = rendering().portal().now();
        let choice = |request: &Request| {
            request.is_decidable.then(|| {
                tick(
                    "requests",
                    format!("{}:{}", request.id, request.revision),
                    format!("Choose {}", request.title()),
                )
            })
        };
        Table::new("Waiting requests", &requests)
            .text("Request", |request| view! { <div class="ticked">{choice(request)}<div>{name(request)}<div class="phone-only">{amounts(request, &request.terms)}</div></div></div> })
            .class("wraps")
            .number("Amount", |request| amounts(request, &request.terms))
            .wide_only()
            .text("Waiting", |request| match (now - request.submitted_at.unwrap_or(now)).num_days() {
                0 => "Today".into_any(),
                days if days >= LONG_WAIT_DAYS => badge(Tone::Warn, counted(days, "day")),
                days => counted(days, "day").into_any(),
            })
            .number("Headroom under the cap", headroom)
            .wide_only()
            .view("Nothing waits for a decision.")
    };
    if !can_decide {
        return table();
    }
    let also = vec![("request_changes", "Ask for changes"), ("decline", "Decline")];
    view! {
        <Form id="several" action="/decisions" submit="Approve the chosen" also>
            <div id="several-requests">{table()}</div>
            <Field name="reason" label="Reason" hint="The requesters read it. An approval needs none" />
        </Form>
    }
    .into_any()
}
