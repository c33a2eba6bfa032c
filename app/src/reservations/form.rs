//! The form that asks for a reservation of nodes.

use axum::response::Response;
use chrono::Duration;
use chrono_tz::Tz;
use leptos::prelude::*;
use purser_service::clusters::partitions::{self, Partition};
use purser_service::paging::{MAX_SIZE, Paging};
use purser_service::reservations::ask::{self, NewReservation};
use purser_service::reservations::rules::{self, Rules};
use purser_service::reservations::schedule::{self, Every, Pass, Repeat};
use purser_service::{Power, Result, projects};

use super::drag::CalendarDrag;
use super::{answer, parts};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden, select, select_or};
use crate::ui::layout::{Heading, Tone, anchor, notice};
use crate::ui::preview::FormPreview;
use crate::web::{Fields, PageRequest, Section, local_moment};

const FORM: &str = "reserve";
pub const TYPED_MOMENT: &str = "%Y-%m-%dT%H:%M";
const TITLE: &str = "Reserve nodes";

pub type Values = [(String, String)];

/// The cluster and the partition as one value of a drop-down list.
pub fn place_of(partition: &Partition) -> String {
    format!("{} {}", partition.cluster, partition.name)
}

/// The partitions in use whose nodes are known, each with its label.
pub async fn places(request: &PageRequest) -> Result<Vec<(Partition, String)>> {
    let (portal, actor) = request.parts()?;
    let mut all = partitions::list(portal, actor).await?;
    all.retain(|partition| !partition.retired && partition.hardware.is_some());
    let is_one_cluster = all.iter().all(|partition| partition.cluster_id == all[0].cluster_id);
    let label = |partition: &Partition| {
        if is_one_cluster {
            partition.name.clone()
        } else {
            format!("{} on {}", partition.name, partition.cluster)
        }
    };
    Ok(all.iter().map(|partition| (partition.clone(), label(partition))).collect())
}

pub fn read(values: &Values, own_zone: Tz) -> Result<NewReservation> {
    let mut fields = Fields::new(values);
    let zone = fields.optional("timezone", schedule::zone).unwrap_or(own_zone);
    let pass = fields.optional("pass", str::parse::<Pass>);
    let moment = |text: &str| schedule::resolve(local_moment(text)?, zone, pass);
    let place = fields.text("partition", "Choose a partition");
    let (cluster, partition) =
        place.split_once(' ').map_or((None, &*place), |names| (Some(names.0), names.1));
    let every = fields.optional("every", str::parse::<Every>);
    if every.is_none() {
        let remedy = "Choose how it repeats, or leave this empty";
        fields.optional("times", |times| if times == "1" { Ok(()) } else { Err(remedy) });
    }
    let new = NewReservation {
        cluster: cluster.map(str::to_owned),
        partition: partition.to_owned(),
        project: fields.text("project", "Choose a project"),
        nodes: fields.count("nodes", "Enter the number of nodes"),
        starts_at: fields.required("starts_at", "Enter the start", moment).unwrap_or_default(),
        ends_at: fields.required("ends_at", "Enter the end", moment).unwrap_or_default(),
        timezone: Some(zone.name().to_owned()),
        repeat: every
            .map(|every| Repeat { every, times: fields.count("times", "Enter how many times") }),
        users: parts::names(fields.optional_text("users")),
        reason: fields.optional_text("reason").unwrap_or_default().to_owned(),
        short_notice_reason: fields.optional_text("short_notice_reason").map(str::to_owned),
        retry_key: None,
    };
    fields.finish().map(|()| new)
}

pub fn rules_in_words(rules: &Rules) -> String {
    let [notice, cancelling] = [rules.notice_hours, rules.free_cancel_hours].map(rules::in_words);
    let notice =
        if rules.notice_hours > 0 { format!("Ask {notice} ahead. ") } else { String::new() };
    match (rules.charges_whole_block, rules.free_cancel_hours) {
        (false, _) => format!("{notice}The nodes cost nothing, and the jobs inside pay as usual."),
        (true, 0) => format!(
            "{notice}The whole block is charged, used or not, and the jobs inside are free. Cancelling is free until it starts."
        ),
        (true, _) => format!(
            "{notice}The whole block is charged, used or not, and the jobs inside are free. Cancelling is free until {cancelling} before."
        ),
    }
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let filter = projects::Filter { mine: !actor.can(Power::MoveCredit), ..Default::default() };
    let mut names = Vec::new();
    for project in projects::list(portal, actor, &filter, &Paging::first(MAX_SIZE)).await?.items {
        if !filter.mine || actor.manages(projects::get(portal, actor, &project.name).await?.id) {
            names.push(project.name);
        }
    }
    let (places, rules) = (places(&request).await?, rules::get(portal).await?);
    let heading = move || view! { <Heading title=TITLE parent=anchor("/reservations", "Reservations") about=rules_in_words(&rules) /> };
    let Some((project, (partition, _))) = names.first().zip(places.first()) else {
        let why = match names.is_empty() {
            true => "Only a project's lead or delegate can ask for a reservation. Ask yours.",
            false => {
                "The portal does not know the nodes of any partition yet. Ask a manager to connect the cluster."
            }
        };
        return Ok(
            request.page(TITLE, Section::Reservations, || (heading(), notice(Tone::Plain, why)))
        );
    };

    let day = (portal.now() + rules.notice() + Duration::days(1))
        .with_timezone(&request.zone())
        .date_naive();
    let defaults = [
        ("project", project.clone()),
        ("partition", place_of(partition)),
        ("nodes", "1".to_owned()),
        ("starts_at", format!("{day}T09:00")),
        ("ends_at", format!("{day}T17:00")),
        ("timezone", request.zone().name().to_owned()),
    ];
    let values = match request.returned() {
        Some(returned) => returned.values.clone(),
        None => request
            .values
            .iter()
            .cloned()
            .chain(defaults.map(|(name, default)| (name.to_owned(), default)))
            .collect(),
    };
    let answer = answer::load(&request, &values).await?;
    // It can take seconds, so without WebAssembly only “Check it first” works it out.
    let delay = match Fields::new(&values).optional_text("action") {
        Some("look") => Some(super::impact::delay(&request, &values).await?),
        _ => None,
    };
    Ok(request.page(TITLE, Section::Reservations, || {
        let delay = super::impact::summary(delay.flatten().as_ref());
        let timing = ["project", "partition", "nodes", "starts_at", "ends_at", "timezone", "every", "times", "pass"];
        let (answer, also) = (answer.view(&request, &values), vec![("look", "Check it first")]);
        let fields = move || fields(&values, &names, &places);
        view! {
            {heading()}
            <div class="columns top">
                <div class="card"><Form id=FORM action="/reservations" submit="Send the request" also>{fields()}</Form></div>
                <div class="stack">
                    <section class="card answer" id="delay" aria-label="The delay to others">{delay}</section>
                    <section class="card answer" id="answer" aria-label="Price and calendar">{answer}</section>
                </div>
            </div>
            <FormPreview form=FORM.to_owned() place="answer".to_owned() fields=None />
            <FormPreview form=FORM.to_owned() place="delay".to_owned() fields=Some(timing.map(str::to_owned).into()) />
            <CalendarDrag />
        }
    }))
}

fn fields(values: &Values, projects: &[String], places: &[(Partition, String)]) -> AnyView {
    let typed = |name| Fields::new(values).optional_text(name).unwrap_or_default().to_owned();
    let field = |name, label: &str, kind, hint: &str| {
        let (default, label, hint) = (typed(name), label.to_owned(), hint.to_owned());
        match hint.is_empty() {
            true => view! { <Field name label kind default /> }.into_any(),
            false => view! { <Field name label kind default hint /> }.into_any(),
        }
    };
    let zones = crate::accounts::zone::choices(typed("timezone").parse().unwrap_or(Tz::UTC));
    let every = select_or("Once", [(Every::Day, "Each day"), (Every::Week, "Each week")]);
    let passes = select_or("Ask me", [(Pass::First, "The first"), (Pass::Second, "The second")]);
    let has_errors = crate::web::rendering()
        .returned()
        .is_some_and(|returned| returned.errors.iter().any(|error| error.field.ends_with("_at")));
    let shows_more = has_errors || !(typed("pass") + &typed("short_notice_reason")).is_empty();
    view! {
        {hidden("shown_from", typed("shown_from"))}
        <div class="row wide">
            {field("project", "Project", select(projects.iter().map(|project| (project, project))), "")}
            {field("partition", "Partition", select(places.iter().map(|(partition, label)| (place_of(partition), label))), "")}
            {field("nodes", "Nodes", Kind::Number, "")}
        </div>
        <div class="row moments">{field("starts_at", "Start", Kind::Moment, "")}{field("ends_at", "End", Kind::Moment, "")}</div>
        {field("timezone", "Time zone", zones, "")}
        <div class="row wide">
            {field("every", "Repeat", every, "At the same times on the clock")}
            {field("times", "How many times", Kind::Number, "Including the first")}
        </div>
        {field("users", "Who may use it", Kind::Name, "User names. Empty is the whole project")}
        {field("reason", "Reason", Kind::Lines, "What the nodes are for, and why the ordinary queue will not do")}
        <details open=shows_more>
            <summary>"Short notice, or a night when the clocks go back"</summary>
            {field("short_notice_reason", "Why the notice is short", Kind::Text, "A manager can then waive it")}
            {field("pass", "Of a time that comes twice", passes, "")}
        </details>
    }
    .into_any()
}

pub async fn send(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    if request.value("action") == Some("look") {
        return request.send_back(Vec::new(), None).await;
    }
    let new =
        NewReservation { retry_key: request.retry_key(), ..read(&request.values, request.zone())? };
    let (id, _) = ask::create(portal, actor, &new).await?;
    request
        .done(
            &format!("/reservations/{id}"),
            "The request is sent. Nothing is held until a manager approves it.",
        )
        .await
}
