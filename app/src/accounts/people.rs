//! Staff look people up; admins give them roles and one-time links.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Role;
use purser_service::accounts::links::{self, VALID_DAYS};
use purser_service::accounts::people::{self, Person};
use purser_service::{Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Filters, Form, PostButton};
use crate::ui::layout::{Card, Heading, anchor, aside, button, facts, shown_once};
use crate::ui::table::{Table, pager};
use crate::web::{Section, Visit, link};

const STAFF_ROLES: [(Role, &str); 4] = [
    (Role::Manager, "Manager: allocates, moves credit and sets prices"),
    (Role::Helpdesk, "Help desk: reads every project, and refunds jobs"),
    (Role::Auditor, "Auditor: reads every project"),
    (Role::Admin, "Admin: does everything"),
];

fn project_links(person: &Person) -> AnyView {
    let links = person.projects.iter().map(|name| view! { <li>{anchor(link::project(name), name)}</li> });
    view! { <ul class="names">{links.collect_view()}</ul> }.into_any()
}

fn roles(person: &Person) -> String {
    let roles = person.roles.iter().map(|it| it.as_str());
    roles.chain(person.retired.then_some("retired")).collect::<Vec<_>>().join(", ")
}

pub async fn list(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let found = people::list(portal, actor, visit.value("q"), &visit.paging()).await?;
    let (is_admin, may_audit) = (actor.can(Power::Administer), actor.can(Power::Audit));
    Ok(visit.page("People", Section::People, || {
        let table = Table::new("People", &found.items)
            .text("User", |it| (anchor(link::person(&it.name), &it.name), aside(it.full_name.clone())))
            .text("Projects", project_links)
            .text("Roles", roles)
            .wide_only()
            .text("Has a password", |it| if it.has_password { "Yes" } else { "No" })
            .wide_only()
            .view("Nobody matches. People come from imports, and an admin can add others.");
        let is_open = visit.returned().is_some();
        view! {
            <Heading title="People">{may_audit.then(|| button("/journal", "Journal"))}</Heading>
            <div class="card">
                <Filters><Field name="q" label="Name" kind=Kind::Name /></Filters>
                {is_admin.then(|| view! {
                    <details open=is_open>
                        <summary>"Add someone"</summary>
                        <Form id="person" action="/people" submit="Add the person">
                            <Field name="name" label="User name" kind=Kind::Name hint="For someone whom no import brings, such as staff" />
                        </Form>
                    </details>
                })}
                {table}
                {pager(found.next)}
            </div>
        }
    }))
}

pub async fn add(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let name = visit.fields().optional_text("name").unwrap_or_default();
    people::add(portal, actor, name).await?;
    visit.done(&link::person(name), format!("{name} can now be given roles and a sign-in link.")).await
}

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let person = people::get(portal, actor, &visit.parameter::<String>()?).await?;
    Ok(visit.page(&person.name, Section::People, || {
        let here = link::person(&person.name);
        let own = |path| link::to(path, &[("user", &person.name)]);
        let actions = view! { {button(own("/jobs"), "Jobs")}{button(own("/refusals"), "Refusals")} };
        let details = facts(vec![
            ("Projects", (!person.projects.is_empty()).then(|| project_links(&person))),
            ("Roles", (person.retired || !person.roles.is_empty()).then(|| roles(&person).into_any())),
            ("Has a password", Some(if person.has_password { "Yes" } else { "No" }.into_any())),
        ]);
        let is_admin = actor.can(Power::Administer);
        let new_link = is_admin.then(|| view! { <PostButton action=format!("{here}/link") label="Make a one-time sign-in link" /> });
        let run_as = (actor.can(Power::Audit) && !person.retired && person.id != actor.id)
            .then(|| view! { <PostButton action=format!("{here}/run-as") label=format!("Run as {}", person.name) /> });
        let retired = vec![("true".to_owned(), "Cannot sign in, and their tokens do not work".to_owned(), person.retired)];
        let full_name = person.full_name.clone().unwrap_or_default();
        let options = STAFF_ROLES.map(|(role, label)| (role.to_string(), label.to_owned(), person.roles.contains(&role)));
        view! {
            <Heading title=person.name.clone() parent=anchor("/people", "People") about=full_name.clone()>{actions}</Heading>
            <div class="columns">
                <Card title="Account">{details}<div class="actions">{new_link}{run_as}</div></Card>
                {is_admin.then(|| view! {
                    <Card title="Name and roles">
                        <Form id="person" action=here submit="Save the person">
                            <Field name="full_name" label="Full name (optional)" default=full_name />
                            <Checkboxes name="roles" legend="Roles" options=options.into() />
                            <Checkboxes name="retired" legend="Retired" options=retired />
                        </Form>
                    </Card>
                })}
            </div>
        }
    }))
}

pub async fn describe(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let (name, fields) = (visit.parameter::<String>()?, visit.fields());
    let roles: Vec<Role> = fields.all("roles").iter().filter_map(|it| it.parse().ok()).collect();
    people::describe(portal, actor, &name, fields.optional_text("full_name"), &roles).await?;
    people::retire(portal, actor, &name, visit.value("retired").is_some()).await?;
    visit.done(&link::person(&name), format!("{name} is saved.")).await
}

/// Answers with a page instead of a redirect, so that the secret is never stored.
pub async fn issue_link(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let name: String = visit.parameter()?;
    let address = format!("{}/welcome/{}", visit.origin(), links::for_user(portal, actor, &name).await?);
    let about = format!("Send this to {name} and to nobody else. It sets their password, works once, and lasts {VALID_DAYS} days.");
    Ok(visit.page("Sign-in link", Section::People, || shown_once("Sign-in link", about, address, link::person(&name))))
}
