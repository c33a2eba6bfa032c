//! Loads what the portal knows of a cluster, in the form that the explainer takes.

use purser_domain::why::SiteRule;
use purser_domain::{ClusterId, scheduler};
use purser_explain::Knowledge;
use purser_explain::cluster::Cluster;
use purser_ledger::clusters;
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::clusters::{partitions, snapshots, stand_in};
use purser_platform::turns::Turn;
use purser_platform::{Actor, Error, Portal, Result};

use super::rules;

pub(super) struct Known {
    /// `None` in a portal that has met no cluster yet.
    pub site: Option<Site>,
    pub rules: Vec<SiteRule>,
}

pub(super) struct Site {
    pub id: ClusterId,
    pub name: String,
    pub cluster: Cluster,
    pub partitions: Vec<Partition>,
}

impl Known {
    pub fn knowledge(&self) -> Knowledge<'_> {
        Knowledge { cluster: self.site.as_ref().map(|site| &site.cluster), site_rules: &self.rules }
    }

    pub fn name(&self) -> Option<String> {
        self.site.as_ref().map(|site| site.name.clone())
    }
}

pub(super) async fn load(
    portal: &Portal,
    actor: &Actor,
    turn: &Turn,
    cluster: Option<&str>,
) -> Result<Known> {
    let site = match candidates(portal, actor, cluster).await?.into_iter().next() {
        Some(cluster) => Some(site(portal, actor, turn, cluster).await?),
        None => None,
    };
    Ok(Known { site, rules: rules::all(portal).await? })
}

/// The named cluster, or else all in service, starting with the one that the actor last used.
pub(super) async fn candidates(
    portal: &Portal,
    actor: &Actor,
    name: Option<&str>,
) -> Result<Vec<scheduler::Cluster>> {
    let mut all = clusters::list(portal, actor).await?;
    all.retain(|cluster| {
        name.map_or(!cluster.retired, |name| cluster.name.eq_ignore_ascii_case(name.trim()))
    });
    if name.is_some() && all.is_empty() {
        return Err(Error::invalid("cluster", "Name a cluster that the portal knows"));
    }
    if all.len() > 1 {
        let last = sqlx::query_scalar!(
            "select cluster_id from runs where user_id = $1 order by started_at desc limit 1",
            actor.id.0
        );
        let last = last.fetch_optional(&portal.db).await?;
        all.sort_by_key(|cluster| Some(cluster.id.0) != last);
    }
    Ok(all)
}

pub(super) async fn site(
    portal: &Portal,
    actor: &Actor,
    turn: &Turn,
    cluster: scheduler::Cluster,
) -> Result<Site> {
    let mut snapshot = snapshots::whole(portal, cluster.id).await?;
    let mut partitions = partitions::list(portal, actor).await?;
    partitions.retain(|partition| partition.cluster_id == cluster.id && !partition.retired);
    if snapshot.partitions.is_none() {
        let entered = partitions.clone();
        let complete = move || {
            stand_in::complete(&mut snapshot, &entered);
            snapshot
        };
        snapshot = turn.run(complete).await?;
    }
    let may_see = actor.permit_to_see_jobs().for_queue(portal).await?;
    let visible_jobs =
        snapshot.queue().iter().filter(|job| may_see(job)).map(|job| job.job).collect();
    let factors =
        partitions.iter().map(|partition| (partition.name.clone(), partition.factor)).collect();
    let known = Cluster {
        snapshot,
        now: portal.now(),
        zone: actor.zone_of_sentences(),
        user: actor.name.clone(),
        factors,
        visible_jobs,
    };
    Ok(Site { id: cluster.id, name: cluster.name, cluster: known, partitions })
}
