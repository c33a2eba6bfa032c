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

pub fn routes() -> Vec<crate::routes::Route> {
    crate::routes::routes! {
        GET "/sign-in" => sign_in::page,
        POST "/sign-in" => sign_in::with_password,
        POST "/sign-out" => sign_in::sign_out,
        GET "/welcome/{secret}" => welcome::page,
        POST "/welcome/{secret}" => welcome::set_password,
        GET "/account" => account::page,
        POST "/account/unit" => account::choose_unit,
        POST "/account/password" => account::change_password,
        POST "/account/tokens" => account::create_token,
        POST "/account/tokens/{id}/revoke" => account::revoke_token,
        GET "/people" => people::list,
        POST "/people" => people::add,
        GET "/people/{name}" => people::page,
        POST "/people/{name}" => people::describe,
        POST "/people/{name}/link" => people::issue_link,
        POST "/people/{name}/run-as" => run_as::begin,
        POST "/run-as/stop" => run_as::stop,
        GET "/journal" => run_as::journal,
    }
}
