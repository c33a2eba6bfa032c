//! One search over jobs, projects, people, tickets and articles.

use purser_service::search::{self, SearchText};

use crate::route::{Route, route, whole};

pub fn routes() -> Vec<Route> {
    vec![route(
        "GET /search",
        "Find a job, project, person, ticket or article",
        async |call, text: SearchText| {
            search::search(&call.portal, &call.actor, &text.q).await.map(whole)
        },
    )]
}
