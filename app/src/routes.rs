//! Builds the router from every feature's routes, and runs the steps that all handlers share.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::FutureExt;
use leptos::prelude::provide_context;
use leptos::server_fn::axum::server_fn_paths;
use purser_service::{Error, rules_in_force};

use crate::ui::preview::Preview;
use crate::web::in_place::{self, Pages};
use crate::web::{BACK, Freshness, Handler, PageRequest, Route, Site, routes};
use crate::{
    accounts, allocations, api_reference, estimates, home, jobs, lab, members, notices, overviews,
    partitions, plan, projects, queue, refusals, reporting, requests, reservations, search, status,
    storage, tickets, why,
};

const PREVIEW: Preview = |page_request, place, values| match place {
    "answer" => reservations::beside(page_request, values).boxed(),
    "delay" => reservations::delay_to_others(page_request, values).boxed(),
    "suggestions" => tickets::suggest(page_request, values).boxed(),
    _ => async { Err(Error::NotFound("form")) }.boxed(),
};

fn all(is_demo: bool) -> Vec<Route> {
    let mut routes = routes! {
        GET "/" => home::page,
        GET "/events" => in_place::events,
        POST "/banner/dismiss" => crate::ui::banner::dismiss,
        GET "/machine" => crate::machine::page,
        GET "/refusals" => refusals::list,
        GET "/refusals/{id}" => refusals::page,
        GET "/search" => search::page,
        GET "/queue" => queue::page,
        GET "/api-reference" => api_reference::page,
        GET "/plan" => plan::page::page,
        POST "/plan" => plan::page::page,
    };
    let features = [
        accounts::routes,
        allocations::routes,
        crate::bills::routes,
        jobs::routes,
        lab::routes,
        members::routes,
        crate::moving_in::routes,
        notices::routes,
        crate::organisations::routes,
        crate::outputs::routes,
        overviews::routes,
        partitions::routes,
        projects::routes,
        reporting::routes,
        requests::routes,
        reservations::routes,
        crate::rules::routes,
        status::routes,
        storage::routes,
        tickets::routes,
        estimates::routes,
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

/// The router of all pages, forms and server functions. It needs a session layer around it.
pub fn router(site: Site) -> Router {
    let site = Arc::new(site);
    let (pages, forms): (Vec<Route>, _) =
        all(!site.demo_people.is_empty()).into_iter().partition(|route| route.0 == Method::GET);
    let mut router = Router::new();
    for (_, path, handler) in pages {
        let site = site.clone();
        router = router.route(path, get(move |request| answer(site, request, handler, None)));
    }
    let pages = router.clone();
    for (_, path, handler) in forms {
        let (site, pages) = (site.clone(), Some(pages.clone()));
        router =
            router.route(path, post(move |request| answer_form(site, request, handler, pages)));
    }
    for (path, _) in server_fn_paths() {
        let (site, pages) = (site.clone(), Pages(pages.clone()));
        router =
            router.route(path, post(move |request| call_server_function(site, request, pages)));
    }
    let missing: Handler = |_| async { Err(Error::NotFound("page")) }.boxed();
    let missing = move |request| answer(site, request, missing, None);
    router.method_not_allowed_fallback(missing.clone()).fallback(missing)
}

async fn answer_form(
    site: Arc<Site>,
    request: Request,
    handler: Handler,
    pages: Option<Router>,
) -> Response {
    let is_in_place = request.headers().contains_key(crate::ui::live::IN_PLACE);
    let mut response = answer(site, request, handler, pages).await;
    // A script cannot read where a redirect leads without following it.
    if is_in_place && response.status().is_redirection() {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}

/// Runs a handler. For a form, `pages` renders its page again to find out if the form is stale.
async fn answer(
    site: Arc<Site>,
    request: Request,
    handler: Handler,
    pages: Option<Router>,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let (mut page_request, mut arrival) = PageRequest::receive(site, &mut parts, Some(body)).await;
    if let Some(pages) = pages.filter(|_| arrival.is_ok() && page_request.value(BACK).is_none()) {
        match page_request.check_freshness(&pages).await {
            Ok(Freshness::Current(merged)) => page_request = merged,
            Ok(Freshness::Stale(form)) => return form,
            Err(error) => arrival = Err(error),
        }
    }
    let outcome = match arrival {
        Ok(()) if page_request.method == Method::POST && page_request.value(BACK).is_some() => {
            page_request.send_back(Vec::new(), None).await
        }
        Ok(()) if page_request.method == Method::GET => {
            let page = Box::pin(page_request.scope(handler(page_request.clone())));
            rules_in_force::unchanged_during(page_request.rules.clone(), page).await
        }
        Ok(()) => page_request.scope(handler(page_request.clone())).await,
        Err(error) => Err(error),
    };
    let error = match outcome {
        Ok(response) => return response,
        Err(error) => error,
    };
    if let Some(undated) = page_request.without_wrong_days(&error)
        && let Ok(page) = page_request.scope(handler(undated)).await
    {
        return (crate::web::status_of(&error), page).into_response();
    }
    page_request.scope(page_request.fail(error)).await
}

async fn call_server_function(site: Arc<Site>, request: Request, pages: Pages) -> Response {
    let (mut parts, body) = request.into_parts();
    let (page_request, arrival) = PageRequest::receive(site, &mut parts, None).await;
    if let Err(error) = arrival.and_then(|()| page_request.actor().map(drop)) {
        return (crate::web::status_of(&error), error.to_string()).into_response();
    }
    let visitor = page_request.clone();
    let context = move || {
        provide_context(page_request.clone());
        provide_context(PREVIEW);
        provide_context(pages.clone());
    };
    let request = Request::from_parts(parts, body);
    let reply = leptos_axum::handle_server_fns_with_context(context, request);
    visitor.scope(reply).await.into_response()
}
