//! Gathers the features' addresses, and calls their handlers in one way.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use leptos::prelude::provide_context;
use leptos::server_fn::axum::server_fn_paths;
use purser_service::{Error, Result};

use crate::web::{BACK, Freshness, Site, Visit, zone};
use crate::{
    accounts, allocations, api_reference, home, jobs, lab, members, notices, partitions, plan,
    projects, queue, refusals, reporting, requests, storage, usage, why,
};

pub type Handler = fn(Visit) -> BoxFuture<'static, Result<Response>>;
pub type Route = (Method, &'static str, Handler);

macro_rules! routes {
    ($($method:ident $path:literal => $handler:path,)+) => {
        vec![$((
            axum::http::Method::$method,
            $path,
            (|visit| Box::pin($handler(visit))) as $crate::routes::Handler,
        )),+]
    };
}
pub(crate) use routes;

fn all(is_demo: bool) -> Vec<Route> {
    let mut routes = routes! {
        GET "/" => home::page,
        GET "/allocations/{id}/users.csv" => usage::csv::allocation_users,
        GET "/allocations/{id}/days.csv" => usage::csv::allocation_days,
        GET "/projects/{name}/users.csv" => usage::csv::project_users,
        GET "/projects/{name}/days.csv" => usage::csv::project_days,
        GET "/refusals" => refusals::list,
        GET "/refusals/{id}" => refusals::page,
        GET "/search" => crate::search::page,
        GET "/queue" => queue::page,
        GET "/api-reference" => api_reference::page,
        GET "/plan" => plan::page::page,
        POST "/plan" => plan::page::page,
    };
    let features = [
        accounts::routes,
        allocations::routes,
        jobs::routes,
        lab::routes,
        members::routes,
        notices::routes,
        partitions::routes,
        projects::routes,
        reporting::routes,
        requests::routes,
        crate::reservations::routes,
        crate::status::routes,
        storage::routes,
        crate::tickets::routes,
        crate::estimates::routes,
        why::routes,
    ];
    routes.extend(features.iter().flat_map(|routes| routes()));
    if is_demo {
        routes.extend(routes! { POST "/demo/sign-in" => accounts::sign_in::as_demo_person, });
    }
    routes
}

/// The method and path of each page, form and server function.
pub fn route_list(is_demo: bool) -> Vec<(Method, &'static str)> {
    let pages = all(is_demo).into_iter().map(|(method, path, _)| (method, path));
    pages.chain(server_fn_paths().map(|(path, method)| (method, path))).collect()
}

/// Needs a session layer around it.
pub fn router(site: Site) -> Router {
    let site = Arc::new(site);
    let (pages, forms): (Vec<Route>, _) =
        all(!site.demo_people.is_empty()).into_iter().partition(|it| it.0 == Method::GET);
    let mut router = Router::new();
    for (_, path, handler) in pages {
        let site = site.clone();
        router = router.route(path, get(move |request| answer(site, request, handler, None)));
    }
    let pages = router.clone();
    for (_, path, handler) in forms {
        let (site, pages) = (site.clone(), Some(pages.clone()));
        router = router.route(path, post(move |request| answer(site, request, handler, pages)));
    }
    for (path, _) in server_fn_paths() {
        let site = site.clone();
        router = router.route(path, post(move |request| call_server_function(site, request)));
    }
    let missing: Handler = |_| async { Err(Error::NotFound("page")) }.boxed();
    let missing = move |request| answer(site, request, missing, None);
    router.method_not_allowed_fallback(missing.clone()).fallback(missing)
}

/// A form's handler also has the `pages`, on one of which the form stood.
async fn answer(
    site: Arc<Site>,
    request: Request,
    handler: Handler,
    pages: Option<Router>,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let (mut visit, mut arrival) = Visit::receive(site, &mut parts, Some(body)).await;
    if let Some(pages) = pages.filter(|_| arrival.is_ok() && visit.value(BACK).is_none()) {
        match visit.check_freshness(&pages).await {
            Ok(Freshness::Current(merged)) => visit = merged,
            Ok(Freshness::Stale(form)) => return form,
            Err(error) => arrival = Err(error),
        }
    }
    let outcome = match arrival {
        Ok(()) if visit.method == Method::POST && visit.value(BACK).is_some() => {
            visit.send_back(Vec::new(), None).await
        }
        Ok(()) => zone::scope(visit.zone(), handler(visit.clone())).await,
        Err(error) => Err(error),
    };
    let error = match outcome {
        Ok(response) => return response,
        Err(error) => error,
    };
    if let Some(undated) = visit.without_wrong_days(&error)
        && let Ok(page) = zone::scope(visit.zone(), handler(undated)).await
    {
        return (crate::web::status_of(&error), page).into_response();
    }
    zone::scope(visit.zone(), visit.fail(error)).await
}

async fn call_server_function(site: Arc<Site>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let (visit, arrival) = Visit::receive(site, &mut parts, None).await;
    if let Err(error) = arrival.and_then(|()| visit.actor().map(drop)) {
        return (crate::web::status_of(&error), error.to_string()).into_response();
    }
    let visitors_zone = visit.zone();
    let context = move || provide_context(visit.clone());
    let request = Request::from_parts(parts, body);
    let reply = leptos_axum::handle_server_fns_with_context(context, request);
    zone::scope(visitors_zone, reply).await.into_response()
}
