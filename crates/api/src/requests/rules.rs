//! Routes for the categories of requests, and for exchange rates.

use purser_domain::{Minutes, Resource};
use purser_service::ledger::categories;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct CategoryCap {
    resource: Resource,
    /// `null` lifts it. Storage's is a size: 525,600 for each GiB.
    cap: Option<Minutes>,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /categories", "List categories with their caps", async |call, _: Nothing| {
            categories::list(&call.portal, &call.actor).await.map(whole)
        }),
        route(
            "PUT /categories/{name}",
            "Create a category or set a cap",
            async |call, new: CategoryCap| {
                categories::cap(&call.portal, &call.actor, call.name(), new.resource, new.cap).await
            },
        ),
        route("PUT /categories/{name}/rules", "Replace all of its rules", async |call, rules| {
            categories::save(&call.portal, &call.actor, call.name(), &rules).await
        }),
        route(
            "DELETE /categories/{name}",
            "Remove an unused category",
            async |call, _: Nothing| {
                categories::remove(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "GET /request-rules",
            "Exchange rates and the default storage",
            async |call, _: Nothing| categories::site_rules(&call.portal, &call.actor).await,
        ),
        route("PUT /request-rules", "Change them", async |call, rules| {
            categories::set_site_rules(&call.portal, &call.actor, rules).await
        }),
    ]
}
