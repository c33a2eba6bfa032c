//! Compares the ways to run many tasks, and recommends one.

mod choice;
mod fit;
mod scenarios;
mod script;
mod shares;
mod site;

use purser_domain::campaign::{Campaign, Comparison};
use purser_domain::estimate::Question;
use purser_estimate::campaign::{HORIZON_DAYS, LAUNCH_SECONDS};
use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result, turns};

use self::site::Site;
use super::cluster_context;
use super::cluster_context::ClusterContext;
use super::funding::{self, Purse};
use super::request::Options;

pub const MAX_TASKS: i64 = 2_000_000;
const MAX_PARTITIONS: usize = 5;

pub async fn compare(portal: &Portal, actor: &Actor, campaign: &Campaign) -> Result<Comparison> {
    check(campaign)?;
    let turn = turns::for_campaigns(portal, actor).await?;
    let others = campaign
        .also_on
        .iter()
        .filter_map(|place| place.split_once('/'))
        .map(|(cluster, partition)| (Some(cluster), Some(partition)));
    let mut sites = Vec::<Site>::new();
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
        let (cluster, _) = cluster_context::clusters(portal, actor, cluster).await?;
        let context =
            ClusterContext::of(portal, actor, &cluster, campaign.account.as_deref()).await?;
        let asked = campaign.clone();
        let mut site = turn.run(move || Site::new(context, &options, &asked)).await??;
        let project = funding::project(portal, actor, &site.task).await?;
        site.purse = Purse::read(portal, actor, project, &site.task).await?;
        let is_new = sites.iter().all(|other| other.task.partition.id != site.task.partition.id);
        let is_alike = sites.iter().all(|other| {
            other.task.rate().resource == site.task.rate().resource
                || (other.task.rate().is_plain() && site.task.rate().is_plain())
        });
        Checks::default()
            .that(is_new, "also_on", "Name each partition once")
            .that(is_alike, "also_on", "Name partitions that are charged in one unit")
            .finish()?;
        sites.push(site);
    }
    let slowdowns = shares::slowdowns(portal, &sites).await?;

    let asked = campaign.clone();
    let simulated = turn.run(move || -> Result<_> {
        shares::divide(&mut sites, &slowdowns, &asked)?;
        let notes: Vec<String> =
            sites.iter().flat_map(|site| site.notes(&asked, sites.len() > 1)).collect();
        sites.retain(|site| site.tasks.count > 0);
        Ok((scenarios::simulate(&sites, &asked), sites, notes))
    });
    let (scenarios::Simulated { plans, futures, is_extrapolated }, sites, mut notes) =
        simulated.await??;
    let best = choice::best(&plans);
    notes.extend(choice::note(&plans));
    let pace = "Of a plan with very many jobs only the first are simulated, and the rest are taken to go at their pace.";
    notes.extend(is_extrapolated.then(|| pace.to_owned()));
    notes.push(format!(
        "Each plan is simulated {futures} times with the same chance events, for up to {HORIZON_DAYS} days, among the present queue and a repeat \
        of the last week's submissions. Each job takes {LAUNCH_SECONDS} s to launch. A week unlike the last can fall outside the range."
    ));
    Ok(Comparison {
        recommended: best.map(|plan| plan.strategy),
        funding: best.and_then(|plan| plan.funding.clone()),
        resource: sites[0].task.rate().resource,
        plans,
        futures,
        notes,
        basis: sites[0].context.known.basis(),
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
        && campaign.also_on.iter().all(|place| place.contains('/'));
    checks
        .that(
            is_list,
            "also_on",
            format!("Give up to {} more, each as cluster/partition", MAX_PARTITIONS - 1),
        )
        .finish()
}
