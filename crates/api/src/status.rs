//! Maintenance and announcements. `/status.txt` and `/status.ics` give them without credentials.

use purser_service::status::{self, announcements, maintenance};

use crate::route::{Nothing, Route, route, whole};

pub fn routes() -> Vec<Route> {
    vec![
        route(
            "GET /status",
            "Clusters, maintenance and announcements",
            async |call, _: Nothing| status::get(&call.portal).await,
        ),
        route("GET /maintenance", "List what goes on or is to come", async |call, _: Nothing| {
            maintenance::ending_after(&call.portal, call.portal.now()).await.map(whole)
        }),
        route("POST /maintenance", "Schedule maintenance", async |call, new| {
            maintenance::save(&call.portal, &call.actor, None, &new).await
        }),
        route("PUT /maintenance/{id}", "Move, extend or reword it", async |call, new| {
            maintenance::save(&call.portal, &call.actor, Some(call.id::<i32, _>()?), &new).await
        }),
        route(
            "DELETE /maintenance/{id}",
            "Call it off, or end it now",
            async |call, _: Nothing| {
                maintenance::end(&call.portal, &call.actor, call.id::<i32, _>()?).await
            },
        ),
        route("GET /announcements", "List announcements", async |call, _: Nothing| {
            announcements::list(&call.portal, &call.actor).await.map(whole)
        }),
        route("POST /announcements", "Post an announcement", async |call, new| {
            announcements::save(&call.portal, &call.actor, None, &new).await
        }),
        route("PUT /announcements/{id}", "Replace it", async |call, new| {
            announcements::save(&call.portal, &call.actor, Some(call.id::<i32, _>()?), &new).await
        }),
        route("DELETE /announcements/{id}", "Take it down", async |call, _: Nothing| {
            announcements::take_down(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
    ]
}
