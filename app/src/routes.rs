//! Every address of the portal, and the one way in which its handlers are called.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on, post};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use leptos::prelude::provide_context;
use leptos::server_fn::axum::server_fn_paths;
use purser_service::{Error, Result};

use crate::accounts::{account, people, run_as, sign_in, welcome};
use crate::web::{Site, Visit};
use crate::{allocations, api_reference, home, jobs, partitions, plan, projects, queue, refusals, usage};

type Handler = fn(Visit) -> BoxFuture<'static, Result<Response>>;

macro_rules! routes {
    ($($method:ident $path:literal => $handler:path,)+) => {
        vec![$((Method::$method, $path, (|visit| $handler(visit).boxed()) as Handler)),+]
    };
}

fn routes(is_demo: bool) -> Vec<(Method, &'static str, Handler)> {
    let mut routes = routes! {
        GET "/" => home::page,
        GET "/sign-in" => sign_in::page,
        POST "/sign-in" => sign_in::with_password,
        POST "/sign-out" => sign_in::sign_out,
        GET "/welcome/{secret}" => welcome::page,
        POST "/welcome/{secret}" => welcome::set_password,
        GET "/account" => account::page,
        POST "/account/unit" => account::choose_unit,
        POST "/account/password" => account::change_password,
        POST "/account/tokens" => account::create_token,
        POST "/account/tokens/{id}/revoke" => account::revoke_token,

        GET "/allocations" => allocations::list::page,
        GET "/allocations/new" => allocations::new::page,
        POST "/allocations" => allocations::new::create,
        GET "/allocations/{id}" => allocations::page::page,
        GET "/allocations/{id}/burn-down.csv" => allocations::burn_down::csv,
        GET "/allocations/{id}/users.csv" => usage::csv::allocation_users,
        GET "/allocations/{id}/days.csv" => usage::csv::allocation_days,
        GET "/allocations/{id}/statement" => allocations::statement::page,
        GET "/allocations/{id}/statement.csv" => allocations::statement::csv,
        GET "/allocations/{id}/credit" => allocations::credit::page,
        POST "/allocations/{id}/grants" => allocations::credit::grant,
        POST "/allocations/{id}/transfers" => allocations::credit::transfer,
        POST "/allocations/{id}/overdrafts" => allocations::credit::overdraft,
        POST "/allocations/{id}/caps" => allocations::credit::cap_member,
        POST "/allocations/{id}/withdrawals" => allocations::credit::take_back,
        POST "/allocations/{id}/end" => allocations::credit::move_end,
        GET "/categories" => allocations::categories::page,
        POST "/categories" => allocations::categories::cap,

        GET "/projects" => projects::list::page,
        GET "/projects/{name}" => projects::page::page,
        GET "/projects/{name}/users.csv" => usage::csv::project_users,
        GET "/projects/{name}/days.csv" => usage::csv::project_days,
        GET "/projects/{name}/settings" => projects::settings::page,
        POST "/projects/{name}/settings" => projects::settings::describe,
        POST "/projects/{name}/members" => projects::settings::add_member,

        GET "/jobs" => jobs::list::page,
        GET "/jobs.csv" => jobs::list::csv,
        GET "/jobs/{id}" => jobs::page::page,
        POST "/jobs/{id}/refunds" => jobs::page::refund,
        GET "/refusals" => refusals::list,
        GET "/refusals/{id}" => refusals::page,
        GET "/queue" => queue::page,
        GET "/api-reference" => api_reference::page,
        GET "/plan" => plan::page::page,

        GET "/partitions" => partitions::list::page,
        GET "/partitions/{id}" => partitions::page::page,
        POST "/partitions/{id}/resource" => partitions::page::confirm,
        POST "/partitions/{id}/description" => partitions::page::describe,
        GET "/factors" => partitions::factors::page,
        POST "/factors" => partitions::factors::set,
        POST "/clusters/{id}/mode" => partitions::list::set_mode,
        POST "/clusters/{id}/name" => partitions::list::rename_cluster,

        GET "/people" => people::list,
        POST "/people" => people::add,
        GET "/people/{name}" => people::page,
        POST "/people/{name}" => people::describe,
        POST "/people/{name}/link" => people::issue_link,
        POST "/people/{name}/run-as" => run_as::begin,
        POST "/run-as/stop" => run_as::stop,
        GET "/journal" => run_as::journal,
    };
    if is_demo {
        routes.extend(routes! { POST "/demo/sign-in" => sign_in::as_demo_person, });
    }
    routes
}

/// The method and path of each page, form and server function.
pub fn route_list(is_demo: bool) -> Vec<(Method, &'static str)> {
    let pages = routes(is_demo).into_iter().map(|(method, path, _)| (method, path));
    pages.chain(server_fn_paths().map(|(path, method)| (method, path))).collect()
}

/// Needs a session layer around it.
pub fn router(site: Site) -> Router {
    let site = Arc::new(site);
    let mut router = Router::new();
    for (method, path, handler) in routes(!site.demo_people.is_empty()) {
        let site = site.clone();
        let method = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        router = router.route(path, on(method, move |request| answer(site, request, handler)));
    }
    for (path, _) in server_fn_paths() {
        let site = site.clone();
        router = router.route(path, post(move |request| call_server_function(site, request)));
    }
    let missing: Handler = |_| async { Err(Error::NotFound("page")) }.boxed();
    let missing = move |request| answer(site, request, missing);
    router.method_not_allowed_fallback(missing.clone()).fallback(missing)
}

async fn answer(site: Arc<Site>, request: Request, handler: Handler) -> Response {
    let (mut parts, body) = request.into_parts();
    let (visit, arrival) = Visit::receive(site, &mut parts, Some(body)).await;
    let outcome = match arrival {
        Ok(()) => handler(visit.clone()).await,
        Err(error) => Err(error),
    };
    match outcome {
        Ok(response) => response,
        Err(error) => visit.fail(error).await,
    }
}

async fn call_server_function(site: Arc<Site>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let (visit, arrival) = Visit::receive(site, &mut parts, None).await;
    if let Err(error) = arrival.and_then(|()| visit.actor().map(drop)) {
        return (crate::web::status_of(&error), error.to_string()).into_response();
    }
    let context = move || provide_context(visit.clone());
    let request = Request::from_parts(parts, body);
    leptos_axum::handle_server_fns_with_context(context, request).await.into_response()
}
