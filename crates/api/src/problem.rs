//! Errors as RFC 9457 problems, each with a stable `code`.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use purser_domain::scheduler::Problem;
use purser_service::{Error, request_id};
use schemars::JsonSchema;
use serde::Serialize;

/// An error, as RFC 9457 describes it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct Body {
    #[serde(flatten)]
    problem: Problem,
    /// Finds the request in the portal's log.
    request_id: Option<String>,
}

pub fn of(error: &Error) -> Response {
    let mut problem =
        Problem { code: error.code().to_owned(), detail: error.to_string(), ..Problem::default() };
    match error {
        Error::Invalid(errors) => problem.errors.clone_from(errors),
        Error::Refused { job, refusal } => {
            (problem.needed, problem.available) = (Some(refusal.needed), Some(refusal.available));
            problem.page = Some(format!("/refusals?job={job}"));
        }
        _ => {}
    }
    respond(
        StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        problem,
    )
}

pub async fn wrong_method() -> Response {
    let detail = "This route takes another method. The Allow header lists them.".to_owned();
    respond(
        StatusCode::METHOD_NOT_ALLOWED,
        Problem { code: "wrong_method".to_owned(), detail, ..Problem::default() },
    )
}

fn respond(status: StatusCode, problem: Problem) -> Response {
    let title = status.canonical_reason().unwrap_or_default().to_owned();
    let problem =
        Problem { kind: "about:blank".to_owned(), title, status: status.as_u16(), ..problem };
    let body = Body { problem, request_id: request_id::of_request() };
    let mut response =
        (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(body)).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
