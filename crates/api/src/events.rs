//! The stream of changes.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use purser_service::events::{self, Interest};

use crate::call::Call;
use crate::route::{Reply, Route, route};

struct Events(Body);

impl Reply for Events {
    const MEDIA_TYPE: Option<&str> = Some("text/event-stream");
    type Body = String;
    fn respond(self, status: StatusCode) -> Response {
        (status, events::HEADERS, self.0).into_response()
    }
}

pub fn routes() -> Vec<Route> {
    let summary = "Follow what changes, as server-sent events";
    let follow = route("GET /events", summary, async |call: Call, mut interest: Interest| {
        let lasting = call.lasting.clone().expect("the route is marked as lasting");
        interest.after = lasting.last_event_id.or(interest.after);
        let identify = move || lasting.clone().identify();
        let stream = events::open(&call.portal, &call.actor, &interest, identify).await?;
        Ok(Events(Body::from_stream(stream)))
    });
    vec![follow.lasting()]
}
