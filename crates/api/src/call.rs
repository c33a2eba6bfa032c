//! One authenticated request.

use axum::Json;
use axum::body::{Bytes, to_bytes};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use purser_service::accounts::tokens;
use purser_service::paging::Paging;
use purser_service::{Actor, Error, Portal, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

const MAX_BODY_BYTES: usize = 1024 * 1024;

pub struct Call {
    pub portal: Portal,
    pub actor: Actor,
    parameter: Option<String>,
    query: String,
    body: Bytes,
}

impl Call {
    pub async fn receive(portal: Portal, request: Request) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let authorization =
            parts.headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
        let actor = match authorization.and_then(|it| it.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                tokens::authenticate(&portal, token.trim()).await?
            }
            _ => return Err(Error::NotSignedIn),
        };
        let parameters = RawPathParams::from_request_parts(&mut parts, &()).await.ok();
        let too_long = |_| Error::invalid("", "Send a body of at most 1 MiB");
        Ok(Self {
            portal,
            actor,
            parameter: parameters.and_then(|it| Some(it.iter().next()?.1.to_owned())),
            query: parts.uri.query().unwrap_or_default().to_owned(),
            body: to_bytes(body, MAX_BODY_BYTES).await.map_err(too_long)?,
        })
    }

    pub fn id<T: std::str::FromStr>(&self) -> Result<T> {
        self.parameter.as_deref().and_then(|it| it.parse().ok()).ok_or(Error::NotFound("route"))
    }

    /// The part of the query that `T` knows. An empty value is one that was not given.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let given: Vec<&str> = self.query.split('&').filter(|it| !it.ends_with('=')).collect();
        let given = given.join("&");
        decode(serde_urlencoded::Deserializer::new(form_urlencoded::parse(given.as_bytes())))
    }

    pub fn paging(&self) -> Result<Paging> {
        self.query()
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        decode(&mut serde_json::Deserializer::from_slice(&self.body))
    }
}

/// Names the field that could not be read.
fn decode<'a, T: Deserialize<'a>>(source: impl serde::Deserializer<'a>) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (path, message) = (error.path().to_string(), error.inner().to_string());
        let missing = message.strip_prefix("missing field `").and_then(|it| it.split('`').next());
        match (missing, path.as_str()) {
            (Some(field), _) => Error::invalid(field, format!("Give {field}")),
            (None, "." | "?") => Error::invalid("", format!("Send a JSON object: {message}")),
            (None, field) => Error::invalid(field, format!("Correct {field}: {message}")),
        }
    })
}

pub fn ok(reply: impl Serialize) -> Result<Response> {
    Ok(Json(reply).into_response())
}

pub fn created(reply: impl Serialize) -> Result<Response> {
    Ok((StatusCode::CREATED, Json(reply)).into_response())
}

pub async fn whoami(call: Call) -> Result<Response> {
    let actor = &call.actor;
    ok(json!({ "user": actor.name, "full_name": actor.full_name, "roles": actor.roles() }))
}
