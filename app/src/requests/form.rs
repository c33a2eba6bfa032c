//! The form of a request, which has the fields of its kind.

use std::collections::BTreeSet;

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{format_thousandths, grouped};
use purser_domain::price::Circumstances;
use purser_domain::request::{RequestKind, RequestState};
use purser_domain::weights::Weights;
use purser_domain::{Factors, Rate, RequestId, Resource};
use purser_service::clusters::partitions::{self, Partition};
use purser_service::ledger::categories::{self, Category, SiteRules};
use purser_service::members::roster;
use purser_service::paging::Paging;
use purser_service::queries::allocations;
use purser_service::queries::allocations::Allocation;
use purser_service::requests::{Terms, read};
use purser_service::{Error, Result};

use super::calculator::{Calculator, Offer};
use crate::allocations::amount::Measure;
use crate::allocations::summary;
use crate::outputs::renewal::YearsOutputs;
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, hidden, select_or};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, notice};
use crate::web::{PageRequest, Section, centre};

struct Prefill {
    id: Option<RequestId>,
    kind: RequestKind,
    terms: Terms,
    measure: Measure,
    /// What the manager who sent it back wrote.
    objection: Option<String>,
}

pub async fn new(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let Some(kind) = page_request.value("kind").and_then(|kind| kind.parse::<RequestKind>().ok())
    else {
        return super::start::page(&page_request).await;
    };
    let mut terms = Terms::default();
    let mut measure = Measure::Units(Resource::Cpu);
    let mut starts_at = centre::midnight(page_request.today());
    if kind.names_allocation() {
        let id: i32 = page_request
            .value("allocation")
            .and_then(|id| id.parse().ok())
            .ok_or(Error::NotFound("allocation"))?;
        let old = allocations::get(portal, actor, id.into()).await?;
        measure = Measure::today(&old, portal.now());
        (terms.allocation, terms.project, terms.category) =
            (Some(old.id), Some(old.project), Some(old.category));
        starts_at = old.ends_at;
    } else if kind == RequestKind::Allocation {
        terms.project = Some(page_request.value("project").unwrap_or_default().to_owned());
    }
    terms.storage_gib = Some(categories::site_rules(portal, actor).await?.storage_gib);
    if let Some(name) = &terms.project {
        let project = roster::managed(portal, actor, name).await?;
        (terms.funder, terms.grant_number) = (project.funder, project.grant_number);
        let own = allocations::Filter { project: Some(project.name), ..Default::default() };
        let own = allocations::list(portal, actor, &own, &Default::default()).await?.items;
        let current =
            own.iter().filter(|award| (award.starts_at..award.ends_at).contains(&starts_at));
        // Beside a running award, the form proposes what the ledger would take.
        for award in current.filter(|_| kind == RequestKind::Allocation) {
            (terms.category, terms.ends_at) = (Some(award.category.clone()), Some(award.ends_at));
            terms.storage_gib = terms.storage_gib.filter(|_| award.resource != Resource::Storage);
        }
        let renewed = own
            .iter()
            .find(|award| award.resource == Resource::Storage && award.ends_at == starts_at);
        terms.storage_gib =
            renewed.map(crate::allocations::amount::granted_gib).or(terms.storage_gib);
    }
    let months = if kind == RequestKind::Extension { 3 } else { 12 };
    (terms.starts_at, terms.ends_at) = (
        Some(starts_at),
        terms.ends_at.or(Some(centre::calendar().months_later(starts_at, months))),
    );
    show(&page_request, Prefill { id: None, kind, terms, measure, objection: None }).await
}

pub async fn edit(page_request: PageRequest) -> Result<Response> {
    let request = super::visited(&page_request).await?;
    if !request.is_own || !request.state.is_editable() {
        return Ok(axum::response::IntoResponse::into_response(axum::response::Redirect::to(
            &format!("/requests/{}", request.id),
        )));
    }
    let last = read::history(page_request.portal(), &request).await?.pop();
    let last = last.filter(|event| event.state == RequestState::ChangesRequested);
    let objection = last.map(|event| {
        format!("{} asks for changes: {}", event.actor, event.note.unwrap_or_default())
    });
    let measure = Measure::of(request.resource, request.one_gib);
    show(
        &page_request,
        Prefill {
            id: Some(request.id),
            kind: request.kind,
            terms: request.terms,
            measure,
            objection,
        },
    )
    .await
}

async fn still_open(
    page_request: &PageRequest,
    kind: RequestKind,
    of: &Allocation,
) -> Result<Option<RequestId>> {
    let (portal, actor) = page_request.parts()?;
    let (kind, project) = (Some(kind), Some(of.project.clone()));
    let alike = read::Filter { kind, project, open: true, ..Default::default() };
    let open = read::list(portal, actor, &alike, &Paging::default()).await?.items;
    Ok(open
        .iter()
        .find(|request| request.terms.allocation == Some(of.id))
        .map(|request| request.id))
}

async fn show(page_request: &PageRequest, prefill: Prefill) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let Prefill { id, kind, terms, measure, objection } = prefill;
    let subject = match terms.allocation {
        Some(id) => Some(allocations::get(portal, actor, id).await?),
        None => None,
    };
    let (all, rules) =
        (categories::list(portal, actor).await?, categories::site_rules(portal, actor).await?);
    let earlier = match subject.as_ref().filter(|_| id.is_none()) {
        Some(subject) => still_open(page_request, kind, subject).await?,
        None => None,
    };
    let offers =
        offers(kind, subject.as_ref(), portal.now(), partitions::list(portal, actor).await?);
    let outputs =
        YearsOutputs::load(page_request, kind, subject.as_ref().map(|subject| &*subject.project))
            .await?;
    let title = match terms.project.as_ref().filter(|_| kind != RequestKind::Project) {
        Some(project) => format!("{} for {project}", kind.label()),
        None => kind.label().to_owned(),
    };
    Ok(page_request.page(&title, Section::Requests, || {
        let action = id.map_or("/requests".to_owned(), |id| format!("/requests/{id}"));
        let defaults = if id.is_some() { Defaults::Stored } else { Defaults::Suggested };
        let standing = subject.as_ref().map(|allocation| {
            let (title, status, overview) = (crate::allocations::name(allocation), summary::status_badge(allocation), summary::overview(allocation));
            view! { <Card title more=status>{overview}</Card> }
        });
        let calculator =
            (!offers.is_empty()).then(|| view! { <Card title=if centre::rules().units.0.is_empty() { "From jobs to hours" } else { "From jobs to an amount" }><Calculator offers /></Card> });
        let limits = kind.is_award().then(|| limits(&all, rules));
        view! {
            <Heading title=title.clone() parent=anchor("/requests", "Requests") about=about(kind) />
            {objection.map(|text| notice(Tone::Warn, text))}
            {earlier.map(|id| notice(Tone::Warn, (anchor(format!("/requests/{id}"), format!("Request {id}")), " is of this kind too, and still open. You can change that one instead.")))}
            <div class="columns top">
                <div class="card">
                    <Form id="request" defaults action submit="Submit the request" also=vec![("draft", "Save as a draft")]>
                        {fields(kind, terms, measure, subject, &all)}
                    </Form>
                </div>
                <div class="stack">{standing}{outputs.map(|outputs| outputs.view(true))}{calculator}{limits}</div>
            </div>
        }
    }))
}

fn about(kind: RequestKind) -> &'static str {
    match kind {
        RequestKind::Project => "You will lead it, and can then add its members.",
        RequestKind::Allocation => "For a resource or a period that the project does not have yet.",
        RequestKind::Supplement => "More credit for the same period.",
        RequestKind::Extension => {
            "More time to use what is left. The project's allocations that end together are extended together."
        }
        RequestKind::Renewal => "A new award, which starts when the present one ends.",
        RequestKind::Transfer => "Gives unused credit to another project.",
        RequestKind::ProgressReport => "Once it is approved, the rest of the award is granted.",
    }
}

fn offers(
    kind: RequestKind,
    subject: Option<&Allocation>,
    now: chrono::DateTime<chrono::Utc>,
    partitions: Vec<Partition>,
) -> Vec<Offer> {
    let rules = centre::rules();
    let offer = |partition: Partition| {
        let field = match kind {
            RequestKind::Supplement if subject?.resource == partition.unit => "amount",
            _ if kind.is_award() => super::award_fields::field_of(partition.unit),
            _ => return None,
        };
        let job = Circumstances {
            cluster: &partition.cluster,
            partition: &partition.name,
            partition_resource: partition.resource,
            account: "",
            qos: None,
            nodes: None,
            started_at: now,
            is_reserved_block: false,
        };
        let sizes =
            BTreeSet::from_iter(rules.rates.iter().filter_map(|row| row.from_nodes).chain([0]));
        let rate = |nodes| Rate {
            page: Factors { partition: partition.factor, ..Factors::STANDARD },
            ..Rate::of(&rules.rates, &rules.units, &Circumstances { nodes: Some(nodes), ..job })
        };
        let rates = Vec::from_iter(sizes.into_iter().map(|nodes| (nodes, rate(nodes))));
        // The calculator does not ask for the type of GPU.
        let is_by_type = rates
            .iter()
            .flat_map(|rate| rate.1.per_hour.iter().flatten())
            .any(|weight| weight.0.starts_with("gres/gpu:"));
        (!is_by_type).then(|| Offer {
            name: format!(
                "{} on {} ({})",
                partition.name,
                partition.cluster,
                centre::label(partition.unit)
            ),
            resource: partition.unit,
            weights: partition.weights.clone().unwrap_or(Weights::usual_for(partition.resource)),
            hardware: partition.hardware,
            rates,
            units: rules.units.clone(),
            field: format!("request-{field}"),
        })
    };
    partitions
        .into_iter()
        .filter(|partition| partition.confirmed && !partition.retired)
        .filter_map(offer)
        .collect()
}

fn limits(all: &[Category], rules: SiteRules) -> AnyView {
    let table = crate::allocations::categories::table(all, |category| {
        format::capitalized(&category.name).into_any()
    });
    let centre = centre::rules();
    let worth = centre.charged_units().into_iter().map(|unit| {
        format!(
            "{} for each of its {}, ",
            format_thousandths(rules.thousandths(&centre, unit)),
            centre.unit_name(unit)
        )
    });
    let (worth, gib) = (String::from_iter(worth), format_thousandths(rules.gib_year));
    let rates = all.iter().any(|category| category.credits.is_some()).then(|| {
        format!("In credits, an award counts {worth}and {gib} for each GiB kept for a year. ")
    });
    view! {
        <Card title="Categories">{table}<p class="hint">{rates}"What is not granted at first follows a progress report."</p></Card>
    }
    .into_any()
}

fn fields(
    kind: RequestKind,
    terms: Terms,
    measure: Measure,
    subject: Option<Allocation>,
    all: &[Category],
) -> AnyView {
    let amount = terms.amount.map(|amount| measure.typed(amount)).unwrap_or_default();
    let asked = terms.amounts();
    let amounts = super::award_fields::award_units(&terms).into_iter().enumerate().map(move |(index, unit)| {
        let (name, measure) = (super::award_fields::field_of(unit), Measure::Units(unit));
        let default = asked.iter().find(|pair| pair.0 == unit).map(|pair| measure.typed(pair.1)).unwrap_or_default();
        match index {
            0 => view! { <Field name label=measure.label() kind=Kind::Number default hint="Such as 50,000. Leave empty what you do not need" /> }
                .into_any(),
            _ => view! { <Field name label=measure.label() kind=Kind::Number default /> }.into_any(),
        }
    });
    let [project, title, funder, grant_number, to_project, category] = [
        terms.project,
        terms.title,
        terms.funder,
        terms.grant_number,
        terms.to_project,
        terms.category,
    ]
    .map(Option::unwrap_or_default);
    let first = terms.starts_at.map(|start| centre::day(start).to_string()).unwrap_or_default();
    let last = terms.ends_at.map(|end| format::last_day(end).to_string()).unwrap_or_default();
    let storage = terms.storage_gib.filter(|gib| *gib > 0).map(grouped).unwrap_or_default();
    let categories = select_or(
        "Choose",
        all.iter().map(|category| (&category.name, format::capitalized(&category.name))),
    );
    let (label, hint) = (measure.label(), measure.hint());

    let whose = match &subject {
        Some(subject) => hidden("allocation", subject.id),
        None if kind == RequestKind::Allocation => hidden("project", project),
        None => view! {
            <Field name="project" label="Short name" kind=Kind::Name default=project hint="It becomes the Slurm account, such as ocean-waves" />
            <Field name="title" label="Title" default=title />
        }
        .into_any(),
    };
    let start = match subject.filter(|_| kind == RequestKind::Renewal) {
        Some(old) => {
            view! { <div class="field"><strong>"First day"</strong><p class="fixed">{format::date(centre::day(old.ends_at))}</p></div> }.into_any()
        }
        None => view! { <Field name="starts_at" label="First day" kind=Kind::Date default=first /> }.into_any(),
    };
    let what = match kind {
        RequestKind::Supplement => {
            let hint = format!("On top of what is granted. {hint}");
            view! { <Field name="amount" label kind=Kind::Number default=amount hint /> }.into_any()
        }
        RequestKind::Transfer => view! {
            <Field name="to_project" label="To the project" kind=Kind::Name default=to_project hint="Its Slurm account" />
            <Field name="amount" label kind=Kind::Number default=amount hint />
        }
        .into_any(),
        RequestKind::Extension => view! { <Field name="ends_at" label="New last day" kind=Kind::Date default=last /> }.into_any(),
        RequestKind::ProgressReport => ().into_any(),
        RequestKind::Project | RequestKind::Allocation | RequestKind::Renewal => view! {
            <Field name="category" label="Category" kind=categories default=category />
            <div class="row">{start}<Field name="ends_at" label="Last day" kind=Kind::Date default=last /></div>
            {amounts.collect_view()}
            <Field name="storage_gib" label="Storage (GiB)" kind=Kind::Number default=storage hint="Kept for the whole period" />
            <div class="row">
                <Field name="funder" label="Funding source (optional)" default=funder />
                <Field name="grant_number" label="Grant number (optional)" default=grant_number />
            </div>
        }
        .into_any(),
    };
    let (label, hint) = match kind {
        RequestKind::ProgressReport => {
            ("Report", "What has been computed and found, and what the rest is for")
        }
        _ => ("Justification", "What it is for, and how you arrived at these figures"),
    };
    let why = view! { <Field name="justification" label kind=Kind::Lines default=terms.justification hint /> };
    (hidden("kind", kind), whose, what, why).into_any()
}
