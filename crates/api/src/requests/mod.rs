//! Requests for credit, deciding them, and the rules that they follow.

mod rules;

use chrono::{DateTime, Months, Utc};
use purser_domain::RequestId;
use purser_service::Result;
use purser_service::requests::read::{self, Request};
use purser_service::requests::{ask, decide, evidence};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::call::Call;
use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct Period {
    /// Now by default.
    starts_at: Option<DateTime<Utc>>,
    /// A year after the start by default.
    ends_at: Option<DateTime<Utc>>,
}

fn id(call: &Call) -> Result<RequestId> {
    call.id::<i32, _>()
}

async fn named(call: &Call) -> Result<Request> {
    read::get(&call.portal, &call.actor, id(call)?).await
}

pub fn routes() -> Vec<Route> {
    [asking(), deciding(), rules::routes()].into_iter().flatten().collect()
}

fn asking() -> Vec<Route> {
    vec![
        route("GET /requests", "List requests", async |call, filter| {
            read::list(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route("POST /requests", "Submit a request, or keep a draft", async |call, new| {
            let id = ask::create(&call.portal, &call.actor, &new).await?;
            read::get(&call.portal, &call.actor, id).await
        }),
        route("GET /requests/{id}", "Read a request", async |call, _: Nothing| named(&call).await),
        route("PUT /requests/{id}", "Replace its terms, and submit it", async |call, revision| {
            ask::revise(&call.portal, &call.actor, id(&call)?, &revision).await?;
            named(&call).await
        }),
        route("POST /requests/{id}/submit", "Submit a draft as it is", async |call, _: Nothing| {
            ask::submit(&call.portal, &call.actor, id(&call)?).await?;
            named(&call).await
        })
        .answers_ok(),
        route(
            "DELETE /requests/{id}",
            "Withdraw it, or delete a draft",
            async |call, _: Nothing| {
                ask::withdraw(&call.portal, &call.actor, id(&call)?).await.map(drop)
            },
        ),
        route(
            "GET /requests/{id}/history",
            "Its states, with the reasons",
            async |call, _: Nothing| {
                read::history(&call.portal, &named(&call).await?).await.map(whole)
            },
        ),
    ]
}

fn deciding() -> Vec<Route> {
    vec![
        route(
            "GET /requests/{id}/evidence",
            "What to weigh it against",
            async |call, _: Nothing| {
                evidence::evidence(&call.portal, &call.actor, &named(&call).await?).await
            },
        ),
        route(
            "POST /requests/{id}/approve",
            "Approve it in full or in part",
            async |call, approval| {
                decide::approve(&call.portal, &call.actor, id(&call)?, &approval).await?;
                named(&call).await
            },
        )
        .answers_ok(),
        route("POST /requests/{id}/request-changes", "Send it back", async |call, why| {
            decide::request_changes(&call.portal, &call.actor, id(&call)?, &why).await?;
            named(&call).await
        })
        .answers_ok(),
        route("POST /requests/{id}/decline", "Decline it", async |call, why| {
            decide::decline(&call.portal, &call.actor, id(&call)?, &why).await?;
            named(&call).await
        })
        .answers_ok(),
        route("POST /decisions", "Decide several requests alike", async |call, all| {
            decide::several(&call.portal, &call.actor, &all).await
        })
        .answers_ok(),
        route(
            "GET /commitments",
            "How much of the machine is promised",
            async |call, period: Period| {
                let from = period.starts_at.unwrap_or(call.portal.now());
                let until =
                    period.ends_at.or(from.checked_add_months(Months::new(12))).unwrap_or(from);
                evidence::commitments(&call.portal, &call.actor, from..until).await.map(whole)
            },
        ),
    ]
}
