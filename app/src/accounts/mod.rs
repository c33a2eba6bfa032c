//! Signing in, one's own account, and the list of people.

pub mod account;
pub mod people;
pub mod run_as;
pub mod sign_in;
pub mod welcome;

use leptos::prelude::*;
use purser_service::accounts::passwords::MIN_CHARS;
use purser_service::{Error, Result};

use crate::ui::control::Kind;
use crate::ui::form::Field;
use crate::web::Visit;

#[component]
fn NewPasswordFields() -> impl IntoView {
    view! {
        <Field name="password" label="New password" kind=Kind::Password("new-password")
            hint=format!("At least {MIN_CHARS} characters") />
        <Field name="repeated_password" label="The same again" kind=Kind::Password("new-password") />
    }
}

fn new_password(visit: &Visit) -> Result<&str> {
    match visit.value("password") == visit.value("repeated_password") {
        true => Ok(visit.value("password").unwrap_or_default()),
        false => Err(Error::invalid("repeated_password", "Enter the same password in both fields")),
    }
}
