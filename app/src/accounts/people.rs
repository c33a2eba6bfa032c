//! Staff look people up; admins add and invite them.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Role;
use purser_service::accounts::people::{self, Filter, Person};
use purser_service::accounts::sign_in::links;
use purser_service::accounts::sign_in::links::VALID_DAYS;
use purser_service::{Error, Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, Form, folded, select_or};
use crate::ui::layout::{Heading, Tone, anchor, aside, badge};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, link};

pub fn name(person: &Person) -> AnyView {
    (anchor(link::person(&person.name), &person.name), aside(person.full_name.clone())).into_any()
}

pub fn project_links(person: &Person) -> AnyView {
    let links =
        person.projects.iter().map(|name| view! { <li>{anchor(link::project(name), name)}</li> });
    view! { <ul class="names">{links.collect_view()}</ul> }.into_any()
}

pub fn roles(person: &Person) -> String {
    let roles = person.roles.iter().map(|role| match (role, &person.funder) {
        (Role::Auditor, Some(funder)) => format!("auditor for {funder}"),
        _ => role.to_string(),
    });
    roles.collect::<Vec<_>>().join(", ")
}

pub fn signs_in_with(person: &Person) -> AnyView {
    let password = if person.has_totp { "Password and app" } else { "Password" };
    match (person.has_identity, person.has_password) {
        _ if person.retired => badge(Tone::Bad, "Disabled"),
        (true, true) => format!("Provider, or {}", password.to_lowercase()).into_any(),
        (true, false) => "Provider".into_any(),
        (false, true) => password.into_any(),
        (false, false) => "Nothing yet".into_any(),
    }
}

pub async fn list(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let found = people::find(portal, actor, &request.query::<Filter>()?, &request.paging()).await?;
    let is_admin = actor.can(Power::Administer);
    Ok(request.page("People", Section::People, || {
        let table = Table::new("People", &found.items)
            .text("User", name)
            .text("Projects", project_links)
            .text("Roles", roles)
            .wide_only()
            .text("Signs in with", signs_in_with)
            .view("Nobody matches. People come from imports and from signing on, and an admin can add others.");
        view! {
            <Heading title="People" />
            <div class="card">
                <Filters>
                    <Field name="q" label="Name or address" kind=Kind::Name />
                    <Field name="role" label="Role" kind=select_or("Any", Role::ALL.iter().map(|role| (role, role))) />
                    <Field name="retired" label="Status" kind=select_or("Any", [(false, "Enabled"), (true, "Disabled")]) />
                </Filters>
                {is_admin.then(|| folded("person", "Add or invite someone", view! {
                    <Form id="person" action="/people" submit="Add the person">
                        <Field name="name" label="User name" kind=Kind::Name hint="Their name on the cluster, if they have one" />
                        <Field name="email" label="Invite them at (optional)" kind=Kind::Email
                            hint="Whoever reads mail at this address gets the account, also one that an import has made" />
                    </Form>
                }))}
                {table}
                {pager(found.next)}
            </div>
        }
    }))
}

pub async fn add(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let fields = request.fields();
    let name = fields.optional_text("name").unwrap_or_default();
    let Some(address) = fields.optional_text("email") else {
        if !people::create(portal, actor, name).await? {
            return Err(Error::invalid(
                "name",
                format!(
                    "{name} is known already. Find them in the list, or give an address to invite them"
                ),
            ));
        }
        return request
            .done(&link::person(name), format!("{name} can now be given roles and a sign-in link."))
            .await;
    };
    let invitation = links::invite(portal, actor, name, address).await?;
    if invitation.mailed {
        return request
            .done(&link::person(name), format!("An invitation is on its way to {address}."))
            .await;
    }
    let about = format!(
        "This portal sends no mail, so send this to {address} yourself. It works once, and lasts {VALID_DAYS} days."
    );
    Ok(super::person::show_link(&request, name, &invitation.path, about))
}
