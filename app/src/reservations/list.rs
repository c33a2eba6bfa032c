//! The reservations that one may see, the calendar, and the site's rules.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::reservations::capacity::{self, Calendar, USUAL_DAYS};
use purser_service::reservations::read::{self, Filter};
use purser_service::reservations::rules::{self, Rules};
use purser_service::{Error, Power, Result};

use super::form::{place_of, places, rules_in_words};
use super::{calendar, parts};
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Filters, Form, select, yes_or_no};
use crate::ui::layout::{Card, Heading, anchor, switch};
use crate::ui::table::pager;
use crate::web::{PageRequest, Section};

const VIEWS: [(&str, &str, Option<bool>); 3] =
    [("open", "Coming", Some(true)), ("closed", "Past", Some(false)), ("all", "All", None)];

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (shown, _, open) =
        VIEWS.into_iter().find(|tab| request.value("view") == Some(tab.0)).unwrap_or(VIEWS[0]);
    let filter =
        Filter { project: request.value("project").map(str::to_owned), open, ..Filter::default() };
    let found = read::list(portal, actor, &filter, &request.paging()).await?;
    let (places, rules) = (places(&request).await?, rules::get(portal).await?);
    let chosen = places
        .iter()
        .find(|place| request.value("partition") == Some(&place_of(&place.0)))
        .or(places.first());
    let mut days = None;
    if let Some((partition, _)) = chosen {
        let mut fields = request.fields();
        let from = fields.optional_date("from");
        fields.finish()?;
        let question = capacity::Question {
            cluster: Some(partition.cluster.clone()),
            partition: partition.name.clone(),
            from,
            ..Default::default()
        };
        days = match capacity::calendar(portal, actor, &question).await {
            Err(Error::Conflict { .. }) => None,
            days => Some(days?),
        };
    }
    let is_manager = actor.can(Power::MoveCredit);
    let may_ask = is_manager || actor.leads_any();

    Ok(request.page("Reservations", Section::Reservations, || {
        let views = VIEWS.map(|(name, label, _)| (request.link_with("/reservations", &[("view", Some(name.to_owned()))]), label.to_owned(), name == shown));
        let empty = match (open, may_ask) {
            (Some(true), true) => "No reservation is coming. “Reserve nodes” asks for one.",
            (Some(true), false) => "No reservation is coming. A project's lead can ask for one.",
            _ => "There is none.",
        };
        let title = filter.project.as_ref().map_or("Reservations".to_owned(), |project| format!("Reservations of {project}"));
        let (table, pager, views) = (parts::table("Reservations", &found.items, empty), pager(found.next), switch("Which reservations", views.into()));
        let options = select(places.iter().map(|(partition, label)| (place_of(partition), label)));
        let calendar = days.map(|days| calendar_card(&request, &days, options));
        view! {
            <Heading title about=rules_in_words(&rules)>
                {may_ask.then(|| view! { <a class="button primary" href="/reservations/new">"Reserve nodes"</a> })}
            </Heading>
            <section class="card" aria-label="List">{views}{table}{pager}</section>
            <div class="columns top">
                {calendar}
                <div class="stack">{super::feed::card()}{is_manager.then(|| rules_card(rules))}</div>
            </div>
        }
    }))
}

fn calendar_card(request: &PageRequest, days: &Calendar, kind: Kind) -> AnyView {
    let next = days.days[0].day + chrono::Duration::days(USUAL_DAYS);
    let more = anchor(
        request.link_with("/reservations", &[("from", Some(next.to_string()))]) + "#free",
        "The next two weeks",
    );
    let days = calendar::view(days, &[], request.portal().now(), None);
    view! {
        <Card title="What is free" id="free" more>
            <Filters submit="Show" keep=&["view", "project"] anchor="#free">
                <Field name="partition" label="Partition" kind />
                <Field name="from" label="From" kind=Kind::Date />
            </Filters>
            {days}
        </Card>
    }
    .into_any()
}

fn rules_card(rules: Rules) -> AnyView {
    let options = yes_or_no("Charge the whole block, used or not", rules.charges_whole_block);
    view! {
        <Card title="The rules">
            <Form id="rules" action="/reservations/rules" submit="Save the rules">
                <div class="row wide">
                    <Field name="notice_hours" label="Notice (hours)" kind=Kind::Number default=rules.notice_hours.to_string() hint="A week is 168" />
                    <Field name="free_cancel_hours" label="Free to cancel until (hours)" kind=Kind::Number default=rules.free_cancel_hours.to_string() hint="Before the start" />
                </div>
                <Checkboxes name="charges_whole_block" legend="Price" options hint="Otherwise the nodes are free, and their jobs pay. What is approved keeps its terms" />
            </Form>
        </Card>
    }
    .into_any()
}

pub async fn save_rules(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let [notice_hours, free_cancel_hours] =
        ["notice_hours", "free_cancel_hours"].map(|name| fields.count(name, "Enter the hours"));
    fields.finish()?;
    let charges_whole_block = request.value("charges_whole_block").is_some();
    rules::set(portal, actor, Rules { notice_hours, free_cancel_hours, charges_whole_block })
        .await?;
    request.done("/reservations", "The rules are saved.").await
}
