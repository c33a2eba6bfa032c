//! Simulates every campaign strategy under the same random scenarios.

use purser_domain::Minutes;
use purser_domain::campaign::{Campaign, CampaignPlan, Strategy};
use purser_domain::plan::Funding;
use purser_estimate::campaign::MOST_SCENARIOS;

use super::script;
use super::site::Site;
use crate::estimates::funding::Purse;

const LEAST_SCENARIOS: u64 = 3;
/// About a second of simulation. A campaign that is slow to simulate gets fewer scenarios.
const STEPS: u64 = 3_000_000;

/// The result of one plan in one scenario, over all its sites.
#[derive(Default)]
struct Trial {
    /// The time until 50%, 80% and 100% of the tasks are done.
    seconds: [Option<i64>; 3],
    /// By site.
    costs: Vec<Minutes>,
    wasted: Minutes,
    jobs: i64,
    steps: u64,
    is_extrapolated: bool,
}

pub(super) struct Simulated {
    pub plans: Vec<CampaignPlan>,
    /// The number of scenarios. It is odd, so that one of them is the median.
    pub futures: u64,
    pub is_extrapolated: bool,
}

pub(super) fn simulate(sites: &[Site], campaign: &Campaign) -> Simulated {
    let first = Strategy::ALL.map(|strategy| trial(strategy, sites, campaign, 0));
    let steps: u64 = first.iter().map(|trial| trial.steps).sum();
    let is_extrapolated = first.iter().any(|trial| trial.is_extrapolated);
    let futures = (STEPS / steps.max(1)).clamp(LEAST_SCENARIOS, MOST_SCENARIOS) | 1;
    let plan = |(strategy, first): (Strategy, Trial)| {
        // Spread over the days of the week.
        let others = (1..futures)
            .map(|index| trial(strategy, sites, campaign, index * MOST_SCENARIOS / futures));
        let mut trials: Vec<Trial> = others.chain([first]).collect();
        trials.sort_by_key(|trial| trial.seconds.map(|seconds| seconds.unwrap_or(i64::MAX))[2]);
        let median = &trials[trials.len() / 2];
        let [seconds_to_50, seconds_to_80, seconds_to_100] = median.seconds;
        let scripts =
            sites.iter().map(|site| script::of(strategy, site, campaign, sites.len() > 1));
        CampaignPlan {
            strategy,
            ruled_out: sites.iter().find_map(|site| site.rules_out(strategy)),
            seconds_to_50,
            seconds_to_80,
            seconds_to_100,
            least_seconds_to_100: trials[0].seconds[2],
            most_seconds_to_100: trials[trials.len() - 1].seconds[2],
            cost: median.costs.iter().copied().sum(),
            funding: funding(strategy, sites, &median.costs),
            wasted: median.wasted,
            jobs: median.jobs,
            script: scripts.collect::<Vec<_>>().join("\n"),
        }
    };
    Simulated {
        plans: Strategy::ALL.into_iter().zip(first).map(plan).collect(),
        futures,
        is_extrapolated,
    }
}

/// Sites that spend from one allocation share it. A job starts only if its whole limit can be held.
fn funding(strategy: Strategy, sites: &[Site], costs: &[Minutes]) -> Option<Funding> {
    let allocation = |site: &Site| site.purse.as_ref().map(Purse::allocation);
    let verdict = |site: &Site| {
        let shared = sites.iter().zip(costs).filter(|pair| allocation(pair.0) == allocation(site));
        let cost: Minutes = shared.map(|pair| *pair.1).sum();
        Some(site.purse.as_ref()?.for_sum(cost.max(site.hold(strategy))))
    };
    // A site that cannot pay decides the result. Next comes one whose funding is unknown.
    sites.iter().map(verdict).min_by_key(|verdict| {
        verdict.as_ref().map_or(1, |funding| if funding.is_lacking() { 0 } else { 2 })
    })?
}

fn trial(strategy: Strategy, sites: &[Site], campaign: &Campaign, scenario: u64) -> Trial {
    let (mut done, mut trial) = (Vec::new(), Trial::default());
    for site in sites {
        let outcome = site.run(strategy, campaign, scenario);
        trial.costs.push(site.cost(&outcome));
        trial.is_extrapolated |= outcome.is_extrapolated;
        trial.wasted +=
            Minutes((outcome.held.iter().sum::<i64>() - outcome.useful) / 60 * site.task.job.cpus);
        trial.jobs += outcome.jobs as i64;
        trial.steps += outcome.steps;
        done.extend(outcome.done);
    }
    trial.seconds = [50, 80, 100].map(|percent| {
        let rank = (campaign.tasks as usize * percent).div_ceil(100) - 1;
        (rank < done.len()).then(|| *done.select_nth_unstable(rank).1)
    });
    trial
}
