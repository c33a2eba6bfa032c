//! Tells every server what has changed. Triggers announce most changes as they are committed, and
//! this module the rest.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use purser_domain::text_enum;

use crate::Portal;

pub const CHANNEL: &str = "purser_changes";
/// How long changes are gathered, so that a burst of holds costs one statement.
const GATHERING: Duration = Duration::from_millis(200);

text_enum! {
    pub enum Kind {
        /// A user's roles, projects or credentials. The id 0 stands for everyone.
        Access = "access",
        Allocation = "allocation",
        /// The jobs of a project.
        Jobs = "jobs",
        Notice = "notice",
        /// The snapshot of a cluster.
        Queue = "queue",
        Request = "request",
        Reservation = "reservation",
        Ticket = "ticket",
        /// The part of a ticket that only the help desk sees.
        Triage = "triage",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub kind: Kind,
    pub id: i64,
}

impl Change {
    pub fn new(kind: Kind, id: impl Into<i64>) -> Self {
        Self { kind, id: id.into() }
    }

    /// Reads a notification, such as `ticket 12`.
    pub fn parse(payload: &str) -> Option<Self> {
        let (kind, id) = payload.split_once(' ')?;
        Some(Self { kind: kind.parse().ok()?, id: id.parse().ok()? })
    }
}

#[derive(Default)]
struct Unannounced(Mutex<BTreeSet<Change>>);

impl Unannounced {
    fn all(&self) -> MutexGuard<'_, BTreeSet<Change>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Announces committed changes in a moment, without making the caller wait.
pub fn announce(portal: &Portal, changes: impl IntoIterator<Item = Change>) {
    let waiting = portal.shared::<Unannounced>();
    let mut waiting = waiting.all();
    let is_first = waiting.is_empty();
    waiting.extend(changes);
    if is_first && !waiting.is_empty() {
        let portal = portal.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GATHERING).await;
            flush(&portal).await;
        });
    }
}

pub(crate) async fn flush(portal: &Portal) {
    let changes = std::mem::take(&mut *portal.shared::<Unannounced>().all());
    if changes.is_empty() {
        return;
    }
    let payloads =
        Vec::from_iter(changes.iter().map(|change| format!("{} {}", change.kind, change.id)));
    let notify = sqlx::query!(
        "select from unnest($2::text[]) change, pg_notify($1, change)",
        CHANNEL,
        &payloads
    );
    if let Err(error) =
        portal.unless_away(async { Ok(notify.execute(&portal.lookups).await?) }).await.flatten()
    {
        tracing::warn!("open pages were not told of {} changes: {error}", changes.len());
    }
}
