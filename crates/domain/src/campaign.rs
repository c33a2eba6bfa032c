//! Types for planning a campaign: many tasks of one kind, and the strategies for running them.

use serde::{Deserialize, Serialize};

use crate::Minutes;
use crate::estimate::Basis;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Campaign {
    pub cluster: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    /// More partitions to run on, each as `cluster/partition`. All need a benchmark score.
    #[serde(default)]
    pub also_on: Vec<String>,
    pub tasks: i64,
    /// Of one task, as are its GPUs and memory.
    pub cpus: i64,
    pub gpus: Option<i64>,
    pub memory_mib: Option<i64>,
    /// The mean, on the first partition.
    pub task_seconds: i64,
    /// The standard deviation, against the mean. 25 by default.
    pub spread_percent: Option<i64>,
    /// The most tasks of an array that run at once. As many as fit by default.
    pub throttle: Option<i64>,
    /// The size of a packed or jumbo job. An eighth of the partition by default.
    pub pack_nodes: Option<i64>,
    /// The adaptive plan uses jumbo jobs while more tasks than this remain. A fifth by default.
    pub jumbo_above: Option<i64>,
    /// The most tasks that it gives to jumbo jobs. All by default.
    pub jumbo_most_tasks: Option<i64>,
    /// It uses none while this many other people each have preemptible work of a packed job's size in
    /// the partition. 3 by default.
    pub jumbo_most_campaigns: Option<i64>,
    /// It raises its priority once this share is done. 90 by default.
    pub boost_at_percent: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Separate,
    Array,
    Packed,
    Jumbo,
    Adaptive,
}

impl Strategy {
    pub const ALL: [Self; 5] =
        [Self::Separate, Self::Array, Self::Packed, Self::Jumbo, Self::Adaptive];

    pub fn title(self) -> &'static str {
        match self {
            Self::Separate => "A job for each task",
            Self::Array => "A job array",
            Self::Packed => "Tasks packed into large jobs",
            Self::Jumbo => "Large jobs that give way to others",
            Self::Adaptive => "Large jobs that give way, then ordinary ones",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CampaignPlan {
    pub strategy: Strategy,
    /// Why the site does not allow it. The figures then say what it would give.
    pub ruled_out: Option<String>,
    /// Until 50%, 80% and all of the tasks are done, in the median of the simulated scenarios. Null
    /// if that is beyond the simulation.
    pub seconds_to_50: Option<i64>,
    pub seconds_to_80: Option<i64>,
    pub seconds_to_100: Option<i64>,
    /// The time until all tasks are done, in the best scenario and in the worst.
    pub least_seconds_to_100: Option<i64>,
    pub most_seconds_to_100: Option<i64>,
    /// Of all the tasks, with each job rounded as the ledger rounds it.
    pub cost: Minutes,
    /// Whether the project can pay for it.
    pub funding: Option<crate::plan::Funding>,
    /// Core-minutes that finish no task: launches, idle workers, and tasks lost to preemption.
    pub wasted: Minutes,
    pub jobs: i64,
    pub script: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comparison {
    pub plans: Vec<CampaignPlan>,
    /// What the costs are in.
    pub resource: crate::Resource,
    /// The least product of time and cost, among those that can be paid for and need few submissions.
    /// Null if none that is allowed finishes.
    pub recommended: Option<Strategy>,
    /// How many random scenarios each plan was simulated in.
    pub futures: u64,
    /// Whether the project can pay for the recommended plan.
    pub funding: Option<crate::plan::Funding>,
    /// The limits that were respected and what was assumed, a sentence each.
    pub notes: Vec<String>,
    pub basis: Basis,
}
