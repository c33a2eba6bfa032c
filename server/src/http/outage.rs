//! What pages and routes answer when the database is away, or when a handler panics.

use std::any::Any;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use purser_service::{Error, Portal};

use super::assets;

#[derive(Clone)]
struct Panicked;

/// Marks the response for `explain_failures` to fill in. The panic itself is in the log already.
pub fn mark_panic(_: Box<dyn Any + Send>) -> Response {
    Extension(Panicked).into_response()
}

pub async fn explain_failures(
    State(portal): State<Portal>,
    request: Request,
    next: Next,
) -> Response {
    let is_api = request.uri().path().starts_with("/api/");
    let error = match portal.unless_away(next.run(request)).await {
        Ok(response) if response.extensions().get::<Panicked>().is_some() => {
            Error::internal("it panicked")
        }
        Ok(response) if !is_unsaved_session(&response) => return with_retry_time(response),
        _ => Error::Unavailable,
    };
    with_retry_time(match is_api {
        true => purser_api::problem(&error),
        false => purser_app::bare_failure(&error, assets::FOLDER).into_response(),
    })
}

/// The session layer answers with an empty 500 when its store fails.
fn is_unsaved_session(response: &Response) -> bool {
    response.status() == StatusCode::INTERNAL_SERVER_ERROR
        && !response.headers().contains_key(header::CONTENT_TYPE)
}

fn with_retry_time(mut response: Response) -> Response {
    if response.status() == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("5"));
    }
    response
}
