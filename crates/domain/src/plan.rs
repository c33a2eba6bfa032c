//! A partition's size, whether a project can pay, and the short form of an estimate.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::price::PriceRange;
use crate::{Denomination, Factors, Minutes, PartitionId, Resource};

/// A partition's nodes, all alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Hardware {
    pub nodes: i64,
    pub cores_per_node: i64,
    pub gpus_per_node: i64,
    pub memory_gib_per_node: i64,
    pub max_time_minutes: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WhatIf {
    pub partition: PartitionId,
    /// Whose balance to compare the cost with.
    pub project: Option<String>,
    pub cpus: i64,
    #[serde(default)]
    pub gpus: i64,
    #[serde(default)]
    pub memory_gib: i64,
    pub time_limit_minutes: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Quote {
    pub resource: Resource,
    pub billing: i64,
    /// Without them only the cores are counted, and Slurm may bill more.
    pub has_weights: bool,
    pub time_limit_minutes: i64,
    pub rate: Factors,
    /// How the dearest cost of one task comes about, if the centre's rules file has a part in it.
    pub arithmetic: Option<String>,
    /// If the job runs to its limit.
    pub cost: Minutes,
    /// Where the billing cannot be known beforehand. `billing` and `cost` are then the likeliest.
    pub range: Option<PriceRange>,
    pub funding: Option<Funding>,
    /// What the dearest cost is in money, such as `USD 1.20`, if the project gets bills for it.
    #[serde(default)]
    pub money: Option<String>,
    pub start: PlannedStart,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Funding {
    Covered {
        available_after: Minutes,
    },
    /// The job would start whatever the balance.
    NotNeeded,
    Short {
        available: Minutes,
        longest_limit_minutes: Option<i64>,
        /// Whether it is the asker's own cap that leaves so little.
        is_capped: bool,
        /// It would be enough on the cheapest nodes that the job can get.
        #[serde(default)]
        may_suffice: bool,
        /// Whether it is the project's monthly cost limit that leaves so little.
        #[serde(default)]
        is_over_monthly_limit: bool,
    },
    NoAllocation,
    /// At the allocation's present use, its ladder does not admit the job's QOS.
    QosClosed,
}

impl Funding {
    pub fn is_lacking(&self) -> bool {
        matches!(self, Self::Short { .. } | Self::NoAllocation | Self::QosClosed)
    }

    /// The opening of a sentence that goes on with `obstacle`.
    pub fn warning(&self) -> &'static str {
        match self {
            Self::Short { may_suffice: true, .. } => "It could be refused",
            _ => "It would be refused",
        }
    }

    /// Why it cannot be paid for, as a clause.
    pub fn obstacle(&self, unit: Denomination) -> Option<String> {
        Some(match *self {
            Self::Covered { .. } | Self::NotNeeded => return None,
            Self::NoAllocation => {
                "the project has no current allocation for this partition".to_owned()
            }
            Self::QosClosed => "this QOS is closed to the project at its present use".to_owned(),
            Self::Short { available, is_capped, is_over_monthly_limit, .. } => {
                let left = if available > Minutes::ZERO {
                    unit.short(available)
                } else {
                    "nothing".to_owned()
                };
                match is_capped {
                    _ if is_over_monthly_limit => format!(
                        "the project's monthly cost limit, which its lead can raise, leaves {left}"
                    ),
                    true => {
                        format!("your cap, which the project's lead can raise, leaves you {left}")
                    }
                    false => format!("the project has {left} available"),
                }
            }
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum PlannedStart {
    At {
        at: DateTime<Utc>,
        /// The median of `POST /estimates`.
        wait_seconds: i64,
        running: usize,
        waiting: usize,
        queue_age_seconds: i64,
    },
    Unknown {
        because: String,
    },
}
