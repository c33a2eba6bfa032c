//! The health checks that a supervisor or a load balancer polls.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use purser_service::{Portal, schema};

type Answer = (StatusCode, &'static str);

const HEALTHY: Answer = (StatusCode::OK, "ok\n");
const UNREACHABLE: Answer = (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n");

pub fn router(portal: &Portal) -> Router {
    Router::new()
        .route("/livez", get(HEALTHY))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .with_state(portal.clone())
}

async fn health(State(portal): State<Portal>) -> Answer {
    if portal.is_reachable().await { HEALTHY } else { UNREACHABLE }
}

async fn readiness(State(portal): State<Portal>) -> Answer {
    if !portal.is_reachable().await {
        return UNREACHABLE;
    }
    match schema::has_moved_on(&portal).await {
        Ok(false) => HEALTHY,
        Ok(true) => (StatusCode::SERVICE_UNAVAILABLE, "a newer Purser has migrated the database\n"),
        Err(_) => UNREACHABLE,
    }
}
