//! A server's one connection that listens for changes, and the recent ones that all streams share.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use purser_platform::changes::{CHANNEL, Change};
use purser_platform::{Error, Portal, Result};
use sqlx::postgres::PgListener;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use super::audience::{self, Addressed};

/// The least time between two rounds. A burst is told once in each.
const PACE: Duration = Duration::from_secs(1);
/// Long enough for the notifications of one commit to arrive.
const GATHERING: Duration = Duration::from_millis(20);
/// A connection can die without a sound, so a quiet one is tested.
const QUIET: Duration = Duration::from_secs(10);
/// What is kept for streams that reconnect.
const KEPT_MILLISECONDS: i64 = 3_600_000;
const KEPT_CHANGES: usize = 50_000;

/// The time in milliseconds since 1970. It is the id of an event, so any server can go on from it.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

pub(super) struct Round {
    pub at: i64,
    pub changes: Vec<Addressed>,
}

pub(super) struct Recent {
    /// Nothing is missing after this time.
    pub since: i64,
    rounds: VecDeque<Arc<Round>>,
    changes: usize,
}

impl Recent {
    pub fn latest(&self) -> i64 {
        self.rounds.back().map_or(self.since, |round| round.at)
    }

    pub fn after(&self, time: i64) -> Vec<Arc<Round>> {
        let first = self.rounds.partition_point(|round| round.at <= time);
        self.rounds.range(first..).cloned().collect()
    }

    fn add(&mut self, changes: Vec<Addressed>) {
        let at = now().max(self.latest() + 1);
        while let Some(oldest) = self.rounds.pop_front_if(|oldest| {
            self.changes > KEPT_CHANGES || oldest.at < at - KEPT_MILLISECONDS
        }) {
            (self.since, self.changes) = (oldest.at, self.changes - oldest.changes.len());
        }
        self.changes += changes.len();
        self.rounds.push_back(Arc::new(Round { at, changes }));
    }
}

#[derive(Default)]
struct Feed {
    recent: Mutex<Option<watch::Receiver<Recent>>>,
    is_closed: watch::Sender<bool>,
}

/// Ends all streams for good, so that a server can stop.
pub fn close(portal: &Portal) {
    portal.shared::<Feed>().is_closed.send_replace(true);
}

/// Starts listening if nobody does. The channel closes when the listener loses the database.
pub(super) async fn join(portal: &Portal) -> Result<watch::Receiver<Recent>> {
    let feed = portal.shared::<Feed>();
    let mut running = feed.recent.lock().await;
    if let Some(recent) = running.as_ref().filter(|recent| recent.has_changed().is_ok()) {
        return Ok(recent.clone());
    }
    let mut listener = PgListener::connect_with(&portal.db).await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    let (sender, recent) =
        watch::channel(Recent { since: now(), rounds: VecDeque::new(), changes: 0 });
    let (portal, mut is_closed) = (portal.clone(), feed.is_closed.subscribe());
    tokio::spawn(async move {
        tokio::select! {
            _ = is_closed.wait_for(|is_closed| *is_closed) => {}
            Err(error) = relay(&portal, listener, sender) => {
                tracing::info!("event streams end, and will reconnect: {error}");
            }
        }
    });
    Ok(running.insert(recent).clone())
}

async fn relay(
    portal: &Portal,
    mut listener: PgListener,
    recent: watch::Sender<Recent>,
) -> Result<()> {
    let mut next_round = Instant::now();
    loop {
        let (mut changes, mut until) = (BTreeSet::new(), Instant::now() + QUIET);
        while Instant::now() < until
            && let Ok(heard) = timeout_at(until, listener.try_recv()).await
        {
            changes.extend(Change::parse(heard?.ok_or(Error::Unavailable)?.payload()));
            until = until.min(next_round.max(Instant::now() + GATHERING));
        }
        if changes.is_empty() {
            portal.unless_away(sqlx::query_scalar!("select 1").fetch_one(&mut listener)).await??;
            continue;
        }
        next_round = Instant::now() + PACE;
        let changes = portal.unless_away(audience::address(portal, changes)).await??;
        recent.send_modify(|recent| recent.add(changes));
    }
}
