//! Types for estimating when a job would start, and what would make it start sooner.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::amount::counted;
use crate::duration::describe;
use crate::plan::Funding;
use crate::price::PriceRange;
use crate::{Denomination, Factors, Minutes, Resource};

/// A job that is not submitted yet. The fields override `arguments`, which override `script`.
/// What none of them gives is the cluster's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Question {
    /// Needed where there are several.
    pub cluster: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub reservation: Option<String>,
    pub nodes: Option<i64>,
    /// Of the whole job, as are its GPUs and memory.
    pub cpus: Option<i64>,
    pub gpus: Option<i64>,
    pub memory_mib: Option<i64>,
    pub time_limit_minutes: Option<i64>,
    /// It may not start earlier.
    pub begin: Option<DateTime<Utc>>,
    /// As for `sbatch --dependency`.
    pub dependency: Option<String>,
    /// How long it will really run. By default, as long as your earlier jobs did for their limits.
    pub runtime_minutes: Option<i64>,
    /// Asks for the chance that it ends by then.
    pub deadline: Option<DateTime<Utc>>,
    /// Options as on the command line of `sbatch`.
    pub arguments: Option<String>,
    /// A batch script.
    pub script: Option<String>,
}

/// The 10th, 50th and 90th percentiles over such jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "SpreadOf{T}"))]
pub struct Spread<T> {
    pub p10: T,
    pub p50: T,
    pub p90: T,
}

impl<T> Spread<T> {
    pub fn map<U>(self, change: impl Fn(T) -> U) -> Spread<U> {
        Spread { p10: change(self.p10), p50: change(self.p50), p90: change(self.p90) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "StartVerdict"))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It fits a gap that is open now.
    AtOnce,
    /// There is no room for it now, or a condition is not met.
    MustWait,
    /// Nothing that is known decides it.
    MayWait,
    Never,
    /// It is held, or the portal knows too little of the cluster.
    #[default]
    Unknown,
}

/// The times are absent where the verdict is `never` or `unknown`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Timing {
    pub verdict: Verdict,
    /// From now.
    pub wait_seconds: Option<Spread<i64>>,
    pub start: Option<Spread<DateTime<Utc>>>,
    pub end: Option<Spread<DateTime<Utc>>>,
    /// What is ahead and what it waits for, a sentence each.
    pub reasons: Vec<String>,
}

/// What an estimate rests on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "EstimateBasis"))]
pub struct Basis {
    /// The past jobs that correct the simulation. With 0 it stands alone.
    pub learned_from: usize,
    pub queue_age_seconds: Option<i64>,
    pub is_stale: bool,
}

impl Basis {
    /// Why the estimate deserves less trust than usual.
    pub fn warnings(&self) -> Vec<String> {
        let Some(age) = self.queue_age_seconds else { return Vec::new() };
        let stale = format!(
            "The portal last saw the queue {} ago, so it may look very different now.",
            describe(age)
        );
        let unlearned = "There is too little history to learn from yet. This is a simulation of the queue alone, and its range is too narrow.";
        let warnings = [
            self.is_stale.then_some(stale),
            (self.learned_from == 0).then(|| unlearned.to_owned()),
        ];
        warnings.into_iter().flatten().collect()
    }
}

/// A request with the cluster's defaults filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PlannedJob {
    pub cluster: String,
    pub partition: String,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub nodes: i64,
    pub cpus: i64,
    pub gpus: i64,
    pub memory_mib: i64,
    pub billing: i64,
    pub time_limit_minutes: i64,
    /// Of an array, and else 1. The size and the billing are those of each.
    #[serde(default)]
    pub tasks: i64,
}

impl PlannedJob {
    /// `128 cores on 2 nodes of standard for 2 h, under climate`
    pub fn describe(&self) -> String {
        let gpus = (self.gpus > 0).then(|| format!(" and {}", counted(self.gpus, "GPU")));
        let account = self.account.as_ref().map(|name| format!(", under {name}"));
        let qos = self
            .qos
            .as_ref()
            .filter(|name| *name != "normal")
            .map(|name| format!(", in the QOS {name}"));
        let array = (self.tasks > 1).then(|| format!("{}, each of ", counted(self.tasks, "task")));
        let [array, gpus, account, qos] =
            [array, gpus, account, qos].map(Option::unwrap_or_default);
        format!(
            "{array}{}{gpus} on {} of {} for {}{account}{qos}",
            counted(self.cpus, "core"),
            counted(self.nodes, "node"),
            self.partition,
            describe(self.time_limit_minutes * 60)
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Estimate {
    #[serde(flatten)]
    pub job: PlannedJob,
    pub resource: Resource,
    /// Without them only the cores are counted, and Slurm may bill more.
    pub has_weights: bool,
    pub rate: Factors,
    /// How the dearest cost of one task comes about, if the centre's rules file has a part in it.
    pub arithmetic: Option<String>,
    /// If the job, or every task of an array, runs to its limit.
    pub cost: Minutes,
    /// Where the billing cannot be known beforehand. `billing` and `cost` are then the likeliest.
    pub range: Option<PriceRange>,
    pub funding: Option<Funding>,
    /// What the dearest cost is in money, such as `USD 1.20`, if the project gets bills for it.
    #[serde(default)]
    pub money: Option<String>,
    #[serde(flatten)]
    pub timing: Timing,
    pub deadline_chance_percent: Option<u8>,
    pub basis: Basis,
    /// The soonest to end first, and of those the cheapest.
    pub alternatives: Vec<Alternative>,
    pub chart: WaitChart,
    /// Of the job's partition.
    pub gaps: Vec<Gap>,
}

impl Estimate {
    pub fn most_cost(&self) -> Minutes {
        self.range.map_or(self.cost, |range| range.most_cost)
    }

    pub fn lacks_funding(&self) -> bool {
        self.funding.as_ref().is_some_and(Funding::is_lacking)
    }

    /// Why it cannot be paid for, as a sentence without its full stop.
    pub fn shortfall(&self, unit: Denomination) -> Option<String> {
        let funding = self.funding.as_ref()?;
        let warning = match funding {
            Funding::Short { .. } if self.job.tasks > 1 => "The array cannot all be paid for",
            _ => funding.warning(),
        };
        Some(format!("{warning}: {}", funding.obstacle(unit)?))
    }

    /// The unit for the cost: the reader's, unless whole hours would hide so small a cost.
    pub fn cost_unit(&self, unit: Denomination) -> Denomination {
        unit.finest_if(unit == Denomination::HOURS && self.cost.0 > 0 && unit.whole(self.cost) < 4)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Alternative {
    /// What is different, and what that assumes.
    pub change: String,
    #[serde(flatten)]
    pub job: PlannedJob,
    pub resource: Resource,
    /// The most, where the billing cannot be known beforehand.
    pub cost: Minutes,
    pub wait_seconds: Spread<i64>,
    pub end: Spread<DateTime<Utc>>,
    /// How much earlier it is likely to end.
    pub sooner_seconds: i64,
    /// The `#SBATCH` lines that differ.
    pub directives: Vec<String>,
}

/// The median wait of the same job at other sizes and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WaitChart {
    pub time_limits_minutes: Vec<i64>,
    pub sizes: Vec<WaitsOfSize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WaitsOfSize {
    pub cpus: i64,
    pub gpus: i64,
    pub memory_mib: i64,
    /// One for each limit, and null where it would never start.
    pub wait_seconds: Vec<Option<i64>>,
}

/// Idle nodes that no waiting job or reservation needs yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Gap {
    pub partition: String,
    pub nodes: i64,
    /// What each of them has at least.
    pub cores_per_node: i64,
    pub gpus_per_node: i64,
    /// The longest time limit that fits, or null for any.
    pub minutes: Option<i64>,
}

impl Gap {
    /// `12 nodes for up to 47 min`
    pub fn describe(&self) -> String {
        let time = self
            .minutes
            .map_or("any time".to_owned(), |limit| format!("up to {}", describe(limit * 60)));
        format!("{} for {time}", counted(self.nodes, "node"))
    }
}

/// Formats a wait no more exactly than an estimate deserves: `40 min`, `3 h 30 min`, `2 d 4 h`.
pub fn roughly(seconds: i64) -> String {
    let step = match seconds {
        ..60 => return "under 1\u{a0}min".to_owned(),
        60..1200 => 60,
        1200..7200 => 300,
        7200..36_000 => 1800,
        _ => 3600,
    };
    describe((seconds + step / 2) / step * step)
}

impl Timing {
    /// `In about 40 min`
    pub fn headline(&self) -> String {
        match (self.verdict, self.wait_seconds) {
            (Verdict::Never, _) => "Never".to_owned(),
            (_, None) => "Unknown".to_owned(),
            (Verdict::AtOnce, _) => "At once".to_owned(),
            (_, Some(Spread { p50: ..60, .. })) => "Within a minute".to_owned(),
            (_, Some(wait)) => format!("In about {}", roughly(wait.p50)),
        }
    }
}
