//! Routes to request and decide reservations, and for the agent that makes them in Slurm.

use purser_domain::ReservationId;
use purser_domain::reservation::Grants;
use purser_service::Result;
use purser_service::reservations::read::{self, Reservation};
use purser_service::reservations::{
    ask, cancel, capacity, decide, feed, impact, orders, quote, rules,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::route::{Nothing, Repeatable, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct ReservationUsers {
    /// None for the whole project.
    users: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct FeedAddress {
    url: String,
}

fn id(call: &Call) -> Result<ReservationId> {
    call.id::<i32, _>()
}

async fn named(call: &Call) -> Result<Reservation> {
    read::get(&call.portal, &call.actor, id(call)?).await
}

pub fn routes() -> Vec<Route> {
    [asking(), deciding(), site()].into_iter().flatten().collect()
}

fn asking() -> Vec<Route> {
    vec![
        route("GET /reservations", "List reservations", async |call, filter| {
            read::list(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route("POST /reservations", "Ask for nodes at a time", async |call, new| {
            let (id, is_new) = ask::create(&call.portal, &call.actor, &new).await?;
            Ok(Repeatable(read::get(&call.portal, &call.actor, id).await?, is_new))
        }),
        route(
            "POST /reservation-quotes",
            "What one would cost, and whether it is free",
            async |call, new| quote::quote(&call.portal, &call.actor, &new).await,
        )
        .only_asks(),
        route(
            "POST /reservation-impacts",
            "How much one would delay other jobs",
            async |call, new| impact::of_new(&call.portal, &call.actor, &new).await,
        )
        .only_asks(),
        route(
            "GET /reservation-calendar",
            "The free nodes of a partition",
            async |call, question| capacity::calendar(&call.portal, &call.actor, &question).await,
        ),
        route("GET /reservations/{id}", "Read a reservation", async |call, _: Nothing| {
            named(&call).await
        }),
        route(
            "GET /reservations/{id}/history",
            "What has happened to it",
            async |call, _: Nothing| {
                read::history(&call.portal, &call.actor, &named(&call).await?).await.map(whole)
            },
        ),
        route(
            "PUT /reservations/{id}/users",
            "Say who may use it",
            async |call, new: ReservationUsers| {
                ask::set_users(&call.portal, &call.actor, id(&call)?, &new.users).await?;
                named(&call).await
            },
        ),
        route(
            "POST /reservations/{id}/accept",
            "Accept the proposed time",
            async |call, answer| {
                decide::accept(&call.portal, &call.actor, id(&call)?, &answer).await?;
                named(&call).await
            },
        )
        .answers_ok(),
        route(
            "POST /reservations/{id}/reject",
            "Turn the proposed time down",
            async |call, answer| {
                decide::reject(&call.portal, &call.actor, id(&call)?, &answer).await?;
                named(&call).await
            },
        )
        .answers_ok(),
        route(
            "POST /reservations/{id}/cancel",
            "Withdraw or cancel it, or one block",
            async |call, terms| cancel::cancel(&call.portal, &call.actor, id(&call)?, &terms).await,
        )
        .answers_ok(),
        route(
            "POST /me/calendar",
            "Make a new address for one's iCalendar feed",
            async |call, _: Nothing| {
                Ok(FeedAddress { url: feed::new_address(&call.portal, &call.actor).await? })
            },
        )
        .answers_ok(),
    ]
}

fn deciding() -> Vec<Route> {
    vec![
        route(
            "GET /reservations/{id}/impact",
            "Its simulated effect on others, while it waits",
            async |call, _: Nothing| impact::get(&call.portal, &call.actor, id(&call)?).await,
        ),
        route(
            "POST /reservations/{id}/approve",
            "Approve it, and hold its price",
            async |call, decision| {
                decide::approve(&call.portal, &call.actor, id(&call)?, &decision).await?;
                named(&call).await
            },
        )
        .answers_ok(),
        route("POST /reservations/{id}/decline", "Decline it", async |call, decision| {
            decide::decline(&call.portal, &call.actor, id(&call)?, &decision).await?;
            named(&call).await
        })
        .answers_ok(),
        route("POST /reservations/{id}/propose", "Propose another time", async |call, proposal| {
            decide::propose(&call.portal, &call.actor, id(&call)?, &proposal).await?;
            named(&call).await
        })
        .answers_ok(),
        route(
            "POST /reservations/{id}/refund",
            "Give back some of its charge",
            async |call, refund| {
                cancel::refund(&call.portal, &call.actor, id(&call)?, &refund).await?;
                named(&call).await
            },
        )
        .answers_ok(),
    ]
}

fn site() -> Vec<Route> {
    vec![
        route("GET /reservation-rules", "The site's rules", async |call, _: Nothing| {
            rules::get(&call.portal).await
        }),
        route("PUT /reservation-rules", "Set the site's rules", async |call, new| {
            rules::set(&call.portal, &call.actor, new).await
        }),
        route(
            "GET /clusters/{name}/reservation-orders",
            "What the agent is to make in Slurm",
            async |call, _: Nothing| {
                orders::list(&call.portal, &call.actor, call.name()).await.map(whole)
            },
        ),
        route(
            "PUT /clusters/{name}/reservation-grants",
            "What the agent has read back",
            async |call, report: Grants| {
                orders::report(&call.portal, &call.actor, call.name(), &report.grants).await
            },
        )
        .ignores_unknown_fields()
        .up_to_mib(16),
    ]
}
