//! The pages to ask for a one-time link, and to choose a password after following it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use leptos::prelude::*;
use purser_service::Result;
use purser_service::accounts::sign_in::links;
use purser_service::accounts::sign_in::links::{Purpose, VALID_DAYS};

use super::sign_in::enter;
use super::{NewPasswordFields, new_password};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form};
use crate::ui::layout::{anchor, button};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let Some(purpose) = links::purpose(request.portal(), &request.parameter::<String>()?).await?
    else {
        return Ok((StatusCode::NOT_FOUND, dead_link(&request)).into_response());
    };
    let (title, submit) = match &purpose {
        Purpose::FirstAdmin => ("Create the first admin".to_owned(), "Create the admin"),
        Purpose::Password { user } => (format!("Choose a password for {user}"), "Set the password"),
    };
    let action = request.uri.path().to_owned();
    Ok(request.page(&title, Section::None, || {
        view! {
            <div class="narrow">
                <h1>{title.clone()}</h1>
                <div class="card">
                    <Form id="welcome" action submit>
                        {(purpose == Purpose::FirstAdmin).then(|| view! {
                            <Field name="name" label="User name" kind=Kind::UserName hint="Your name on the cluster, if you have one" />
                        })}
                        <NewPasswordFields />
                        {(purpose != Purpose::FirstAdmin).then(|| view! {
                            <p class="hint">"Resetting a password signs you out elsewhere, and revokes your API tokens."</p>
                        })}
                    </Form>
                </div>
            </div>
        }
    }))
}

fn dead_link(request: &PageRequest) -> Response {
    const TITLE: &str = "This link no longer works";
    request.page(TITLE, Section::None, || {
        view! {
            <div class="narrow card">
                <h1>{TITLE}</h1>
                <p>{format!("A link works once, and until a newer one is made. It lasts {VALID_DAYS} days, or an hour if you asked for it yourself. Ask for another.")}</p>
                <p class="actions">{button("/sign-in", "Sign in")}</p>
            </div>
        }
    })
}

pub async fn set_password(request: PageRequest) -> Result<Response> {
    let name = request.fields().optional_text("name").unwrap_or_default();
    let secret: String = request.parameter()?;
    let user = links::redeem(request.portal(), &secret, name, new_password(&request)?).await?;
    enter(&request, user, "/", Some("Your password is set, and you are signed in.")).await
}

pub async fn forgotten(request: PageRequest) -> Result<Response> {
    Ok(request.page("Get a new password", Section::None, || {
        view! {
            <div class="narrow">
                <h1>"Get a new password"</h1>
                <div class="card">
                    <Form id="reset" action="/forgotten-password" submit="Mail me a link">
                        <Field name="name" label="User name or e-mail address" kind=Kind::UserName
                            hint="The link goes to the verified address of your account. Without one, ask the centre" />
                    </Form>
                </div>
                <p class="hint">{anchor("/sign-in", "Back to signing in")}</p>
            </div>
        }
    }))
}

pub async fn ask_for_link(request: PageRequest) -> Result<Response> {
    let mut fields = request.fields();
    let who = fields.text("name", "Enter your user name or your address");
    fields.finish()?;
    links::ask_for_reset(request.portal(), &who, request.address).await?;
    request
        .done(
            "/forgotten-password",
            "If that account has a verified address, a link is on its way. It works for an hour.",
        )
        .await
}
