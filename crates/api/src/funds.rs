//! Credit that projects share, bought-in nodes, and monthly cost limits.

use chrono::NaiveDate;
use purser_service::ledger::{amend, pass_down};
use purser_service::projects::{monthly_limit, owned_nodes};
use purser_service::queries::{self, allocations, usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct Retirement {
    last_day: NaiveDate,
}

#[derive(Serialize, JsonSchema)]
struct RecordedNodes {
    id: i32,
}

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "PUT /allocations/{id}/order",
            "Set its name and its place in the order of use",
            async |call, order: amend::OrderOfUse| {
                amend::reorder(&call.portal, &call.actor, call.id::<i32, _>()?, &order).await
            },
        ),
        route(
            "GET /allocations/{id}/projects",
            "What each project has taken from it",
            async |call, _: Nothing| {
                let allocation =
                    allocations::get(&call.portal, &call.actor, call.id::<i32, _>()?).await?;
                usage::by_project(&call.portal, &call.actor, &allocation).await.map(whole)
            },
        ),
        route(
            "POST /allocations/{id}/shares",
            "Pass credit down, and read the allocation that gets it",
            async |call, share: pass_down::Share| {
                let to =
                    pass_down::pass_down(&call.portal, &call.actor, call.id::<i32, _>()?, &share)
                        .await?;
                allocations::get(&call.portal, &call.actor, to).await
            },
        ),
        route(
            "GET /projects/{name}/nodes",
            "The nodes that it bought, and who used them",
            async |call, _: Nothing| {
                queries::owned_nodes::list(&call.portal, &call.actor, call.name()).await.map(whole)
            },
        ),
        route(
            "POST /projects/{name}/nodes",
            "Record nodes that it bought",
            async |call, new: owned_nodes::NewOwnedNodes| {
                Ok(RecordedNodes {
                    id: owned_nodes::add(&call.portal, &call.actor, call.name(), &new).await?,
                })
            },
        ),
        route("PATCH /owned-nodes/{id}", "Move their last day", async |call, to: Retirement| {
            owned_nodes::retire(&call.portal, &call.actor, call.id::<i32, _>()?, Some(to.last_day))
                .await
        }),
        route(
            "DELETE /owned-nodes/{id}",
            "Remove a record that was a mistake",
            async |call, _: Nothing| {
                owned_nodes::retire(&call.portal, &call.actor, call.id::<i32, _>()?, None).await
            },
        ),
        route(
            "GET /projects/{name}/monthly-limit",
            "Its cost limit, and how much of it is used",
            async |call, _: Nothing| {
                monthly_limit::get(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "PUT /projects/{name}/monthly-limit",
            "Set or lift its cost limit",
            async |call, new: monthly_limit::NewLimit| {
                monthly_limit::set(&call.portal, &call.actor, call.name(), &new).await?;
                monthly_limit::get(&call.portal, &call.actor, call.name()).await
            },
        ),
    ]
}
