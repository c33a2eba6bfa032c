//! Authenticates an API request, and decodes its path, query and body.

use std::net::{IpAddr, SocketAddr};

use axum::body::{Bytes, to_bytes};
use axum::extract::{ConnectInfo, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use futures_util::future::BoxFuture;
use purser_domain::scheduler::RUN_AS_HEADER;
use purser_service::accounts::munge::Munge;
use purser_service::accounts::tokens::TokenUse;
use purser_service::accounts::{run_as, tokens};
use purser_service::paging::Paging;
use purser_service::{Actor, Error, Portal, Power, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::route::Route;

const LARGE_BODY_BYTES: usize = 256 * 1024;

/// Finds out who is calling.
pub struct Gate {
    pub portal: Portal,
    pub munge: Option<Munge>,
}

impl Gate {
    async fn identify(&self, route: &Route, request: &Parts) -> Result<Actor> {
        if route.is_for_anyone {
            return Ok(Actor::stranger());
        }
        let header = |name| {
            request.headers.get(name).map(|header| String::from_utf8_lossy(header.as_bytes()))
        };
        let authorization = header("authorization").unwrap_or_default();
        let (scheme, secret) = authorization.split_once(' ').ok_or(Error::NotSignedIn)?;
        let (method, path) = (
            request.method.as_str(),
            request.uri.path_and_query().map_or("", |path| path.as_str()),
        );
        let actor = match (&*scheme.to_ascii_lowercase(), &self.munge) {
            ("bearer", _) => {
                tokens::authenticate_for(&self.portal, secret.trim(), token_use(route, request))
                    .await?
            }
            ("munge", Some(munge)) => {
                Box::pin(munge.authenticate(&self.portal, secret.trim(), method, path)).await?
            }
            ("munge", None) => {
                return Err(Error::BadCredential(
                    "this portal runs without --munge. Use an API token",
                ));
            }
            _ => return Err(Error::NotSignedIn),
        };
        let Some(user) = header(RUN_AS_HEADER) else { return Ok(actor) };
        let request = format!("{method} {path}");
        let other =
            run_as::run_as(&self.portal, &actor, user.trim(), &request, route.changes_something);
        // Boxed like MUNGE's part, so that the usual request does not carry their state.
        Box::pin(other).await
    }
}

/// Says what a token's scope has to allow for this request.
fn token_use(route: &Route, request: &Parts) -> TokenUse {
    let id = || request.uri.path().rsplit('/').next()?.parse::<i32>().ok();
    match (route.method.as_str(), route.path) {
        ("POST", "/desk/mail") => TokenUse::DeliverMail,
        ("DELETE", "/tokens/{id}") => {
            id().map_or(TokenUse::Change, |id| TokenUse::Revoke(id.into()))
        }
        _ if route.changes_something => TokenUse::Change,
        _ => TokenUse::Read,
    }
}

/// What a stream keeps of its request.
#[derive(Clone)]
pub struct Lasting {
    portal: Portal,
    /// `None` for a MUNGE credential, which is good only once.
    token: Option<String>,
    pub last_event_id: Option<i64>,
}

impl Lasting {
    fn of(portal: &Portal, request: &Parts) -> Self {
        let header = |name| request.headers.get(name)?.to_str().ok();
        let token = header("authorization").and_then(|header| header.split_once(' '));
        let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Self {
            portal: portal.clone(),
            token: token.map(|(_, secret)| secret.trim().to_owned()),
            last_event_id: header("last-event-id").map(|id| id.trim().parse().unwrap_or(0)),
        }
    }

    pub fn identify(self) -> BoxFuture<'static, Result<Actor>> {
        Box::pin(async move {
            let token = self.token.ok_or(Error::NotSignedIn)?;
            tokens::authenticate_for(&self.portal, &token, TokenUse::Read).await
        })
    }
}

pub struct Call {
    pub portal: Portal,
    pub actor: Actor,
    pub address: Option<IpAddr>,
    pub lasting: Option<Lasting>,
    parameters: Vec<String>,
    query: String,
    body: Bytes,
}

impl Call {
    pub async fn receive(gate: &Gate, route: &Route, request: Request) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let mut actor = gate.identify(route, &parts).await?;
        actor.is_program = true;
        let parameters = RawPathParams::from_request_parts(&mut parts, &()).await;
        let parameters = parameters.map_err(|_| Error::NotFound("route"))?;
        // Large bodies are only for those who send the centre's reports, since they take memory.
        let is_trusted =
            !route.changes_something || actor.can(Power::MoveCredit) || !actor.is_person();
        let limit = if is_trusted || route.takes_a_file {
            route.max_body_bytes
        } else {
            route.max_body_bytes.min(1 << 20)
        };
        let too_long = |_| match limit >> 20 {
            0 => Error::invalid("", format!("Send a body of at most {} KiB", limit >> 10)),
            mib => Error::invalid("", format!("Send a body of at most {mib} MiB")),
        };
        Ok(Self {
            portal: gate.portal.clone(),
            actor,
            address: parts.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip()),
            lasting: route.is_lasting.then(|| Lasting::of(&gate.portal, &parts)),
            parameters: parameters.iter().map(|(_, value)| value.to_owned()).collect(),
            query: parts.uri.query().unwrap_or_default().to_owned(),
            body: to_bytes(body, limit).await.map_err(too_long)?,
        })
    }

    /// The path's first parameter.
    pub fn name(&self) -> &str {
        self.parameters.first().map_or("", String::as_str)
    }

    /// The path's last parameter.
    pub fn last_name(&self) -> &str {
        self.parameters.last().map_or("", String::as_str)
    }

    /// The path's first parameter, as the id of a row.
    pub fn id<Number: std::str::FromStr, Id: From<Number>>(&self) -> Result<Id> {
        self.name().parse::<Number>().map(Id::from).map_err(|_| Error::NotFound("route"))
    }

    /// Decodes the query parameters that `T` knows. An empty value counts as not given.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let has_value = |pair: &&str| pair.split_once('=').is_none_or(|pair| !pair.1.is_empty());
        let given = self.query.split('&').filter(has_value).collect::<Vec<_>>().join("&");
        let given = serde_urlencoded::Deserializer::new(form_urlencoded::parse(given.as_bytes()));
        decode(given, "Correct the query")
    }

    pub fn query_names(&self) -> impl Iterator<Item = String> {
        form_urlencoded::parse(self.query.as_bytes()).map(|(name, _)| name.into_owned())
    }

    pub fn paging(&self) -> Result<Paging> {
        self.query()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// Decodes the JSON body. An empty body counts as `{}`.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        from_json(&self.body)
    }

    /// Like [`Self::json`], but decodes a large body on another thread, so as not to delay holds.
    pub async fn large_json<T: DeserializeOwned + Send + 'static>(&self) -> Result<T> {
        if self.body.len() < LARGE_BODY_BYTES {
            return self.json();
        }
        let body = self.body.clone();
        tokio::task::spawn_blocking(move || from_json(&body)).await.map_err(Error::internal)?
    }
}

fn from_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    let mut source =
        serde_json::Deserializer::from_slice(if body.is_empty() { b"{}" } else { body });
    let value = decode(&mut source, "Send a JSON object")?;
    source
        .end()
        .map_err(|error| Error::invalid("", format!("Send only one JSON object: {error}")))?;
    Ok(value)
}

/// Decodes, naming the faulty field in an error. `whole` is the remedy if no one field is at fault.
fn decode<'a, T: Deserialize<'a>>(source: impl serde::Deserializer<'a>, whole: &str) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (path, message) = (error.path().to_string(), error.inner().to_string());
        let named = |fault: &str| message.strip_prefix(fault)?.split('`').next();
        let within = |field: &str| match path.as_str() {
            "." => field.to_owned(),
            path => format!("{path}.{field}"),
        };
        if let Some(field) = named("missing field `").map(within) {
            return Error::invalid(&field, format!("Give {field}"));
        }
        if let Some(field) = named("duplicate field `").map(within) {
            return Error::invalid(&field, format!("Give {field} only once"));
        }
        match path.as_str() {
            "." | "?" => Error::invalid("", format!("{whole}: {message}")),
            field if field.ends_with("_at") || field == "until" => Error::invalid(
                field,
                format!("Give {field} as RFC 3339, such as 2030-01-31T00:00:00Z"),
            ),
            field => Error::invalid(field, format!("Correct {field}: {message}")),
        }
    })
}
