//! The steps from a configuration to a portal that is ready for its first request.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use purser_service::accounts::sign_in::policy;
use purser_service::mail::{self, Mailer};
use purser_service::operations::reseal::{Lost, reseal};
use purser_service::tasks::Task;
use purser_service::{Actor, Portal, background, events, mail_delivery};
use tokio::net::TcpListener;

use crate::config::{KeyRing, MetricsAccess, SignOn};
use crate::database::Database;
use crate::http::metrics::{self, Metrics};
use crate::terminal::{remark, say};

/// Starts listening, and also returns the address to open in a browser on this machine.
pub async fn bind(address: &str) -> Result<(TcpListener, String)> {
    allow_many_connections()?;
    let listener = TcpListener::bind(address).await.with_context(|| {
        format!(
            "cannot listen on {address} (choose another address, as in --listen 127.0.0.1:8081)"
        )
    })?;
    let url = match listener.local_addr()? {
        address if address.ip().is_unspecified() => format!("http://localhost:{}", address.port()),
        address => format!("http://{address}"),
    };
    Ok((listener, url))
}

/// Every open page keeps a connection. Under a shell's usual limit of 1,024, holds would get none.
fn allow_many_connections() -> Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if most < events::MOST_STREAMS as u64 {
        tracing::warn!("this process may open only {most} files. Raise that limit to 16384");
    }
    Ok(setrlimit(Resource::RLIMIT_NOFILE, most, most)?)
}

/// Opens the portal, and reseals its stored secrets under the present key.
pub async fn portal(database: &Database, keys: KeyRing) -> Result<Portal> {
    keys.news.iter().for_each(say);
    let portal = database.portal_for_serving().await?.with_vault(keys.present);
    let lost = if keys.is_configured { Lost::Refuse } else { Lost::SetAside };
    if reseal(&portal, &Actor::system(), &keys.old, lost).await? > 0 {
        remark(
            "warning: some of the help desk's letters were signed under another secret key, so \
            answers to them are not trusted. Name that key in secrets.key_file or \
            secrets.old_key_file. If it is lost, run `purser forget-secrets`",
        );
    }
    Ok(portal)
}

/// Stores the configured sign-on settings, as if an admin had set them.
pub async fn sign_on(portal: &Portal, sign_on: &SignOn) -> Result<()> {
    let system = &Actor::system();
    if let Some((provider, secret)) = &sign_on.provider {
        let stored = policy::set_provider(portal, system, provider, secret.as_deref()).await;
        stored.context("the identity provider of the configuration (oidc) cannot be stored")?;
    }
    let rules = policy::set_rules(portal, system, sign_on.rules).await;
    rules.context("sign_in.local (--local-sign-in) cannot be off")
}

/// The portal's background tasks, plus this server's mail delivery and database revival.
pub async fn tasks(
    portal: &Portal,
    database: &Database,
    mailer: Option<Mailer>,
) -> Result<Vec<Task>> {
    let mut tasks = background::tasks();
    tasks.extend(database.revival());
    let is_on = mail::is_on(portal).await?;
    match (&mailer, is_on) {
        (None, true) => {
            remark("Mail is switched on, but without mail.smtp (--smtp) this server sends none.")
        }
        (Some(_), false) => {
            remark("Mail stays off until an admin has seen what would go out, on the page /mail.")
        }
        _ => {}
    }
    if let Some(mailer) = mailer {
        mail::switch::announce(portal, &mailer).await?;
        tasks.push(mail_delivery::task(mailer));
    }
    Ok(tasks)
}

pub async fn metrics(portal: &Portal, access: Option<MetricsAccess>) -> Result<Arc<Metrics>> {
    let metrics = Arc::<Metrics>::default();
    if let Some(MetricsAccess { listen, token }) = access {
        let listener = TcpListener::bind(listen).await;
        let listener =
            listener.with_context(|| format!("metrics.listen: cannot listen on {listen}"))?;
        say(format!("Metrics are at http://{}/metrics", listener.local_addr()?));
        let router = metrics::router(metrics.clone(), portal, token);
        tokio::spawn(axum::serve(listener, router).into_future());
    }
    Ok(metrics)
}

/// Notifies systemd as in sd_notify(3), so that `systemctl start` waits until the portal is ready.
pub fn tell_systemd_it_is_ready() -> Result<()> {
    let Ok(socket) = std::env::var("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match socket.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(&socket),
    };
    if let Err(error) = UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address?) {
        tracing::warn!("systemd was not told that the portal is ready: {error}");
    }
    Ok(())
}
