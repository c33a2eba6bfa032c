//! Chooses the campaign plan to recommend.

use purser_domain::campaign::{CampaignPlan, Strategy};
use purser_domain::plan::Funding;

/// More jobs for single tasks belong in an array.
const MOST_SEPARATE_JOBS: i64 = 100;
/// More calls of `sbatch` slow the scheduler for everyone.
const MOST_SUBMISSIONS: i64 = 1000;
/// Scenarios differ by over a quarter, so within that margin the plan with fewer jobs wins.
const MARGIN: f64 = 1.25;

fn is_a_flood(plan: &CampaignPlan) -> bool {
    plan.strategy == Strategy::Separate && plan.jobs > MOST_SEPARATE_JOBS
}

/// The drawbacks that outweigh time and cost, the most serious first.
fn faults(plan: &CampaignPlan) -> (bool, bool) {
    let needs_many_calls = plan.strategy != Strategy::Array && plan.jobs > MOST_SUBMISSIONS;
    (plan.funding.as_ref().is_some_and(Funding::is_lacking), needs_many_calls)
}

pub(super) fn best(plans: &[CampaignPlan]) -> Option<&CampaignPlan> {
    let product =
        |plan: &CampaignPlan| Some(plan.seconds_to_100? as f64 * (plan.cost.0 + 1) as f64);
    let possible = plans.iter().filter(|plan| plan.ruled_out.is_none() && !is_a_flood(plan));
    let possible = possible.filter_map(|plan| Some((plan, product(plan)?)));
    let fewest = possible.clone().map(|scored| faults(scored.0)).min()?;
    let candidates = possible.filter(|scored| faults(scored.0) == fewest);
    let least = candidates.clone().map(|scored| scored.1).fold(f64::INFINITY, f64::min);
    let near = candidates.filter(|scored| scored.1 <= least * MARGIN).map(|scored| scored.0);
    near.min_by_key(|plan| (plan.jobs, plan.strategy == Strategy::Separate))
}

pub(super) fn note(plans: &[CampaignPlan]) -> Option<String> {
    let note = "A job for each task is shown only for comparison: so many submissions slow the scheduler for everyone.";
    plans.iter().any(is_a_flood).then(|| note.to_owned())
}
