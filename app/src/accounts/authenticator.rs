//! Authenticator apps: the second step of signing in, and setting one up.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_service::accounts::people;
use purser_service::accounts::sign_in::totp::{Enrolled, Key};
use purser_service::accounts::sign_in::{SecondStep, totp};
use purser_service::{Error, Result};
use qrcode::{Color, QrCode};

use super::sign_in::{enter, next_of, onward};
use super::{PresentPasswordField, present_password};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, hidden};
use crate::ui::layout::{anchor, shown_once};
use crate::web::{PageRequest, Section};

/// The session entry for the key being set up and its user, so a mistyped code needs no new scan.
const NEW_KEY: &str = "new_totp_key";
const SET_UP: &str = "Set up an authenticator app";
/// The blank margin that scanners need around a QR code, in modules (its small squares).
const QUIET_ZONE: usize = 4;

async fn new_key(request: &PageRequest, user: &str) -> Result<Key> {
    if let Some((_, key)) =
        request.recall::<(String, Key)>(NEW_KEY).await?.filter(|stored| stored.0 == user)
    {
        return Ok(key);
    }
    let key = totp::new_key(user)?;
    request.remember(NEW_KEY, (user, &key)).await?;
    Ok(key)
}

fn code(request: &PageRequest) -> &str {
    request.value("code").unwrap_or_default()
}

fn qr_code(text: &str) -> Option<AnyView> {
    let code = QrCode::new(text).ok()?;
    let (width, modules) = (code.width(), code.into_colors());
    let dark = modules.iter().enumerate().filter(|(_, colour)| **colour == Color::Dark);
    let path: String = dark
        .map(|(at, _)| format!("M{} {}h1v1h-1z", at % width + QUIET_ZONE, at / width + QUIET_ZONE))
        .collect();
    let frame = format!("0 0 {0} {0}", width + 2 * QUIET_ZONE);
    Some(view! { <svg class="qr" viewBox=frame role="img" aria-label="The key as a QR code"><path d=path /></svg> }.into_any())
}

fn key_fields(key: Key) -> AnyView {
    view! {
        <p>"Scan this with an authenticator app, or type the key into it."</p>
        {qr_code(&key.uri)}
        <p><code class="secret">{key.secret}</code></p>
        <Field name="code" label="Code" kind=Kind::Number hint="The six digits that the app then shows" />
    }
    .into_any()
}

#[component]
fn CodeField() -> impl IntoView {
    view! { <Field name="code" label="Code" kind=Kind::Name hint="The six digits that your authenticator app shows, or one of your recovery codes" /> }
}

fn narrow_page(
    request: &PageRequest,
    title: &'static str,
    content: impl FnOnce() -> AnyView,
) -> Response {
    request.page(
        title,
        Section::None,
        || view! { <div class="narrow"><h1>{title}</h1><div class="card">{content()}</div></div> },
    )
}

pub async fn second_step(request: PageRequest) -> Result<Response> {
    let next = next_of(&request).to_owned();
    let due = match request.signed_in().await? {
        Some(session) => session.second_step(request.portal()).await?,
        None => None,
    };
    let Some((step, user)) = due else {
        let to = if request.actor().is_ok() { next } else { onward("/sign-in", &next) };
        return Ok(Redirect::to(&to).into_response());
    };
    if step == SecondStep::Enrol {
        let key = new_key(&request, &user).await?;
        return Ok(narrow_page(&request, SET_UP, || {
            view! {
            <p>"Staff need one to sign in with a password."</p>
            <Form id="code" action="/sign-in/code" submit="Set up the app">{hidden("next", next)}{key_fields(key)}</Form>
        }.into_any()
        }));
    }
    Ok(narrow_page(&request, "Enter your code", || {
        view! {
        <Form id="code" action="/sign-in/code" submit="Sign in">{hidden("next", next)}<CodeField /></Form>
        <p class="hint">"Lost both the device and the recovery codes? An admin can remove the app from your account."</p>
    }.into_any()
    }))
}

pub async fn pass(request: PageRequest) -> Result<Response> {
    let (portal, session) =
        (request.portal(), request.signed_in().await?.ok_or(Error::NotSignedIn)?);
    match session.second_step(portal).await? {
        None => Ok(Redirect::to(&onward("/sign-in/code", next_of(&request))).into_response()),
        Some((SecondStep::Enrol, user)) => {
            let key = new_key(&request, &user).await?;
            let enrolled =
                totp::enrol_to_sign_in(portal, session, &key.secret, code(&request)).await?;
            show_recovery_codes(&request, enrolled, next_of(&request)).await
        }
        Some((SecondStep::EnterCode, _)) => {
            let (user, left) = totp::pass(portal, session, code(&request)).await?;
            let notice = left.map(|left| {
                format!("You have {} left. If your device is gone, replace the app on your account page.", counted(left.into(), "recovery code"))
            });
            enter(&request, user, next_of(&request), notice.as_deref()).await
        }
    }
}

/// Answers with a page instead of a redirect, so that the codes are never stored.
async fn show_recovery_codes(
    request: &PageRequest,
    enrolled: Enrolled,
    next: &str,
) -> Result<Response> {
    const TITLE: &str = "Your recovery codes";
    request.forget::<(String, Key)>(NEW_KEY).await?;
    request.sign_in(enrolled.signed_in).await?;
    let about = "The app is set up. If you lose its device, each of these codes stands in for it once. Keep them somewhere else: they are not shown again.";
    Ok(request.page(TITLE, Section::None, || {
        shown_once(TITLE, about.to_owned(), enrolled.recovery_codes.join("\n"), next.to_owned())
    }))
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let back = || view! { <p class="hint">{anchor("/account", "Back to your account")}</p> };
    if people::get(portal, actor, &actor.name).await?.has_totp {
        return Ok(narrow_page(&request, "Remove your authenticator app", || {
            view! {
            <p>"Its recovery codes go with it. To move to a new device, remove the app and set one up again."</p>
            <Form id="app" action="/account/authenticator/remove" submit="Remove the app"><PresentPasswordField /><CodeField /></Form>
            {back()}
        }.into_any()
        }));
    }
    let key = new_key(&request, &actor.name).await?;
    Ok(narrow_page(&request, SET_UP, || {
        view! {
        <Form id="app" action="/account/authenticator" submit="Set up the app">{key_fields(key)}<PresentPasswordField /></Form>
        {back()}
    }.into_any()
    }))
}

pub async fn enrol(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let key = new_key(&request, &actor.name).await?;
    let enrolled =
        totp::enrol(portal, actor, present_password(&request), &key.secret, code(&request)).await?;
    show_recovery_codes(&request, enrolled, "/account").await
}

pub async fn remove(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let user = totp::remove_own(portal, actor, present_password(&request), code(&request)).await?;
    enter(&request, user, "/account", Some("The authenticator app is removed.")).await
}
