//! Gives each request its id and its client's address, a line in the log, and a place in the metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use purser_service::request_id;
use tracing::Instrument;

use super::metrics::Metrics;
use super::proxies::TrustedProxies;

const REQUEST_ID: &str = "x-request-id";
const PROBES: [&str; 3] = ["/healthz", "/livez", "/readyz"];
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

pub fn observed(router: Router, proxies: TrustedProxies, metrics: Arc<Metrics>) -> Router {
    router.layer(from_fn_with_state((Arc::new(proxies), metrics), observe))
}

/// The proxy's own id, so that its log and ours can be joined.
fn passed_id(request: &Request) -> Option<String> {
    let id = request.headers().get(REQUEST_ID)?.to_str().ok()?;
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && (8..=64).contains(&id.len())).then(|| id.to_owned())
}

async fn observe(
    State((proxies, metrics)): State<(Arc<TrustedProxies>, Arc<Metrics>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let client = proxies.client(peer.ip(), request.headers());
    request.extensions_mut().insert(ConnectInfo(SocketAddr::new(client, peer.port())));
    let id = passed_id(&request).filter(|_| proxies.contain(peer.ip()));
    let id = id.unwrap_or_else(request_id::fresh);
    // Never the address itself: it can hold a name or a one-time secret, and has no bound.
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = match matched.as_ref().map(MatchedPath::as_str) {
        Some(path) if path.starts_with(super::assets::FOLDER) => "assets",
        path => path.unwrap_or("other"),
    };
    let method = METHODS.into_iter().find(|known| request.method() == known).unwrap_or("other");

    // At the highest level, so that whatever is logged has the id.
    let span = tracing::error_span!("request", id, method, route, %client);
    let work = request_id::during(id.clone(), next.run(request));
    let mut response = work.instrument(span.clone()).await;

    let (status, took) = (response.status().as_u16(), began.elapsed());
    let milliseconds = took.as_micros() as f64 / 1000.0;
    span.in_scope(|| match status {
        _ if route == "assets" || PROBES.contains(&route) => {
            tracing::debug!(status, milliseconds, "answered")
        }
        500.. => tracing::warn!(status, milliseconds, "answered"),
        _ => tracing::info!(status, milliseconds, "answered"),
    });
    metrics.count_request(method, route, status, took);
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
