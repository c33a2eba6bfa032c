//! Allocations, the credit that moves between them, and the ledger behind them.

use chrono::{DateTime, Utc};
use purser_domain::AllocationId;
use purser_service::ledger::credit::Movement;
use purser_service::ledger::{allocate, amend, credit, outage, overdraft};
use purser_service::queries::allocations::Allocation;
use purser_service::queries::usage::Scope;
use purser_service::queries::{allocations, entries, statement, usage};
use purser_service::{Result, audit};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::Call;
use crate::route::{Nothing, Route, route};

#[derive(Deserialize, JsonSchema)]
struct Transfer {
    to: AllocationId,
    #[serde(flatten)]
    movement: Movement,
}

#[derive(Deserialize, JsonSchema)]
struct Overdraft {
    /// It counts for jobs that start before this.
    until: DateTime<Utc>,
    #[serde(flatten)]
    movement: Movement,
}

fn id(call: &Call) -> Result<AllocationId> {
    call.id::<i32, _>()
}

async fn named(call: &Call) -> Result<Allocation> {
    allocations::get(&call.portal, &call.actor, id(call)?).await
}

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "GET /allocations-at-risk",
            "Those that will run out or go unused",
            async |call, _: Nothing| {
                purser_service::queries::at_risk::get(&call.portal, &call.actor).await
            },
        ),
        route("GET /allocations", "List allocations with their balances", async |call, filter| {
            allocations::list(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route(
            "POST /allocations",
            "Create an allocation with its first grant",
            async |call, new| {
                let id = allocate::create(&call.portal, &call.actor, &new).await?;
                allocations::get(&call.portal, &call.actor, id).await
            },
        ),
        route("GET /allocations/{id}", "Read an allocation", async |call, _: Nothing| {
            named(&call).await
        }),
        route("PATCH /allocations/{id}", "Change its end or category", async |call, change| {
            amend::amend(&call.portal, &call.actor, id(&call)?, &change).await?;
            named(&call).await
        }),
        route(
            "DELETE /allocations/{id}",
            "End it now; its entries stay",
            async |call, _: Nothing| amend::retire(&call.portal, &call.actor, id(&call)?).await,
        ),
        route("GET /allocations/{id}/usage", "Debits and holds by user", async |call, days| {
            usage::by_user(&call.portal, &call.actor, Scope::Allocation(&named(&call).await?), days)
                .await
        }),
        route("GET /allocations/{id}/statement", "Its statement", async |call, days| {
            statement::statement(&call.portal, &call.actor, &named(&call).await?, days).await
        }),
        route("POST /allocations/{id}/grants", "Grant credit", async |call, grant| {
            credit::grant(&call.portal, &call.actor, id(&call)?, &grant).await?;
            named(&call).await
        }),
        route(
            "POST /allocations/{id}/withdrawals",
            "Take back unused credit",
            async |call, taken| {
                credit::take_back(&call.portal, &call.actor, id(&call)?, &taken).await?;
                named(&call).await
            },
        ),
        route(
            "POST /allocations/{id}/transfers",
            "Give credit to another",
            async |call, transfer: Transfer| {
                credit::transfer(
                    &call.portal,
                    &call.actor,
                    (id(&call)?, transfer.to),
                    &transfer.movement,
                )
                .await?;
                named(&call).await
            },
        ),
        route(
            "POST /allocations/{id}/overdrafts",
            "Allow an overdraft",
            async |call, terms: Overdraft| {
                overdraft::grant(
                    &call.portal,
                    &call.actor,
                    id(&call)?,
                    terms.until,
                    &terms.movement,
                )
                .await?;
                named(&call).await
            },
        ),
        route("PATCH /overdrafts/{id}", "Lower, shorten or withdraw it", async |call, to| {
            let of = overdraft::lower(&call.portal, &call.actor, call.id::<i32, _>()?, &to).await?;
            allocations::get(&call.portal, &call.actor, of).await
        }),
        route(
            "POST /outage-refunds/preview",
            "What refunding an outage would give back",
            async |call, outage| outage::preview(&call.portal, &call.actor, &outage).await,
        )
        .only_asks(),
        route(
            "POST /outage-refunds",
            "Refund the jobs that an outage hit",
            async |call, outage| outage::refund(&call.portal, &call.actor, &outage).await,
        )
        .answers_ok(),
        route(
            "GET /entries",
            "List the ledger's entries, newest first",
            async |call, _: Nothing| {
                entries::list(&call.portal, &call.actor, &call.paging()?).await
            },
        )
        .paged(),
        route(
            "GET /audit",
            "Recompute every balance from the entries",
            async |call, _: Nothing| audit::audit(&call.portal, &call.actor).await,
        ),
    ]
}
