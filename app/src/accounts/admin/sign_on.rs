//! The admin's page for the identity provider and the rules for passwords.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::FieldError;
use purser_service::accounts::sign_in::policy;
use purser_service::accounts::sign_in::policy::{
    Policy, Provider, Rules, USUAL_CLAIM, USUAL_SCOPES,
};
use purser_service::{Error, Result};

use super::admin;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, hidden};
use crate::ui::layout::{Card, Heading, Tone, anchor, badge};
use crate::web::{PageRequest, Section, rendering};

const HERE: &str = "/admin/sign-on";
/// The client secret's field. It is named as a password so that a rejected form does not keep it.
const SECRET: &str = "client_password";
/// A hidden field that marks a form that came back without the secret typed into it.
const SECRET_DROPPED: &str = "secret_dropped";

fn tick(label: &str, is_on: bool) -> Vec<(String, String, bool)> {
    vec![("true".to_owned(), label.to_owned(), is_on)]
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let policy = policy::get(portal, actor).await?;
    let local =
        tick("People can sign in with a password, and reset it by mail", policy.local_sign_in);
    let totp = tick("Staff who use a password need an authenticator app too", policy.staff_totp);
    Ok(request.page("Signing in", Section::Admin, || {
        view! {
            <Heading title="Signing in" parent=anchor("/admin", "Admin") />
            <div class="columns wide-first">
                {provider_card(policy)}
                <Card title="Passwords">
                    <Form id="rules" action=HERE submit="Save the rules">
                        <Checkboxes name="local_sign_in" legend="Local sign-in" options=local
                            hint="To switch it off, first connect your own account to the provider" />
                        <Checkboxes name="staff_totp" legend="Second factor" options=totp
                            hint="Those who sign on at the provider are asked for one there, by its rules" />
                    </Form>
                </Card>
            </div>
        }
    }))
}

fn provider_card(Policy { provider, has_client_secret, redirect_uri, .. }: Policy) -> AnyView {
    let is_set = provider.is_some();
    let status =
        if is_set { badge(Tone::Good, "Set up") } else { badge(Tone::Plain, "Not set up") };
    let provider = provider.unwrap_or_else(|| Provider {
        label: String::new(),
        issuer: String::new(),
        client_id: String::new(),
        scopes: USUAL_SCOPES.to_owned(),
        claim: USUAL_CLAIM.to_owned(),
        suffix: None,
        creates_users: true,
    });
    let secret_hint = match has_client_secret {
        true => "One is stored. Empty keeps it, for the same issuer and client id",
        false => "Empty for a public client",
    };
    let was_dropped = rendering().returned().is_some_and(|form| {
        form.errors.iter().any(|error| error.field == SECRET)
            || form.values.iter().any(|pair| pair.0 == SECRET_DROPPED)
    });
    view! {
        <Card title="OpenID Connect provider" more=status>
            <p>"Register this redirect address there: "<code>{redirect_uri}</code></p>
            <Form id="provider" action="/admin/sign-on/provider" submit="Check and save the provider">
                <Field name="label" label="Name on the button" default=provider.label hint="It completes “Sign in with …”" />
                <Field name="issuer" label="Issuer" kind=Kind::Name default=provider.issuer hint="Exactly as the provider spells it, such as https://cilogon.org" />
                <div class="row">
                    <Field name="client_id" label="Client id" kind=Kind::Name default=provider.client_id />
                    <Field name=SECRET label="Client secret" kind=Kind::Password("off") hint=secret_hint />
                </div>
                {was_dropped.then(|| hidden(SECRET_DROPPED, true))}
                <Field name="scopes" label="Scopes" kind=Kind::Name default=provider.scopes hint="Beside openid. CILogon's eppn needs org.cilogon.userinfo" />
                <Field name="claim" label="Claim with the user name" kind=Kind::Name default=provider.claim hint="One that users cannot choose or change themselves" />
                <Field name="suffix" label="Its ending (optional)" kind=Kind::Name default=provider.suffix.unwrap_or_default() hint="Such as @example.edu. Required of everyone, and cut off" />
                <Checkboxes name="creates_users" legend="Newcomers" options=tick("A name that the portal has not met gets an account", provider.creates_users) />
            </Form>
            {is_set.then(|| view! {
                <div class="cautious"><Form id="removal" action="/admin/sign-on/provider/remove" submit="Remove the provider">""</Form></div>
            })}
        </Card>
    }
    .into_any()
}

pub async fn set_provider(request: PageRequest) -> Result<Response> {
    save_provider(&request).await.map_err(|error| {
        let mut errors = error.field_errors();
        if errors.is_empty() || request.value(SECRET).is_none() {
            return error;
        }
        errors
            .iter_mut()
            .filter(|error| error.field == "client_secret")
            .for_each(|error| error.field = SECRET.to_owned());
        errors.push(FieldError::new(
            SECRET,
            "Enter the client secret again. A form that comes back never holds it",
        ));
        Error::Invalid(errors)
    })
}

/// The warning and button label for saving without a secret, where that may be a mistake.
fn missing_secret_warning(
    old: &Policy,
    is_same_client: bool,
    was_dropped: bool,
) -> Option<(&'static str, &'static str)> {
    match (old.has_client_secret, is_same_client) {
        (true, false) => Some((
            "The issuer or the client id changes, so the stored client secret will be deleted, and the portal becomes a public client. If the new client has a secret, enter it above.",
            "Delete the secret and save",
        )),
        (true, true) if was_dropped => Some((
            "The client secret that you typed before is not in this form, so the stored one stays. To change it, enter the new one above.",
            "Keep the stored secret and save",
        )),
        (false, _) if was_dropped || !is_same_client => Some((
            "No client secret is entered, so the portal is saved as a public client. If the provider gave you a secret, enter it above.",
            "Save without a secret",
        )),
        _ => None,
    }
}

async fn save_provider(request: &PageRequest) -> Result<Response> {
    let (portal, actor) = admin(request)?;
    let mut fields = request.fields();
    let provider = Provider {
        label: fields.text("label", "Enter what people know the provider as"),
        issuer: fields.text("issuer", "Enter the issuer's address"),
        client_id: fields.text("client_id", "Enter the id that the provider gave the portal"),
        scopes: fields.optional_text("scopes").unwrap_or_default().to_owned(),
        claim: fields.text("claim", "Enter the claim that holds the name on the cluster"),
        suffix: fields.optional_text("suffix").map(str::to_owned),
        creates_users: request.value("creates_users").is_some(),
    };
    let mut secret = fields.optional_text(SECRET);
    fields.finish()?;
    let old = policy::get(portal, actor).await?;
    let is_same_client =
        old.provider.as_ref().is_some_and(|stored| stored.is_same_client(&provider));
    let doubt =
        missing_secret_warning(&old, is_same_client, request.value(SECRET_DROPPED).is_some());
    if let Some((effect, button)) = doubt.filter(|_| secret.is_none()) {
        let rehearsal = policy::check_provider(portal, actor, &provider, None);
        if let Some(review) =
            request.review_after(rehearsal, effect.to_owned(), button.to_owned()).await?
        {
            return Ok(review);
        }
        secret = (!is_same_client).then_some("");
    }
    policy::set_provider(portal, actor, &provider, secret).await?;
    request
        .done(
            HERE,
            format!(
                "{} answers, and is on the sign-in page. Try it by connecting your own account.",
                provider.label
            ),
        )
        .await
}

pub async fn remove_provider(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let effect =
        "Those who have no password can no longer sign in, and the client secret is forgotten.";
    if let Some(review) = request.review(effect.to_owned(), "Remove it".to_owned()).await? {
        return Ok(review);
    }
    policy::remove_provider(portal, actor).await?;
    request.done(HERE, "The provider is removed.").await
}

pub async fn set_rules(request: PageRequest) -> Result<Response> {
    let (portal, actor) = admin(&request)?;
    let old = policy::get(portal, actor).await?;
    let [local, totp] = ["local_sign_in", "staff_totp"].map(|name| request.value(name).is_some());
    let effect = if old.local_sign_in && !local {
        Some(
            "Everyone who signed in with a password is signed out, and can come back only through the provider.",
        )
    } else {
        (local && totp && !old.staff_totp).then_some("Staff who signed in with only a password are signed out, perhaps you too, and set up an app at their next sign-in.")
    };
    if let Some(effect) = effect
        && let Some(review) =
            request.review(effect.to_owned(), "Apply the rules".to_owned()).await?
    {
        return Ok(review);
    }
    policy::set_rules(portal, actor, Rules { local_sign_in: Some(local), staff_totp: Some(totp) })
        .await?;
    request.done(HERE, "The rules are saved.").await
}
