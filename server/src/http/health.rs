//! What a supervisor or a load balancer asks.

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use purser_service::{Portal, schema};

type Answer = (StatusCode, &'static str);

const WELL: Answer = (StatusCode::OK, "ok\n");
const AWAY: Answer = (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n");

pub fn router(portal: &Portal) -> Router {
    Router::new()
        .route("/livez", get(WELL))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .with_state(portal.clone())
}

async fn health(State(portal): State<Portal>) -> Answer {
    if portal.is_reachable().await { WELL } else { AWAY }
}

async fn readiness(State(portal): State<Portal>) -> Answer {
    if !portal.is_reachable().await {
        return AWAY;
    }
    match schema::has_moved_on(&portal).await {
        Ok(false) => WELL,
        Ok(true) => (StatusCode::SERVICE_UNAVAILABLE, "a newer Purser has migrated the database\n"),
        Err(_) => AWAY,
    }
}
