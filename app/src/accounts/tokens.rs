//! API tokens: one's own, and for admins anyone's.

use axum::response::Response;
use chrono::{DateTime, Duration, Utc};
use leptos::prelude::*;
use purser_service::accounts::tokens::{self, Token, TokenScope, TokenTerms, USUAL_DAYS};
use purser_service::{Error, Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton, select};
use crate::ui::format;
use crate::ui::layout::{anchor, aside, shown_once};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link, rendering};

fn scope_label(scope: TokenScope) -> &'static str {
    match scope {
        TokenScope::Full => "Reads and changes",
        TokenScope::Read => "Only reads",
        TokenScope::Mail => "Only delivers the help desk's mail",
    }
}

fn life(end: Option<DateTime<Utc>>, now: DateTime<Utc>) -> String {
    match end {
        None => "It never expires".to_owned(),
        Some(end) if end <= now => format!("It expired on {}", format::day_of(end)),
        Some(end) => format!("It expires on {}", format::day_of(end)),
    }
}

pub fn table(tokens: &[Token], shows_users: bool, empty: &str) -> AnyView {
    let request = rendering();
    let may_revoke = |token: &Token| {
        request.actor().is_ok_and(|actor| actor.name == token.user || actor.can(Power::Administer))
    };
    Table::new("API tokens", tokens)
        .text("Token", |token| {
            let life = life(token.expires_at, request.portal().now());
            (token.name.clone(), aside(Some(format!("{}. Made on {}. {life}.", scope_label(token.scope), format::day_of(token.created_at)))))
        })
        .class("wraps")
        .only_if(shows_users, |table| table.text("User", |token| anchor(link::person(&token.user), &token.user)).class("breaks"))
        .text("Last used", |token| token.last_used_at.map_or("Never".to_owned(), format::moment))
        .class(if shows_users { "wide-only" } else { "wraps" })
        .number("Action", |token| may_revoke(token).then(|| view! { <PostButton action=format!("/account/tokens/{}/revoke", token.id) label="Revoke" /> }))
        .view(empty)
}

/// The form for a new token. `user` adds a field for the token's owner, with that default.
pub fn form(user: Option<String>) -> AnyView {
    let is_offered =
        |scope: &&TokenScope| **scope != TokenScope::Mail || rendering().can(Power::Advise);
    let scopes =
        select(TokenScope::ALL.iter().filter(is_offered).map(|scope| (scope, scope_label(*scope))));
    let usual = format!(
        "After {USUAL_DAYS} days{}",
        if user.is_some() { "; never for a scheduler" } else { "" }
    );
    let lives =
        select([("", &*usual), ("7", "After a week"), ("365", "After a year"), ("never", "Never")]);
    view! {
        <div class="short-form">
            <Form id="token" action="/account/tokens" submit="Create a token">
                {user.map(|default| view! { <Field name="user" label="For the user" kind=Kind::Name default /> })}
                <Field name="name" label="Name of a new token" hint="What it is for, such as nightly report" />
                <Field name="scope" label="What it does" kind=scopes default="full" />
                <Field name="days" label="When it expires" kind=lives />
            </Form>
        </div>
    }
    .into_any()
}

pub async fn create(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let user = request.fields().optional_text("user").unwrap_or(&actor.name);
    let (mut fields, never_expires) = (request.fields(), request.value("days") == Some("never"));
    let days = if never_expires { None } else { fields.optional("days", str::parse::<u16>) };
    let terms = TokenTerms {
        name: request.value("name").unwrap_or_default().to_owned(),
        scope: fields.optional("scope", str::parse::<TokenScope>).unwrap_or_default(),
        expires_at: days.map(|days| portal.now() + Duration::days(days.into())),
        never_expires,
    };
    fields.finish()?;
    let new = match tokens::create_with(portal, actor, user, &terms).await {
        Err(Error::NotFound(_)) => {
            return Err(Error::invalid("user", "Name a user whom the portal knows"));
        }
        created => created?,
    };
    let title = if user == actor.name { "Your new token" } else { "The new token" };
    let life = life(new.expires_at, portal.now());
    let usage = format!("Send it as “Authorization: Bearer TOKEN”, to act as {user}. {life}.");
    Ok(show(&request, title, &usage, new.token))
}

/// Answers with a page instead of a redirect, so that the secret is never stored.
pub fn show(request: &PageRequest, title: &'static str, usage: &str, secret: String) -> Response {
    let about = format!("Copy it now: it is not shown again. {usage}");
    request.page(title, Section::None, || {
        shown_once(title, about, secret, request.return_to().to_owned())
    })
}

pub async fn revoke(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    tokens::revoke(portal, actor, request.parameter::<i32>()?.into()).await?;
    request.done(request.return_to(), "The token is revoked.").await
}
