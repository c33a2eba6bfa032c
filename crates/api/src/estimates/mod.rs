//! Routes that estimate when a job would start, and what would make it start sooner.

use purser_service::estimates::{campaigns, planner, queued, scorecard};

use crate::route::{Nothing, Route, route, whole};

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "POST /estimates",
            "A job's cost, likely start and alternatives",
            async |call, job| planner::estimate(&call.portal, &call.actor, &job).await,
        )
        .only_asks(),
        route(
            "POST /estimates/campaigns",
            "Compare ways to run many tasks",
            async |call, tasks| campaigns::compare(&call.portal, &call.actor, &tasks).await,
        )
        .only_asks(),
        route(
            "GET /estimates/scorecard",
            "How the estimates turned out",
            async |call, _: Nothing| scorecard::list(&call.portal, &call.actor).await.map(whole),
        ),
        route(
            "GET /clusters/{name}/estimates",
            "When the waiting jobs will start",
            async |call, filter| {
                queued::waiting(&call.portal, &call.actor, call.name(), &filter, &call.paging()?)
                    .await
            },
        )
        .paged(),
        route(
            "GET /clusters/{name}/gaps",
            "Shapes of job that start at once",
            async |call, _: Nothing| queued::gaps(&call.portal, &call.actor, call.name()).await,
        ),
    ]
}
