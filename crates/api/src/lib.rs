//! The REST routes: each decodes its request, calls one use case, and encodes the reply.

mod allocations;
mod call;
mod jobs;
mod problem;

use axum::Router;
use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use axum::routing::{MethodFilter, any, on};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use purser_service::{Error, Portal, Result};

use call::Call;

pub const PREFIX: &str = "/api/v1";

type Handler = fn(Call) -> BoxFuture<'static, Result<Response>>;

macro_rules! routes {
    ($($method:ident $path:literal => $handler:path,)+) => {
        [$((Method::$method, $path, (|call| $handler(call).boxed()) as Handler)),+]
    };
}

fn routes() -> impl Iterator<Item = (Method, String, Handler)> {
    let routes = routes! {
        GET "/me" => call::whoami,
        GET "/projects" => allocations::projects,
        GET "/allocations" => allocations::list,
        POST "/allocations" => allocations::create,
        GET "/allocations/{id}" => allocations::get,
        GET "/allocations/{id}/usage" => allocations::usage,
        GET "/allocations/{id}/statement" => allocations::statement,
        POST "/allocations/{id}/grants" => allocations::grant,
        GET "/partitions" => jobs::partitions,
        POST "/holds" => jobs::place_hold,
        GET "/jobs" => jobs::list,
        GET "/jobs/{id}" => jobs::get,
        GET "/failures" => jobs::failures,
        POST "/quotes" => jobs::quote,
    };
    routes.into_iter().map(|(method, path, handler)| (method, format!("{PREFIX}{path}"), handler))
}

/// The method and path of each route.
pub fn route_list() -> Vec<(Method, String)> {
    routes().map(|(method, path, _)| (method, path)).collect()
}

pub fn router(portal: Portal) -> Router {
    let mut router = Router::new();
    for (method, path, handler) in routes() {
        let portal = portal.clone();
        let method = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        router = router.route(&path, on(method, move |request| answer(portal, request, handler)));
    }
    let missing = any(async || problem::of(&Error::NotFound("route")));
    router.route("/api/{*rest}", missing).method_not_allowed_fallback(problem::wrong_method)
}

async fn answer(portal: Portal, request: Request, handler: Handler) -> Response {
    let reply = async { handler(Call::receive(portal, request).await?).await };
    reply.await.unwrap_or_else(|error| problem::of(&error))
}
