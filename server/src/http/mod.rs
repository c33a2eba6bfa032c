//! Joins pages, API and assets into one service.

mod assets;
mod guard;
mod health;
pub(crate) mod metrics;
pub(crate) mod observe;
mod outage;
pub(crate) mod proxies;
mod sessions;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use purser_app::{DemoPerson, Site};
use purser_service::Portal;
use purser_service::accounts::munge::Munge;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_sessions::cookie::SameSite;
use tower_sessions::cookie::time::Duration;
use tower_sessions::{Expiry, SessionManagerLayer};
use tower_sessions_sqlx_store::PostgresStore;

const SESSION_LIFE: Duration = Duration::days(14);

/// `demo_people` can sign in without a password, so only the demo names any.
pub fn router(portal: &Portal, demo_people: Vec<DemoPerson>, munge: Option<Munge>) -> Router {
    let store = PostgresStore::new(portal.pool().clone()).with_schema_name("public");
    let store = store.and_then(|store| store.with_table_name("sessions")).expect("valid names");
    // `Secure` is added by the guard, which sees whether a request came through TLS.
    let sessions = SessionManagerLayer::new(sessions::Sealed(store, portal.clone()))
        .with_name("purser")
        .with_same_site(SameSite::Lax)
        .with_secure(false)
        .with_expiry(Expiry::OnInactivity(SESSION_LIFE));
    let site = Site {
        portal: portal.clone(),
        assets: assets::FOLDER.to_owned(),
        openapi: purser_api::document_text,
        demo_people,
    };
    purser_app::router(site)
        .layer(from_fn(sessions::shorten_for_strangers))
        .layer(sessions)
        .layer(map_response(sessions::set_late_cookie))
        .layer(from_fn(guard::refuse_cross_site_requests))
        .merge(purser_api::router(portal.clone(), munge))
        .layer(CatchPanicLayer::custom(outage::mark_panic))
        .layer(from_fn_with_state(portal.clone(), outage::explain_failures))
        .merge(health::router(portal))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .merge(assets::router())
        .layer(from_fn(guard::add_security_headers))
}
