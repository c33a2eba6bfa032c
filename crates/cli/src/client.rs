//! Calls the portal's API, with a token or with MUNGE.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use purser_domain::scheduler::{Problem, RUN_AS_HEADER, munge_payload};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::tls::{RootCerts, TlsConfig};

const MAX_REPLY_BYTES: u64 = 256 * 1024 * 1024;

#[derive(Clone)]
pub enum Credentials {
    /// For the few calls that need none.
    Anonymous,
    Token(String),
    /// Credentials from the `munge` program. Without a socket, it uses the machine's default.
    Munge {
        socket: Option<PathBuf>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The portal answered, and said no.
    #[error("{}", .0.detail)]
    Refused(Box<Problem>),
    /// No answer in time, or one that is not the portal's.
    #[error("{0}")]
    NoAnswer(String),
    #[error("{0}")]
    NoCredential(String),
}

pub struct Reply {
    pub status: u16,
    pub body: String,
}

#[derive(Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    url: String,
    credentials: Credentials,
    agent: ureq::Agent,
    pub run_as: Option<String>,
}

impl Client {
    /// `timeout` bounds each call as a whole.
    pub fn new(url: &str, credentials: Credentials, timeout: Duration) -> Self {
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            // A node's proxy is for the internet, and must not see credentials.
            .proxy(None)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let url = url.trim_end_matches('/').to_owned();
        Self { url, credentials, agent: config.build().into(), run_as: None }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Sends a request. No status is an error. `path` is what follows `/api/v1`, with its query.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply, CallError> {
        let path = format!("/api/v1{path}");
        let authorization = match &self.credentials {
            Credentials::Anonymous => None,
            Credentials::Token(token) => Some(format!("Bearer {token}")),
            Credentials::Munge { socket } => {
                Some(format!("Munge {}", munge(socket, &munge_payload(method, &path))?))
            }
        };
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("content-type", "application/json");
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        if let Some(user) = &self.run_as {
            request = request.header(RUN_AS_HEADER, user);
        }
        self.exchange(request, body)
    }

    /// Fetches text from one of the few addresses outside the API that need no credentials.
    pub fn public_text(&self, path: &str, timeout: Duration) -> Result<String, CallError> {
        let client = Self::new(&self.url, self.credentials.clone(), timeout);
        match client.exchange(ureq::http::Request::get(format!("{}{path}", self.url)), &[])? {
            Reply { status: 200, body } => Ok(body),
            Reply { status, .. } => {
                Err(CallError::NoAnswer(format!("{} answered {status}", self.url)))
            }
        }
    }

    fn exchange(
        &self,
        request: ureq::http::request::Builder,
        body: &[u8],
    ) -> Result<Reply, CallError> {
        let failed = |error: ureq::Error| {
            CallError::NoAnswer(format!("no answer from {}: {error}", self.url))
        };
        let request = request.body(body).map_err(|error| failed(error.into()))?;
        let mut response = self.agent.run(request).map_err(failed)?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_string();
        Ok(Reply { status: response.status().as_u16(), body: body.map_err(failed)? })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, CallError> {
        self.decode(self.send("GET", path, &[])?)
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, CallError> {
        let body = serde_json::to_vec(body).expect("requests are plain data");
        self.decode(self.send(method, path, &body)?)
    }

    pub fn upload<T: DeserializeOwned>(
        &self,
        path: &str,
        name: &str,
        content: &[u8],
    ) -> Result<T, CallError> {
        let query = serde_urlencoded::to_string([("name", name)]).unwrap_or_default();
        self.decode(self.send("POST", &format!("{path}?{query}"), content)?)
    }

    /// Fetches every page of a list.
    pub fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, CallError> {
        let (mut items, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let paging = [("limit", "1000")]
                .into_iter()
                .chain(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let query: Vec<_> = query.iter().copied().chain(paging).collect();
            let query = serde_urlencoded::to_string(query).unwrap_or_default();
            let page: Page<T> = self.get(&format!("{path}?{query}"))?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    fn decode<T: DeserializeOwned>(&self, Reply { status, body }: Reply) -> Result<T, CallError> {
        let strange = |why: String| {
            CallError::NoAnswer(format!(
                "{} answered {status}, but not as a Purser portal does: {why}",
                self.url
            ))
        };
        if (200..300).contains(&status) {
            let body = if body.is_empty() { "null" } else { &body };
            return serde_json::from_str(body).map_err(|error| strange(error.to_string()));
        }
        match serde_json::from_str::<Problem>(&body) {
            Ok(problem) if !problem.code.is_empty() => Err(CallError::Refused(Box::new(problem))),
            _ => Err(strange("check its address".to_owned())),
        }
    }
}

/// A credential is good once, so each call makes its own.
fn munge(socket: &Option<PathBuf>, payload: &str) -> Result<String, CallError> {
    let failed = |why: String| {
        CallError::NoCredential(format!(
            "You are not logged in, and MUNGE gave no credential ({why}). Run `sproject login`, or \
            set PURSER_TOKEN to an API token"
        ))
    };
    let mut command = Command::new("munge");
    command.args(socket.iter().flat_map(|path| ["--socket".as_ref(), path.as_os_str()]));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| failed(format!("cannot run munge: {error}")))?;
    // If it has ended already, its own complaint follows.
    let _ = child.stdin.take().map(|mut input| input.write_all(payload.as_bytes()));
    let output = child.wait_with_output().map_err(|error| failed(error.to_string()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(failed(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}
