//! One organisation: what it used, what lies in it, and who heads it.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::organisations::{self, Organisation};
use purser_service::queries::allocations;
use purser_service::reporting::usage::{self, Grouping, Measure, Question, UsageReport};
use purser_service::{Power, Result};

use super::{address, usage_address};
use crate::ui::control::Kind;
use crate::ui::form::{
    Checkboxes, Defaults, Field, Form, PostButton, folded, hidden, select_or, yes_or_no,
};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor, button};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (own, all) = (super::visited(&request).await?, organisations::list(portal, actor).await?);
    let credit = match &own.account {
        Some(account) => {
            allocations::list(
                portal,
                actor,
                &allocations::Filter {
                    project: Some(account.clone()),
                    current: true,
                    ..Default::default()
                },
                &Default::default(),
            )
            .await?
            .items
        }
        None => Vec::new(),
    };
    let mut reports = Vec::new();
    for unit in request.rules.charged_units() {
        let question = Question {
            by: Grouping::Month,
            measure: Measure::Charge(unit),
            organisation: Some(own.name.clone()),
            ..Question::default()
        };
        reports.push((unit, usage::report(portal, actor, &question).await?));
    }
    Ok(request.page(&own.name, Section::Organisations, || {
        let under = Vec::from_iter(all.iter().filter(|one| one.path.contains(&own.name)).cloned());
        let usage_link = anchor(usage_address(&own, if under.is_empty() { "project" } else { "organisation" }), "The report");
        let used = used(&reports);
        let under = (!under.is_empty()).then(|| {
            let table = super::list::table(&under);
            view! { <Card title="Under it">{table}</Card> }
        });
        let projects = Table::new("Projects", &own.projects).text("Project", |name| anchor(link::project(name), name)).view("No project lies directly in it.");
        let is_manager = request.can(Power::MoveCredit);
        let (add, changes) = (is_manager.then(|| add_project(&own)), is_manager.then(|| changes(&own, &all)));
        let new = own.account.as_ref().filter(|_| is_manager).map(|account| anchor(link::to("/allocations/new", &[("project", account)]), "New allocation"));
        let credit = (!credit.is_empty() || new.is_some()).then(|| {
            let table = crate::allocations::summary::table("Its credit", &credit).view("It has no current allocation.");
            view! { <Card title="Credit" more=new.into_any()>{table}<p class="hint">"The projects under it share this, unless they have an allocation of their own. Open an allocation to pass part of it down."</p></Card> }
        });
        let bills = request.rules.has_bills().then(|| button("/bills", "Bills"));
        let (heads, moves, about) = (heads(&own, is_manager), moves(&own), own.path.join(" › "));
        view! {
            <Heading title=own.name.clone() parent=anchor("/organisations", "Organisations") about>{bills}</Heading>
            <Card title="Usage" more=usage_link>{used}</Card>
            {credit}
            <div class="columns top">
                <div class="stack">{under}<Card title="Projects">{projects}{add}</Card>{moves}</div>
                <div class="stack">{heads}{changes}</div>
            </div>
        }
    }))
}

fn used(reports: &[(purser_domain::Resource, UsageReport)]) -> AnyView {
    let figures = reports.iter().enumerate().filter(|(index, (_, report))| *index == 0 || report.jobs > 0).map(|(_, (unit, report))| {
        let shown = centre::unit(*unit);
        view! { <p class="figure">{shown.figure(report.amount)}<span>{format!(" {} in {}", shown.name(*unit), counted(report.jobs, "job"))}</span></p> }
    });
    let days = reports
        .first()
        .map(|(_, report)| format::days(report.coverage.period.from, report.coverage.period.to));
    view! { <div class="overview">{figures.collect_view()}<p class="hint">{days}</p></div> }
        .into_any()
}

fn when() -> AnyView {
    let always = yes_or_no("It has always been there, and past reports should say so", false);
    view! {
        <Field name="since" label="First day (optional)" kind=Kind::Date hint="By default today, or from the beginning if it has had no place" />
        <Checkboxes name="always" legend="Correction" options=always />
    }
    .into_any()
}

fn add_project(own: &Organisation) -> AnyView {
    let action = format!("{}/projects", address(own));
    let form = view! {
        <Form id="project" defaults=Defaults::Suggested action submit="Move it here" also=vec![("out", "Take it out of all")]>
            <Field name="project" label="Project" kind=Kind::Name />
            {when()}
        </Form>
    };
    folded("project", "Move a project", form)
}

fn heads(own: &Organisation, is_manager: bool) -> AnyView {
    let action = format!("{}/heads", address(own));
    let remove = |name: &String| {
        let (action, value, label) =
            (action.clone(), ("former", name.clone()), format!("Remove {name}"));
        view! { <PostButton action value label /> }
    };
    let table = Table::new("Heads", &own.heads)
        .text("Head", String::clone)
        .only_if(is_manager, |table| table.number("Change", remove))
        .view("Nobody yet.");
    let form = is_manager.then(|| {
        let form = view! {
            <Form id="head" defaults=Defaults::Suggested action submit="Make them a head">
                <Field name="user" label="User name" kind=Kind::Name />
            </Form>
        };
        folded("head", "Name a head", form)
    });
    view! { <Card title="Heads">{table}<p class="hint">"A head sees the projects, jobs and bills under it."</p>{form}</Card> }
        .into_any()
}

fn moves(own: &Organisation) -> Option<AnyView> {
    let name = |end: &Option<String>| end.clone().unwrap_or("None".to_owned());
    let table = Table::new("Moves", &own.moves)
        .text("Day", |moved| format::date(moved.since))
        .text("What", |moved| moved.name.clone())
        .text("From", |moved| name(&moved.from))
        .wide_only()
        .text("To", |moved| name(&moved.to))
        .view("");
    (!own.moves.is_empty()).then(|| view! { <Card title="Moves">{table}</Card> }.into_any())
}

fn changes(own: &Organisation, all: &[Organisation]) -> AnyView {
    let outside = all.iter().filter(|one| one.id != own.id && !one.path.contains(&own.name));
    let parents = select_or("None", outside.map(|one| (&one.name, &one.name)));
    let (name, parent) = (own.name.clone(), own.path.last().cloned().unwrap_or_default());
    let [rename, place, remove] =
        ["name", "parent", "removal"].map(|part| format!("{}/{part}", address(own)));
    let rename = view! { <Form id="name" action=rename submit="Rename it"><Field name="name" label="Name" default=name /></Form> };
    let place = view! { <Form id="parent" action=place submit="Move it"><Field name="parent" label="Part of" kind=parents default=parent />{when()}</Form> };
    let (action, default) =
        (format!("{}/account", address(own)), own.account.clone().unwrap_or_default());
    let account = view! { <Form id="account" action submit="Save the account"><Field name="account" label="Slurm account" kind=Kind::Name default hint="An allocation of this account covers the projects under the organisation" /></Form> };
    let remove = view! { <Form id="removal" action=remove submit="Remove it">{hidden("removal", true)}</Form> };
    view! {
        <Card title="Change it">{folded("name", "Rename", rename)}{folded("parent", "Move", place)}{folded("account", "Name its account, for shared credit", account)}{folded("removal", "Remove", remove)}</Card>
    }
    .into_any()
}
