//! Scores past wait estimates against the real starts, beside Slurm's own for the same jobs.

use chrono::{DateTime, Utc};
use purser_ledger::clusters;
use purser_platform::{Actor, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::forecasts::{self, Known};
use super::recording;

pub const DAYS: i64 = 30;
/// Each scored job costs a search for its run. This many give a share to within a point or two.
const MOST_SCORED: i64 = 4000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Scorecard {
    pub cluster: String,
    /// Over 1 on a busy cluster, where all but `trial` are of a sample: one job in so many.
    pub one_in: i64,
    /// The jobs that were first seen waiting in the last 30 days.
    pub all: Score,
    /// Those with a likely wait of over five minutes.
    pub long: Score,
    /// Those for which Slurm had an estimate too.
    pub with_slurm: Score,
    /// The same jobs by Slurm's estimate, which counts as both its likely start and its bound.
    pub slurm: Score,
    /// The newest quarter of the history, each job estimated before the model had learned from it.
    pub trial: Option<Score>,
    pub trained_at: Option<DateTime<Utc>>,
    pub learned_from: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "EstimateScore")]
pub struct Score {
    /// Those that have started, or still wait and are past their bound.
    pub jobs: i64,
    /// Those that started within their 90th-percentile estimate.
    pub started_in_time: i64,
    /// Of those that have started.
    pub mean_wait_seconds: Option<i64>,
    pub mean_error_seconds: Option<i64>,
}

/// Records the estimates of the jobs that are new to the queue, as the background work does.
pub async fn observe(portal: &Portal, actor: &Actor, cluster: &str) -> Result<()> {
    actor.require(Power::Administer)?;
    let known = forecasts::of(portal, &clusters::get(portal, actor, cluster).await?).await?;
    recording::record(portal, known).await
}

/// Returns each cluster's scorecard. It names no job or person, so every user may see it.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Scorecard>> {
    let mut cards = Vec::new();
    for cluster in clusters::list(portal, actor).await?.iter().filter(|cluster| !cluster.retired) {
        cards.push(card(portal, &*forecasts::of(portal, cluster).await?).await?);
    }
    Ok(cards)
}

async fn card(portal: &Portal, known: &Known) -> Result<Scorecard> {
    let waiting = known.forecast.queue().iter().filter(|job| job.started_at.is_none());
    let (waiting, labels): (Vec<i64>, Vec<String>) = waiting.map(recording::key).unzip();
    let one_in = sqlx::query_scalar!(
        r#"select 1 + count(*) / $2 as "one_in!" from wait_estimates where cluster_id = $1"#,
        known.cluster.id.0,
        MOST_SCORED
    );
    let one_in = one_in.fetch_one(&portal.db).await?;
    let rows = sqlx::query!(
        r#"with outcomes as materialized (
            select p50, p90, (job_id, label) in (select * from unnest($2::bigint[], $4::text[])) as is_waiting,
                date_part('epoch', $3 - seen_at) as age, date_part('epoch', slurm_start - seen_at) as guess,
                date_part('epoch', case e.label
                    when '' then (select min(started_at) from runs r
                        where (r.job_id, r.cluster_id) = (e.job_id, e.cluster_id) and started_at >= e.submitted_at)
                    else (select min(started_at) from (select started_at, cluster_id from runs r where r.label = e.label offset 0) r
                        where r.cluster_id = e.cluster_id and started_at >= e.submitted_at) end - seen_at) as wait
            from wait_estimates e where cluster_id = $1 and hashint8(job_id) % $5::bigint = 0)
        select line as "line!", count(*) as "jobs!", count(*) filter (where wait <= bound) as "in_time!",
            avg(greatest(wait, 0)) filter (where wait is not null)::bigint as wait, avg(abs(wait - likely))::bigint as error
        from outcomes,
            -- For both, so that Slurm is scored on the very same jobs.
            lateral (select guess is not null and (wait is not null or age > greatest(p90, guess))) d (is_decided),
            lateral (values (0, true, p50::float8, p90::float8), (1, p50 > 300, p50, p90),
            (2, is_decided, p50, p90), (3, is_decided, guess, guess)) l (line, applies, likely, bound)
        where applies and (wait is not null or (is_waiting and age > bound)) group by line"#,
        known.cluster.id.0,
        &waiting,
        known.queue_taken_at.unwrap_or(portal.now()),
        &labels,
        one_in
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
    let trial = known.forecast.model.as_ref().and_then(|model| model.trial).map(|trial| Score {
        jobs: trial.jobs,
        started_in_time: trial.started_in_time,
        mean_wait_seconds: Some(trial.mean_wait),
        mean_error_seconds: Some(trial.mean_error),
    });
    let (cluster, learned_from) = (known.cluster.name.clone(), known.basis().learned_from);
    Ok(Scorecard {
        cluster,
        one_in,
        all,
        long,
        with_slurm,
        slurm,
        trial,
        trained_at: known.trained_at,
        learned_from,
    })
}
