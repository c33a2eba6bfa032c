//! Routes that explain why a submission failed, a job waits or a job died.

use purser_service::why::{self, check, habits, overview, rules, troubles};

use crate::route::{Nothing, Route, route, whole};

/// Room for 4 MiB of text with JSON's escapes.
const TEXT_BODY_MIB: usize = 9;

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "POST /explanations",
            "Explain a job by its id, or any pasted text",
            async |call, question| why::ask(&call.portal, &call.actor, question).await,
        )
        .only_asks()
        .up_to_mib(TEXT_BODY_MIB),
        route(
            "POST /script-checks",
            "Check a batch script, and quote its cost",
            async |call, script| check::check(&call.portal, &call.actor, script).await,
        )
        .only_asks()
        .up_to_mib(TEXT_BODY_MIB),
        route(
            "GET /troubles",
            "Your jobs that are stuck, were refused or died",
            async |call, _: Nothing| troubles::own(&call.portal, &call.actor).await.map(whole),
        ),
        route("GET /advice", "Advice from your own recent jobs", async |call, _: Nothing| {
            habits::own(&call.portal, &call.actor).await.map(whole)
        }),
        route(
            "GET /causes",
            "The centre's most frequent causes, and who needs help",
            async |call, _: Nothing| overview::get(&call.portal, &call.actor).await,
        ),
        route(
            "GET /site-rules",
            "List the centre's own messages and advice",
            async |call, _: Nothing| rules::list(&call.portal, &call.actor).await.map(whole),
        ),
        route(
            "POST /site-rules",
            "Add a message or advice of the centre's own",
            async |call, rule| rules::add(&call.portal, &call.actor, rule).await,
        ),
        route("DELETE /site-rules/{id}", "Remove one", async |call, _: Nothing| {
            rules::remove(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
    ]
}
