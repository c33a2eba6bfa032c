//! `purser serve` and `purser demo`.

mod start;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::serve::ListenerExt;
use nix::sys::socket::{setsockopt, sockopt};
use purser_service::accounts::sign_in::links;
use purser_service::privacy::retention;
use purser_service::settings::PUBLIC_URL;
use purser_service::tasks::{Supervisor, Task};
use purser_service::{Actor, Portal, events, schema, settings};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{DataFolder, Flags, Serving};
use crate::database::Database;
use crate::http::observe::observed;
use crate::terminal::{remark, say};
use crate::{demo, http};

/// How long requests in flight get to finish.
const GRACE: Duration = Duration::from_secs(10);
/// The kernel closes a connection whose reader has taken nothing for this long.
const STALLED_MILLISECONDS: u32 = 120_000;

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    data: DataFolder,
    #[command(flatten)]
    flags: Flags,
}

impl Serve {
    pub async fn run(self) -> Result<ExitCode> {
        let stop = stop_signal()?;
        let config = Serving::read(&self.data.sources(&self.flags)?)?;
        config.log.start();
        let (listener, url) = start::bind(&config.listen).await?;
        let folder = config.storage.folder("portal")?;
        let database = Database::open(&config.storage, &folder).await?;
        let portal = start::portal(&database, config.keys.ring(&folder)?).await?;
        let (router, tasks) = assemble(&portal, &database, config, &url, Vec::new()).await?;
        if let Some(secret) = links::for_first_admin(&portal, &Actor::system()).await? {
            let public_url = settings::public_url(&portal).await?;
            say(format!(
                "Create the first admin with this one-time link: {public_url}/welcome/{secret}"
            ));
        }
        say(format!("Purser is running at {url}, with its data in {}", database.place));
        start::tell_systemd_it_is_ready()?;
        serve(&portal, listener, router, tasks, stop).await
    }
}

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    data: DataFolder,
    /// Stop the made-up cluster's clock, so that no job starts or ends
    #[arg(long)]
    paused: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Demo {
    pub async fn run(self) -> Result<ExitCode> {
        let mut stop = Box::pin(stop_signal()?);
        let config = Serving::read(&self.data.sources_of_demo(&self.flags)?)?;
        config.log.start();
        let (listener, url) = start::bind(&config.listen).await?;
        let folder = config.storage.folder("demo")?;
        let database = Database::open(&config.storage, &folder).await?;
        ensure!(
            schema::is_blank_or_has(&mut database.connect().await?, demo::BEGAN).await?,
            "the demo did not create {}, and would let anyone sign in there as an admin. \
            Unset DATABASE_URL if it is set, and give the demo an empty folder with --data",
            database.place
        );
        let portal = start::portal(&database, config.keys.ring(&folder)?).await?;
        remark("Making up a centre and its year of jobs…");
        let cluster = tokio::select! {
            cluster = demo::prepare(&portal, self.paused) => cluster?,
            () = &mut stop => return Ok(ExitCode::SUCCESS),
        };
        demo::write_tokens(&portal, &folder).await?;
        let (router, mut tasks) =
            assemble(&portal, &database, config, &url, demo::people()).await?;
        tasks.extend((!self.paused).then(|| cluster.into_task()));
        say(format!("The demo is running at {url}, with its data in {}", database.place));
        serve(&portal, listener, router, tasks, stop).await
    }
}

/// Stores the configuration's settings, and returns the router and the background tasks.
async fn assemble(
    portal: &Portal,
    database: &Database,
    config: Serving,
    url: &str,
    demo_people: Vec<purser_app::DemoPerson>,
) -> Result<(Router, Vec<Task>)> {
    let system = &Actor::system();
    settings::set(portal, system, PUBLIC_URL, config.public_url.as_deref().unwrap_or(url)).await?;
    start::sign_on(portal, &config.sign_on).await?;
    if let Some(days) = config.keep_tickets_days {
        retention::set(portal, system, days).await?;
    }
    let tasks = start::tasks(portal, database, config.mailer).await?;
    let metrics = start::metrics(portal, config.metrics).await?;
    let router = http::router(portal, demo_people, config.munge);
    Ok((observed(router, config.proxies, metrics), tasks))
}

/// A future that completes at the first Ctrl-C or SIGTERM after this call.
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
    portal: &Portal,
    listener: TcpListener,
    router: Router,
    tasks: Vec<Task>,
    stop: impl Future<Output = ()>,
) -> Result<ExitCode> {
    let (shut_down, is_shutting_down) = tokio::sync::oneshot::channel::<()>();
    let supervisor = Supervisor::start(portal, tasks);
    let listener = listener.tap_io(|stream| {
        // A reply is written once and then waited for, so it should leave at once.
        _ = stream.set_nodelay(true);
        _ = setsockopt(stream, sockopt::TcpUserTimeout, &STALLED_MILLISECONDS);
    });
    let server = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>());
    let server = server.with_graceful_shutdown(async { drop(is_shutting_down.await) });
    let server = tokio::spawn(server.into_future());
    stop.await;
    drop(shut_down);
    events::close(portal);
    match tokio::join!(tokio::time::timeout(GRACE, server), supervisor.stop()).0 {
        Ok(finished) => finished??,
        Err(_) => tracing::warn!("requests that were unfinished after {GRACE:?} are cut off"),
    }
    Ok(ExitCode::SUCCESS)
}
