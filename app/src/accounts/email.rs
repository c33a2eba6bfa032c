//! Giving and confirming one's own e-mail address.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::accounts::people::email::Unreachable;
use purser_service::accounts::people::{Person, email};
use purser_service::{Actor, Portal, Result};

use super::{PresentPasswordField, present_password};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, PostButton};
use crate::ui::layout::{Card, Tone, anchor, badge, notice};
use crate::web::{PageRequest, Section};

/// Shows a person's address, with a badge that says whether it is verified.
pub fn address(person: &Person) -> Option<AnyView> {
    let status = if person.email_verified {
        badge(Tone::Good, "Verified")
    } else {
        badge(Tone::Warn, "Not verified")
    };
    person
        .email
        .clone()
        .map(|address| view! { <p class="address"><span>{address}</span>{status}</p> }.into_any())
}

/// A warning for someone who gets no mail, with the reason and a link to the remedy.
pub struct Reminder {
    pub text: String,
    pub link: (String, String),
}

impl Reminder {
    pub async fn load(portal: &Portal, actor: &Actor) -> Result<Option<Self>> {
        Ok(email::unreachable(portal, actor).await?.map(|cause| {
            let (cause, remedy) = match cause {
                Unreachable::NoAddress => ("your account has no address".to_owned(), "Add one"),
                Unreachable::Unverified(address) => {
                    (format!("{address} is not verified"), "Confirm it")
                }
            };
            let text = format!("You get no mail from the portal, because {cause}.");
            Self { text, link: ("/account".to_owned(), remedy.to_owned()) }
        }))
    }

    pub fn view(self) -> AnyView {
        notice(Tone::Warn, (self.text, " ", anchor(self.link.0, self.link.1)))
    }
}

pub fn card(person: &Person, uses_password: bool) -> AnyView {
    let (label, default) = match person.email_verified {
        true => ("New address", String::new()),
        false => ("Your address", person.email.clone().unwrap_or_default()),
    };
    let present = address(person);
    view! {
        <Card title="E-mail">
            {present}
            <Form id="email" action="/account/email" submit="Send a link to confirm it">
                <Field name="email" label kind=Kind::Email default
                    hint="Notices and links to reset your password go only to a verified address" />
                {uses_password.then(|| view! { <PresentPasswordField /> })}
            </Form>
        </Card>
    }
    .into_any()
}

pub async fn propose(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let address = request.fields().optional_text("email").unwrap_or_default();
    let notice = match email::propose(portal, actor, address, present_password(&request)).await? {
        true => format!(
            "A link is on its way to {address}. The address counts once you have followed it."
        ),
        false => format!(
            "{address} is saved. This portal sends no mail yet, so only an admin can verify it."
        ),
    };
    request.done("/account", notice).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let address = email::proposed(portal, actor, &request.parameter::<String>()?).await?;
    let action = request.uri.path().to_owned();
    Ok(request.page("Confirm your address", Section::None, || {
        view! {
            <div class="narrow card">
                <h1>"Confirm your address"</h1>
                <p>{format!("Mail for {} will go to {address}.", actor.name)}</p>
                <PostButton action label="Confirm the address" class="primary" />
            </div>
        }
    }))
}

pub async fn confirm(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    email::confirm(portal, actor, &request.parameter::<String>()?).await?;
    request.done("/account", "Your address is verified.").await
}
