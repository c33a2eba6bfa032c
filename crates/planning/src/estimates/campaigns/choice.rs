//! Which plan to recommend.

use purser_domain::campaign::{CampaignPlan, Strategy};
use purser_domain::plan::Funding;

/// More jobs for single tasks belong in an array.
const MOST_SEPARATE_JOBS: i64 = 100;
/// More calls of `sbatch` slow the scheduler for everyone.
const MOST_SUBMISSIONS: i64 = 1000;
/// Futures differ by more than a quarter. Within that, fewer jobs are kinder to the scheduler.
const MARGIN: f64 = 1.25;

fn is_a_flood(plan: &CampaignPlan) -> bool {
    plan.strategy == Strategy::Separate && plan.jobs > MOST_SEPARATE_JOBS
}

/// What counts before time and cost do, the weightiest first.
fn faults(plan: &CampaignPlan) -> (bool, bool) {
    let needs_many_calls = plan.strategy != Strategy::Array && plan.jobs > MOST_SUBMISSIONS;
    (plan.funding.as_ref().is_some_and(Funding::is_lacking), needs_many_calls)
}

pub(super) fn best(plans: &[CampaignPlan]) -> Option<&CampaignPlan> {
    let product = |it: &CampaignPlan| Some(it.seconds_to_100? as f64 * (it.cost.0 + 1) as f64);
    let possible = plans.iter().filter(|it| it.ruled_out.is_none() && !is_a_flood(it));
    let possible = possible.filter_map(|it| Some((it, product(it)?)));
    let fewest = possible.clone().map(|it| faults(it.0)).min()?;
    let candidates = possible.filter(|it| faults(it.0) == fewest);
    let least = candidates.clone().map(|it| it.1).fold(f64::INFINITY, f64::min);
    let near = candidates.filter(|it| it.1 <= least * MARGIN).map(|it| it.0);
    near.min_by_key(|it| (it.jobs, it.strategy == Strategy::Separate))
}

pub(super) fn note(plans: &[CampaignPlan]) -> Option<String> {
    let note = "A job for each task is shown only for comparison: so many submissions slow the scheduler for everyone.";
    plans.iter().any(is_a_flood).then(|| note.to_owned())
}
