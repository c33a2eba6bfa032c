//! Lets holds and ends that arrive together share a commit.
//!
//! A job array starts all at once on one allocation, and a commit for each hold would be bound by
//! the disk. Reports queue in a lane for their project. One that finds its lane empty goes at once;
//! those that arrive while a batch is being written form the next, which begins while the first
//! waits for the disk. Nobody is answered before their batch is durable.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use purser_domain::{ClusterId, UserId};
use purser_platform::work_priority::HoldUnderWay;
use purser_platform::{Error, Portal, Result};
use tokio::sync::oneshot;

use super::batch::{Batch, MAX_RUNS, Written};
use super::report::{Outcome, RunReport};
use super::run::Party;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Lane {
    cluster: ClusterId,
    actor: UserId,
    account: String,
}

type Answer = oneshot::Sender<Result<Outcome>>;
type Waiting = Vec<(RunReport, Answer)>;

/// The queued reports by lane. A lane has an entry exactly while a task is working on it.
#[derive(Default)]
struct Lanes(Mutex<HashMap<Lane, Waiting>>);

impl Lanes {
    fn all(&self) -> MutexGuard<'_, HashMap<Lane, Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next batch; with none, the lane is closed.
    fn take(&self, lane: &Lane) -> Option<Waiting> {
        let mut lanes = self.all();
        let waiting = lanes.get_mut(lane)?;
        if waiting.is_empty() {
            return lanes.remove(lane).and(None);
        }
        Some(waiting.drain(..waiting.len().min(MAX_RUNS)).collect())
    }
}

pub(super) async fn book(
    portal: &Portal,
    cluster: ClusterId,
    actor: UserId,
    report: RunReport,
) -> Result<Outcome> {
    let _priority = HoldUnderWay::begin();
    let lane = Lane { cluster, actor, account: report.account.clone() };
    let (answer, answered) = oneshot::channel();
    {
        let lanes = portal.shared::<Lanes>();
        let mut lanes = lanes.all();
        if !lanes.contains_key(&lane) {
            // Detached, so that a client who hangs up takes nobody else's hold with it.
            tokio::spawn(work_off(portal.clone(), lane.clone()));
        }
        lanes.entry(lane).or_default().push((report, answer));
    }
    answered.await.map_err(Error::internal)?
}

/// Parties by user and partition. They are looked up once for as long as a lane stays busy.
type Known = HashMap<(String, String), Party>;

async fn work_off(portal: Portal, lane: Lane) {
    let mut known = Known::new();
    while let Some(waiting) = portal.shared::<Lanes>().take(&lane) {
        let (reports, answers): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
        // A task of its own, so that a panic fails one batch and does not block the lane for good.
        let batch = write(portal.clone(), lane.clone(), reports, std::mem::take(&mut known));
        let written = tokio::spawn(batch).await.map_err(Error::internal).flatten().map(|written| {
            known = written.1;
            written.0
        });
        tokio::spawn(commit_and_answer(portal.clone(), written, answers));
    }
}

async fn commit_and_answer(portal: Portal, written: Result<Written>, answers: Vec<Answer>) {
    let outcomes = async { written?.commit(&portal).await }.await;
    for (index, answer) in answers.into_iter().enumerate() {
        // A client that has disconnected is booked all the same.
        let _ = answer.send(outcomes.as_ref().map(|all| all[index]).map_err(Error::clone));
    }
}

async fn write(
    portal: Portal,
    lane: Lane,
    reports: Vec<RunReport>,
    mut known: Known,
) -> Result<(Written, Known)> {
    let batch = Batch {
        portal: &portal,
        cluster: lane.cluster,
        actor: lane.actor,
        now: portal.now(),
        reports: &reports,
    };
    let names: Vec<_> =
        reports.iter().map(|report| (report.user.clone(), report.partition.clone())).collect();
    if !names.iter().all(|key| known.contains_key(key)) {
        known.extend(names.iter().cloned().zip(batch.parties(&portal.holds).await?));
    }
    let parties: Vec<Party> = names.iter().map(|key| known[key]).collect();
    Ok((batch.write(&portal.holds, &parties).await?, known))
}
