//! Background work, and the supervisor that keeps it going.
//!
//! Each task runs in rounds, and none waits for another. A round must be safe to interrupt, and to
//! run on several servers at once.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::{Actor, Error, Portal, Power, Result};

const USUAL_PAUSE: Duration = Duration::from_secs(5);
const USUAL_TIME_LIMIT: Duration = Duration::from_secs(600);
/// The grace period at shutdown: enough to mark a mail as sent, so that it is not sent again.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

type Work = dyn Fn(&Portal) -> BoxFuture<'_, Result<()>> + Send + Sync;

pub struct Task {
    name: &'static str,
    pause: Duration,
    time_limit: Duration,
    needs_database: bool,
    work: Box<Work>,
}

impl Task {
    pub fn new(
        name: &'static str,
        work: impl Fn(&Portal) -> BoxFuture<'_, Result<()>> + Send + Sync + 'static,
    ) -> Self {
        let (pause, time_limit) = (USUAL_PAUSE, USUAL_TIME_LIMIT);
        Self { name, pause, time_limit, needs_database: true, work: Box::new(work) }
    }

    /// Sets a task's own time limit, and the `pause` between two successful rounds.
    pub fn paced(self, pause: Duration, time_limit: Duration) -> Self {
        Self { pause, time_limit, ..self }
    }

    /// Lets the task run while the database is unreachable, when other tasks are cancelled.
    pub fn also_in_an_outage(self) -> Self {
        Self { needs_database: false, ..self }
    }

    /// Runs one round. A panic or a timeout becomes an ordinary error.
    pub async fn run_once(&self, portal: &Portal) -> Result<()> {
        let work = AssertUnwindSafe(async { (self.work)(portal).await }).catch_unwind();
        match timeout(self.time_limit, work).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(failure("It panicked. Report this bug, with the server's log")),
            Err(_) => Err(failure(format!("It was stopped after {:?}", self.time_limit))),
        }
    }
}

/// Makes the error of a failed round, with a cause that admins may read.
pub fn failure(cause: impl ToString) -> Error {
    Error::Conflict { code: "task_failed", field: None, message: cause.to_string() }
}

/// Runs one round of each task in turn. A failure does not stop the others.
pub async fn run_each(portal: &Portal, tasks: Vec<Task>) -> Result<()> {
    let mut outcome = Ok(());
    for task in tasks {
        outcome = outcome.and(task.run_once(portal).await);
    }
    outcome
}

/// How a background task has fared since this server started.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TaskStatus {
    pub name: &'static str,
    /// When the round that is under way began.
    pub running_since: Option<DateTime<Utc>>,
    pub succeeded_at: Option<DateTime<Utc>>,
    pub failed_at: Option<DateTime<Utc>>,
    /// The cause of that failure.
    pub failure: Option<String>,
    /// 0 if the last round succeeded.
    pub failures_in_a_row: i64,
    /// Whether its rounds are short, and depend on nothing but the database.
    #[serde(skip)]
    pub is_routine: bool,
}

#[derive(Default)]
struct Board(Mutex<BTreeMap<&'static str, (TaskStatus, Arc<Notify>)>>);

impl Board {
    fn lines(&self) -> MutexGuard<'_, BTreeMap<&'static str, (TaskStatus, Arc<Notify>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, name: &'static str, change: impl FnOnce(&mut TaskStatus) -> T) -> T {
        change(&mut self.lines().entry(name).or_default().0)
    }
}

/// Lists this server's tasks by name.
pub fn list(portal: &Portal, actor: &Actor) -> Result<Vec<TaskStatus>> {
    actor.require(Power::Administer)?;
    Ok(portal.shared::<Board>().lines().values().map(|(status, _)| status.clone()).collect())
}

/// Cuts short the pause of a task, if this server runs it.
pub fn wake(portal: &Portal, name: &str) {
    if let Some((_, alarm)) = portal.shared::<Board>().lines().get(name) {
        alarm.notify_one();
    }
}

/// Runs tasks in the background until it is dropped.
pub struct Supervisor {
    running: JoinSet<()>,
    is_stopping: watch::Sender<bool>,
}

impl Supervisor {
    pub fn start(portal: &Portal, tasks: Vec<Task>) -> Self {
        let mut supervisor =
            Self { running: JoinSet::new(), is_stopping: watch::Sender::new(false) };
        let count = tasks.len() as u32;
        for (task, place) in tasks.into_iter().zip(0..) {
            let is_routine = (task.pause, task.time_limit) == (USUAL_PAUSE, USUAL_TIME_LIMIT);
            let status = TaskStatus { name: task.name, is_routine, ..TaskStatus::default() };
            let alarm = Arc::new(Notify::new());
            portal.shared::<Board>().lines().insert(task.name, (status, alarm.clone()));
            let (portal, mut is_stopping) = (portal.clone(), supervisor.is_stopping.subscribe());
            supervisor.running.spawn(async move {
                // Spread out, so that they do not take the pages' connections all at once.
                let mut next_round = Instant::now() + task.pause * place / count;
                loop {
                    tokio::select! {
                        biased;
                        _ = is_stopping.changed() => return,
                        () = alarm.notified() => {}
                        () = sleep(next_round - Instant::now()) => {}
                    }
                    next_round = supervise_round(&portal, &task).await;
                }
            });
        }
        supervisor
    }

    /// Stops all tasks, after giving running rounds a moment to end.
    pub async fn stop(mut self) {
        self.is_stopping.send_replace(true);
        let all_ended = async { while self.running.join_next().await.is_some() {} };
        _ = timeout(TIME_TO_FINISH, all_ended).await;
        self.running.shutdown().await;
    }
}

/// Runs one round, records its outcome, and returns when the next one is due.
async fn supervise_round(portal: &Portal, task: &Task) -> Instant {
    let board = portal.shared::<Board>();
    board.update(task.name, |status| status.running_since = Some(portal.now()));
    let outcome = match task.needs_database {
        true => portal.unless_away(task.run_once(portal)).await.flatten(),
        false => task.run_once(portal).await,
    };
    board.update(task.name, |status| {
        status.running_since = None;
        let Err(error) = outcome else {
            (status.succeeded_at, status.failures_in_a_row) = (Some(portal.now()), 0);
            return Instant::now() + task.pause;
        };
        let cause = Some(error.to_string());
        if status.failures_in_a_row == 0 || status.failure != cause {
            tracing::warn!("the task “{}” will be tried again: {error}", task.name);
        }
        (status.failed_at, status.failure) = (Some(portal.now()), cause);
        status.failures_in_a_row += 1;
        Instant::now() + task.pause.max(USUAL_PAUSE)
    })
}
