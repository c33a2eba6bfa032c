//! `purser serve` and `purser demo`.

mod sign_on;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::serve::ListenerExt;
use purser_service::accounts::links;
use purser_service::accounts::munge::Munge;
use purser_service::settings::PUBLIC_URL;
use purser_service::{Actor, Portal, settings, upkeep};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::mail::MailFlags;
use crate::database::{DataFolder, Database};
use crate::terminal::{remark, say};
use crate::{demo, http};
use sign_on::SignOnFlags;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How long requests in flight get to finish.
const GRACE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
struct Place {
    #[command(flatten)]
    data: DataFolder,
    /// Address and port to listen on
    #[arg(long, value_name = "ADDR", env = "PURSER_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
}

impl Place {
    /// Also returns the address to open in a browser on this machine.
    async fn bind(&self) -> Result<(TcpListener, String)> {
        let listener = TcpListener::bind(&self.listen).await.with_context(|| {
            format!(
                "cannot listen on {} (choose another address, as in --listen 127.0.0.1:8081)",
                self.listen
            )
        })?;
        let url = match listener.local_addr()? {
            address if address.ip().is_unspecified() => {
                format!("http://localhost:{}", address.port())
            }
            address => format!("http://{address}"),
        };
        Ok((listener, url))
    }
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    place: Place,
    /// Address at which people reach the portal, for links and for the identity provider
    #[arg(long, value_name = "URL", env = "PURSER_PUBLIC_URL")]
    public_url: Option<String>,
    #[command(flatten)]
    mail: MailFlags,
    /// Know users of the API by their MUNGE credentials too
    #[arg(long, env = "PURSER_MUNGE")]
    munge: bool,
    /// The socket of the MUNGE daemon [default: the machine's own]
    #[arg(long, value_name = "PATH", requires = "munge")]
    munge_socket: Option<PathBuf>,
    /// Make root on any node that has the MUNGE key an admin
    #[arg(long, requires = "munge")]
    munge_root_is_admin: bool,
    #[command(flatten)]
    sign_on: SignOnFlags,
}

impl Serve {
    pub async fn run(self) -> Result<ExitCode> {
        let stop = stop_signal()?;
        let munge = Munge { socket: self.munge_socket, root_is_admin: self.munge_root_is_admin };
        let munge = self.munge.then_some(munge);
        let (listener, url) = self.place.bind().await?;
        let database = self.place.data.open().await?;
        let portal = database.portal().await?;
        let public_url = self.public_url.as_deref().unwrap_or(&url).trim_end_matches('/');
        settings::set(&portal, &Actor::system(), PUBLIC_URL, public_url).await?;
        self.sign_on.apply(&portal).await?;
        self.mail.start(&portal).await?;
        if let Some(secret) = links::for_first_admin(&portal, &Actor::system()).await? {
            say(format!(
                "Create the first admin with this one-time link: {public_url}/welcome/{secret}"
            ));
        }
        say(format!("Purser is running at {url}, with its data in {}", database.place));
        serve(listener, http::router(&portal, Vec::new(), munge), &database, &portal, stop).await
    }
}

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    mail: MailFlags,
    /// Stop the made-up cluster's clock, so that no job starts or ends
    #[arg(long)]
    paused: bool,
    #[command(flatten)]
    sign_on: SignOnFlags,
}

impl Demo {
    pub async fn run(self) -> Result<ExitCode> {
        let mut stop = Box::pin(stop_signal()?);
        let (listener, url) = self.place.bind().await?;
        let folder = self.place.data.or_default("demo")?;
        let database = Database::open(&folder).await?;
        ensure!(
            Portal::is_blank_or_has(&database.options, demo::BEGAN).await?,
            "the demo did not create {}, and would let anyone sign in there as an admin. \
            Unset DATABASE_URL if it is set, and give the demo an empty folder with --data",
            database.place
        );
        let portal = database.portal().await?;
        remark("Making up a centre and its year of jobs…");
        let cluster = tokio::select! {
            cluster = demo::prepare(&portal, self.paused) => cluster?,
            () = &mut stop => return Ok(ExitCode::SUCCESS),
        };
        demo::write_tokens(&portal, &folder).await?;
        settings::set(&portal, &Actor::system(), PUBLIC_URL, &url).await?;
        self.sign_on.apply(&portal).await?;
        self.mail.start(&portal).await?;
        say(format!("The demo is running at {url}, with its data in {}", database.place));

        let serving =
            serve(listener, http::router(&portal, demo::people(), None), &database, &portal, stop);
        tokio::select! {
            outcome = serving => outcome,
            never = cluster.keep_running(&portal), if !self.paused => match never {},
        }
    }
}

/// Ctrl-C or SIGTERM, from this call on.
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

async fn serve(
    listener: TcpListener,
    router: Router,
    database: &Database,
    portal: &Portal,
    stop: impl Future<Output = ()>,
) -> Result<ExitCode> {
    let (shut_down, is_shutting_down) = tokio::sync::oneshot::channel::<()>();
    // A reply is written once and then waited for, so it should leave at once.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let server = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>());
    let server = server.with_graceful_shutdown(async { drop(is_shutting_down.await) });
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        () = stop => {}
        () = keep_up(database, portal) => {}
    }
    drop(shut_down);
    match tokio::time::timeout(GRACE, server).await {
        Ok(finished) => finished??,
        Err(_) => tracing::warn!("requests that were unfinished after {GRACE:?} are cut off"),
    }
    Ok(ExitCode::SUCCESS)
}

/// Two loops, because work that waits for a dead database must not delay its revival.
async fn keep_up(database: &Database, portal: &Portal) {
    let reviving = async {
        loop {
            if let Err(error) = database.revive().await {
                tracing::error!("the private PostgreSQL is down: {error:#}");
            }
            tokio::time::sleep(UPKEEP_INTERVAL).await;
        }
    };
    let working = async {
        loop {
            if let Err(error) = portal.unless_away(upkeep::run(portal)).await.flatten() {
                tracing::warn!("background work will be tried again: {error}");
            }
            tokio::time::sleep(UPKEEP_INTERVAL).await;
        }
    };
    tokio::select! {
        () = reviving => {}
        () = working => {}
    }
}
