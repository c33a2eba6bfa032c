//! Routes for single tickets, their messages and their attachments.

mod desk;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use purser_domain::RunId;
use purser_service::ledger::credit::Movement;
use purser_service::tickets::{
    context, conversation, delivery, files, merges, open, preview, queue, read, splits, triage,
    viewers,
};
use purser_service::upload::Upload;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::route::{Nothing, Reply, Route, route, whole};

#[derive(Serialize, JsonSchema)]
struct Saved {
    id: i64,
}

#[derive(Serialize, JsonSchema)]
struct SavedMessage {
    id: i64,
    /// After a consultant's reply: who of those who asked gets no mail, and why.
    not_mailed: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct FileName {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct TicketRefund {
    run: RunId,
    #[serde(flatten)]
    movement: Movement,
}

struct Download(Upload);

impl Reply for Download {
    const MEDIA_TYPE: Option<&str> = Some("application/octet-stream");
    type Body = String;
    fn respond(self, status: StatusCode) -> Response {
        (status, self.0.download_headers(), self.0.content).into_response()
    }
}

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        route(
            "GET /tickets",
            "List or search the tickets that you may read",
            async |call, filter| {
                queue::list(&call.portal, &call.actor, &filter, &call.paging()?).await
            },
        )
        .paged(),
        route(
            "GET /tickets/{id}/viewers",
            "The other consultants who have it open",
            async |call, _: Nothing| {
                viewers::others(&call.portal, &call.actor, call.id::<i64, i64>()?).await.map(whole)
            },
        ),
        route("POST /tickets", "Open a ticket", async |call, new| {
            let id = open::open(&call.portal, &call.actor, &new).await?;
            read::get(&call.portal, &call.actor, id).await
        }),
        route(
            "POST /tickets/preview",
            "What a ticket would carry, and what may answer it",
            async |call, new| preview::preview(&call.portal, &call.actor, &new).await,
        )
        .only_asks(),
        route("GET /tickets/{id}", "Read a ticket with its messages", async |call, _: Nothing| {
            read::get(&call.portal, &call.actor, call.id::<i64, _>()?).await
        }),
        route(
            "PATCH /tickets/{id}",
            "Resolve, reopen, share, assign or sort it",
            async |call, change| {
                let id = call.id::<i64, _>()?;
                triage::change(&call.portal, &call.actor, id, &change).await?;
                read::get(&call.portal, &call.actor, id).await
            },
        ),
        route(
            "POST /tickets/{id}/messages",
            "Reply, or add an internal note",
            async |call, new: conversation::NewMessage| {
                let (portal, actor, ticket) = (&call.portal, &call.actor, call.id::<i64, _>()?);
                let id = conversation::reply(portal, actor, ticket, &new).await?;
                let not_mailed = match new.internal {
                    true => None,
                    false => delivery::not_mailed(portal, actor, &[ticket]).await?,
                };
                Ok(SavedMessage { id, not_mailed })
            },
        ),
        route(
            "GET /tickets/{id}/context",
            "The requester's jobs, refusals, balances and tickets",
            async |call, _: Nothing| {
                context::get(&call.portal, &call.actor, call.id::<i64, _>()?).await
            },
        ),
        route(
            "POST /tickets/{id}/refunds",
            "Refund a job, and tell the requester",
            async |call, refund: TicketRefund| {
                context::refund(
                    &call.portal,
                    &call.actor,
                    call.id::<i64, _>()?,
                    refund.run,
                    &refund.movement,
                )
                .await
            },
        ),
        route("POST /tickets/{id}/merge", "Merge it into another", async |call, merge| {
            merges::merge(&call.portal, &call.actor, call.id::<i64, _>()?, &merge).await
        }),
        route(
            "POST /tickets/{id}/unmerge",
            "Undo its merge into another",
            async |call, _: Nothing| {
                merges::undo(&call.portal, &call.actor, call.id::<i64, _>()?).await
            },
        ),
        route("POST /tickets/{id}/split", "Move messages to a new ticket", async |call, split| {
            Ok(Saved {
                id: splits::split(&call.portal, &call.actor, call.id::<i64, _>()?, &split).await?,
            })
        }),
        route(
            "POST /attachments",
            "Upload a file of up to 10 MiB for a message",
            async |call, _: Nothing| {
                let file =
                    Upload { name: call.query::<FileName>()?.name, content: call.bytes().to_vec() };
                files::upload(&call.portal, &call.actor, None, &file).await
            },
        )
        .takes_a_file::<FileName>(10),
        route(
            "GET /attachments/{id}",
            "Download a file, as application/octet-stream",
            async |call, _: Nothing| {
                files::download(&call.portal, &call.actor, call.id::<i64, _>()?).await.map(Download)
            },
        ),
    ];
    routes.extend(desk::routes());
    routes
}
