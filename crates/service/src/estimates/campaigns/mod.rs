//! Compares the ways to run many tasks, and recommends one.

mod script;
mod site;

use purser_domain::amount::grouped;
use purser_domain::campaign::{Campaign, CampaignPlan, Comparison, Strategy};
use purser_domain::estimate::Question;
use purser_domain::{Minutes, PartitionId};
use purser_estimate::campaign::{HORIZON_DAYS, LAUNCH_SECONDS};
use tokio::sync::Semaphore;

use self::site::Site;
use super::request::Options;
use super::{compute, planner};
use crate::checks::Checks;
use crate::{Actor, Error, Portal, Result};

pub const MAX_TASKS: i64 = 2_000_000;
const MAX_PARTITIONS: usize = 5;
/// A large campaign takes a core for seconds.
static TURNS: Semaphore = Semaphore::const_new(2);

pub async fn compare(portal: &Portal, actor: &Actor, campaign: &Campaign) -> Result<Comparison> {
    check(campaign)?;
    let others = campaign
        .also_on
        .iter()
        .filter_map(|it| it.split_once('/'))
        .map(|(cluster, it)| (Some(cluster), Some(it)));
    let (mut sites, mut project) = (Vec::<Site>::new(), None);
    for (cluster, partition) in
        std::iter::once((campaign.cluster.as_deref(), campaign.partition.as_deref())).chain(others)
    {
        let options = Options::of(&Question {
            account: campaign.account.clone(),
            partition: partition.map(str::to_owned),
            gpus: campaign.gpus,
            cpus: Some(campaign.cpus),
            memory_mib: campaign.memory_mib,
            time_limit_minutes: Some(1),
            ..Question::default()
        })?;
        let venue = planner::venues(portal, actor, cluster, campaign.account.as_deref())
            .await?
            .swap_remove(0);
        let task = venue.place(options, None)?;
        project = planner::project(portal, actor, &task).await?;
        let is_new = sites.iter().all(|it| it.task.partition.id != task.partition.id);
        Checks::default().that(is_new, "also_on", "Name each partition once").finish()?;
        sites.push(Site::new(venue, task, campaign)?);
    }
    let shares = shares(portal, &sites, campaign).await?;
    for (site, (count, slowdown)) in sites.iter_mut().zip(shares) {
        site.assign(count, slowdown, campaign)?;
    }

    let (turn, asked) = (TURNS.acquire().await.map_err(Error::internal)?, campaign.clone());
    let (plans, sites) = compute(move || {
        let _turn = turn;
        (Strategy::ALL.map(|it| plan(it, &sites, &asked)).to_vec(), sites)
    })
    .await?;
    let allowed = plans.iter().filter(|it| it.ruled_out.is_none());
    // Within about a tenth of each other, the plan with fewer jobs is kinder to the scheduler.
    let rank = |it: &CampaignPlan| {
        Some(((10.0 * (it.seconds_to_100? as f64 * (it.cost.0 + 1) as f64).ln()) as i64, it.jobs))
    };
    let best = allowed.filter(|it| rank(it).is_some()).min_by_key(|it| rank(it));
    let mut funding = None;
    if let (Some(best), [site]) = (best, &sites[..]) {
        let whole = super::request::Placed { cost: best.cost, ..site.task.clone() };
        funding = planner::funding(portal, actor, project, &whole).await?;
    }
    let assumed = format!(
        "One simulation of each plan, for up to {HORIZON_DAYS} days, among the present queue and a repeat of the last week's \
        submissions. Each job takes {LAUNCH_SECONDS} s to launch. Maintenance and fair share are left out."
    );
    let notes = sites.iter().flat_map(|it| it.notes(sites.len() > 1)).chain([assumed]).collect();
    Ok(Comparison {
        recommended: best.map(|it| it.strategy),
        plans,
        funding,
        notes,
        basis: sites[0].venue.known.basis(),
    })
}

fn check(campaign: &Campaign) -> Result<()> {
    let mut checks = Checks::default();
    for (field, value, range) in [
        ("tasks", Some(campaign.tasks), 1..=MAX_TASKS),
        ("task_seconds", Some(campaign.task_seconds), 1..=30 * 86_400),
        ("spread_percent", campaign.spread_percent, 0..=300),
        ("throttle", campaign.throttle, 1..=MAX_TASKS),
        ("pack_nodes", campaign.pack_nodes, 1..=1_000_000),
        ("jumbo_above", campaign.jumbo_above, 0..=MAX_TASKS),
        ("jumbo_most_tasks", campaign.jumbo_most_tasks, 0..=MAX_TASKS),
        ("jumbo_most_campaigns", campaign.jumbo_most_campaigns, 0..=1000),
        ("boost_at_percent", campaign.boost_at_percent, 0..=100),
    ] {
        value.into_iter().for_each(|value| _ = checks.within(field, value, range.clone()));
    }
    let is_list = campaign.also_on.len() < MAX_PARTITIONS
        && campaign.also_on.iter().all(|it| it.contains('/'));
    checks
        .that(
            is_list,
            "also_on",
            format!("Give up to {} more, each as cluster/partition", MAX_PARTITIONS - 1),
        )
        .finish()
}

/// Each site's tasks, by its workers times its score, and how much longer one takes there.
async fn shares(portal: &Portal, sites: &[Site], campaign: &Campaign) -> Result<Vec<(i64, f64)>> {
    if sites.len() == 1 {
        return Ok(vec![(campaign.tasks, 1.0)]);
    }
    let known = sqlx::query!("select partition_id, thousandths from benchmark_scores")
        .fetch_all(&portal.db)
        .await?;
    let score = |site: &Site| {
        let found = known.iter().find(|it| PartitionId(it.partition_id) == site.task.partition.id);
        let missing = || {
            format!(
                "Ask a manager to enter a benchmark score for {}, or leave it out",
                site.task.partition.name
            )
        };
        found
            .map(|it| f64::from(it.thousandths))
            .ok_or_else(|| Error::invalid("also_on", missing()))
    };
    let scores = sites.iter().map(score).collect::<Result<Vec<f64>>>()?;
    let powers: Vec<f64> =
        sites.iter().zip(&scores).map(|(site, score)| score * site.room as f64).collect();
    let share = |(power, score): (&f64, &f64)| {
        ((campaign.tasks as f64 * power / powers.iter().sum::<f64>()) as i64, scores[0] / score)
    };
    let mut shares: Vec<(i64, f64)> = powers.iter().zip(&scores).map(share).collect();
    shares[0].0 += campaign.tasks - shares.iter().map(|it| it.0).sum::<i64>();
    Ok(shares)
}

fn plan(strategy: Strategy, sites: &[Site], campaign: &Campaign) -> CampaignPlan {
    let (mut done, mut jobs, mut cost, mut wasted) = (Vec::new(), 0, Minutes::ZERO, 0);
    for site in sites {
        let outcome = site.venue.known.forecast.run_campaign(
            &site.task.queued,
            &site.tasks,
            site.plan(strategy, campaign),
            &site.rules,
        );
        cost += site.cost(&outcome);
        wasted += (outcome.held.iter().sum::<i64>() - outcome.useful) / 60 * site.task.job.cpus;
        jobs += outcome.jobs as i64;
        done.extend(outcome.done);
    }
    let [seconds_to_50, seconds_to_80, seconds_to_100] = [50, 80, 100].map(|percent| {
        let rank = (campaign.tasks as usize * percent).div_ceil(100) - 1;
        (rank < done.len()).then(|| *done.select_nth_unstable(rank).1)
    });
    let script = |site: &Site| {
        let heading =
            format!("# On {}: {} tasks\n", site.task.job.cluster, grouped(site.tasks.count as i64));
        format!(
            "{}{}",
            if sites.len() > 1 { &heading } else { "" },
            script::of(strategy, site, campaign)
        )
    };
    CampaignPlan {
        strategy,
        ruled_out: sites.iter().find_map(|it| it.rules_out(strategy)),
        seconds_to_50,
        seconds_to_80,
        seconds_to_100,
        cost,
        wasted: Minutes(wasted),
        jobs,
        script: sites.iter().map(script).collect::<Vec<_>>().join("\n"),
    }
}
