//! The settings of a running portal, checked before anything is started or stored.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::Result;
use purser_service::Error;
use purser_service::accounts::munge::Munge;
use purser_service::accounts::sign_in::policy::{Provider, Rules, USUAL_CLAIM, USUAL_SCOPES};
use purser_service::mail::Mailer;
use purser_service::privacy::retention;
use url::Url;

use super::keys::{self, Key};
use super::{Keys, Sources, Storage};
use crate::http::proxies::TrustedProxies;
use crate::logging::Log;
use crate::terminal::remark;

const SHORTEST_TOKEN: usize = 16;

pub struct Serving {
    pub storage: Storage,
    pub keys: Keys,
    pub listen: String,
    /// Without a final slash.
    pub public_url: Option<String>,
    pub proxies: TrustedProxies,
    pub log: Log,
    pub metrics: Option<MetricsAccess>,
    pub mailer: Option<Mailer>,
    pub munge: Option<Munge>,
    pub sign_on: SignOn,
    pub keep_tickets_days: Option<i64>,
}

pub struct MetricsAccess {
    pub listen: SocketAddr,
    pub token: Option<String>,
}

pub struct SignOn {
    /// The identity provider and its client secret.
    pub provider: Option<(Provider, Option<String>)>,
    pub rules: Rules,
}

impl Serving {
    pub fn read(sources: &Sources) -> Result<Self> {
        let listen = sources.parse(keys::LISTEN, |text| address(text).map(|_| text.to_owned()));
        let public_url = sources.parse(keys::PUBLIC_URL, public_url);
        let serving = Self {
            storage: Storage::read(sources),
            keys: Keys::read(sources),
            listen: listen.unwrap_or_else(|| "127.0.0.1:8080".to_owned()),
            public_url: public_url.clone(),
            proxies: sources.parse(keys::TRUSTED_PROXIES, str::parse).unwrap_or_default(),
            log: Log {
                filter: sources.parse(keys::LOG_LEVEL, Log::filter),
                is_json: sources.parse(keys::LOG_FORMAT, Log::is_json).unwrap_or(false),
            },
            metrics: metrics(sources),
            mailer: mailer(sources, public_url.as_deref()),
            munge: munge(sources),
            sign_on: SignOn {
                provider: provider(sources),
                rules: Rules {
                    local_sign_in: sources.switch(keys::LOCAL_SIGN_IN),
                    staff_totp: sources.switch(keys::STAFF_TOTP),
                },
            },
            keep_tickets_days: sources.parse(keys::KEEP_TICKETS, |text| {
                let days = text.parse().unwrap_or(-1);
                retention::check(days).map(|()| days)
            }),
        };
        sources.finish()?.iter().for_each(|warning| remark(format!("warning: {warning}")));
        Ok(serving)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    first.ok_or("Give an address and a port, such as 127.0.0.1:8080 or [::]:8080")
}

fn public_url(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("Give a whole address, such as https://purser.example.edu")?;
    match url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization()) {
        true => Ok(text.trim_end_matches('/').to_owned()),
        false => Err("Leave out all after the host and port: the portal needs a host of its own"),
    }
}

fn metrics(sources: &Sources) -> Option<MetricsAccess> {
    sources.needs(keys::METRICS_TOKEN, keys::METRICS_LISTEN);
    let token = sources.parse(keys::METRICS_TOKEN, |text| match text.len() >= SHORTEST_TOKEN {
        true => Ok(text.to_owned()),
        false => Err(format!("Give at least {SHORTEST_TOKEN} random characters")),
    });
    let listen = sources.parse(keys::METRICS_LISTEN, address)?;
    if !listen.ip().is_loopback() {
        sources.needs(keys::METRICS_LISTEN, keys::METRICS_TOKEN);
    }
    Some(MetricsAccess { listen, token })
}

/// Passes a use case's complaints on to the keys that its fields came from.
fn blame(sources: &Sources, error: &Error, key_of: impl Fn(&str) -> &'static Key) {
    error
        .field_errors()
        .iter()
        .for_each(|problem| sources.complain(key_of(&problem.field), &problem.message));
}

fn mailer(sources: &Sources, public_url: Option<&str>) -> Option<Mailer> {
    sources.needs(keys::SMTP, keys::MAIL_FROM);
    sources.needs(keys::MAIL_FROM, keys::SMTP);
    let mailer =
        Mailer::new(&sources.text(keys::SMTP)?, &sources.text(keys::MAIL_FROM)?, public_url);
    let key_of = |field: &str| if field == "smtp" { keys::SMTP } else { keys::MAIL_FROM };
    mailer.map_err(|error| blame(sources, &error, key_of)).ok()
}

fn munge(sources: &Sources) -> Option<Munge> {
    let root_is_admin = sources.switch(keys::MUNGE_ROOT_IS_ADMIN).unwrap_or(false);
    if root_is_admin {
        sources.needs(keys::MUNGE_ROOT_IS_ADMIN, keys::MUNGE);
    }
    sources.needs(keys::MUNGE_SOCKET, keys::MUNGE);
    let socket = sources.text(keys::MUNGE_SOCKET).map(PathBuf::from);
    sources.switch(keys::MUNGE)?.then_some(Munge { socket, root_is_admin })
}

fn provider(sources: &Sources) -> Option<(Provider, Option<String>)> {
    sources.needs(keys::OIDC_ISSUER, keys::OIDC_CLIENT_ID);
    sources.needs(keys::OIDC_CLIENT_ID, keys::OIDC_ISSUER);
    let or =
        |key: &Key, default: &str| sources.exact_text(key).unwrap_or_else(|| default.to_owned());
    let provider = Provider {
        creates_users: sources.switch(keys::OIDC_KNOWN_USERS_ONLY) != Some(true),
        issuer: sources.text(keys::OIDC_ISSUER)?,
        client_id: sources.text(keys::OIDC_CLIENT_ID)?,
        label: or(keys::OIDC_LABEL, "your institution"),
        scopes: or(keys::OIDC_SCOPES, USUAL_SCOPES),
        claim: or(keys::OIDC_CLAIM, USUAL_CLAIM),
        suffix: sources.text(keys::OIDC_SUFFIX),
    };
    let secret = sources.exact_text(keys::OIDC_CLIENT_SECRET);
    if let Err(error) = provider.check(secret.as_deref()) {
        blame(sources, &error, |field| {
            let named = keys::ALL.iter().find(|key| key.name.strip_prefix("oidc.") == Some(field));
            named.copied().unwrap_or(keys::OIDC_ISSUER)
        });
    }
    Some((provider, secret))
}
