//! Who is invited to a project, and the page that a mailed invitation leads to.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::members::invitations::{self, Invitation};
use purser_service::projects::Project;
use purser_service::{Error, Power, Result};

use crate::ui::form::{Form, PostButton};
use crate::ui::format;
use crate::ui::layout::{Card, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link, rendering};

pub fn card(project: &Project, invited: &[Invitation]) -> Option<AnyView> {
    let base = link::project(&project.name);
    let table = Table::new("Invitations", invited)
        .text("Person", |invitation| (invitation.person().to_owned(), aside(invitation.email.clone().filter(|_| invitation.user.is_some()).or(invitation.full_name.clone()))))
        .class("wraps")
        .text("Until", |invitation| format::day_of(invitation.expires_at))
        .wide_only()
        .text("Invitation", |invitation| view! { <PostButton action=format!("{base}/invitations/withdraw") label="Withdraw" value=("id", invitation.id.to_string()) /> })
        .view("");
    let is_admin = rendering().can(Power::Administer);
    let accounts = (is_admin && invited.iter().any(|invitation| invitation.user.is_some() && invitation.email.is_some())).then(|| {
        view! { <Form id="accounts" action=format!("{base}/invited-accounts") submit="Give them local accounts" /> }
    });
    let hint = "They join when they first sign in with this user name or address, or follow the link in their mail. \
        Where the centre has no single sign-on, an admin gives them accounts: from this page, if mail is on and \
        their line has both a user name and an address, and otherwise under People.";
    let card = view! { <Card title=format!("{} invited", invited.len())>{table}<p class="hint">{hint}</p>{accounts}</Card> };
    (!invited.is_empty()).then(|| card.into_any())
}

pub async fn withdraw(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let id =
        request.value("id").and_then(|id| id.parse().ok()).ok_or(Error::NotFound("invitation"))?;
    invitations::withdraw(portal, actor, &request.parameter::<String>()?, id).await?;
    request.done(request.return_to(), "The invitation is withdrawn.").await
}

pub async fn create_accounts(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = crate::projects::visited(&request).await?;
    actor.require(Power::Administer)?;
    let effect = "Each person with a user name and an address gets that name, and a link to set their password. \
        Check first that these are their names on the cluster.";
    if let Some(review) =
        request.review(effect.to_owned(), "Create the accounts".to_owned()).await?
    {
        return Ok(review);
    }
    let count = invitations::create_accounts(portal, actor, &project.name).await?;
    request.done(request.return_to(), format!("Created {}.", counted(count, "account"))).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = match invitations::project_of(portal, actor, &request.parameter::<String>()?)
        .await
    {
        // Signing in on the way here has usually taken it up already.
        Err(Error::NotFound(_)) => {
            let text = "That invitation has been taken up or has expired. These are your projects.";
            return request.done("/projects", text).await;
        }
        project => project?,
    };
    Ok(request.page("Invitation", Section::Projects, || {
        let (text, submit) =
            (format!("You would join it as {}.", actor.name), format!("Join {project}"));
        view! {
            <div class="narrow card">
                <h1>{format!("You are invited to {project}")}</h1>
                <Form id="join" action=request.uri.path().to_owned() submit><p>{text}</p></Form>
            </div>
        }
    }))
}

pub async fn accept(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    match invitations::accept(portal, actor, &request.parameter::<String>()?).await {
        Err(Error::NotFound(_)) => {
            request.done("/projects", "That invitation has been taken up already.").await
        }
        project => {
            let project = project?;
            request.done(&link::project(&project), format!("You are a member of {project}.")).await
        }
    }
}
