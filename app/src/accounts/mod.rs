//! Signing in, one's own account, people, the audit log and the admin area.

mod account;
mod admin;
mod authenticator;
mod device_login;
pub mod email;
mod journal;
mod people;
mod person;
mod privacy;
mod run_as;
pub mod sign_in;
mod sign_on;
mod tokens;
mod welcome;
pub mod zone;

use leptos::prelude::*;
use purser_service::accounts::sign_in::passwords::MIN_CHARS;
use purser_service::{Error, Result};

use crate::ui::control::Kind;
use crate::ui::form::Field;
use crate::web::PageRequest;

#[component]
fn NewPasswordFields() -> impl IntoView {
    view! {
        <Field name="password" label="New password" kind=Kind::Password("new-password")
            hint=format!("At least {MIN_CHARS} characters") />
        <Field name="repeated_password" label="The same again" kind=Kind::Password("new-password") />
    }
}

#[component]
fn PresentPasswordField() -> impl IntoView {
    view! { <Field name="current_password" label="Present password" kind=Kind::Password("current-password") /> }
}

fn present_password(request: &PageRequest) -> &str {
    request.value("current_password").unwrap_or_default()
}

fn new_password(request: &PageRequest) -> Result<&str> {
    match request.value("password") == request.value("repeated_password") {
        true => Ok(request.value("password").unwrap_or_default()),
        false => Err(Error::invalid("repeated_password", "Enter the same password in both fields")),
    }
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/sign-in" => sign_in::page,
        POST "/sign-in" => sign_in::with_password,
        GET "/sign-in/code" => authenticator::second_step,
        POST "/sign-in/code" => authenticator::pass,
        GET "/sign-on" => sign_on::begin,
        GET "/sign-on/callback" => sign_on::finish,
        POST "/sign-out" => sign_in::sign_out,
        GET "/forgotten-password" => welcome::forgotten,
        POST "/forgotten-password" => welcome::ask_for_link,
        GET "/welcome/{secret}" => welcome::page,
        POST "/welcome/{secret}" => welcome::set_password,
        GET "/account" => account::page,
        POST "/account/unit" => account::choose_unit,
        POST "/account/timezone" => zone::choose,
        POST "/account/password" => account::change_password,
        POST "/account/email" => email::propose,
        GET "/account/email/{secret}" => email::page,
        POST "/account/email/{secret}" => email::confirm,
        POST "/account/identity" => sign_on::connect,
        GET "/account/authenticator" => authenticator::page,
        POST "/account/authenticator" => authenticator::enrol,
        POST "/account/authenticator/remove" => authenticator::remove,
        POST "/account/tokens" => tokens::create,
        POST "/account/tokens/{id}/revoke" => tokens::revoke,
        GET "/device" => device_login::page,
        POST "/device" => device_login::review,
        POST "/device/decision" => device_login::decide,
        GET "/people" => people::list,
        POST "/people" => people::add,
        GET "/people/{name}" => person::page,
        POST "/people/{name}" => person::describe,
        POST "/people/{name}/status" => person::set_status,
        POST "/people/{name}/link" => person::issue_link,
        POST "/people/{name}/password/remove" => person::remove_password,
        POST "/people/{name}/authenticator/remove" => person::remove_authenticator,
        GET "/people/{name}/data.json" => privacy::download,
        GET "/people/{name}/pseudonymise" => privacy::preview,
        POST "/people/{name}/pseudonymise" => privacy::pseudonymise,
        POST "/identities/{id}/disconnect" => person::disconnect,
        POST "/people/{name}/run-as" => run_as::begin,
        POST "/run-as/stop" => run_as::stop,
        GET "/admin/tasks" => admin::tasks::page,
        GET "/journal" => journal::page,
        GET "/journal.csv" => journal::csv,
        GET "/admin" => admin::page,
        GET "/admin/privacy" => privacy::retention_page,
        POST "/admin/privacy" => privacy::set_retention,
        GET "/admin/tokens" => admin::tokens,
        POST "/admin/desk-secret" => admin::replace_desk_secret,
        GET "/admin/sign-on" => admin::sign_on::page,
        POST "/admin/sign-on" => admin::sign_on::set_rules,
        POST "/admin/sign-on/provider" => admin::sign_on::set_provider,
        POST "/admin/sign-on/provider/remove" => admin::sign_on::remove_provider,
        GET "/admin/clusters" => admin::clusters::page,
        POST "/admin/clusters" => admin::clusters::issue_token,
        POST "/admin/clusters/{id}/retired" => admin::clusters::retire,
    }
}
