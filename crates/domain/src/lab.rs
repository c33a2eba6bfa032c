//! The policy lab: what a change to the scheduler or the machine would do.

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

/// Some jobs, and what to change for them. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Question {
    pub cluster: String,
    pub title: Option<String>,
    /// The first and last day of a period of history. Without both, today's queue.
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    /// `easy`, `fcfs`, `conservative`, `slurm`, `nersc-2020` or `fair-share`.
    pub policy: Option<String>,
    /// Each as `NAME=VALUE`, such as `priority.size=5000`.
    #[serde(default)]
    pub settings: Vec<String>,
    #[serde(default)]
    pub nodes: Vec<NodeChange>,
    #[serde(default)]
    pub maintenance: Vec<Closure>,
    #[serde(default)]
    pub reservations: Vec<Closure>,
    /// A job that needs longer runs as several, one after the other.
    pub max_time_minutes: Option<i64>,
    /// No job asks for more than this percentage of the time that it takes.
    pub limit_percent: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NodeChange {
    pub partition: String,
    /// Negative to remove nodes.
    pub change: i64,
}

/// Nodes that none of the jobs can use for a while.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Closure {
    /// The whole cluster by default.
    pub partition: Option<String>,
    /// All by default.
    pub nodes: Option<i64>,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
}

text_enum! {
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum ExperimentState {
        Queued = "queued",
        Running = "running",
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl ExperimentState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// The same jobs simulated twice: as things are, and with the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comparison {
    /// Those that ran both times. All waits are theirs.
    pub jobs: usize,
    pub before: Figures,
    pub after: Figures,
    pub by_size: Vec<WaitsOfGroup>,
    pub by_qos: Vec<WaitsOfGroup>,
    pub by_partition: Vec<WaitsOfGroup>,
    /// From the one that gains most to the one that loses most.
    pub by_project: Vec<WaitsOfGroup>,
    /// `None` without history to check against.
    pub fit: Option<Fit>,
    pub course: Course,
    /// Changes that can have no effect, and why.
    pub warnings: Vec<String>,
    /// What was assumed or left out.
    pub notes: Vec<String>,
    /// The cluster's settings that the simulator does not follow.
    pub ignored: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Figures {
    /// The share of the cores in use, from 0 to 1.
    pub utilization: f64,
    pub gpu_utilization: Option<f64>,
    pub waits: Waits,
    /// Jobs that can never start.
    pub stranded: usize,
}

/// In seconds. For today's queue they count from the moment of its snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Waits {
    pub mean: i64,
    pub median: i64,
    pub p90: i64,
    pub longest: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WaitsOfGroup {
    pub name: String,
    pub jobs: usize,
    pub before: Waits,
    pub after: Waits,
}

/// The unchanged simulation against what really happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fit {
    pub from: NaiveDate,
    pub to: NaiveDate,
    pub jobs: usize,
    pub recorded: Figures,
    pub simulated: Figures,
    /// The share of the jobs whose wait is right to 15 minutes, or to a quarter.
    pub near: f64,
    pub verdict: FitVerdict,
}

text_enum! {
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    pub enum FitVerdict {
        Close = "close",
        Rough = "rough",
        Poor = "poor",
    }
}

/// The schedule over time, in equal steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Course {
    pub starts_at: DateTime<Utc>,
    pub step_seconds: i64,
    pub before: Vec<Step>,
    pub after: Vec<Step>,
    /// Empty for today's queue.
    pub recorded: Vec<Step>,
}

pub const JOB_SIZES: [&str; 6] =
    ["Part of a node", "1 node", "2–4 nodes", "5–16 nodes", "17–128 nodes", "Over 128 nodes"];

/// Means over the step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Step {
    /// The cores in use by jobs of each size: part of a node, 1, 2–4, 5–16, 17–128, and more.
    pub cores: [f64; 6],
    pub waiting_jobs: f64,
}
