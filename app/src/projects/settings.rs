//! A manager changes a project's title, exemption and members.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::{Error, Power, Result, projects};

use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, select};
use crate::ui::layout::{Card, Heading, anchor};
use crate::web::{Section, Visit, link};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let project = super::visited(&visit).await?;
    actor.require(Power::MoveCredit)?;
    let members = projects::members(portal, actor, project.id).await?;
    let title = format!("Settings of {}", project.name);
    Ok(visit.page(&title, Section::Projects, || {
        let here = link::project(&project.name);
        let (describe, add) = (format!("{here}/settings"), format!("{here}/members"));
        let exempt = vec![("true".to_owned(), "Its jobs need no allocation and are never refused".to_owned(), project.exempt)];
        let retired = vec![("true".to_owned(), "It is over, and is left out of the list".to_owned(), project.retired)];
        view! {
            <Heading title=title.clone() parent=anchor(here, &project.name) />
            <div class="columns">
                <Card title="Project">
                    <Form id="project" action=describe submit="Save the project">
                        <Field name="title" label="Title (optional)" default=project.title.unwrap_or_default() />
                        <Checkboxes name="exempt" legend="Exempt" options=exempt />
                        <Checkboxes name="retired" legend="Retired" options=retired />
                    </Form>
                </Card>
                <Card title="Add, change or remove a member">
                    <Form id="member" action=add submit="Save the member">
                        <Field name="user" label="User name" kind=Kind::Name
                            hint="As on the cluster. This lets them see the project here; Slurm is not changed" />
                        <Field name="part" label="Part" kind=select([("member", "Member"), ("lead", "Lead"), ("none", "None: remove them")]) />
                    </Form>
                </Card>
            </div>
            {super::page::member_list(members)}
        }
    }))
}

pub async fn describe(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let name: String = visit.parameter()?;
    let (title, exempt) = (visit.fields().optional_text("title"), visit.value("exempt").is_some());
    projects::retire(portal, actor, &name, visit.value("retired").is_some()).await?;
    projects::describe(portal, actor, &name, title, exempt).await?;
    visit.done(&link::project(&name), "The project is saved.").await
}

pub async fn add_member(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let project = super::visited(&visit).await?;
    let user = visit.fields().optional_text("user").unwrap_or_default();
    match visit.value("part") {
        Some("none") => match projects::remove_member(portal, actor, &project.name, user).await {
            Err(Error::NotFound(_)) => return Err(Error::invalid("user", "Enter the name of a member")),
            removed => removed?,
        },
        part => projects::add_member(portal, actor, &project.name, user, part == Some("lead")).await?,
    }
    visit.done(visit.return_to(), format!("{user} is saved.")).await
}
