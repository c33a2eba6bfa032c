//! Lists cost centres, and lets a manager add or change one.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::billing::payers::{self, CostCentre};
use purser_service::{Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, folded, hidden};
use crate::ui::layout::{Card, anchor, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, link, rendering};

/// `?cost_centre=` chooses the one that the form changes.
pub(super) fn card(all: &[CostCentre]) -> AnyView {
    let request = rendering();
    let is_manager = request.can(Power::MoveCredit);
    let name = |one: &CostCentre| match is_manager {
        true => anchor(link::to("/bills", &[("cost_centre", &one.name)]), &one.name),
        false => one.name.clone().into_any(),
    };
    let table = Table::new("Cost centres", all)
        .text("Cost centre", |one| (name(one), aside(one.title.clone())))
        .class("wraps")
        .text("Statements go to", |one| one.email.clone().unwrap_or("Nobody".to_owned()))
        .class("breaks")
        .view("None yet. They also come from a spreadsheet's cost centre column.");
    let chosen = all.iter().find(|one| request.value("cost_centre") == Some(&one.name));
    let form = is_manager.then(|| match chosen {
        Some(chosen) => form(Some(chosen.clone())),
        None => folded("cost-centre", "Add a cost centre", form(None)),
    });
    view! { <Card title="Cost centres">{table}{form}</Card> }.into_any()
}

fn form(known: Option<CostCentre>) -> AnyView {
    let submit = known
        .as_ref()
        .map_or("Add the cost centre".to_owned(), |known| format!("Save {}", known.name));
    let (name, CostCentre { title, email, .. }) =
        (known.as_ref().map(|known| known.name.clone()), known.unwrap_or_default());
    view! {
        <Form id="cost-centre" action="/cost-centres" submit>
            {name.map_or_else(|| view! { <Field name="name" label="Number or code" /> }.into_any(), |name| hidden("cost_centre", name))}
            <Field name="title" label="Title (optional)" default=title.unwrap_or_default() />
            <Field name="email" label="Address for statements (optional)" kind=Kind::Email default=email.unwrap_or_default() />
        </Form>
    }
    .into_any()
}

pub async fn save(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let [known, name, title, email] = ["cost_centre", "name", "title", "email"]
        .map(|field| request.value(field).map(str::to_owned));
    let saved = CostCentre { name: known.clone().or(name).unwrap_or_default(), title, email };
    let is_same =
        |other: &&CostCentre| other.name.to_lowercase() == saved.name.trim().to_lowercase();
    let all = payers::cost_centres(portal, actor).await?;
    if known.is_none()
        && all
            .iter()
            .find(is_same)
            .is_some_and(|other| (&other.title, &other.email) != (&saved.title, &saved.email))
    {
        return Err(purser_service::Error::invalid(
            "name",
            "This cost centre exists already. Choose it in the list to change it",
        ));
    }
    let [title, email] = [saved.title, saved.email].map(|text| Some(text.unwrap_or_default()));
    let saved = CostCentre { name: saved.name, title, email };
    payers::save_cost_centre(portal, actor, &saved).await?;
    request.done("/bills", format!("The cost centre {} is saved.", saved.name.trim())).await
}
