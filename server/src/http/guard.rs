//! Middleware that refuses forms from other sites and adds strict security headers.

use axum::extract::Request;
use axum::http::header::{self, Entry};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; \
    style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Browsers say where a request comes from, and no page can make them lie about it. They send
/// `Sec-Fetch-Site` only over TLS and to loopback; otherwise `Origin` has to match `Host`.
pub async fn refuse_cross_site_requests(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host"))
        }
        (None, None) => false,
    };
    if request.method().is_safe() || is_own {
        return next.run(request).await;
    }
    let remedy = "This form was not sent from the portal's own pages. Open the portal and try \
        again. Programs use /api/v1 with a token.\n";
    (StatusCode::FORBIDDEN, remedy).into_response()
}

pub async fn add_security_headers(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_tls = text(headers, "x-forwarded-proto")
        .is_some_and(|scheme| scheme.starts_with("https"))
        || text(headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    if is_tls && let Entry::Occupied(mut cookies) = headers.entry(header::SET_COOKIE) {
        for cookie in cookies.iter_mut() {
            if let Ok(secure) = HeaderValue::from_bytes(&[cookie.as_bytes(), b"; Secure"].concat())
            {
                *cookie = secure;
            }
        }
    }
    response
}
