//! A project's Outputs tab.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::members::roster;
use purser_service::outputs::{self, doi_lookup};
use purser_service::{Power, Result};

use super::tables;
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, PostButton, folded};
use crate::ui::layout::{Card, anchor};
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, crate::projects::visited(&request).await?);
    let outputs = outputs::of_project(portal, actor, &project.name).await?;
    let (members, fields) =
        (roster::list(portal, actor, project.id).await?, outputs::fields(portal, actor).await?);
    let service = if actor.can(Power::Administer) {
        Some(doi_lookup::service(portal, actor).await?)
    } else {
        None
    };
    let manages = actor.manages(project.id);
    let may_list = manages || members.iter().any(|member| member.name == actor.name);
    Ok(request.page(&format!("Outputs of {}", project.name), Section::Projects, || {
        let to = |part: &str| format!("{}/{part}", link::project(&project.name));
        let remove = |kind: &str, id: i32| view! { <PostButton action=format!("/{kind}/{id}/removal") label="Remove" /> };
        let papers =
            tables::publications(&outputs.publications).only_if(manages, |table| table.number("Change", |paper| remove("publications", paper.id)));
        let papers = papers.view("None is listed yet.");
        let (paste, lookup) = (may_list.then(|| paste_form(to("publications"))), service.map(|service| service_form(to("doi-service"), service)));
        let grants = outputs.grants.as_ref().map(|grants| {
            let table = tables::grants(grants).only_if(manages, |table| table.number("Change", |grant| remove("research-grants", grant.id)));
            let (table, form) = (table.view("None is listed yet."), manages.then(|| grant_form(to("research-grants"))));
            view! { <Card title="Research grants">{table}{form}</Card> }
        });
        let field = match manages {
            true => field_form(to("field"), outputs.field.clone(), &fields),
            false => view! { <p>{outputs.field.clone().unwrap_or("The lead has not named one.".to_owned())}</p> }.into_any(),
        };
        let check = manages.then(|| {
            let (state, list, action) =
                (super::renewal::members_checked(&outputs), anchor(to("members"), counted(members.len() as i64, "member")), to("member-checks"));
            view! { <Card title="Members" more=list><p>{state}</p><Form id="members" action submit="The list is right today" /></Card> }
        });
        let title = counted(outputs.publications.len() as i64, "publication");
        view! {
            {crate::projects::heading(&project)}
            <Card title>{papers}{paste}{lookup}</Card>
            {grants}
            <div class="columns top"><Card title="Field of science">{field}</Card>{check}</div>
        }
    }))
}

fn paste_form(action: String) -> AnyView {
    let form = view! {
        <Form id="publications" defaults=Defaults::Suggested action submit="Add them">
            <Field name="text" label="Citations" kind=Kind::Lines hint="Paste BibTeX, RIS, or a DOI on each line. Those that are listed already are not doubled" />
        </Form>
    };
    folded("publications", "Add publications", form)
}

fn service_form(action: String, service: Option<String>) -> AnyView {
    let form = view! {
        <Form id="doi-service" action submit="Save for the whole centre">
            <Field name="service" label="Service (optional)" default=service.unwrap_or_default()
                hint="Such as https://doi.org. The portal sends it each DOI that lacks a title. With none, it sends nothing" />
        </Form>
    };
    folded("doi-service", "Look up DOIs", form)
}

fn grant_form(action: String) -> AnyView {
    let form = view! {
        <Form id="research-grant" defaults=Defaults::Suggested action submit="Save the grant">
            <Field name="funder" label="Funder" />
            <Field name="number" label="Grant number" hint="The same funder and number correct a listed grant" />
            <div class="row"><Field name="starts_on" label="First day" kind=Kind::Date /><Field name="ends_on" label="Last day" kind=Kind::Date /></div>
            <div class="row"><Field name="amount" label="Amount (optional)" kind=Kind::Number /><Field name="currency" label="Currency" hint="Such as EUR" /></div>
        </Form>
    };
    folded("research-grant", "Add a grant", form)
}

fn field_form(action: String, field: Option<String>, in_use: &[String]) -> AnyView {
    let hint = format!(
        "Such as {}",
        if in_use.is_empty() {
            "Physics".to_owned()
        } else {
            in_use[..in_use.len().min(8)].join(", ")
        }
    );
    view! { <Form id="field" action submit="Save the field"><Field name="field" label="Field (optional)" default=field.unwrap_or_default() hint /></Form> }.into_any()
}
