//! The desk as a whole: its queue, its mail, its articles and its settings.

use purser_service::tickets::conversation::{self, NewMessage};
use purser_service::tickets::triage::{self, TicketChange};
use purser_service::tickets::{
    articles, canned, dashboard, filters, inbound, incidents, settings as desk_settings,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Saved;
use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct ChangeOfMany {
    ids: Vec<i64>,
    change: TicketChange,
}

#[derive(Deserialize, JsonSchema)]
struct ReplyToMany {
    ids: Vec<i64>,
    /// `{name}` stands for each requester.
    body: String,
    seen: Option<i64>,
    state: Option<purser_domain::ticket::TicketState>,
    retry_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Envelope {
    /// The address that the mail was delivered to.
    recipient: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("POST /desk/changes", "Change several tickets", async |call, bulk: ChangeOfMany| {
            triage::change_all(&call.portal, &call.actor, &bulk.ids, &bulk.change).await
        }),
        route("POST /desk/replies", "Answer several tickets", async |call, reply: ReplyToMany| {
            let ReplyToMany { ids, body, seen, state, retry_key } = reply;
            let new = NewMessage { body, seen, state, retry_key, ..NewMessage::default() };
            conversation::reply_to_all(&call.portal, &call.actor, &ids, &new).await
        }),
        route("GET /desk/incidents", "List possible incidents", async |call, _: Nothing| {
            incidents::list(&call.portal, &call.actor).await.map(whole)
        }),
        route("GET /desk/dashboard", "Backlog, times and causes", async |call, query| {
            dashboard::get(&call.portal, &call.actor, query).await
        }),
        route(
            "POST /desk/mail",
            "Deliver a whole mail of up to 50 MiB",
            async |call, _: Nothing| {
                let Envelope { recipient } = call.query()?;
                inbound::receive(&call.portal, &call.actor, call.bytes(), recipient.as_deref())
                    .await
            },
        )
        .takes_a_file::<Envelope>(inbound::MAX_MAIL_BYTES >> 20)
        .answers_ok(),
        route(
            "GET /desk/settings",
            "Read its address, hours and targets",
            async |call, _: Nothing| desk_settings::get(&call.portal, &call.actor).await,
        ),
        route(
            "PUT /desk/settings",
            "Set its address, hours and targets",
            async |call, settings| desk_settings::set(&call.portal, &call.actor, &settings).await,
        ),
        route("GET /desk/canned-replies", "List canned replies", async |call, _: Nothing| {
            canned::list(&call.portal, &call.actor, None).await.map(whole)
        }),
        route("POST /desk/canned-replies", "Save a canned reply", async |call, new| {
            Ok(Saved { id: canned::save(&call.portal, &call.actor, &new).await? })
        }),
        route("DELETE /desk/canned-replies/{id}", "Delete one", async |call, _: Nothing| {
            canned::delete(&call.portal, &call.actor, call.id::<i64, _>()?).await
        }),
        route("GET /desk/filters", "List your saved filters", async |call, _: Nothing| {
            filters::list(&call.portal, &call.actor).await.map(whole)
        }),
        route("POST /desk/filters", "Save a filter", async |call, new| {
            Ok(Saved { id: filters::save(&call.portal, &call.actor, &new).await? })
        }),
        route("DELETE /desk/filters/{id}", "Delete one", async |call, _: Nothing| {
            filters::delete(&call.portal, &call.actor, call.id::<i64, _>()?).await
        }),
        route("GET /articles", "List or search articles", async |call, search| {
            articles::list(&call.portal, &call.actor, &search, &call.paging()?).await
        })
        .paged(),
        route("GET /articles/{id}", "Read an article", async |call, _: Nothing| {
            articles::get(&call.portal, &call.actor, call.id::<i64, _>()?).await
        }),
        route("POST /articles", "Publish an article", async |call, text| {
            Ok(Saved { id: articles::save(&call.portal, &call.actor, None, &text).await? })
        }),
        route("PUT /articles/{id}", "Rewrite an article", async |call, text| {
            articles::save(&call.portal, &call.actor, Some(call.id::<i64, _>()?), &text)
                .await
                .map(drop)
        }),
        route("DELETE /articles/{id}", "Delete an article", async |call, _: Nothing| {
            articles::delete(&call.portal, &call.actor, call.id::<i64, _>()?).await
        }),
    ]
}
