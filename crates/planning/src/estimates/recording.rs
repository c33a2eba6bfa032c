//! Keeps each job's first estimate, for the scorecard.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chrono::Duration;
use purser_domain::snapshot::QueuedJob;
use purser_estimate::live::Start;
use purser_platform::{Portal, Result};

use super::compute;
use super::forecasts::Known;
use super::queued::array_of;
use super::scorecard::DAYS;

const MOST_AT_A_TIME: usize = 200;
/// More would let one large array decide the score.
const MOST_OF_AN_ARRAY: usize = 10;
/// How long Slurm's guess is waited for: it has none until backfill has looked at the job.
const SLURM_GRACE: Duration = Duration::minutes(2);

/// The job's `job_id` and `label` in `wait_estimates`.
pub(super) fn key(job: &QueuedJob) -> (i64, String) {
    array_of(job).zip(job.label.clone()).unwrap_or((job.job, String::new()))
}

pub(super) async fn record(portal: &Portal, known: Arc<Known>) -> Result<()> {
    let queue = known.forecast.queue();
    let waiting: Vec<usize> =
        (0..queue.len()).filter(|index| queue[*index].started_at.is_none()).collect();
    if waiting.is_empty() || known.basis().is_stale {
        return Ok(());
    }
    let (cluster, now) = (known.cluster.id.0, known.after(0));
    let ids: HashSet<i64> = waiting.iter().map(|index| key(&queue[*index]).0).collect();
    let guessed = waiting.iter().filter_map(|index| {
        let (id, label) = key(&queue[*index]);
        Some((id, label, queue[*index].expected_start?))
    });
    let (guessed, labels, guesses): (Vec<_>, Vec<_>, Vec<_>) = guessed.collect();
    let recorded = sqlx::query!(
        "with late as (
            update wait_estimates e set slurm_start = guess
            from unnest($3::bigint[], $4::text[], $5::timestamptz[]) g (id, label, guess)
            where cluster_id = $1 and (job_id, e.label) = (id, g.label) and slurm_start is null and seen_at >= $6)
        select job_id, submitted_at from wait_estimates where cluster_id = $1 and job_id in (select unnest($2::bigint[]))",
        cluster,
        &Vec::from_iter(ids),
        &guessed,
        &labels,
        &guesses,
        now - SLURM_GRACE
    );
    let recorded = recorded.fetch_all(&portal.db).await?.into_iter();
    let recorded: HashSet<_> = recorded.map(|row| (row.job_id, row.submitted_at)).collect();
    let mut unseen: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for index in waiting {
        let submission = (key(&queue[index]).0, queue[index].submitted_at);
        if !recorded.contains(&submission) {
            unseen.entry(submission).or_default().push(index);
        }
    }

    let estimates = compute(move || {
        let estimate = |&index: &usize| {
            let job = &known.forecast.queue()[index];
            let Start::Likely(prospect) = known.forecast.of_waiting(index) else { return None };
            let [p50, p90] = [prospect.wait.p50, prospect.wait.p90]
                .map(|wait| i32::try_from(wait).unwrap_or(i32::MAX));
            let (id, label) = key(job);
            Some((id, label, job.submitted_at, p50, p90, job.expected_start))
        };
        let sampled = unseen.values().map(|tasks| {
            let spaced = tasks.iter().step_by(tasks.len().div_ceil(MOST_OF_AN_ARRAY));
            spaced.filter_map(estimate).collect::<Vec<_>>()
        });
        // The newest first, so that a backlog does not make their estimates late.
        sampled.rev().filter(|tasks| !tasks.is_empty()).take(MOST_AT_A_TIME).flatten().collect()
    });
    let (ids, labels, submitted, p50, p90, guesses): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
    ) = estimates.await?;
    sqlx::query!(
        "insert into wait_estimates (cluster_id, seen_at, job_id, label, submitted_at, p50, p90, slurm_start)
        select $1, $2, * from unnest($3::bigint[], $4::text[], $5::timestamptz[], $6::int[], $7::int[], $8::timestamptz[])
        on conflict do nothing",
        cluster,
        now,
        &ids,
        &labels,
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
