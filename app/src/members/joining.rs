//! Asking to join a project, and a lead's decision.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::Result;
use purser_service::members::joining::{self, JoinRequest, NewJoinRequest};

use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form, PostButton};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link};

/// A lead can send a link with `?project=`.
pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (own, default) = (
        joining::own(portal, actor).await?,
        request.value("project").unwrap_or_default().to_owned(),
    );
    Ok(request.page("Join a project", Section::Projects, || {
        let waiting = (!own.is_empty()).then(|| {
            let table = Table::new("Your requests to join", &own)
                .text("Project", |asked| asked.project.clone())
                .text("Asked", |asked| format::day_of(asked.asked_at))
                .number("Change", |asked| view! { <PostButton action="/join/withdrawal" label="Withdraw" value=("project", asked.project.clone()) /> })
                .view("");
            view! { <Card title="Waiting for a lead">{table}</Card> }
        });
        view! {
            <div class="narrow">
                <Heading title="Join a project" parent=anchor("/projects", "Projects") about="Its lead decides, and you get a notice." />
                {waiting}
                <div class="card">
                    <Form id="join" defaults=Defaults::Suggested action="/join" submit="Ask to join">
                        <Field name="project" label="Project" kind=Kind::Name default hint="Its Slurm account, which its lead or a member can tell you" />
                        <Field name="message" label="Message (optional)" kind=Kind::Lines hint="Who you are, and what you will work on" />
                    </Form>
                </div>
            </div>
        }
    }))
}

pub async fn ask(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let new = NewJoinRequest {
        project: request.value("project").unwrap_or_default().to_owned(),
        message: request.value("message").map(str::to_owned),
    };
    joining::ask(portal, actor, &new).await?;
    request.done("/join", "Your request waits for a decision.").await
}

pub async fn withdraw(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    joining::withdraw(portal, actor, request.value("project").unwrap_or_default()).await?;
    request.done("/join", "Your request is withdrawn.").await
}

pub fn card(asking: &[JoinRequest]) -> Option<AnyView> {
    let buttons = |asked: &JoinRequest| {
        let action = format!("{}/join-requests", link::project(&asked.project));
        view! {
            <div class="actions">
                <PostButton action=action.clone() label=format!("Accept {}", asked.user) value=("accepted", asked.user.clone()) />
                <PostButton action label="Decline" value=("declined", asked.user.clone()) />
            </div>
        }
    };
    let table = Table::new("Requests to join", asking)
        .text("Person", |asked| {
            let name =
                asked.full_name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            (format!("{}{name} for {}", asked.user, asked.project), aside(asked.message.clone()))
        })
        .class("wraps")
        .text("Decision", buttons)
        .view("");
    (!asking.is_empty()).then(|| view! { <Card title="Asking to join">{table}</Card> }.into_any())
}

pub async fn decide(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, request.parameter::<String>()?);
    let accepted = request.value("accepted");
    let user = accepted.or(request.value("declined")).unwrap_or_default();
    joining::decide(portal, actor, &project, user, accepted.is_some()).await?;
    let done = if accepted.is_some() {
        format!("{user} is a member now.")
    } else {
        format!("The request of {user} is declined.")
    };
    request.done(&format!("{}/members", link::project(&project)), done).await
}
