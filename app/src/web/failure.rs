//! Turns an error into what the person sees: their form again, the sign-in page, or an explanation.

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::Error;

use super::{FORM, PageRequest, Section, link};
use crate::ui::layout::button;

pub fn status_of(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl PageRequest {
    pub async fn fail(&self, mut error: Error) -> Response {
        let is_form = self.method == Method::POST;
        if let Error::NotSignedIn = error
            && is_form
            && self.value(FORM).is_some()
            && !self.uri.path().starts_with("/sign-in")
            && let Err(next) = self.keep_for_later().await
        {
            error = next;
        }
        if let Error::NotSignedIn = error {
            let next = if is_form { self.return_to().to_owned() } else { self.here() };
            let query = [("next", next.as_str())];
            return Redirect::to(&link::to("/sign-in", &query[..usize::from(next != "/")]))
                .into_response();
        }
        let errors = error.field_errors();
        if is_form && !errors.is_empty() && self.value(FORM).is_some() {
            match self.send_back(errors, None).await {
                Ok(response) => return response,
                Err(next) => error = next,
            }
        }

        let heading = match error {
            Error::NotFound(_) => "Not found",
            Error::Forbidden(_) => "You do not have access to this",
            Error::Unavailable => "The portal is not available",
            Error::Internal { .. } => "Something went wrong",
            _ => "That did not work",
        };
        let message = match &error {
            Error::NotFound("page") => "No page has this address. Check it for a typing mistake.".to_owned(),
            Error::NotFound("link") => "This link has been used, has expired, or is meant for another account than the one that is signed in. Ask for a new one on your account page.".to_owned(),
            other => format!("{}.", other.to_string().trim_end_matches('.')),
        };
        if self.is_sent_in_place() {
            return (status_of(&error), message).into_response();
        }
        let without_query = self.uri.query().map(|_| self.uri.path().to_owned());
        let retry = without_query.filter(|_| matches!(error, Error::Invalid(_)));
        let can_ask = self.actor().is_ok()
            && matches!(error, Error::Forbidden(_) | Error::Internal { .. })
            && !self.uri.path().starts_with("/tickets");
        // An internal error's message already has the request id, so it is not shown twice.
        let request = purser_service::request_id::of_request().filter(|id| !message.contains(id));
        let page = self.page(heading, Section::None, || {
            view! {
                <div class="narrow card">
                    <h1>{heading}</h1>
                    <p>{message}</p>
                    <p class="actions">
                        {retry.map(|to| button(to, "Clear the filters"))}
                        {button("/", "Go to the home page")}
                        {can_ask.then(|| button("/tickets/new", "Ask for help"))}
                    </p>
                    {request.map(|id| view! { <p class="hint">"Request "{id}</p> })}
                </div>
            }
        });
        (status_of(&error), page).into_response()
    }
}
