//! The `routes!` macro, with which a feature lists its paths and their handlers.

use axum::http::Method;
use axum::response::Response;
use futures_util::future::BoxFuture;
use purser_service::Result;

use super::PageRequest;

pub type Handler = fn(PageRequest) -> BoxFuture<'static, Result<Response>>;
pub type Route = (Method, &'static str, Handler);

macro_rules! routes {
    ($($method:ident $path:literal => $handler:path,)+) => {
        vec![$((
            axum::http::Method::$method,
            $path,
            (|request| Box::pin($handler(request))) as $crate::web::Handler,
        )),+]
    };
}
pub(crate) use routes;
