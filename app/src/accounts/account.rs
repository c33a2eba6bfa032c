//! The user's account page: e-mail address, sign-in methods, API tokens, time zone and unit.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_domain::Unit;
use purser_service::accounts::people::{self, Person};
use purser_service::accounts::sign_in::policy::WaysIn;
use purser_service::accounts::sign_in::{passwords, policy};
use purser_service::accounts::tokens;
use purser_service::{Error, Result};

use super::{NewPasswordFields, PresentPasswordField, new_password, present_password};
use crate::ui::form::{Form, folded};
use crate::ui::layout::{Card, Heading, Tone, anchor, badge, button};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let tokens = tokens::list(portal, actor, &actor.name).await?;
    let (person, ways_in) =
        (people::get(portal, actor, &actor.name).await?, policy::ways_in(portal).await?);
    let names = actor.full_name.iter().chain([&actor.name]).cloned();
    let about: Vec<String> = names.chain(actor.roles().iter().map(ToString::to_string)).collect();
    Ok(request.page("Your account", Section::None, || {
        let table = super::tokens::table(&tokens, false, "You have none. A token lets a script do what you can do, and sproject login makes one for a terminal.");
        let download = super::privacy::download_button(&actor.name, "Download your data");
        view! {
            <Heading title="Your account" about=about.join(" · ")>{button("/notices/settings", "Mail settings")}{download}</Heading>
            <div class="columns top">
                <div class="stack">
                    {super::email::card(&person, person.has_password && ways_in.local_sign_in)}
                    {super::zone::card()}
                </div>
                {sign_in_card(&person, ways_in)}
            </div>
            <Card title="API tokens" more=anchor("/api-reference", "API reference")>{table}{super::tokens::form(None)}</Card>
        }
    }))
}

/// Lists one sign-in method, with whether it is set up and the action that changes it.
pub fn way_in(name: impl ToString, is_set_up: bool, action: impl IntoAny) -> AnyView {
    let status =
        if is_set_up { badge(Tone::Good, "Set up") } else { badge(Tone::Plain, "Not set up") };
    view! { <li><h3>{name.to_string()}{status}</h3>{action.into_any()}</li> }.into_any()
}

fn sign_in_card(person: &Person, WaysIn { local_sign_in, provider }: WaysIn) -> AnyView {
    let uses_password = local_sign_in && person.has_password;
    let provider =
        provider.map(|label| {
            let connect = (!person.has_identity).then(|| view! {
            <Form id="identity" action="/account/identity" submit=format!("Connect to {label}")>
                {uses_password.then(|| view! { <PresentPasswordField /> })}
            </Form>
        });
            way_in(crate::ui::format::capitalized(&label), person.has_identity, connect)
        });
    let password = match person.has_password {
        true => folded(
            "password",
            "Choose another password",
            view! {
                <Form id="password" action="/account/password" submit="Change the password">
                    <PresentPasswordField />
                    <NewPasswordFields />
                </Form>
            },
        ),
        false => {
            view! { <p class="hint">"If you need one, ask the centre for a one-time link."</p> }
                .into_any()
        }
    };
    let password = local_sign_in.then(|| way_in("Password", person.has_password, password));
    let authenticator = uses_password.then(|| {
        let action = if person.has_totp { "Remove or replace the app" } else { "Set up an app" };
        way_in("Authenticator app", person.has_totp, button("/account/authenticator", action))
    });
    view! { <Card title="Signing in"><ul class="ways-in">{provider}{password}{authenticator}</ul></Card> }.into_any()
}

pub async fn choose_unit(request: PageRequest) -> Result<Response> {
    request.actor()?;
    request.choose_unit(request.fields().choice("unit", "", Unit::Hours)).await?;
    Ok(Redirect::to(request.return_to()).into_response())
}

pub async fn change_password(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let earlier = request.signed_in().await?.ok_or(Error::NotSignedIn)?;
    let changed =
        passwords::change(portal, actor, present_password(&request), new_password(&request)?)
            .await?;
    request.sign_in(changed.after(earlier)).await?;
    request.done("/account", "Your password is changed, and other browsers are signed out. Your API tokens still work: revoke any that you do not know.").await
}
