//! Purser's pages, rendered on the server, and the islands that also run in the browser.

#![recursion_limit = "256"]

/// Modules that the browser never gets.
macro_rules! server_only {
    ($($item:item)*) => { $(#[cfg(feature = "ssr")] $item)* };
}

mod chart;
mod estimates;
mod lab;
mod plan;
mod requests;
mod tickets;
mod ui;
mod why;

server_only! {
    mod accounts;
    mod allocations;
    mod api_reference;
    mod bills;
    mod home;
    mod jobs;
    mod members;
    mod notices;
    mod organisations;
    mod outputs;
    mod overviews;
    mod partitions;
    mod projects;
    mod queue;
    mod refusals;
    mod reporting;
    mod reservations;
    mod routes;
    mod rules;
    mod search;
    mod status;
    mod storage;
    mod usage;
    mod web;

    pub use routes::{route_list, router};
    pub use web::{DemoPerson, LateCookie, SIGNED_IN, Site, bare_failure};
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_islands();
}
