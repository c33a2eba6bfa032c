//! The policy lab: what a change to the scheduler or the machine would do.

use purser_domain::lab::Question;
use purser_service::lab;

use crate::route::{Nothing, Route, route};

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "GET /clusters/{name}/lab",
            "Read what the policy lab knows of a cluster",
            async |call, _: Nothing| lab::setup(&call.portal, &call.actor, call.name()).await,
        ),
        route("GET /experiments", "List the policy lab's experiments", async |call, _: Nothing| {
            lab::list(&call.portal, &call.actor, &call.paging()?).await
        })
        .paged(),
        route(
            "POST /experiments",
            "Begin an experiment in the background",
            async |call, question: Question| {
                let id = lab::create(&call.portal, &call.actor, &question).await?;
                lab::get(&call.portal, &call.actor, id).await
            },
        ),
        route(
            "GET /experiments/{id}",
            "Read its progress, and then its comparison",
            async |call, _: Nothing| {
                lab::get(&call.portal, &call.actor, call.id::<i32, i32>()?).await
            },
        ),
        route(
            "POST /experiments/{id}/cancel",
            "Cancel it, unless it is over",
            async |call, _: Nothing| {
                lab::cancel(&call.portal, &call.actor, call.id::<i32, i32>()?).await
            },
        )
        .answers_ok(),
    ]
}
