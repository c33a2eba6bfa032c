//! Defines routes. Their OpenAPI description comes from the handler's types, so it cannot drift.

use std::any::TypeId;
use std::collections::BTreeMap;

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use purser_service::paging::{Page, Paging};
use purser_service::{Error, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::call::Call;

const USUAL_BODY_BYTES: usize = 1024 * 1024;
const STRANGERS_BODY_BYTES: usize = 64 * 1024;

type Describe = fn(&mut SchemaGenerator) -> Schema;
type Handler = Box<dyn Fn(Call, StatusCode) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub status: StatusCode,
    /// The schema of the query for a GET, and otherwise of the body.
    pub input: Option<Describe>,
    pub reply: Option<Describe>,
    pub is_paged: bool,
    pub is_repeatable: bool,
    pub changes_something: bool,
    /// It takes no credentials.
    pub is_for_anyone: bool,
    pub max_body_bytes: usize,
    /// Its body is a file, and its limit holds for every caller.
    pub takes_a_file: bool,
    /// Of a reply that is not JSON.
    pub media_type: Option<&'static str>,
    /// Its reply goes on for long, so it has to check the caller again.
    pub is_lasting: bool,
    /// The fields that its body may have, or `None` for any. A mistyped one must not pass for one
    /// that was left out: that could lift a cap, or stop enforcing a whole cluster.
    fields: Option<Vec<String>>,
    /// The parameters that its query may have. A mistyped filter must not give the whole list.
    parameters: Vec<String>,
    handler: Handler,
}

/// What a handler returns.
pub trait Reply: Send + 'static {
    const IS_REPEATABLE: bool = false;
    const MEDIA_TYPE: Option<&str> = None;
    type Body: JsonSchema + 'static;
    fn respond(self, status: StatusCode) -> Response;
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for T {
    type Body = T;
    fn respond(self, status: StatusCode) -> Response {
        if status == StatusCode::NO_CONTENT {
            status.into_response()
        } else {
            (status, Json(self)).into_response()
        }
    }
}

/// A reply with a flag for whether it was just created: 201 if so, and 200 for a repeat.
pub struct Repeatable<T>(pub T, pub bool);

impl<T: Serialize + JsonSchema + Send + 'static> Reply for Repeatable<T> {
    const IS_REPEATABLE: bool = true;
    type Body = T;
    fn respond(self, status: StatusCode) -> Response {
        self.0.respond(if self.1 { status } else { StatusCode::OK })
    }
}

/// Wraps a list that is always short as a single page.
pub fn whole<T>(items: Vec<T>) -> Page<T> {
    Page { items, next: None }
}

/// `call` is a method and a path, such as `GET /allocations`. A POST creates unless told otherwise.
pub fn route<Input, Output, Work>(
    call: &'static str,
    summary: &'static str,
    handle: impl Fn(Call, Input) -> Work + Copy + Send + Sync + 'static,
) -> Route
where
    Input: DeserializeOwned + JsonSchema + Send + 'static,
    Output: Reply,
    Work: Future<Output = Result<Output>> + Send + 'static,
{
    let (method, path) = call.split_once(' ').expect("a method and a path");
    let method: Method = method.parse().expect("a method");
    let has_input = TypeId::of::<Input>() != TypeId::of::<Nothing>();
    let has_reply = TypeId::of::<Output::Body>() != TypeId::of::<()>();
    let reads_body = has_input && method != Method::GET;
    let input: Describe =
        if reads_body { |schemas| schemas.subschema_for::<Input>() } else { Input::json_schema };
    let mut parameters = if reads_body { Vec::new() } else { field_names::<Input>() };
    // Even single-page lists accept paging, so that a client can read all lists alike.
    if Output::Body::schema_name().ends_with("Page") {
        parameters.extend(field_names::<Paging>());
    }
    Route {
        status: match method {
            _ if !has_reply => StatusCode::NO_CONTENT,
            Method::POST => StatusCode::CREATED,
            _ => StatusCode::OK,
        },
        input: has_input.then_some(input),
        reply: has_reply.then_some(|schemas| schemas.subschema_for::<Output::Body>()),
        is_paged: false,
        is_repeatable: Output::IS_REPEATABLE,
        changes_something: method != Method::GET,
        is_for_anyone: false,
        max_body_bytes: USUAL_BODY_BYTES,
        takes_a_file: false,
        fields: reads_body.then(field_names::<Input>),
        parameters,
        media_type: Output::MEDIA_TYPE,
        is_lasting: false,
        handler: Box::new(move |call, status| {
            Box::pin(async move {
                let input = if reads_body { call.large_json().await? } else { call.query()? };
                Ok(handle(call, input).await?.respond(status))
            })
        }),
        method,
        path,
        summary,
    }
}

fn field_names<T: JsonSchema>() -> Vec<String> {
    let schema = T::json_schema(&mut SchemaGenerator::default());
    let properties = schema.get("properties").and_then(serde_json::Value::as_object);
    properties.into_iter().flat_map(|fields| fields.keys().cloned()).collect()
}

impl Route {
    /// Accepts unknown fields in the body, because a cluster's tools may be newer than the portal.
    pub fn ignores_unknown_fields(self) -> Self {
        Self { fields: None, ..self }
    }

    /// Lets the route take `cursor` and `limit`.
    pub fn paged(mut self) -> Self {
        self.parameters.extend(field_names::<Paging>());
        self.parameters.sort_unstable();
        self.parameters.dedup();
        Self { is_paged: true, ..self }
    }

    /// Answers 200 instead of 201, for a POST that creates nothing with an id.
    pub fn answers_ok(self) -> Self {
        Self { status: StatusCode::OK, ..self }
    }

    /// Marks a POST as read-only: it is a POST only because its question needs a body.
    pub fn only_asks(self) -> Self {
        Self { changes_something: false, ..self.answers_ok() }
    }

    pub fn lasting(self) -> Self {
        Self { is_lasting: true, ..self }
    }

    pub fn for_anyone(self) -> Self {
        Self { is_for_anyone: true, max_body_bytes: STRANGERS_BODY_BYTES, ..self }
    }

    pub fn up_to_mib(self, mib: usize) -> Self {
        Self { max_body_bytes: mib * 1024 * 1024, ..self }
    }

    /// The body is the file itself, and `Query` is what the query holds.
    pub fn takes_a_file<Query: JsonSchema>(self, mib: usize) -> Self {
        let (input, parameters) = (Some(Query::json_schema as Describe), field_names::<Query>());
        Self { takes_a_file: true, input, parameters, ..self.up_to_mib(mib) }
    }

    pub async fn answer(&self, call: Call) -> Result<Response> {
        refuse_unknown(call.query_names(), &self.parameters, "query parameters")?;
        if let Some(known) = &self.fields {
            let given: BTreeMap<String, IgnoredAny> = call.json()?;
            refuse_unknown(given.into_keys(), known, "fields")?;
        }
        (self.handler)(call, self.status).await
    }
}

fn refuse_unknown(
    mut given: impl Iterator<Item = String>,
    known: &[String],
    what: &str,
) -> Result<()> {
    let Some(unknown) = given.find(|name| !known.contains(name)) else { return Ok(()) };
    let unknown: String = unknown.chars().take(128).collect();
    let remedy = match known {
        [] => format!("Remove {unknown:?}. This route has no {what}"),
        _ => format!("Remove {unknown:?}. The {what} are {}", known.join(", ")),
    };
    Err(Error::invalid(&unknown, remedy))
}
