//! Routes for notices, each person's mail preferences, and the outbox.

use std::collections::BTreeMap;

use purser_service::mail::{outbox, switch};
use purser_service::notices::preferences::{self, Delivery};
use purser_service::notices::{Topic, inbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::route::{Nothing, Route, route};

#[derive(Deserialize, JsonSchema)]
struct ReadNotices {
    /// The id of the newest that was seen. By default all are marked.
    up_to: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
struct PreferencesChange {
    /// Those that are left out stay as they are.
    topics: BTreeMap<Topic, Delivery>,
}

#[derive(Serialize, JsonSchema)]
struct Retried {
    letters: i64,
}

#[derive(Serialize, JsonSchema)]
struct TestLetter {
    to: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /notices", "List your notices", async |call, filter| {
            inbox::list(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route("POST /notices/{id}/read", "Mark one as read", async |call, _: Nothing| {
            inbox::open(&call.portal, &call.actor, call.id::<i64, _>()?).await.map(drop)
        }),
        route("POST /notices/read", "Mark all as read", async |call, seen: ReadNotices| {
            inbox::read_all(&call.portal, &call.actor, seen.up_to).await
        }),
        route("GET /notices/settings", "Read what is mailed to you", async |call, _: Nothing| {
            preferences::get(&call.portal, &call.actor).await
        }),
        route(
            "PATCH /notices/settings",
            "Have topics mailed at once, daily or never",
            async |call, change: PreferencesChange| {
                preferences::set(&call.portal, &call.actor, &change.topics).await?;
                preferences::get(&call.portal, &call.actor).await
            },
        ),
        route("GET /mail", "Whether mail is on, and what waits", async |call, _: Nothing| {
            switch::status(&call.portal, &call.actor).await
        }),
        route("GET /mail/preview", "What would go out", async |call, _: Nothing| {
            switch::preview(&call.portal, &call.actor).await
        }),
        route("PUT /mail", "Switch mail off, or on after a preview", async |call, change| {
            switch::set(&call.portal, &call.actor, &change).await
        }),
        route("GET /mail/outbox", "List letters, without their text", async |call, filter| {
            outbox::list(&call.portal, &call.actor, &filter, &call.paging()?).await
        })
        .paged(),
        route("POST /mail/retry", "Try unsent letters again now", async |call, _: Nothing| {
            Ok(Retried { letters: outbox::retry(&call.portal, &call.actor).await? })
        })
        .answers_ok(),
        route("POST /mail/test", "Send yourself a test", async |call, _: Nothing| {
            Ok(TestLetter { to: outbox::send_test(&call.portal, &call.actor).await? })
        })
        .answers_ok(),
    ]
}
