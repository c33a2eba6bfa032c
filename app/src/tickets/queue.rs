//! The desk's queue, and a user's own tickets.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::ticket::{TicketCategory, TicketPriority, TicketState};
use purser_service::tickets::filters::{self, NewSavedFilter, SavedFilter};
use purser_service::tickets::incidents;
use purser_service::tickets::queue::{self, Backlog, TicketFilter, TicketSummary, TicketView};
use purser_service::tickets::triage::{self, TicketChange};
use purser_service::{Error, Power, Result};

use super::parts::{self, labelled};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, Form, PostButton, folded, hidden, select_or};
use crate::ui::format;
use crate::ui::layout::{Heading, Tone, anchor, button, notice, switch};
use crate::ui::table::pager;
use crate::web::{PageRequest, Section, rendering};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut filter: TicketFilter = request.query()?;
    let is_staff = actor.can(Power::Advise);
    let unsorted =
        |filter: &TicketFilter| TicketFilter { sort: None, descending: false, ..filter.clone() };
    if is_staff && unsorted(&filter) == TicketFilter::default() {
        filter.view = Some(TicketView::Open);
    }
    let tickets = queue::list(portal, actor, &filter, &request.paging()).await?;
    let ask = || view! { <a class="button primary" href="/tickets/new">"Ask for help"</a> };
    if !is_staff {
        let empty = if filter.q.is_some() {
            "None of your tickets has these words."
        } else {
            "None yet. \"Ask for help\" opens one, here or on a job's page."
        };
        return Ok(request.page("Your tickets", Section::Tickets, || {
            let table = parts::table(&tickets.items, false, empty);
            let search = (filter.q.is_some() || !tickets.items.is_empty())
                .then(|| view! { <Filters submit="Search" for_table=true><Field name="q" label="Words" /></Filters> });
            view! {
                <Heading title="Your tickets" about="What you have asked the help desk, and what is shared with you.">{ask()}</Heading>
                {crate::ui::help_tabs::tabs()}
                <section class="card">{search}{table}{pager(tickets.next)}</section>
            }
        }));
    }

    let (backlog, incidents) =
        (queue::backlog(portal, actor).await?, incidents::list(portal, actor).await?);
    let (saved, consultants) =
        (filters::list(portal, actor).await?, triage::consultants(portal, actor).await?);
    Ok(request.page("Help desk", Section::Tickets, || {
        let incidents = incidents.iter().take(3).map(|incident| {
            let text = format!("Possible incident: {} tickets on \"{}\" since {}. ", incident.tickets.len(), incident.cause.title(), format::moment(incident.began_at));
            notice(Tone::Warn, (text, anchor(format!("/desk/incidents/{}", incident.tickets[0]), "Answer them together")))
        });
        let people = select_or("Anyone", consultants.iter().map(|name| (name, name)));
        let is_narrowed = TicketFilter { view: None, q: None, ..unsorted(&filter) } != TicketFilter::default();
        let filters = view! {
            <Filters submit="Search" for_table=true>
                <Field name="q" label="Words or number" />
                <details open=is_narrowed>
                    <summary>"More filters"</summary>
                    <div class="filters">
                        <Field name="view" label="Among" kind=select_or("All", VIEWS[..7].iter().copied()) />
                        <Field name="requester" label="Requester" kind=Kind::Name />
                        <Field name="assignee" label="Assignee" kind=people />
                        <Field name="priority" label="Priority" kind=select_or("Any", labelled(TicketPriority::ALL)) />
                        <Field name="category" label="Category" kind=select_or("Any", labelled(TicketCategory::ALL)) />
                        <Field name="cause" label="Cause" kind=parts::causes("Any") />
                        <Field name="tag" label="Tag" kind=Kind::Name />
                    </div>
                </details>
            </Filters>
        };
        view! {
            <Heading title="Help desk">
                {button("/desk/dashboard", "Dashboard")}{button("/articles", "Articles")}{button("/desk/settings", "Settings")}{ask()}
            </Heading>
            {incidents.collect_view()}
            <section class="card desk-queue">
                {views(&filter, backlog)}
                {filters}
                {saved_filters(&saved, &filter)}
                {with_bulk_actions(tickets.items, &consultants)}
                {pager(tickets.next)}
            </section>
            {parts::shortcuts()}
        }
    }))
}

const VIEWS: [(TicketView, &str); 8] = [
    (TicketView::Open, "Open"),
    (TicketView::Unassigned, "Unassigned"),
    (TicketView::Mine, "Mine"),
    (TicketView::Waiting, "Waiting on user"),
    (TicketView::Overdue, "Overdue"),
    (TicketView::Resolved, "Resolved"),
    (TicketView::Asked, "Asked by me"),
    (TicketView::All, "All"),
];

fn views(filter: &TicketFilter, backlog: Backlog) -> AnyView {
    let mut counts =
        [backlog.open, backlog.unassigned, backlog.mine, backlog.waiting, backlog.overdue]
            .into_iter();
    let links = VIEWS.map(|(view, label)| {
        let label =
            counts.next().map_or(label.to_owned(), |count| format!("{label} ({})", grouped(count)));
        (format!("/tickets?view={view}"), label, filter.view.unwrap_or(TicketView::All) == view)
    });
    switch("Views", links.into())
}

fn query_of(filter: &TicketFilter) -> String {
    serde_urlencoded::to_string(filter).unwrap_or_default()
}

fn saved_filters(saved: &[SavedFilter], filter: &TicketFilter) -> AnyView {
    let links = saved.iter().map(|saved| {
        (
            format!("/tickets?{}", query_of(&saved.filter)),
            saved.name.clone(),
            saved.filter == *filter,
        )
    });
    let links = (!saved.is_empty()).then(|| switch("Saved filters", links.collect()));
    let is_plain = TicketFilter { view: None, ..filter.clone() } == TicketFilter::default();
    let action = match saved.iter().find(|saved| saved.filter == *filter) {
        Some(saved) => Some(view! { <PostButton action=format!("/desk/filters/{}/delete", saved.id) label="Forget this filter" class="quiet" /> }.into_any()),
        None if is_plain => None,
        None => {
            let query = hidden("filter", query_of(filter));
            let form = view! { <Form id="save" action="/desk/filters" submit="Save the filter">{query}<Field name="name" label="Name" /></Form> };
            Some(folded("save", "Save this filter", form))
        }
    };
    (links.is_some() || action.is_some())
        .then(|| view! { <div class="actions">{links}{action}</div> })
        .into_any()
}

fn with_bulk_actions(tickets: Vec<TicketSummary>, consultants: &[String]) -> AnyView {
    if tickets.iter().all(|ticket| ticket.triage.is_none()) {
        return parts::table(
            &tickets,
            false,
            if rendering().values.is_empty() {
                "Nothing waits for the desk."
            } else {
                "No ticket matches."
            },
        );
    }
    let people = select_or("No change", consultants.iter().map(|name| (name, name)));
    view! {
        <Form id="bulk" action="/desk/changes" submit="Change the selected">
            <div id="bulk-ids">{parts::table(&tickets, true, "")}</div>
            <div class="row bulk">
                <Field name="assignee" label="Assign to" kind=people />
                <Field name="state" label="Set the state" kind=select_or("No change", labelled(TicketState::ALL)) />
                <Field name="priority" label="Set the priority" kind=select_or("No change", labelled(TicketPriority::ALL)) />
                <Field name="category" label="Set the category" kind=select_or("No change", labelled(TicketCategory::ALL)) />
                <Field name="tags" label="Add a tag" kind=Kind::Name />
            </div>
        </Form>
    }
    .into_any()
}

pub async fn change_all(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut fields = request.fields();
    let change = TicketChange {
        assignee: fields.optional_text("assignee").map(str::to_owned),
        state: fields.optional("state", str::parse::<TicketState>),
        priority: fields.optional("priority", str::parse::<TicketPriority>),
        category: fields.optional("category", str::parse::<TicketCategory>),
        add_tag: fields.optional_text("tags").map(str::to_owned),
        ..TicketChange::default()
    };
    let ids = parts::ids_in(&fields, "ids");
    fields.finish()?;
    triage::change_all(portal, actor, &ids, &change).await?;
    request
        .done(request.return_to(), format!("Changed {}.", counted(ids.len() as i64, "ticket")))
        .await
}

pub async fn save_filter(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let filter = serde_urlencoded::from_str(request.value("filter").unwrap_or_default())
        .map_err(|error| Error::invalid("", error))?;
    let name = request.value("name").unwrap_or_default().to_owned();
    filters::save(portal, actor, &NewSavedFilter { name, filter }).await?;
    request.done(request.return_to(), "The filter is saved.").await
}

pub async fn delete_filter(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    filters::delete(portal, actor, request.parameter()?).await?;
    request.done("/tickets", "The filter is forgotten.").await
}
