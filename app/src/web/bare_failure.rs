//! The error page for a request that failed before its user was known.

use axum::response::{Html, IntoResponse};
use leptos::prelude::*;
use purser_service::Error;

use super::status_of;

/// Renders the error without using the database. `assets` is the folder of the styles.
pub fn bare_failure(error: &Error, assets: &str) -> impl IntoResponse + use<> {
    let is_outage = matches!(error, Error::Unavailable);
    let heading = if is_outage { "The portal is not available" } else { "Something went wrong" };
    let advice = is_outage.then(|| {
        view! {
            <p>
                "Running jobs carry on. If you have just sent a form, keep this page open and reload it \
                then: that sends what you typed again, and nothing is booked twice."
            </p>
        }
    });
    let head = view! {
        <head>
            <meta charset="utf-8" />
            <meta name="viewport" content="width=device-width, initial-scale=1" />
            <title inner_html=format!("{heading} · Purser")></title>
            <link rel="icon" href=format!("{assets}/icon.svg") />
            <link rel="stylesheet" href=format!("{assets}/style.css") />
        </head>
    };
    let body = view! {
        <body>
            <main>
                <div class="narrow card"><h1>{heading}</h1><p>{error.to_string()}</p>{advice}</div>
            </main>
        </body>
    };
    let page =
        format!("<!DOCTYPE html><html lang=\"en\">{}{}</html>", head.to_html(), body.to_html());
    (status_of(error), Html(page))
}
