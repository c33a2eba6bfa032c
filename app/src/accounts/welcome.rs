//! Where a one-time link leads: the choice of a password.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use leptos::prelude::*;
use purser_service::Result;
use purser_service::accounts::links::{self, Purpose, VALID_DAYS};

use super::{NewPasswordFields, new_password};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form};
use crate::ui::layout::button;
use crate::web::{Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let Some(purpose) = links::purpose(visit.portal(), &visit.parameter::<String>()?).await? else {
        return Ok((StatusCode::NOT_FOUND, spent(&visit)).into_response());
    };
    let (title, submit) = match &purpose {
        Purpose::FirstAdmin => ("Create the first admin".to_owned(), "Create the admin"),
        Purpose::Password { user } => (format!("Choose a password for {user}"), "Set the password"),
    };
    let action = visit.uri.path().to_owned();
    Ok(visit.page(&title, Section::None, || {
        view! {
            <div class="narrow">
                <h1>{title.clone()}</h1>
                <div class="card">
                    <Form id="welcome" action submit>
                        {(purpose == Purpose::FirstAdmin).then(|| view! {
                            <Field name="name" label="User name" kind=Kind::UserName hint="Your name on the cluster, if you have one" />
                        })}
                        <NewPasswordFields />
                    </Form>
                </div>
            </div>
        }
    }))
}

fn spent(visit: &Visit) -> Response {
    const TITLE: &str = "This link no longer works";
    visit.page(TITLE, Section::None, || {
        view! {
            <div class="narrow card">
                <h1>{TITLE}</h1>
                <p>{format!("A link works once, for {VALID_DAYS} days, and until a newer one is made. Ask the centre for another.")}</p>
                <p class="actions">{button("/sign-in", "Sign in")}</p>
            </div>
        }
    })
}

pub async fn set_password(visit: Visit) -> Result<Response> {
    let name = visit.fields().optional_text("name").unwrap_or_default();
    let secret: String = visit.parameter()?;
    visit.sign_in(links::redeem(visit.portal(), &secret, name, new_password(&visit)?).await?).await?;
    visit.done("/", "Your password is set, and you are signed in.").await
}
