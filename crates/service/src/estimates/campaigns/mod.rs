//! Compares the ways to run many tasks, and recommends one.

mod futures;
mod script;
mod shares;
mod site;

use purser_domain::campaign::{Campaign, CampaignPlan, Comparison};
use purser_domain::estimate::Question;
use purser_estimate::campaign::{HORIZON_DAYS, LAUNCH_SECONDS};
use tokio::sync::Semaphore;

use self::site::Site;
use super::request::Options;
use super::venue::{self, Placed, Venue};
use super::{compute, funding};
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
        let (cluster, _) = venue::clusters(portal, actor, cluster).await?;
        let venue = Venue::of(portal, actor, &cluster, campaign.account.as_deref()).await?;
        let task = venue.place(options, None)?;
        project = project.or(funding::project(portal, actor, &task).await?);
        let is_new = sites.iter().all(|it| it.task.partition.id != task.partition.id);
        Checks::default().that(is_new, "also_on", "Name each partition once").finish()?;
        sites.push(Site::new(venue, task, campaign)?);
    }
    let slowdowns = shares::slowdowns(portal, &sites).await?;

    let (turn, asked) = (TURNS.acquire().await.map_err(Error::internal)?, campaign.clone());
    let simulated = compute(move || -> Result<_> {
        let _turn = turn;
        shares::divide(&mut sites, &slowdowns, &asked)?;
        let notes: Vec<String> =
            sites.iter().flat_map(|it| it.notes(&asked, sites.len() > 1)).collect();
        sites.retain(|it| it.tasks.count > 0);
        Ok((futures::simulate(&sites, &asked), sites, notes))
    });
    let ((plans, futures), sites, mut notes) = simulated.await??;
    let allowed = plans.iter().filter(|it| it.ruled_out.is_none());
    // Futures differ by more than a quarter. Within that, fewer jobs are kinder to the scheduler.
    let product = |it: &CampaignPlan| Some(it.seconds_to_100? as f64 * (it.cost.0 + 1) as f64);
    let least = allowed.clone().filter_map(product).fold(f64::INFINITY, f64::min);
    let best = allowed
        .filter(|it| product(it).is_some_and(|it| it <= least * 1.25))
        .min_by_key(|it| it.jobs);
    let mut funding = None;
    if let (Some(best), [site]) = (best, &sites[..]) {
        let whole = Placed { cost: best.cost, range: None, ..site.task.clone() };
        funding = funding::of(portal, actor, project, &whole).await?;
    }
    notes.push(format!(
        "Each plan is simulated in the same {futures} futures, for up to {HORIZON_DAYS} days, among the present queue and a repeat \
        of the last week's submissions. Each job takes {LAUNCH_SECONDS} s to launch. A week unlike the last can fall outside the range."
    ));
    Ok(Comparison {
        recommended: best.map(|it| it.strategy),
        plans,
        futures,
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
