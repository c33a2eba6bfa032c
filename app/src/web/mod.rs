//! What every handler shares: the request, the page around its view, forms, links and CSV.

mod bare_failure;
pub mod centre;
pub mod csv;
mod failure;
mod fields;
pub mod in_place;
pub mod link;
mod long_csv;
mod multipart;
mod page_request;
mod routing;
mod session;
mod shell;
mod stale;
mod submission;
mod wrong_days;
pub mod zone;

pub use bare_failure::bare_failure;
pub use failure::status_of;
pub use fields::{Fields, local_moment};
pub use long_csv::long_csv;
pub use page_request::PageRequest;
use purser_service::Portal;
pub(crate) use routing::routes;
pub use routing::{Handler, Route};
pub use session::{ENDS_AT, SIGNED_IN};
pub use shell::{Section, rendering};
pub use stale::{Defaults, FreshField, Freshness, GROUNDS, SHOWN, digests};
pub use submission::{BACK, CONFIRMED, FILTER, FORM, RETRY_KEY, RETURN_TO, Returned};

pub struct Site {
    pub portal: Portal,
    /// The folder from which styles, script and wasm are served.
    pub assets: String,
    /// The OpenAPI document that the API reference page shows.
    pub openapi: fn() -> &'static str,
    /// Those who can sign in with one click. Empty except in the demo.
    pub demo_people: Vec<DemoPerson>,
}

/// In a response's extensions: a cookie that is to be set after the session's.
#[derive(Clone)]
pub struct LateCookie(pub String);

#[derive(Clone)]
pub struct DemoPerson {
    pub role: &'static str,
    pub user: &'static str,
    pub about: &'static str,
}
