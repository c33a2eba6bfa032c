//! Describes a cluster's present nodes and settings for the simulator.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use purser_domain::ClusterId;
use purser_ledger::clusters;
use purser_ledger::clusters::{partitions, snapshots};
use purser_platform::{Actor, Error, Portal, Result};
use purser_sim::machine::Node;
use purser_sim::settings::NAMES;
use purser_sim::site::Site;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Setup {
    /// The nodes of each partition whose size is known.
    pub partitions: BTreeMap<String, usize>,
    /// The first and the last day on which a job started.
    pub first_day: Option<NaiveDate>,
    pub last_day: Option<NaiveDate>,
    pub has_queue: bool,
    /// If not, the settings are Slurm's defaults.
    pub has_settings: bool,
    /// Those that an experiment can change, without those of single accounts.
    pub settings: BTreeMap<String, String>,
    pub ignored: Vec<String>,
    pub policies: Vec<&'static str>,
}

pub async fn setup(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Setup> {
    super::require_power(actor)?;
    let cluster = clusters::get(portal, actor, cluster).await?.id;
    let mut site = described(portal, cluster).await?;
    let known = sqlx::query!(
        r#"select ((select min(started_at) from runs where cluster_id = $1) at time zone centre_zone())::date as first_day,
            ((select max(started_at) from runs where cluster_id = $1) at time zone centre_zone())::date as last_day,
            array(select part from snapshots where cluster_id = $1) as "parts!""#,
        cluster.0
    );
    let known = known.fetch_one(&portal.db).await?;
    let has = |part: &str| known.parts.iter().any(|name| name == part);
    site.settings.accounts.clear();
    Ok(Setup {
        partitions: site
            .cluster
            .partitions
            .into_iter()
            .map(|partition| (partition.name, partition.nodes.len()))
            .collect(),
        first_day: known.first_day,
        last_day: known.last_day,
        has_queue: has("queue"),
        has_settings: has("settings"),
        settings: site.settings.list().into_iter().collect(),
        ignored: site.ignored.into_iter().collect(),
        policies: NAMES.into(),
    })
}

/// Loads the cluster to simulate. With `is_past`, all nodes are up and no partition limits time.
pub(super) async fn site(portal: &Portal, cluster: ClusterId, is_past: bool) -> Result<Site> {
    let mut site = described(portal, cluster).await?;
    if is_past {
        site.cluster.nodes.iter_mut().for_each(|node| node.is_down = false);
        site.cluster.partitions.iter_mut().for_each(|partition| partition.max_time = None);
    }
    if site.cluster.up().next().is_none() {
        let message = "No node of this cluster is known to be up. Connect its agent, or enter the \
            size of its partitions";
        return Err(Error::conflict("size_unknown", "cluster", message.to_owned()));
    }
    Ok(site)
}

/// Without an agent, each partition has the nodes that a manager entered, and shares none.
async fn described(portal: &Portal, cluster: ClusterId) -> Result<Site> {
    let mut site = Site::of(&snapshots::whole(portal, cluster).await?);
    if site.cluster.nodes.is_empty() {
        for partition in partitions::list(portal, &Actor::system()).await? {
            let is_own = partition.cluster_id == cluster && !partition.retired;
            let Some(hardware) = partition.hardware.filter(|_| is_own) else { continue };
            let (cores, gpus) = (hardware.cores_per_node as u32, hardware.gpus_per_node as u32);
            let node = Node {
                cores,
                gpus,
                memory_mib: hardware.memory_gib_per_node as u32 * 1024,
                is_down: false,
            };
            site.cluster.add_partition(&partition.name, hardware.nodes as u32, node);
        }
    }
    Ok(site)
}
