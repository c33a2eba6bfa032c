//! Errors as RFC 9457 problems, each with a stable `code`.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use purser_service::Error;
use serde_json::{Value, json};

pub fn of(error: &Error) -> Response {
    let status =
        StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let more = match error {
        Error::Invalid(errors) => json!({ "errors": errors }),
        _ => json!({}),
    };
    let mut response = problem(status, error.code(), &error.to_string(), more);
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

pub async fn wrong_method() -> Response {
    let detail = "This route takes another method. The Allow header lists them.";
    problem(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", detail, json!({}))
}

/// `members` is an object with whatever else the problem has to say.
pub fn problem(status: StatusCode, code: &str, detail: &str, mut members: Value) -> Response {
    members["type"] = "about:blank".into();
    members["title"] = status.canonical_reason().into();
    members["status"] = status.as_u16().into();
    members["code"] = code.into();
    members["detail"] = detail.into();
    (status, [(header::CONTENT_TYPE, "application/problem+json")], members.to_string())
        .into_response()
}
