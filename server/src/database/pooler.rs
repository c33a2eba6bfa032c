//! What the portal needs of a connection pooler such as PgBouncer, checked before it relies on it.
//!
//! No query here is prepared or sets anything, since it may run in a session that others share.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use purser_service::PoolSizes;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, Row};
use tokio::time::timeout;

/// A pooler that has no connection left lets a client in, and then leaves its query waiting.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Connections left free for a command beside the server, which needs none for database health.
const SPARE: u32 = PoolSizes::COMMAND.connections() - 1;
const ENOUGH: u32 = PoolSizes::FULL.connections() + SPARE;

/// A pooler refuses start-up parameters that it does not know, and sqlx's `extra_float_digits`
/// changes nothing since PostgreSQL 12. The name shows whether there is a pooler.
pub fn passable(options: PgConnectOptions) -> PgConnectOptions {
    let name = options.get_application_name().unwrap_or("purser").to_owned();
    options.extra_float_digits(None).application_name(&name).disable_statement_logging()
}

async fn ask(connection: &mut PgConnection, query: &'static str) -> Result<String> {
    let Ok(row) = timeout(TIMEOUT, sqlx::raw_sql(query).fetch_one(connection)).await else {
        bail!(
            "it lets Purser in but does not answer, as a pooler does that has no connection left or \
            cannot reach PostgreSQL. Look at the pooler's log, and give it a pool_size of {ENOUGH} \
            for each server"
        );
    };
    Ok(row?.try_get(0)?)
}

/// Detects a pooler, which passes settings on with `SET` and not in the start-up message.
pub async fn is_in_front(connection: &mut PgConnection) -> Result<bool> {
    let source = "select source from pg_settings where name = 'application_name'";
    Ok(ask(connection, source).await? != "client")
}

async fn backend(connection: &mut PgConnection) -> Result<String> {
    ask(connection, "select pg_backend_pid()::text").await
}

/// Where sessions are kept, two clients each have a backend of their own, and always the same. Each
/// asks twice in a row, which also shows a pooler that deals its backends out in turn.
pub async fn require_sessions(first: &mut PgConnection, options: &PgConnectOptions) -> Result<()> {
    let mut second = PgConnection::connect_with(options).await?;
    let mut seen = [Vec::new(), Vec::new()];
    for _ in 0..3 {
        for (connection, seen) in [&mut *first, &mut second].into_iter().zip(&mut seen) {
            seen.extend([backend(connection).await?, backend(connection).await?]);
            seen.dedup();
        }
    }
    second.close().await?;
    ensure!(
        seen[0] != seen[1] && seen.iter().all(|backends| backends.len() == 1),
        "its pooler shares sessions between clients, as transaction and statement pooling do, and \
        Purser keeps settings, prepared statements and temporary tables in its sessions. Set \
        pool_mode = session for this database, or connect to PostgreSQL itself"
    );
    Ok(())
}

/// Sizes the pools to fit the pooler's, or else pages could keep a starting job from the database.
pub async fn fitting_pools(options: &PgConnectOptions) -> Result<PoolSizes> {
    let open = async || {
        let mut connection = PgConnection::connect_with(options).await?;
        backend(&mut connection).await.map(|_| connection)
    };
    let opened = join_all((0..ENOUGH).map(|_| open())).await;
    let (free, least) = (opened.iter().flatten().count() as u32, PoolSizes::SMALL.connections());
    join_all(opened.into_iter().flatten().map(PgConnection::close)).await;
    ensure!(
        free >= least,
        "its pooler has {free} connections free, and a server needs at least {least}. Give it a \
        pool_size of {ENOUGH} for each server"
    );
    if free == ENOUGH {
        return Ok(PoolSizes::FULL);
    }
    tracing::warn!(
        "the pooler has {free} connections free, so this server keeps to {least}. A pool_size of \
        {ENOUGH} for each server lets it answer more requests at once"
    );
    Ok(PoolSizes::SMALL)
}
