//! How the estimates turned out, beside Slurm's own for the same jobs.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{DateTime, Duration, Utc};
use purser_domain::snapshot::QueuedJob;
use purser_estimate::live::Start;
use schemars::JsonSchema;
use serde::Serialize;

use super::compute;
use super::forecasts::{self, Known};
use crate::{Actor, Portal, Result, clusters};

pub const DAYS: i64 = 30;
const MOST_AT_A_TIME: usize = 200;
/// Slurm has no guess until its backfill has looked at a job.
const SLURM_GETS: Duration = Duration::minutes(2);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Scorecard {
    pub cluster: String,
    /// The jobs that were first seen waiting in the last 30 days.
    pub all: Score,
    /// Those with a likely wait of over five minutes.
    pub long: Score,
    /// Those for which Slurm had an estimate too.
    pub with_slurm: Score,
    /// The same jobs by Slurm's estimate, which counts as both its likely start and its bound.
    pub slurm: Score,
    /// The newest quarter of the history, estimated by a model that had not seen it.
    pub trial: Option<Score>,
    pub trained_at: Option<DateTime<Utc>>,
    pub learned_from: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "EstimateScore")]
pub struct Score {
    /// Those that have started, or still wait and are past their bound.
    pub jobs: i64,
    /// By the time within which nine in ten should.
    pub started_in_time: i64,
    /// Of those that have started.
    pub mean_wait_seconds: Option<i64>,
    pub mean_error_seconds: Option<i64>,
}

/// Array tasks are left out: they have no id of their own until they start.
pub(super) async fn record(portal: &Portal, known: Arc<Known>) -> Result<()> {
    let is_waiting = |job: &QueuedJob| job.started_at.is_none() && job.label.is_none();
    let waiting: Vec<(usize, &QueuedJob)> =
        known.forecast.queue().iter().enumerate().filter(|it| is_waiting(it.1)).collect();
    if waiting.is_empty() || known.basis().is_stale {
        return Ok(());
    }
    let (cluster, now) = (known.cluster.id.0, known.after(0));
    let ids: Vec<i64> = waiting.iter().map(|it| it.1.job).collect();
    let guesses: Vec<_> = waiting.iter().map(|it| it.1.expected_start).collect();
    let recorded = sqlx::query!(
        "with late as (
            update wait_estimates e set slurm_start = guess from unnest($2::bigint[], $3::timestamptz[]) g (id, guess)
            where cluster_id = $1 and job_id = id and slurm_start is null and guess is not null and seen_at >= $4)
        select job_id, submitted_at from wait_estimates where cluster_id = $1 and job_id = any($2)",
        cluster,
        &ids,
        &guesses as _,
        now - SLURM_GETS
    );
    let recorded: HashSet<_> = recorded
        .fetch_all(&portal.db)
        .await?
        .into_iter()
        .map(|it| (it.job_id, it.submitted_at))
        .collect();
    let unseen = waiting.iter().filter(|(_, it)| !recorded.contains(&(it.job, it.submitted_at)));
    let unseen: Vec<usize> = unseen.map(|it| it.0).collect();
    let estimates = compute(move || {
        let estimate = |index: usize| {
            let (job, Start::Likely(it)) =
                (&known.forecast.queue()[index], known.forecast.of_waiting(index))
            else {
                return None;
            };
            let seconds = |wait: i64| i32::try_from(wait).unwrap_or(i32::MAX);
            Some((
                job.job,
                job.submitted_at,
                seconds(it.wait.p50),
                seconds(it.wait.p90),
                job.expected_start,
            ))
        };
        unseen.into_iter().filter_map(estimate).take(MOST_AT_A_TIME).collect()
    });
    let (ids, submitted, p50, p90, guesses): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        estimates.await?;
    sqlx::query!(
        "insert into wait_estimates (cluster_id, seen_at, job_id, submitted_at, p50, p90, slurm_start)
        select $1, $2, * from unnest($3::bigint[], $4::timestamptz[], $5::int[], $6::int[], $7::timestamptz[])
        on conflict do nothing",
        cluster,
        now,
        &ids,
        &submitted,
        &p50,
        &p90,
        &guesses as _
    )
    .execute(&portal.db)
    .await?;
    Ok(())
}

pub(super) async fn forget_old(portal: &Portal) -> Result<()> {
    let old = sqlx::query!(
        "delete from wait_estimates where seen_at < $1",
        portal.now() - Duration::days(DAYS)
    );
    Ok(old.execute(&portal.db).await.map(drop)?)
}

/// Of each cluster, for everyone who is signed in. It names no job and no person.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Scorecard>> {
    let mut cards = Vec::new();
    for cluster in clusters::list(portal, actor).await?.iter().filter(|it| !it.retired) {
        cards.push(card(portal, &*forecasts::of(portal, cluster).await?).await?);
    }
    Ok(cards)
}

async fn card(portal: &Portal, known: &Known) -> Result<Scorecard> {
    let waiting: Vec<i64> = known
        .forecast
        .queue()
        .iter()
        .filter(|it| it.started_at.is_none())
        .map(|it| it.job)
        .collect();
    let rows = sqlx::query!(
        r#"with outcomes as materialized (
            select p50, p90, job_id in (select unnest($2::bigint[])) as is_waiting,
                date_part('epoch', $3 - seen_at) as age, date_part('epoch', slurm_start - seen_at) as guess,
                (select date_part('epoch', min(started_at) - seen_at) from runs r
                    where (r.job_id, r.cluster_id) = (e.job_id, e.cluster_id) and started_at >= e.submitted_at) as wait
            from wait_estimates e where cluster_id = $1)
        select line as "line!", count(*) as "jobs!", count(*) filter (where wait <= bound) as "in_time!",
            avg(greatest(wait, 0)) filter (where wait is not null)::bigint as wait, avg(abs(wait - likely))::bigint as error
        from outcomes, lateral (values (0, true, p50::float8, p90::float8), (1, p50 > 300, p50, p90),
            (2, guess is not null, p50, p90), (3, guess is not null, guess, guess)) l (line, applies, likely, bound)
        where applies and (wait is not null or (is_waiting and age > bound)) group by line"#,
        known.cluster.id.0,
        &waiting,
        known.queue_taken_at.unwrap_or(portal.now())
    );
    let mut scores = [Score::default(); 4];
    for row in rows.fetch_all(&portal.db).await? {
        scores[row.line as usize] = Score {
            jobs: row.jobs,
            started_in_time: row.in_time,
            mean_wait_seconds: row.wait,
            mean_error_seconds: row.error,
        };
    }
    let [all, long, with_slurm, slurm] = scores;
    let trial = known.forecast.models.new.as_ref().and_then(|it| it.trial).map(|it| Score {
        jobs: it.jobs,
        started_in_time: it.started_in_time,
        mean_wait_seconds: Some(it.mean_wait),
        mean_error_seconds: Some(it.mean_error),
    });
    let (cluster, learned_from) = (known.cluster.name.clone(), known.basis().learned_from);
    Ok(Scorecard {
        cluster,
        all,
        long,
        with_slurm,
        slurm,
        trial,
        trained_at: known.trained_at,
        learned_from,
    })
}
