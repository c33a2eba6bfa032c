//! Single sign-on: sends the browser to the OpenID Connect provider, and handles its return.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::accounts::sign_in::oidc::{Attempt, Outcome};
use purser_service::accounts::sign_in::{SignedIn, oidc};
use purser_service::{Error, Result};

use super::email::Reminder;
use super::sign_in::{enter, next_of};
use crate::ui::layout::{button, primary_button};
use crate::web::{PageRequest, Section, status_of};

/// The session entry for the sign-on in progress and the page to open afterwards.
const ATTEMPT: &str = "sign_on";

/// A link leads here, since the CSP lets no form end on another site.
pub async fn begin(request: PageRequest) -> Result<Response> {
    let (address, attempt) = match oidc::begin(request.portal()).await {
        Ok(begun) => begun,
        Err(error) => return explain(&request, error),
    };
    request.remember(ATTEMPT, (attempt, next_of(&request))).await?;
    Ok(Redirect::to(&address).into_response())
}

/// Starts connecting the user's account to the provider. It is a POST, so no other site can.
pub async fn connect(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (address, attempt) =
        oidc::begin_connecting(portal, actor, super::present_password(&request)).await?;
    request.remember(ATTEMPT, (attempt, "/account")).await?;
    Ok(request.page("Connect your account", Section::None, || {
        view! {
            <div class="narrow card">
                <h1>"Connect your account"</h1>
                <p>{format!("Whoever signs in at the provider next can from then on sign in here as {}.", actor.name)}</p>
                <p class="actions">{primary_button(address, "Continue")}{button("/account", "Cancel")}</p>
            </div>
        }
    }))
}

pub async fn finish(request: PageRequest) -> Result<Response> {
    let (attempt, next) = request.forget::<(Attempt, String)>(ATTEMPT).await?.unzip();
    let next = next.as_deref().unwrap_or("/");
    match oidc::finish(request.portal(), request.actor().ok(), attempt, request.query()?).await {
        Ok(Outcome::SignedIn(user)) => arrive(&request, user, next).await,
        Ok(Outcome::Connected) => request.done(next, "Your account is connected.").await,
        Err(error) => explain(&request, error),
    }
}

/// Signs the user in, and warns them if they get no mail. The home page has its own warning.
async fn arrive(request: &PageRequest, user: SignedIn, next: &str) -> Result<Response> {
    let onward = enter(request, user, next, None).await?;
    match Reminder::load(request.portal(), &user.actor(request.portal()).await?).await? {
        Some(Reminder { text, link }) if next != "/" => {
            request.done_with_link(next, text, link).await
        }
        _ => Ok(onward),
    }
}

fn explain(request: &PageRequest, error: Error) -> Result<Response> {
    const TITLE: &str = "Signing on did not work";
    let Error::Conflict { message, .. } = &error else { return Err(error) };
    let back = match request.actor() {
        Ok(_) => button("/account", "Go to your account"),
        Err(_) => button("/sign-in", "Back to signing in"),
    };
    let page = request.page(TITLE, Section::None, || {
        view! { <div class="narrow card"><h1>{TITLE}</h1><p>{format!("{message}.")}</p><p class="actions">{back}</p></div> }
    });
    Ok((status_of(&error), page).into_response())
}
