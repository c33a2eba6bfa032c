//! The nodes that a project has bought: what it used of them, what others did, and when they retire.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Resource;
use purser_domain::amount::{counted, grouped};
use purser_domain::scheduler::Cluster;
use purser_service::clusters;
use purser_service::projects::owned_nodes::{self, MonthlyGrant, NewOwnedNodes};
use purser_service::queries::owned_nodes::{MonthOfUse, OwnedNodes, list};
use purser_service::{Error, Power, Result};

use crate::ui::bar::{bar, percent};
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, folded, hidden, select, select_or};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, badge};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre, link, rendering};

/// An owner needs about this long to find money for the next nodes.
const WARNING_DAYS: i64 = 180;

fn address(project: &str) -> String {
    format!("{}/nodes", link::project(project))
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, super::visited(&request).await?);
    let all = list(portal, actor, &project.name).await?;
    let clusters = match actor.can(Power::MoveCredit) {
        true => Some(clusters::list(portal, actor).await?),
        false => None,
    };
    Ok(request.page(&format!("Nodes of {}", project.name), Section::Projects, || {
        let cards = all.iter().map(|nodes| card(&project.name, nodes)).collect_view();
        let form = clusters.map(|clusters| form(&project.name, &clusters));
        let rest = match (all.is_empty(), form) {
            (true, Some(form)) => view! { <div class="narrow"><Card title="Record nodes that it has bought">{form}</Card></div> }.into_any(),
            (false, Some(form)) => view! { <div class="card">{folded("nodes", "Record more nodes", form)}</div> }.into_any(),
            (true, None) => view! { <div class="card"><p>"This project has bought no nodes."</p></div> }.into_any(),
            (false, None) => ().into_any(),
        };
        (super::heading(&project), cards, rest)
    }))
}

fn terms(nodes: &OwnedNodes) -> String {
    let place = [
        nodes.partition.as_ref().map(|name| format!(" in the partition {name}")),
        nodes.qos.as_ref().map(|name| format!(" under the QOS {name}")),
    ];
    let place: String = place.into_iter().flatten().collect();
    let gpus =
        if nodes.gpus > 0 { format!(" and {}", counted(nodes.gpus, "GPU")) } else { String::new() };
    let price = match nodes.unit.zip(nodes.units_an_hour) {
        Some((unit, count)) => format!(
            "draw first on a monthly grant of {} {} for each hour of the month",
            grouped(count),
            centre::unit(unit).name(unit)
        ),
        None => "are free".to_owned(),
    };
    format!(
        "{}{gpus} on {}, for {}. The project's jobs{place} {price}.",
        counted(nodes.cores, "core"),
        nodes.cluster,
        format::days(nodes.first_day, nodes.last_day)
    )
}

fn card(project: &str, nodes: &OwnedNodes) -> AnyView {
    let request = rendering();
    let last_day = format::date(nodes.last_day);
    let state = match (nodes.last_day - request.today()).num_days() {
        ..0 => badge(Tone::Plain, format!("Retired after {last_day}")),
        0..=WARNING_DAYS => badge(Tone::Warn, format!("Retire after {last_day}")),
        _ => badge(Tone::Good, format!("Retire after {last_day}")),
    };
    let sum = |part: fn(&MonthOfUse) -> i64| nodes.months.iter().map(part).sum::<i64>();
    let (whole, own, others) = (
        sum(|month| month.core_hours),
        sum(|month| month.owner_core_hours),
        sum(|month| month.others_core_hours.unwrap_or(0)),
    );
    let (has_others, has_gpus) =
        (nodes.months.iter().all(|month| month.others_core_hours.is_some()), nodes.gpus > 0);
    let by_others =
        if has_others { format!(", and others {}", percent(others, whole)) } else { String::new() };
    let beyond = if own > whole { ", whose jobs also ran on other nodes" } else { "" };
    let headline = (whole > 0).then(|| view! { <p class="figure">{percent(own, whole)}<span>{format!(" of their capacity was used by {project}{by_others}{beyond}")}</span></p> });

    let table = Table::new(format!("Use of {}, in core hours", nodes.name), &nodes.months)
        .text("Month", |month| month.month.name())
        .text("Share", |month| {
            let parts = [("spent", month.owner_core_hours), ("others", month.others_core_hours.unwrap_or(0))];
            view! { <span class="meter ranked">{bar(&parts, month.core_hours.max(parts[0].1 + parts[1].1))}</span> }
        })
        .class("grows")
        .wide_only()
        .number("Owner (core\u{a0}h)", |month| grouped(month.owner_core_hours))
        .only_if(has_others, |table| table.number("Others (core\u{a0}h)", |month| month.others_core_hours.map(grouped)))
        .number("Possible (core\u{a0}h)", |month| grouped(month.core_hours))
        .wide_only()
        .only_if(has_gpus, |table| table.number("Owner (GPU\u{a0}h)", |month| grouped(month.owner_gpu_hours)).wide_only())
        .only_if(has_gpus && has_others, |table| table.number("Others (GPU\u{a0}h)", |month| month.others_gpu_hours.map(grouped)).wide_only())
        .view("They are not in service yet.");
    let hint = match has_others {
        true => {
            "A job counts once it has ended, in the month of its start. Others are all other jobs in the partition."
        }
        false => {
            "A job counts once it has ended, in the month of its start. These nodes do not have a partition to themselves, so what others ran on them is not known."
        }
    };
    let change = request.can(Power::MoveCredit).then(|| {
        let (id, action, nodes_id, default) = (
            format!("last-day-{}", nodes.id),
            format!("{}/last-day", address(project)),
            nodes.id,
            nodes.last_day.to_string(),
        );
        let also = Vec::from_iter(nodes.unit.is_none().then_some(("remove", "Remove the record")));
        let form = view! {
            <Form id=id.clone() action submit="Review the change" also>
                {hidden("id", nodes_id)}
                <Field name="last_day" label="Last day" kind=Kind::Date default />
            </Form>
        };
        folded(&id, "Change when they retire", form)
    });
    let (title, terms) = (nodes.name.clone(), terms(nodes));
    view! { <Card title more=state>{headline}<p>{terms}</p>{table}<p class="hint">{hint}</p>{change}</Card> }.into_any()
}

fn form(project: &str, clusters: &[Cluster]) -> AnyView {
    let clusters = select(
        clusters
            .iter()
            .filter(|cluster| !cluster.retired)
            .map(|cluster| (&cluster.name, &cluster.name)),
    );
    let units = centre::rules().charged_units();
    let grants = select_or(
        "Are free",
        units.iter().map(|unit| {
            (*unit, format!("Draw on a monthly grant of {}", centre::unit(*unit).name(*unit)))
        }),
    );
    let has_own_unit = units.iter().any(|unit| matches!(unit, Resource::Own(_)));
    let action = address(project);
    view! {
        <Form id="nodes" defaults=Defaults::Suggested action submit="Review the nodes">
            <Field name="name" label="Name" hint="Such as Four GPU nodes" />
            <Field name="cluster" label="Cluster" kind=clusters />
            <div class="row">
                <Field name="partition" label="Their partition" kind=Kind::Name />
                <Field name="qos" label="The owner's QOS" kind=Kind::Name />
            </div>
            <p class="hint">"Give one of the two, or both. The terms apply to the project's jobs that have them."</p>
            <div class="row">
                <Field name="cores" label="Cores in all" kind=Kind::Number />
                <Field name="gpus" label="GPUs in all (optional)" kind=Kind::Number />
            </div>
            <div class="row">
                <Field name="first_day" label="First day" kind=Kind::Date />
                <Field name="last_day" label="Last day" kind=Kind::Date />
            </div>
            <Field name="unit" label="The owner's jobs" kind=grants />
            {has_own_unit.then(|| view! {
                <Field name="units_an_hour" label="Grant for each hour (optional)" kind=Kind::Number hint="What all the nodes cost for one hour. For CPU or GPU time it is their cores or GPUs" />
            })}
        </Form>
    }
    .into_any()
}

pub async fn add(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, super::visited(&request).await?);
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let unit = fields
        .optional_text("unit")
        .map(|_| fields.choice("unit", "Choose the terms", Resource::Cpu));
    let units_an_hour = fields.optional_count("units_an_hour");
    let new = NewOwnedNodes {
        name: fields.text("name", "Enter a name"),
        cluster: fields.text("cluster", "Choose a cluster"),
        partition: fields.optional_text("partition").map(str::to_owned),
        qos: fields.optional_text("qos").map(str::to_owned),
        cores: fields.count("cores", "Enter their number of cores"),
        gpus: fields.optional_count("gpus").unwrap_or(0),
        first_day: fields.date("first_day", "Enter their first day"),
        last_day: fields.date("last_day", "Enter the day after which they retire"),
        reprice: true,
        monthly_grant: unit.map(|unit| MonthlyGrant { unit: Some(unit), units_an_hour }),
    };
    fields.finish()?;
    let bills = if request.rules.has_bills() {
        " What that changes in a closed month goes on the next bill."
    } else {
        ""
    };
    let (terms, past) = match unit {
        Some(_) => (
            "draw first on a monthly grant, which is on no bill",
            "Each month since their first day gets its grant at once, and that cannot be deleted.",
        ),
        None => ("are free", "Such jobs that have been charged already get their charge back."),
    };
    let effect = format!(
        "For {}, the jobs of {} on these nodes {terms}. {past}{bills}",
        format::days(new.first_day, new.last_day),
        project.name
    );
    let rehearsal = owned_nodes::rehearse(portal, actor, &project.name, &new);
    if let Some(review) =
        request.review_after(rehearsal, effect, "Record the nodes".to_owned()).await?
    {
        return Ok(review);
    }
    owned_nodes::add(portal, actor, &project.name, &new).await?;
    request.done(&address(&project.name), "The nodes are recorded.").await
}

pub async fn retire(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, super::visited(&request).await?);
    actor.require(Power::MoveCredit)?;
    let all = list(portal, actor, &project.name).await?;
    let nodes = all
        .iter()
        .find(|nodes| request.value("id") == Some(&nodes.id.to_string()))
        .ok_or(Error::NotFound("record of nodes"))?;
    let mut fields = request.fields();
    let last_day = (request.value("action") != Some("remove"))
        .then(|| fields.date("last_day", "Enter their last day"));
    fields.finish()?;
    let effect = match last_day {
        Some(day) => format!(
            "The terms of {} end with {}, instead of {}. Jobs between those days are booked anew.",
            nodes.name,
            format::date(day),
            format::date(nodes.last_day)
        ),
        None => format!(
            "The record of {} is removed, and all jobs that it made free are charged.",
            nodes.name
        ),
    };
    if let Some(review) = request.review(effect, "Make the change".to_owned()).await? {
        return Ok(review);
    }
    owned_nodes::retire(portal, actor, nodes.id, last_day).await?;
    request.done(&address(&project.name), "The change is made.").await
}
