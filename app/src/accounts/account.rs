//! One's own password, API tokens and unit.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_domain::Unit;
use purser_service::Result;
use purser_service::accounts::{passwords, tokens};

use super::{NewPasswordFields, new_password};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton};
use crate::ui::layout::{Card, Heading, anchor, aside, shown_once};
use crate::ui::table::Table;
use crate::ui::words;
use crate::web::{Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let tokens = tokens::list(portal, actor, &actor.name).await?;
    let names = actor.full_name.iter().chain([&actor.name]).cloned();
    let about: Vec<String> = names.chain(actor.roles().iter().map(ToString::to_string)).collect();
    Ok(visit.page("Your account", Section::None, || {
        let table = Table::new("API tokens", &tokens)
            .text("Token", |it| (it.name.clone(), aside(Some(format!("Made on {}", words::date(it.created_at.date_naive()))))))
            .text("Last used", |it| it.last_used_at.map_or("Never".to_owned(), words::moment))
            .class("wraps")
            .number("Action", |it| view! { <PostButton action=format!("/account/tokens/{}/revoke", it.id) label="Revoke" /> })
            .view("You have none. A token lets a script do what you can do.");
        view! {
            <Heading title="Your account" about=about.join(" · ") />
            <div class="columns">
                <Card title="API tokens" more=anchor("/api-reference", "API reference")>
                    {table}
                    <Form id="token" action="/account/tokens" submit="Create a token">
                        <Field name="name" label="Name of a new token" hint="What it is for, such as nightly report" />
                    </Form>
                </Card>
                <Card title="Password">
                    <Form id="password" action="/account/password" submit="Change the password">
                        <Field name="current_password" label="Present password" kind=Kind::Password("current-password") />
                        <NewPasswordFields />
                    </Form>
                </Card>
            </div>
        }
    }))
}

pub async fn choose_unit(visit: Visit) -> Result<Response> {
    visit.actor()?;
    visit.choose_unit(visit.fields().choice("unit", "", Unit::Hours)).await?;
    Ok(Redirect::to(visit.return_to()).into_response())
}

pub async fn change_password(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let current = visit.value("current_password").unwrap_or_default();
    visit.sign_in(passwords::change(portal, actor, current, new_password(&visit)?).await?).await?;
    visit.done("/account", "Your password is changed, and other browsers are signed out.").await
}

/// Answers with a page instead of a redirect, so that the secret is never stored.
pub async fn create_token(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let secret = tokens::create(portal, actor, &actor.name, visit.value("name").unwrap_or_default()).await?.token;
    let about = "Copy it now: it is not shown again. Send it as “Authorization: Bearer TOKEN”.";
    Ok(visit.page("Your new token", Section::None, || {
        shown_once("Your new token", about.to_owned(), secret, "/account".to_owned())
    }))
}

pub async fn revoke_token(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    tokens::revoke(portal, actor, visit.parameter::<i32>()?.into()).await?;
    visit.done("/account", "The token is revoked.").await
}
