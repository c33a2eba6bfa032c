//! The present queue: when its waiting jobs will start, and the gaps that it leaves.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use purser_domain::estimate::{Basis, Gap, Timing, Verdict};
use purser_domain::snapshot::QueuedJob;
use purser_ledger::clusters;
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Portal, Result, turns};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compute;
use super::forecasts::{self, Known};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "WaitingFilter")]
pub struct Filter {
    pub user: Option<String>,
    pub project: Option<String>,
    /// A raw id, an id as Slurm prints it, or an array's.
    pub job: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WaitingJob {
    pub job: i64,
    pub label: Option<String>,
    pub name: Option<String>,
    pub user: String,
    pub account: String,
    pub partition: String,
    #[serde(flatten)]
    pub timing: Timing,
    /// Slurm's own guess, as `squeue --start` shows it.
    pub slurm_start: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WaitingJobs {
    pub basis: Basis,
    #[serde(flatten)]
    pub jobs: Page<WaitingJob>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gaps {
    pub basis: Basis,
    /// By partition, the widest first.
    pub items: Vec<Gap>,
}

/// The id of the job's array: `16` for `16_3`.
pub(super) fn array_of(job: &QueuedJob) -> Option<i64> {
    job.label.as_ref()?.split_once('_')?.0.parse().ok()
}

/// Estimates the waiting jobs that the actor may see, in order of submission.
pub async fn waiting(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    filter: &Filter,
    paging: &Paging,
) -> Result<WaitingJobs> {
    let _turn = turns::for_questions(portal, actor).await?;
    let known = forecasts::of(portal, &clusters::get(portal, actor, cluster).await?).await?;
    let is_visible = actor.permit_to_see_jobs().for_queue(portal).await?;
    let allows = |wanted: &Option<String>, value: &str| {
        wanted.as_ref().is_none_or(|name| name.trim().eq_ignore_ascii_case(value))
    };
    let id = filter.job.as_deref().map(|text| (text.trim(), text.trim().parse::<i64>().ok()));
    let is_wanted = |job: &QueuedJob| {
        id.is_none_or(|(label, number)| {
            job.label.as_deref() == Some(label)
                || number.is_some_and(|number| number == job.job || Some(number) == array_of(job))
        }) && allows(&filter.user, &job.user)
            && allows(&filter.project, &job.account)
            && is_visible(job)
    };
    let indices = chosen(&known, is_wanted, paging)?;
    estimates(actor.zone_of_sentences(), known, indices, paging).await
}

/// Estimates the actor's waiting jobs by cluster. To be quick, it may be a few seconds behind.
pub async fn own(
    portal: &Portal,
    actor: &Actor,
    paging: &Paging,
) -> Result<Vec<(String, WaitingJobs)>> {
    let mut all = Vec::new();
    for cluster in
        clusters::list(portal, actor).await?.into_iter().filter(|cluster| !cluster.retired)
    {
        let known = forecasts::of_lately(portal, &cluster).await?;
        let indices = chosen(&known, |job| job.user == actor.name, paging)?;
        if !indices.is_empty() {
            all.push((
                cluster.name,
                estimates(actor.zone_of_sentences(), known, indices, paging).await?,
            ));
        }
    }
    Ok(all)
}

fn chosen(
    known: &Known,
    is_wanted: impl Fn(&QueuedJob) -> bool,
    paging: &Paging,
) -> Result<Vec<usize>> {
    let queue = known.forecast.queue();
    let mut indices: Vec<usize> = (0..queue.len())
        .filter(|index| queue[*index].started_at.is_none() && is_wanted(&queue[*index]))
        .collect();
    indices.sort_by_key(|index| (queue[*index].submitted_at, queue[*index].job));
    Ok(indices
        .into_iter()
        .skip(paging.offset()? as usize)
        .take(paging.rows_to_fetch() as usize)
        .collect())
}

async fn estimates(
    zone: chrono_tz::Tz,
    known: Arc<Known>,
    indices: Vec<usize>,
    paging: &Paging,
) -> Result<WaitingJobs> {
    let basis = known.basis();
    let estimate = move |index: usize| {
        let job = known.forecast.queue()[index].clone();
        let mut timing = known.timing(&known.forecast.of_waiting(index), zone);
        timing.reasons.extend(job.reason.as_deref().and_then(purser_explain::in_brief));
        if job.reason.as_deref() == Some("DependencyNeverSatisfied") {
            let reasons = vec![
                "Its dependency can no longer be met. Cancel it, or change the dependency."
                    .to_owned(),
            ];
            timing = Timing { verdict: Verdict::Never, reasons, ..Timing::default() };
        }
        let QueuedJob { job, label, name, user, account, partition, expected_start, .. } = job;
        WaitingJob {
            job,
            label,
            name,
            user,
            account,
            partition,
            timing,
            slurm_start: expected_start,
        }
    };
    let jobs = compute(move || indices.into_iter().map(estimate).collect()).await?;
    Ok(WaitingJobs { basis, jobs: paging.by_offset(jobs)? })
}

/// Lists the idle nodes that backfill could use now. As with `sinfo`, every user may see them.
pub async fn gaps(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Gaps> {
    let known = forecasts::of(portal, &clusters::get(portal, actor, cluster).await?).await?;
    let items = known.queue_taken_at.map(|_| known.forecast.gaps.clone()).unwrap_or_default();
    Ok(Gaps { basis: known.basis(), items })
}
