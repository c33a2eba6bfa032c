//! A cluster as its agent last saw it. Each part is sent whole, and at a rate of its own.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use crate::shared::Shared;
use crate::weights::{OtherTres, RoundedWeights, Weights};

/// Slurm's own words by Slurm's own names, such as `MaxWall` and `2-00:00:00`. Unset ones are
/// left out.
pub type Properties = BTreeMap<String, String>;

/// A part that is left out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Snapshot {
    pub taken_at: DateTime<Utc>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<QueuedJob>>"))]
    pub queue: Option<Shared<QueuedJob>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<Node>>"))]
    pub nodes: Option<Shared<Node>>,
    pub partitions: Option<Vec<PartitionState>>,
    /// With their limits.
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<Association>>"))]
    pub associations: Option<Shared<Association>>,
    /// With their limits.
    pub qos: Option<Vec<Named>>,
    pub reservations: Option<Vec<Reservation>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<Share>>"))]
    pub shares: Option<Shared<Share>>,
    /// `scontrol show config`, without secrets.
    pub settings: Option<Properties>,
}

/// A part that is left out reads as empty.
impl Snapshot {
    pub fn queue(&self) -> &[QueuedJob] {
        self.queue.as_ref().map_or(&[], |jobs| jobs)
    }

    pub fn nodes(&self) -> &[Node] {
        self.nodes.as_ref().map_or(&[], |nodes| nodes)
    }

    pub fn associations(&self) -> &[Association] {
        self.associations.as_ref().map_or(&[], |list| list)
    }
}

/// A job that runs or waits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct QueuedJob {
    /// The raw id. The waiting tasks of an array share one.
    pub job: i64,
    /// The id as Slurm prints it, where that is not the raw id.
    pub label: Option<String>,
    pub name: Option<String>,
    pub user: String,
    pub account: String,
    /// A waiting job may name several, with commas between.
    pub partition: String,
    pub qos: Option<String>,
    pub reservation: Option<String>,
    pub nodes: i64,
    pub cpus: i64,
    pub gpus: i64,
    pub memory_mib: i64,
    pub billing: i64,
    pub time_limit_minutes: Option<i64>,
    pub submitted_at: DateTime<Utc>,
    /// `None` while it waits.
    pub started_at: Option<DateTime<Utc>>,
    pub priority: Option<i64>,
    /// Why it waits, in Slurm's words.
    pub reason: Option<String>,
    pub dependency: Option<String>,
    /// When it may start at the earliest.
    pub eligible_at: Option<DateTime<Utc>>,
    /// The scheduler's guess, while it waits.
    pub expected_start: Option<DateTime<Utc>>,
}

impl QueuedJob {
    /// Lists the job's reservations. It may name several, with commas between.
    pub fn reservations(&self) -> impl Iterator<Item = &str> {
        self.reservation.iter().flat_map(|list| list.split(','))
    }

    /// Where it runs, or the first that it waits for.
    pub fn first_partition(&self) -> &str {
        self.partition.split(',').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub partitions: Vec<String>,
    /// As Slurm gives it, such as `MIXED` or `IDLE+DRAIN`.
    pub state: String,
    /// Whether new jobs can start on it.
    pub is_up: bool,
    pub cpus: i64,
    pub cpus_in_use: i64,
    pub gpus: i64,
    pub gpus_in_use: i64,
    pub memory_mib: i64,
    pub memory_mib_in_use: i64,
    pub features: Vec<String>,
    pub reason: Option<String>,
    /// Generic resources by name and type, such as `gpu:a100`.
    pub gres: BTreeMap<String, i64>,
    pub tmp_disk_mib: Option<i64>,
    pub threads_per_core: Option<i64>,
    pub sockets: Option<i64>,
}

impl Node {
    /// Its generic resources as Slurm weighs them, but for the sum of its GPUs.
    pub fn other_tres(&self) -> OtherTres {
        let mut all = OtherTres::new();
        for (typed, count) in &self.gres {
            let untyped = typed.split_once(':').map(|parts| parts.0);
            for name in untyped.into_iter().chain([&**typed]).filter(|name| *name != "gpu") {
                *all.entry(format!("gres/{}", name.to_lowercase())).or_default() += *count as f64;
            }
        }
        all
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct PartitionState {
    pub name: String,
    pub is_default: bool,
    pub max_time_minutes: Option<i64>,
    pub default_time_minutes: Option<i64>,
    /// `None` without `TRESBillingWeights`.
    pub weights: Option<RoundedWeights>,
    /// Outranks `weights`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<crate::weights::ExactWeights>"))]
    pub exact_weights: Option<Weights>,
    pub properties: Properties,
}

impl PartitionState {
    pub fn billing_weights(&self) -> Option<Weights> {
        self.exact_weights.clone().or_else(|| self.weights?.try_into().ok())
    }

    pub fn with_weights(self, weights: Option<Weights>) -> Self {
        Self { weights: weights.as_ref().map(Weights::rounded), exact_weights: weights, ..self }
    }
}

/// An account, or with `user` a user's right to use it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Association {
    pub account: String,
    pub user: Option<String>,
    pub partition: Option<String>,
    pub parent: Option<String>,
    /// Whether this is the user's default account.
    pub is_default: bool,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Named {
    pub name: String,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Reservation {
    pub name: String,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    pub node_count: i64,
    pub properties: Properties,
}

impl Reservation {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.properties
            .get("Flags")
            .is_some_and(|flags| flags.split(',').any(|known| known == flag))
    }
}

/// A line of `sshare`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Share {
    pub account: String,
    pub user: Option<String>,
    pub normalized_shares: Option<f64>,
    pub raw_usage: i64,
    pub effective_usage: Option<f64>,
    pub fair_share: Option<f64>,
}
