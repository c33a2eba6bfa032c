//! The form that sets up and starts an experiment.

use std::time::Duration;

use axum::response::{IntoResponse, Redirect, Response};
use chrono::Days;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::duration::slurm_limit;
use purser_domain::lab::{Closure, NodeChange, Question};
use purser_service::lab::{self, Setup};
use purser_service::paging::Paging;
use purser_service::{Result, clusters};

use super::{questions, wording};
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, hidden, select, select_or};
use crate::ui::format;
use crate::ui::layout::{Heading, Tone, anchor, no_cluster, notice, switch};
use crate::ui::table::Table;
use crate::web::{Fields, PageRequest, Section, centre, link};

const TITLE: &str = "New experiment";
const USUAL_DAYS: u64 = 14;
/// How long to wait for the result, so that a short experiment needs no page of progress.
const RESULT_WAIT: Duration = Duration::from_millis(1500);

/// The field names of a maintenance or a reservation: its start, end, partition and nodes.
type ClosureFields = [&'static str; 4];
const MAINTENANCE: ClosureFields =
    ["maintenance", "maintenance_end", "maintenance_partition", "maintenance_nodes"];
const RESERVATION: ClosureFields =
    ["reservations", "reservation_end", "reservation_partition", "reservation_nodes"];

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let earlier = match request.value("like").and_then(|id| id.parse().ok()) {
        Some(id) => Some(lab::get(portal, actor, id).await?.question),
        None => None,
    };
    let latest = lab::list(portal, actor, &Paging::first(1))
        .await?
        .items
        .pop()
        .map(|experiment| experiment.question.cluster);
    let mut known = clusters::list(portal, actor).await?;
    known.retain(|cluster| !cluster.retired);
    let asked = earlier
        .as_ref()
        .map(|question| question.cluster.clone())
        .or(request.value("cluster").map(str::to_owned));
    let Some(cluster) = asked.or(latest).or(known.first().map(|first| first.name.clone())) else {
        return Ok(request.page(
            TITLE,
            Section::Lab,
            || view! { <Heading title=TITLE />{no_cluster()} },
        ));
    };
    let setup = lab::setup(portal, actor, &cluster).await?;
    let question = earlier.unwrap_or_else(|| {
        let yesterday = centre::day(portal.now()) - Days::new(1);
        let to = setup.last_day.map(|last| last.min(yesterday)).max(setup.first_day);
        let from = to.map(|to| to - Days::new(USUAL_DAYS - 1)).max(setup.first_day);
        Question { cluster: cluster.clone(), from, to, ..Question::default() }
    });

    Ok(request.page(TITLE, Section::Lab, || {
        let others = (known.len() > 1).then(|| {
            let link = |name: &str| (link::to("/lab/new", &[("cluster", name)]), name.to_owned(), name == cluster);
            switch("Cluster", known.iter().map(|other| link(&other.name)).collect())
        });
        let unsized_cluster = setup.partitions.is_empty().then(|| {
            let text = format!("The lab does not know the nodes of {cluster}. Connect its agent, or ");
            notice(Tone::Warn, (text, anchor("/partitions", "enter the size of its partitions"), "."))
        });
        let (form, today) = (form(question, &setup), today(&setup));
        view! {
            <Heading title=TITLE parent=anchor("/lab", "Policy lab") about="Nothing here touches the real cluster.">{others}</Heading>
            {unsized_cluster}
            <div class="card lab">{form}</div>
            <details class="card lab folded"><summary>"Today's settings"</summary>{today}</details>
        }
    }))
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn partitions(setup: &Setup) -> impl Iterator<Item = (&String, String)> {
    setup
        .partitions
        .iter()
        .map(|(name, &nodes)| (name, format!("{name} ({})", counted(nodes as i64, "node"))))
}

fn form(question: Question, setup: &Setup) -> AnyView {
    let sources = [("history", "A period of history"), ("queue", "Today's queue")];
    let sources = select(sources.into_iter().take(if setup.has_queue { 2 } else { 1 }));
    let source = if question.from.is_none() && setup.has_queue { "queue" } else { "history" };
    let policies = select_or("As it is today", setup.policies.iter().map(|name| (name, name)));
    let (nodes, own_partitions) = (question.nodes.first().cloned(), select(partitions(setup)));
    let largest = setup.partitions.iter().max_by_key(|entry| entry.1).map(|entry| entry.0.clone());
    let setup = setup.clone();
    let (maintenance, reservation) =
        (question.maintenance.first().cloned(), question.reservations.first().cloned());
    view! {
        <Form id="question" defaults=Defaults::Suggested action="/lab" submit="Run the experiment">
            {hidden("cluster", &question.cluster)}
            <h2>"What do you want to know?"</h2>
            <p class="hint">{format!("Open one question or several. Times are in {}.", format::zone_name())}</p>
            {questions::NODES.fold(nodes.is_some(), view! {
                <div class="row">
                    <Field name="nodes" label="Nodes to add" default=text(nodes.as_ref().map(|nodes| nodes.change)) hint="8 adds, -8 removes" />
                    <Field name="partition" label="In partition" kind=own_partitions default=text(nodes.map(|nodes| nodes.partition).or(largest)) />
                </div>
            })}
            {questions::MAINTENANCE.fold(maintenance.is_some(), closure_fields(MAINTENANCE, maintenance.as_ref(), &setup))}
            {questions::RESERVATION.fold(reservation.is_some(), closure_fields(RESERVATION, reservation.as_ref(), &setup))}
            {questions::LIMITS.fold(question.max_time_minutes.or(question.limit_percent).is_some(), view! {
                <div class="row">
                    <Field name="max_time_minutes" label="Longest time limit" default=text(question.max_time_minutes.map(slurm_limit))
                        hint="In hours. Longer jobs run in parts" />
                    <Field name="limit_percent" label="Limit as % of run time" kind=Kind::Number default=text(question.limit_percent)
                        hint="150 if nobody asked for over 1.5 times what they use" />
                </div>
            })}
            {questions::ORDER.fold(question.policy.is_some() || !question.settings.is_empty(), view! {
                <Field name="policy" label="Policy" kind=policies default=text(question.policy) />
                <Field name="settings" label="Settings" kind=Kind::Lines default=question.settings.join("\n")
                    hint="One a line, such as priority.size = 5000 or qos.normal.per_user.jobs = 20. Today's are listed below" />
            })}
            <h2>"Which jobs to try it on"</h2>
            <div class="row">
                <Field name="source" label="Jobs" kind=sources default=source />
                <Field name="from" label="First day" kind=Kind::Date default=text(question.from) />
                <Field name="to" label="Last day" kind=Kind::Date default=text(question.to) />
            </div>
            <Field name="title" label="Title (optional)" default=text(question.title) />
        </Form>
    }
    .into_any()
}

fn closure_fields(names: ClosureFields, closure: Option<&Closure>, setup: &Setup) -> AnyView {
    let [start, end, partition, nodes] = names;
    view! {
        <div class="row">
            <Field name=start label="From" kind=Kind::Moment default=text(closure.map(|closure| format::typed_moment(closure.starts_at))) />
            <Field name=end label="Until" kind=Kind::Moment default=text(closure.map(|closure| format::typed_moment(closure.ends_at))) />
        </div>
        <div class="row">
            <Field name=partition label="Partition" kind=select_or("The whole cluster", partitions(setup))
                default=text(closure.and_then(|closure| closure.partition.as_ref())) />
            <Field name=nodes label="Nodes" kind=Kind::Number default=text(closure.and_then(|closure| closure.nodes)) hint="All, if empty" />
        </div>
    }
    .into_any()
}

fn today(setup: &Setup) -> AnyView {
    let source = match setup.has_settings {
        true => "As the cluster's agent last sent them. An experiment compares with these.",
        false => "The cluster has not sent its settings, so these are Slurm's defaults.",
    };
    let rows: Vec<_> = setup.settings.iter().collect();
    let table = Table::new("Settings", &rows)
        .text("Setting", |row| view! { <code>{row.0.clone()}</code> })
        .number("Value", |row| row.1.clone())
        .view("");
    view! { <p class="hint">{source}</p>{table}{super::answer::ignored(&setup.ignored)} }.into_any()
}

fn percent(text: &str) -> Result<i64, &'static str> {
    text.trim_end_matches(['%', ' ']).parse().map_err(|_| "Enter a whole percentage, such as 150")
}

/// Reads a maintenance or a reservation. Returns none if all its fields are empty.
fn closure(fields: &mut Fields, names: ClosureFields) -> Vec<Closure> {
    if names.iter().all(|name| fields.optional_text(name).is_none()) {
        return Vec::new();
    }
    let [start, end, partition, nodes] = names;
    let starts_at = fields.moment(start, "Enter when it begins");
    let ends_at = fields.moment(end, "Enter when it ends");
    let partition = fields.optional_text(partition).map(str::to_owned);
    vec![Closure { partition, nodes: fields.optional_count(nodes), starts_at, ends_at }]
}

pub async fn begin(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut fields = request.fields();
    let is_history = request.value("source") != Some("queue");
    let signed = |text: &str| {
        text.replace('−', "-").parse().map_err(|_| "Enter a whole number, such as 8 or -8")
    };
    let partition = text(fields.optional_text("partition"));
    let settings = fields.optional_text("settings").unwrap_or_default().lines().map(str::trim);
    let question = Question {
        cluster: fields.text("cluster", "Choose a cluster"),
        title: fields.optional_text("title").map(str::to_owned),
        from: is_history.then(|| fields.date("from", "Enter the first day")),
        to: is_history.then(|| fields.date("to", "Enter the last day")),
        policy: fields.optional_text("policy").map(str::to_owned),
        settings: settings
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(str::to_owned)
            .collect(),
        nodes: Vec::from_iter(
            fields.optional("nodes", signed).map(|change| NodeChange { partition, change }),
        ),
        maintenance: closure(&mut fields, MAINTENANCE),
        reservations: closure(&mut fields, RESERVATION),
        max_time_minutes: fields.optional_time_limit("max_time_minutes"),
        limit_percent: fields.optional("limit_percent", percent),
    };
    fields.finish()?;
    let id = lab::create(portal, actor, &question).await?;
    lab::wait(portal, actor, id, RESULT_WAIT).await?;
    Ok(Redirect::to(&wording::address(id)).into_response())
}
