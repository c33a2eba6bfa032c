//! The REST routes: each decodes its request, calls use cases, and encodes the reply. The OpenAPI
//! document is made from the same types.

mod allocations;
mod bills;
mod call;
mod clusters;
mod estimates;
mod events;
mod funds;
mod imports;
mod integrations;
mod jobs;
mod lab;
mod members;
mod notices;
mod openapi;
mod organisations;
mod outputs;
mod people;
mod problem;
mod projects;
mod reporting;
mod requests;
mod reservations;
mod route;
mod rules;
mod search;
mod setup;
mod status;
mod storage;
mod tickets;
mod why;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodFilter, any, get, on};
use call::{Call, Gate};
pub use openapi::{document, document_text};
pub use problem::of as problem;
use purser_service::accounts::munge::Munge;
use purser_service::{Error, Portal};
use route::Route;

const PREFIX: &str = "/api/v1";

/// Lists all routes, grouped by topic.
fn routes() -> Vec<(&'static str, Vec<Route>)> {
    vec![
        ("Allocations", allocations::routes()),
        ("Jobs", jobs::routes()),
        ("Search", search::routes()),
        ("Projects", projects::routes()),
        ("Organisations", organisations::routes()),
        ("Funds", funds::routes()),
        ("Bills", bills::routes()),
        ("Outputs", outputs::routes()),
        ("Clusters", clusters::routes()),
        ("Rules", rules::routes()),
        ("Tickets", tickets::routes()),
        ("Estimates", estimates::routes()),
        ("People", people::routes()),
        ("Requests", requests::routes()),
        ("Reservations", reservations::routes()),
        ("Status", status::routes()),
        ("Members", members::routes()),
        ("Storage", storage::routes()),
        ("Notices", notices::routes()),
        ("Events", events::routes()),
        ("Reports", reporting::routes()),
        ("Explanations", why::routes()),
        ("Imports", imports::routes()),
        ("Setting up", setup::routes()),
        ("Other systems", integrations::routes()),
        ("Policy lab", lab::routes()),
    ]
}

/// The method and path of each route but that of the OpenAPI document.
pub fn route_list() -> Vec<(Method, String)> {
    let routes = routes().into_iter().flat_map(|(_, routes)| routes);
    routes.map(|route| (route.method, format!("{PREFIX}{}", route.path))).collect()
}

/// Builds the API's router. Without `munge`, only tokens are accepted.
pub fn router(portal: Portal, munge: Option<Munge>) -> Router {
    let gate = Arc::new(Gate { portal, munge });
    let document = async || ([(CONTENT_TYPE, "application/json")], document_text());
    let mut router = Router::new().route(&format!("{PREFIX}/openapi.json"), get(document));
    for route in routes().into_iter().flat_map(|(_, routes)| routes) {
        let path = format!("{PREFIX}{}", route.path);
        let method = MethodFilter::try_from(route.method.clone()).expect("a standard method");
        let (gate, route) = (gate.clone(), Arc::new(route));
        let answer = async move |request: Request| {
            let reply = async { route.answer(Call::receive(&gate, &route, request).await?).await };
            reply.await.unwrap_or_else(|error| problem::of(&error))
        };
        router = router.route(&path, on(method, answer));
    }
    let missing = any(async || problem::of(&Error::NotFound("route")));
    router.route("/api/{*rest}", missing).method_not_allowed_fallback(problem::wrong_method)
}
