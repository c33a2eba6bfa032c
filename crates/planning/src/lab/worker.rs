//! Runs queued experiments, one at a time in the whole centre. The simulation has a thread of its
//! own and holds no connection, so holds and pages never wait for it.

use std::sync::Arc;
use std::time::Duration;

use purser_domain::ClusterId;
use purser_domain::lab::{Comparison, Question};
use purser_platform::error::broken_constraint;
use purser_platform::tasks::Task;
use purser_platform::{Error, Portal, Result, tasks, work_priority};
use sqlx::types::Json;
use tokio::time::Instant;

use super::bench::Bench;
use super::trial::{Progress, StopsWhenDropped};

pub(super) const TASK: &str = "Policy lab";
const HEARTBEAT: Duration = Duration::from_millis(500);
const LONGEST_MINUTES: u64 = 30;
/// An experiment that keeps taking its server down is given up after this many attempts.
const MOST_ATTEMPTS: i32 = 3;

struct Claimed {
    id: i32,
    attempt: i32,
    cluster_id: ClusterId,
    question: Json<Question>,
}

pub fn task() -> Task {
    let time_limit = Duration::from_secs(60 * (LONGEST_MINUTES + 5));
    let task = Task::new(TASK, |portal| {
        Box::pin(async move {
            if work_on_next(portal).await? {
                tasks::wake(portal, TASK);
            }
            Ok(())
        })
    });
    task.paced(Duration::from_secs(5), time_limit)
}

/// Runs experiments until none waits, or another server is working on one.
pub async fn work_off(portal: &Portal) -> Result<()> {
    while work_on_next(portal).await? {}
    Ok(())
}

/// Runs the next experiment, and tells whether there was one.
async fn work_on_next(portal: &Portal) -> Result<bool> {
    let Some(claimed) = claim(portal).await? else { return Ok(false) };
    let progress = StopsWhenDropped::default();
    let outcome = tokio::select! {
        outcome = conduct(portal, &claimed, progress.0.clone()) => outcome,
        outcome = watch(portal, &claimed, &progress.0) => outcome.map(|()| None),
    };
    let (comparison, failure) = match outcome {
        Ok(None) => return Ok(true),
        Ok(Some(comparison)) => (Some(Json(comparison)), None),
        Err(Error::Unavailable) => return Err(Error::Unavailable),
        Err(error) => (None, Some(error.to_string())),
    };
    let update = sqlx::query!(
        "update experiments set comparison = $3, failure = $4, percent = 100,
                state = case when $4::text is null then 'done' else 'failed' end
            where id = $1 and attempt = $2 and state = 'running'",
        claimed.id,
        claimed.attempt,
        comparison as _,
        failure
    );
    update.execute(&portal.db).await?;
    Ok(true)
}

async fn claim(portal: &Portal) -> Result<Option<Claimed>> {
    let claim = sqlx::query_as!(
        Claimed,
        r#"update experiments set state = 'running', attempt = attempt + 1, percent = 0, alive_at = now()
        where id = (
            select id from experiments e
            where (state = 'running' and alive_at < now() - interval '30 seconds')
                or (state = 'queued' and not exists (select from experiments where state = 'running'))
            -- Managers take turns: first comes the one who was last served longest ago.
            order by (select max(alive_at) from experiments own where own.actor_id = e.actor_id) nulls first, id
            limit 1 for update skip locked)
        returning id, attempt, cluster_id, question as "question: Json<Question>""#
    );
    match claim.fetch_optional(&portal.db).await {
        Err(error) if broken_constraint(&error) == Some("one_experiment_at_a_time") => Ok(None),
        claimed => Ok(claimed?),
    }
}

/// Reports progress until the experiment is cancelled, or is no longer ours.
async fn watch(portal: &Portal, claimed: &Claimed, progress: &Progress) -> Result<()> {
    let began = Instant::now();
    while began.elapsed().as_secs() < 60 * LONGEST_MINUTES {
        tokio::time::sleep(HEARTBEAT).await;
        let update = sqlx::query!(
            "update experiments set percent = $3, alive_at = now()
            where id = $1 and attempt = $2 and state = 'running'",
            claimed.id,
            claimed.attempt,
            progress.percent()
        );
        if update.execute(&portal.db).await?.rows_affected() == 0 {
            return Ok(());
        }
    }
    Err(Error::invalid(
        "to",
        format!("It was stopped after {LONGEST_MINUTES} minutes. Choose a shorter period."),
    ))
}

async fn conduct(
    portal: &Portal,
    claimed: &Claimed,
    progress: Arc<Progress>,
) -> Result<Option<Comparison>> {
    if claimed.attempt > MOST_ATTEMPTS {
        return Err(Error::invalid(
            "to",
            "It was interrupted again and again. Choose a shorter period.",
        ));
    }
    work_priority::wait_for_holds(portal).await?;
    let bench = Bench::load(portal, claimed.cluster_id, &claimed.question).await?;
    work_priority::in_background("lab", move || bench.run(&progress)).await
}
