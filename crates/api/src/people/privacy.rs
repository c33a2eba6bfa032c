//! Routes to export or pseudonymise a person's data, and to set how long tickets are kept.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use purser_service::privacy::{export, pseudonyms, retention};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::route::{Nothing, Reply, Route, route};

/// A JSON reply that is streamed while it is read from the database.
struct Streamed(Body);

impl Reply for Streamed {
    type Body = Map<String, Value>;
    fn respond(self, status: StatusCode) -> Response {
        (status, [(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

#[derive(Deserialize, JsonSchema)]
struct RetentionPeriod {
    /// At least 30, or 0 to keep tickets for ever.
    keep_days: i64,
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /users/{name}/export", "Export a person's data", async |call, _: Nothing| {
            let chunks = export::export(&call.portal, &call.actor, call.name()).await?;
            Ok(Streamed(Body::from_stream(chunks)))
        }),
        route(
            "POST /users/{name}/pseudonymise",
            "Replace a person's name for good, or preview that",
            async |call, request| {
                pseudonyms::pseudonymise(&call.portal, &call.actor, call.name(), &request).await
            },
        )
        .answers_ok(),
        route("GET /retention", "How long resolved tickets are kept", async |call, _: Nothing| {
            retention::get(&call.portal, &call.actor).await
        }),
        route("PUT /retention", "Set that period", async |call, period: RetentionPeriod| {
            retention::set(&call.portal, &call.actor, period.keep_days).await
        }),
    ]
}
