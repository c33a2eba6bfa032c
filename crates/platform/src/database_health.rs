//! Detects an unreachable database, and distinguishes it from one that is only busy.
//!
//! A pool waits for both alike, and a query to a frozen server waits for ever. So when work takes a
//! while, this module pings on a dedicated connection. Once a ping fails, it keeps trying until the
//! database is back. While all work is quick it does nothing.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tokio::sync::{Mutex as Turn, OwnedMutexGuard, watch};
use tokio::time::{sleep, timeout};

/// How long work may take before the database is pinged, and the pause between pings.
const INTERVAL: Duration = Duration::from_millis(250);
/// Long enough for an overloaded machine, since a false alarm fails all work in flight.
const SILENCE: Duration = Duration::from_secs(3);

pub struct DatabaseHealth {
    options: PgConnectOptions,
    connection: Arc<Turn<Option<PgConnection>>>,
    is_away: watch::Sender<bool>,
    last_missed: Mutex<Option<Instant>>,
}

impl DatabaseHealth {
    pub fn new(options: PgConnectOptions) -> Arc<Self> {
        Arc::new(Self {
            options,
            connection: Arc::default(),
            is_away: watch::Sender::new(false),
            last_missed: Mutex::default(),
        })
    }

    pub fn is_away(&self) -> bool {
        *self.is_away.borrow()
    }

    /// Whether the database has been away within this much time.
    pub fn was_away_within(&self, time: Duration) -> bool {
        let last_missed = self.last_missed.lock().unwrap_or_else(PoisonError::into_inner);
        last_missed.is_some_and(|missed| missed.elapsed() < time)
    }

    /// Returns once the database is unreachable, and pings it regularly until then.
    pub async fn until_away(self: &Arc<Self>) {
        let mut is_away = self.is_away.subscribe();
        while timeout(INTERVAL, is_away.wait_for(|away| *away)).await.is_err() {
            if let Ok(connection) = self.connection.clone().try_lock_owned() {
                tokio::spawn(self.clone().probe(connection));
            }
        }
    }

    async fn probe(self: Arc<Self>, mut connection: OwnedMutexGuard<Option<PgConnection>>) {
        loop {
            let failure = match timeout(SILENCE, self.ping(&mut connection)).await {
                Ok(pinged) => pinged.err().map(|error| error.to_string()),
                Err(_) => Some(format!("no answer in {SILENCE:?}")),
            };
            if failure.is_some() {
                *self.last_missed.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some(Instant::now());
            }
            match (self.is_away.send_replace(failure.is_some()), &failure) {
                (false, Some(cause)) => tracing::error!("the database is away: {cause}"),
                (true, None) => tracing::warn!("the database is back"),
                _ => {}
            }
            // Holding the connection meanwhile keeps many slow requests from pinging all at once.
            sleep(INTERVAL).await;
            if failure.is_none() || Arc::strong_count(&self) == 1 {
                return;
            }
        }
    }

    async fn ping(&self, kept: &mut Option<PgConnection>) -> sqlx::Result<()> {
        if let Some(mut connection) = kept.take()
            && connection.ping().await.is_ok()
        {
            *kept = Some(connection);
            return Ok(());
        }
        match PgConnection::connect_with(&self.options).await {
            // A pooler lets clients in even while the database behind it is away.
            Ok(mut connection) => {
                connection.ping().await?;
                *kept = Some(connection);
            }
            // A refusal such as "too many clients" is an answer, and the pools may work on.
            Err(sqlx::Error::Database(error))
                if error.code().is_none_or(|code| code != "57P03") => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub async fn close(&self) {
        if !self.is_away() {
            self.connection.lock().await.take();
        }
    }
}
